"""One request to any chat-completions endpoint."""

import contextlib
from typing import Any

from ledger.agents import schema
from ledger.agents.base import Job
from ledger.agents.reading import Call, Reading, chat_message, usage
from ledger.format.runtime import AgentSpec
from ledger.wire import log, values

PATH = "/chat/completions"


def talk(job: Job, url: str) -> None:
    from ledger.wire.client import Client

    prompt = job.prompt.decode()
    request: dict[str, Any] = {
        "model": job.spec.model,
        "messages": [{"role": "user", "content": prompt}],
        "response_format": schema.response_format(job.schema),
        "stream": False,
    }
    request |= job.spec.model_dump(include={"max_tokens", "temperature"}, exclude_none=True)
    root, mark, query = url.partition("?")
    url = root.rstrip("/").removesuffix(PATH) + mark + query
    with contextlib.closing(Client(url, job.env.get("OPENAI_API_KEY"), job.timeout, job.output, [prompt])) as client:
        reply = client.send("complete", "POST", PATH, request, retry=True)
        # OpenAI's reasoning models want another name, which some other servers would ignore in silence.
        if reply.status == 400 and "max_tokens" in request and _wants_new_name(reply):
            request["max_completion_tokens"] = request.pop("max_tokens")
            client.send("complete", "POST", PATH, request, retry=True)


def _wants_new_name(reply: log.Exchange) -> bool:
    return "max_completion_tokens" in values.complaint(reply.response)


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
