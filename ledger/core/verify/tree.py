"""What verification reads. The store supplies these from a disk and git; a test can supply them from memory."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from ledger.core.format import layout


class Unreadable(Exception):
    """A file or a part of history could not be read. The argument says why."""


class Listing(NamedTuple):
    """`irregular` are links, devices and whatever else was not entered, each with a few words that say what it is."""

    files: list[str]
    irregular: dict[str, str]
    folders: list[str]


class Tree(Protocol):
    """Everything under `priors/` and `receipts/`, by path relative to the ledger's folder."""

    def outline(self) -> Listing:
        """List the folders for which `layout.is_own_folder` holds, and all that lies outside them."""

    def listing(self, folder: str) -> Listing:
        """List all that lies below one of the outline's folders."""

    def read(self, path: str, limit: int) -> bytes:
        """Return a file in a folder that was listed. Raises `Unreadable`, also if it is longer than `limit`."""


class MemoryTree:
    def __init__(self, files: Mapping[str, bytes], irregular: Mapping[str, str] | None = None) -> None:
        self._files = files
        self._listings = {"": Listing([], {}, [])}
        for path in files:
            self._listing_of(path).files.append(path)
        for path, what in (irregular or {}).items():
            self._listing_of(path).irregular[path] = what
        self._listings[""].folders.extend(filter(None, self._listings))

    def _listing_of(self, path: str) -> Listing:
        return self._listings.setdefault(layout.own_folder(path), Listing([], {}, []))

    def outline(self) -> Listing:
        return self._listings[""]

    def listing(self, folder: str) -> Listing:
        return self._listings[folder]

    def read(self, path: str, limit: int) -> bytes:
        if (data := self._files.get(path)) is None:
            raise Unreadable("it is missing")
        if len(data) > limit:
            raise Unreadable(f"it is larger than the limit of {limit:,} bytes")
        return data


class Commit(NamedTuple):
    """`files` holds the path and blob id of each file that differs from every parent."""

    id: str
    parents: list[str]
    files: list[tuple[str, str]]


@dataclass(frozen=True)
class History:
    """The commits reachable from HEAD, parents first. `prefix` is the ledger's folder in them: "" or "a/b/".

    A commit may leave out the files whose names do not end in one of `layout.HISTORIC`.
    `blobs` gives each blob's bytes, or None for one too large to be a record. Both may raise `Unreadable`.
    """

    state: Literal["full", "shallow", "absent"]
    reason: str = ""
    algorithm: str = "sha1"
    prefix: str = ""
    commits: Callable[[], Iterable[Commit]] = tuple
    blobs: Callable[[list[str]], Iterable[bytes | None]] = lambda ids: ()
    # Returns a text that stays the same only while the history does, or None if that cannot be told.
    identity: Callable[[], str | None] = lambda: None
    # Tells whether every commit without a parent holds this path of the ledger. With no history, none says otherwise.
    founding: Callable[[str], bool] = lambda path: True


def blob_id(data: bytes, algorithm: str) -> str:
    """Return the id that git gives these bytes."""
    digest = (hashlib.sha256 if algorithm == "sha256" else hashlib.sha1)(
        b"blob %d\0" % len(data), usedforsecurity=False
    )
    digest.update(data)
    return digest.hexdigest()
