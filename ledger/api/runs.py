"""Recording runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ledger.api.base import Base, agent_spec, command_words, witnesses
from ledger.arguments import StrPath, raw_answer, several

if TYPE_CHECKING:
    from ledger.commands.begin import Begun, Run
    from ledger.core.format.runtime import AgentSpec
    from ledger.recording.results import RunResult
    from ledger.storage.publish import Remote


class Runs(Base):
    def execute(
        self,
        prior: StrPath,
        command: Sequence[StrPath] = (),
        *,
        agent: str | AgentSpec | None = None,
        base_url: str | None = None,
        timeout: float | None = None,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        in_corpus: bool = False,
        isolate: bool = False,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> RunResult:
        """Launch an agent and record it, as `ledger run` does."""
        from ledger.commands.run import Request, execute

        request = Request(
            command_words(command),
            agent_spec(agent),
            base_url,
            timeout,
            several(sessions),
            self._input(corpus),
            in_corpus,
            witnesses(publish, timestamp),
            isolate=isolate,
        )
        return execute(self._writer(), os.fspath(prior), request, redeliver=self._pass_signals)

    def run(
        self,
        prior: StrPath,
        *,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
        model: str | None = None,
    ) -> Run:
        """Record an agent that you drive yourself: `with ledger.run("name") as run: run.answer(ask(run.prompt))`."""
        from ledger.commands.begin import Request, Run

        others = witnesses(publish, timestamp)
        return Run(self._writer(), Request(os.fspath(prior), several(sessions), self._input(corpus), others, model))

    def begin(
        self,
        prior: StrPath,
        *,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
        model: str | None = None,
    ) -> Begun:
        """Commit a start that another process may finish. Raises `Refused` if the prompt may not be sent."""
        from ledger.commands.begin import Request, begin

        others = witnesses(publish, timestamp)
        return begin(self._writer(), Request(os.fspath(prior), several(sessions), self._input(corpus), others, model))

    def finish(
        self,
        run: str,
        response: bytes | str | None = None,
        *,
        failed: str | None = None,
        sessions: Sequence[str] = (),
        publish: str | Remote | None = None,
        timestamp: str | None = None,
        model: str | None = None,
    ) -> RunResult:
        """Close a begun run with the agent's raw answer, or with why it `failed` and whatever it did answer."""
        from ledger.commands.begin import finish

        raw = None if response is None else raw_answer(response)
        return finish(self._writer(), run, raw, failed, several(sessions), witnesses(publish, timestamp), model)
