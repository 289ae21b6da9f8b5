"""A program written against a release keeps working. Lines are added to surface.json, and never changed or removed."""

import json
import re

import pytest

from tests.project import GOOD, QUOTE, ROOT, answer, finding
from tests.release import surface
from tests.tsa import Authority


@pytest.mark.parametrize("section", ["python", "commands", "codes", "exits"])
def test_the_surface_is_what_is_pinned(section):
    pinned, current = surface.pinned()[section], surface.static()[section]
    assert pinned - current == set(), "These were released, and must keep working."
    assert current - pinned == set(), "These are new: add them to surface.json."


def documents(repo, tsa):
    """Run every command that prints JSON."""
    yield "init", repo.ok("init")
    yield "freeze", (frozen := repo.ok("freeze", "review.toml"))
    yield "prompt", repo.ok("prompt", "review")
    yield "error", repo.json("prompt", "absent")
    repaired = finding(repair={"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")})
    run = repo.run(answer(repaired, finding(exact_bytes="absent")), "--session", "s")
    yield "run", run
    yield "check", repo.ok("check", repo.says(GOOD)[1], "--prior", "review")
    yield "trial", repo.ok("trial", run["run"], "--sandbox", "none", "--reproducer", "grep -q raise till.py")
    yield "review", repo.ok("review", run["run"], "F1", "--verdict", "refuted", "--because", "It is checked before.")
    yield "bundle", repo.ok("bundle", run["run"], "--out", "../finding.zip")
    yield "verify bundle", repo.verify("../finding.zip", "--against", ".")
    words = ("--verdict", "refuted", "--because", "It is so meant.", "--out", "../reply.json")
    yield "review bundle", repo.ok("review", "../finding.zip", *words)
    yield "import", repo.ok("import", "../reply.json")
    yield "begin", (begun := repo.ok("begin", "review"))
    yield "finish", repo.ok("finish", begun["run"], "--failed", "no quota")
    yield "recover", repo.ok("recover", repo.ok("begin", "review")["run"])
    yield "approve", repo.ok("approve", run["run"])
    yield "stamp", repo.ok("stamp", tsa.url)
    other = repo.ok("key", "show", "--create", "--key", repo.path.parent / "other")["own"]["key"]
    yield "key add", repo.ok("key", "add", other)
    yield "key remove", repo.ok("key", "remove", other)
    yield "key show", repo.ok("key", "show")
    yield "apply", repo.ok("apply", run["run"])
    repo.ok("freeze", "review.toml", "--sealed")
    yield "reveal", repo.ok("reveal", "review")
    prompt = (repo.path / frozen["path"]).with_name("prompt.txt")
    yield "withdraw", repo.ok("withdraw", prompt, "--because", "It is not ours to publish.")
    repo.git("init", "-q", "--bare", "../remote.git")
    yield "publish", repo.ok("publish", "../remote.git", "--publish-all")
    yield "verify", repo.verify()
    yield "log", repo.ok("log")
    yield "show", repo.ok("show", run["run"])
    yield "report", repo.ok("report", "--out", "../site")
    yield "export", repo.ok("export", "--format", "jsonl", "--out", "../rows.jsonl")
    yield "jsonl", [json.loads(line) for line in (repo.path.parent / "rows.jsonl").read_text().splitlines()]


def test_every_json_field_is_still_printed(repo, tmp_path):
    with Authority(tmp_path / "tsa") as tsa:
        current = {path for name, document in documents(repo, tsa) for path in surface.fields(document, name)}
    pinned = surface.pinned()["json"]
    assert pinned - current == set(), "These were released, and must keep working."
    assert current - pinned == set(), "These are new: add them to surface.json."


def test_the_manual_lists_every_code_and_no_other():
    listed = set(re.findall(r"`([a-z]+\.[a-z_]+)`", (ROOT / "docs/codes.md").read_text()))
    assert listed == surface.source_codes()
