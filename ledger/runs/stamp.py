"""Ask an RFC 3161 authority for a token. It is sent a SHA-256 hash and a nonce, and nothing else."""

import logging
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx

from ledger import network
from ledger.core.errors import LedgerError, RecordingError, UsageError
from ledger.core.format import layout
from ledger.core.format.base import Record, Result
from ledger.core.format.records import Prior, Timestamp
from ledger.core.verify import timestamps
from ledger.options import check_timestamp
from ledger.store import heads
from ledger.store.records import Signed
from ledger.store.writer import Writer

_HEADERS = {"Content-Type": "application/timestamp-query", "Accept": "application/timestamp-reply"}


log = logging.getLogger("ledger")


def public_url(url: str) -> str:
    """Return the URL as it may be recorded or shown: without the credentials and query that paid services use."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def request_token(url: str, message: bytes, timeout: float = 10) -> bytes:
    """Return a response over `message`, byte for byte, within `timeout` seconds. `verify` will not call it invalid."""
    check_timestamp(url)
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    query = TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()
    try:
        reply = network.within(timeout, lambda: _post(url, query.as_bytes(), timeout))
    except RecordingError:
        raise
    except network.TooLong:
        raise _unavailable(url, f"its reply is larger than {timestamps.TOKEN_BYTES // 1024} KiB") from None
    except (TimeoutError, httpx.TimeoutException):
        raise _unavailable(url, f"it did not answer in {timeout:g} s") from None
    except Exception as error:  # bad proxy and certificate settings raise many kinds, and none may cost a receipt
        why = ascii(str(error) or type(error).__name__)[1:-1][:200]
        raise _unavailable(url, f"it cannot be reached ({why})") from None
    try:
        token = timestamps.read_token(reply, message)
    except (timestamps.BadToken, timestamps.Unsupported) as error:
        raise _unavailable(url, f"its reply is unusable, because {error}") from None
    if token.nonce != query.nonce:
        raise _unavailable(url, "its reply answers another request (the nonce differs)")
    return reply


def _post(url: str, body: bytes, timeout: float) -> bytes:
    deadline = time.monotonic() + timeout
    with network.connect(url, timeout, _HEADERS) as client, client.stream("POST", url, content=body) as response:
        if response.status_code != 200:
            moved = " (redirects are not followed)" if 300 <= response.status_code < 400 else ""
            raise _unavailable(url, f"it answered HTTP {response.status_code}{moved}")
        return network.read_reply(response.iter_raw(), timestamps.TOKEN_BYTES, deadline)


def _unavailable(url: str, why: str) -> RecordingError:
    return RecordingError(
        "timestamp.unavailable", f"No timestamp from {public_url(url)}: {why}. Try again later with `ledger stamp`."
    )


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
    check_timestamp(url)
    with writer.recording():
        commit = writer.repo.head()
        tips = writer.heads(commit)
    nodes = heads.graph(writer.repo, writer.ledger, writer.repo.committed(commit))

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
    token = request_token(url, item.data)
    with writer.recording():
        new = writer.sign(
            Timestamp, subject=item.sha256, authority=_authority(writer, url), evidence={layout.TOKEN: token}
        )
        commit = writer.record(f"Timestamp {item.record.type.lower()} {item.sha256[:12]}", new)
    return new, Stamp(item.sha256, new.sha256, new.path, commit)


def _authority(writer: Writer, url: str) -> str:
    return writer.masker().mask_text(public_url(url))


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
