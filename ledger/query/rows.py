"""One short row for each run: what `ledger log` and the report's timeline list."""

from collections import Counter
from dataclasses import dataclass

from ledger.core.format.result import Result
from ledger.core.verifier.problems import Problem
from ledger.phrases import clip, count, short
from ledger.query.casebook import CaseView
from ledger.query.model import Basis, FindingView, ReceiptView, RunView


@dataclass(frozen=True, slots=True)
class FindingRow(Result):
    """`condition` is the agent's name for it. `later` is what trials and reviews add, in words."""

    id: str
    admitted: bool
    path: str | None
    line: int | None
    condition: str | None
    later: list[str]
    not_established: list[str]


@dataclass(frozen=True, slots=True)
class ReceiptRow(Result):
    """`codes` are those of the failure or the violations. `trial` is a trial's result."""

    sha256: str
    outcome: str
    basis: Basis
    codes: list[str]
    trial: str | None
    findings: list[FindingRow]


@dataclass(frozen=True, slots=True)
class Subject(Result):
    """The finding that a trial tries."""

    run: str
    finding: str
    retest: bool = False


@dataclass(frozen=True, slots=True)
class Tested(Result):
    """A finding, and what its trials and reviews say, in words."""

    run: str
    finding: str
    notes: list[str]


@dataclass(frozen=True, slots=True)
class RunRow(Result):
    """`outcome` is the receipt's, or `open` or `conflict`, or `invalid` if a check of the run failed.

    `set_aside` are receipts that gave the run up as abandoned, before the one that stands. `corrects` is
    the rejected run before this one, if this one is a correction.
    """

    run: str
    kind: str
    created: str
    prior: str | None
    prior_sha256: str
    outcome: str
    subject: Subject | None
    receipts: list[ReceiptRow]
    set_aside: list[ReceiptRow]
    model: str | None
    corrects: str | None

    @property
    def label(self) -> str:
        return (self.receipts[0].trial if self.outcome == "tried" else None) or self.outcome

    @property
    def findings(self) -> list[FindingRow]:
        return [finding for receipt in self.receipts for finding in receipt.findings]

    @property
    def summary(self) -> str:
        kind = "retest" if self.subject and self.subject.retest else "trial"
        parts = [f"{kind} of {self.subject.finding} in {short(self.subject.run)}"] if self.subject else []
        parts += [f"correction of {short(self.corrects)}"] if self.corrects else []
        if self.outcome in ("conflict", "invalid") and self.receipts:
            parts.append(f"says {' and '.join(receipt.trial or receipt.outcome for receipt in self.receipts)}")
        elif not self.receipts:
            parts.append("no valid receipt")
        else:
            (receipt,) = self.receipts
            passed, total = sum(finding.admitted for finding in receipt.findings), len(receipt.findings)
            if total:
                parts.append(count(total, "finding") if passed == total else f"{passed} of {total} admitted")
            parts += receipt.codes[:3]
            if receipt.outcome == "no_findings":
                parts.append("none reported, which does not show that there are none")
        parts += ["was first recorded as abandoned"] if self.set_aside and self.outcome != "abandoned" else []
        bases = dict.fromkeys(it.basis for it in self.receipts if it.basis not in ("recomputed", "invalid"))
        return " ".join([", ".join(parts), *(f"({basis})" for basis in bases)]).strip()


@dataclass(frozen=True)
class Log(Result):
    """`result` and `problems` are those of `verify`. Of `total` runs, `matched` pass the filters."""

    result: str
    problems: list[Problem]
    total: int
    matched: int
    runs: list[RunRow]


def subject_of(run: RunView) -> Subject | None:
    plan = run.start.trial if run.kind == "trial" else None
    return Subject(plan.run, plan.finding, plan.retest is not None) if plan else None


def row(run: RunView) -> RunRow:
    name = run.prior.name if run.prior else None
    receipts = [_receipt(receipt) for receipt in run.receipts]
    aside = [_receipt(receipt) for receipt in run.set_aside]
    created, subject = run.entry.created, subject_of(run)
    return RunRow(
        run.id,
        run.kind,
        created,
        name,
        run.prior_sha256,
        run.outcome,
        subject,
        receipts,
        aside,
        run.model,
        run.corrects,
    )


def _receipt(receipt: ReceiptView) -> ReceiptRow:
    record = receipt.record
    codes = [record.failure.code] if record.failure else list(dict.fromkeys(item.code for item in record.violations))
    findings = [_finding(finding) for finding in receipt.findings]
    trial = record.trial.result if record.trial else None
    return ReceiptRow(receipt.entry.sha256, receipt.outcome, receipt.basis, codes, trial, findings)


def _finding(finding: FindingView) -> FindingRow:
    path = finding.path or clip(finding.claim.path, 200) or None
    condition = clip(finding.claim.condition, 200) or None
    gaps = [gap.code for gap in finding.gaps]
    return FindingRow(finding.id, finding.state == "admitted", path, finding.line, condition, later(finding), gaps)


def tested(case: CaseView) -> list[Tested]:
    """Return the findings of a case that have a trial or a review, or may have lost one."""
    book = case.book
    notes = ((it, [text for text in later(book.finding(it)) if not text.startswith("inherits")]) for it in case.tested)
    return [Tested(item.run, item.finding, texts) for item, texts in notes if texts]


def elsewhere(finding: FindingView) -> list[Tested]:
    """Return the other findings of its case that have a trial or a review."""
    found = tested(finding.case) if finding.case else []
    return [it for it in found if (it.run, it.finding) != (finding.receipt.run.id, finding.id)]


def later(finding: FindingView) -> list[str]:
    """Sum up the records that came after a finding. A review that does not count is not named by its verdict."""
    notes = [f"review: {item.review.verdict}" for item in finding.reviews if item.counts]
    notes += ["review that does not count" for item in finding.reviews if not item.counts]
    notes += ["reviews disagree"] if finding.disputed else []
    notes += ["a review of its run is damaged or gone"] if finding.receipt.run.lost_reviews else []
    if decision := finding.inherited:
        notes.append(f"inherits {decision.status} from {decision.kind} {decision.record[:12]}")
    notes += [f"probe: {verdict}" for verdict in finding.probes]
    for trial in finding.trials:
        kind = "retest" if (subject := subject_of(trial)) and subject.retest else "trial"
        receipt = trial.receipts[0] if trial.outcome == "tried" else None
        if receipt is None or (report := receipt.record.trial) is None:
            notes.append(f"{kind}: {trial.outcome}")
            continue
        caveats: list[str] = [receipt.basis] if receipt.basis != "recomputed" else []
        caveats += [] if report.frozen else ["command chosen afterwards"]
        notes.append(f"{kind}: {report.result}{''.join(f' ({caveat})' for caveat in caveats)}")
    return [note if number == 1 else f"{note} x{number}" for note, number in Counter(notes).items()]
