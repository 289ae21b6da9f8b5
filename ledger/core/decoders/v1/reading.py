"""What every runtime's trace is read into, before it is audited."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Any

from ledger.core.decoders.v1 import values
from ledger.core.format.receipt import Failure, Party
from ledger.core.format.runtime import Retry, Usage

# An object, or an array of them; not a log line such as "[INFO] ready".
_OPENING = re.compile(rb"^(\{|\[\s*\{)", re.MULTILINE)
_EVENT = b'{"type":'


@dataclass(frozen=True)
class Call:
    """A `builtin` call is to a tool that cannot be switched off. It is listed, and no limit applies to it."""

    id: str | None
    name: str
    arguments: Any
    builtin: bool = False


@dataclass
class Reading:
    """`calls` holds those that were seen, and `traced` says that there were no others.

    `responses` are the ids that tool responses bear. Where a runtime tells of calls without showing them, `counted`
    is their total and `counted_tools` has their names. `longest_turn` is in output tokens.
    """

    answer: str | None = None
    failure: Failure | None = None
    sessions: list[str | None] = field(default_factory=list)
    model: str | None = None
    usage: Usage | None = None
    turns: int | None = None
    longest_turn: int | None = None
    builtin_tools: list[str] = field(default_factory=list)
    traced: bool = False
    calls: list[Call] = field(default_factory=list)
    responses: list[str | None] = field(default_factory=list)
    counted: int | None = None
    counted_tools: list[str] = field(default_factory=list)
    retries: list[Retry] | None = None

    def fail(self, code: str, party: Party, message: str) -> None:
        """Note a failure, unless there is one already."""
        self.failure = self.failure or Failure(code=code, party=party, message=message)

    def incomplete(self, program: str, flags: str) -> None:
        self.traced = False
        message = f"The output of {program} has no final event. If the command is your own, it needs {flags}."
        self.fail("runtime.incomplete", "runtime", message)

    def damaged(self) -> None:
        self.traced = False
        self.fail("runtime.bad_trace", "runtime", "An event in the trace cannot be read, and could hide a tool call.")


def events(output: bytes) -> tuple[list[dict[str, Any]], bool]:
    """Return the objects in JSON lines, an array or one indented document, and whether none was unreadable.

    Lines of other text, such as a wrapper's banner, are passed over.
    """
    output = output.removeprefix(b"\xef\xbb\xbf")
    opening = _OPENING.search(output)
    if opening and _EVENT not in output[: opening.start()]:
        with contextlib.suppress(ValueError):
            return _objects(values.parse(output[opening.start() :])), True
    found: list[dict[str, Any]] = []
    unreadable = 0
    for line in output.split(b"\n"):
        if _OPENING.match(line.lstrip()):
            try:
                found += _objects(values.parse(line))
            except ValueError:
                unreadable += 1
        elif _EVENT in line:  # other output ran into it
            unreadable += 1
        if unreadable > 100:
            break
    return found, not unreadable


def _objects(value: Any) -> list[dict[str, Any]]:
    return [value] if isinstance(value, dict) else values.objects(value)


def usage(input_tokens: int | None, output_tokens: int | None, cost_usd: float | None = None) -> Usage | None:
    if input_tokens is None and output_tokens is None and cost_usd is None:
        return None
    return Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)


def total(parts: list[Any], *names: str) -> int | None:
    """Add up these counts over all the parts, if any part has one."""
    counts = [found for part in parts for name in names if (found := values.count(part, name)) is not None]
    return sum(counts) if counts else None


def chat_message(reading: Reading, message: Any, finish_reason: Any) -> None:
    """Take the answer from a chat-completions message, and note if it is a refusal or was cut off."""
    parts = values.objects(message, "content")
    reading.answer = values.text(message, "content")
    if parts:
        reading.answer = "".join(values.text(part, "text") or "" for part in parts if part.get("type") == "text")
    refusal = next(filter(None, (values.at(part, "refusal") for part in (message, *parts))), None)
    if refusal or finish_reason == "content_filter":
        reading.fail("agent.refusal", "agent", f"The model refused: {values.brief(refusal or finish_reason)}")
    elif finish_reason in ("length", "model_length"):
        truncated(reading)


def truncated(reading: Reading) -> None:
    message = "The answer was cut off at a token limit. Allow more tokens or a larger context, or present fewer files."
    reading.fail("agent.truncated", "agent", message)
