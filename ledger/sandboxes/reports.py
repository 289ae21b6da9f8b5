"""The tests that a command ran, where it wrote no JUnit XML: from Jest's report, the observers' notes or its output."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.junit import Test

_WORDS = {
    "ok": "passed",
    "PASS": "passed",
    "passed": "passed",
    "FAILED": "failed",
    "FAIL": "failed",
    "failed": "failed",
}


def of_files(reports: Sequence[bytes]) -> bytes | None:
    if reports and all(it.startswith(b"{") for it in reports):
        try:
            return junit.listed(test for it in reports for test in _jest(json.loads(it)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
    return junit.listing(*reports)


def of_run(notes: Sequence[str], output: bytes | None) -> bytes | None:
    """`output` is None if it was cut, since a list from a part of it would lose tests."""
    words = (line.split(" ", 2) for line in notes if line.startswith("test "))
    tests = [(it[2], it[1]) for it in words if len(it) == 3 and it[1] in junit.WORST_FIRST]
    text = re.sub(r"\x1b\[[0-9;]*m|\r", "", (output or b"").decode(errors="replace"))
    tests += [*_cargo(text), *_go(text), *_tap(text)]
    ran_none = re.search(r"(?m)^(?:test result: ok\. 0 passed; 0 failed; 0 |ok .*\[no tests to run\]$)", text)
    # `cargo test -q` counts its tests and names none.
    return junit.listed(tests) if tests or (ran_none and not re.search(r"ok\. [1-9]", text)) else None


def _jest(report: dict[str, list[dict[str, Any]]]) -> Iterator[Test]:
    for file in report["testResults"]:
        name = file["name"].rpartition("/corpus/")[2]
        if file["status"] == "failed" and not file["assertionResults"]:
            yield name, "uncollected"
        for test in file["assertionResults"]:
            yield "::".join([name, *test["ancestorTitles"], test["title"]]), _WORDS.get(test["status"], "skipped")


def _cargo(text: str) -> Iterator[Test]:
    target = ""
    pattern = r"(?m)^ +(?:Running (?:unittests )?|Doc-tests )(\S+)|^test (.+) \.\.\. (ok|FAILED|ignored)\b"
    for heading, name, word in re.findall(pattern, text):
        target = heading or target
        if name:  # a documentation test is named by its line, which a repair moves
            yield f"{target}::{re.sub(r' [(]line [0-9]+[)]', '', name)}", _WORDS.get(word, "skipped")


def _go(text: str) -> Iterator[Test]:
    waiting: list[Test] = []
    for word, name, package, rest in re.findall(
        r"(?m)^ *--- (PASS|FAIL|SKIP): (\S+) \(|^(?:ok  |FAIL)\t(\S+)(.*)", text
    ):
        if name:
            waiting.append((name, _WORDS.get(word, "skipped")))
        else:
            yield from ((f"{package}::{name}", status) for name, status in waiting)
            yield from [(package, "uncollected")] * ("failed]" in rest)
            waiting = []
    yield from waiting


def _tap(text: str) -> Iterator[Test]:
    above: list[str] = []
    pattern = r"(?m)^((?:    )*)(?:# Subtest: (.*)|(not )?ok [0-9]+ (?:- )?(.*?)( # (?i:SKIP|TODO).*)?)$"
    for indent, heading, failed, name, skipped in re.findall(pattern, text) if "TAP version " in text else ():
        del above[len(indent) // 4 :]
        if heading:
            above.append(heading)
        elif not re.fullmatch(r"/.*\.[cm]?[jt]s", name):
            yield "::".join([*above, name]), "skipped" if skipped else "failed" if failed else "passed"
        elif failed:  # Node.js lists a file in place of its tests if it has none, or ends before them
            yield name.rpartition("/corpus/")[2], "error"
