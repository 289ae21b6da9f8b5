"""What release 2 printed with `--json` for the released ledgers is printed still. Later releases may add to it.

`views-2.json` maps a ledger and a command to release 2's output, without the sentences, which may be improved.
"""

import json
from pathlib import Path

import pytest

from tests.project import Project

PRINTED = json.loads(Path(__file__).with_name("views-2.json").read_text())


def as_far_as(expected, found):
    """Leave out of `found` the keys that `expected` lacks."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: as_far_as(value, found[key]) for key, value in expected.items() if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return [*map(as_far_as, expected, found)]
    return found


@pytest.mark.parametrize("bundle", PRINTED)
def test_each_view_says_what_it_said(bundle, tmp_path):
    Project(tmp_path).git("clone", "-q", Path(__file__).with_name(bundle), "released")
    released = Project(tmp_path / "released")
    for command, expected in PRINTED[bundle].items():
        found = released.json(*command.split())
        if "cases" in expected:  # the changelog has both steps: their order, and a scanner's level
            for document in (expected, found):
                document["cases"].sort(key=lambda case: case["id"])
            for case in (it for it in found["cases"] if it["level"] and not it["severity"]):
                case["severity"] = {"error": "high", "warning": "medium", "note": "low"}[case["level"]]
        assert as_far_as(expected, found) == expected, command
