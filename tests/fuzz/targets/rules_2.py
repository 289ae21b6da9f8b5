"""Version 2 of the rules, and the SARIF decoder whose answers they judge."""

import json

from jsonschema import Draft202012Validator

from ledger.core.format.prior import Condition
from ledger.core.protocols import prompt
from ledger.core.protocols.rules import schema, words
from ledger.store.claims import read_claim
from tests.core.protocols.decoders import test_sarif as sarif
from tests.core.protocols.rules.answers import FILES, answer, finding, judged
from tests.core.protocols.rules.test_version_2 import ANALYSIS, COPY, EMPTY, FINAL, HONEST, frozen, place
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import offsets, survives_a_record
from tests.fuzz.targets import answers

LENIENT = frozen()
PRIORS = [LENIENT, frozen(wrapping="strict"), frozen(extra_schema=answers.EXTRA, extra_required=True)]
SHAPE = Draft202012Validator(schema.answer_schema(1, {}))
ADDED = {"severity", "related", "reproducer", "rule", "level", "region", "unplaced"}


def check_quotes(item, files):
    """Each quote of an admitted finding occurs once, on its line, and no byte is in two of them."""
    taken = []
    for located, quoted in zip((item, *item.related), (item.claim, *(item.claim.get("related") or ())), strict=True):
        data, quote = files[located.path], quoted["exact_bytes"].encode()
        (at,) = offsets(data, quote)
        assert located.line == data[:at].count(b"\n") + 1
        taken += [(located.path, offset) for offset in range(at, at + len(quote))]
    assert len(taken) == len(set(taken))


def check_answer(prior, raw):
    found = judged(raw, prior)
    survives_a_record(*found.violations, *found.findings)
    prompt.correction(b"", raw, found.violations, prior.settings).decode()
    for item in found.findings:
        claim = read_claim(item.claim)
        if item.admitted:
            check_quotes(item, FILES)
            for path in claim.reproducer.files if claim.reproducer else ():
                assert not path.startswith("/") and ".." not in path.split("/")
    if found.outcome != "rejected":
        claims = [item.claim for item in found.findings]
        document = {"schema": "judgment_response/v1", "findings": claims}
        assert SHAPE.is_valid(document | {"findings": [{key: it[key] for key in it.keys() - ADDED} for it in claims]})
        assert document in answers._objects_in(raw), "the content was mended"
        assert found.unwrapped or json.loads(raw) == document, "a wrapping was removed in silence"
    return found.outcome


def answer_seeds():
    one, none = answer(finding()), answer()
    for opens, closes in (*words.THINKING.items(), (ANALYSIS, FINAL), ("analysisSo", "assistantfinal")):
        yield 0, f"{opens}{none}{closes}{one}"
    yield from (
        (0, none),
        (1, one),
        (2, one),
        (0, f"{FINAL}{one}{FINAL}{none}"),
        (0, f"```json\n{one}```".encode("utf-16")),
    )
    yield 2, answer(finding(extra={"cwe": "CWE-20"}))
    related = [place("return cents", f"{COPY}/till.py", "return 0"), place("exit 0", "close.cmd")]
    for command in ("python t.py", ["python", "t.py"]):
        reproducer = {"command": command, "files": [{"path": "t.py", "text": "1"}, {"path": "./a/b", "text": ""}]}
        yield 0, answer(finding(severity="low", related=related, reproducer=reproducer, rule="R", level="note"))
    yield 0, answer(finding(related=[place("= 0")]), finding(unplaced="No file."), finding(why_it_matters="..."))
    yield 0, answer(finding(exact_bytes='menu\nthé "vert"', not_established=HONEST), finding(not_established=EMPTY))


KNOWN = [Condition(id="K", name="n", description="d", rules=["R1"])]


def check_log(status, raw):
    found = sarif.read(raw, status, conditions=KNOWN, corpus="src")
    assert found == sarif.read(raw, status, conditions=KNOWN, corpus="src")
    survives_a_record(*found.violations, *found.findings, *filter(None, (found.failure, found.decoded.report)))
    assert {item.code for item in found.violations} <= {"finding.unplaced"}, "the decoder broke a rule"
    for item in found.findings:
        if item.admitted:
            check_quotes(item, sarif.FILES)
            assert item.claim["region"][1] <= len(item.claim["exact_bytes"])
            assert item.path in found.decoded.read
    if found.outcome != "failed":
        document = next(answers._objects_in(raw[_opening(raw) :]))
        results = [result for run in document["runs"] for result in run["results"]]
        excusable = sum(
            type(it) is dict and bool(it.keys() & {"kind", "baselineState", "suppressions"}) for it in results
        )
        assert len(results) - excusable <= len(found.findings) <= len(results), "a result was dropped"
        assert found.findings or not status
    return found.outcome


def _opening(raw):
    lines = raw.split(b"\n")
    first = next(at for at, line in enumerate(lines) if line.removeprefix(b"\xef\xbb\xbf").lstrip(b" \t\r")[:1] == b"{")
    return sum(len(line) + 1 for line in lines[:first])


def log_seeds():
    result, lines = sarif.result, sarif.lines
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "note"},
        "messageStrings": {"m": {"text": "{0} {{x}}"}},
        "fullDescription": {"text": "Why."},
        "properties": {"security-severity": "7.5", "issue_severity": "LOW"},
    }
    tool = {"driver": {"name": "Bandit", "rules": [rule]}, "extensions": [{"rules": [rule]}]}
    by_index = [{"physicalLocation": {"artifactLocation": {"index": 0}}}]
    logs = [
        sarif.log(),
        sarif.log(result("a.py", lines(2, 5, 2, 9)), result(f"{sarif.COPY}/crlf.txt", lines(2, 1, 3, 1))),
        sarif.log(result("wide.py", {"charOffset": 6, "charLength": 3}), columnKind="utf16CodeUnits"),
        sarif.log(result("wide.py", {"byteOffset": 12, "byteLength": 3, "snippet": {"text": "one"}})),
        sarif.log(result("my%20dir/b.py", base="FAR"), result("b.py", base="DIR"), originalUriBaseIds=sarif.BASES),
        sarif.log(
            result("wide.py", lines(1, 4, 1, 9), ruleIndex=0, message={"id": "m", "arguments": ["x"]}), tool=tool
        ),
        sarif.log(result(locations=by_index, rule={"index": 0, "toolComponent": {"index": 0}}), tool=tool),
        sarif.log(result(locations=by_index), artifacts=[{"location": {"uri": "src/book.ipynb"}}]),
        sarif.log(result(kind="pass"), result(baselineState="absent"), result(suppressions=[{"status": "accepted"}])),
        sarif.log(result("empty.py"), invocations=sarif.ERROR),
        sarif.log(invocations=[{"executionSuccessful": False}]),
    ]
    yield from ((0, json.dumps(log)) for log in logs)
    yield 1, f"Working...\n{json.dumps(logs[1])}\nDone."


REACHES = answers.REACHES
TARGETS = {
    "answers_2": Target(check_answer, answer_seeds, PRIORS, REACHES, ["core/protocols/rules/[jusw]*.py"]),
    "sarif": Target(check_log, log_seeds, [0, 1], REACHES | {"failed"}, ["core/protocols/decoders/sarif*.py"]),
}
