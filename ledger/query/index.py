"""A disposable store of derived values, in the user's cache folder. `verify` never uses it.

Values are JSON, kept under the hash of what they were derived from. Whatever goes wrong with the file, a table reads
as empty and a write is dropped, so the index can cost time and never change a result.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jiter

from ledger.core.format.base import sha256

# A table is a few large rows, since reading one row for each run costs more than all else.
_ROWS = 24


class Index:
    """With no `path`, it remembers nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._read: dict[str, tuple[int, dict[str, Any]]] = {}

    @classmethod
    def of(cls, root: Path) -> "Index":
        """Return the index of the ledger at `root`. It is never one that the ledger's repository could supply."""
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder, root = Path(os.path.realpath(home), "evidence-ledger"), root.resolve()
        top = next((it for it in (root, *root.parents) if os.path.lexists(it / ".git")), root)
        if os.environ.get("LEDGER_NO_INDEX") or not os.path.isabs(home) or folder.resolve().is_relative_to(top):
            return cls()
        return cls(folder / f"{sha256(os.fsencode(root))[:32]}.sqlite")

    def table(self, name: str, holds: Callable[[str], bool] = lambda fact: False) -> dict[str, Any]:
        """Return the values by key. Those that were stored with facts come only if each fact still `holds`."""
        rows: list[tuple[Any, Any]] = []
        with self._connected() as database:
            if database:
                rows = database.execute("SELECT checksum, data FROM memo WHERE name = ?", (name,)).fetchall()
        values: dict[str, Any] = {}
        for checksum, data in rows:
            if isinstance(data, bytes) and checksum == _checksum(name, data):
                facts, part = _loads(data)
                if all(map(holds, facts)):
                    values.update(part)
        self._read[name] = len(rows), values
        return values

    def restart(self, name: str) -> dict[str, Any]:
        """Return the table as empty. Its next update replaces all that was stored."""
        self._read[name] = 0, {}
        return self._read[name][1]

    def update(self, name: str, values: Mapping[str, Any], facts: Collection[str] = ()) -> None:
        """Add to a table that has been read. `facts` are what these values, and those that were read, rest on."""
        if not values:
            return
        rows, known = self._read.get(name, (0, {}))
        known.update(values)
        fresh = rows >= _ROWS or len(known) == len(values)
        self._read[name] = 1 if fresh else rows + 1, known
        with self._connected() as database:
            if database:
                data = json.dumps([list(facts), known if fresh else values], separators=(",", ":")).encode()
                if fresh:
                    database.execute("DELETE FROM memo WHERE name = ?", (name,))
                database.execute("INSERT INTO memo VALUES (?, ?, ?)", (name, _checksum(name, data), data))

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection | None]:
        database = None
        try:
            if self.path:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                database = sqlite3.connect(self.path, timeout=1)
                database.execute("PRAGMA synchronous = OFF")  # a checksum finds what a crash leaves
                database.execute("CREATE TABLE IF NOT EXISTS memo (name TEXT, checksum TEXT, data BLOB)")
        except (OSError, ValueError, sqlite3.Error) as error:
            self._give_up(error)
        if database is None or self.path is None:
            yield None
            return
        try:
            with closing(database), database:
                yield database
        except (ValueError, MemoryError, sqlite3.Error) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """Go on without the index. Unless it is only in use, the next command starts a new one."""
        if self.path and getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            with suppress(OSError):
                self.path.unlink()
        self.path = None


def _loads(data: bytes) -> Any:
    try:
        return jiter.from_json(data)
    except ValueError:  # a file name that is not UTF-8, which only the slower parser takes
        return json.loads(data)


def _checksum(name: str, data: bytes) -> str:
    digest = hashlib.sha256(_product() + name.encode())
    digest.update(data)
    return digest.hexdigest()


@cache
def _product() -> bytes:
    """Identify this version by its source, so that no change to a check can meet an earlier verdict."""
    package = Path(__file__).parents[1]
    sources = [
        package / "__init__.py",
        *sorted(it for top in ("core", "query") for it in (package / top).rglob("*.py")),
    ]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()
