"""What one export covers."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from ledger.query.model import FindingView, PriorView, Reading, ReceiptView, RunView


@dataclass(frozen=True)
class Selection:
    """`ids` are judgment runs, oldest first; their trials go with them. `priors` is None if nothing was left out.

    `prefix` leads from the top of the repository to the ledger's folder: "" or "a/b/".
    """

    reading: Reading
    ids: list[str]
    priors: frozenset[str] | None = None
    finding: str | None = None
    prefix: str = ""

    def runs(self, *, newest_first: bool = False) -> Iterator[RunView]:
        for id in reversed(self.ids) if newest_first else self.ids:
            if run := self.reading.run(id):
                yield run

    def runs_and_trials(self) -> Iterator[RunView]:
        chosen = set(self.ids)
        for run in self.reading.runs(None):
            plan = run.start.trial if run.kind == "trial" else None
            if self.priors is None or (plan.run if plan else run.id) in chosen:
                yield run

    def findings(self, receipt: ReceiptView) -> list[FindingView]:
        return [finding for finding in receipt.findings if self.finding in (None, finding.id)]

    def prior_views(self) -> list[PriorView]:
        return [prior for id, prior in self.reading.priors.items() if self.priors is None or id in self.priors]

    def repository_path(self, finding: FindingView) -> str | None:
        """Return the cited file's path from the top of the repository, or None if the corpus lies elsewhere."""
        prior = finding.receipt.run.prior
        settings = prior.record.settings if prior and not prior.sealed else None
        if settings is None or settings.corpus is None or finding.path is None:
            return None
        path = posixpath.normpath(posixpath.join(self.prefix, settings.corpus, finding.path))
        return None if path.split("/")[0] in ("", "..") else path
