"""What the log of a conversation shows. The persisted events are the record, not the turn's summary of itself."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ledger.core.decoders.v1 import log, values
from ledger.core.decoders.v1.log import Exchange
from ledger.core.decoders.v1.session import differences
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import Retry

CLOCK = "get_current_datetime"
ENDED = ("done", "error", "cancelled")

_IDENTIFIER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}")


@dataclass(frozen=True)
class Call:
    """`arguments` is the model's own text. `system` marks the server's own tools, as against an MCP server's."""

    id: str | None
    name: str
    arguments: str
    system: bool

    @property
    def is_clock(self) -> bool:
        """Tell whether this is a plain call of the one tool that cannot be switched off."""
        return self.system and self.name == CLOCK and "".join(self.arguments.split(" ")) in ("", "{}")


@dataclass(frozen=True)
class Response:
    call_id: str | None
    content: str


@dataclass(frozen=True)
class Transcript:
    """`failure` is None only if the session was as sent, before and after, and its one turn ended `done`.

    That says nothing of what the model did: a turn ends `done` after a call to an unknown tool, too. `complete` means
    that every page of the turn's events is here. `spec` is what was sent.
    """

    session_id: str | None
    spec: dict[str, Any]
    events: list[dict[str, Any]]
    complete: bool
    retries: list[Retry]
    failure: Failure | None

    def of_type(self, name: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event.get("type") == name]

    @property
    def calls(self) -> list[Call]:
        return [
            Call(
                values.text(call, "id"),
                values.text(call, "function", "name") or "",
                values.brief(values.at(call, "function", "arguments") or "", 1 << 30),
                values.at(call, "tool_info", "type") == "truefoundry-system",
            )
            for message in self.of_type("model.message")
            for call in values.objects(message, "tool_calls")
        ]

    @property
    def responses(self) -> list[Response]:
        return [
            Response(values.text(event, "tool_call_id"), values.text(event, "content") or "")
            for event in self.of_type("tool.response")
        ]

    @property
    def state(self) -> dict[str, Any]:
        return _state(self.events)


def identifier(exchange: Exchange) -> str | None:
    """Return the id of the session or turn that was made, if it is fit to be part of a path."""
    found = values.text(exchange.response, "data", "id")
    return found if exchange.ok and found and _IDENTIFIER.fullmatch(found) else None


def read(data: bytes, allowed: Collection[str] = ()) -> Transcript:
    """Read any bytes as the log that `client.converse` kept."""
    exchanges = log.read(data)
    final = [exchange for exchange in exchanges if exchange.retry_after_ms is None]
    steps = {exchange.step: exchange for exchange in final}
    pages = [exchange for exchange in final if exchange.step == "events"]
    events = [event for page in pages if page.ok for event in values.objects(page.response, "data")]
    complete = (
        bool(_state(events))
        and all(page.ok for page in pages)
        and not values.at(pages[-1].response, "pagination", "next_page_token")
    )
    created = steps.get("create")
    spec = values.mapping(created.request, "agent", "spec") if created else {}
    return Transcript(
        session_id=identifier(created) if created else None,
        spec=spec,
        events=events,
        complete=complete,
        retries=[exchange.as_retry() for exchange in exchanges if exchange.retry_after_ms is not None],
        failure=_before(steps, spec, allowed) or _during(steps, events, complete) or _after(steps, spec, allowed),
    )


def _state(events: list[dict[str, Any]]) -> dict[str, Any]:
    return next((values.mapping(event, "state") for event in reversed(events) if event.get("type") == "turn.done"), {})


def _before(steps: dict[str, Exchange], spec: dict[str, Any], allowed: Collection[str]) -> Failure | None:
    for step in ("create", "before"):
        if failure := _unanswered(steps, step):
            return failure
        if found := differences(spec, values.at(steps[step].response, "data"), allowed):
            if "turn" in steps:  # never call it a refusal if the prompt went out
                return _runtime("config_changed", f"The session was not as sent. {_listed(found)}")
            return _runtime(
                "config_mismatch",
                f"The server did not make the session as sent, so no prompt was sent. {_listed(found)} "
                "A field that the server adds can be listed in agent.allowed_settings.",
            )
    return None


def _during(steps: dict[str, Exchange], events: list[dict[str, Any]], complete: bool) -> Failure | None:
    if failure := _unanswered(steps, "turn"):
        return failure
    last = steps.get("state", steps["turn"])
    if failure := last.failure():
        return failure
    status = values.at(last.response, "data", "state", "status")
    if status not in ENDED:
        return _runtime("incomplete", f"The turn did not end; it was last {values.brief(status)}.")
    if failure := _unanswered(steps, "events"):
        return failure
    if not complete:
        return _runtime("incomplete", "The server did not give all of the turn's events.")
    created = [event for event in events if event.get("type") == "turn.created"]
    if len(created) != 1 or created[0].get("previous_turn_id") is not None:
        return _runtime("trace_mismatch", "The turn was not the first and only one in its session.")
    if created[0].get("input") != values.at(steps["turn"].request, "input"):
        return _runtime("trace_mismatch", "The turn's recorded input is not what was sent.")
    state = _state(events)
    if state.get("status") != status:
        return _runtime("trace_mismatch", "The turn's state and its events disagree about how it ended.")
    if status != "done":
        reason = values.brief(state.get("message") or state.get("reason"))
        return _runtime("error", f"The turn ended as {status}: {reason}")
    if state.get("required_actions"):
        return _runtime("incomplete", "The turn stopped to wait for an approval or a reply.")
    return None


def _after(steps: dict[str, Exchange], spec: dict[str, Any], allowed: Collection[str]) -> Failure | None:
    if failure := _unanswered(steps, "after"):
        return failure
    found = differences(spec, values.at(steps["after"].response, "data"), allowed)
    return _runtime("config_changed", f"The session was changed during the turn. {_listed(found)}") if found else None


def _unanswered(steps: dict[str, Exchange], step: str) -> Failure | None:
    if step not in steps:
        return _runtime("incomplete", f'The log ends before the step "{step}".')
    if steps[step].ok and step in ("create", "turn") and identifier(steps[step]) is None:
        return _runtime("bad_trace", f"The reply to {steps[step].request_line} has no usable id. Check the base URL.")
    return steps[step].failure()


def _listed(found: list[str]) -> str:
    return "; ".join(found[:10]) + (f"; and {len(found) - 10} more." if len(found) > 10 else ".")


def _runtime(code: str, message: str) -> Failure:
    return Failure(code=f"runtime.{code}", party="runtime", message=message)
