"""Versions of code and findings in memory, for the matching alone, and git as the judge of what is unchanged."""

import subprocess
from dataclasses import dataclass

from ledger.cases.matching import match
from ledger.cases.model import Occurrence
from ledger.cases.quotes import Tokens
from ledger.cases.status import Cases
from ledger.core.format.base import sha256


@dataclass(eq=False)
class Version:
    id: str
    parents: tuple
    files: dict
    project: str = "project"
    pull_request: bool = False
    name: str = "review"
    descendants: tuple = ()
    main_line: bool = True

    def covers(self, path):
        return not self.pull_request

    def gained_lines(self, path):
        return {}

    def same_code(self, other):
        return self.files == other.files


class World:
    def __init__(self):
        self.texts, self.versions, self.occurrences, self.diffs = {}, [], [], {}

    def version(self, files, *parents, held=True, **options):
        """The parent is the version before, unless others are given. What is not `held` is known by its hash only."""
        hashes = {path: sha256(text.encode()) for path, text in files.items()}
        self.texts.update({hashes[path]: Tokens(text) for path, text in files.items() if held})
        before = [it for it in self.versions if not it.pull_request][-1:]
        self.versions.append(Version(f"v{len(self.versions)}", parents or tuple(before), hashes, **options))
        return self.versions[-1]

    def report(self, version, *findings):
        """Record one answer, and return its findings' ids. Each is a path, a quote or its offsets, and maybe a rule."""
        run, ids = f"r{len(self.occurrences)}", []
        for number, (path, quote, *rule) in enumerate(findings, 1):
            text = self.texts[version.files[path]]
            start, end = quote if isinstance(quote, tuple) else (at := text.text.index(quote), at + len(quote))
            ids.append(f"{run}:F{number}")
            place = version.id, path, text.quote(start, end)
            self.occurrences.append(Occurrence(ids[-1], len(self.occurrences), run, run, f"F{number}", *place, *rule))
        return ids

    def cases(self, corrections=(), decisions=(), versions=None):
        versions = versions or self.versions
        return Cases(versions, match(versions, self.occurrences, corrections, self.texts.get, self.diffs), decisions)

    def partition(self, **options):
        return sorted([item.id for item in group.occurrences] for group in self.cases(**options).groups)

    def standing(self, id, **options):
        cases = self.cases(**options)
        return cases.state(cases.by_id[id])


def unchanged_lines(diff):
    """Map old line numbers to new ones, from git's diff of one file with all of its context."""
    old = new = 1
    found = {}
    for line in diff.partition("\n@@")[2].split("\n")[1:]:
        if line.startswith(" "):
            found[old] = new
        old, new = old + line.startswith((" ", "-")), new + line.startswith((" ", "+"))
    return found


def git_says(folder, old, new):
    if old == new:
        return {number: number for number in range(1, old.count("\n") + 2)}
    (folder / "old").write_bytes(old.encode())
    (folder / "new").write_bytes(new.encode())
    command = ["git", "diff", "--no-index", "-U1000000", "old", "new"]
    return unchanged_lines(subprocess.run(command, cwd=folder, capture_output=True).stdout.decode())
