"""One request to any chat-completions endpoint."""

import contextlib
from typing import Any

from ledger.core.decoders.v1 import log, values
from ledger.runtimes import schema
from ledger.runtimes.base import Job
from ledger.runtimes.server import Server

PATH = "/chat/completions"


class OpenAI(Server):
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"

    def talk(self, job: Job, url: str, key: str | None) -> None:
        from ledger.network.client import Client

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
        with contextlib.closing(Client(url, key, job.timeout, job.output, [prompt])) as client:
            reply = client.send("complete", "POST", PATH, request, retry=True)
            # OpenAI's reasoning models want another name, which some other servers would ignore in silence.
            if reply.status == 400 and "max_tokens" in request and _wants_new_name(reply):
                request["max_completion_tokens"] = request.pop("max_tokens")
                client.send("complete", "POST", PATH, request, retry=True)


def _wants_new_name(reply: log.Exchange) -> bool:
    return "max_completion_tokens" in values.complaint(reply.response)


RUNTIME = OpenAI()
