"""Testing a finding: trials, reviews and change proposals."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.api.base import Base, witnesses
from ledger.arguments import StrPath, several

if TYPE_CHECKING:
    from ledger.commands.approve import Applied, Approved
    from ledger.recording.results import Recorded, RunResult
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
    ) -> list[RunResult]:
        """Try one finding in a sandbox, or each admitted one. A result is in `receipt.trial`."""
        from ledger.commands.trial import Request, try_findings
        from ledger.sandboxes.selection import Setup

        setup = Setup(sandbox, [Path(path) for path in several(toolchain)], image=image, base_url=base_url, model=model)
        attached = [Path(path) for path in several(attach)]
        request = Request(setup, reproducer, attached, timeout, self._input(corpus), witnesses(publish, timestamp))
        return list(try_findings(self._writer(), run, finding, request, redeliver=True))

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
        """Write an approved patch into the corpus, if its target is unchanged."""
        from ledger.commands.approve import apply

        return apply(self._place, run, finding, self._input(corpus))
