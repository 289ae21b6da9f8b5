"""A ledger written by the third release verifies, whole, in every later one.

format-3.bundle is never made again. If a test here fails, the code is wrong, and not the bundle. It has every record
type, open and sealed, with trials, challenges, parts and two bundles. Its agents, scanner, timestamp authority and
transparency log were stand-ins.
"""

import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest

from ledger.core.format import records
from tests.project import Project

BUNDLE = Path(__file__).with_name("format-3.bundle")
SHA256 = "f3d564239a95337a07b7becd3eda510c22ee307ec6ba7b3d74b8f5af714d6bfa"
HEAD = "73f00d0e4dd6ee3f9f0d00e3d0996a43d74aed5846d0b5b61fefe7af8eb06d83"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The tests share one clone, and only read it."""
    assert hashlib.sha256(BUNDLE.read_bytes()).hexdigest() == SHA256
    folder = tmp_path_factory.mktemp("format-3")
    Project(folder).git("clone", "-q", BUNDLE, "released")
    return Project(folder / "released")


def test_it_verifies_whole(released):
    pytest.importorskip("rfc3161_client", reason="needs the timestamps extra")
    stamped = ("--timestamp-roots", "timestamp-roots.pem", "--require", "timestamp")
    found = released.verify("--schemas", "--pin", HEAD, "--require", "separate-commit", *stamped)
    assert (found["result"], found["problems"], found["records"]) == ("verified", [], 88)
    assert found["trials"] == {"demonstrated": 3, "inconclusive": 1, "fixed": 1}
    assert found["challenges"] == {"withstood": 3, "disputed": 2, "rejected": 1, "failed": 1}


def test_it_has_every_record_type_of_its_format(released):
    signed = [json.loads(path.with_suffix("").read_bytes()) for path in released.path.rglob("*.json.sig")]
    rows = {name: row for name, row in records.TABLE.items() if row.since <= 3}
    assert {record["type"] for record in signed} == set(rows)
    assert {record["type"] for record in signed if record["sealed"]} == {it for it in rows if rows[it].sealable}
    assert max(record["format"] for record in signed) == 3


@pytest.mark.parametrize("word", ["withstood", "disputed"])
def test_its_bundles_verify(released, word):
    found = released.verify(f"{word}.zip")
    assert (found["result"], found["bundle"]["evidence"]) == ("verified", word)


@pytest.mark.slow
def test_its_decisions_evidence_and_coverage_still_hold(released, tmp_path):
    cases = released.ok("findings", "--all")["cases"]
    assert Counter(case["status"] for case in cases) == {"open": 1, "accepted": 1, "wont_fix": 2, "fixed": 1}
    assert Counter(case["evidence"] for case in cases) == {"withstood": 3, "disputed": 2}
    assert [it["state"] for it in released.ok("coverage", "--path", "big")["files"]] == ["examined"] * 2
    assert released.ok("study", "show", "logged", "--log-policy", "log-policy.txt")["complete"]
    assert released.cli("report", "--out", tmp_path / "site").status == 0
