"""What `recover` closes, what it leaves alone, and what it restores."""

import shutil
import signal

import pytest

from ledger import Ledger
from tests.project import BAD, GOOD, Project
from tests.store.support import (
    Agent,
    Command,
    assert_clone_verifies,
    assert_whole,
    outcomes,
    receipts,
    spooled,
    until,
)


def killed_run(project, *flags):
    agent = Agent(project)
    recorder = Command(project, "run", "review", *flags, *agent.waiting("printf partial; echo thinking >&2"))
    run = agent.ready()
    until(lambda: spooled(project, run) and spooled(project, run, "stderr"))
    recorder.kill(signal.SIGKILL)
    recorder.wait()
    return run


def test_a_dead_run_is_open_and_then_abandoned_with_its_output(project):
    run = killed_run(project)
    assert (project.verify()["runs"]["open"], project.codes()) == (1, {"run.open"})
    assert [(it["run"], it["outcome"]) for it in project.ok("recover")["closed"]] == [(run, "abandoned")]
    folder = receipts(project)[0]["folder"]
    assert [(folder / name).read_text() for name in ("response.txt", "stderr.txt")] == ["partial", "thinking\n"]
    head = project.git("rev-parse", "HEAD")
    assert "nothing to recover" in project.cli("recover").out
    assert project.git("rev-parse", "HEAD") == head
    assert_clone_verifies(project, 1)


def test_live_begun_and_foreign_runs_stay_open(project):
    agent = Agent(project)
    recorder = Command(project, "run", "review", *agent.waiting())
    runs = [agent.ready(), project.ok("begin", "review")["run"]]
    with Ledger.open(project.path).run("review") as block:
        runs.append(block.id)
        project.git("worktree", "add", "-q", "../second")
        for place in (project, project.clone(), Project(project.path.parent / "second")):
            done = place.ok("recover")
            assert (done["closed"], done["left_open"]) == ([], sorted(runs))
        block.answer(GOOD)
    agent.release()
    assert recorder.wait().status == 0
    project.ok("finish", runs[1], "--failed", "It gave up.")
    assert_whole(project, runs)


def test_a_named_run_is_closed_and_its_real_receipt_overrides_that(project):
    agent = Agent(project)
    recorder = Command(project, "run", "review", *agent.waiting())
    live, begun = agent.ready(), project.ok("begin", "review")["run"]
    assert len(project.ok("recover", live, begun)["closed"]) == 2
    assert project.ok("recover", live, begun)["closed"] == []
    assert project.verify()["runs"]["abandoned"] == 2
    agent.release()
    assert recorder.wait().status == 0
    project.ok("finish", begun, "--response", project.says()[1])
    found = project.verify()
    assert (found["result"], found["runs"]["admitted"], found["runs"]["abandoned"]) == ("verified", 2, 0)


def test_an_unknown_run_or_ref_is_a_wrong_call(project):
    assert project.json("recover", "20200101-000000-0123456789")["error"]["code"] == "run.unknown"
    assert project.json("recover", "--from", "nowhere")["error"]["code"] == "git.unknown_ref"


@pytest.mark.parametrize(("theirs", "codes"), [(None, set()), (BAD, {"run.conflict"})])
def test_two_clones_close_one_run(project, theirs, codes):
    run = project.ok("begin", "review")["run"]
    clone = project.clone()
    clone.ok(*(("finish", run, "--response", project.says(theirs)[1]) if theirs else ("recover", run)))
    project.ok("finish", run, "--response", project.says()[1])
    project.git("pull", "-q", "--no-rebase", "--no-edit", clone.path)
    assert (project.codes(), len(receipts(project))) == (codes, 2)


def test_output_is_kept_although_another_clone_gave_the_run_up_first(project):
    run = killed_run(project)
    clone = project.clone()
    clone.ok("recover", run)
    project.git("pull", "-q", clone.path)
    project.ok("recover")
    assert [path.read_text() for path in project.path.glob("receipts/**/response.txt")] == ["partial"]
    assert_clone_verifies(project, 1)


def test_a_run_finished_elsewhere_leaves_no_litter(project, tmp_path):
    run = project.ok("begin", "review")["run"]
    clone = project.clone()
    clone.ok("finish", run, "--response", project.says()[1])
    project.git("pull", "-q", clone.path)
    assert project.ok("recover")["closed"] == []
    assert [*project.path.glob(".git/evidence-ledger/runs/*"), *(tmp_path / "tmp").iterdir()] == []


def test_finish_does_not_take_a_launched_run(project):
    run = killed_run(project)
    assert project.json("finish", run, "--response", project.says()[1])["error"]["code"] == "run.not_yours"
    assert project.ok("recover")["closed"][0]["outcome"] == "abandoned"


@pytest.mark.parametrize("named", [False, True])
def test_a_run_whose_branch_was_deleted_is_brought_along(project, named):
    project.git("switch", "-qc", "side")
    run = project.ok("begin", "review")["run"] if named else killed_run(project)
    project.git("switch", "-q", "main")
    project.git("branch", "-D", "side")
    project.ok("recover", *([run] if named else []))
    assert outcomes(project) == ["abandoned"]
    assert_clone_verifies(project, 1)


@pytest.mark.parametrize("committed", [False, True])
def test_deleted_and_reformatted_files_are_restored_without_a_key(project, isolated, committed):
    project.run()
    project.run(BAD)
    first, second = (receipt["folder"] for receipt in receipts(project))
    shutil.rmtree(first.parent)
    (second / "receipt.json").write_text("{}\n")
    (second / "response.txt").write_text("tidied\n")
    if committed:
        project.commit()
    shutil.rmtree(isolated / ".config")
    assert project.verify()["result"] == "failed"
    reply = project.cli("recover")
    assert reply.status == 0 and "That version is kept" in reply.err
    assert b"tidied\n" in [path.read_bytes() for path in project.path.glob(".git/evidence-ledger/displaced/*/*")]
    assert_clone_verifies(project, 2)


def test_a_ledger_that_was_deleted_whole_is_restored(project):
    project.run()
    project.git("rm", "-rq", "priors", "receipts")
    project.commit()
    project.ok("recover")
    assert_clone_verifies(project, 1)


def test_a_run_dropped_by_merge_ours_is_restored(project):
    project.git("switch", "-qc", "side")
    project.run(BAD)
    project.git("switch", "-q", "main")
    project.run()
    project.git("merge", "-s", "ours", "--no-edit", "side")
    assert project.verify()["result"] == "failed"
    project.ok("recover")
    assert_clone_verifies(project, 2)


@pytest.mark.slow
@pytest.mark.parametrize("onto", ["main", "main~2"], ids=["the ledger", "no ledger"])
def test_from_supplies_the_ancestors_of_a_cherry_picked_run(project, onto):
    project.git("switch", "-qc", "side")
    project.run(BAD)
    project.run()
    picked = project.git("rev-list", "--reverse", "-2", "HEAD").split()
    project.run()  # this one is no ancestor, so it stays behind
    project.git("switch", "-qc", "release", onto)
    project.git("cherry-pick", *picked)
    assert project.cli("verify").status != 0
    assert project.cli("recover").status != 0
    project.ok("recover", "--from", "side")
    assert outcomes(project) == ["admitted", "rejected"]
    assert_clone_verifies(project, 2)


def test_a_file_that_is_nowhere_is_reported_and_can_be_withdrawn(project):
    project.run()
    response = receipts(project)[0]["folder"] / "response.txt"
    project.git("rm", "-q", response)
    project.git("commit", "-q", "--amend", "--no-edit")
    reply = project.cli("recover", "--json")
    assert (reply.status, reply.json["lost"]) == (3, [str(response.relative_to(project.path))])
    project.ok("withdraw", response, "--because", "It was purged.")
    assert (project.cli("recover").status, project.codes()) == (0, {"evidence.withdrawn"})


def test_recover_plants_no_second_copy_where_the_ledger_was(project):
    (project.path / "audit").mkdir()
    project.git("mv", "priors", "receipts", "audit")
    project.commit()
    assert project.json("recover")["error"]["code"] == "ledger.moved"
    assert project.git("status", "--porcelain") == ""
