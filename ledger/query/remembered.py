"""What the index keeps of a verification: each folder's verdict, and each commit's files.

Every file is read and hashed each time, so no file's size or date is trusted. A verdict is used again only if its
folder has the same bytes, and the keys, priors and corpus files that it could have read are as they were.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.sources import Commit, Listing, Tree, Unreadable
from ledger.core.verifier import folder
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Closing, Entry, Run
from ledger.core.verifier.folder import Shared, Verdict
from ledger.core.verifier.record import Missing, read_again, read_bound
from ledger.query.index import Index

# A folder's digest, if it has one, and its verdict, unless the index holds that.
Result = tuple[str | None, Verdict | None]
Spread = Callable[[Callable[[Sequence[str]], list[Result]], Sequence[str]], Iterable[Result]]

_HEADS = 20


class Verdicts:
    """Checks the priors' folders and then all others, as `checks.examine` asks for them."""

    def __init__(self, index: Index, spread: Spread) -> None:
        self._index = index
        self._spread = spread
        self._facts: set[str] = set()
        self._new: dict[str, dict[str, Any]] = {}
        self._rested_on: dict[str, set[str]] = {}

    def __call__(self, tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[Verdict]:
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

    def _collected(self, tree: Tree, name: str, known: dict[str, Any], results: Iterable[Result]) -> Iterator[Verdict]:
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


def _discloses(verdict: Verdict) -> bool:
    """Such a verdict holds a receipt that cannot be read again from its own file."""
    return any(entry.type == "Disclosure" for entry in verdict.entries)


def _encoded(verdict: Verdict) -> list[Any]:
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


def _decoded(tree: Tree, value: list[Any]) -> Verdict:
    entries = []
    for id, path, type, signer, created, parents, names, blob, seal, kept in value[0]:
        entry = Entry(id, path, type, signer, created, tuple(parents), tuple(names), blob, seal)
        entries.append(entry._replace(kept=read_again(tree, entry)) if kept else entry)
    runs = [
        Run(id, kind, prior, entries[start], old, tuple([Closing(entries[at], *rest) for at, *rest in receipts]), *more)
        for id, kind, prior, start, old, receipts, *more in value[1]
    ]
    return Verdict(entries, runs, [], [Missing(*it) for it in value[2]], value[3], [], [])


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
