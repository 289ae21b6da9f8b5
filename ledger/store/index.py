"""A disposable store of derived values, in the user's cache folder. `verify` never uses it.

Values are JSON, kept under the hash of what they were derived from. Whatever goes wrong with the file, a table reads
as empty and a write is dropped, so the index can cost time and never change a result.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jiter

from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.verify import folder
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, RunEntry, RunReceipt
from ledger.core.verify.folder import FolderVerdict, Shared
from ledger.core.verify.record import Missing, read_again, read_bound
from ledger.core.verify.tree import Commit, Listing, Tree, Unreadable

# A table is a few large rows, since reading one row for each run costs more than all else.
_ROWS = 24


# A folder's digest, if it has one, and its verdict, unless the index holds that.
Result = tuple[str | None, FolderVerdict | None]
Spread = Callable[[Callable[[Sequence[str]], list[Result]], Sequence[str]], Iterable[Result]]

_HEADS = 20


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
        *sorted(it for top in ("core", "store", "cases") for it in (package / top).rglob("*.py")),
    ]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()


class Verdicts:
    """Checks the priors' folders and then all others, as `checks.examine` asks for them."""

    def __init__(self, index: Index, spread: Spread) -> None:
        self._index = index
        self._spread = spread
        self._facts: set[str] = set()
        self._new: dict[str, dict[str, Any]] = {}
        self._rested_on: dict[str, set[str]] = {}

    def __call__(self, tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[FolderVerdict]:
        of_priors = not self._new
        if of_priors:
            self._facts = {_keys(shared), *(path for path in shared.priors._stored if _intact(tree, path))}
        name, facts = "priors" if of_priors else "folders", set(self._facts)
        known = self._index.table(name, lambda fact: fact[1:] not in facts if fact[0] == "-" else fact in facts)
        self._new[name], self._rested_on[name] = {}, facts

        def work(share: Sequence[str]) -> list[Result]:
            listings = [tree.listing(name) for name in share]
            digests = [_digest(listing, _hashing(tree)) for listing in listings]
            noted = _Noting(tree)
            pairs = list(zip(listings, digests, strict=True))
            verdicts = iter(folder.check(noted, [listing for listing, it in pairs if it not in known], shared))
            # A file may change at any moment, so a verdict is filed under the bytes that it was reached from.
            return [(it, None) if it in known else (noted.digest(listing, it), next(verdicts)) for listing, it in pairs]

        return self._collected(tree, name, known, self._spread(work, folders))

    def _collected(
        self, tree: Tree, name: str, known: dict[str, Any], results: Iterable[Result]
    ) -> Iterator[FolderVerdict]:
        for digest, verdict in results:
            if name == "priors":
                self._facts.add(digest or "?")
            if verdict is None:
                verdict = _decoded(tree, known[str(digest)])
            elif digest and not (verdict.problems or verdict.unbound or _discloses(verdict)):
                self._new[name][digest] = _encoded(verdict)
            yield verdict

    def keep(self, audit: Audit) -> None:
        """A verdict may also rest on something being absent. Where that does not fail the ledger, it was withdrawn."""
        problems = audit.problems.all()
        if "?" not in self._facts and all(problem.state != "failed" for problem in problems):
            absent = {f"-{problem.path}" for problem in problems if (problem.path or "").startswith(layout.CORPUS)}
            for name, values in self._new.items():
                self._index.update(name, values, self._rested_on[name] | absent)


class _Noting:
    """A tree that notes the hash of each file that is read."""

    def __init__(self, tree: Tree) -> None:
        self.outline, self.listing, self._read = tree.outline, tree.listing, tree.read
        self._hashes: dict[str, bytes] = {}

    def read(self, path: str, limit: int) -> bytes:
        data = self._read(path, limit)
        self._hashes[path] = hashlib.sha256(data).digest()
        return data

    def digest(self, listing: Listing, before: str | None) -> str | None:
        """Return `before` if the folder held the same bytes when it was checked. Unread files do not matter."""
        hashing = _hashing(self)
        return before if _digest(listing, lambda path: self._hashes.get(path) or hashing(path)) == before else None


def _hashing(tree: Tree) -> Callable[[str], bytes]:
    return lambda path: hashlib.sha256(tree.read(path, limits.FILE_BYTES)).digest()


def _digest(listing: Listing, hash_of: Callable[[str], bytes]) -> str | None:
    paths = sorted(listing.files)
    try:
        hashes = b"".join(map(hash_of, paths))
    except Unreadable:
        return None
    return None if listing.irregular else sha256("\0".join([*paths, ""]).encode(errors="surrogatepass") + hashes)


def _intact(tree: Tree, path: str) -> bool:
    return path.startswith(layout.CORPUS) and isinstance(read_bound(tree, path, path.rpartition("/")[2]), bytes)


def _keys(shared: Shared) -> str:
    keys, *rest = shared.context
    return repr((keys and (keys.ledger, sorted(keys.tips), sorted(keys.refused)), *rest))


def _discloses(verdict: FolderVerdict) -> bool:
    """Such a verdict holds a receipt that cannot be read again from its own file."""
    return any(entry.type == "Disclosure" for entry in verdict.entries)


def _encoded(verdict: FolderVerdict) -> list[Any]:
    number = {entry.sha256: at for at, entry in enumerate(verdict.entries)}
    runs = [
        [
            *run[:3],
            number[run.start.sha256],
            run.superseded,
            [[number[it[0].sha256], *it[1:]] for it in run.receipts],
            *run[6:],
        ]
        for run in verdict.runs
    ]
    return [[[*it[:-2], it.kept is not None] for it in verdict.entries], runs, verdict.missing, verdict.stored]


def _decoded(tree: Tree, value: list[Any]) -> FolderVerdict:
    entries = []
    for id, path, type, signer, created, parents, names, blob, seal, kept in value[0]:
        entry = Entry(id, path, type, signer, created, tuple(parents), tuple(names), blob, seal)
        entries.append(entry._replace(kept=read_again(tree, entry)) if kept else entry)
    runs = [
        RunEntry(
            id,
            kind,
            prior,
            entries[start],
            old,
            tuple([RunReceipt(entries[at], *rest) for at, *rest in receipts]),
            *more,
        )
        for id, kind, prior, start, old, receipts, *more in value[1]
    ]
    return FolderVerdict(entries, runs, [], [Missing(*it) for it in value[2]], value[3], [], [])


def commits(
    index: Index, head: str, read: Callable[[Sequence[str]], Iterable[Commit]], stored: set[str]
) -> Iterator[Commit]:
    """Return a full history in git's order. `read` is asked only for what the heads that it is given do not reach.

    `stored` are git's object files. If one that was there has gone or changed, git may have lost a part of history.
    """
    known = index.table("commits")
    if not stored.issuperset(key for key in known if key[0] == "/"):
        known = index.restart("commits")
    heads = [key[1:] for key in known if key[0] == "^"][-_HEADS:]
    for reached in (heads, []):  # the second time only if the index has lost a part
        if head not in known or not reached:
            marks = dict.fromkeys([f"^{head}", *stored.difference(known)], 0)
            index.update("commits", {it.id: it[1:] for it in read(reached)} | marks)
        with suppress(KeyError):
            return (Commit(id, *known[id]) for id in reversed(_newest_first(head, known)))
    raise Unreadable("a commit's parent is missing")


def _newest_first(head: str, known: dict[str, Any]) -> list[str]:
    """This is the order of `git rev-list --topo-order`."""
    children, todo = {head: 0}, [head]
    while todo:
        for parent in known[todo.pop()][0]:
            if parent not in children:
                todo.append(parent)
            children[parent] = children.get(parent, 0) + 1
    order, todo = [], [head]
    while todo:
        order.append(id := todo.pop())
        for parent in known[id][0]:
            children[parent] -= 1
            if not children[parent]:
                todo.append(parent)
    return order
