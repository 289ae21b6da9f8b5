"""Reading git history in one pass, with everything off that could hide a part of it.

A `.git` may be hostile. It can make git wait for ever (a pipe in place of a file) or fill memory (a few trees that
nest each other into billions of paths), so git gets a bounded time to answer and, on Linux, bounded memory.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal, cast

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.verify.tree import Commit, History, Unreadable
from ledger.store.git import Drain, Git, GitError, decode, encode, watched

# Given a head, a reader of the commits that some other heads do not reach, and `object_files`, it yields them all.
CachedCommits = Callable[[str, Callable[[Sequence[str]], Iterable[Commit]], set[str]], Iterable[Commit]]

CHECKOUT_PATHS = 3_000_000
GIT_MEMORY_BYTES = 2048 * limits.MIB

# diff-tree loads the index unasked, which is slow when it is large and needless here.
_NO_INDEX = {"GIT_INDEX_FILE": os.path.join(os.devnull + "-absent", "index")}
# Git writes to a pipe after every commit unless it is told not to.
_BUFFERED = {"GIT_FLUSH": "0"}
# Left to itself, each of the two processes maps every pack whole.
_FRUGAL = ("core.packedGitWindowSize=8m", "core.packedGitLimit=64m", "core.deltaBaseCacheLimit=48m")


def commits(git: Git, *revisions: str, endings: tuple[str, ...] = ("",)) -> Iterator[Commit]:
    """Yield commits, parents first, each with the files that differ from all its parents."""
    compare = ("diff-tree", "--stdin", "-r", "-c", "--root", "--always", "--parents", "--no-renames", "-z")
    with (
        git.spawn("rev-list", "--topo-order", "--reverse", *revisions, "--", env=_BUFFERED, config=_FRUGAL) as walk,
        git.spawn(*compare, stdin=walk.stdout, env=_NO_INDEX | _BUFFERED, config=_FRUGAL) as diff,
    ):
        errors = Drain(walk), Drain(diff)
        try:
            yield from _parse(_words(diff), endings)
            # If the second failed, the first may be waiting for a reader.
            if diff.wait() or walk.wait():
                walk.kill()
                raise GitError("rev-list", errors[0].text() + errors[1].text())
        finally:
            for process, drain in zip((walk, diff), errors, strict=True):
                process.kill()
                drain.text()


def files(git: Git, commit: str, folder: str) -> Iterator[tuple[str, str]]:
    """Yield the path and blob id of each regular file below a folder of a commit."""
    for word in _listing(git, "--full-tree", commit, "--", folder):
        meta, _, path = word.partition("\t")
        if meta.startswith("100"):
            yield path, meta.rpartition(" ")[2]


def sizes(git: Git, commit: str) -> Iterator[int]:
    """Yield the size of each file in a commit, without holding them all."""
    for word in _listing(git, "-t", "-l", commit):
        size = word.split(maxsplit=4)[3]
        yield int(size) if size.isdigit() else 0


def require_room(git: Git, commit: str) -> None:
    """A few kilobytes of git objects can unpack into more than any disk holds."""
    room = shutil.disk_usage(git.folder).free * 0.9
    for number, size in enumerate(sizes(git, commit), 1):
        room -= max(size, 4 * limits.KIB)
        if room < 0 or number > CHECKOUT_PATHS:
            raise UsageError(
                "clone.too_large",
                f"That repository unpacks into more than {CHECKOUT_PATHS:,} paths, or more than the disk has room for. "
                "If you trust it, clone it yourself, check the ledger's branch out, and verify the clone.",
            )


def _listing(git: Git, *arguments: str) -> Iterator[str]:
    with git.spawn("ls-tree", "-r", "-z", *arguments) as process:
        errors = Drain(process)
        try:
            yield from _words(process)
            if process.wait():
                raise GitError("ls-tree", errors.text())
        finally:
            process.kill()
            errors.text()


def _words(process: "subprocess.Popen[bytes]") -> Iterator[str]:
    with suppress(ImportError, AttributeError, OSError, ValueError):  # only Linux can limit another process
        import resource

        resource.prlimit(process.pid, resource.RLIMIT_DATA, (GIT_MEMORY_BYTES, GIT_MEMORY_BYTES))
    rest = b""
    while chunk := _chunk(process):
        whole, found, rest = (rest + chunk).rpartition(b"\0")
        if found:
            yield from decode(whole).split("\0")


def _chunk(process: "subprocess.Popen[bytes]") -> bytes:
    with watched(process, "history"):
        return cast(IO[bytes], process.stdout).read(1 << 18)


def _parse(words: Iterator[str], endings: tuple[str, ...]) -> Iterator[Commit]:
    commit = Commit("", [], [])
    for word in words:
        if word.startswith(":"):
            if (path := next(words, "")).endswith(endings):
                fields = word.split(" ")  # the parents' modes and this one's, as many ids, and a status
                if fields[len(fields) // 2 - 1].startswith("100"):
                    commit.files.append((path, fields[-2]))
            continue
        if commit.id:
            yield commit
        id, *parents = word.split(" ")
        commit = Commit(id, parents, [])
    if commit.id:
        yield commit


def blobs(git: Git, ids: list[str]) -> Iterator[bytes | None]:
    """Ask for the sizes first, which can be given up on, so that git never unpacks what is too large to be read."""
    if not ids:
        return
    wanted = "".join(f"{id}\n" for id in ids).encode()
    answers = git.text("cat-file", "--batch-check=%(objectsize)", data=wanted).split("\n")
    if not all(answer.isdigit() for answer in answers):
        raise GitError("cat-file", "an object is missing, as in a partial clone")
    small = [int(answer) <= limits.FILE_BYTES for answer in answers]
    contents = git.blobs([id for id, fits in zip(ids, small, strict=True) if fits])
    for fits in small:
        yield next(contents) if fits else None


def object_files(git: Git) -> set[str] | None:
    """Return the name and size of each file that holds objects, or None if some may lie elsewhere."""
    top = git.common_dir() / "objects"
    if os.path.lexists(top / "info" / "alternates") or "GIT_ALTERNATE_OBJECT_DIRECTORIES" in os.environ:
        return None
    try:
        folders = [name for name in os.listdir(top) if len(name) == 2 or name == "pack"]
        return {f"/{name}{file.name}:{file.stat().st_size}" for name in folders for file in os.scandir(top / name)}
    except OSError:  # git is at work there
        return None


def _roots(git: Git, head: str) -> list[str]:
    return git.text("rev-list", "--max-parents=0", head, "--").split()


def _is_cut(git: Git, head: str) -> bool:
    """A clone may be shallow in the code, and still hold all of the ledger's own branch."""
    try:
        return any(b"\nparent " in git.run("cat-file", "commit", id).partition(b"\n\n")[0] for id in _roots(git, head))
    except GitError:
        return True


def load(root: Path, cached: CachedCommits | None = None) -> History:
    """Describe the history around the ledger at `root`. Nothing is read until it is asked for."""
    questions = "--is-inside-work-tree --is-shallow-repository --show-object-format --show-cdup --verify --quiet"
    try:
        status, out, err = Git(root).attempt("rev-parse", *questions.split(), "HEAD^{commit}")
    except LedgerError as error:
        return History("absent", error.message)
    answers = decode(out).split("\n")
    if status or len(answers) != 6 or answers[0] != "true":
        plain = not err.strip() or "not a git repository" in err
        return History("absent", "" if plain else f"Git says: {' '.join(err.split())[:600]}")
    _, shallow, algorithm, up, head, _ = answers
    # The top is reached by walking up, so no setting in the repository can send the reader to another folder.
    top = (root / up).resolve()
    git, prefix = Git(top), "".join(f"{part}/" for part in root.resolve().relative_to(top).parts)

    # What a commit of a shallow clone brought changes when the clone is deepened.
    objects = cache(lambda: object_files(git) if cached and shallow != "true" else None)

    def identity() -> str | None:
        return f"{head} {prefix} {sha256(encode(repr(sorted(stored))))}" if (stored := objects()) else None

    def beyond(heads: Sequence[str]) -> Iterator[Commit]:
        known = ["--ignore-missing", *(f"^{id}" for id in heads)] if heads else []
        return commits(git, head, *known, endings=layout.HISTORIC)

    def read_commits() -> Iterator[Commit]:
        try:
            stored = objects()
            yield from cached(head, beyond, stored) if cached and stored else beyond(())
        except GitError as error:
            raise Unreadable(error.stderr) from None

    def read_blobs(ids: list[str]) -> Iterator[bytes | None]:
        try:
            yield from blobs(git, ids)
        except GitError as error:
            raise Unreadable(error.stderr) from None

    def founding(path: str) -> bool:
        try:
            return all(git.files(id, prefix + path) for id in _roots(git, head))
        except GitError:  # the checks of history report that
            return False

    state: Literal["shallow", "full"] = "shallow" if shallow == "true" and _is_cut(git, head) else "full"
    return History(state, "", algorithm, prefix, read_commits, read_blobs, identity, founding)
