"""The interface between a trial and a sandbox."""

import importlib
import logging
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Final, Protocol

from ledger.core.errors import LedgerError
from ledger.core.format import limits
from ledger.core.format.receipt import Failure, Party, Session
from ledger.core.format.trial import MEMORY_MIB, Isolation
from ledger.core.protocols.trials import observers
from ledger.core.protocols.trials.plan import Execute, Planned
from ledger.core.protocols.trials.tasks import NOTES, OWN_REPORT, Exit, File, Task
from ledger.sandboxes import reports
from ledger.store.secrets.credentials import Credentials

progress = logging.getLogger("ledger.progress")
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

    `checkout` is the folder of this machine that a copy stands in for, and `lent` are files of it that git ignores.
    `env` is what the toolchains need, and `cache` what they have built.
    """

    memory_mib: int = MEMORY_MIB
    toolchain: Sequence[Path] = ()
    private: Sequence[Path] = ()
    scratch: Path | None = None
    image: str | None = None
    base_url: str | None = None
    model: str | None = None
    checkout: Path | None = None
    lent: Mapping[str, File] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    cache: "BuildCache | None" = None


class BuildCache:
    """The tasks `warm` fill it once, from the original alone. Every other task gets a copy, so none can spoil it."""

    def __init__(self, warm: Sequence[Task]) -> None:
        self.warm = list(warm)

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="ledger-cache-", ignore_cleanup_errors=True)

    @property
    def path(self) -> Path:
        return Path(self._folder.name)


class Sandbox(ABC):
    """Serves one trial. `sessions` and `trace` fill as it goes, and stay readable after a failure."""

    local = False
    # Whether it must be given all of a trial's tasks at once.
    batch = False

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

    def executor(self, files: Mapping[str, File], steps: Sequence[Planned], credentials: Credentials) -> Execute:
        """Return what runs any of these steps."""
        files, given = self.given(files, [step.task for step in steps], credentials)
        tasks = {task.name: task for task in given}
        done = dict(zip(tasks, self.run(files, given), strict=True)) if self.batch and given else {}

        def execute(step: Planned) -> Exit:
            progress.info("Running the %s on the %s copy", step.command.replace("_", "-"), step.on.replace("_", " "))
            (end,) = [done[step.task.name]] if done else self.run(files, [tasks[step.task.name]])
            return end

        return execute

    @abstractmethod
    def check(self) -> Isolation:
        """Say what isolation this sandbox gives here, or raise `SandboxError`. Call it before `run`."""

    @abstractmethod
    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        """Yield one exit for each task, in order, or raise `SandboxError`."""


class Workplace(Protocol):
    """One copy, as a sandbox reaches it."""

    def execute(self, argv: list[str]) -> Exit: ...

    def take(self, folder: str, pattern: str) -> list[bytes]:
        """Read and remove the regular files that a path, a folder of XML files or a glob names."""

    def changed(self) -> list[str]:
        """List the given files that were written to since the last call."""


def staged(task: Task, copy: Workplace) -> Exit:
    """Run a task's setup and then its command."""
    if task.setup and not (end := copy.execute(task.setup)).passed:
        return replace(end, in_setup=True)
    if not (task.report or task.observed):
        return copy.execute(task.argv)
    report = (task.cwd, task.report) if task.report else ("", OWN_REPORT)
    copy.take(*report), copy.take("", NOTES), copy.changed()  # what was there before says nothing of this run
    end = copy.execute(observers.kept_on_path(task.argv) if task.observed else task.argv)
    if (written := copy.take(*report)) or not task.observed:
        end = replace(end, tests=reports.of_files(written))
    if not task.observed:
        return end
    lines = b"".join(copy.take("", NOTES)).decode(errors="replace").split("\n")
    if not (written or task.report):
        end = replace(end, tests=reports.of_run(lines, None if end.cut else end.output))
    notes = {*(f"changed {path}" for path in copy.changed()), *(it for it in lines if not it.startswith("test "))}
    return replace(end, notes=tuple(sorted(notes - {""})))


def create(name: str, options: SandboxSettings) -> Sandbox:
    """Return that sandbox and no other: there is no fallback."""
    sandbox: Sandbox = getattr(importlib.import_module(f"ledger.sandboxes.{name}"), _CLASSES[name])(options)
    return sandbox
