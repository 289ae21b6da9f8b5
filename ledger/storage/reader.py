"""Reading records from the work tree and from git, with the verifier's own loader.

A record that comes from here is signed by its `signer`, well-formed and in its place. Whether that key may sign is
for the caller to ask.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ledger.core.format import layout, limits
from ledger.core.format.records import Genesis, KeyChange
from ledger.core.verifier import entries, keys
from ledger.core.verifier.entries import Loaded
from ledger.storage import files
from ledger.storage.git import Git


def load(path: str, data: bytes | None, signature: bytes | None) -> Loaded | None:
    """Where a record of an unknown format belongs cannot be told, so it is taken wherever it lies."""
    try:
        item = entries.load(path, data or b"", signature)
    except entries.Invalid:
        return None
    return item if item.record is None or layout.place(item.record, item.entry.sha256) == path else None


def on_disk(root: Path, path: str) -> tuple[bytes | None, bytes | None]:
    """Return a record's bytes and its signature's."""
    signature = files.read_or_none(root / (path + layout.SIGNATURE), limits.SIGNATURE_BYTES)
    return files.read_or_none(root / path), signature


def committed(git: Git, blobs: Mapping[str, str]) -> Iterator[Loaded]:
    """Yield the records, of unknown types too, among `blobs`, which maps paths to git's ids."""
    paths = [path for path in blobs if path + layout.SIGNATURE in blobs and not layout.is_draft(path)]
    contents = git.blobs([blobs[name] for path in paths for name in (path, path + layout.SIGNATURE)])
    for path, data, signature in zip(paths, contents, contents, strict=True):
        if item := load(path, data, signature):
            yield item


def resolve_keys(ledger: str, found: Iterable[Loaded]) -> keys.Keys:
    """Work out who may sign, from records among which is the ledger's first."""
    records = {item.entry.sha256: item.record for item in found}
    genesis = records[ledger]
    assert isinstance(genesis, Genesis)
    changes = {id: it for id, it in records.items() if isinstance(it, KeyChange) and it.ledger == ledger}
    return keys.resolve(ledger, genesis, changes)
