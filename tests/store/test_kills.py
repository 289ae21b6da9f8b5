"""SIGKILL at every step of every command that writes, and at random moments."""

import itertools
import os
import random
import shutil
import time

import pytest

from tests.project import DRAFT, GOOD, Project
from tests.store.support import Agent, Command, assert_whole, copy_of, killed_at, outcomes, receipts

slow = pytest.mark.slow


def sweep(project, *args, first=0, stride=1):
    """Yield a copy of the project for each step at which the command was killed."""
    for step in itertools.count(first, stride):
        copy = copy_of(project)
        if not killed_at(step, copy, *args):
            assert step > 30, "the steps are no longer being counted"
            return
        print("killed at step", step)
        yield copy


def assert_nothing_in_flight(project):
    state = project.path / ".git/evidence-ledger"
    assert [*state.glob("runs/*"), *state.glob("pending/*"), *(project.path / ".git").glob("*.lock")] == []


@slow
@pytest.mark.parametrize("first", range(5))
def test_a_run_killed_at_any_step_is_recovered(project, first):
    """Each case takes every fifth step, so together they take all."""
    project.git("mv", "review.toml", "renamed.toml")
    agent, seen = Agent(project), set()
    for copy in sweep(project, "run", "review", *agent.command(), first=first, stride=5):
        assert copy.codes() <= {"run.open", "ledger.no_runs", "history.uncommitted"}
        copy.ok("recover")
        assert_whole(copy, agent.launches)
        assert_nothing_in_flight(copy)
        assert copy.git("status", "--porcelain") == "R  review.toml -> renamed.toml"
        seen.add((bool(agent.launches), *outcomes(copy)))
        (agent.folder / "launches").write_text("")
    assert seen | {(True, "abandoned")} == {(False,), (False, "abandoned"), (True, "abandoned"), (True, "admitted")}
    assert list(project.path.parent.glob("tmp/ledger-*")) == []


@slow
@pytest.mark.parametrize("seed", range(10))
def test_twenty_kills_at_random_moments(project, seed):
    """Ten seeds make 200 kills. Every other one takes the whole process group."""
    chance, agent = random.Random(seed), Agent(project)
    args = ("run", "review", *agent.command('printf " "; sleep 0.02'))
    began = time.monotonic()
    assert Command(project, *args).wait().status == 0
    span, kills = time.monotonic() - began, 0
    while kills < 20:
        recorder = Command(project, *args)
        time.sleep(chance.uniform(0, span))
        recorder.kill(group=kills % 2 == 0)
        if recorder.wait():  # too late, so the machine has become faster
            span *= 0.9
            continue
        kills += 1
        project.ok("recover")
        assert_whole(project, agent.launches, allowed=())
    assert_nothing_in_flight(project)
    project.git("fsck", "--strict")


# These share the journal with `run`, so a sample of steps will do. LEDGER_TEST_STRIDE=1 takes them all.
strides = pytest.mark.parametrize(
    "stride", [37, pytest.param(int(os.environ.get("LEDGER_TEST_STRIDE", 4)), marks=slow)]
)


@strides
def test_a_killed_init_leaves_no_ledger_or_a_whole_one(project, stride):
    for copy in sweep(Project.create(project.path.parent / "bare"), "init", stride=stride):
        if error := copy.json("recover").get("error"):
            assert (error["code"], copy.git("status", "--porcelain")) == ("ledger.not_found", "")
            copy.ok("init", "--here")
        assert_whole(copy)


@strides
def test_a_killed_freeze_makes_one_successor_when_repeated(project, stride):
    project.write("src/more.py", "x = 1\n")
    for copy in sweep(project, "freeze", "review.toml", stride=stride):
        copy.ok("freeze", "review.toml")
        assert len(list(copy.path.glob("priors/**/prior.json"))) == 2
        assert_whole(copy)


@strides
def test_a_begin_that_never_gave_its_id_is_closed(project, stride):
    for copy in sweep(project, "begin", "review", stride=stride):
        assert copy.ok("recover")["left_open"] == []
        assert_whole(copy)


@strides
def test_a_killed_finish_is_completed_or_can_be_repeated(project, stride):
    run, answer = project.ok("begin", "review")["run"], project.says()[1]
    for copy in sweep(project, "finish", run, "--response", answer, stride=stride):
        if copy.ok("recover")["left_open"]:
            copy.ok("finish", run, "--response", answer)
        assert outcomes(copy) == ["admitted"]
        assert_whole(copy, [run])


@strides
def test_a_killed_recover_can_be_repeated(project, stride):
    agent = Agent(project)
    Command(project, "run", "review", *agent.command("kill -9 $PPID; exit")).wait()
    shutil.rmtree(project.path / "priors/review")
    for copy in sweep(project, "recover", stride=stride):
        copy.ok("recover")
        assert outcomes(copy) == ["abandoned"]
        assert_whole(copy, agent.launches)


@strides
def test_a_killed_reveal_publishes_everything_or_nothing(project, stride):
    project.write("hidden.toml", DRAFT)
    project.ok("freeze", "hidden.toml", "--sealed")
    project.run(prior="hidden")
    for copy in sweep(project, "reveal", "hidden", stride=stride):
        copy.ok("recover")
        response = receipts(copy)[0]["folder"] / "response.txt"
        assert copy.codes() == (set() if response.exists() else {"evidence.sealed"})
        assert not response.exists() or response.read_text() == GOOD


@slow
@strides
def test_a_killed_triage_is_recorded_whole_or_not_at_all(project, stride):
    project.run()
    for copy in sweep(project, "triage", "latest:F1", "--as", "dismissed", "--because", "No.", stride=stride):
        copy.ok("recover")
        (case,) = copy.ok("findings", "--all")["cases"]
        assert (case["status"], len(case["decisions"])) in (("open", 0), ("dismissed", 1))
        assert_whole(copy)
