"""A run in flight. Its folder, in the git directory, holds all that is needed to write its receipt after a crash.

lock          held for as long as the recorder lives
state.json    what the start does not say: who owns the run, and fingerprints of the secrets to mask
commit        the commit that holds the start; until it exists, no agent was launched
output, stderr, stderr.tail, sessions
              written as they arrive
corpus        the frozen files of a workspace, end to end
ended.json    how the run ended; once it exists, any command can write the receipt
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ledger.format import limits
from ledger.store import files, locks
from ledger.store.place import Place

_TAIL = 256 * limits.KIB
_STDERR_FLOOD = 256 * limits.MIB


class Overflow(Exception):
    """The agent wrote more than is kept. The argument is "output" or "stderr"."""


class Spool:
    def __init__(self, place: Place, run: str) -> None:
        self.run = run
        self.folder = place.state / "runs" / run
        self._lock: int | None = None

    @classmethod
    def all(cls, place: Place) -> list["Spool"]:
        folder = place.state / "runs"
        return [cls(place, name) for name in sorted(os.listdir(folder))] if folder.is_dir() else []

    def create(self, state: dict[str, Any]) -> None:
        self.folder.mkdir(mode=0o700, parents=True)
        self.claim()
        scratch = os.path.join(os.path.realpath(tempfile.gettempdir()), f"ledger-{self.run}-{os.urandom(4).hex()}")
        self.save("state.json", state | {"scratch": scratch})

    def claim(self) -> bool:
        """Become the run's recorder, unless a living one has it."""
        if self._lock is None:
            self._lock = locks.acquire(self.folder / "lock", wait=False)
        return self._lock is not None

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def save(self, name: str, value: dict[str, Any]) -> None:
        files.replace(self.folder / name, json.dumps(value).encode(), sync=True)

    def load(self, name: str) -> dict[str, Any] | None:
        data = self.read(name)
        return json.loads(data) if data else None

    def read(self, name: str) -> bytes | None:
        return files.read_or_none(self.folder / name)

    def mark_committed(self, commit: str | None) -> None:
        if commit and self.folder.is_dir():
            files.replace(self.folder / "commit", commit.encode(), sync=True)

    @property
    def commit(self) -> str | None:
        data = self.read("commit")
        return data.decode() if data else None

    @property
    def scratch(self) -> Path | None:
        """The agent's throw-away folder. It lies outside the repository, so that git inside it finds none."""
        state = self.load("state.json")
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
            capture = Capture(output.fileno(), stderr.fileno(), limit)
            try:
                yield capture
            finally:
                if capture.tail:
                    with suppress(OSError):  # the answer matters more
                        files.write(self.folder / "stderr.tail", capture.tail)


class Capture:
    """Keeps `limit` + 1 bytes of output, which is enough to prove it too long, and both ends of stderr."""

    def __init__(self, output: int, stderr: int, limit: int) -> None:
        self._output, self._stderr = output, stderr
        self._room = limit + 1
        self._stderr_seen = 0
        self.tail = b""

    def output(self, data: bytes) -> None:
        _write_all(self._output, data[: self._room])
        self._room = max(0, self._room - len(data))
        if not self._room:
            raise Overflow("output")

    def stderr(self, data: bytes) -> None:
        room = max(0, limits.STDERR_BYTES - self._stderr_seen)
        _write_all(self._stderr, data[:room])
        if len(data) > room:
            self.tail = (self.tail + data[room:])[-_TAIL:]
        self._stderr_seen += len(data)
        if self._stderr_seen > _STDERR_FLOOD:
            raise Overflow("stderr")


def _write_all(handle: int, data: bytes) -> None:
    while data:
        data = data[os.write(handle, data) :]
