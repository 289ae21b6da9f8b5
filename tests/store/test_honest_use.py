"""Ordinary use of git, editors and clocks never leads to a ledger that cannot verify."""

import json
import os
import re
import shutil
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from tests.project import DRAFT, GOOD, Project
from tests.store.keys.ssh import keygen
from tests.store.support import assert_clone_verifies, assert_whole


def refusal(project, *args):
    return project.json(*args or ("run", "review", "--", *project.says()))["error"]


def refreeze(project, words="Look harder."):
    project.write("review.toml", f'instructions = "{words}"\n{DRAFT}')
    return project.ok("freeze", "review.toml")


@pytest.mark.slow
@pytest.mark.parametrize("then_run", [True, False])
@pytest.mark.parametrize("cached", [True, False])
def test_nothing_is_signed_after_a_freeze_is_reverted(project, then_run, cached):
    frozen = refreeze(project)
    if then_run:
        project.run()
    project.git("revert", "--no-edit", frozen["commit"])
    if not cached:
        shutil.rmtree(project.path / ".git/evidence-ledger")
    head, error = project.git("rev-parse", "HEAD"), refusal(project)
    assert error["code"] == "ledger.records_missing" and "`ledger recover`" in error["message"]
    assert refusal(project, "freeze", "review.toml")["code"] == "ledger.records_missing"
    assert project.git("rev-parse", "HEAD") == head
    project.ok("recover")
    assert project.run()["receipt"]["prior_sha256"] == frozen["sha256"]
    assert_clone_verifies(project, 1 + then_run)


@pytest.mark.slow
def test_nothing_is_signed_after_a_run_is_picked_without_its_ancestors(project):
    project.git("switch", "-qc", "side")
    refreeze(project)
    project.run()
    project.git("switch", "-qf", "main")
    project.git("cherry-pick", "side~1", "side")
    assert "--from BRANCH" in refusal(project)["message"]
    project.ok("recover", "--from", "side")
    project.run()
    assert_clone_verifies(project, 2)


def test_a_successor_of_an_uncommitted_prior_is_not_signed(project):
    refreeze(project)
    project.git("reset", "-q", "HEAD~")
    project.write("review.toml", DRAFT)
    assert refusal(project, "freeze", "review.toml")["code"] == "ledger.records_missing"


@pytest.mark.slow
@pytest.mark.parametrize("undo", ["revert --no-edit HEAD", "reset -q HEAD~", "rm"])
def test_nothing_is_signed_while_a_key_change_is_undone(project, tmp_path, undo):
    keygen(tmp_path / "second")
    added = project.ok("key", "add", tmp_path / "second.pub")
    if undo == "rm":
        shutil.rmtree((project.path / added["path"]).parent)
    else:
        project.git(*undo.split())
    assert refusal(project)["code"] == "ledger.records_missing"
    project.ok("recover")
    project.run()
    assert_clone_verifies(project, 1)


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--filter=blob:none", "--sparse"], ["--filter=tree:0"]], ids=["blobs", "trees"])
def test_a_partial_clone_records(project, options):
    first = project.run()
    project.commit("Later")
    project.git("config", "uploadpack.allowFilter", "true")
    clone = project.clone("partial", *options)
    if "--sparse" in options:
        clone.git("sparse-checkout", "set", "src", "priors", "receipts/keys", "receipts/corpus")
    objects = clone.git_objects()
    assert clone.verify()["result"] != "verified" and clone.git_objects() == objects, "verify fetches nothing"
    run = clone.run()
    start = json.loads((clone.path / run["path"]).parent.with_name("start.json").read_bytes())
    assert (run["outcome"], start["parents"]) == ("admitted", [first["sha256"]])
    assert clone.ok("recover")["lost"] == []
    project.git("pull", "-q", clone.path)
    assert_clone_verifies(project, 2)


@pytest.fixture
def reftable(monkeypatch):
    """LEDGER_TEST_GIT names a folder with a newer git than the system's."""
    if folder := os.environ.get("LEDGER_TEST_GIT"):
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    version = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True).stdout
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 45):
        pytest.skip("needs git 2.45")
    return "--ref-format=reftable"


@pytest.mark.slow
def test_the_guards_hold_under_reftable(project, reftable):
    clone = project.clone("table", reftable)
    assert "detached" not in clone.cli("run", "review", "--", *clone.says()).err
    clone.git("switch", "-q", "--detach")
    assert "HEAD is detached" in clone.cli("run", "review", "--", *clone.says()).err
    for text in "ab":
        clone.write("file", text)
        clone.commit()
    side = clone.git("rev-parse", "HEAD")
    clone.git("switch", "-q", "main")
    for operation in ("cherry-pick", "revert"):
        clone.write("file", operation)
        clone.commit()
        clone.git(operation, side, check=False)
        assert f"A git {operation} is under way" in refusal(clone)["message"]
        clone.git(operation, "--abort")
    assert_whole(clone)


@pytest.mark.slow
def test_a_ledger_apart_works_under_reftable(tmp_path, reftable):
    code = Project.create(tmp_path / "table", reftable)
    code.ok("init", "--branch", "ledger")
    code.ok("freeze", "review.toml")
    code.run()
    assert code.git("branch", "--show-current") == "main"
    assert_clone_verifies(code, 1, reftable)


def test_what_an_editor_leaves_beside_a_draft_is_harmless(repo):
    def litter(folder, name):
        (repo.path / folder).mkdir(exist_ok=True)
        os.symlink("user@host.123:456", repo.path / folder / f".#{name}")
        for left in (f"{name}~", f"#{name}#", f".{name}.swp"):
            repo.write(f"{folder}/{left}", "unsaved")

    litter("priors", "mine.toml")
    repo.ok("init", "--here")
    repo.write("src/draft.toml", DRAFT)
    repo.ok("freeze", "src/draft.toml")
    litter("src", "draft.toml")
    assert repo.run(prior="draft")["outcome"] == "admitted"
    assert not repo.ok("freeze", "src/draft.toml")["created"]
    assert repo.codes() == set()


def test_another_ledgers_records_are_no_part_of_a_corpus(project):
    project.ok("init", "src/audit")
    inner = Project(project.path / "src/audit")
    inner.ok("freeze", project.path / "review.toml", "--corpus", project.path / "src")
    inner.ok("run", "review", "--", *project.says())
    assert project.run()["receipt"]["failure"] is None
    assert refusal(project, "freeze", "review.toml", "--corpus", "src/audit/receipts")["code"] == "corpus.in_ledger"


@pytest.mark.slow
def test_latest_is_one_run_for_every_command_although_the_clock_went_back(project):
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)):
        pytest.skip("needs faketime")
    first = project.run()
    earlier = {"LD_PRELOAD": str(library), "FAKETIME": "-1h", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    last = project.installed("run", "review", "--json", "--", *project.says(), env=earlier).json["run"]
    review = project.ok("review", "latest", "F1", "--verdict", "refuted", "--because", "It is not so.")
    assert last < first["run"]
    assert (
        project.ok("show", "latest")["run"]["run"]
        == json.loads((project.path / review["path"]).read_bytes())["run"]
        == last
    )


@pytest.mark.slow
def test_recover_is_not_burdened_by_another_tools_signed_json(project):
    stream = f"reset refs/heads/main\nfrom {project.git('rev-parse', 'HEAD')}\n"
    for number in range(100):
        stream += "commit refs/heads/main\ncommitter <> 0 +0000\ndata 0\n"
        for name, text in (("sbom.json", json.dumps([number, "x" * 20_000])), ("sbom.json.sig", str(number))):
            stream += f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.path, input=stream.encode(), check=True)
    project.ok("recover")  # loads the modules
    tracemalloc.start()
    try:
        project.ok("recover")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000  # every pair would take 200 MB
    finally:
        tracemalloc.stop()


def test_a_draft_in_priors_is_committed_and_published_with_its_freeze(project, remote):
    project.write("priors/nightly.toml", DRAFT)
    project.ok("freeze", "priors/nightly.toml")
    reply = project.cli("run", "nightly", "--publish", "origin", "--", *project.says(GOOD))
    assert (reply.status, reply.err, project.git("status", "--porcelain")) == (0, "", "")
    assert not remote.clone().ok("freeze", "priors/nightly.toml")["created"]


@pytest.mark.slow
@pytest.mark.parametrize("why", ["sealed", "ignored", "local"])
def test_a_draft_that_is_not_public_is_not_committed(project, why):
    project.write(".gitignore", "mine.toml\n" * (why == "ignored"))
    project.write("priors/mine.toml", DRAFT.replace("src", str(project.path / "src")) if why == "local" else DRAFT)
    reply = project.cli("freeze", "priors/mine.toml", *["--sealed"] * (why == "sealed"))
    assert reply.status == 0 and project.git("ls-files", "priors/mine.toml") == ""
    assert ("is not committed" in reply.err) == (why == "local")
