"""A ledger written by the second release verifies, whole, in every later one.

format-2.bundle is never made again. If a test here fails, the code is wrong, and not the bundle. Release 1 began its
ledger. It has every record type, open and sealed, every kind of key, agent and trial result, two bundles and a logged
study. Its agents, scanner, servers, hardware key, timestamp authority and transparency log were stand-ins.
"""

import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest

from ledger.core.format import records
from tests.project import Project

BUNDLE = Path(__file__).with_name("format-2.bundle")
SHA256 = "5cc15698880eff0cd9316c4c5328b91993b4e732ff769e5884642dc9ffd43885"
HEAD = "b09a0cb6f84163340da2c3005218a792f527ab119929ff92adb880108f153671"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The tests share one clone, and only read it."""
    assert hashlib.sha256(BUNDLE.read_bytes()).hexdigest() == SHA256
    folder = tmp_path_factory.mktemp("format-2")
    Project(folder).git("clone", "-q", BUNDLE, "released")
    return Project(folder / "released")


def test_it_verifies_whole(released):
    found = released.verify("--schemas", "--pin", HEAD, "--require", "separate-commit")
    assert (found["result"], found["problems"], found["records"]) == ("verified", [], 184)
    assert found["runs"] == {
        "admitted": 29,
        "no_findings": 3,
        "rejected": 8,
        "failed": 13,
        "refused": 1,
        "abandoned": 1,
        "open": 0,
    }
    once = ("inconclusive", "not_fixed", "breaks", "no_effect", "blind", "still_fails", "fixed")
    assert found["trials"] == {"demonstrated": 4, **dict.fromkeys(once, 1)}


def test_it_has_every_record_type_of_its_format(released):
    signed = [json.loads(path.with_suffix("").read_bytes()) for path in released.path.rglob("*.json.sig")]
    rows = {name: row for name, row in records.TABLE.items() if row.since <= 2}
    assert {record["type"] for record in signed} == set(rows)
    assert {record["type"] for record in signed if record["sealed"]} == {it for it in rows if rows[it].sealable}
    assert {record["format"] for record in signed} == {1, 2}
    assert len({record["signer"].split()[0] for record in signed}) == 7


def test_its_timestamps_verify(released):
    pytest.importorskip("rfc3161_client", reason="needs the timestamps extra")
    assert released.codes("--timestamp-roots", "timestamp-roots.pem", "--require", "timestamp") == set()


@pytest.mark.parametrize("name", ["finding.zip", "unsealed.zip"])
def test_its_bundles_verify(released, name):
    found = released.verify(name)
    assert (found["result"], found["problems"]) == ("verified", [])


def test_its_logged_study_is_complete(released):
    found = released.ok("study", "show", "logged", "--log-policy", "log-policy.txt")
    assert (found["complete"], found["problems"], found["log"]["hidden_runs"]) == (True, [], 0)
    assert [(arm["successes"], arm["planned"]) for arm in found["arms"]] == [(2, 2), (1, 2)]


def test_its_decisions_still_hold(released):
    """Cases are not signed, but the triages, reviews and retests that give them their status are."""
    statuses = Counter(case["status"] for case in released.ok("findings", "--all")["cases"])
    assert statuses == {"open": 6, "dismissed": 2, "wont_fix": 1, "fixed": 2}


@pytest.mark.slow
def test_it_opens_in_every_view(released, tmp_path):
    assert len(released.ok("log")["runs"]) == 66
    assert [study["complete"] for study in released.ok("study", "list")["studies"]] == [True] * 3
    assert released.cli("report", "--out", tmp_path / "site").status == 0
    for format in ("sarif", "jsonld", "markdown", "jsonl", "csv"):
        assert released.cli("export", "--format", format).status == 0
