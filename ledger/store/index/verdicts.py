"""The verdict of each sound folder, under its digest.

One is used again only while the keys, priors and corpus files that it could have read are as they were.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ledger.core.format import layout
from ledger.core.verify import folder
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, RunEntry, RunReceipt
from ledger.core.verify.folder import FolderVerdict, Shared
from ledger.core.verify.record import Missing, read_again
from ledger.core.verify.tree import Listing, Tree
from ledger.store.index.digests import digest, hashing
from ledger.store.index.tables import Index, Rows

# A folder's verdict, and its digest if it held the same bytes when it was checked.
Checked = tuple[str | None, FolderVerdict]
Spread = Callable[[Callable[[Sequence[str]], list[Checked]], Sequence[str]], Iterable[Checked]]


class Verdicts:
    """Checks the priors' folders and then all others, as `checks.examine` asks for them.

    `steady` says that every verdict was reached from the bytes that `digests` stand for.
    """

    def __init__(self, index: Index, digests: Mapping[str, str | None], spread: Spread) -> None:
        self._index, self._digests, self._spread = index, digests, spread
        self._changes: list[tuple[str, dict[str, Any], set[str], dict[str, Any] | None]] = []
        self.steady = True

    def __call__(self, tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[FolderVerdict]:
        name = "folders" if self._changes else "priors"
        inputs = (layout.CORPUS,) if name == "priors" else (layout.CORPUS, layout.PRIORS)
        facts = {_keys(shared)}
        facts.update(
            f"{it} {unit}" for unit, it in self._digests.items() if unit.startswith(inputs) and _is_input(unit)
        )
        known, rested_on = self._index.tables(name, f"{name}_rest_on")
        absent = (fact[1:] for fact in rested_on if fact[0] == "-")
        holds = facts.issuperset(fact for fact in rested_on if fact[0] != "-") and self._digests.keys().isdisjoint(
            absent
        )
        known, new = known if holds and rested_on else {}, dict[str, Any]()
        self._changes.append((name, new, facts, rested_on if known else None))

        def work(share: Sequence[str]) -> list[Checked]:
            listings, noted = [tree.listing(name) for name in share], _Noting(tree)
            verdicts = folder.check(noted, listings, shared)
            return [(noted.digest(listing), verdict) for listing, verdict in zip(listings, verdicts, strict=True)]

        checked = iter(self._spread(work, [it for it in folders if self._digests.get(it) not in known]))
        return (self._next(tree, self._digests.get(it), known, checked, new) for it in folders)

    def _next(
        self, tree: Tree, id: str | None, known: dict[str, Any], checked: Iterator[Checked], new: dict[str, Any]
    ) -> FolderVerdict:
        if id in known:
            return _decoded(tree, known[id])
        read, verdict = next(checked)
        self.steady &= read == id
        if id and read == id and not (verdict.problems or verdict.unbound or _discloses(verdict)):
            new[id] = _encoded(verdict)
        return verdict

    def keep(self, audit: Audit) -> None:
        """A verdict may also rest on something being absent. Where that does not fail the ledger, it was withdrawn."""
        problems = audit.problems.all()
        if self.steady and all(problem.state != "failed" for problem in problems):
            paths = {problem.path or "" for problem in problems}
            absent = {f"-{path}" for path in paths - self._digests.keys() if path.startswith(layout.CORPUS)}
            for name, new, facts, stored in (change for change in self._changes if change[1]):
                # All of them, since another process may have started the tables anew.
                rows = Rows(f"{name}_rest_on", dict.fromkeys(facts | absent, 0), alone=stored is None)
                self._index.write(Rows(name, new, alone=stored is None), rows)


def _is_input(unit: str) -> bool:
    """The keys are a fact of their own, and no verdict reads a draft."""
    return unit != layout.KEYS and not layout.is_draft(unit)


class _Noting:
    """A tree that notes the hash of each file that is read."""

    def __init__(self, tree: Tree) -> None:
        self.outline, self.listing, self._tree = tree.outline, tree.listing, tree
        self._hashes: dict[str, bytes] = {}

    def read(self, path: str, limit: int) -> bytes:
        data = self._tree.read(path, limit)
        self._hashes[path] = hashlib.sha256(data).digest()
        return data

    def digest(self, listing: Listing) -> str | None:
        return digest(listing, lambda path: self._hashes.get(path) or hashing(self._tree)(path))


def _keys(shared: Shared) -> str:
    keys, *rest = shared.context
    return repr((keys and (keys.ledger, sorted(keys.tips), sorted(keys.refused)), *rest))


def _discloses(verdict: FolderVerdict) -> bool:
    """Such a verdict holds a receipt that cannot be read again from its own file."""
    return any(entry.type == "Disclosure" for entry in verdict.entries)


def encoded_entry(entry: Entry) -> list[Any]:
    return [*entry[:-1], entry.kept is not None]


def decoded_entry(tree: Tree, value: list[Any]) -> Entry:
    id, path, type, signer, created, parents, names, blob, seal, counted, kept = value
    entry = Entry(id, path, type, signer, created, tuple(parents), tuple(names), blob, seal, counted)
    return entry._replace(kept=read_again(tree, entry)) if kept else entry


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
    return [[*map(encoded_entry, verdict.entries)], runs, verdict.missing, verdict.stored]


def _decoded(tree: Tree, value: list[Any]) -> FolderVerdict:
    entries = [decoded_entry(tree, it) for it in value[0]]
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
