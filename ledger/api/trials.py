"""Testing a finding: trials, reviews and change proposals."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ledger.api.base import Base, agent_spec, witnesses
from ledger.arguments import StrPath, several_paths

if TYPE_CHECKING:
    from ledger.commands.approve import Applied, Approved
    from ledger.commands.dry_run import DryRun
    from ledger.commands.retest import Retested
    from ledger.commands.trial_run import TrialResult
    from ledger.core.format.runtime import AgentSpec
    from ledger.recording.results import Recorded
    from ledger.storage.publish import Remote


class Trials(Base):
    def trial(
        self,
        run: str,
        finding: str | None = None,
        *,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        reproducer: str | None = None,
        attach: Sequence[StrPath] = (),
        timeout: float | None = None,
        corpus: StrPath | None = None,
        image: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
        frozen_only: bool = False,
        each: Callable[[TrialResult], None] | None = None,
    ) -> list[TrialResult]:
        """Try one finding in a sandbox, or each admitted one. A result is in `receipt.trial`.

        `each` is called with every trial as soon as it is committed. `frozen_only` leaves an answer's reproducer aside.
        """
        from ledger.commands.trial import Request, try_findings
        from ledger.sandboxes.selection import Setup

        setup = Setup(sandbox, several_paths(toolchain), image=image, base_url=base_url, model=model)
        attached = several_paths(attach)
        others = witnesses(publish, timestamp)
        request = Request(setup, reproducer, attached, timeout, self._input(corpus), others, frozen_only)
        results = []
        for result in try_findings(self._writer(), run, finding, request, redeliver=self._pass_signals):
            results.append(result)
            if each:
                each(result)
        return results

    def dry_run(
        self,
        prior: StrPath,
        *,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        corpus: StrPath | None = None,
        image: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
    ) -> DryRun:
        """Run the commands of a prior or a draft on the original, to try the set-up. Nothing is recorded."""
        from ledger.commands.dry_run import dry_run
        from ledger.sandboxes.selection import Setup

        setup = Setup(sandbox, several_paths(toolchain), image=image, base_url=base_url, model=model)
        return dry_run(self._place, os.fspath(prior), setup, self._input(corpus), self.key)

    def retest(
        self,
        case: str,
        *,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        corpus: StrPath | None = None,
        image: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> Retested:
        """Run the command that demonstrated a case on the newest frozen code. If it passes, the case is `fixed`."""
        from ledger.commands.retest import retest
        from ledger.commands.trial import Request
        from ledger.sandboxes.selection import Setup

        setup = Setup(sandbox, several_paths(toolchain), image=image, base_url=base_url, model=model)
        request = Request(setup, corpus=self._input(corpus), witnesses=witnesses(publish, timestamp))
        return retest(self._writer(), case, request, redeliver=self._pass_signals)

    def trial_options(
        self,
        prior: StrPath,
        *,
        agent: str | AgentSpec | None = None,
        base_url: str | None = None,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        reproducers: bool = False,
    ) -> dict[str, Any]:
        """Return the options for `trial` after a run of this agent. Raises `UsageError` if no trial could follow it.

        With `reproducers`, the prior need freeze no command, since the answer may bring one.
        """
        from ledger.commands.run import Request
        from ledger.commands.trial import following

        run = Request([], agent_spec(agent), base_url)
        folders = several_paths(toolchain)
        setup = following(self._writer(), os.fspath(prior), run, sandbox, folders, reproducers=reproducers).setup
        return {"sandbox": sandbox, "toolchain": folders, "base_url": setup.base_url}

    def review(
        self, run: str, finding: str, verdict: str, because: str, *, reclassified_as: str | None = None
    ) -> Recorded:
        """Sign a verdict on a finding. Any key may, but an operator's key cannot uphold."""
        from ledger.commands.review import review

        return review(self._writer(outsider=True), run, finding, verdict, because, reclassified_as)

    def approve(self, run: str, finding: str | None = None) -> Approved:
        """Sign the exact patch that a `demonstrated` trial proposed."""
        from ledger.commands.approve import approve

        return approve(self._writer(), run, finding)

    def apply(self, run: str, finding: str | None = None, *, corpus: StrPath | None = None) -> Applied:
        """Write an approved patch into the corpus, all of it or none, if its files are unchanged."""
        from ledger.commands.approve import apply

        return apply(self._place, run, finding, self._input(corpus))
