"""Whatever the order of freezes, runs, kills, recoveries, branches, merges and accidents in git, nothing is missing."""

import itertools
import os
import shutil

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from ledger.store import files
from tests.project import BAD, DRAFT, GOOD, Project
from tests.store.keys.ssh import keygen
from tests.store.support import Agent, assert_clone_verifies, assert_whole, copy_of, killed_at, receipts

OWN = ".git/evidence-ledger/branch"
STEPS = st.integers(0, 170)
_numbers = itertools.count()
_NOTHING_TO_REVIEW = ("run.unknown", "run.open", "finding.unknown")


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
        os.close(files.acquire_lock(self.project.path / ".git/evidence-ledger/lock", wait=True))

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


class Accidents(RuleBasedStateMachine):
    """Records are reverted, removed, reset and picked, and the user records on. After `recover`, `verify` passes."""

    def __init__(self, original, second_key):
        super().__init__()
        self.project = copy_of(original, f"machine-{next(_numbers)}")
        self.first = self.project.git("rev-parse", "HEAD")
        self.second_key = second_key
        self.run(refreeze=True)
        self.project.git("branch", "side")
        self.branches = ["main", "side"]
        self.sources = []  # the commits from which records were picked

    def attempt(self, *args):
        """A command may refuse, but only in a way that sends the user to `recover`."""
        error = self.project.json(*args).get("error")
        assert error is None or "ledger recover" in error["message"] or error["code"] in _NOTHING_TO_REVIEW, error
        return error is None

    def commits(self, *revisions):
        return self.project.git("rev-list", "--no-merges", *revisions, f"^{self.first}").split()

    def or_abort(self, operation, *args):
        self.project.git(operation, *args, check=False)
        self.project.git(operation, "--abort", check=False)

    @rule(refreeze=st.booleans())
    def run(self, refreeze):
        if refreeze:
            self.project.write("priors/review.toml", f"# {next(_numbers)}\n{DRAFT}")
            self.project.write(".git/info/exclude", "/priors/review.toml\n")
            self.attempt("freeze", "priors/review.toml")
        found = self.project.json("run", "review", "--", *self.project.says())
        assert found.get("error", {}).get("code") in (
            None,
            "prior.ambiguous",
            "prior.damaged",
            "ledger.records_missing",
        )

    @rule()
    def review(self):
        self.attempt("review", "latest", "F1", "--verdict", "refuted", "--because", f"Seen, {next(_numbers)}.")

    @precondition(lambda self: self.second_key)
    @rule()
    def add_key(self):
        if self.attempt("key", "add", self.second_key):
            self.second_key = None

    @rule(pick=st.integers(0, 5))
    def revert(self, pick):
        if commits := self.commits("HEAD"):
            self.or_abort("revert", "--no-edit", commits[-1 - pick % len(commits)])
            self.run(refreeze=False)

    @rule(pick=st.integers(0, 30), commit=st.booleans())
    def remove(self, pick, commit):
        added = self.project.git("diff", "--name-only", "--diff-filter=A", self.first, "HEAD").split()
        if records := [path for path in added if path.endswith(".json.sig")]:
            shutil.rmtree((self.project.path / records[pick % len(records)]).parent, ignore_errors=True)
            if commit:
                self.project.commit()
            self.run(refreeze=False)

    @rule(mode=st.sampled_from(["--hard", "--mixed", "--soft"]), steps=st.integers(1, 3))
    def reset(self, mode, steps):
        line = self.project.git("rev-list", "--first-parent", "HEAD", f"^{self.first}").split()
        if len(line) > steps:
            self.sources.append(line[0])
            self.project.git("reset", "-q", mode, line[steps])

    @rule(pick=st.integers(0, 5))
    def cherry_pick(self, pick):
        if commits := self.commits(self.branches[1], "^HEAD"):
            self.sources.append(self.project.git("rev-parse", self.branches[1]))
            self.or_abort("cherry-pick", commits[pick % len(commits)])

    @rule()
    def switch(self):
        self.recover()
        self.branches.reverse()
        self.project.git("switch", "-q", self.branches[0])

    @rule()
    def merge(self):
        self.or_abort("merge", "--no-edit", self.branches[1])

    @rule()
    def recover(self):
        found = self.project.ok("recover")
        for source in self.sources:
            found = self.project.ok("recover", "--from", source) if found["lost"] else found
        assert found["lost"] == []
        # A reset between a start and its receipt leaves the run open.
        assert_whole(self.project, allowed=("run.open", "ledger.no_runs"))

    def teardown(self):
        self.recover()
        self.project.git("merge", "--no-edit", self.branches[1])
        self.recover()


class OwnBranch(RuleBasedStateMachine):
    """A ledger on its own branch loses no run and no edit of its draft, whatever happens to work trees and branches."""

    def __init__(self, original):
        super().__init__()
        self.main = self.here = copy_of(original, f"machine-{next(_numbers)}")
        self.agent, self.seen = Agent(self.main), set()
        self.edit_draft()

    def command(self, *args):
        """A command may refuse, but only in a way that sends the user to `recover`."""
        error = self.here.json(*args).get("error")
        assert error is None or "ledger recover" in error["message"], error

    @rule(step=st.none() | STEPS)
    def scan(self, step):
        self.here.write(f"src/file{next(_numbers)}.py", "x = 1\n")
        self.here.commit()
        if step is None or not self.here.git("branch", "--list", "ledger"):
            return self.command("scan", *self.agent.command())
        killed_at(step * 2, self.here, "scan", *self.agent.command())
        return os.close(files.acquire_lock(self.main.path / OWN / ".git/evidence-ledger/lock", wait=True))

    @rule(view=st.sampled_from(["findings", "log", "verify"]))
    def view(self, view):
        self.command(view)

    @rule()
    def edit_draft(self):
        self.command("log")  # any command brings the links back
        self.text = f"# {next(_numbers)}\n{DRAFT}"
        self.here.write("priors/example.toml", self.text)

    @rule()
    def add_or_remove_work_tree(self):
        if self.here is self.main:
            self.here = Project(self.main.path.with_name(f"tree-{next(_numbers)}"))
            self.main.git("worktree", "add", "-q", self.here.path)
        else:
            self.main.git("worktree", "remove", self.here.path)
            self.main.git("branch", "-D", self.here.path.name)
            self.here = self.main

    @rule()
    def clean(self):
        self.here.git("clean", "-xdff")

    @rule(prune=st.booleans())
    def delete_branch(self, prune):
        self.main.git("branch", "-D", "ledger", check=False)
        if prune:
            self.main.git("reflog", "expire", "--expire=now", "--all")
            self.main.git("gc", "-q", "--prune=now")

    @rule()
    def publish(self):
        if not self.main.git("remote"):
            self.main.git("remote", "add", "origin", self.main.clone(f"remote-{next(_numbers)}", "--bare").path)
        self.command("publish", "origin")
        self.main.git("fetch", "-q")

    @rule()
    def recover(self):
        assert self.here.ok("recover")["lost"] == []
        assert_whole(self.here, self.agent.launches)

    @invariant()
    def nothing_is_lost_and_the_code_has_none_of_it(self):
        records = set((self.main.path / OWN).glob("*/**/*.json.sig"))
        assert self.seen <= records and (self.main.path / OWN / "priors/example.toml").read_text() == self.text
        self.seen = records
        assert self.here.git("status", "--porcelain") == self.here.git("ls-files", "priors", "receipts") == ""

    def teardown(self):
        self.recover()
        if found := receipts(self.here):
            assert_clone_verifies(self.main, len(found))


def play(machine, examples):
    options = settings(
        max_examples=examples,
        stateful_step_count=14,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # shrinking would take hours
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=options)


@pytest.mark.slow
def test_after_any_accident_recover_makes_the_ledger_verify(project, tmp_path):
    keygen(tmp_path / "second")
    play(lambda: Accidents(project, tmp_path / "second.pub"), int(os.environ.get("LEDGER_TEST_EXAMPLES", "10")))


@pytest.mark.parametrize("examples", [3, pytest.param(15, marks=pytest.mark.slow)])
def test_nothing_launched_is_missing(project, examples):
    play(lambda: Recording(project), examples)


@pytest.mark.slow
def test_a_ledger_on_its_own_branch_loses_nothing(repo):
    repo.ok("init")
    play(lambda: OwnBranch(repo), int(os.environ.get("LEDGER_TEST_EXAMPLES", "10")))
