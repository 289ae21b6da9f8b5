"""A JUnit XML report as a list of tests: one line for each, with its status, a space and its name.

The list is the evidence. It holds no times, host names or messages, and reading it again needs no XML parser.
"""

import re
from collections import Counter
from typing import Final

REPORT_BYTES: Final = 32 * 1024 * 1024
# How pytest and unittest list a module that they could not load.
_UNCOLLECTED: Final = ("collection failure", "unittest.loader._FailedTest")
# GoogleTest, CTest and others say in an attribute how a test ended. A word that is not known is no pass.
_PASSED: Final = ("", "run", "completed", "pass", "passed", "ok", "success")

# A test's attributes, and the message of each element directly inside it.
_Case = tuple[dict[str, str], dict[str, str | None]]


def listing(report: bytes) -> bytes | None:
    """Return None for anything but a whole report."""
    from xml.parsers import expat

    cases: list[_Case] = []
    inside: list[_Case | None] = []

    def opens(tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not inside and tag not in ("testsuites", "testsuite"):
            raise ValueError
        if inside and inside[-1]:
            inside[-1][1][tag] = attributes.get("message")
        inside.append((attributes, {}) if tag == "testcase" else None)
        if inside[-1]:
            cases.append(inside[-1])

    def declares(name: str, system: str | None, public: str | None, definitions: int) -> None:
        # The code on trial wrote this. Entities and default attributes would let a small file fill the memory.
        if definitions:
            raise ValueError

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = opens, lambda _: inside.pop()
    parser.StartDoctypeDeclHandler = declares
    try:
        parser.Parse(report, True)
    except (expat.ExpatError, ValueError, LookupError):
        return None
    tests = sorted((_test(*case) for case in cases), key=lambda test: test[0])
    return "".join(f"{status} {name}\n" for name, status in tests).encode()


def _test(attributes: dict[str, str], marks: dict[str, str | None]) -> tuple[str, str]:
    words = [attributes.get(key, "").lower() for key in ("status", "result")]
    if mark := next((it for it in ("failure", "error", "skipped") if it in marks), None):
        uncollected = marks[mark] in _UNCOLLECTED or attributes.get("classname") in _UNCOLLECTED
        status: str = "uncollected" if uncollected else "failed" if mark == "failure" else mark
    elif any(word.startswith(("fail", "error")) for word in words):
        status = "failed"
    else:
        status = "passed" if all(word in _PASSED for word in words) else "skipped"
    name = "::".join(filter(None, (attributes.get("classname"), attributes.get("name"))))
    return re.sub(r"[\x00-\x1f\x7f]", " ", name)[:500], status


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
