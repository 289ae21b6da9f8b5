"""A digest of each of the ledger's own folders and loose files. Only those whose metadata have changed are read."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any

from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.verify.tree import Listing, Tree, Unreadable
from ledger.store.files import DiskTree
from ledger.store.index.tables import Index, Rows

_METADATA = attrgetter("st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")
# A file that changed within one tick of the file system's clock could change again, and keep its times.
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000


class Digests:
    """A unit is one of the outline's folders or files. Its digest is None if it cannot be read, or holds a link."""

    def __init__(self, index: Index, root: Path) -> None:
        self._index, self._root = index, f"{root}/"
        self._known = index.table("files")

    def outline(self) -> Listing:
        paths, stamp, listing = self._known.get("") or ("", None, ())
        if stamp is not None and stamp == self._stamp("", paths):
            return Listing(*listing)
        began, tree = time.time_ns(), DiskTree(Path(self._root))
        found = tree.outline()
        # The ledger's own folder is not stamped, so both of its folders must have been entered.
        whole = set(layout.FOLDERS) <= set(tree.entered) and not found.irregular
        if whole and (row := self._row("", tree.entered, found, began)):
            self._index.write(Rows("files", {"": row}))
        return found

    def of(self, units: Iterable[str], *, all: bool = False) -> dict[str, str | None]:
        """`all` says that there are no other units, so those that are gone can be forgotten."""
        found: dict[str, str | None] = {}
        fresh: dict[str, Any] = {}
        for unit in units:
            paths, stamp, found[unit] = self._known.get(unit) or ("", None, None)
            if stamp is None or stamp != self._stamp(unit, paths):
                found[unit], row = self._read(unit)
                fresh |= {unit: row} if row else {}
        self._index.write(Rows("files", fresh, self._known.keys() - found.keys() - {""} if all else ()))
        self._known |= fresh
        return found

    def _stamp(self, unit: str, paths: str) -> int | None:
        try:
            return hash(tuple(map(_METADATA, map(os.lstat, map(f"{self._root}{unit}".__add__, paths.split("\0"))))))
        except OSError:
            return None

    def _read(self, unit: str) -> tuple[str | None, list[Any] | None]:
        began, tree = time.time_ns(), DiskTree(Path(self._root))
        loose = not os.path.isdir(self._root + unit)
        listing = Listing([unit], {}, []) if loose else tree.listing(unit)
        if (found := digest(listing, hashing(tree))) is None:
            return None, None
        # A folder's own times show that a file has come or gone.
        return found, self._row(unit, [*tree.entered, *listing.files], found, began)

    def _row(self, unit: str, paths: list[str], value: object, began: int) -> list[Any] | None:
        """Return a row for what was read from `paths`, unless one of them has changed since just before that."""
        inside = "\0".join(path.removeprefix(unit) for path in paths)
        stamp = self._stamp(unit, inside)
        try:
            last = max(os.lstat(self._root + path).st_ctime_ns for path in paths)
        except OSError:
            return None
        settled = last < began - (_TICK if last % 1_000_000 else _COARSE_TICK)
        # On Windows that time is the file's creation, which shows no change.
        return [inside, stamp, value] if settled and os.name == "posix" else None


def hashing(tree: Tree) -> Callable[[str], bytes]:
    return lambda path: hashlib.sha256(tree.read(path, limits.FILE_BYTES)).digest()


def digest(listing: Listing, hash_of: Callable[[str], bytes]) -> str | None:
    paths = sorted(listing.files)
    try:
        hashes = b"".join(map(hash_of, paths))
    except Unreadable:
        return None
    return None if listing.irregular else sha256("\0".join([*paths, ""]).encode(errors="surrogatepass") + hashes)
