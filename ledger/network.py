"""HTTP clients: for agents' servers, transparency logs and timestamp authorities."""

import ipaddress
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

T = TypeVar("T")


def is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return sound and url.isprintable() and " " not in url


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class TooLong(Exception):
    """A reply passed its limit."""


def connect(url: str, seconds: float, headers: Mapping[str, str] | None = None) -> httpx.Client:
    return httpx.Client(
        timeout=seconds,
        headers={"Accept-Encoding": "identity", **(headers or {})},
        # A proxy cannot reach this machine's loopback. Naming a transport turns proxies off.
        transport=httpx.HTTPTransport() if is_loopback(url) else None,
    )


def read_reply(chunks: Iterable[bytes], most: int, deadline: float) -> bytes:
    """Raises `TooLong`, or `TimeoutError` once `time.monotonic` passes the deadline."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > most:
            raise TooLong
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)


def within(seconds: float, work: Callable[[], T]) -> T:
    """Raises `TimeoutError`. httpx limits each read, but neither a name look-up nor headers that trickle in."""
    result: Future[T] = Future()

    def settle() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return result.result(seconds)
