"""Ask an RFC 3161 authority for a token. It is sent a SHA-256 hash and a nonce, and nothing else."""

import time
from urllib.parse import urlsplit

import httpx

from ledger.core.format import rfc3161
from ledger.core.format.errors import RecordingError, UsageError
from ledger.network import transfer
from ledger.network.urls import is_http

_HEADERS = {"Content-Type": "application/timestamp-query", "Accept": "application/timestamp-reply"}


def require() -> None:
    if not rfc3161.available():
        raise UsageError("timestamp.extra_missing", f"Timestamps need an optional extra: {rfc3161.INSTALL}")


def check_url(url: str) -> None:
    if not is_http(url):
        raise UsageError(
            "timestamp.bad_url", "The timestamp authority must be a URL that starts with http:// or https://."
        )


def public_url(url: str) -> str:
    """Return the URL as it may be recorded or shown: without the credentials and query that paid services use."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def request(url: str, message: bytes, timeout: float = 10) -> bytes:
    """Return a response over `message`, byte for byte, within `timeout` seconds. `verify` will not call it invalid."""
    require()
    check_url(url)
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    query = TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()
    try:
        reply = transfer.within(timeout, lambda: _post(url, query.as_bytes(), timeout))
    except RecordingError:
        raise
    except transfer.TooLong:
        raise _unavailable(url, f"its reply is larger than {rfc3161.TOKEN_BYTES // 1024} KiB") from None
    except (TimeoutError, httpx.TimeoutException):
        raise _unavailable(url, f"it did not answer in {timeout:g} s") from None
    except Exception as error:  # bad proxy and certificate settings raise many kinds, and none may cost a receipt
        why = ascii(str(error) or type(error).__name__)[1:-1][:200]
        raise _unavailable(url, f"it cannot be reached ({why})") from None
    try:
        token = rfc3161.read(reply, message)
    except (rfc3161.BadToken, rfc3161.Unsupported) as error:
        raise _unavailable(url, f"its reply is unusable, because {error}") from None
    if token.nonce != query.nonce:
        raise _unavailable(url, "its reply answers another request (the nonce differs)")
    return reply


def _post(url: str, body: bytes, timeout: float) -> bytes:
    deadline = time.monotonic() + timeout
    with transfer.connect(url, timeout, _HEADERS) as client, client.stream("POST", url, content=body) as response:
        if response.status_code != 200:
            moved = " (redirects are not followed)" if 300 <= response.status_code < 400 else ""
            raise _unavailable(url, f"it answered HTTP {response.status_code}{moved}")
        return transfer.read(response.iter_raw(), rfc3161.TOKEN_BYTES, deadline)


def _unavailable(url: str, why: str) -> RecordingError:
    return RecordingError(
        "timestamp.unavailable", f"No timestamp from {public_url(url)}: {why}. Try again later with `ledger stamp`."
    )
