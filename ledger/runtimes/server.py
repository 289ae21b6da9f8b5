"""An agent that is reached over HTTP."""

import os
from abc import abstractmethod
from urllib.parse import urlsplit

from ledger.core.format.errors import UsageError
from ledger.core.format.runtime import AgentSpec
from ledger.network.urls import is_http
from ledger.runtimes.base import Ending, Job, Runtime, not_started, timed_out


class Server(Runtime):
    local = False
    url_variable: str
    key_variable: str

    @abstractmethod
    def talk(self, job: Job, url: str, key: str | None) -> None:
        """Hold the conversation, and pass its log to `job.output`."""

    def endpoint(self, base_url: str | None) -> str | None:
        """Return the URL. It comes from the operator alone, never from a prior: a key may be sent to it."""
        return base_url or os.environ.get(self.url_variable) or None

    def check(self, spec: AgentSpec, command: list[str], base_url: str | None) -> None:
        if command:
            raise UsageError(
                "agent.unsupported_setting",
                f'An agent of the kind "{spec.kind}" is a server, and runs no command. Remove what follows `--`.',
            )
        url = self.endpoint(base_url)
        if url is None:
            raise UsageError(
                "agent.incomplete", f"Say where the {spec.kind} server is, with --base-url or {self.url_variable}."
            )
        source = "--base-url" if base_url else self.url_variable
        # The URL is not quoted back, because a mistyped one may hold a key.
        if not is_http(url):
            raise UsageError(
                "agent.bad_url", f"{source} must be an http:// or https:// URL, such as http://localhost:8080."
            )
        if "@" in urlsplit(url).netloc:
            raise UsageError(
                "agent.bad_url", f"{source} holds a user name or password. Put the key in {self.key_variable}."
            )
        if spec.model is None:
            raise UsageError(
                "agent.incomplete", "Name the model, with --model or with `model` in the draft's [agent] table."
            )

    def launch(self, job: Job) -> Ending:
        from ledger.network.client import OutOfTime, Unusable

        try:
            self.talk(job, self.endpoint(job.base_url) or "", job.env.get(self.key_variable))
        except OutOfTime:
            return Ending(stop=timed_out(job.timeout))
        except Unusable as error:
            return not_started(f"No request was made, because {error}.")
        return Ending()
