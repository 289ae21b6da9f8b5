"""The heads of the committed ledger: the records that a new one takes as its parents.

A cache in the git directory holds the heads of one commit, and only records added since are read. It can be deleted
at any time.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ledger.core.format import layout, records, sshsig
from ledger.core.format.base import sha256
from ledger.core.format.graph import ancestry
from ledger.storage import files
from ledger.storage.git import GitError
from ledger.storage.place import Place


class Node(NamedTuple):
    path: str
    signer: str
    parents: list[str]


Read = Callable[[list[str]], Iterable[bytes | None]]


def graph(place: Place, ledger: str, blobs: dict[str, str], read: Read | None = None) -> dict[str, Node]:
    """Read the links of this ledger's records among `blobs`. Signatures are not checked."""
    paths = [path for path in blobs if layout.is_record(path) and not path.endswith("/review.json")]
    nodes = {}
    for path, data in zip(paths, (read or place.git.blobs)([blobs[path] for path in paths]), strict=True):
        with suppress(ValueError, KeyError, TypeError):  # not a record; `verify` says so
            fields = records.load(data or b"")
            id = sha256(data or b"")
            if ledger in (id, fields["ledger"]) and _belongs_at(path, id, fields) and path + layout.SIGNATURE in blobs:
                nodes[id] = Node(path, fields["signer"], [str(parent) for parent in fields["parents"]])
    return nodes


def below(nodes: dict[str, Node], ids: Iterable[str]) -> set[str]:
    """Return `ids` and all that they descend from."""
    return ancestry(ids, lambda id: nodes[id].parents if id in nodes else ())


def _belongs_at(path: str, id: str, fields: dict[str, Any]) -> bool:
    """A copy of a record that was planted elsewhere must not hide the real one."""
    if fields["type"] == "Start":
        return path == layout.start_path(fields["run"])
    return path.endswith(f"/{id[:12]}/{str(fields['type']).lower()}.json")


def find(place: Place, commit: str, ledger: str, signers: Collection[str], key_tips: Collection[str]) -> list[str]:
    """Return the heads at `commit`.

    A record that no current key signed is passed over: once it had a child, it could never be deleted. The newest
    key records, `key_tips`, always count, since a root key may sign its own removal.
    """
    cache = place.state / f"heads-{ledger[:12]}.json"
    key = [place.prefix, sorted(signers), sorted(key_tips)]
    known, blobs = _since_cache(place, commit, files.read_or_none(cache), key)
    read = _reader(place, list(blobs.values()))
    nodes = graph(place, ledger, blobs, read)
    children = Counter(parent for node in nodes.values() for parent in node.parents)
    heads = set()
    tips = [id for id in nodes if not children[id]]
    while tips:
        allowed = [id for id in tips if nodes[id].signer in signers or id in key_tips]
        wanted = {id: blobs.get(nodes[id].path + layout.SIGNATURE) for id in allowed}
        pairs = {id: (blobs[nodes[id].path], signature) for id, signature in wanted.items() if signature}
        data = list(read([blob for pair in pairs.values() for blob in pair]))
        for id, record, signature in zip(pairs, data[::2], data[1::2], strict=True):
            with suppress(sshsig.SignatureError):
                sshsig.verify(record or b"", signature or b"", nodes[id].signer)
                heads.add(id)
        freed = [parent for id in tips if id not in heads for parent in nodes[id].parents]
        children.subtract(freed)
        tips = [id for id in set(freed) if id in nodes and not children[id]]
    found = sorted(heads.union(id for id in known if not children[id]))
    with suppress(OSError):
        body = json.dumps({"key": key, "commit": commit, "heads": found}).encode()
        files.replace(cache, sha256(body).encode() + body)
    return found


def _reader(place: Place, ids: list[str]) -> Read:
    """The few records of the usual case are read with one git process."""
    if len(ids) > 16:
        return place.git.blobs
    known = dict(zip(ids, place.git.blobs(ids), strict=True))
    return lambda wanted: [known[id] for id in wanted]


def _since_cache(place: Place, commit: str, cache: bytes | None, key: object) -> tuple[list[str], dict[str, str]]:
    """Return the cached heads and the files added since, or no heads and every file."""
    # A wrong head would be signed into a record, and dangle for ever, so the cache begins with its own hash.
    cached = json.loads(cache[64:]) if cache and cache[:64] == sha256(cache[64:]).encode() else {}
    with suppress(GitError):
        if cached.get("key") == key:
            changes = place.differences(cached["commit"], commit)
            signed = [change for change in changes if layout.is_record(change[1].removesuffix(layout.SIGNATURE))]
            if all(status == "A" for status, _, _ in signed):
                return list(cached["heads"]), {path: id for _, path, id in signed}
    return [], place.committed(commit)
