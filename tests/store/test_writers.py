"""Many recorders at once: in one clone, in one process, and in many clones with one remote."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger import Ledger
from tests.project import GOOD
from tests.store.support import Agent, Command, Fork, assert_clone_verifies, assert_whole, outcomes, until


@pytest.mark.slow
def test_sixteen_runs_in_one_clone_overlap(project):
    agent = Agent(project)
    recorders = [Command(project, "run", "review", *agent.waiting()) for _ in range(16)]
    try:
        until(lambda: len(agent.launches) == 16, 180)  # all are running, so none holds the lock
    finally:
        agent.release()
    assert [(reply.status, reply.err) for reply in (recorder.wait() for recorder in recorders)] == [(0, "")] * 16
    assert outcomes(project) == ["admitted"] * 16
    assert_whole(project, agent.launches)
    assert_clone_verifies(project, 16)


def test_threads_that_share_a_ledger_take_turns(project):
    ledger = Ledger.open(project.path)

    def record(_):
        with ledger.run("review") as run:
            return run.answer(GOOD).run

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(record, range(6)))
    assert outcomes(project) == ["admitted"] * 6
    assert_whole(project, runs)


def test_a_user_who_commits_meanwhile_loses_nothing(project):
    agent = Agent(project)
    recorders = [Command(project, "run", "review", *agent.command()) for _ in range(4)]
    for number in range(8):
        project.write(f"notes/{number}", "mine")

        def committed(number=number):
            project.git("add", "notes", check=False)
            project.git("commit", "-m", "Mine", check=False)
            return f"notes/{number}" in project.git("ls-tree", "-r", "--name-only", "HEAD").split()

        until(committed)
    assert {recorder.wait().status for recorder in recorders} <= {0, 3}  # 3 if the index stayed locked too long
    project.ok("recover")
    assert len(project.git("ls-tree", "HEAD", "notes/").splitlines()) == 8
    assert_whole(project, agent.launches)


@pytest.mark.parametrize(("clones", "runs"), [(2, 2), pytest.param(8, 5, marks=pytest.mark.slow)])
def test_clones_publish_to_one_remote(project, remote, clones, runs):
    agent = Agent(project)
    places = [remote.clone(f"machine-{number}") for number in range(clones)]

    def work(place):
        return [vars(place.cli("run", "review", "--publish", "origin", *agent.command())) for _ in range(runs)]

    forks = [Fork(lambda place=place: work(place)) for place in places]
    replies = [reply for fork in forks for reply in fork.wait()]
    assert [(reply["status"], reply["err"]) for reply in replies] == [(0, "")] * clones * runs
    clone = assert_clone_verifies(remote, clones * runs)
    assert outcomes(clone) == ["admitted"] * clones * runs
    assert clone.codes("--require", "separate-commit") == set()
    assert_whole(clone, agent.launches)
    for place, how in zip(places, ("--rebase", "--no-rebase"), strict=False):
        place.git("pull", "-q", "--no-edit", how)
        assert place.git("diff", "--stat", "origin/main") == ""
        assert_whole(place, agent.launches)
