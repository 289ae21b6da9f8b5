"""One short row for each run: what `ledger log` and the report's timeline list."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from ledger.core.errors import UsageError
from ledger.core.format.base import Result
from ledger.core.verify.problems import Problem
from ledger.options import LogOptions, Progress, StrPath, words
from ledger.store.reading import Basis, ReceiptView, RunView, open_reading
from ledger.views import filters
from ledger.views.finding import FindingView, TrialSubject, findings_of, subject_of
from ledger.wording import clip, count, short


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
    """`codes` are those of the failure or the violations. `trial` is the result of a trial or a challenge."""

    sha256: str
    outcome: str
    basis: Basis
    codes: list[str]
    trial: str | None
    findings: list[FindingRow]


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
    subject: TrialSubject | None
    receipts: list[ReceiptRow]
    set_aside: list[ReceiptRow]
    model: str | None
    corrects: str | None

    @property
    def label(self) -> str:
        return (self.receipts[0].trial if self.outcome in ("tried", "admitted") else None) or self.outcome

    @property
    def findings(self) -> list[FindingRow]:
        return [finding for receipt in self.receipts for finding in receipt.findings]

    @property
    def summary(self) -> str:
        kind = "retest" if self.subject and self.subject.retest else self.kind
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
    findings = [_finding(finding) for finding in findings_of(receipt)]
    trial = report.result if (report := record.trial or record.challenge) else None
    return ReceiptRow(receipt.entry.sha256, receipt.outcome, receipt.basis, codes, trial, findings)


def _finding(finding: FindingView) -> FindingRow:
    path = finding.path or clip(finding.claim.path, 200) or None
    condition = clip(finding.claim.condition, 200) or None
    gaps = [gap.code for gap in finding.gaps]
    return FindingRow(finding.id, finding.state == "admitted", path, finding.line, condition, finding.later, gaps)


def log(source: StrPath, options: LogOptions, progress: Progress | None) -> Log:
    since, until, limit = options.since, options.until, options.limit
    now = datetime.now(UTC)
    first, last = filters.instant(since, "--since", now), filters.instant(until, "--until", now)
    if first and last and first > last:
        raise UsageError("filter.date", f"--since {since} is after --until {until}, so no run could match. Swap them.")
    outcomes, paths = (
        words(options.outcome, filters.OUTCOMES, "--outcome", "filter.outcome"),
        tuple(map(filters.plain_path, options.path)),
    )
    with open_reading(source, options, progress) as (_, read):
        priors = frozenset(id for reference in options.prior for id in filters.priors(read, reference))
        wanted = filters.Filter(priors, outcomes, paths, first, last)
        runs = (run for run in read.runs(None, newest_first=True) if wanted.passes(run))
        listed = [row(run) for run in islice(runs, limit)]
        matched = len(read.kinds) if wanted == filters.Filter() else len(listed) + sum(1 for _ in runs)
        return Log(read.verification.result, read.verification.problems, len(read.kinds), matched, listed)
