"""A run in flight. Its folder, in the git directory, holds all that is needed to write its receipt after a crash.

lock          held for as long as the recorder lives
state.json    what the start does not say: who owns the run, and fingerprints of the secrets to mask
reserve       disk space, given up to keep the answer if the disk fills
commit        the commit that holds the start; until it exists, no agent was launched
start/        the start's own files
output, stderr, stderr.tail, sessions
              written as they arrive
corpus        the frozen files of a workspace, end to end
ended.json    how the run ended; once it exists, any command can write the receipt

What does not fit even then goes to `kept/` in the run's temporary folder, which may be on another disk.
"""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ledger.core.format import limits
from ledger.store import files
from ledger.store.repository import Repository

TAIL = 256 * limits.KIB
_RESERVE = limits.MIB
_STDERR_FLOOD = 256 * limits.MIB


class Overflow(Exception):
    """The agent wrote more than is kept. The argument is "output" or "stderr"."""


class Spool:
    def __init__(self, repo: Repository, run: str) -> None:
        self.run = run
        self.folder = repo.state / "runs" / run
        self._lock: int | None = None

    @classmethod
    def all(cls, repo: Repository) -> list["Spool"]:
        folder = repo.state / "runs"
        return [cls(repo, name) for name in sorted(os.listdir(folder))] if folder.is_dir() else []

    def create(self, state: dict[str, Any]) -> None:
        self.folder.mkdir(mode=0o700, parents=True)
        self.claim()
        scratch = os.path.join(os.path.realpath(tempfile.gettempdir()), f"ledger-{self.run}-{os.urandom(4).hex()}")
        self.save_state(state | {"scratch": scratch})
        self._reserve()

    def _reserve(self) -> None:
        try:
            with open(self.folder / "reserve", "wb", 0) as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _RESERVE)
                else:
                    file.write(bytes(_RESERVE))
        except OSError:
            self.make_room()

    def make_room(self) -> None:
        (self.folder / "reserve").unlink(missing_ok=True)

    def claim(self) -> bool:
        """Become the run's recorder, unless a living one has it."""
        if self._lock is None:
            self._lock = files.acquire_lock(self.folder / "lock", wait=False)
        return self._lock is not None

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    @property
    def state(self) -> dict[str, Any] | None:
        data = files.read_or_none(self.folder / "state.json")
        return json.loads(data) if data else None

    def save_state(self, state: dict[str, Any]) -> None:
        files.replace(self.folder / "state.json", json.dumps(state).encode(), sync=True)

    def save(self, name: str, value: dict[str, Any]) -> None:
        self.put(name, json.dumps(value).encode())

    def put(self, name: str, data: bytes) -> None:
        """Keep a file wherever there is room."""
        # Once one file is in `kept/` the later ones follow, so that no ending outlives the output it speaks of.
        for _ in () if self._spare_folder() else range(2):
            try:
                return files.replace(self.folder / name, data, sync=True)
            except OSError:
                self.make_room()
        return self._put_in_spare(name, data)

    def _put_in_spare(self, name: str, data: bytes) -> None:
        scratch = self.scratch
        if scratch is None:
            raise FileNotFoundError(errno.ENOENT, "The run's spool is gone", str(self.folder))
        scratch.mkdir(mode=0o700, exist_ok=True)
        files.replace(scratch / "kept" / name, data, sync=True)

    def _spare_folder(self) -> Path | None:
        with suppress(OSError):  # after a reboot, anyone could have made a folder of that name
            if (scratch := self.scratch) and (scratch / "kept").exists() and scratch.lstat().st_uid == os.geteuid():
                return scratch / "kept"
        return None

    def load(self, name: str) -> dict[str, Any] | None:
        data = self.read(name)
        return json.loads(data) if data else None

    def read(self, name: str) -> bytes | None:
        spare = self._spare_folder()
        return files.read_or_none((spare if spare and (spare / name).exists() else self.folder) / name)

    def mark_committed(self, commit: str | None) -> None:
        if commit and self.folder.is_dir():
            files.replace(self.folder / "commit", commit.encode(), sync=True)

    @property
    def commit(self) -> str | None:
        data = files.read_or_none(self.folder / "commit")
        return data.decode() if data else None

    @property
    def scratch(self) -> Path | None:
        """The agent's throw-away folder. It lies outside the repository, so that git inside it finds none."""
        state = self.state
        return Path(state["scratch"]) if state else None

    def drop_scratch(self) -> None:
        if (scratch := self.scratch) and scratch.exists():
            shutil.rmtree(scratch, ignore_errors=True)

    def remove(self) -> None:
        self.drop_scratch()
        (self.folder / "state.json").unlink(missing_ok=True)  # from here on, what is left is litter
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def capture(self, limit: int) -> Iterator["Capture"]:
        with open(self.folder / "output", "wb", 0) as output, open(self.folder / "stderr", "wb", 0) as stderr:
            answer, errors = _Sink(output.fileno(), limit + 1), _Sink(stderr.fileno(), limits.STDERR_BYTES)
            capture = Capture(answer, errors)
            try:
                yield capture
            finally:
                self._catch_up("output", answer)
                with suppress(OSError):  # the answer matters more
                    self._catch_up("stderr", errors)
                    if capture.tail:
                        self.put("stderr.tail", capture.tail)

    def _catch_up(self, name: str, sink: "_Sink") -> None:
        if sink.late:
            self.make_room()
            sink.flush()
        if sink.late:
            self._put_in_spare(name, (self.read(name) or b"") + sink.late)


class _Sink:
    """A file that takes `room` bytes. What the disk refuses waits in `late`, so that the agent can finish."""

    def __init__(self, handle: int, room: int) -> None:
        self._handle = handle
        self.room = room
        self.late = bytearray()

    def write(self, data: bytes) -> bytes:
        """Return what there was no room for."""
        taken = data[: self.room]
        self.room -= len(taken)
        self.late += taken
        self.flush()
        return data[len(taken) :]

    def flush(self) -> None:
        with suppress(OSError):
            while self.late:
                del self.late[: os.write(self._handle, self.late)]


class Capture:
    """Keeps one byte of output more than the limit, which proves it too long, and both ends of stderr."""

    def __init__(self, output: _Sink, stderr: _Sink) -> None:
        self._output, self._stderr = output, stderr
        self._stderr_seen = 0
        self.tail = b""

    def output(self, data: bytes) -> None:
        self._output.write(data)
        if not self._output.room:
            raise Overflow("output")

    def stderr(self, data: bytes) -> None:
        if rest := self._stderr.write(data):
            self.tail = (self.tail + rest)[-TAIL:]
        self._stderr_seen += len(data)
        if self._stderr_seen > _STDERR_FLOOD:
            raise Overflow("stderr")
