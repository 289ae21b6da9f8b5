"""Ask an RFC 3161 authority for a token. It is sent a SHA-256 hash and a nonce, and nothing else."""

import re
import threading
import time
from urllib.parse import urlsplit

from ledger.core.format import rfc3161
from ledger.core.format.errors import RecordingError, UsageError
from ledger.network.urls import is_http

_HEADERS = {
    "Content-Type": "application/timestamp-query",
    "Accept": "application/timestamp-reply",
    "Accept-Encoding": "identity",
}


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
    # httpx limits each read, but neither a name look-up nor a reply that trickles in, so a thread is left to those.
    outcome: list[bytes | str] = []
    body = query.as_bytes()
    worker = threading.Thread(target=lambda: outcome.append(_post(url, body, timeout)), daemon=True)
    worker.start()
    worker.join(timeout)
    reply = outcome[0] if outcome else _late(timeout)
    if isinstance(reply, str):
        raise _unavailable(url, reply)
    try:
        token = rfc3161.read(reply, message)
    except (rfc3161.BadToken, rfc3161.Unsupported) as error:
        raise _unavailable(url, f"its reply is unusable, because {error}") from None
    if token.nonce != query.nonce:
        raise _unavailable(url, "its reply answers another request (the nonce differs)")
    return reply


def _post(url: str, body: bytes, timeout: float) -> bytes | str:
    """Return the reply, or why there is none."""
    import httpx

    deadline = time.monotonic() + timeout
    local = re.fullmatch(r"localhost|::1|127(\.[0-9]+){3}", urlsplit(url).hostname or "")  # never through a proxy
    try:
        with (
            httpx.Client(timeout=timeout, trust_env=not local) as client,
            client.stream("POST", url, content=body, headers=_HEADERS) as response,
        ):
            if response.status_code != 200:
                moved = " (redirects are not followed)" if 300 <= response.status_code < 400 else ""
                return f"it answered HTTP {response.status_code}{moved}"
            reply = b""
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) > rfc3161.TOKEN_BYTES:
                    return f"its reply is larger than {rfc3161.TOKEN_BYTES // 1024} KiB"
                if time.monotonic() > deadline:
                    return _late(timeout)
            return reply
    except httpx.TimeoutException:
        return _late(timeout)
    except Exception as error:  # bad proxy and certificate settings raise many kinds, and none may cost a receipt
        return f"it cannot be reached ({ascii(str(error) or type(error).__name__)[1:-1][:200]})"


def _late(timeout: float) -> str:
    return f"it did not answer in {timeout:g} s"


def _unavailable(url: str, why: str) -> RecordingError:
    return RecordingError(
        "timestamp.unavailable", f"No timestamp from {public_url(url)}: {why}. Try again later with `ledger stamp`."
    )
