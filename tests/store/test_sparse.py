"""A sparse checkout hides files that git still has. That is no deletion, and must not cover one."""

import shutil

import pytest

from tests.cases.test_cases import NOTHING, scan
from tests.project import BAD

pytestmark = pytest.mark.slow

RECORDING = ("src", "priors", "receipts/keys", "receipts/corpus")


@pytest.fixture
def project(repo):
    repo.ok("init", "--here")
    scan(repo)
    repo.run(BAD)
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


def sparse(project, *shown, options=()):
    clone = project.clone("sparse", "--sparse", *options)
    clone.git("sparse-checkout", "set", *shown)
    return clone


def newest(project):
    """The folder of the last receipt."""
    return project.git("log", "-1", "--format=", "--name-only").splitlines()[0].rpartition("/")[0]


@pytest.mark.parametrize("shown", [RECORDING, ("--sparse-index", *RECORDING), ("receipts",), ("priors",), ("src",)])
def test_hidden_files_make_it_incomplete(project, shown):
    clone = sparse(project, *shown)
    reply = clone.cli("verify", "--json")
    assert (reply.status, reply.json.get("result")) == (3, "incomplete")
    (problem,) = reply.json["problems"]
    assert problem["code"] == "history.sparse" and "git sparse-checkout add priors receipts" in problem["message"]
    assert len(clone.ok("log")["runs"]) == 2
    clone.git("sparse-checkout", "add", "priors", "receipts")
    assert clone.codes() == set()


def test_a_committed_deletion_still_fails(project):
    project.git("rm", "-rq", newest(project))
    project.commit()
    clone = sparse(project, *RECORDING)
    assert clone.codes() == {"history.record_missing", "history.sparse", "run.open"}
    assert clone.cli("verify", "--allow", "history.sparse").status == 1


def test_a_deletion_among_the_files_in_sight_still_fails(project):
    clone = sparse(project, "receipts")
    shutil.rmtree(clone.path / newest(project))
    assert clone.codes() == {"history.record_missing", "history.sparse", "run.open"}


def test_a_hidden_file_that_was_altered_still_fails(project):
    project.write(f"{newest(project)}/response.txt", "Another answer.")
    project.commit()
    assert sparse(project, *RECORDING).codes() == {"evidence.altered", "history.sparse"}


def test_the_gate_counts_hidden_cases(project):
    assert scan(sparse(project, *RECORDING), NOTHING, "--fail-on", "open")["exit"] == 4


@pytest.mark.parametrize("shown", [RECORDING, ("src", "receipts")])
def test_without_the_hidden_blobs_nothing_passes(project, shown):
    clone = sparse(project, *shown, options=["--filter=blob:none"])
    assert clone.verify()["result"] == "incomplete"
    assert clone.cli("verify", "--allow", "history.sparse", "--allow", "history.unreadable").status == 3
    if shown == RECORDING:
        assert scan(clone, NOTHING, "--fail-on", "open")["exit"] == 4
