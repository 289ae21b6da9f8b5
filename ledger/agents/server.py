"""A JSON client with one deadline for all that it does, bounded retries, and a log of what was said."""

import json
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import urlsplit

import httpx

from ledger import network
from ledger.agents.base import Ending, Job, Runtime, not_started, timed_out
from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.core.format.base import sha256
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders import exchanges, values
from ledger.core.protocols.decoders.exchanges import Exchange
from ledger.network import is_http

ATTEMPTS = 4
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 300.0
CONNECT_SECONDS = 30.0
_TEXT_KEPT = 4096


class OutOfTime(Exception):
    """The deadline passed."""


class UnusableServer(Exception):
    """The URL, the key or the proxy settings allow no request. The message never quotes them."""


class Client:
    """Each string in `omit`, such as a prompt that is already evidence, is logged as `sha256:` and its hash."""

    def __init__(
        self, base_url: str, key: str | None, seconds: float, keep: Callable[[bytes], None], omit: Iterable[str] = ()
    ) -> None:
        self._key = (key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UnusableServer("the API key holds characters that an HTTP header cannot carry")
        self._keep = keep
        self._omit = {text: f"sha256:{sha256(text.encode())}" for text in omit}
        self.allow(seconds)
        try:
            self._base = httpx.URL(base_url)
            login = {"Authorization": f"Bearer {self._key}"} if self._key else {}
            self._http = network.connect(base_url, seconds, {"Accept": "application/json"} | login)
        except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            raise UnusableServer(f"the URL, proxy or certificate settings are wrong ({type(error).__name__})") from None

    def allow(self, seconds: float) -> None:
        """Set the deadline anew."""
        self._deadline = time.monotonic() + seconds

    def close(self) -> None:
        self._http.close()

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self._left()))

    def send(
        self,
        step: str,
        method: str,
        path: str,
        body: Any = None,
        *,
        retry: bool = False,
        unless: Callable[[Exchange], bool] = lambda _: False,
    ) -> Exchange:
        """Make a request and log it, `unless` it is not worth keeping. Raises `OutOfTime`, but no HTTP error."""
        asked = Exchange(step, method, path, body)
        attempt = 1
        while True:
            exchange, retry_after = self._in_time(asked)
            wait = FIRST_WAIT_SECONDS * 2 ** (attempt - 1) if retry_after is None else retry_after
            # A wait that cannot be honoured ends the attempts; it is never cut short.
            affordable = wait <= min(LONGEST_WAIT_SECONDS, self._deadline - time.monotonic())
            if not (retry and attempt < ATTEMPTS and _may_pass(exchange) and affordable):
                if not unless(exchange):
                    self._log(exchange)
                return exchange
            self._log(replace(exchange, retry_after_ms=round(wait * 1000)))
            time.sleep(wait)
            attempt += 1

    def _log(self, exchange: Exchange) -> None:
        self._keep(exchanges.line(exchange, self._omit))

    def _left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left

    def _in_time(self, asked: Exchange) -> tuple[Exchange, float | None]:
        left = self._left()
        try:
            return network.within(left, lambda: self._request(asked, left))
        except TimeoutError:
            self._log(replace(asked, error="the time limit passed"))
            raise OutOfTime from None

    def _request(self, asked: Exchange, seconds: float) -> tuple[Exchange, float | None]:
        path, _, query = asked.path.partition("?")
        url = self._base.copy_with(path=self._base.path.rstrip("/") + path)
        try:
            with self._http.stream(
                asked.method,
                url.copy_merge_params(query) if query else url,
                content=None if asked.request is None else json.dumps(asked.request).encode(),
                headers=None if asked.request is None else {"Content-Type": "application/json"},
                timeout=httpx.Timeout(seconds + 1, connect=CONNECT_SECONDS),
            ) as response:
                data = network.read_reply(response.iter_bytes(), limits.TRACE_BYTES, self._deadline)
        except network.TooLong:
            return replace(asked, error=f"its body is over {limits.TRACE_BYTES // limits.MIB} MiB"), None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            reason = f"{type(error).__name__}: {error}".replace(self._base.host, "<host>")
            return replace(asked, error=values.brief(reason)), None
        if len(self._key) >= 8 and not response.is_success:  # servers quote a key that they refuse
            data = data.replace(self._key.encode(), b"<key>")
        try:
            content = values.parse(data)
        except ValueError:
            content = data[:_TEXT_KEPT].decode("utf-8", "replace")
        return replace(asked, status=response.status_code, response=content), _retry_after(response.headers)


def _may_pass(exchange: Exchange) -> bool:
    if exchange.status is None:  # a POST that got no response may have been acted on
        return exchange.method == "GET"
    return exchange.status in (408, 429) or exchange.status >= 500


def _retry_after(headers: httpx.Headers) -> float | None:
    value = headers.get("Retry-After", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            date = parsedate_tz(value)
            return max(0.0, mktime_tz(date) - time.time()) if date else None
        except (OverflowError, ValueError):
            return None
    return seconds if seconds >= 0 else None


class Server(Runtime):
    local = False
    url_variable: str
    key_variable: str

    @abstractmethod
    def talk(self, job: Job, url: str, key: str | None) -> None:
        """Hold the conversation, and pass its log to `job.output`."""

    def endpoint(self, base_url: str | None) -> str | None:
        """Return the URL. It comes from the operator alone, never from a prior: a key may be sent to it."""
        return base_url or os.environ.get(self.url_variable) or None

    def check(self, spec: AgentSpec, command: list[str], base_url: str | None) -> None:
        if command:
            raise UsageError(
                "agent.unsupported_setting",
                f'An agent of the kind "{spec.kind}" is a server, and runs no command. Remove what follows `--`.',
            )
        url = self.endpoint(base_url)
        if url is None:
            raise UsageError(
                "agent.incomplete", f"Say where the {spec.kind} server is, with --base-url or {self.url_variable}."
            )
        source = "--base-url" if base_url else self.url_variable
        # The URL is not quoted back, because a mistyped one may hold a key.
        if not is_http(url):
            raise UsageError(
                "agent.bad_url", f"{source} must be an http:// or https:// URL, such as http://localhost:8080."
            )
        if "@" in urlsplit(url).netloc:
            raise UsageError(
                "agent.bad_url", f"{source} holds a user name or password. Put the key in {self.key_variable}."
            )
        if spec.model is None:
            raise UsageError(
                "agent.incomplete", "Name the model, with --model or with `model` in the draft's [agent] table."
            )

    def launch(self, job: Job) -> Ending:
        try:
            self.talk(job, self.endpoint(job.base_url) or "", job.env.get(self.key_variable))
        except OutOfTime:
            return Ending(stop=timed_out(job.timeout))
        except UnusableServer as error:
            return not_started(f"No request was made, because {error}.")
        return Ending()
