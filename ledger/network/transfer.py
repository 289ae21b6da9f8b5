"""What every HTTP client here needs: a connection, a reply of bounded size, and an end in time."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import TypeVar

import httpx

from ledger.network.urls import is_loopback

T = TypeVar("T")


class TooLong(Exception):
    """A reply passed its limit."""


def connect(url: str, seconds: float, headers: Mapping[str, str] | None = None) -> httpx.Client:
    return httpx.Client(
        timeout=seconds,
        headers={"Accept-Encoding": "identity", **(headers or {})},
        # A proxy cannot reach this machine's loopback. Naming a transport turns proxies off.
        transport=httpx.HTTPTransport() if is_loopback(url) else None,
    )


def read(chunks: Iterable[bytes], most: int, deadline: float) -> bytes:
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
