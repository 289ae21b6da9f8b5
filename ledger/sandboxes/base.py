"""The interface between a trial and a sandbox."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from ledger.core.errors import LedgerError
from ledger.core.format import limits
from ledger.core.format.receipt import Failure, Party, Session
from ledger.core.format.trial import MEMORY_MIB, Isolation
from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.store.secrets.credentials import Credentials

KEPT_OUTPUT: Final = 1 * limits.MIB
ENDLESS_OUTPUT: Final = 64 * limits.MIB

_CLASSES: Final = {"bubblewrap": "Bubblewrap", "daytona": "Daytona", "trueforge": "Relay", "none": "Unconfined"}


class SandboxError(LedgerError):
    """The sandbox itself failed, so there is no result. The message may be recorded, and names no local path."""

    def failure(self) -> Failure:
        party: Party = "operator" if self.code == "sandbox.unavailable" else "runtime"
        return Failure(code=self.code, message=self.message, party=party)


def unavailable(message: str) -> SandboxError:
    return SandboxError("sandbox.unavailable", message)


@dataclass(frozen=True)
class SandboxSettings:
    """`private` holds what no command may see: the home folder, keys, the repository. Copies go in `scratch`.

    `checkout` is the folder of this machine that a copy stands in for.
    """

    memory_mib: int = MEMORY_MIB
    toolchain: Sequence[Path] = ()
    private: Sequence[Path] = ()
    scratch: Path | None = None
    image: str | None = None
    base_url: str | None = None
    model: str | None = None
    checkout: Path | None = None


class Sandbox(ABC):
    """Serves one trial. `sessions` and `trace` fill as it goes, and stay readable after a failure."""

    local = False

    def __init__(self, options: SandboxSettings) -> None:
        self.options = options
        self.sessions: list[Session] = []
        self.trace = bytearray()

    def given(
        self, files: Mapping[str, File], tasks: Sequence[Task], credentials: Credentials
    ) -> tuple[Mapping[str, File], Sequence[Task]]:
        """Code that runs on this machine has its credentials, which its tests may need. None is sent to another."""

        def changed(found: Mapping[str, File]) -> dict[str, File]:
            change = credentials.restore if self.local else credentials.mask
            return {path: replace(file, data=change(file.data)) for path, file in found.items()}

        if not credentials.secrets:
            return files, tasks
        return (files if self.local else changed(files)), [replace(it, overlay=changed(it.overlay)) for it in tasks]

    @abstractmethod
    def check(self) -> Isolation:
        """Say what isolation this sandbox gives here, or raise `SandboxError`. Call it before `run`."""

    @abstractmethod
    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        """Yield one exit for each task, in order, or raise `SandboxError`."""


def staged(task: Task, execute: Callable[[list[str]], Exit], take_report: Callable[[], bytes | None]) -> Exit:
    """Run a task's setup and then its command. `take_report` returns the report, if there is one, and removes it."""
    if task.setup and not (end := execute(task.setup)).passed:
        return replace(end, in_setup=True)
    if not task.report:
        return execute(task.argv)
    take_report()  # one that was there before says nothing of this run
    end, report = execute(task.argv), take_report()
    return end if report is None else replace(end, tests=junit.listing(report))


def create(name: str, options: SandboxSettings) -> Sandbox:
    """Return that sandbox and no other: there is no fallback."""
    sandbox: Sandbox = getattr(importlib.import_module(f"ledger.sandboxes.{name}"), _CLASSES[name])(options)
    return sandbox
