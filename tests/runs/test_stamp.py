"""A loopback authority stands in for a public one."""

import subprocess
import sys

import pytest

from tests.project import GOOD
from tests.tsa import Authority


@pytest.fixture
def tsa(tmp_path):
    with Authority(tmp_path / "tsa") as running:
        yield running


def demanding(tsa):
    return "--require", "timestamp", "--timestamp-roots", tsa.roots


def test_freeze_and_run_stamp_the_prior_the_start_before_launch_and_the_receipt(project, tsa, tmp_path):
    for _ in range(2):
        prior = project.ok("freeze", "review.toml", "--timestamp", tsa.url)
    assert len(tsa.queries) == 1
    agent = ["sh", "-c", 'git log -1 --format=%s >"$0"; "$@"', tmp_path / "seen", *project.says()]
    done = project.ok("run", "review", "--timestamp", tsa.url.replace("://", "://me:hunter22@"), "--", *agent)
    assert "Timestamp start" in (tmp_path / "seen").read_text()
    result = project.clone().verify(*demanding(tsa))
    assert (result["result"], len(tsa.queries)) == ("verified", 3)
    assert {prior["sha256"], done["sha256"]} <= result["timestamps"].keys()
    assert b"hunter22" not in project.git_objects()
    assert project.verify()["timestamps"] == {}
    assert "require.timestamp" in project.codes(*demanding(Authority(tmp_path / "other")))


def test_an_authority_that_is_down_costs_no_receipt_and_stamp_catches_up(project, tsa):
    working, tsa.respond = tsa.respond, lambda query: (503, b"")
    reply = project.cli("run", "review", "--timestamp", tsa.url, "--", *project.says())
    assert reply.status == 0
    assert "receipt is recorded without a timestamp" in reply.err
    assert (project.codes(), project.codes(*demanding(tsa))) == (set(), {"require.timestamp"})
    reply = project.cli("stamp", tsa.url, "--json")
    assert (reply.status, reply.json["error"]["code"]) == (3, "timestamp.unavailable")
    tsa.respond = working
    assert project.ok("stamp", tsa.url)["records"] == 4
    assert project.codes(*demanding(tsa)) == set()
    assert project.ok("stamp", "--timestamp", tsa.url)["stamps"] == []
    assert project.ok("stamp", f"{tsa.url}/another")["records"] == 4


def test_two_tokens_cover_any_number_of_heads(project, tsa):
    clones = [project.clone(name) for name in "ab"]
    project.run()
    for clone in clones:
        clone.run()
        project.git("pull", "-q", "--no-rebase", "--no-edit", clone.path, "main")
    assert len(project.ok("stamp", tsa.url)["stamps"]) == 2
    assert project.codes(*demanding(tsa)) == set()
    assert project.ok("stamp", tsa.url)["records"] == 0


def test_openssl_alone_checks_a_token(repo, tsa):
    first = repo.ok("init", "--here")
    (stamp,) = repo.ok("stamp", tsa.url)["stamps"]
    token = (repo.path / stamp["path"]).with_name("token.tsr")
    command = ["openssl", "ts", "-verify", "-data", first["path"], "-in", token, "-CAfile", tsa.roots]
    assert b"Verification: OK" in subprocess.run(command, cwd=repo.path, capture_output=True).stdout


def test_wrong_calls_write_nothing(project, tsa, monkeypatch):
    before = project.git("rev-parse", "HEAD")
    assert project.json("stamp")["error"]["code"] == "usage"
    assert project.json("run", "review", "--timestamp", "tsa", "--", "true")["error"]["code"] == "timestamp.bad_url"
    monkeypatch.setitem(sys.modules, "rfc3161_client", None)
    assert (
        project.json("run", "review", "--timestamp", tsa.url, "--", "true")["error"]["code"]
        == "timestamp.extra_missing"
    )
    assert project.git("rev-parse", "HEAD") == before
    assert project.run(GOOD)["outcome"] == "admitted"
    assert tsa.queries == []


def test_an_empty_url_is_refused_and_not_taken_for_none(project):
    """That is what `--timestamp "$TSA_URL"` gives if the variable is unset."""
    run = project.ok("begin", "review")["run"]
    before = project.git("rev-parse", "HEAD")
    for command, *rest in (
        ("freeze", "review.toml"),
        ("run", "review", "--", *project.says()),
        ("begin", "review"),
        ("finish", run, "--failed", "It crashed."),
    ):
        reply = project.cli(command, "--json", "--timestamp", "", *rest)
        assert (reply.status, reply.json["error"]["code"]) == (2, "timestamp.bad_url")
    assert project.git("rev-parse", "HEAD") == before
