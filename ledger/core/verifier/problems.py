"""What verification reports."""

from dataclasses import dataclass
from typing import Literal

from ledger.core.format.result import Result
from ledger.core.verifier.entries import Entry


@dataclass(frozen=True, slots=True)
class Problem(Result):
    """A check that failed, or one that could not be made."""

    code: str
    state: Literal["failed", "unchecked"]
    path: str | None
    message: str


@dataclass(frozen=True, slots=True)
class Notice(Result):
    """Something that verification set aside. It counts for nothing, and does not change the result."""

    code: str
    path: str | None
    message: str


class Problems:
    """`at` is the record that a problem belongs to, or a path, or None for the ledger as a whole."""

    def __init__(self) -> None:
        self.by_owner: dict[Entry | None, list[Problem]] = {}
        self.notices: list[Notice] = []

    def fail(self, at: Entry | str | None, code: str, message: str, path: str | None = None) -> None:
        self.add(at, Problem(code, "failed", path or _path(at), message))

    def unchecked(self, at: Entry | str | None, code: str, message: str, path: str | None = None) -> None:
        self.add(at, Problem(code, "unchecked", path or _path(at), message))

    def notice(self, at: Entry | str | None, code: str, message: str) -> None:
        self.notices.append(Notice(code, _path(at), message))

    def add(self, at: Entry | str | None, problem: Problem) -> None:
        self.by_owner.setdefault(at if isinstance(at, Entry) else None, []).append(problem)

    def of(self, entry: Entry) -> list[Problem]:
        return self.by_owner.get(entry, [])

    def all(self) -> list[Problem]:
        """Failures first, each once."""
        found = {problem for problems in self.by_owner.values() for problem in problems}
        return sorted(found, key=lambda item: (item.state, item.path or "", item.code, item.message))


def _path(at: Entry | str | None) -> str | None:
    return at.path if isinstance(at, Entry) else at
