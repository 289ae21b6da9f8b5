"""A program that follows a release's manual keeps working. Each release adds what its manual shows to surface.json."""

import json
import re

import pytest

from tests.project import DRAFT, GOOD, QUOTE, answer, finding
from tests.release import surface
from tests.release.test_continuing import PLAN
from tests.sigsum import Log
from tests.tsa import Authority


@pytest.mark.parametrize("section", ["python", "commands", "codes", "exits"])
def test_what_was_released_is_still_there(section):
    pinned, current = surface.pinned()[section], surface.static()[section]
    assert pinned - current - _lenient(current) == set(), "These were released, and must keep working."


def _lenient(current):
    """A command that has come to need fewer arguments still takes the calls that gave more."""
    needs = (found for line in current if (found := re.fullmatch(r"(.* needs )(\d)", line)))
    return {f"{found[1]}{number}" for found in needs for number in range(int(found[2]), 10)}


def documents(repo, tsa, log):
    """Run every command that prints JSON."""
    yield "init", repo.ok("init", "--here")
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
    yield "scan", (scanned := repo.ok("scan", "review.toml", "--", *repo.says()))
    repo.ok("review", scanned["run"], "F1", "--verdict", "undecided", "--because", "It needs a closer look.")
    yield "findings", (cases := repo.ok("findings", "--all"))
    yield "triage", repo.ok("triage", case := cases["cases"][0]["id"], "--as", "accepted", "--because", "It is so.")
    yield "show case", repo.ok("show", case)
    yield "learn", repo.ok("learn", repo.write("../review.toml", DRAFT))
    yield "study register", repo.ok("study", "register", repo.write("../once.toml", PLAN))
    yield "study run", repo.ok("study", "run", "once", "--arm", "only", "--", *repo.says())
    yield "study close", repo.ok("study", "close", "once")
    yield "study show", repo.ok("study", "show", "once")
    yield "study list", repo.ok("study", "list")
    policy = repo.write("../policy", log.policy())
    yield "study register", repo.ok("study", "register", repo.write("../logged.toml", PLAN), "--log", policy)
    yield "study run", repo.ok("study", "run", "logged", "--", *repo.says())
    yield "study close", repo.ok("study", "close", "logged")
    yield "study audit", repo.ok("study", "audit", "logged")
    yield "study show", repo.ok("study", "show", "logged")
    withheld = repo.run(answer(finding(condition="sunshine")), env={"DB_PASSWORD": "sunshine"})
    yield "disclose", repo.ok("disclose", withheld["run"])
    yield "stamp", repo.ok("stamp", tsa.url)
    other = repo.ok("key", "show", "--create", "--key", repo.path.parent / "other")["own"]["key"]
    yield "key add", repo.ok("key", "add", other)
    yield "key remove", repo.ok("key", "remove", other)
    yield "key show", repo.ok("key", "show")
    yield "key join", repo.ok("key", "join")
    yield "apply", repo.ok("apply", run["run"])
    repo.ok("freeze", "review.toml")
    yield "retest", repo.ok("retest", case, "--sandbox", "none")
    tested = repo.write("../tested.toml", DRAFT + '[verification]\nargv = ["true"]\n')
    yield "trial dry run", repo.ok("trial", "--dry-run", tested, "--sandbox", "none")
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
    yield "checker", repo.ok("checker", "--out", "../checker.html")
    yield "export", repo.ok("export", "--format", "jsonl", "--out", "../rows.jsonl")
    yield "jsonl", [json.loads(line) for line in (repo.path.parent / "rows.jsonl").read_text().splitlines()]


def test_every_json_field_is_still_printed(repo, tmp_path):
    with Authority(tmp_path / "tsa") as tsa, Log() as log:
        current = {path for name, document in documents(repo, tsa, log) for path in surface.fields(document, name)}
    pinned = surface.pinned()["json"]
    assert pinned - current == set(), "These were released, and must keep working."
