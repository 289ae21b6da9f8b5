"""What a sandbox is asked to do, and what it answers. None of it is a record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

from ledger.core.format.trial import Ended

COPY: Final = "{copy}"
OWN_FOLDER: Final = ".ledger-trial"
NOTES: Final = f"{OWN_FOLDER}/notes"
OWN_REPORT: Final = f"{OWN_FOLDER}/report.xml"


@dataclass(frozen=True)
class File:
    """The `data` of a link is its target."""

    data: bytes
    executable: bool = False
    link: bool = False


@dataclass(frozen=True)
class Task:
    """One command, run in the folder `cwd` of a fresh copy with `overlay` written over it.

    `setup` runs first, in the same copy. `report` names the JUnit XML to read afterwards, from `cwd`.
    A task that is `observed` has the observers among its files, and `COPY` in its variables stands for the copy.
    """

    name: str
    argv: list[str]
    timeout: float
    overlay: Mapping[str, File]
    cwd: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    setup: list[str] | None = None
    report: str | None = None
    observed: bool = False

    def variables(self, copy: str) -> dict[str, str]:
        return {name: value.replace(COPY, copy) if self.observed else value for name, value in self.env.items()}


@dataclass(frozen=True)
class Exit:
    """How a task ended. `output` is its stdout and stderr, or a part of them if `cut`.

    `in_setup` says that this is how the setup ended, and the command never ran. `tests` lists the report's tests.
    `notes` are the observers' lines, and `changed PATH` for each given file that it wrote to.
    """

    ended: Ended
    code: int | None = None
    output: bytes = b""
    cut: bool = False
    in_setup: bool = False
    tests: bytes | None = None
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.ended == "exit" and self.code == 0


def exited(code: int, output: bytes = b"", cut: bool = False) -> Exit:
    """Read an exit status. Shells and sandboxes report death by signal N as 128 + N, and Python as -N."""
    if code < 0:
        code = 128 - code
    return Exit("signal" if 128 < code <= 192 else "exit", code, output, cut)
