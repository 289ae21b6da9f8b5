"""A ledger on a branch of its own adds nothing to the code's branch, and works from the code's checkout."""

import os
import shutil

import pytest

from ledger import Ledger
from ledger.store import branch, files
from ledger.store.git import Git
from tests.project import BAD, DRAFT, GOOD, Project

OWN = ".git/evidence-ledger/branch"


@pytest.fixture
def code(repo):
    repo.ok("init", "--branch", "ledger")
    repo.ok("freeze", "review.toml")
    return repo


def runs(project):
    found = project.verify()
    assert (found["result"], found["problems"]) == ("verified", [])
    return sum(found["runs"].values())


def test_the_code_is_left_as_it_was(repo):
    repo.write("receipts/lunch.txt", "The code has a folder of this name.\n")
    repo.commit()
    before = repo.git("rev-parse", "HEAD")
    assert "edit priors/example.toml" in repo.cli("init", "--branch", "audit/ledger").out
    assert repo.ok("freeze", "priors/example.toml")["files"] == 3
    prior = repo.ok("freeze", "review.toml")
    inner = Project(repo.path / "src")
    run = inner.ok("run", "review", "--", *repo.says())
    assert inner.ok("show", "latest")["run"]["run"] == run["run"]
    assert inner.cli("check", repo.says()[1], "--prior", "../review.toml").status == 0
    inner.ok("review", "latest", "F1", "--verdict", "refuted", "--because", "It is so.")
    assert inner.ok("recover")["restored"] == []
    assert prior["sha256"] in inner.verify()["compared"]["commit"]
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain", "--ignored")) == (before, "!! priors")
    assert set(repo.git("ls-tree", "--name-only", "audit/ledger").split()) == {"priors", "receipts"}
    assert runs(repo.clone("alone", "--branch", "audit/ledger", "--single-branch")) == 1
    assert repo.verify(repo.path.as_uri())["result"] == "verified"


@pytest.mark.slow
def test_clones_find_the_branch_and_take_in_each_others_runs(code):
    bare = code.clone("remote.git", "--bare")
    first, second = bare.clone("first"), bare.clone("second")
    second.git("remote", "set-url", "origin", "../remote.git")
    main = bare.git("rev-parse", "main")
    second.run(BAD)
    assert first.run(GOOD, "--publish", "origin")["published"]
    assert second.run(GOOD, "--publish", "origin")["published"]
    assert runs(second) == 3
    reply = second.cli("run", "review", "--publish", "origin", "--", *second.says())
    assert (reply.status, reply.err) == (0, "")
    first.git("fetch", "-q")
    assert runs(first) == 4 and bare.git("rev-parse", "main") == main
    assert bare.clone("third").ok("init", "--branch", "ledger")["sha256"] == code.verify()["ledger"]


@pytest.mark.slow
def test_the_branch_can_be_checked_out_and_changed_elsewhere(code):
    code.run()
    code.write(f"{OWN}/priors/example.toml", "# mine\n")
    code.git("worktree", "add", "-q", "../beside", "ledger")
    beside = Project(code.path.parent / "beside")
    beside.write("priors/other.toml", DRAFT)
    beside.write("priors/example.toml", "# theirs\n")
    beside.commit()
    assert code.ok("freeze", "priors/other.toml")["created"]
    assert (code.path / OWN / "priors/example.toml").read_text() == "# mine\n"
    beside.git("reset", "-q", "--hard")
    beside.git("rm", "-rq", next(beside.path.glob("receipts/2*")))
    beside.commit()
    assert "history.record_missing" in code.codes()
    code.ok("recover")
    assert runs(code) == 1


@pytest.mark.slow
def test_every_work_tree_has_the_ledger_and_its_own_code(code):
    code.git("worktree", "add", "-q", "../second")
    second = Project(code.path.parent / "second")
    ledger = Ledger.open(code.path)
    second.run()
    second.write("src/till.py", "changed = True\n")
    assert second.run()["outcome"] == "refused"
    with ledger.run("review") as run:
        assert run.answer(GOOD)
    moved = Project(shutil.move(code.path, code.path.with_name("moved")))
    assert moved.run()["outcome"] == "admitted" and runs(moved) == 4


def test_wrong_branches_are_refused(code):
    code.git("branch", "copy", "ledger")
    refused = {
        name: code.json("init", "--branch", name)["error"]["code"] for name in ("main", "copy", "new", "a..b", "")
    }
    occupied = dict.fromkeys(["main", "copy"], "ledger.occupied")
    assert refused == occupied | {"new": "ledger.exists", "a..b": "usage", "": "usage"}
    assert code.json("init")["error"]["code"] == "ledger.exists"


@pytest.mark.slow
def test_reading_a_strangers_repository_runs_nothing_of_its(code):
    code.run()
    stranger = code.clone()
    trap = stranger.write(".git/hooks/reference-transaction", f"#!/bin/sh\ntouch {code.path}/ran\n")
    trap.chmod(0o755)
    stranger.write(".git/info/attributes", "* filter=trap\n")
    stranger.git("config", "filter.trap.smudge", trap)
    assert runs(stranger) == 1 and not (code.path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logs/refs/heads/ledger", "evidence-ledger/branch.lock"])
def test_a_strangers_git_directory_cannot_lead_a_write_elsewhere(code, tmp_path, link):
    stranger, mine = code.clone(), tmp_path / "mine"
    (stranger.path / ".git" / link).parent.mkdir(parents=True, exist_ok=True)
    (stranger.path / ".git" / link).symlink_to(mine)
    found = stranger.json("verify")
    assert not mine.exists()
    assert found["error"]["code"] == "file.link"


@pytest.mark.slow
def test_a_branch_is_measured_before_it_is_unpacked(code, monkeypatch):
    monkeypatch.setattr("ledger.store.history.CHECKOUT_PATHS", 8)  # the code's branch has fewer
    assert code.json("verify", code.path.as_uri())["error"]["code"] == "clone.too_large"


@pytest.fixture
def behind(code):
    """A clone that has fetched a second run, and has not yet taken it in."""
    code.run()
    clone = code.clone()
    assert runs(clone) == 1
    code.run()
    clone.git("fetch", "-q")
    return clone


@pytest.mark.slow
def test_a_branch_that_cannot_move_is_not_read_as_it_was(behind):
    lock = behind.write(".git/refs/heads/ledger.lock", "")
    reply = behind.cli("verify", "--json")
    assert reply.status == 3 and "ledger.lock" in reply.json["error"]["message"]
    lock.unlink()
    assert runs(behind) == 2


@pytest.mark.slow
def test_a_reader_is_told_if_a_recorder_keeps_the_news_out(behind, monkeypatch):
    monkeypatch.setattr(branch, "_PATIENCE", 0.1)
    with files.locked(behind.path / OWN / ".git/evidence-ledger/lock"):
        reply = behind.cli("findings", "--json")
    assert reply.status == 3 and reply.json["error"]["code"] == "git.busy"
    assert runs(behind) == 2


@pytest.mark.slow
def test_a_link_on_the_branch_fails_as_it_does_in_a_clone_of_it(code, tmp_path):
    code.run()
    code.git("worktree", "add", "-q", "../beside", "ledger")
    beside = Project(code.path.parent / "beside")
    (beside.path / "receipts/more").symlink_to(tmp_path)
    beside.commit()
    assert code.codes() == beside.codes() == {"file.link"}
    assert not (code.path / OWN / "receipts/more").is_dir()
    (beside.path / "receipts/more").unlink()
    beside.write("receipts/more/.DS_Store", "")
    beside.commit()
    assert code.codes() == beside.codes() and not (tmp_path / ".DS_Store").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logs/refs/heads/ledger", "config", "packed-refs"])
def test_a_pipe_in_the_git_directory_cannot_hold_the_reader(behind, monkeypatch, name):
    (behind.path / ".git" / name).unlink()
    os.mkfifo(behind.path / ".git" / name)
    monkeypatch.setattr(Git, "patience", 1.0)
    reply = behind.cli("verify", "--json")
    assert reply.status == 3 and "no answer within 1 seconds" in reply.json["error"]["message"]


@pytest.mark.slow
def test_a_strangers_work_tree_cannot_move_a_branch_of_the_readers(code, behind):
    stranger = code.clone("stranger")
    assert runs(stranger) == 2
    stranger.write(f"{OWN}/.git/commondir", f"{behind.path}/.git\n")
    before = behind.git("for-each-ref")
    assert runs(stranger) == 2 and behind.git("for-each-ref") == before


@pytest.mark.slow
def test_a_strangers_objects_cannot_lead_a_write_elsewhere(behind, tmp_path):
    (behind.path / ".git/objects/info").rename(tmp_path / "mine")
    (behind.path / ".git/objects/info").symlink_to(tmp_path / "mine")
    assert behind.json("verify")["error"]["code"] == "file.link"


@pytest.mark.slow
def test_a_strangers_note_cannot_put_a_sound_ledger_in_place_of_the_one_in_sight(code):
    code.run()
    stranger = code.clone("stranger", "--branch", "ledger", "--single-branch")
    next(stranger.path.glob("receipts/2*/**/response.txt")).write_text("Another answer.")
    stranger.write(".git/evidence-ledger/checkout", str(code.path))
    assert "evidence.altered" in stranger.codes()


@pytest.mark.slow
def test_a_ledger_among_the_code_is_not_preferred_in_silence(code):
    clone = code.clone()
    assert "on the branch ledger" not in clone.installed("verify").err
    clone.ok("init", "other")
    clone.git("mv", "other/priors", "other/receipts", ".")
    clone.commit()
    for command in (["verify"], ["findings"], ["freeze", "review.toml"]):
        assert clone.installed(*command).err.count("on the branch ledger") == 1
    assert "on the branch" not in code.clone("alone", "--branch", "ledger").cli("verify").err
