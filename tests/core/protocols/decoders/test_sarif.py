"""SARIF logs, read as answers."""

import json
from dataclasses import replace

import pytest

from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols.conclusion import conclude
from ledger.runs.hints import Hints
from tests.core.protocols.rules import answers
from tests.project import ROOT

COPY = "file:///tmp/ledger-20270102-030405-0123456789-89abcdef/corpus"
FILES = {
    "a.py": b"import os\nx = eval(a)\nx = eval(a)\nend\n",
    "crlf.txt": b"abcd\r\nefg\r\nhijk\r\nlmn\r\n",
    "wide.py": "\ufeff\U0001f600é = one + two\n".encode(),
    "my dir/100%25.py": b"percent\n",
    "my dir/b.py": b"space\n",
    "empty.py": b"",
    "book.ipynb": b'{\n "cells": []\n}\n',
}
SHARED = ROOT.parent / "shared" / "sarif"


def result(uri="a.py", region=None, base=None, **fields):
    location = {"artifactLocation": {"uri": uri, "uriBaseId": base}, "region": region or {"startLine": 1}}
    return {"ruleId": "R1", "message": {"text": "Odd."}, "locations": [{"physicalLocation": location}], **fields}


def log(*results, **run):
    run = {"tool": {"driver": {"name": "lint", "version": "1.2"}}, "results": list(results), **run}
    return {"version": "2.1.0", "runs": [run]}


def read(document, status=0, files=FILES, conditions=(), accept=None, **settings):
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    frozen = replace(answers.frozen(files, list(conditions), **settings), rules=2)
    plan = AgentPlan(spec=AgentSpec(kind="sarif", accept_exit=accept), decoder=2)
    return conclude(frozen, plan, data, status, None, Hints(frozen))


def only(document, **options):
    (finding,) = read(document, **options).findings
    return finding


def lines(start, column=None, end=None, end_column=None):
    return {"startLine": start, "startColumn": column, "endLine": end, "endColumn": end_column}


@pytest.mark.parametrize(
    ("path", "region", "kind", "quote", "line"),
    [
        ("a.py", lines(1, 8, 1, 10), None, "os", 1),
        ("a.py", lines(1, 8, 1, 99), None, "os", 1),
        ("a.py", lines(1, 3, 1, 3), None, "import os", 1),
        ("a.py", lines(2, 5, 2, 9), None, "x = eval(a)\nx = eval(a)", 2),
        ("a.py", lines(3, 5, 3, 9), None, "x = eval(a)\nend", 3),
        ("a.py", lines(5), None, "end\n", 4),
        ("a.py", lines(0), None, "import os", 1),
        ("crlf.txt", lines(2), None, "efg", 2),
        ("crlf.txt", lines(2, None, 3), None, "efg\r\nhijk", 2),
        ("crlf.txt", lines(2, None, 3, 1), None, "efg\r\n", 2),
        ("crlf.txt", {"charOffset": 6, "charLength": 2}, None, "ef", 2),
        ("wide.py", lines(1, 6, 1, 9), None, "one", 1),
        ("wide.py", lines(1, 7, 1, 10), "utf16CodeUnits", "one", 1),
        ("wide.py", {"charOffset": 6, "charLength": 3}, "utf16CodeUnits", "one", 1),
        ("wide.py", {"byteOffset": 12, "byteLength": 3}, None, "one", 1),
        ("book.ipynb", lines(2), None, "{", 1),
        ("a.py", lines(1) | {"snippet": {"text": " import  os\r\n"}}, None, "import os", 1),
        ("a.py", lines(1) | {"snippet": {"text": "REDACTED"}}, None, "import os", 1),
    ],
)
def test_the_quote_is_the_region_widened_until_it_occurs_once(path, region, kind, quote, line):
    finding = only(log(result(path, region), columnKind=kind))
    assert (finding.admitted, finding.claim["exact_bytes"], finding.line) == (True, quote, line)


def test_the_region_is_kept_inside_a_widened_quote():
    claim = only(log(result("a.py", lines(3, 5, 3, 9)))).claim
    assert claim["exact_bytes"][slice(*claim["region"])] == "eval"


BASES = {"ROOT": {}, "DIR": {"uri": "my%20dir/", "uriBaseId": "ROOT"}, "FAR": {"uri": "file:///C:/work/"}}


@pytest.mark.parametrize(
    ("uri", "base", "path", "elsewhere"),
    [
        ("./a.py", "%SRCROOT%", "a.py", False),
        ("b.py", "DIR", "my dir/b.py", False),
        ("my dir\\b.py", None, "my dir/b.py", False),
        ("my dir/100%25.py", None, "my dir/100%25.py", False),
        ("my%20dir/100%2525.py", None, "my dir/100%25.py", False),
        ("src/a.py", None, "a.py", False),
        (f"{COPY}/my%20dir/../a.py", "FAR", "a.py", False),
        ("file://<scratch>/corpus/a.py", None, "a.py", False),
        ("a.py", "FAR", "a.py", True),
        ("file:///home/me/project/my%20dir/b.py", None, "my dir/b.py", True),
    ],
)
def test_addresses(uri, base, path, elsewhere):
    found = read(log(result(uri, base=base), originalUriBaseIds=BASES), corpus="src")
    assert (found.outcome, found.findings[0].path) == ("admitted", path)
    assert ("scanner_folder" in found.decoded.gaps) == elsewhere


@pytest.mark.parametrize(
    "stray",
    [
        result("vendor/a.py"),
        result("../a.py"),
        result("%2Fa.py"),
        result("file:///usr/lib/a.py"),
        result("a.py", base="LOOP"),
        result("empty.py"),
        result("a.py", lines(6)),
        result("a.py", lines("2")),
        result("a.py", lines(2, None, 1)),
        result("a.py", {"byteOffset": 30, "byteLength": 30}),
        result("a.py", lines(1) | {"snippet": {"text": "import sys"}}),
        result(locations=[]),
        None,
    ],
)
def test_a_result_that_cannot_be_placed_is_rejected_and_not_dropped(stray):
    found = read(log(result(f"{COPY}/a.py"), stray, originalUriBaseIds={"LOOP": {"uri": "x/", "uriBaseId": "LOOP"}}))
    assert (found.outcome, [item.admitted for item in found.findings]) == ("rejected", [True, False])
    assert [item.code for item in found.violations] == ["finding.unplaced"]


def test_what_the_scanner_said_is_kept_and_nothing_is_added():
    rule = {
        "id": "R9",
        "defaultConfiguration": {"level": "note"},
        "messageStrings": {"m": {"text": "{0} is {{odd}}, {1}."}},
        "fullDescription": {"text": "It hides input."},
        "properties": {"security-severity": "9.3"},
    }
    tool = {"driver": {"name": "lint", "rules": [{"id": "other"}]}, "extensions": [{"rules": [rule]}]}
    reference = {"index": 0, "toolComponent": {"index": 0}}
    claim = only(log(result(ruleId=None, rule=reference, message={"id": "m", "arguments": ["os"]}), tool=tool)).claim
    said = [claim[name] for name in ("rule", "level", "severity", "condition", "why_it_matters")]
    assert said == ["R9", "note", "critical", "R9: os is {odd}, {1}.", "It hides input."]
    bare = only(log(result(ruleId=None, message=None)))
    assert (bare.admitted, bare.claim["rule"], bare.claim["level"], bare.claim["severity"]) == (
        True,
        None,
        "warning",
        None,
    )
    assert "did not say" in bare.claim["why_it_matters"] and "gave no reasons" in bare.claim["confidence_basis"]


def test_odd_results():
    tool = {"driver": {"rules": [{"id": "/R", "defaultConfiguration": {"level": "note"}}]}}
    claim = only(log(result(ruleId="/R", message={"arguments": ["os"]}), tool=tool)).claim
    assert (claim["level"], claim["condition"]) == ("note", "/R: no message")
    nameless = [{"physicalLocation": {"artifactLocation": {"index": 0}}}]
    run = {"artifacts": [{"location": {"uriBaseId": "DIR"}}], "originalUriBaseIds": BASES}
    assert only(log(result(locations=nameless), **run)).claim["unplaced"] == "The scanner named no file."


def test_a_failure_passes_on_what_the_scanner_said():
    assert "status 2" in read(b"", 2).failure.message and "status" not in read(b"", 0).failure.message
    assert "does not parse" in read(log(results=None, invocations=ERROR)).failure.message


def test_a_known_condition_may_list_rules():
    old = Condition(id="K1", name="n", description="d", rules=["R1"], superseded_by="K2")
    new = Condition(id="K2", name="n", description="d", rules=["R1"])
    found = read(log(result(), result(ruleId="R2")), conditions=[old, new])
    filed = [(item.claim["novelty"], item.claim["known_condition_id"]) for item in found.findings]
    assert filed == [("CONFIRMS_KNOWN", "K2"), ("NEW", None)]


def test_results_that_report_nothing():
    found = read(log(result(kind="pass"), result(baselineState="absent")))
    assert (found.outcome, found.decoded.gaps) == ("no_findings", ["scanner_scope"])
    found = read(log(*(result(suppressions=[{"status": it}]) for it in (None, "accepted", "rejected", "underReview"))))
    assert len(found.findings) == 2 and "scanner_suppressed" in found.decoded.gaps


ERROR = [{"toolConfigurationNotifications": [{"level": "error", "message": {"text": "b.py does not parse"}}]}]


@pytest.mark.parametrize(
    ("document", "status", "code"),
    [
        (b"", 0, "scanner.no_log"),
        (b"a.py:1: F401", 1, "scanner.no_log"),
        (json.dumps(log(result())).encode()[:-9], 0, "scanner.bad_log"),
        (json.dumps(log()).encode() * 2, 0, "scanner.bad_log"),
        ({"results": []}, 0, "scanner.bad_log"),
        ({"version": "1.0.0", "runs": []}, 0, "scanner.bad_log"),
        ({"version": "2.1.0", "runs": None}, 0, "scanner.failed"),
        ({"version": "2.1.0", "runs": []}, 0, "scanner.failed"),
        (log(results=None), 0, "scanner.failed"),
        (log(externalPropertyFileReferences={"results": [{}]}), 0, "scanner.failed"),
        (log(result(), invocations=[{"executionSuccessful": False}]), 0, "scanner.failed"),
        (log(invocations=ERROR), 0, "scanner.failed"),
        (log(), None, "scanner.failed"),
        (log(), 1, "agent.exit"),
        (log(result()), 2, "agent.exit"),
        (log(*[result()] * 3), 1, "scanner.too_many"),
    ],
)
def test_a_scan_that_failed_is_never_no_findings(document, status, code):
    found = read(document, status, limits={"findings": 2})
    assert (found.outcome, found.failure.code) == ("failed", code)


def test_a_scanner_may_find_more_than_an_agent():
    found = read(log(*[result()] * 1001))
    assert (found.outcome, len(found.findings)) == ("admitted", 1001)
    assert read(log(*[{}] * 10_001)).failure.code == "scanner.too_many"


def test_a_scan_that_did_not_fail():
    assert read(log(result()), 1).outcome == read(log(result()), 2, accept=[2]).outcome == "admitted"
    assert "scanner_errors" in read(log(result(), invocations=ERROR)).decoded.gaps
    noisy = read(b"Working... 100%\n" + json.dumps(log(result())).encode() + b"\n1 result\n")
    assert (noisy.outcome, noisy.decoded.report.model) == ("admitted", "lint 1.2")


def stand_ins(document):
    """The scanned code is not at hand, so each file is made of numbered lines, and of the snippets where they were."""
    files = {}
    for run in document["runs"]:
        for item in run.get("results", ()):
            for place in (location["physicalLocation"] for location in item.get("locations", ())):
                name, region = place["artifactLocation"]["uri"].rpartition("SecObserve/")[2], place.get("region", {})
                rows = files.setdefault(name, [f"row {number} of {name}".ljust(200, ".") for number in range(999)])
                for at, row in enumerate(region.get("snippet", {}).get("text", "").splitlines()):
                    rows[region["startLine"] - 1 + at] = row
    return {name: "\n".join(rows).encode() for name, rows in files.items() if name != "."}


@pytest.mark.skipif(not SHARED.exists(), reason="shared material is absent")
@pytest.mark.parametrize(
    ("name", "outcome", "admitted", "rejected"),
    [
        ("OriginalUriBaseIds", "rejected", 1, 2),
        ("RegionVariants", "admitted", 18, 0),
        ("Suppressions", "rejected", 0, 4),
        ("bandit", "admitted", 3, 0),
        ("codeql-python", "admitted", 1, 0),
        ("eslint", "admitted", 5, 0),  # five more are suppressed
        ("execution-error", "failed", 0, 0),
        ("semgrep", "admitted", 4, 0),
        ("snyk-trivy-3-runs", "admitted", 4, 0),
    ],
)
def test_real_logs(name, outcome, admitted, rejected):
    data = (SHARED / f"{name}.sarif").read_bytes()
    found = read(data, files=stand_ins(json.loads(data)))
    states = [item.admitted for item in found.findings]
    assert (found.outcome, states.count(True), states.count(False)) == (outcome, admitted, rejected)


def test_what_decoder_2_makes_of_a_log_never_changes():
    from tests.fuzz.targets.rules_2 import KNOWN, log_seeds

    scans = [read(text.encode(), status, conditions=KNOWN, corpus="src") for status, text in log_seeds()]
    rows = [
        (it.outcome, it.failure and it.failure.code, it.decoded.gaps, sha256(it.decoded.answer or b"")) for it in scans
    ]
    assert sha256(json.dumps(rows).encode()) == "dc731fc1b37251c7880263fcb9e2ec551b8d6903c56b39dc93c49d064f931cd9"
