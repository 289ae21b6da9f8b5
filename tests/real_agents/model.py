"""A scripted model that speaks Anthropic's Messages, OpenAI's Responses and Google's generateContent."""

import json
from dataclasses import dataclass, field

from tests.loopback import Server

TOKENS_IN, TOKENS_OUT, TOKENS_THOUGHT = 100, 20, 500


@dataclass
class Turn:
    """One response. `stop` is in the protocol's own words. Text for `arguments` makes a free-form call."""

    text: str | None = None
    tool: str | None = None
    arguments: dict | str = field(default_factory=dict)
    stop: str | None = None
    status: int = 200
    namespace: str | None = None
    before: list = field(default_factory=list)  # other calls in the same response, for Anthropic's protocol


class Model(Server):
    """`script` holds a `Turn` for each request, or a function from the request's body to one. The last repeats."""

    def __init__(self):
        super().__init__()
        self.script = [Turn("No script was given.")]
        self.beside = []  # the turns of a sub-agent of Codex, which runs at the same time
        self.asked = []  # the bodies of the requests that the script answered

    def texts(self):
        """Every string in every request that reached the model."""
        return [text for request in self.requests for text in strings(request.body)]

    def saw(self, text):
        return any(text in found for found in self.texts())

    def handle(self, request):
        path = request.path.partition("?")[0]
        if path.endswith(("/count_tokens", ":countTokens")):
            return 200, {"input_tokens": TOKENS_IN, "totalTokens": TOKENS_IN}
        if path.endswith(":generateContent"):  # Gemini CLI asks on the side which model to use
            choice = {"complexity_reasoning": "-", "complexity_score": 1, "reasoning": "-", "model_choice": "flash"}
            return 200, _gemini(Turn(json.dumps(choice)), 0, {})[0] | {"usageMetadata": {}}
        speak = next((speak for end, speak in _PROTOCOLS.items() if path.endswith(end)), None)
        if speak is None or request.method != "POST":
            return 404, {"error": {"message": "not scripted"}}
        if "x-openai-subagent" in request.body.get("client_metadata", ()):
            turn = self.beside.pop(0)
        else:
            self.asked.append(request.body)
            turn = self.script[min(len(self.asked), len(self.script)) - 1]
        turn = turn(request.body) if callable(turn) else turn
        if turn.status != 200:
            error = {"type": "invalid_request_error", "code": turn.status, "message": turn.text}
            return turn.status, {"type": "error", "error": error}, {"Content-Type": "application/json"}
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in speak(turn, len(self.requests), request.body)
        )
        return 200, stream.encode(), {"Content-Type": "text/event-stream"}


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def _anthropic(turn, number, body):
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": {"input_tokens": TOKENS_IN, "output_tokens": 0}}}
    for index, it in enumerate([*turn.before, turn]):
        if it.tool:
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": it.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(it.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": it.text}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = turn.stop or ("tool_use" if turn.tool else "end_turn")
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS_OUT}}
    yield {"type": "message_stop"}


def _openai(turn, number, body):
    item = {"id": f"item_{number}", "call_id": f"call_{number}", "name": turn.tool}
    if not turn.tool:
        content = [{"type": "output_text", "text": turn.text}]
        item = {"id": item["id"], "type": "message", "role": "assistant", "content": content}
    elif isinstance(turn.arguments, str):
        item |= {"type": "custom_tool_call", "input": turn.arguments}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(turn.arguments), "namespace": turn.namespace}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    response = {"id": f"resp_{number}", "usage": usage}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    if turn.stop:
        yield {"type": "response.incomplete", "response": response | {"incomplete_details": {"reason": turn.stop}}}
    else:
        yield {"type": "response.completed", "response": response}


def _gemini(turn, number, body):
    part = {"functionCall": {"name": turn.tool, "args": turn.arguments}} if turn.tool else {"text": turn.text}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT, "thoughtsTokenCount": TOKENS_THOUGHT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": turn.stop or "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": sum(usage.values())}}]


_PROTOCOLS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _gemini}
