"""Record a run through the command line, and verify it."""

import json

from tests.agents.streams import SOURCE
from tests.project import DRAFT

EXIT = {"admitted": 0, "no_findings": 0, "rejected": 1, "failed": 3, "refused": 3}


def freeze(repo, agent=None, head=""):
    """`agent` is the draft's `[agent]` table, and `head` any settings that go before its tables."""
    table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in (agent or {}).items())
    repo.write("src/load.py", SOURCE)
    repo.write("review.toml", head + DRAFT + (f"\n[agent]\n{table}" if agent else ""))
    repo.git("add", "src")  # a file that git does not track is not covered
    if not (repo.path / "receipts").exists():
        repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")


def record(repo, *args, **options):
    """Return the receipt, and its folder."""
    reply = repo.cli("run", "review", "--json", *args, **options)
    assert "receipt" in reply.json, reply
    assert reply.status == EXIT[reply.json["outcome"]]
    assert repo.codes() == set()
    return reply.json["receipt"], (repo.path / reply.json["path"]).parent


def verdict(receipt):
    failure = receipt["failure"]
    return f"{failure['code']} {failure['party']}" if failure else receipt["outcome"]


def gaps(receipt):
    return {gap["code"] for gap in receipt["not_established"]}
