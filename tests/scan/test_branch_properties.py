"""On generated branches, in any order of scans and merges, cases and the gate agree with the scanner run by hand."""

import os
import random
from collections import Counter

import pytest

from tests.scan.scanners import Scanner, cases, commit, failing, start


class History:
    """No two faulty lines read alike, so that one is new exactly if the base lacks it."""

    def __init__(self, project, seed):
        self.project, self.random, self.count = project, random.Random(seed), 0
        start(project, {f"{name}.py": self.lines(12) for name in "abc"})
        self.scanner, self.changes, self.scanned = Scanner(project), [], set()
        project.git("branch", "release")

    def lines(self, count):
        first, self.count = self.count, self.count + count
        calls = self.random.choices(["eval", "len"], [1, 3], k=count)
        return "".join(f"value{first + at} = {call}(field{first + at})\n" for at, call in enumerate(calls))

    def results(self, revision):
        found = self.project.git("grep", "-nF", "eval(", revision, "--", check=False)
        return [line.split(":", 3)[1:] for line in found.splitlines()]

    def edit(self):
        path = self.random.choice(sorted(self.project.path.glob("*.py")))
        lines, kind = path.read_text().splitlines(True), self.random.choice(["add", "add", "fix", "cut", "move"])
        at = self.random.randrange(len(lines))
        if kind == "move":
            self.count += 1
            return commit(self.project, {path.name: None, f"moved{self.count}.py": "".join(lines)})
        if kind == "fix":
            at = next((number for number, line in enumerate(lines) if "eval" in line), at)
        lines[at] = {"add": self.lines(3) + lines[at], "fix": lines[at].replace("eval", "int"), "cut": ""}[kind]
        return commit(self.project, {path.name: "".join(lines)})

    def attempt(self, *args):
        """A conflict leaves the branch as it was."""
        self.project.git(*args, check=False)
        if self.project.git("ls-files", "--unmerged"):
            self.project.git(args[0], "--abort", check=False)
            self.project.git("reset", "-q", "--hard")
        elif self.project.git("status", "--porcelain"):
            self.project.commit("Squash")

    def check(self, *revision):
        rows = cases(self.project, *(["--at", *revision] if revision else []))
        live = Counter((case["path"], case["line"]) for case in rows if case["status"] != "gone")
        assert live == Counter((path, int(line)) for path, line, _ in self.results(*revision or ["HEAD"]))

    def scan(self):
        git = self.project.git
        if git("branch", "--show-current") in self.changes:
            old = {text for _, _, text in self.results(git("merge-base", "main", "HEAD"))}
            new = sorted(path for path, _, text in self.results("HEAD") if text not in old)
            assert failing(self.scanner.gate()) == new
        else:
            assert self.scanner.scan()["exit"] == 0
        self.scanned.add(git("rev-parse", "HEAD"))
        self.check()

    def step(self):
        git, choice = self.project.git, self.random.choice
        kind = choice(["open", "push", "rebase", "merge", "main", "release", "revert", "older"])
        if kind in ("open", "revert") or (kind in ("push", "rebase", "merge") and not self.changes):
            self.changes.append(f"change{len(git('branch').splitlines())}")
            git("switch", "-qc", self.changes[-1], "main")
            own = git("rev-list", "--no-merges", "-3", "main", "^release").split()
            self.attempt("revert", "--no-edit", choice(own)) if kind == "revert" and own else self.edit()
        elif kind in ("push", "rebase"):
            git("switch", "-q", choice(self.changes))
            self.edit() if kind == "push" else self.attempt("rebase", "main")
        elif kind == "merge":
            git("switch", "-q", "main")
            self.changes.remove(name := choice(self.changes))
            self.attempt("merge", "--no-edit", choice(["--ff", "--no-ff", "--squash"]), name)
        elif kind == "older":
            git("switch", "-q", "--detach", choice(git("rev-list", "--first-parent", "main").split()[:-1]))
        else:
            git("switch", "-q", kind)
            self.edit()
        if self.random.random() < 0.8:
            self.scan()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("LEDGER_TEST_EXAMPLES", "3"))))
def test_cases_and_the_gate_agree_with_the_scanner(repo, seed):
    history = History(repo, seed)
    for _ in range(12):
        history.step()
    for name in repo.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split():
        if repo.git("rev-parse", name) in history.scanned:  # no later scan has changed what is said of it
            history.check(name)
    assert history.scanned and repo.codes() == set()
