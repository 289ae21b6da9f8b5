"""Studies: runs that were promised before any was made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ledger.api.base import Base, agent_spec, command_words, witnesses
from ledger.arguments import Progress, StrPath, Trust, optional_path

if TYPE_CHECKING:
    from ledger.commands.study.audit import StudyAudited
    from ledger.commands.study.close import StudyClosed
    from ledger.commands.study.register import StudyRegistered
    from ledger.commands.study.run import StudyRun
    from ledger.commands.study.show import StudyListing
    from ledger.core.format.runtime import AgentSpec
    from ledger.query.studies import StudyShown
    from ledger.storage.publish import Remote


class Studies(Base):
    def register_study(self, plan: StrPath, *, log: StrPath | None = None) -> StudyRegistered:
        """Sign and commit a plan, named by its file's stem. `log` is a Sigsum policy, whose log then witnesses it."""
        from ledger.commands.study.register import register

        return register(self._writer(), Path(plan), optional_path(log))

    def run_study(
        self,
        name: str,
        command: Sequence[StrPath] = (),
        *,
        arm: str | None = None,
        slots: str | Iterable[int] | None = None,
        jobs: int = 1,
        agent: str | AgentSpec | None = None,
        base_url: str | None = None,
        timeout: float | None = None,
        corpus: StrPath | None = None,
        in_corpus: bool = False,
        isolate: bool = False,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
        progress: Progress | None = None,
    ) -> StudyRun:
        """Fill an arm's empty slots, or those of `slots`, such as "1-3". More than one job forks this process."""
        from ledger.commands.run import Request
        from ledger.commands.study.run import run

        request = Request(
            command=command_words(command),
            agent=agent_spec(agent),
            base_url=base_url,
            timeout=timeout,
            corpus=self._input(corpus),
            in_corpus=in_corpus,
            isolate=isolate,
            witnesses=witnesses(publish, timestamp),
        )
        writer = self._writer()
        return run(writer, name, arm, request, slots=slots, jobs=jobs, progress=progress, redeliver=self._pass_signals)

    def close_study(self, name: str, *, progress: Progress | None = None) -> StudyClosed:
        """Publish the criterion. No slot can be filled afterwards."""
        from ledger.commands.study.close import close

        return close(self._writer(), name, progress)

    def audit_study(
        self, name: str, *, log_policy: StrPath | None = None, whole_log: bool = False, progress: Progress | None = None
    ) -> StudyAudited:
        """Fetch a fresh range of leaves. With a `log_policy` of your own, no key is needed and nothing is saved."""
        from ledger.commands.study.audit import audit

        return audit(self.root, self._writer, name, optional_path(log_policy), whole_log=whole_log, progress=progress)

    def study(
        self, name: str, *, log_policy: StrPath | None = None, progress: Progress | None = None, **trust: Unpack[Trust]
    ) -> StudyShown:
        """Recompute one study's results."""
        from ledger.commands.study.show import show

        return show(self.root, name, log_policy=log_policy, progress=progress, **trust)

    def studies(
        self, *, log_policy: StrPath | None = None, progress: Progress | None = None, **trust: Unpack[Trust]
    ) -> StudyListing:
        """Recompute every study's results, newest first."""
        from ledger.commands.study.show import listing

        return listing(self.root, log_policy=log_policy, progress=progress, **trust)
