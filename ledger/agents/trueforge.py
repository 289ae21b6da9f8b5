"""Open a session, check it, run one turn, and log every page of what the server persisted."""

import contextlib
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import urlencode

from ledger.agents import schema
from ledger.agents.base import Job
from ledger.agents.server import Client, Server
from ledger.core.protocols.decoders import trueforge, values
from ledger.core.protocols.decoders.exchanges import Exchange
from ledger.core.protocols.decoders.trueforge import differences, iterations

SESSIONS = "/api/v1/sessions"
CLEAN_UP_SECONDS = 5.0
_PAGE = 100


def converse(
    base_url: str,
    key: str | None,
    spec: dict[str, Any],
    content: str | list[dict[str, Any]],
    seconds: float,
    keep: Callable[[bytes], None],
    *,
    allowed: Collection[str] = (),
    delete: bool = False,
) -> None:
    """Send `content` as the one user message, if the server resolves the session as `spec` asks.

    All that happens goes to `keep`, for `transcript.read`; text and files are logged by hash. Raises `OutOfTime`,
    `Unusable` and whatever `keep` raises. A turn is never left running. The session stays on the server, so that its
    id can be looked up, unless it was never used or `delete` is set.
    """
    sent = [content] if isinstance(content, str) else [part.get("data") or part["text"] for part in content]
    root = base_url.rstrip("/").removesuffix("/api/v1")
    with contextlib.closing(Client(root, key, seconds, keep, omit=sent)) as client:
        conversation = _Conversation(client, spec, allowed)
        try:
            if conversation.open():
                conversation.take_turn(content)
        finally:
            conversation.close(delete)


class _Conversation:
    def __init__(self, client: Client, spec: dict[str, Any], allowed: Collection[str]) -> None:
        self._client = client
        self._spec = spec
        self._allowed = allowed
        self._session: str | None = None
        self._turn: str | None = None
        self._prompted = False
        self._running = False

    def open(self) -> bool:
        created = self._client.send("create", "POST", SESSIONS, {"agent": {"spec": self._spec}}, retry=True)
        if (name := trueforge.identifier(created)) is None:
            return False
        self._session = f"{SESSIONS}/{name}"
        # The reply to a creation could be an echo. What is stored is what will run.
        return self._as_sent(created) and self._as_sent(self._client.send("before", "GET", self._session, retry=True))

    def take_turn(self, content: str | list[dict[str, Any]]) -> None:
        self._prompted = self._running = True
        message = {"input": [{"type": "user.message", "content": content}], "stream": False}
        state = self._client.send("turn", "POST", f"{self._session}/turns", message)
        if (name := trueforge.identifier(state)) is None:
            return
        self._turn = f"{self._session}/turns/{name}"
        wait = 0.02
        while _status(state) == "running":
            self._client.pause(wait)
            wait = min(wait * 1.5, 2.0)
            state = self._client.send("state", "GET", self._turn, retry=True, unless=lambda e: _status(e) == "running")
        if _status(state) in trueforge.ENDED:
            self._running = False
            self._fetch_events()
            self._client.send("after", "GET", str(self._session), retry=True)

    def close(self, delete: bool) -> None:
        if self._session is None:
            return
        # Each step is tried even if the log is full or the one before it failed.
        if self._running:
            self._try(lambda: self._client.send("cancel", "POST", f"{self._session}/cancel", {}))
            if self._turn:
                self._try(self._fetch_events)
        if delete or not self._prompted:
            self._try(lambda: self._client.send("delete", "DELETE", str(self._session)))

    def _try(self, step: Callable[[], object]) -> None:
        self._client.allow(CLEAN_UP_SECONDS)
        with contextlib.suppress(Exception):
            step()

    def _as_sent(self, exchange: Exchange) -> bool:
        return exchange.ok and not differences(self._spec, values.at(exchange.response, "data"), self._allowed)

    def _fetch_events(self) -> None:
        query: dict[str, Any] = {"limit": _PAGE}
        seen = set()
        while True:
            page = self._client.send("events", "GET", f"{self._turn}/events?{urlencode(query)}", retry=True)
            token = values.text(page.response, "pagination", "next_page_token")
            if not page.ok or not token or token in seen:
                return
            seen.add(token)
            query["page_token"] = token.encode("utf-8", "replace")


def _status(exchange: Exchange) -> str | None:
    return values.text(exchange.response, "data", "state", "status") if exchange.ok else None


class TrueForge(Server):
    url_variable = "TRUEFORGE_BASE_URL"
    key_variable = "TRUEFORGE_API_KEY"
    model_may_be_path = False  # it is a name, which `verify` compares

    def talk(self, job: Job, url: str, key: str | None) -> None:
        spec = trueforge.minimal_spec(
            str(job.spec.model),
            iteration_limit=iterations(job.spec),
            response_format=schema.response_format(job.schema),
            max_tokens=job.spec.max_tokens,
            temperature=job.spec.temperature,
        )
        allowed = job.spec.allowed_settings or ()
        converse(url, key, spec, job.prompt.decode(), job.timeout, job.output, allowed=allowed)


RUNTIME = TrueForge()
