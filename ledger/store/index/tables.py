"""The index's tables. Each maps a key to a JSON value."""

import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jiter

from ledger.core.format.base import sha256


class Index:
    """With no `path`, it remembers nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path

    @classmethod
    def of(cls, root: Path) -> "Index":
        """Return the index of the ledger at `root`. It is never one that the ledger's repository could supply."""
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder, root = Path(os.path.realpath(home), "evidence-ledger"), root.resolve()
        top = next((it for it in (root, *root.parents) if os.path.lexists(it / ".git")), root)
        if os.environ.get("LEDGER_NO_INDEX") or not os.path.isabs(home) or folder.resolve().is_relative_to(top):
            return cls()
        return cls(folder / f"{sha256(os.fsencode(root))[:32]}.sqlite")

    def table(self, name: str) -> dict[str, Any]:
        return self.tables(name)[0]

    def tables(self, *names: str) -> list[dict[str, Any]]:
        """Read several tables as they were at one moment."""
        with self._transaction(*names) as database:
            if database:
                return [_checked(database.execute(f"SELECT key, value, checksum FROM {it}").fetchall()) for it in names]
        return [{} for _ in names]

    def write(self, *changes: "Rows") -> None:
        """Make all of the changes, or none."""
        if not (changes := tuple(it for it in changes if it.values or it.without or it.alone)):
            return
        with self._transaction(*(it.table for it in changes)) as database:
            for name, values, without, alone in changes if database else ():
                assert database
                if alone:
                    database.execute(f"DELETE FROM {name}")
                database.executemany(f"DELETE FROM {name} WHERE key = ?", ((_dumps(key),) for key in without))
                rows = ((_dumps(key), _dumps(value)) for key, value in values.items())
                signed = ((*row, zlib.crc32(b":".join(row), _product())) for row in rows)
                database.executemany(f"INSERT OR REPLACE INTO {name} VALUES (?, ?, ?)", signed)

    @contextmanager
    def _transaction(self, *names: str) -> Iterator[sqlite3.Connection | None]:
        database = None
        try:
            if self.path:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                database = sqlite3.connect(self.path, timeout=1)
                database.execute("PRAGMA synchronous = OFF")  # the checksums find what a crash leaves
                for name in names:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {name} (key PRIMARY KEY, value, checksum)")
                database.execute("BEGIN")
        except (OSError, ValueError, sqlite3.Error) as error:
            self._give_up(error)
        if database is None or self.path is None:
            yield None
            return
        try:
            with closing(database), database:
                yield database
        except (ValueError, TypeError, MemoryError, sqlite3.Error) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """Go on without the index. Unless it is only in use, the next command starts a new one."""
        if self.path and getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            with suppress(OSError):
                self.path.unlink()
        self.path = None


class Rows(NamedTuple):
    """`values` to put into a table, and keys to take out of it. With `alone`, they replace all that it held."""

    table: str
    values: Mapping[str, Any]
    without: Collection[str] = ()
    alone: bool = False


_encode = json.JSONEncoder(separators=(",", ":")).encode


def _dumps(value: Any) -> bytes:
    return _encode(value).encode()


def _checked(rows: list[tuple[bytes, bytes, int]]) -> dict[str, Any]:
    members, seed = [b"%b:%b" % row[:2] for row in rows], _product()
    if [zlib.crc32(member, seed) for member in members] != [row[2] for row in rows]:
        raise ValueError("a row is damaged, or from another version")
    data = b"{%b}" % b",".join(members)
    try:
        found: dict[str, Any] = jiter.from_json(data, cache_mode=False)
    except ValueError:  # a file name that is not UTF-8, which only the slower parser takes
        found = json.loads(data)
    return found


@cache
def _product() -> int:
    """Identify this version by its source, so that no change to a check can meet an earlier verdict."""
    package = Path(__file__).parents[2]
    sources = sorted(it for top in ("core", "store", "cases", "views") for it in (package / top).rglob("*.py"))
    return zlib.crc32(b"".join(map(Path.read_bytes, [package / "__init__.py", *sources])))
