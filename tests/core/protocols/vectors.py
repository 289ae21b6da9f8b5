"""Reading the vectors in `vectors/`, and giving one's input to the code.

Each case has what is `given`, and what it `gives` under each version. Only what `verify` compares is there, so no
message is. The results of versions 1 and 2 were taken from release 2. If a case fails, the code is wrong.
`docs/spec/vectors/README.md` says what those in `release-3/` add.

A text may be spelled as `{"json": VALUE}`, `{"lines": [...]}` or `{"pieces": ["once", ["repeated", 9]]}`. A byte that
is not UTF-8 is written as in Python's `surrogateescape`.
"""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace as Stub

from ledger.core.errors import UsageError
from ledger.core.format.base import sha256
from ledger.core.format.challenge import Challenged, ChallengeReport, ShownTrial
from ledger.core.format.patterns import named
from ledger.core.format.prior import Condition, CorpusFile, Frozen, KnownCase, Manifest, Settings, Source
from ledger.core.format.receipt import Finding, Violation
from ledger.core.format.runtime import AgentPlan
from ledger.core.format.trial import Isolation, Reproducer, Suite
from ledger.core.protocols import decoders, evidence, gaps, parts, prompt
from ledger.core.protocols.challenge import answer, material
from ledger.core.protocols.challenge import result as challenge_result
from ledger.core.protocols.rules import extra, judge, text, words
from ledger.core.protocols.trials import examination, junit, relay
from ledger.core.protocols.trials.plan import Mismatch
from ledger.core.protocols.trials.retest import Retest
from ledger.core.protocols.trials.tasks import OWN_FOLDER, Exit, File, Task
from ledger.core.verify.bundles import readme
from ledger.core.verify.bundles.subject import Subject

FOLDER = Path(__file__).with_name("vectors")
NEWEST = FOLDER / "release-3"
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


def load(path):
    """A prior is named once for all cases of a file."""
    found = json.loads(path.read_text(), object_hook=_spelled)
    for case in found["cases"]:
        case["given"] |= {key: found["priors"][name] for key, name in case["given"].items() if "prior" in key}
    return found


def cases(path):
    """Yield each case's input, a version, and what that gives."""
    for case in load(path)["cases"]:
        for versions, result in case["gives"].items():
            yield from ((case["given"], int(version), result) for version in versions.split(", "))


def earlier(area):
    """Yield the number of each older case that has a version 2, its input, and what that gives."""
    for number, case in enumerate(load(FOLDER / f"{area}.json")["cases"]):
        yield from ((str(number), case["given"], it) for key, it in case["gives"].items() if "2" in key)


def meets(found, expects):
    """Tell whether a result has all that a case's author said it must. Null stands for a key that it lacks."""
    if isinstance(expects, dict) and isinstance(found, dict):
        return all(meets(found.get(key), it) for key, it in expects.items())
    return found == expects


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
    listed = [
        CorpusFile(path=path, sha256=sha256(data), size=len(data), masked=given.get("masked", {}).get(path, []))
        for path, data in files.items()
    ]
    known = [KnownCase.model_validate(it) for it in given.get("cases", [])]
    return Frozen(
        [Condition.model_validate(it) for it in given.get("conditions", [])],
        Settings.model_validate(given.get("settings", {})),
        Manifest.model_validate({"files": listed, **given.get("manifest", {})}),
        lambda file: files[file.path],
        version,
        version,
        [it.id for it in known],
        known,
    )


def of_run(given, version):
    """A run may be of one `part`, counted from 1, or about a finding that is `challenged`."""
    frozen = _frozen(given["prior"], version)
    part = frozen.manifest.parts[given["part"] - 1] if "part" in given else None
    return replace(frozen, part=part, challenged=given.get("challenged") and Challenged(**given["challenged"]))


def answers(given, version):
    found = judge.judge(_bytes(given["answer"]), _frozen(given["prior"], version))
    return _some(
        outcome=found.outcome,
        unwrapped=found.unwrapped,
        violations=[" ".join(filter(None, (it.finding, it.code, it.field))) for it in found.violations],
        findings=[
            _some(path=it.path, line=it.line, related=it.related, expected=it.expected, claim_dropped=it.claim is None)
            for it in found.findings
        ],
    )


def prompts(given, version):
    return prompt.build(of_run(given, version))


def part_plans(given, version):
    found = parts.plan(_frozen(given["prior"], version))
    return [
        f"{it.first} to {it.last}" + (f", lines {it.lines.first}-{it.lines.last}" if it.lines else "") for it in found
    ]


def challenge_claims(given, _):
    finding = Finding.model_validate({"id": "F1", "admitted": True, "violations": [], "line": 1, **given["finding"]})
    return material.challenged(finding, given.get("trial") and ShownTrial(**given["trial"]))


def challenge_prompts(given, _):
    return prompts(given, 3)


def challenge_cuts(given, _):
    """The lines of a workspace's file that a challenger is shown, or null for all."""
    return parts.around("file", _bytes(given["file"]), given["quotes"])


def challenge_answers(given, _):
    found = answer.judged(_bytes(given["answer"]), of_run(given, 3))
    return _some(
        outcome=found.outcome,
        unwrapped=found.unwrapped,
        violations=[" ".join(filter(None, (it.code, it.field))) for it in found.violations],
        quotes={name: [[it.path, it.line] for it in quotes] for name, quotes in found.quotes.items()},
    )


def challenge_results(given, _):
    frozen = of_run(given, 3)
    said = answer.judged(_bytes(given["answer"]), frozen)
    trial = challenge_result.counter_trial(frozen, said) if "exits" in given else None
    ran = trial.conduct(lambda step: _scripted(given["exits"], step)) if trial else []
    report = challenge_result.report(frozen, said, None, [end for _, end in ran], Isolation(**ISOLATED))
    return _some(
        result=report.result,
        verdicts=" ".join(it.verdict for it in report.parts.values()),
        support=report.counter_test and report.counter_test.support,
        ran=[step.task.name for step, _ in ran],
    )


def evidence_words(given, _):
    """The records are stand-ins. A record's place in the list is its date and its hash."""
    trials, challenges, reviews = [], [], []
    for at, it in enumerate(given["records"]):
        about = {"subject": it.get("of"), "finding": "F1"}
        if "trial" in it:
            reproducer = Stub(from_answer=it.get("by") != "operator")
            plan = Stub(challenge=it.get("written_in"), reproducer=reproducer, **about)
            trials.append(evidence.Tried(RUN, str(at), str(at), plan, Stub(result=it["trial"], probe=it.get("probe"))))
        elif "review" in it:
            reviews.append(("", Stub(verdict=it["review"], part=it.get("part"), created=str(at), because="")))
        else:
            failed = {name: Stub(verdict="fails", because="", quotes=[]) for name in it.get("fails", [])}
            report = ChallengeReport.model_construct(result=it["challenge"], parts=failed, counter_test=None)
            plan = Stub(trial=it.get("shown"), **about)
            challenges.append(evidence.Answered(RUN, str(at), str(at), plan, it["challenge"] and report))
    return evidence.weigh(trials, challenges, reviews).word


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
    found.results = given.get("results")
    prior = Stub(source_manifest=Stub(checked=not given.get("unchecked_manifest")))
    start = Stub(gaps=version, superseded_by=given.get("superseded"), corrects=given.get("corrects"))
    start.agent = given.get("agent")
    keys = gaps.of_run(
        prior, of_run(given, 1), start, found, sessions=given.get("sessions"), exposed=given.get("exposed")
    )
    return [" ".join(filter(None, key)) for key in keys]


def traces(given, version):
    plan = AgentPlan.model_validate({"spec": given["spec"], "decoder": version, **given.get("plan", {})})
    if not decoders.supports(plan):
        return "unsupported"
    found = decoders.decode(plan, _bytes(given["output"]), given["exit_code"], of_run(given, 2))
    return _some(
        answer=found.answer,
        failure=found.failure and f"{found.failure.code} by {found.failure.party}",
        sessions=[it.id for it in found.sessions],
        report=found.report,
        traced=found.traced,
        gaps=found.gaps,
        read=found.read,
        limits=found.limits,
        results=[{"path": it.path, "line": it.line, "claim": it.claim} for it in found.results or ()],
    )


scanner_logs = traces


def _trial(given, version):
    finding = Finding.model_validate({"id": "F1", "admitted": True, "violations": [], "line": 1, **given["finding"]})
    reproducer = given.get("reproducer") and Reproducer.model_validate(given["reproducer"])
    attached = {name: _bytes(data) for name, data in given.get("attached", {}).items()}
    suite = given.get("suite") and Suite.model_validate(given["suite"])
    trial = examination.trial(version, _frozen(given["prior"], version), finding, reproducer, attached, suite)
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


def trial_copies(given, version):
    """What the deciding command's steps write over the original, and what its observers watch."""
    trial = _trial(given, version)
    same = {*trial.reproducer_files, f"{OWN_FOLDER}/sitecustomize.py", f"{OWN_FOLDER}/observer.cjs"}
    tasks = [it.task for it in trial.steps if (it.command, it.round) == (trial.deciding.command, 1)]
    first = {path: file for path, file in tasks[0].overlay.items() if path not in same}
    return {"env": tasks[0].env} | {
        task.name: {
            path: file.data
            for path, file in task.overlay.items()
            if (path in first and task is tasks[0]) or file != tasks[0].overlay.get(path)
        }
        for task in tasks
    }


def _exit(given):
    texts = {"output": _bytes(given.get("output", "")), "tests": _bytes(given.get("tests"))}
    return Exit(**{"ended": "exit"} | given | texts | {"notes": tuple(given.get("notes", ()))})


def _scripted(exits, step):
    """A step ends as the longest start of its name says."""
    return _exit(exits[max((it for it in exits if step.task.name.startswith(it)), key=len)])


def trial_results(given, version):
    trial = _trial(given, version)
    if trial.protocol.examines:
        ran = trial.conduct(lambda step: _scripted(given["exits"], step))
        return _report(trial, given, [end for _, end in ran]) | {"ran": " ".join(step.task.name for step, _ in ran)}
    return _report(trial, given, [*map(_exit, given["exits"].values())])


def _report(trial, given, exits):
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


def _steps(trial):
    try:
        return trial.steps
    except Mismatch:
        return []


def readmes(given, _):
    """The records that a README reads only a field of are stand-ins."""
    trial, source = _trial(given, 2), given.get("source")
    report = Stub(result=given["result"], tests=given["tests"] and Stub(**given["tests"]), steps=_steps(trial))
    subject = Subject(
        index=Stub(bundle=1, attempts=Stub(runs=1, ledger_runs=2000, trials=4, demonstrated=3)),
        prior=Stub(source=source and Source.model_validate(source)),
        frozen=trial.frozen,
        receipt=Stub(outcome=given["outcome"]),
        finding=trial.finding.model_copy(update={"claim": given["claim"]}),
        trial=trial,
        report=given["result"] and report,
        gaps=frozenset(given["gaps"]),
        reviews=[Stub(review=Stub(verdict=it)) for it in given["verdicts"]],
        core=[],
        tried=None,
        challenges=[],
        agent="",
    )
    try:
        return readme.summary(subject) | readme.reproducer(subject)
    except Mismatch:
        return "mismatch"
