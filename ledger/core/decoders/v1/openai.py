"""The log of a request to a chat-completions endpoint."""

from ledger.core.decoders.v1 import log, values
from ledger.core.decoders.v1.reading import Call, Reading, chat_message, usage
from ledger.core.format.runtime import AgentSpec


def read(output: bytes, spec: AgentSpec) -> Reading:
    exchanges = log.read(output)
    # Every request but the last was made again, whatever the reason.
    reading = Reading(retries=[exchange.as_retry() for exchange in exchanges[:-1]])
    if not exchanges:
        reading.fail("runtime.incomplete", "runtime", "No reply from the server was recorded.")
        return reading
    reading.failure = exchanges[-1].failure()
    if reading.failure:
        return reading
    reply = exchanges[-1].response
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
        reading.calls.append(Call(values.text(call, "id"), name, arguments))
    chat_message(reading, message, choices[0].get("finish_reason"))
    if reading.calls:
        name = values.brief(reading.calls[0].name)
        reading.fail("agent.tool_not_allowed", "agent", f"The model called {name}, though it was offered no tools.")
    return reading
