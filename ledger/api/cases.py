"""Following findings over time: scans, cases, triage and learning."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from ledger.api.base import agent_spec
from ledger.api.runs import Runs
from ledger.api.trials import Trials
from ledger.arguments import Progress, StrPath, Trust, several, several_paths
from ledger.core.format.errors import UsageError

if TYPE_CHECKING:
    from ledger.commands.learn import Learned
    from ledger.commands.scan import Scanned
    from ledger.commands.triage import Triaged
    from ledger.query.case_rows import Findings, ShownCase
    from ledger.recording.results import RunResult

log = logging.getLogger("ledger")


class Cases(Runs, Trials):
    def scan(
        self,
        draft: StrPath | None = None,
        command: Sequence[StrPath] = (),
        *,
        base: str | None = None,
        fail_on: str | None = None,
        min_severity: str | None = None,
        sealed: bool = False,
        trial: bool = False,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        **options: Any,
    ) -> Scanned:
        """Freeze a draft if it or the code has changed, run an agent, and judge the cases. `options` are `execute`'s.

        With `base`, a git reference, the agent is shown only what changed since then. `fail_on` is "new" or "open".
        """
        from ledger.commands.freeze import freeze
        from ledger.commands.scan import Gate, Scanned, agent_of, assess, find_draft, require_one_ledger

        gate = Gate.of(fail_on, min_severity)
        if gate.fail_on:
            require_one_ledger(self._place)
        path = find_draft(self.root, None if draft is None else os.fspath(draft))
        where: dict[str, Any] = {"sandbox": sandbox, "toolchain": several_paths(toolchain)}
        corpus = self._input(options.get("corpus"))
        spec = agent_of(path, agent_spec(options.get("agent")), several(command), options.get("base_url"))
        change: dict[str, Any] = {"base": base, "complete": gate.fail_on is not None}
        try:
            prior = freeze(self._writer(), path, corpus=corpus, sealed=sealed, scanning=spec, **change, **where)
        except UsageError as error:
            # A change to nothing in the corpus can bring no new case. Whether one is open is another question.
            if error.code != "corpus.unchanged" or gate.fail_on == "open":
                raise
            log.warning("%s", error.message)
            return Scanned(fail_on=gate.fail_on)
        agent: dict[str, Any] = {name: options.get(name) for name in ("agent", "base_url")}
        trying = self.trial_options(prior.sha256, reproducers=True, **agent, **where) if trial else None
        result = self.execute(prior.sha256, command, **options)
        trials: Sequence[RunResult] | None = ()
        if trying and any(finding.admitted for finding in result.receipt.findings):
            shared: dict[str, Any] = {name: options.get(name) for name in ("corpus", "publish", "timestamp")}
            try:
                trials = self.trial(result.run, **trying, **shared)
            except UsageError as error:  # the run is recorded, so this is no wrong call
                log.warning("No trial was made. %s [%s]", error.message, error.code)
                trials = None
        return assess(self.root, prior, result, trials, gate)

    def findings(
        self,
        *,
        all: bool = False,
        status: Iterable[str] = (),
        prior: Iterable[str] = (),
        path: Iterable[StrPath] = (),
        severity: Iterable[str] = (),
        min_severity: str | None = None,
        progress: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Findings:
        """List the cases that need attention, or `all` of them, or those with a `status`."""
        from ledger.commands.findings import findings

        wanted: dict[str, Any] = {"status": status, "prior": prior, "path": path, "severity": severity}
        return findings(self.root, all=all, min_severity=min_severity, progress=progress, **wanted, **trust)

    def case(
        self, case: str, *, context: int = 3, progress: Progress | None = None, **trust: Unpack[Trust]
    ) -> ShownCase:
        """Tell one case's story, as `ledger show CASE` does. Any id that the case ever had will do, or RUN:FINDING."""
        from ledger.commands.findings import show

        return show(self.root, case, context=context, progress=progress, **trust)

    def triage(
        self,
        cases: str | Iterable[str] = (),
        status: str | None = None,
        because: str = "",
        *,
        same_as: str | None = None,
        split: str | None = None,
    ) -> Triaged:
        """Sign a decision on cases. `same_as` joins them to another, and `split` takes RUN:FINDING out."""
        from ledger.commands.triage import triage

        return triage(self._writer(), several(cases), status, because, same_as, split)

    def learn(self, draft: StrPath | None = None, **trust: Unpack[Trust]) -> Learned:
        """Write the triaged cases into a draft as known conditions."""
        from ledger.commands.learn import learn
        from ledger.commands.scan import find_draft

        return learn(self.root, find_draft(self.root, None if draft is None else os.fspath(draft)), **trust)
