"""What verification reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ledger.core.format.base import Result
from ledger.core.verify.entries import Entry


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


class Found(NamedTuple):
    """What a check returns. `owner` is the hash of the record that it belongs to, if there is one."""

    owner: str | None
    item: Problem | Notice


# A record, or a path, or None for the ledger as a whole.
At = Entry | str | None


def failed(at: At, code: str, message: str, path: str | None = None) -> Found:
    return Found(_owner(at), Problem(code, "failed", path or _path(at), message))


def unchecked(at: At, code: str, message: str, path: str | None = None) -> Found:
    return Found(_owner(at), Problem(code, "unchecked", path or _path(at), message))


def notice(at: At, code: str, message: str) -> Found:
    return Found(None, Notice(code, _path(at), message))


def _owner(at: At) -> str | None:
    return at.sha256 if isinstance(at, Entry) else None


def _path(at: At) -> str | None:
    return at.path if isinstance(at, Entry) else at


class Problems:
    """All that the checks have returned."""

    def __init__(self, found: Iterable[Found] = ()) -> None:
        self.found = tuple(found)
        self.notices = [item for _, item in self.found if isinstance(item, Notice)]
        self._by_owner: dict[str | None, list[Problem]] = {}
        for owner, item in self.found:
            if isinstance(item, Problem):
                self._by_owner.setdefault(owner, []).append(item)

    def of(self, entry: Entry) -> list[Problem]:
        return self._by_owner.get(entry.sha256, [])

    def all(self) -> list[Problem]:
        """Failures first, each once."""
        return in_order(problem for problems in self._by_owner.values() for problem in problems)


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(set(problems), key=lambda item: (item.state, item.path or "", item.code, item.message))
