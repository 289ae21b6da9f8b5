"""A JUnit XML report as a list of tests: one line for each, with its status, a space and its name.

The list is the evidence. It holds no times, host names or messages, and reading it again needs no XML parser.
"""

import re
from collections import Counter
from typing import Final

REPORT_BYTES: Final = 32 * 1024 * 1024
# How pytest and unittest list a module that they could not load.
_UNCOLLECTED: Final = ("collection failure", "unittest.loader._FailedTest")


def listing(report: bytes) -> bytes | None:
    """Return None for anything but a whole report."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(report)
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    tests = []
    for case in root.iter("testcase"):
        marks = {child.tag: child.get("message") for child in case}
        status: str | None = next((it for it in ("failure", "error", "skipped") if it in marks), None)
        if status is None:  # GoogleTest and CTest mark a test that did not run with an attribute
            status = "passed" if case.get("status") not in ("notrun", "disabled", "skipped") else "skipped"
        elif marks[status] in _UNCOLLECTED or case.get("classname") in _UNCOLLECTED:
            status = "uncollected"
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        tests.append((re.sub(r"[\x00-\x1f\x7f]", " ", name)[:500], "failed" if status == "failure" else status))
    return "".join(f"{status} {name}\n" for name, status in sorted(tests, key=lambda test: test[0])).encode()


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
