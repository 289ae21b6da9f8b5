"""The cache of heads can be deleted or damaged, and no planted file becomes a parent."""

import json
import shutil

import pytest

from ledger.core.format.base import sha256
from tests.store.support import assert_whole


def parents_of_next_run(project):
    folder = (project.path / project.run()["path"]).parent.parent
    return json.loads((folder / "start.json").read_bytes())["parents"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["deleted", "cut", "digit", "json"])
def test_a_damaged_cache_changes_nothing(project, damage):
    project.git("switch", "-qc", "side")
    theirs = project.run()["sha256"]
    project.git("switch", "-q", "main")
    ours = project.run()["sha256"]
    project.git("merge", "--no-edit", "side")
    for path in (*project.path.glob(".git/evidence-ledger/heads-*"), *project.path.glob(".git/*/prior-commits/*")):
        data = path.read_bytes()
        path.unlink()
        digit = data[:-6] + (b"0" if data[-6:-5] != b"0" else b"1") + data[-5:]
        if damage != "deleted":
            path.write_bytes({"cut": data[5:-5], "digit": digit, "json": b'{"commit": 1}'}[damage])
    assert parents_of_next_run(project) == sorted([ours, theirs])
    assert_whole(project)


@pytest.mark.parametrize("cached", [True, False])
def test_planted_records_are_passed_over_and_can_be_deleted(project, cached):
    last = project.run()
    real = project.path / last["path"]
    forged = json.dumps(json.loads(real.read_bytes()) | {"parents": [last["sha256"]]}).encode()
    planted = {
        f"{sha256(forged)[:12]}/receipt.json": forged,
        f"{sha256(forged)[:12]}/receipt.json.sig": real.with_suffix(".json.sig").read_bytes(),
        "copy/receipt.json": real.read_bytes(),
        "copy/receipt.json.sig": b"",
        "junk/start.json": b'{"signer": "", "ledger": 1, "parents": 2}',
        "junk/receipt.json": b"\xff",
    }
    for name, data in planted.items():
        project.write(f"receipts/9999-01/01/0000/{name}", data)
    project.commit()
    if not cached:
        shutil.rmtree(project.path / ".git/evidence-ledger")
    assert parents_of_next_run(project) == [last["sha256"]]
    project.git("rm", "-rq", "receipts/9999-01")
    project.commit()
    assert_whole(project)
