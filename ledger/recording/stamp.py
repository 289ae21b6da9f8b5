"""Having an RFC 3161 authority stamp records. It is asked outside the lock, so a slow one holds up no other run."""

import logging
from dataclasses import dataclass
from typing import Any

from ledger.core.format import layout
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.records import Prior, Record, Timestamp
from ledger.core.format.result import Result
from ledger.network import tsa
from ledger.recording.writer import Writer
from ledger.storage import heads
from ledger.storage.record_store import Signed

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Stamp(Result):
    """A committed `Timestamp` record, whose token is over the record `subject`."""

    subject: str
    sha256: str
    path: str
    commit: str


@dataclass(frozen=True)
class Stamped(Result):
    """`records` counts those that this authority had not covered before. If it is 0, `stamps` is empty."""

    authority: str
    records: int
    stamps: list[Stamp]


def prepare(url: str) -> None:
    """Refuse a wrong call before anything is written."""
    tsa.check_url(url)
    tsa.require()


def after(writer: Writer, item: Signed[Any], url: str) -> None:
    """Stamp a record that is committed. Whatever goes wrong is only a warning: it must never cost a receipt."""
    try:
        # Only a prior can come here twice, from a freeze that changed nothing.
        if not (isinstance(item.record, Prior) and item.sha256 in _subjects(writer, url)):
            _stamp(writer, item, url)
    except LedgerError as error:
        log.warning("The %s is recorded without a timestamp. %s", item.record.type.lower(), error.message)
    except Exception as error:
        log.warning("The %s is recorded without a timestamp: %r", item.record.type.lower(), error)


def stamp(writer: Writer, url: str) -> Stamped:
    """Cover every committed record, reviews aside, with at most two tokens."""
    prepare(url)
    with writer.recording():
        commit = writer.place.head()
        tips = writer.heads(commit)
    nodes = heads.graph(writer.place, writer.ledger, writer.place.committed(commit))

    def below(*ids: str) -> set[str]:
        return heads.below(nodes, ids)

    bare = below(*tips) - below(*_subjects(writer, url))
    bare = {id for id in bare if id in nodes and not nodes[id].path.endswith("/timestamp.json")}
    stamps = []
    if bare:
        first = next(id for id in tips if bare & below(id))
        subject = writer.store.record(nodes[first].path, Record)
        if first == writer.ledger:  # the first record does not name its ledger, so the store does not give it
            data = writer.store.file(nodes[first].path, first)
            subject = Signed(writer.store.keys.tips[first], first, nodes[first].path, data) if data else None
        if subject is None or subject.sha256 != first:
            raise UsageError("record.missing", f"{nodes[first].path} is missing or altered. Run `ledger recover`.")
        new, done = _stamp(writer, subject, url)
        stamps.append(done)
        if bare - below(first):  # the new record has every head as a parent, so a token over it covers them all
            stamps.append(_stamp(writer, new, url)[1])
    return Stamped(_authority(writer, url), len(bare), stamps)


def _stamp(writer: Writer, item: Signed[Any], url: str) -> tuple[Signed[Timestamp], Stamp]:
    token = tsa.request(url, item.data)
    with writer.recording():
        new = writer.sign(
            Timestamp, subject=item.sha256, authority=_authority(writer, url), evidence={layout.TOKEN: token}
        )
        commit = writer.record(f"Timestamp {item.record.type.lower()} {item.sha256[:12]}", new)
    return new, Stamp(item.sha256, new.sha256, new.path, commit)


def _authority(writer: Writer, url: str) -> str:
    return writer.masker().mask_text(tsa.public_url(url))


def _subjects(writer: Writer, url: str) -> set[str]:
    """Return the records that this authority has stamped, where the token is still at hand and still counts."""
    store, authority = writer.store, _authority(writer, url)
    return {
        item.record.subject
        for item in store.dated(Timestamp)
        if item.record.authority == authority
        and any(store.file(path, id) for path, id in layout.bound_files(item.record, item.path).items())
        and writer.accepted(item)
    }
