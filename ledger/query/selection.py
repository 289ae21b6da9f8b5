"""What one export covers."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from ledger.query import gate
from ledger.query.casebook import CaseView
from ledger.query.cases.model import Occurrence
from ledger.query.model import FindingView, PriorView, ReceiptView, RunView
from ledger.query.reading import Reading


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
    one_run: bool = False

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

    def cases(self) -> list[tuple[CaseView, Occurrence]]:
        """Return the cases to export, each with the finding that speaks for it.

        Those of one run are the cases that it reported. Those of one prior or of all are the ones whose code is
        still there, whatever the latest run said, since a consumer takes a case that is left out for fixed.
        """
        book, versions = self.reading.cases, sorted(self.priors or ())
        at = book.versions.get(versions[0]) if len(versions) == 1 else None
        if self.one_run and at:
            own = {book.find(item.id): item for item in book.occurrences.values() if item.run in self.ids}
            return [(case.at(at), item) for case, item in own.items() if item.path]
        if at:
            found = [case for case in gate.concerned(book, at) if not at.pull_request or case.standing.current]
        else:
            chosen = (it for it in book if self.priors is None or any(o.version in self.priors for o in it.occurrences))
            found = [case for case in chosen if not case.pull_request or book.derived.pending(case.group)]
        found.sort(key=lambda case: case.occurrences[0].order)
        return [(case, case.latest) for case in found if case.status not in ("fixed", "gone") and case.latest.path]

    def repository_path(self, finding: FindingView) -> str | None:
        return self.from_top(finding.receipt.run.prior, finding.path)

    def from_top(self, prior: PriorView | None, path: str | None) -> str | None:
        """Return a corpus file's path from the top of its repository, or None if the prior does not tell."""
        settings = prior.record.settings if prior and not prior.sealed else None
        if prior is None or settings is None or path is None:
            return None
        if prior.record.source:
            return prior.record.source.path(path)
        if settings.corpus is None:
            return None
        path = posixpath.normpath(posixpath.join(self.prefix, settings.corpus, path))
        return None if path.split("/")[0] in ("", "..") else path
