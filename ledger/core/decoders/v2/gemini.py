"""Gemini CLI in headless mode."""

from dataclasses import replace
from typing import Any

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import gemini, values
from ledger.core.decoders.v1.reading import events, total, usage
from ledger.core.decoders.v2 import audit
from ledger.core.format.receipt import Failure

# Its system prompt orders this tool, which only sets a heading.
TOPIC = "update_topic"

_TURN_LIMIT = Failure(code="agent.turn_limit", party="agent", message="Gemini CLI reached its limit of turns.")
_NOT_ASKED = audit.CONTEXT_EXCEEDED.model_copy(
    update={
        "message": "Gemini CLI ended with no word from the model, as it does when the prompt overflows the context. "
        'Present fewer files, or use presentation = "workspace".'
    }
)
# By the start of an error's message.
_CAUSES = {
    "Reached max session turns": _TURN_LIMIT,
    "Maximum session turns exceeded": _TURN_LIMIT,
    "Model response was truncated": audit.TRUNCATED,
    "The model response was blocked": audit.refusal("its response was blocked."),
}


def decode(output: Output) -> Decoded:
    reading, (found, _) = gemini.read(output.data, output.plan.spec), events(output.data)
    reading.builtin_tools = [TOPIC]
    reading.calls = [replace(call, builtin=call.name == TOPIC) for call in reading.calls]
    reading.counted_tools = [name for name in reading.counted_tools if name != TOPIC]
    stats = values.mapping(found[-1], "stats") if found else {}
    if reading.usage and (generated := _generated(stats)) is not None:
        reading.usage = usage(reading.usage.input_tokens, max(generated, reading.usage.output_tokens or 0))
    if audit.failed_with(reading, "runtime.error"):
        errors = [values.complaint(event) for event in found if event.get("error") or event.get("type") == "error"]
        causes = (_CAUSES[words] for error in errors for words in _CAUSES if error.startswith(words))
        reading.failure = next(causes, reading.failure)
    elif output.exit_code == 0 and _never_asked(found):
        reading.failure = _NOT_ASKED
    return audit.conclude(output, reading, audit.gaps_of_program(output.plan))


def _generated(stats: dict[str, Any]) -> int | None:
    """Count the model's thoughts with its output, as the other runtimes do."""
    whole, given = values.count(stats, "total_tokens"), values.count(stats, "input_tokens")
    if whole is not None and given is not None:
        return whole - given
    tokens = [values.at(model, "tokens") for model in values.mapping(stats, "models").values()]
    return total(tokens, "candidates", "thoughts")


def _never_asked(found: list[dict[str, Any]]) -> bool:
    """It exits so soon that its echo of the prompt, and the result after that, are mostly cut off."""
    rest = [event for event in found if (event.get("type"), event.get("role")) != ("message", "user")]
    kinds = [event.get("type") for event in rest]
    return kinds == ["init"] or (kinds == ["init", "result"] and values.count(rest[1], "stats", "input_tokens") == 0)
