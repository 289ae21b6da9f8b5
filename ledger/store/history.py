"""Reading git history in one pass, with everything off that could hide a part of it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from ledger.format.errors import LedgerError
from ledger.format.sources import Commit, History, Unreadable
from ledger.store.git import Drain, Git, GitError, decode
from ledger.store.place import Place

# diff-tree loads the index unasked, which is slow when it is large and needless here.
_NO_INDEX = {"GIT_INDEX_FILE": os.path.join(os.devnull + "-absent", "index")}


def commits(git: Git, *revisions: str) -> Iterator[Commit]:
    """Yield commits, parents first, each compared with every parent, the root commit included."""
    compare = ("diff-tree", "--stdin", "-r", "-m", "--root", "--always", "--parents", "--no-renames", "-z")
    with (
        git.spawn("rev-list", "--topo-order", "--reverse", *revisions, "--") as walk,
        git.spawn(*compare, stdin=walk.stdout, env=_NO_INDEX) as diff,
    ):
        errors = Drain(walk), Drain(diff)
        try:
            yield from _parse(_words(cast(IO[bytes], diff.stdout)))
            # If the second failed, the first may be waiting for a reader.
            if diff.wait() or walk.wait():
                walk.kill()
                raise GitError("rev-list", errors[0].text() + errors[1].text())
        finally:
            for process, drain in zip((walk, diff), errors, strict=True):
                process.kill()
                drain.text()


def _words(pipe: IO[bytes]) -> Iterator[str]:
    rest = b""
    while chunk := pipe.read(1 << 20):
        whole, found, rest = (rest + chunk).rpartition(b"\0")
        if found:
            yield from decode(whole).split("\0")


def _parse(words: Iterator[str]) -> Iterator[Commit]:
    commit = Commit("", [], [])
    for word in words:
        if word.startswith(":"):
            _, mode, _, blob, _ = word.split(" ")
            path = next(words, "")
            if mode.startswith("100"):
                commit.files.append((path, blob))
            continue
        id, *parents = word.split(" ")
        if id != commit.id:  # a merge is named again for each parent
            if commit.id:
                yield commit
            commit = Commit(id, parents, [])
    if commit.id:
        yield commit


def load(root: Path) -> History:
    """Describe the history around the ledger at `root`. Nothing is read until it is asked for."""
    try:
        place = Place.of(root)
        head = place.head()
    except LedgerError as error:
        return History("absent", error.message if error.code == "git.missing" or "dubious" in error.message else "")
    if head is None:
        return History("absent", "The repository has no commit.")

    def read_commits() -> Iterator[Commit]:
        try:
            yield from commits(place.git, head)
        except GitError as error:
            raise Unreadable(error.stderr) from None

    def read_blobs(ids: list[str]) -> Iterator[bytes | None]:
        try:
            yield from place.git.blobs(ids)
        except GitError as error:
            raise Unreadable(error.stderr) from None

    return History("shallow" if place.shallow else "full", "", place.algorithm, place.prefix, read_commits, read_blobs)
