"""One turn in a minimised TrueForge session: the session that is asked for, and what the conversation's log shows.

TrueForge turns an omitted capability on and drops an unknown key in silence, so only what comes back counts. The
persisted events are the record, not the turn's summary of itself.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentSpec, Retry
from ledger.core.protocols.decoders import exchanges, values
from ledger.core.protocols.decoders.exchanges import Exchange
from ledger.core.protocols.decoders.trace import Decoded, Output, Trace, TracedCall, chat_message, conclude, usage

_OFF = {"enabled": False}
_ABSENT: Any = object()

# Sent by name, though a server from before the capability drops it.
_NEWER = frozenset({"config.web_search"})
# Fields that are not sent, and that do nothing while they are null or empty.
_IDLE_IF_EMPTY = frozenset(
    {
        "instructions",
        "mcp_servers",
        "messages",
        "model.params",
        "response_format",
        "response_format.json_schema.description",
        "skills",
        "config.sandbox.environment_name",
    }
)
# These tune compaction, which is compared and must be off.
_IDLE = frozenset(f"config.context_management.compaction.{name}" for name in ("trigger", "compaction_threshold_tokens"))


CLOCK = "get_current_datetime"
ENDED = ("done", "error", "cancelled")

_IDENTIFIER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}")


ITERATIONS = 2  # one for the clock, one for the answer

# Any other event comes from a capability that was switched off, or from one that this version cannot audit.
_EXPECTED = ("turn.created", "turn.update", "turn.done", "model.message", "tool.response")


def minimal_spec(
    model: str,
    instructions: str | None = None,
    *,
    iteration_limit: int = 2,
    sandbox: bool = False,
    response_format: dict[str, Any] | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> dict[str, Any]:
    """Return an agent spec with every optional capability switched off by name."""
    params = _present({"max_tokens": max_tokens, "temperature": temperature})
    return _present(
        {
            "model": _present({"name": model, "params": params or None}),
            "instructions": instructions,
            "response_format": response_format,
            "config": {
                "iteration_limit": iteration_limit,
                "sandbox": {"enabled": sandbox, "file_downloads": False},
                "dynamic_sub_agents": dict(_OFF),
                "context_management": {"compaction": dict(_OFF), "large_tool_response": dict(_OFF)},
                "generative_ui": dict(_OFF),
                "ask_user_questions": dict(_OFF),
                "web_search": dict(_OFF),
            },
        }
    )


def differences(sent: Any, session: Any, allowed: Collection[str] = ()) -> list[str]:
    """Describe each field in which a session, as the server returned it, is not the spec that was sent.

    Key order and the spelling of numbers do not count. `allowed` holds dotted names of fields that a server may add;
    it never excuses a change to a field that every server knows.
    """
    kind, resolved = values.at(session, "agent", "type"), values.at(session, "agent", "spec")
    if kind != "inline" or not isinstance(resolved, dict):
        return [f"agent: sent an inline spec, got {_show(values.at(session, 'agent'))}"]
    return list(_compare("", sent, resolved, allowed))


def _compare(path: str, sent: Any, got: Any, allowed: Collection[str]) -> Iterator[str]:
    if path in _NEWER and (got is _ABSENT or path in allowed):
        return
    if sent is _ABSENT and (path in allowed or _is_off(path, got)):
        return
    if isinstance(sent, dict) and isinstance(got, dict):
        for key in sorted(sent.keys() | got.keys()):
            below = f"{path}.{key}" if path else key
            yield from _compare(below, sent.get(key, _ABSENT), got.get(key, _ABSENT), allowed)
    elif isinstance(sent, list) and isinstance(got, list) and len(sent) == len(got):
        for index, (one, other) in enumerate(zip(sent, got, strict=True)):
            yield from _compare(f"{path}[{index}]", one, other, allowed)
    elif sent != got or isinstance(sent, bool) != isinstance(got, bool):
        yield f"{values.brief(path)}: sent {_show(sent)}, got {_show(got)}"


def _is_off(path: str, value: Any) -> bool:
    if path in _IDLE or (path in _IDLE_IF_EMPTY and value in (None, "", [], {})):
        return True
    return path.startswith("config.") and value == _OFF and value["enabled"] is False


def _show(value: Any) -> str:
    return "nothing" if value is _ABSENT else values.brief([value], 100)[1:].removesuffix("]")


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class ToolUse:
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
class ToolResponse:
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
    def calls(self) -> list[ToolUse]:
        return [
            ToolUse(
                values.text(call, "id"),
                values.text(call, "function", "name") or "",
                values.brief(values.at(call, "function", "arguments") or "", 1 << 30),
                values.at(call, "tool_info", "type") == "truefoundry-system",
            )
            for message in self.of_type("model.message")
            for call in values.objects(message, "tool_calls")
        ]

    @property
    def responses(self) -> list[ToolResponse]:
        return [
            ToolResponse(values.text(event, "tool_call_id"), values.text(event, "content") or "")
            for event in self.of_type("tool.response")
        ]

    @property
    def state(self) -> dict[str, Any]:
        return _state(self.events)


def identifier(exchange: Exchange) -> str | None:
    """Return the id of the session or turn that was made, if it is fit to be part of a path."""
    found = values.text(exchange.response, "data", "id")
    return found if exchange.ok and found and _IDENTIFIER.fullmatch(found) else None


def read_transcript(data: bytes, allowed: Collection[str] = ()) -> Transcript:
    """Read any bytes as the log that `client.converse` kept."""
    logged = exchanges.read(data)
    final = [exchange for exchange in logged if exchange.retry_after_ms is None]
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
        retries=[exchange.as_retry() for exchange in logged if exchange.retry_after_ms is not None],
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


def _read(output: bytes, spec: AgentSpec) -> Trace:
    log = read_transcript(output, spec.allowed_settings or ())
    messages, metrics = log.of_type("model.message"), log.state.get("metrics")
    reading = Trace(
        sessions=[log.session_id],
        model=values.text(log.spec, "model", "name") if log.events else None,
        usage=usage(
            values.count(metrics, "total_input_tokens"),
            values.count(metrics, "total_output_tokens"),
            values.amount(metrics, "total_cost_in_usd"),
        ),
        turns=len(messages) if log.complete else None,
        longest_turn=max((values.count(message, "usage", "output_tokens") or 0 for message in messages), default=None),
        builtin_tools=[CLOCK],
        traced=log.complete,
        calls=[TracedCall(call.id, call.name, call.arguments, builtin=call.is_clock) for call in log.calls],
        responses=[response.call_id for response in log.responses],
        retries=log.retries,
    )
    last = messages[-1] if messages else {}
    # The server calls it an error of its own when the model runs out of tokens or of iterations.
    if log.failure is None or log.failure.code == "runtime.error":
        chat_message(reading, last, last.get("finish_reason"))
        if log.state.get("status") == "error" and last.get("tool_calls") and len(messages) >= iterations(spec):
            reading.fail("agent.turn_limit", "agent", f"The model had not answered after {len(messages)} responses.")
    reading.failure = reading.failure or log.failure
    if problem := _inconsistency(log, spec):
        reading.fail("runtime.trace_mismatch", "runtime", problem)
    return reading


def iterations(spec: AgentSpec) -> int:
    return spec.max_turns or ITERATIONS


def _inconsistency(log: Transcript, spec: AgentSpec) -> str | None:
    """Hold the log against the plan, and the turn's summary against its events."""
    form = values.mapping(log.spec, "response_format")
    planned = minimal_spec(
        spec.model or "",
        iteration_limit=iterations(spec),
        response_format=form,
        max_tokens=spec.max_tokens,
        temperature=spec.temperature,
    )
    if log.spec != planned or form.get("type") != "json_schema":
        return "The session in the trace is not the one that the run's settings call for."
    if other := [event.get("type") for event in log.events if event.get("type") not in _EXPECTED]:
        return f"The turn has an event that a minimised session does not give: {values.brief(other[0])}."
    messages = log.of_type("model.message")
    if len(messages) > iterations(spec):
        return f"The server allowed {len(messages)} model responses under a limit of {iterations(spec)}."
    if values.at(log.state, "output", "content") != (messages[-1].get("content") if messages else None):
        return "The turn's output is not the last message among its events."
    if len(log.responses) < len(log.calls):
        return "A tool call has no response among the turn's events."
    return None


def decode(output: Output) -> Decoded:
    spec = output.plan.spec
    offered = spec.model_copy(update={"allowed_tools": spec.allowed_tools or []})  # a server is offered no tools
    return conclude(replace(output, plan=output.plan.model_copy(update={"spec": offered})), _read(output.data, spec))
