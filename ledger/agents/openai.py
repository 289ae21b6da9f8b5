"""One request to any chat-completions endpoint."""

import contextlib
import re
from typing import Any

from ledger.agents import schema
from ledger.agents.base import Job
from ledger.agents.server import Server
from ledger.core.protocols.decoders import exchanges, values

PATH = "/chat/completions"
_FORMAT = re.compile(r"response.?format|json.?(schema|object|mode)|structured.?output", re.IGNORECASE)


class OpenAI(Server):
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    reports_cost = True

    def talk(self, job: Job, url: str, key: str | None) -> None:
        from ledger.agents.server import Client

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
            while _adapt(request, client.send("complete", "POST", PATH, request, retry=True)):
                pass


def _adapt(request: dict[str, Any], reply: exchanges.Exchange) -> bool:
    """Change what the server refused, and tell whether the request is worth sending again."""
    if reply.status not in (400, 422, 500, 501):
        return False
    complaint = values.complaint(reply.response)
    # OpenAI's reasoning models want another name, which some other servers would ignore in silence.
    if "max_tokens" in request and "max_completion_tokens" in complaint:
        request["max_completion_tokens"] = request.pop("max_tokens")
    elif "response_format" in request and _FORMAT.search(complaint):
        # The prompt describes the answer too, and the rules check it in full.
        if request.pop("response_format")["type"] == "json_schema":
            request["response_format"] = {"type": "json_object"}
    else:
        return False
    return True


RUNTIME = OpenAI()
