"""Reading the vectors in `vectors/`, and giving one's input to the code.

Each case has what is `given`, and what it `gives` under each version. Only what `verify` compares is there, so no
message is. The results of versions 1 and 2 were taken from release 2. If a case fails, the code is wrong.

A text may be spelled as `{"json": VALUE}`, `{"lines": [...]}` or `{"pieces": ["once", ["repeated", 9]]}`. A byte that
is not UTF-8 is written as in Python's `surrogateescape`.
"""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace as Stub

from ledger.core.errors import UsageError
from ledger.core.format.base import sha256
from ledger.core.format.patterns import named
from ledger.core.format.prior import Condition, CorpusFile, Frozen, Manifest, Settings, Source
from ledger.core.format.receipt import Finding, Violation
from ledger.core.format.runtime import AgentPlan
from ledger.core.format.trial import Isolation, Reproducer
from ledger.core.protocols import decoders, gaps, prompt
from ledger.core.protocols.rules import extra, judge, text, words
from ledger.core.protocols.trials import junit, relay
from ledger.core.protocols.trials.plan import Mismatch, Trial
from ledger.core.protocols.trials.retest import Retest
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.core.verify.bundles import readme
from ledger.core.verify.bundles.subject import Subject

FOLDER = Path(__file__).with_name("vectors")
RUN = "20260101-000000-0123456789"
ISOLATED = {"sandbox": "bubblewrap", "network": "blocked", "files": "system", "separate": True}


def _spelled(value):
    match list(value.items()):
        case [("json", inner)]:
            return json.dumps(inner, ensure_ascii=False)
        case [("lines", lines)]:
            return "\n".join(lines)
        case [("pieces", pieces)]:
            return "".join(piece if isinstance(piece, str) else piece[0] * piece[1] for piece in pieces)
    return value


def cases(path):
    """Yield each case's input, a version, and what that gives. A prior is named once for all cases of a file."""
    found = json.loads(path.read_text(), object_hook=_spelled)
    for case in found["cases"]:
        given = case["given"] | {key: found["priors"][name] for key, name in case["given"].items() if "prior" in key}
        for versions, result in case["gives"].items():
            yield from ((given, int(version), result) for version in versions.split(", "))


def result(area, given, version):
    return json.loads(json.dumps(globals()[area](given, version), default=lambda it: _plain(it)))


def _plain(value):
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return value.model_dump(exclude_defaults=True)


def _bytes(value):
    return None if value is None else value.encode("utf-8", "surrogateescape")


def _some(**fields):
    return {name: value for name, value in fields.items() if value}


def _frozen(given, version):
    files = {path: _bytes(data) for path, data in given.get("files", {}).items()}
    listed = [CorpusFile(path=path, sha256=sha256(data), size=len(data)) for path, data in files.items()]
    return Frozen(
        [Condition.model_validate(it) for it in given.get("conditions", [])],
        Settings.model_validate(given.get("settings", {})),
        Manifest.model_validate({"files": listed, **given.get("manifest", {})}),
        lambda file: files[file.path],
        version,
        version,
    )


def answers(given, version):
    found = judge.judge(_bytes(given["answer"]), _frozen(given["prior"], version))
    return _some(
        outcome=found.outcome,
        unwrapped=found.unwrapped,
        violations=[" ".join(filter(None, (it.finding, it.code, it.field))) for it in found.violations],
        findings=[
            _some(path=it.path, line=it.line, related=it.related, claim_dropped=it.claim is None)
            for it in found.findings
        ],
    )


def prompts(given, version):
    return prompt.build(_frozen(given["prior"], version))


def framing(given, version):
    try:
        prompt.check_framing(_frozen(given["prior"], version))
    except UsageError as error:
        return error.code
    return "accepted"


def corrections(given, _):
    violations = [Violation.model_validate(it) for it in given["violations"]]
    return prompt.correction(b"The prompt.\n", _bytes(given["answer"]), violations, _frozen(given["prior"], 2).settings)


def not_established(given, version):
    """The records are stand-ins, with the few fields that count."""
    findings = [Stub(id=f"F{at}", admitted=bool(it), claim=it) for at, it in enumerate(given.get("claims", []), 1)]
    decoded = Stub(traced=given.get("traced"), gaps=given.get("of_decoder", []))
    found = Stub(outcome=given["outcome"], findings=findings, failure=given.get("failure"), decoded=decoded)
    prior = Stub(source_manifest=Stub(checked=not given.get("unchecked_manifest")))
    start = Stub(gaps=version, superseded_by=given.get("superseded"), corrects=given.get("corrects"))
    keys = gaps.of_run(prior, _frozen(given["prior"], 1), start, found, sessions=given.get("sessions"))
    return [" ".join(filter(None, key)) for key in keys]


def traces(given, version):
    plan = AgentPlan.model_validate({"spec": given["spec"], "decoder": version, **given.get("plan", {})})
    if not decoders.supports(plan):
        return "unsupported"
    found = decoders.decode(plan, _bytes(given["output"]), given["exit_code"], _frozen(given["prior"], 2))
    return _some(
        answer=found.answer,
        failure=found.failure and f"{found.failure.code} by {found.failure.party}",
        sessions=[it.id for it in found.sessions],
        report=found.report,
        traced=found.traced,
        gaps=found.gaps,
        read=found.read,
        limits=found.limits,
    )


scanner_logs = traces


def _trial(given, version):
    finding = Finding.model_validate({"id": "F1", "admitted": True, "violations": [], "line": 1, **given["finding"]})
    reproducer = given.get("reproducer") and Reproducer.model_validate(given["reproducer"])
    attached = {name: _bytes(data) for name, data in given.get("attached", {}).items()}
    trial = Trial(version, _frozen(given["prior"], version), finding, reproducer, attached)
    if "newer_prior" in given:
        return Retest(version, trial, given["fixed"], _frozen(given["newer_prior"], version))
    return trial


def _task(task):
    overlay = {path: [file.data, *["executable"] * file.executable] for path, file in task.overlay.items()}
    return _some(**vars(task) | {"overlay": overlay})


def trial_plans(given, version):
    trial = _trial(given, version)
    try:
        steps = [_some(condition=step.condition) | _task(step.task) for step in trial.steps]
    except Mismatch:
        return "mismatch"
    return {"steps": steps, "copies": trial.copies, "brought": list(trial.reproducer_files)}


def patches(given, version):
    return _trial(given, version).patch(given.get("folder", ""))


def trial_results(given, version):
    trial = _trial(given, version)
    exits = [
        Exit(**{"ended": "exit"} | it | {"output": _bytes(it.get("output", "")), "tests": _bytes(it.get("tests"))})
        for it in given["exits"].values()
    ]
    report = trial.report(RUN, exits, Isolation(**ISOLATED | given.get("isolation", {})))
    shown = report.model_dump(exclude={"run", "finding", "isolation", "steps"})
    kept = [name for step in report.steps for name in (step.output, step.tests, step.in_setup and "setup") if name]
    return _some(**shown, kept=kept, gaps=" ".join(code + "*" * bool(finding) for code, finding in trial.gaps(report)))


def relays(given, version):
    tasks = [Task(**it | {"overlay": {"o": File(b"o", True)}}) for it in given["tasks"]]
    if "events" not in given:
        return {"tasks.json": relay.plan(version, {"a": ("0" * 64, True)}, tasks), "runner.py": relay.runner(version)}
    try:
        exits = relay.exits(version, given["events"], {}, [replace(task, overlay={}) for task in tasks])
    except relay.RelayError as error:
        return error.code
    return [_some(**vars(end)) | {"code": end.code} for end in exits]


def patterns(given, _):
    return [path for path in given["paths"] if named(given["patterns"], given["corpus"], path)]


def reports(given, _):
    listed = junit.listing(_bytes(given["xml"])) if "xml" in given else _bytes(given["listed"])
    return None if listed is None else junit.statuses(listed)


def extra_schemas(given, _):
    return [value for value in given["values"] if extra.fault(given["schema"], value) is None]


def characters(given, _):
    chars = given["text"]
    blank = [*filter(text.is_blank, chars)]
    return _some(folded=text.fold(chars), digits=text.fold(chars, digits=True), nfd=text.decomposed(chars), blank=blank)


def word_lists(_, version):
    return {name: " ".join(it) if isinstance(it, list) else it for name, it in words.published(version).items()}


def readmes(given, _):
    """The records that a README reads only a field of are stand-ins."""
    trial, source = _trial(given, 2), given.get("source")
    subject = Subject(
        index=Stub(attempts=Stub(runs=1, ledger_runs=2000, trials=4, demonstrated=3)),
        prior=Stub(source=source and Source.model_validate(source)),
        frozen=trial.frozen,
        receipt=Stub(outcome=given["outcome"]),
        finding=trial.finding.model_copy(update={"claim": given["claim"]}),
        trial=trial,
        report=given["result"] and Stub(result=given["result"], tests=given["tests"] and Stub(**given["tests"])),
        gaps=frozenset(given["gaps"]),
        verdicts=given["verdicts"],
        core=[],
    )
    try:
        return readme.summary(subject) | readme.reproducer(subject)
    except Mismatch:
        return "mismatch"
