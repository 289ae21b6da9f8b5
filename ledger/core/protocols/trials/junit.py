"""A JUnit XML report as a list of tests: one line for each, with its status, a space and its name.

The list is the evidence. It holds no times, host names or messages, and reading it again needs no XML parser.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Final

REPORT_BYTES: Final = 32 * 1024 * 1024
# How pytest and unittest list a module that they could not load.
_UNCOLLECTED: Final = ("collection failure", "unittest.loader._FailedTest")
# GoogleTest, CTest and others say in an attribute how a test ended. A word that is not known is no pass.
_PASSED: Final = ("", "run", "completed", "pass", "passed", "ok", "success")

# A test's attributes, and the message of each element directly inside it.
_Case = tuple[dict[str, str], dict[str, str | None]]
Test = tuple[str, str]  # name, status
# Of two tests with one name, the worse comes first, so that a passing twin cannot take a failing one's place.
WORST_FIRST: Final = ("uncollected", "error", "failed", "flaky", "skipped", "passed")
_ANONYMOUS: Final = ("", "pytest", "Mocha Tests", "jest tests", "vitest tests")
# XML forbids control characters, and runners write their colour codes all the same.
_CONTROLS: Final = rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:1?[0-9a-fA-F])|0*(?:[12]?[0-9]|3[01]));"


def listing(*reports: bytes) -> bytes | None:
    """Return None unless there are reports, and each is whole."""
    found = [_tests(report) for report in reports]
    return None if not found or None in found else listed(test for tests in found for test in tests or ())


def listed(tests: Iterable[Test]) -> bytes:
    plain = ((re.sub(r"[\x00-\x1f\x7f]", " ", name)[:500], WORST_FIRST.index(status)) for name, status in tests)
    return "".join(f"{WORST_FIRST[status]} {name}\n" for name, status in sorted(plain)).encode(errors="replace")


def _tests(report: bytes) -> list[Test] | None:
    from xml.parsers import expat

    cases: list[tuple[list[str], _Case]] = []
    inside: list[_Case | str | None] = []

    def opens(tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if (not inside and tag not in ("testsuites", "testsuite")) or len(inside) > 100:
            raise ValueError
        if inside and isinstance(inside[-1], tuple):
            inside[-1][1][tag] = attributes.get("message")
        if tag == "testcase":
            cases.append(([it for it in inside if isinstance(it, str)], (attributes, {})))
        inside.append(cases[-1][1] if tag == "testcase" else attributes.get("name", "") if tag == "testsuite" else None)

    def declares(name: str, system: str | None, public: str | None, definitions: int) -> None:
        # The code on trial wrote this. Entities and default attributes would let a small file fill the memory.
        if definitions:
            raise ValueError

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = opens, lambda _: inside.pop()
    parser.StartDoctypeDeclHandler = declares
    try:
        parser.Parse(report if report[:2] in (b"\xff\xfe", b"\xfe\xff") else re.sub(_CONTROLS, b" ", report), True)
    except (expat.ExpatError, ValueError, LookupError):
        return None
    tests: dict[object, Test] = {}
    for number, (suites, case) in enumerate(cases):
        name, status = _name(suites, case[0]), _status(*case)
        # pytest writes an entry for each attempt, and its names are unique.
        key = name if suites == ["pytest"] else number
        tests[key] = name, "flaky" if key in tests and status == "passed" else status
    return list(tests.values())


def _name(suites: list[str], attributes: dict[str, str]) -> str:
    group = attributes.get("classname", "")
    named = (re.sub(r"-[0-9]{14}$", "", suite)[:200] for suite in suites)
    above = (suite for suite in named if suite not in _ANONYMOUS and not group.startswith(suite))
    return "::".join(filter(None, (*above, group, attributes.get("name"))))


def _status(attributes: dict[str, str], marks: dict[str, str | None]) -> str:
    words = [attributes.get(key, "").lower() for key in ("status", "result")]
    if mark := next((it for it in ("failure", "error", "skipped") if it in marks), None):
        uncollected = marks[mark] in _UNCOLLECTED or attributes.get("classname") in _UNCOLLECTED
        return "uncollected" if uncollected else "failed" if mark == "failure" else mark
    if any(word.startswith(("fail", "error")) for word in words):
        return "failed"
    if any(mark.startswith(("flaky", "rerun")) for mark in marks):
        return "flaky"
    return "passed" if all(word in _PASSED for word in words) else "skipped"


def statuses(listed: bytes) -> dict[str, str]:
    """Map each test to its status. The second test of a name is `NAME #2`, so that the loss of one shows."""
    found: dict[str, str] = {}
    seen = Counter[str]()
    for line in listed.decode(errors="replace").split("\n")[:-1]:
        status, _, name = line.partition(" ")
        key = name
        while key in found:
            seen[name] += 1
            key = f"{name} #{seen[name] + 1}"
        found[key] = status
    return found


def title(name: str) -> str:
    """Return the part of a test's name on which runners agree."""
    return re.split(r"::| > ", re.sub(r" #[0-9]+$", "", name))[-1]
