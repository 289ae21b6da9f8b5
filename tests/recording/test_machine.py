"""Whatever the order of freezes, runs, kills, recoveries, branches and merges, nothing launched is missing."""

import itertools
import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from ledger.storage import locks
from tests.project import BAD, GOOD
from tests.recording.support import Agent, assert_clone_verifies, assert_whole, copy_of, killed_at, receipts

STEPS = st.integers(0, 170)
_numbers = itertools.count()


class Recording(RuleBasedStateMachine):
    def __init__(self, original):
        super().__init__()
        self.project = copy_of(original, f"machine-{next(_numbers)}")
        self.agents = [Agent(self.project, text) for text in (GOOD, BAD)]
        self.branches = ["main"]

    @property
    def launched(self):
        return [run for agent in self.agents for run in agent.launches]

    def newest_prior(self):
        """Branches may each have frozen a successor, which a freeze joins."""
        return self.project.ok("freeze", "review.toml")["sha256"]

    def tidy(self):
        """Git refuses to switch or merge over a change that a kill left half applied."""
        if self.project.git("status", "--porcelain"):
            self.project.ok("recover")

    @rule(step=st.none() | STEPS)
    def freeze(self, step):
        name = f"src/file{next(_numbers)}.py"
        self.project.write(name, "x = 1\n")
        self.project.git("add", name)
        self.project.git("commit", "-m", "Add a file", "--", name)
        if step is None:
            self.newest_prior()
        else:
            self.kill(step // 2, "freeze", "review.toml")

    @rule(agent=st.integers(0, 1))
    def run(self, agent):
        found = self.project.ok("run", self.newest_prior(), *self.agents[agent].command())
        assert found["outcome"] == ("admitted", "rejected")[agent]

    @rule(step=STEPS)
    def kill_run(self, step):
        self.kill(170 - step, "run", self.newest_prior(), *self.agents[0].command())

    @rule(step=st.none() | STEPS)
    def recover(self, step):
        if step is None:
            self.project.ok("recover")
            # A run that was closed on another branch is still open on this one.
            assert_whole(self.project, allowed=("ledger.no_runs", "run.open"))
        else:
            self.kill(step // 2, "recover")

    @rule(pick=st.integers(0, 2))
    def branch(self, pick):
        self.tidy()
        if pick < len(self.branches):
            self.project.git("switch", self.branches[pick])
        else:
            self.branches.append(f"side{len(self.branches)}")
            self.project.git("switch", "-c", self.branches[-1])

    @precondition(lambda self: len(self.branches) > 1)
    @rule(pick=st.integers(0, 2))
    def merge(self, pick):
        self.tidy()
        self.project.git("merge", "--no-edit", self.branches[pick % len(self.branches)])

    def kill(self, step, *args):
        killed_at(step, self.project, *args)
        # A git that outlives the recorder holds the lock until it is done.
        os.close(locks.acquire(self.project.path / ".git/evidence-ledger/lock", wait=True))

    @invariant()
    def every_launch_has_a_committed_start(self):
        if self.launched:
            starts = "".join(self.project.git("ls-tree", "-r", "--name-only", name) for name in self.branches)
            assert all(f"{run}/start.json" in starts for run in self.launched)

    def teardown(self):
        self.project.ok("recover")
        for name in self.branches:
            self.project.git("merge", "--no-edit", name)
        assert_whole(self.project, self.launched)
        if found := receipts(self.project):
            assert_clone_verifies(self.project, len({receipt["run"] for receipt in found}))


@pytest.mark.parametrize("examples", [3, pytest.param(15, marks=pytest.mark.slow)])
def test_nothing_launched_is_missing(project, examples):
    options = settings(
        max_examples=examples,
        stateful_step_count=14,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Recording(project), settings=options)
