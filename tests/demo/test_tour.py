import json

import pytest

from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import Project

STEPS = {
    "freeze": "frozen",
    "scan": "2 new",
    "dismiss": "dismissed",
    "change": "committed",
    "scan_again": "1 new",
    "admitted": "admitted",
    "misfiled": "admitted",
    "rejected": "rejected",
    "crash": "failed",
    "challenge": "disputed",
    "review": "refuted",
    "verify": "verified",
    "tamper": "failed",
}


def results(reply):
    assert reply.status == 0, reply.err
    return {step["name"]: step["result"] for step in reply.json["steps"]}


@needs_bubblewrap
@pytest.mark.slow
def test_the_demo_leaves_a_ledger_that_verifies_and_no_key(tmp_path, isolated):
    reply = Project(tmp_path).installed("demo", "kept", "--json")
    assert results(reply) == STEPS | {"trial": "demonstrated", "trial_misfiled": "demonstrated"}
    kept = Project(tmp_path / "kept")
    receipts = [json.loads(path.read_bytes()) for path in kept.path.glob("receipts/**/receipt.json")]
    (challenged,) = [it["challenge"] for it in receipts if "challenge" in it]
    failed = [name for name, part in challenged["parts"].items() if part["verdict"] == "fails"]
    assert (failed, challenged["counter_test"]["support"]) == (["consequence", "classification"], "supports")
