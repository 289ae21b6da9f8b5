"""The one projection of a finding: all that the ledger says of it, for the terminal, the report and the exports.

Overlap is of bytes only, since similar wording proves nothing.
"""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ledger.cases import evidence as weighing
from ledger.cases import scope
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import case_id
from ledger.cases.rows import decision_row
from ledger.cases.status import Cases
from ledger.core.format.base import Result
from ledger.core.format.prior import Frozen, Unavailable
from ledger.store.reading import Reading, ReceiptView, RecordedFinding, RunView


@dataclass(frozen=True, slots=True)
class Overlap(Result):
    """A known condition with a site on the same bytes, or else an earlier finding on them."""

    condition: str | None
    run: str | None
    finding: str | None
    text: str


class InCase(NamedTuple):
    id: str
    status: str
    evidence: str


class Inherited(NamedTuple):
    status: str
    kind: str
    record: str


@dataclass(frozen=True, slots=True)
class TrialSubject(Result):
    """The finding that a trial or a challenge is about."""

    run: str
    finding: str
    retest: bool = False


@dataclass(frozen=True, slots=True)
class Tested(Result):
    """A finding, and what its trials and reviews say, in words."""

    run: str
    finding: str
    notes: list[str]


def subject_of(run: RunView) -> TrialSubject | None:
    if run.kind == "challenge" and (about := run.start.challenge):
        return TrialSubject(about.run, about.finding)
    plan = run.start.trial if run.kind == "trial" else None
    return TrialSubject(plan.run, plan.finding, plan.retest is not None) if plan else None


class FindingView(RecordedFinding):
    @classmethod
    def of(cls, finding: RecordedFinding) -> "FindingView":
        return cls(finding.receipt, finding.record)

    @property
    def _cases(self) -> Casebook:
        return Casebook.of_ledger(self.reading)

    @cached_property
    def case(self) -> CaseView | None:
        """None if it was rejected, or its run does not verify. The first call derives every case."""
        return self._cases.of(*self.key) if self.admitted else None

    @property
    def repository_path(self) -> str | None:
        """The cited file's path from the top of its repository, as far as the ledger knows that."""
        version = self._cases.versions.get(self.receipt.run.prior_sha256)
        return version.from_top(self.path) if version and self.path else None

    def _noted(self, name: str, compute: Callable[[], Any]) -> Any:
        """A view of one run then need not derive every case."""
        return self.reading.noted(f"{name} {' '.join(self.key)} {self.reading.derived(_checked_out)}", compute)

    @cached_property
    def evidence(self) -> str | None:
        """Its case's, unless the case has gone on to another claim, or withstood by another finding's test."""
        if self.case is None:
            return None
        own = any((it.receipt, it.finding) == self.key for it in self.case.claims) if self.case.tested else True
        if self.case.evidence.word == "withstood" and self.deciding:
            own = (self.case.claimed.receipt, self.case.claimed.finding) == self.key
        return (self.case.evidence if own else weighing.of([self])).word

    @cached_property
    def in_case(self) -> InCase | None:
        found = self._noted("case", lambda: self.case and [self.case.id, self.case.status, self.evidence])
        return InCase(*found) if found else None

    @cached_property
    def inherited(self) -> Inherited | None:
        """The decision on its case that stood when it was reported."""

        def decision() -> list[str] | None:
            it = self.case.inherited.get(case_id(*self.key)) if self.case else None
            return [it.status, it.kind, it.record] if it else None

        found = self._noted("inherited", decision) if self.reading.derived(_has_decisions) else None
        return Inherited(*found) if found else None

    @cached_property
    def overlaps(self) -> list[Overlap]:
        """What a finding that was filed as new rediscovers."""
        prior = self.receipt.run.prior
        if not (
            self.admitted and self.claim.novelty == "NEW" and self.claim.quote and self.path and prior and prior.frozen
        ):
            return []
        before = self._noted(
            "earlier", lambda: [it.to_json() for it in earlier(self._cases.derived, case_id(*self.key))]
        )
        return [*sites(self.path, self.claim.quote, prior.frozen), *(Overlap(**it) for it in before)]

    @property
    def trial_results(self) -> list[str]:
        """One word a trial: its result, else its outcome, or `invalid` or `unchecked` if that was not recomputed."""
        return [trial_result(trial, receipt) for trial in self.trials for receipt in closings(trial)]

    @cached_property
    def later(self) -> list[str]:
        """Sum up the records that came after a finding. A review that does not count is not named by its verdict."""
        notes = [f"review: {item.review.verdict}" for item in self.reviews if item.counts]
        notes += ["review that does not count" for item in self.reviews if not item.counts]
        notes += ["reviews disagree"] if self.disputed else []
        notes += ["a review of its run is damaged or gone"] if self.receipt.run.lost_reviews else []
        if decision := self.inherited:
            notes.append(f"inherits {decision.status} from {decision.kind} {decision.record[:12]}")
        notes += [f"probe: {verdict}" for verdict in self.probes]
        for trial in self.trials:
            kind = "retest" if (subject := subject_of(trial)) and subject.retest else "trial"
            receipt = trial.receipts[0] if trial.outcome == "tried" else None
            if receipt is None or (report := receipt.record.trial) is None:
                notes.append(f"{kind}: {trial.outcome}")
                continue
            caveats: list[str] = [receipt.basis] if receipt.basis != "recomputed" else []
            caveats += [] if report.frozen else ["command chosen afterwards"]
            notes.append(f"{kind}: {report.result}{''.join(f' ({caveat})' for caveat in caveats)}")
        notes += [f"challenge: {label(run)}" for run in self.challenges]
        return [note if number == 1 else f"{note} x{number}" for note, number in Counter(notes).items()]

    @property
    def elsewhere(self) -> list[Tested]:
        """The other findings of its case that have a trial or a review."""
        found = self._noted("tested", lambda: [it.to_json() for it in tested(self.case)] if self.case else [])
        return [it for it in (Tested(**it) for it in found) if (it.run, it.finding) != (self.receipt.run.id, self.id)]

    def fields(self) -> dict[str, Any]:
        """The flat fields that exports share. `docs/reference/exports.md` lists them, and they only ever grow."""
        claim, last = self.claim, self.case.last_decision if self.case else None
        decision = decision_row(self._cases, last) if last else None
        return {
            "finding": self.id,
            "admitted": self.state == "admitted",
            "violations": [item.code for item in self.record.violations],
            "not_established": [gap.code for gap in self.gaps],
            "path": self.path or claim.path or None,
            "repository_path": self.repository_path,
            "line": self.line,
            "condition": claim.condition or None,
            "novelty": claim.novelty or None,
            "known_condition_id": claim.known_condition_id or None,
            "exact_bytes": claim.quote or None,
            "why_it_matters": claim.why_it_matters or None,
            "evidence": claim.evidence,
            "confidence_basis": claim.confidence_basis or None,
            "agent_not_established": claim.not_established,
            "repair": claim.repair.after if claim.repair else None,
            "extra": claim.extra,
            "trials": self.trial_results,
            "probes": self.probes,
            "reviews": [item.review.verdict for item in self.reviews if item.counts],
            "uncounted_reviews": [item.review.verdict for item in self.reviews if not item.counts],
            "elsewhere": list(dict.fromkeys(note for item in self.elsewhere for note in item.notes)),
            "overlaps": [item.text for item in self.overlaps],
            "severity": claim.severity or None,
            "rule": claim.rule or None,
            "case": self.case.id if self.case else None,
            "status": self.case.status if self.case else None,
            "inherited": self.inherited.status if self.inherited else None,
            "case_evidence": self.evidence,
            "challenges": [label(run) for run in self.challenges],
            "level": claim.level or None,
            "decision": decision and decision.status,
            "decision_because": decision and decision.because,
            "decision_date": decision and decision.created,
            "decision_signer": decision and decision.signer,
        }


def findings_of(receipt: ReceiptView) -> list[FindingView]:
    return [FindingView(receipt, finding) for finding in receipt.record.findings]


def tested(case: CaseView) -> list[Tested]:
    """Return the findings of a case that have a trial or a review, or may have lost one."""
    views = ((item, FindingView.of(case.book.finding(item))) for item in case.tested)
    notes = ((item, [text for text in view.later if not text.startswith("inherits")]) for item, view in views)
    return [Tested(item.run, item.finding, texts) for item, texts in notes if texts]


def _has_decisions(reading: Reading) -> bool:
    def fixed() -> bool:
        return any(it.trial_result == "fixed" for run in reading.audit.runs.values() for it in run.receipts)

    return any(entry.type in ("Triage", "Review") for entry in reading.audit.others) or reading.noted("fixed", fixed)


def _checked_out(reading: Reading) -> str:
    """A case's state depends on it."""
    found = scope.checked_out(reading.home)
    return f"{found[0].head} {found[1]}" if found else ""


def closings(run: RunView) -> list[ReceiptView | None]:
    """The receipts that stand, or None for an open run, which must be shown too."""
    return [*run.receipts] or [None]


def label(run: RunView) -> str:
    """A challenge's result, or else its outcome."""
    report = run.receipts[0].record.challenge if run.outcome == "admitted" else None
    return report.result if report else run.outcome


def trial_result(trial: RunView, receipt: ReceiptView | None) -> str:
    if trial.invalid or receipt is None:
        return "invalid" if trial.invalid else "open"
    if receipt.record.trial is None:
        return receipt.outcome
    return receipt.record.trial.result if receipt.basis in ("recomputed", "attested") else "unchecked"


def earlier(cases: Cases, id: str) -> list[Overlap]:
    """Return the findings before `id` of the cases that it overlaps, its own too: the first to quote each text."""
    found: dict[str, Overlap] = {}
    groups = {cases.by_id[other] for other in (id, *cases.beside.get(id, ())) if other in cases.by_id}
    for item in heapq.merge(*(group.occurrences for group in groups), key=lambda item: item.order):
        if item.id == id:
            break
        if item.quote:
            found.setdefault(
                item.quote.code,
                Overlap(None, item.run, item.finding, f"overlaps {item.finding} of the earlier run {item.run}"),
            )
    return list(found.values())


def sites(path: str, quote: str, frozen: Frozen) -> list[Overlap]:
    """Return the known conditions with a site that overlaps a quote."""
    known = [(site.exact_bytes.encode(), it.id) for it in frozen.conditions for site in it.sites if site.path == path]
    if not known or path not in frozen.files:
        return []
    try:
        data = frozen.read(frozen.files[path])
    except Unavailable:
        data = quote.encode()  # what lies inside the quote can still be seen
    start = data.find(quote.encode())
    end = start + len(quote.encode())
    found = (id for text, id in known if data.find(text, max(start - len(text) + 1, 0), end + len(text) - 1) >= 0)
    return [Overlap(id, None, None, f"overlaps a frozen site of {id}") for id in dict.fromkeys(found)]
