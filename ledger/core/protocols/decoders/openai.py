"""The log of a request to a chat-completions endpoint."""

import re
from dataclasses import replace
from typing import Any

from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import Usage
from ledger.core.protocols.decoders import exchanges, trace, values
from ledger.core.protocols.decoders.trace import Decoded, Output, Trace, TracedCall, chat_message, usage
from ledger.core.protocols.prompt import build

# A server may drop most of a prompt, and only `usage` shows it.
# Tokenizers split text into words and numbers first, so each of these costs a token or more. Other scripts have no
# spaces to go by, and 32 bytes of them are ten characters or more.
_TOKEN = re.compile(rb"[A-Za-z]+|[0-9]+|[\x80-\xff]{32}")
_MARGIN = 1024  # tokens, for a tokenizer that joins words
_MOST_CHARACTERS = 6.5  # to a token, once runs of white space and of one mark count as one
_BYTES_PER_TOKEN = 5  # code and prose usually have 3 to 4.5
# A context is nearly always a power of two. Ollama cuts a prompt to that, or to half of it and a few tokens more.
_AT_A_LIMIT = frozenset(2**power + more for power in range(11, 22) for more in range(-1, 5))


def _read(output: bytes) -> Trace:
    logged = exchanges.read(output)
    # Every request but the last was made again, whatever the reason.
    reading = Trace(retries=[exchange.as_retry() for exchange in logged[:-1]])
    if not logged:
        reading.fail("runtime.incomplete", "runtime", "No reply from the server was recorded.")
        return reading
    reading.failure = logged[-1].failure()
    if reading.failure:
        return reading
    reply = logged[-1].response
    reading.sessions = [values.text(reply, "id")]
    reading.model = values.text(reply, "model")
    reading.longest_turn = values.count(reply, "usage", "completion_tokens")
    reading.usage = usage(values.count(reply, "usage", "prompt_tokens"), reading.longest_turn)
    choices = values.objects(reply, "choices")
    # A gateway that has already sent its status reports an error in the body.
    for part in (reply, *choices):
        if values.at(part, "error") or values.at(part, "finish_reason") in ("error", "abort"):
            reading.fail("runtime.error", "runtime", f"The server reported an error: {values.complaint(part)}")
    if len(choices) != 1 or not values.mapping(choices[0], "message"):
        found = values.brief(reply, 100)
        reading.fail("runtime.bad_trace", "runtime", f"The reply is not one chat completion: {found}")
        return reading
    message = choices[0]["message"]
    reading.traced, reading.turns = True, 1
    asked = values.objects(message, "tool_calls")
    if message.get("function_call"):
        asked.append({"function": message["function_call"]})
    for call in asked:
        name, arguments = values.text(call, "function", "name") or "", values.at(call, "function", "arguments")
        reading.calls.append(TracedCall(values.text(call, "id"), name, arguments))
    chat_message(reading, message, choices[0].get("finish_reason"))
    if reading.calls:
        name = values.brief(reading.calls[0].name)
        reading.fail("agent.tool_not_allowed", "agent", f"The model called {name}, though it was offered no tools.")
    return reading


def decode(output: Output) -> Decoded:
    reading = _read(output.data)  # it fails any tool call, since a server is offered no tools
    if output.switches.knows_gateways and (logged := exchanges.read(output.data)):
        _read_gateway(reading, logged[-1].response)
    if not (reading.traced and output.switches.checks_prompt_tokens):  # untraced, there is no completion
        return trace.conclude(output, reading)
    # Without the known cases, which a bundle lacks.
    prompt, counted = (
        build(replace(output.frozen, case_ids=(), cases=())),
        _prompt_tokens(exchanges.read(output.data)[-1]),
    )
    fewest, size = sum(1 for _ in _TOKEN.finditer(prompt)) - _MARGIN, len(prompt)
    if output.switches.knows_gateways:
        plain = re.sub(r"(\W)\1+", r"\1", re.sub(r"\s+", " ", prompt.decode()))
        # Deep indentation costs few tokens, and must not put a whole prompt in doubt.
        fewest, size = max(fewest, int(len(plain) / _MOST_CHARACTERS)), len(plain.encode())
    if 0 < counted < fewest:
        message = (
            f"The server counted {counted:,} tokens in a prompt that has at least {fewest:,}, so the model saw only a "
            "part of it. Give the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), or scan with --parts."
        )
        reading.failure = Failure(code="runtime.prompt_truncated", party="runtime", message=message)
    in_doubt = counted * _BYTES_PER_TOKEN < size or (output.switches.knows_gateways and counted in _AT_A_LIMIT)
    return trace.conclude(output, reading, ["whole_prompt"] if in_doubt else [])


def _read_gateway(reading: Trace, reply: Any) -> None:
    if (cost := values.amount(reply, "usage", "cost")) is not None:
        reading.usage = (reading.usage or Usage()).model_copy(update={"cost_usd": cost})
    if reading.failure and reading.failure.code in ("runtime.http_error", "runtime.error"):
        said = f"{values.at(reply, 'error', 'code')} {values.complaint(reply)}"
        if re.search(r"content_filter|content_policy|flagged by|requires moderation", said):
            reading.failure = trace.refusal(values.complaint(reply))
        elif re.search(r"(?i)context.length|context.(?:window|size)|prompt is too long", said):
            reading.failure = trace.CONTEXT_EXCEEDED


def _prompt_tokens(reply: exchanges.Exchange) -> int:
    """Return 0 if the server does not say. A count below that of the cached tokens has left those out."""
    counted = values.count(reply.response, "usage", "prompt_tokens") or 0
    cached = values.count(reply.response, "usage", "prompt_tokens_details", "cached_tokens") or 0
    return counted + cached if cached > counted else counted
