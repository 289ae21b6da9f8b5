"""The log of a chat completion. A server may drop most of a prompt, and only `usage` shows it."""

import re

from ledger.core import rules
from ledger.core.decoders.decoded import Decoded, Output
from ledger.core.decoders.v1 import log, openai, values
from ledger.core.decoders.v2 import audit
from ledger.core.format.receipt import Failure

# Tokenizers split text into words and numbers first, so each of these costs a token or more. Other scripts have no
# spaces to go by, and 32 bytes of them are ten characters or more.
_TOKEN = re.compile(rb"[A-Za-z]+|[0-9]+|[\x80-\xff]{32}")
_MARGIN = 1024  # tokens, for a tokenizer that joins words
_BYTES_PER_TOKEN = 5  # code and prose usually have 3 to 4.5


def decode(output: Output) -> Decoded:
    reading = openai.read(output.data, output.plan.spec)  # it fails any tool call, since a server is offered no tools
    if not reading.traced:  # there is no completion
        return audit.conclude(output, reading, [])
    prompt, counted = rules.build_prompt(output.frozen), _prompt_tokens(log.read(output.data)[-1])
    fewest = sum(1 for _ in _TOKEN.finditer(prompt)) - _MARGIN
    if 0 < counted < fewest:
        message = (
            f"The server counted {counted:,} tokens in a prompt that has at least {fewest:,}, so the model saw only a "
            "part of it. Give the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), or present fewer files."
        )
        reading.failure = Failure(code="runtime.prompt_truncated", party="runtime", message=message)
    return audit.conclude(output, reading, ["whole_prompt"] if counted * _BYTES_PER_TOKEN < len(prompt) else [])


def _prompt_tokens(reply: log.Exchange) -> int:
    """Return 0 if the server does not say. A count below that of the cached tokens has left those out."""
    counted = values.count(reply.response, "usage", "prompt_tokens") or 0
    cached = values.count(reply.response, "usage", "prompt_tokens_details", "cached_tokens") or 0
    return counted + cached if cached > counted else counted
