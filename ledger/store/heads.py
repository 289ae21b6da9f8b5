"""The committed ledger as a new record finds it: the heads that become its parents, and whether anything is lacking.

A cache in the git directory describes one commit, and only what came since is read. It can be deleted at any time.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import starmap
from typing import NamedTuple

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.records import TABLE, ancestry
from ledger.core.verify.entries import Keys, Loaded
from ledger.store import files, records
from ledger.store.git import GitError
from ledger.store.repository import Repository

_DIGITS = 16


class Node(NamedTuple):
    path: str
    signer: str
    parents: tuple[str, ...]


class Committed(NamedTuple):
    """`held` has the first digits of each record's hash, after a space. `keys` are the key records' paths."""

    commit: str
    heads: list[str]
    held: str
    keys: list[str]

    def holds(self, id: str) -> bool:
        return f" {id[:_DIGITS]}" in self.held


_NOTHING = Committed("", [], "", [])


def graph(repo: Repository, ledger: str, blobs: dict[str, str]) -> dict[str, Node]:
    """Read the links of this ledger's records among `blobs`. What anyone may sign is never a parent."""
    return _nodes(ledger, records.committed(repo.git, blobs))


def _nodes(ledger: str, records: Iterable[Loaded]) -> dict[str, Node]:
    return {
        entry.sha256: Node(entry.path, entry.signer, entry.parents)
        for entry, fields in ((item.entry, item.fields) for item in records)
        if ledger in (entry.sha256, fields.get("ledger")) and not _by_anyone(entry.path)
    }


def _by_anyone(path: str) -> bool:
    return any(row.signers == "anyone" and path.endswith(f"/{name.lower()}.json") for name, row in TABLE.items())


def below(nodes: dict[str, Node], ids: Iterable[str]) -> set[str]:
    """Return `ids` and all that they descend from."""
    return ancestry(ids, lambda id: nodes[id].parents if id in nodes else ())


def lacking(what: str, cure: str = "Run `ledger recover` first.") -> UsageError:
    return UsageError("ledger.records_missing", f"{what} A record signed now could contradict it for ever. {cure}")


def find(repo: Repository, commit: str, ledger: str, signers: Collection[str], key_tips: Collection[str]) -> Committed:
    """Describe the ledger at `commit`, or refuse if it lacks a record that it once held or that another descends from.

    A record that no current key signed is no head: once it had a child, it could never be deleted. The newest key
    records, `key_tips`, always count, since a root key may sign its own removal.
    """
    cache = _Cache(repo, ledger, signers, key_tips)
    before, blobs = _since(repo, commit, cache.read())
    if before.commit == commit:
        return before
    _require_nothing_removed(repo, commit, before.commit)
    return cache.write(_extended(before, commit, graph(repo, ledger, blobs), signers, key_tips))


def note_own(repo: Repository, parent: str, commit: str, added: Mapping[str, bytes], keys: Keys) -> None:
    """Bring the cache past a commit that only added these files, so that the next command need not ask git."""
    cache = _Cache(repo, keys.ledger, keys.current, keys.tips)
    if (before := cache.read()).commit == parent:
        signed = [
            (path, added[path], added[path + layout.SIGNATURE]) for path in added if path + layout.SIGNATURE in added
        ]
        nodes = _nodes(keys.ledger, filter(None, starmap(records.load_record, signed)))
        with suppress(UsageError):  # the next command will say what is lacking
            new = {id: node for id, node in nodes.items() if not before.holds(id)}
            cache.write(_extended(before, commit, new, keys.current, keys.tips))


def _extended(
    before: Committed, commit: str, nodes: dict[str, Node], signers: Collection[str], key_tips: Collection[str]
) -> Committed:
    trusted = [id for id, node in nodes.items() if node.signer in signers or id in key_tips]
    counted = below(nodes, trusted)
    parents = {parent for id in counted & nodes.keys() for parent in nodes[id].parents}
    for id in sorted(counted - nodes.keys()):
        if not before.holds(id):
            child = next(node.path for node in nodes.values() if id in node.parents)
            cure = "Run `ledger recover`, with `--from BRANCH` if that record came from another branch."
            raise lacking(f"{child} follows the record {id[:12]}, which this branch lacks.", cure)
    return Committed(
        commit,
        sorted({*before.heads, *trusted} - parents),
        before.held + "".join(f" {id[:_DIGITS]}" for id in nodes),
        before.keys + [node.path for node in nodes.values() if node.path.startswith(layout.KEYS)],
    )


def _since(repo: Repository, commit: str, cached: Committed) -> tuple[Committed, dict[str, str]]:
    """Return what is cached and the files added since, or nothing and every file."""
    if cached.commit == commit:
        return cached, {}
    with suppress(GitError):
        if cached.commit:
            changes = repo.differences(cached.commit, commit)
            signed = [change for change in changes if change[1].endswith((".json", layout.SIGNATURE))]
            added = {path: id for status, path, id in signed if status == "A"}
            halves = any(layout.is_record(path) and path + layout.SIGNATURE not in added for path in added) or any(
                path.endswith(layout.SIGNATURE) and path.removesuffix(layout.SIGNATURE) not in added for path in added
            )
            if len(added) == len(signed) and not halves:
                return cached, added
    return _NOTHING, repo.committed(commit)


def _require_nothing_removed(repo: Repository, commit: str, whole: str) -> None:
    """`whole` is a commit that lacked nothing, and all of whose records `commit` has."""
    git, since = repo.git, [f"^{whole}"] if whole else []
    commits = git.run("rev-list", "--full-history", commit, *since, "--", *repo.folders)
    compare = ("diff-tree", "--stdin", "-r", "-m", "--no-commit-id", "--no-renames", "--diff-filter=DMT", "-z")
    words = git.text(*compare, "--", *repo.folders, data=commits).split("\0") if commits else []
    paths = (path.removeprefix(repo.prefix) for path in words[1::2])
    removed = {
        (path, meta.split(" ")[2])
        for meta, path in zip(words[::2], paths, strict=False)
        if layout.is_record(record := path.removesuffix(layout.SIGNATURE)) and not _by_anyone(record)
    }
    present = repo.committed(commit) if removed else {}
    if suspects := {path for path, blob in removed if present.get(path) != blob}:
        from ledger.store import restore

        # An outsider's file may have come and gone, so only what `recover` would bring back counts.
        if owed := sorted(suspects & restore.plan(repo).uncommitted):
            raise lacking(f"This branch once held {owed[0]}, and it is gone or altered.")


class _Cache:
    def __init__(self, repo: Repository, ledger: str, signers: Collection[str], key_tips: Collection[str]) -> None:
        self._path = repo.state / f"heads-{ledger[:12]}.json"
        self._key = [2, repo.prefix, repo.shallow, sorted(signers), sorted(key_tips)]

    def read(self) -> Committed:
        # A wrong head would be signed into a record, and dangle for ever, so the cache begins with its own hash.
        data = files.read_or_none(self._path) or b""
        cached = json.loads(data[64:]) if data[:64] == sha256(data[64:]).encode() else {}
        return Committed(*cached["committed"]) if cached.get("key") == self._key else _NOTHING

    def write(self, committed: Committed) -> Committed:
        with suppress(OSError):
            body = json.dumps({"key": self._key, "committed": committed}).encode()
            files.replace(self._path, sha256(body).encode() + body)
        return committed
