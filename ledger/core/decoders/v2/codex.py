"""`codex exec --json`. It names the cause of a failed turn only in words."""

from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import codex, values
from ledger.core.decoders.v1.reading import events
from ledger.core.decoders.v2 import audit
from ledger.core.format.receipt import Failure

_CAUSES = {
    "reason: content_filter": audit.refusal("content_filter"),
    "reason: max_output_tokens": audit.TRUNCATED,
    "ran out of room in the model's context window": audit.CONTEXT_EXCEEDED,
}


def decode(output: Output) -> Decoded:
    reading, (found, _) = codex.read(output.data, output.plan.spec), events(output.data)
    # Its `exec` tool cannot be switched off, and leaves no event. Nor do `view_image` and sub-agents.
    reading.traced = False
    if failed := [event for event in found if event.get("type") == "turn.failed"]:
        message = values.text(failed[0], "error", "message") or ""
        reading.failure = next((_CAUSES[words] for words in _CAUSES if words in message), reading.failure)
    elif output.exit_code and [event.get("type") for event in found] == ["thread.started"]:
        message = "Codex ended before it began a turn, so it sent no prompt. The receipt's stderr.txt says why."
        reading.failure = Failure(code="runtime.error", party="runtime", message=message)
    return audit.conclude(output, reading, audit.gaps_of_program(output.plan))
