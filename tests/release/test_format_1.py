"""A ledger written by the first release verifies, whole, in every later one.

format-1.bundle is never made again. If a test here fails, the code is wrong, and not the bundle. It has every record
type, outcome, wrapping, kind of agent and broken rule; its agents, servers and timestamp authority were stand-ins.
"""

import hashlib
import json
from pathlib import Path

import pytest

from ledger.core.format import records
from tests.project import Project

BUNDLE = Path(__file__).with_name("format-1.bundle")
SHA256 = "558ed28f629fa5702564b818531d2ad04da657fbd4628bdcb2e2cf35c5e7c60d"
HEAD = "dbe994f1e16daf9a90a6d429f1a256151350b32b1ad09d3333ca56767ea8126e"


@pytest.fixture
def released(tmp_path):
    assert hashlib.sha256(BUNDLE.read_bytes()).hexdigest() == SHA256
    Project(tmp_path).git("clone", "-q", BUNDLE, "released")
    return Project(tmp_path / "released")


def test_it_verifies_whole(released):
    found = released.verify("--schemas", "--pin", HEAD, "--require", "separate-commit")
    assert (found["result"], found["problems"], found["records"]) == ("verified", [], 151)
    assert found["runs"] == {
        "admitted": 20,
        "no_findings": 1,
        "rejected": 13,
        "failed": 17,
        "refused": 2,
        "abandoned": 1,
        "open": 0,
    }
    assert found["trials"] == {"demonstrated": 3, "inconclusive": 1, "not_fixed": 1, "breaks": 1, "blind": 1}
    assert [notice["code"] for notice in found["notices"]] == ["timestamp.unchecked"]


def test_it_has_every_record_type_of_its_format(released):
    signed = [json.loads(path.with_suffix("").read_bytes()) for path in released.path.rglob("*.json.sig")]
    assert {record["type"] for record in signed} == {name for name, row in records.TABLE.items() if row.since == 1}


def test_its_timestamps_verify(released):
    pytest.importorskip("rfc3161_client", reason="needs the timestamps extra")
    assert released.codes("--timestamp-roots", "timestamp-roots.pem", "--require", "timestamp") == set()


def test_its_withdrawal_still_counts(released):
    """A later prior stored the withdrawn file again, which is why the ledger is whole."""
    (withdrawal,) = released.path.rglob("withdrawal.json")
    (released.path / json.loads(withdrawal.read_bytes())["path"]).unlink()
    assert released.codes() == {"evidence.withdrawn"}


def test_it_opens_in_every_view(released):
    assert len(released.ok("log")["runs"]) == 61
    assert released.cli("report", "--out", "../site").status == 0
    for format in ("sarif", "jsonld", "markdown", "jsonl", "csv"):
        assert released.cli("export", "--format", format).status == 0
