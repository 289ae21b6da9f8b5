"""The log of one turn in a minimised TrueForge session."""

from ledger.core.decoders.v1 import session, transcript, values
from ledger.core.decoders.v1.reading import Call, Reading, chat_message, usage
from ledger.core.format.runtime import AgentSpec

ITERATIONS = 2  # one for the clock, one for the answer

# Any other event comes from a capability that was switched off, or from one that this version cannot audit.
_EXPECTED = ("turn.created", "turn.update", "turn.done", "model.message", "tool.response")


def read(output: bytes, spec: AgentSpec) -> Reading:
    log = transcript.read(output, spec.allowed_settings or ())
    messages, metrics = log.of_type("model.message"), log.state.get("metrics")
    reading = Reading(
        sessions=[log.session_id],
        model=values.text(log.spec, "model", "name") if log.events else None,
        usage=usage(
            values.count(metrics, "total_input_tokens"),
            values.count(metrics, "total_output_tokens"),
            values.amount(metrics, "total_cost_in_usd"),
        ),
        turns=len(messages) if log.complete else None,
        longest_turn=max((values.count(message, "usage", "output_tokens") or 0 for message in messages), default=None),
        builtin_tools=[transcript.CLOCK],
        traced=log.complete,
        calls=[Call(call.id, call.name, call.arguments, builtin=call.is_clock) for call in log.calls],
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


def _inconsistency(log: transcript.Transcript, spec: AgentSpec) -> str | None:
    """Hold the log against the plan, and the turn's summary against its events."""
    form = values.mapping(log.spec, "response_format")
    planned = session.minimal_spec(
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
