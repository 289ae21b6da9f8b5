"""What one export covers."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ledger import wording
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import Occurrence
from ledger.core.format import sshsig
from ledger.core.format.receipt import Gap
from ledger.scan import gate
from ledger.store.reading import PriorView, Reading, ReceiptView, RunView
from ledger.views.finding import FindingView, findings_of, subject_of

_OF_AN_OPEN_RUN = [Gap(code="no_result", text="Anything about the code. The run has no receipt.")]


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
            plan = subject_of(run)
            if self.priors is None or (plan.run if plan else run.id) in chosen:
                yield run

    def findings(self, receipt: ReceiptView) -> list[FindingView]:
        return [finding for finding in findings_of(receipt) if self.finding in (None, finding.id)]

    def prior_views(self) -> list[PriorView]:
        return [prior for id, prior in self.reading.priors.items() if self.priors is None or id in self.priors]

    def cases(self) -> list[tuple[CaseView, Occurrence]]:
        """Return the cases to export, each with the finding that speaks for it.

        Those of one run are the cases that it reported. Those of one prior or of all are the ones whose code is
        still there, whatever the latest run said, since a consumer takes a case that is left out for fixed.
        """
        book, versions = Casebook.of_ledger(self.reading), sorted(self.priors or ())
        at = book.versions.get(versions[0]) if len(versions) == 1 else None
        if self.one_run and at:
            own = {book.find(item.id): item for item in book.occurrences.values() if item.run in self.ids}
            return [(case.at(at), item) for case, item in own.items() if not item.sealed]
        if at:
            found = [case for case in gate.concerned(book, at) if not at.partial or case.repository_path in at.files]
        else:
            cases = book.within(book.scope)
            found = [it for it in cases if self.priors is None or any(o.version in self.priors for o in it.occurrences)]
        found.sort(key=lambda case: case.occurrences[0].order)
        return [
            (case, case.latest) for case in found if case.status not in ("fixed", "gone") and not case.latest.sealed
        ]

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


def verification(selection: Selection) -> dict[str, Any]:
    """The verifier's result. It is of the whole ledger, so the counts show what a selection leaves out."""
    found = selection.reading.verification
    return {
        "result": found.result,
        "ledger": found.ledger,
        "heads": found.heads,
        "runs": found.runs,
        "exported_runs": len(selection.ids),
        "problems": dict(Counter(problem.code for problem in found.problems)),
        "not_established": [{"code": gap.code, "text": gap.text} for gap in found.not_established],
    }


def basis(run: RunView, receipt: ReceiptView | None) -> str:
    return receipt.basis if receipt else "invalid" if run.invalid else "unchecked"


def run_gaps(receipt: ReceiptView | None) -> list[Gap]:
    """What is not established of a run as a whole."""
    if receipt is None:
        return _OF_AN_OPEN_RUN
    found = receipt.gaps_by_finding[None]
    # A receipt that could not be recomputed may name nothing that holds of the run.
    return found or [Gap(code="completeness", text=wording.GAPS["completeness"])]


def of_code(prior: PriorView | None) -> dict[str, Any]:
    source = prior.source if prior else None
    return {
        "code_origin": source.origin if source else None,
        "code_commit": prior.code_commit if prior else None,
        "code_differs": source.differs if source else None,
    }


def of_run(run: RunView, receipt: ReceiptView | None) -> dict[str, Any]:
    record = receipt.record if receipt else None
    failure = record.failure if record else None
    sealed = receipt.sealed if receipt else run.sealed
    plan = None if sealed else run.start.agent
    entry = receipt.entry if receipt else run.entry
    return {
        "run": run.id,
        "outcome": receipt.outcome if receipt and not run.invalid else run.outcome,
        "recorded_outcome": receipt.outcome if receipt else None,
        "set_aside": [item.entry.path for item in run.set_aside],
        "basis": basis(run, receipt),
        "problems": list(dict.fromkeys(problem.code for problem in run.problems)),
        "sealed": sealed,
        "prior": run.prior.name if run.prior else None,
        "prior_sha256": run.prior_sha256,
        "started": run.entry.created,
        "signer": sshsig.fingerprint(entry.signer),
        "agent": plan.spec.kind if plan else None,
        "model": run.model,
        "corrects": run.corrects,
        **of_code(run.prior),
        "lost_reviews": [item.path for item in run.lost_reviews],
        "receipt": receipt.entry.path if receipt else None,
        "receipt_sha256": receipt.entry.sha256 if receipt else None,
        "failure_code": failure.code if failure else None,
        "failure_party": failure.party if failure else None,
        "failure_message": failure.message if failure and not sealed else None,
        "violations": [item.code for item in record.violations if item.finding is None] if record else [],
        "not_established": [gap.code for gap in run_gaps(receipt)],
        "tool": run.agent,
        "cost_usd": record.runtime.usage.cost_usd if record and record.runtime and record.runtime.usage else None,
    }
