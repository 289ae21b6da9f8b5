"""All access to git, through its plumbing commands. Porcelain reads configuration that hides history or runs programs.

GitPython runs the commands that talk to a remote. It is slow to import, so local ones are started directly. Its index
API would commit the user's staged files, and its object API fails on SHA-256 and reftable, so neither is used.
"""

import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from ledger.core.errors import RecordingError
from ledger.core.format import limits

_ENV = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": os.path.join(os.devnull, "none"),
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "C",  # some of git's messages are recognised by their words
    "LC_ALL": "C",
}
# An empty list of protocols stops lazy fetching in versions of git that lack the first variable.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_CONFIG = ("core.fsmonitor=false", "core.commitGraph=false", "core.useReplaceRefs=false")
# Set when the ledger is called from a git hook. They would point git at another repository or index.
INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
)
# With an empty refmap no ref is written, so this fetch cannot collide with another.
FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--refmap=")
_DISK_FULL = ("No space left on device", "Out of diskspace", "Disk quota exceeded", "File too large", "File size limit")


class GitError(RecordingError):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr.strip()
        full = any(words in stderr for words in _DISK_FULL) and "remote:" not in stderr
        message = f"git {command} failed: {self.stderr or 'it gave no reason'}"
        super().__init__("disk.full" if full else "git.failed", message + ("\nFree some space." if full else ""))


class TreeEntry(NamedTuple):
    """A file, a link or a submodule in a commit."""

    mode: str
    id: str

    @property
    def regular(self) -> bool:
        return self.mode.startswith("100")

    @property
    def link(self) -> bool:
        return self.mode == "120000"


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Git:
    """Git in one folder. It runs no hook and uses no network, unless a call says `network=True`.

    With `fetching`, a partial clone is asked to fetch what a command turns out to need, in one request. Without
    it the repository may be a stranger's, where a pipe in place of a file would hold git for ever, so time is limited.
    """

    patience = 120.0  # seconds

    def __init__(self, folder: Path, *, fetching: bool = False) -> None:
        self.folder = folder
        self.fetching = fetching
        self._thread = threading.local()

    @property
    def held(self) -> tuple[int, ...]:
        """The locks that this thread holds. A git that outlives a killed recorder has them too, so the next waits."""
        return getattr(self._thread, "held", ())

    @held.setter
    def held(self, handles: tuple[int, ...]) -> None:
        self._thread.held = handles

    @cached_property
    def _surroundings(self) -> tuple[str, dict[str, str]]:
        """The program, and the environment of a local command."""
        if (program := shutil.which("git")) is None:
            raise RecordingError("git.missing", "git was not found. Install it, and put it on the PATH.")
        kept = {name: value for name, value in os.environ.items() if name not in INHERITED} | _ENV | _OFFLINE
        return os.path.abspath(program), kept

    @contextmanager
    def spawn(
        self,
        *args: str,
        stdin: Any = None,
        env: Mapping[str, str] | None = None,
        config: Iterable[str] = (),
        network: bool = False,
        terminal: bool = False,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start git with piped output.

        It gets a session of its own, so that a signal meant for the recorder cannot leave `index.lock` behind.
        A command that may ask for a passphrase says `terminal=True`.
        """
        settings = [*_CONFIG, *config, *([] if network else [f"core.hooksPath={os.devnull}"])]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
        program, inherited = self._surroundings
        if network:
            import git

            if unset := [word for name in INHERITED if name in os.environ for word in ("-u", name)]:
                command = ["env", *unset, *command]
            runner: Any = git.Git(self.folder)
            handle = runner.execute(command, as_process=True, istream=stdin, env={**_ENV, **(env or {})})
            process = handle.proc
        else:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                executable=program,
                env={**inherited, **(env or {})},
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=not terminal,
                pass_fds=() if terminal else self.held,
            )
        with process:
            yield process

    def attempt(
        self, *args: str, data: bytes | None = None, timeout: float | None = None, **options: Any
    ) -> tuple[int, bytes, str]:
        """Run git, and return its status, output and error text. To run past a given `timeout` is only a failure."""
        limited = not (timeout or self.fetching or options.get("network") or options.get("terminal"))
        if data is not None:
            options["stdin"] = subprocess.PIPE
        with self.spawn(*args, **options) as process, watched(process, args[0]) if limited else nullcontext():
            try:
                out, err = process.communicate(data, timeout)
            except subprocess.TimeoutExpired:
                process.terminate()  # git then removes its lock files
                return 1, b"", f"no answer within {timeout:g} seconds"
            except BaseException:
                if options.get("network"):  # anything else ends soon
                    process.terminate()
                raise
        if process.returncode < 0:
            err += f"ended by a signal: {signal.strsignal(-process.returncode)}".encode()
        return process.returncode, out, err.decode(errors="replace")

    def run(self, *args: str, **options: Any) -> bytes:
        status, out, err = self.attempt(*args, **options)
        if status and self.fetching and args[0] in ("rev-list", "diff-tree", "ls-tree", "diff-index"):
            self.fetch_trees()
            status, out, err = self.attempt(*args, **options)
        if status:
            raise GitError(args[0], err)
        return out

    def fetch_trees(self) -> None:
        """Give a clone that was made without trees those of its history. Left alone, git asks for them one by one."""
        if self._promisor(treeless=True):
            self.fetch_objects(
                self.attempt("rev-list", "--all", "--no-commit-header", "--format=%T")[1].decode().split()
            )

    def _promisor(self, *, treeless: bool = False) -> str | None:
        """Name the remote that a partial clone came from."""
        wanted = ("--get-regexp", r"^remote\..*\.partialclonefilter$", "tree:" if treeless else "")
        found = decode(self.attempt("config", "-z", *wanted)[1]).partition("\n")[0] if self.fetching else ""
        return found.removeprefix("remote.").rpartition(".")[0] or None

    def fetch_objects(self, ids: list[str]) -> bool:
        """Give a partial clone these objects, and tell whether it is one."""
        if remote := self._promisor():
            wanted = "".join(f"{id}\n" for id in dict.fromkeys(self._absent(ids))).encode()
            options: dict[str, Any] = {"data": wanted, "network": True, "config": ["fetch.negotiationAlgorithm=noop"]}
            if wanted:
                self.run("fetch", *FETCH, "--filter=blob:none", "--stdin", "--", remote, **options)
        return bool(remote)

    def text(self, *args: str, **options: Any) -> str:
        return decode(self.run(*args, **options)).removesuffix("\n")

    def resolve(self, name: str) -> str | None:
        """Return the commit that `name` names, if any."""
        status, out, _ = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return None if status else out.decode().strip()

    def branch(self) -> str | None:
        """Return the name of the branch that HEAD is on, or None if it is detached."""
        status, out, _ = self.attempt("symbolic-ref", "--quiet", "HEAD")
        return None if status else decode(out).removesuffix("\n").removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return not self.attempt("merge-base", "--is-ancestor", older, newer)[0]

    def merge_base(self, *commits: str) -> str | None:
        return self.attempt("merge-base", *commits)[1].decode().strip() or None

    def common_dir(self) -> Path:
        """Return the git directory that all work trees of the repository share."""
        return self.folder / self.text("rev-parse", "--git-common-dir")

    def tracked(self, *arguments: str) -> list[str]:
        """List the paths in the index. The arguments are those of `git ls-files`."""
        return self.text("ls-files", "-z", *arguments).split("\0")[:-1]

    def ignores(self, path: str) -> bool:
        return not self.attempt("check-ignore", "-q", f"./{path}", env={"GIT_LITERAL_PATHSPECS": "0"})[0]

    def entries(self, commit: str | None, *paths: str) -> dict[str, TreeEntry]:
        """Return all that `commit` holds at or below `paths`."""
        if commit is None:
            return {}
        lines = decode(self.run("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)).split("\0")[:-1]
        parts = (line.partition("\t") for line in lines)
        return {path: TreeEntry(meta[:6], meta.rpartition(" ")[2]) for meta, _, path in parts}

    def files(self, commit: str | None, *paths: str) -> dict[str, str]:
        """Map each regular file of `commit` at or below `paths` to its blob id."""
        return {path: entry.id for path, entry in self.entries(commit, *paths).items() if entry.regular}

    def hidden_files(self, *paths: str) -> dict[str, TreeEntry]:
        """Return what a sparse checkout keeps out of this folder, at or below `paths`."""
        if self.attempt("config", "--type=bool", "core.sparseCheckout")[1].strip() != b"true":
            return {}
        lines = decode(self.run("ls-files", "-z", "-t", "--stage", "--", *paths)).split("\0")
        parts = (line[2:].partition("\t") for line in lines if line.startswith("S "))
        absent = ((path, meta.split(" ")) for meta, _, path in parts if not os.path.lexists(self.folder / path))
        return {path: TreeEntry(*words[:2]) for path, words in absent}

    def differences(self, old: str, new: str, *paths: str) -> list[tuple[str, str, str]]:
        """List each file that differs as its status letter, its path and its blob id (the old one, if deleted)."""
        words = decode(self.run("diff-tree", "-r", "-z", "--no-renames", old, new, "--", *paths)).split("\0")
        found = []
        for meta, path in zip(words[:-1:2], words[1::2], strict=True):
            *_, before, after, status = meta.split(" ")
            found.append((status, path, before if status == "D" else after))
        return found

    def blobs(self, ids: list[str]) -> Iterator[bytes | None]:
        """Yield each blob's bytes, or None for one over the size limit."""
        done = 0
        try:
            for data in self._blobs(ids):
                yield data
                done += 1
        except GitError:
            if not self.fetch_objects(ids[done:]):
                raise
            yield from self._blobs(ids[done:])

    def _absent(self, ids: list[str]) -> list[str]:
        """What was made here is not at the remote, which would refuse a request that names it."""
        here = set(self.text("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)").split())
        return [id for id in ids if id not in here]

    def _blobs(self, ids: list[str]) -> Iterator[bytes | None]:
        if not ids:
            return
        with self.spawn("cat-file", "--batch", stdin=subprocess.PIPE) as process:
            out = cast(IO[bytes], process.stdout)
            feeder = threading.Thread(target=_feed, args=(process.stdin, "".join(f"{id}\n" for id in ids).encode()))
            feeder.start()
            errors = Drain(process)
            try:
                for id in ids:
                    header = out.readline().split()
                    if len(header) != 3:
                        raise GitError("cat-file", f"the object {id} is missing")
                    size = int(header[2])
                    if size > limits.FILE_BYTES:
                        for left in range(size + 1, 0, -limits.MIB):
                            out.read(min(left, limits.MIB))
                        yield None
                    else:
                        yield out.read(size + 1)[:-1]
            finally:
                process.kill()
                feeder.join()
                errors.text()


@contextmanager
def watched(process: "subprocess.Popen[bytes]", command: str) -> Iterator[None]:
    """End git and raise if the block outlasts `Git.patience`. A status alone would be taken for the answer "no"."""
    late = threading.Event()

    def give_up() -> None:
        late.set()
        process.terminate()  # git then removes its lock files

    timer = threading.Timer(Git.patience, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # work is spread over processes only while there is one thread
    if late.is_set():
        raise GitError(command, f"no answer within {Git.patience:g} seconds")


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # the reader may stop early
        pipe.write(data)


class Drain:
    """Reads a process's stderr as it comes, so that a flood of warnings cannot block its stdout."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._last = b""
        self._thread = threading.Thread(target=self._read, args=(process.stderr,), daemon=True)
        self._thread.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with suppress(ValueError):  # closed under us
            while chunk := pipe.read(4096):
                self._last = (self._last + chunk)[-2000:]

    def text(self) -> str:
        self._thread.join()
        return self._last.decode(errors="replace")
