"""What verification reads. The store supplies these from a disk and git; a test can supply them from memory."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol


class Unreadable(Exception):
    """A file or a part of history could not be read. The argument says why."""


class Tree(Protocol):
    """Everything under `priors/` and `receipts/`, by path relative to the ledger's folder."""

    @property
    def files(self) -> Collection[str]:
        """The regular files."""

    @property
    def irregular(self) -> Mapping[str, str]:
        """Links, devices and whatever else was not entered, each with a few words that say what it is."""

    def read(self, path: str, limit: int) -> bytes:
        """Return one of `files`. Raises `Unreadable`, also if it is longer than `limit`."""


class Commit(NamedTuple):
    """`files` holds the path and blob id of each file that differs from any parent."""

    id: str
    parents: list[str]
    files: list[tuple[str, str]]


@dataclass(frozen=True)
class History:
    """The commits reachable from HEAD, parents first. `prefix` is the ledger's folder in them: "" or "a/b/".

    `blobs` gives each blob's bytes, or None for one too large to be a record. Both may raise `Unreadable`.
    """

    state: Literal["full", "shallow", "absent"]
    reason: str = ""
    algorithm: str = "sha1"
    prefix: str = ""
    commits: Callable[[], Iterable[Commit]] = tuple
    blobs: Callable[[list[str]], Iterable[bytes | None]] = lambda ids: ()


def blob_id(data: bytes, algorithm: str) -> str:
    """Return the id that git gives these bytes."""
    digest = (hashlib.sha256 if algorithm == "sha256" else hashlib.sha1)(
        b"blob %d\0" % len(data), usedforsecurity=False
    )
    digest.update(data)
    return digest.hexdigest()
