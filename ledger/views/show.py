"""All there is to say of one run: what `ledger show` and the report's run pages present."""

from dataclasses import dataclass
from typing import Any

from ledger.core.format import layout, limits, sshsig
from ledger.core.format.base import Record, Result, sha256
from ledger.core.format.challenge import ChallengeReport
from ledger.core.format.prior import Condition
from ledger.core.format.receipt import Execution, Failure, Gap, Located, NotRetained, Session, Violation
from ledger.core.format.records import Verdict
from ledger.core.format.runtime import AgentPlan, RuntimeReport
from ledger.core.format.trial import TrialReport
from ledger.core.verify.entries import Entry, Order
from ledger.core.verify.problems import Notice, Problem
from ledger.core.verify.reviews import Reviewed, ReviewerRole
from ledger.options import Progress, ShowOptions, StrPath
from ledger.store.claims import Claim, read_claim
from ledger.store.naming import find_finding, find_run
from ledger.store.reading import Basis, Reading, ReceiptView, RunView, open_reading
from ledger.views import excerpts
from ledger.views.excerpts import DiffLine, Line
from ledger.views.finding import FindingView, Overlap, Tested, TrialSubject, findings_of, subject_of

_OUTPUT_BYTES = 2000


@dataclass(frozen=True, slots=True)
class EvidenceFile(Result):
    name: str
    sha256: str
    size: int
    path: str


@dataclass(frozen=True, slots=True)
class Link(Result):
    """A record. `signer` is a fingerprint, and `stamped` the time by which a verified timestamp shows it to exist."""

    type: str
    sha256: str
    path: str
    signer: str
    created: str
    stamped: str | None
    evidence: list[EvidenceFile]


@dataclass(frozen=True, slots=True)
class OutputDetail(Result):
    """The first or the last part of a piece of evidence that explains an outcome."""

    name: str
    text: str
    cut: bool


@dataclass(frozen=True, slots=True)
class ReviewDetail(Result):
    verdict: Verdict
    reclassified_as: str | None
    because: str
    standing: ReviewerRole
    counts: bool
    record: Link
    part: str | None


@dataclass(frozen=True, slots=True)
class FindingDetail(Result):
    """`claim` is the agent's own value, of any shape if it was rejected, and null if it is sealed.

    `status` is that of its `case` now, and `inherited` that of a decision which stood when it was reported.
    `elsewhere` are the trials and reviews of the case's other findings.
    """

    id: str
    admitted: bool
    violations: list[Violation]
    path: str | None
    line: int | None
    claim: Any
    cited: Condition | None
    excerpt: list[Line]
    diff: list[DiffLine]
    not_established: list[Gap]
    later: list[str]
    overlaps: list[Overlap]
    trials: list["RunDetail"]
    reviews: list[ReviewDetail]
    case: str | None
    status: str | None
    inherited: str | None
    elsewhere: list[Tested]
    evidence: str | None
    challenges: list["RunDetail"]
    expected: Located | None

    @property
    def said(self) -> Claim:
        return read_claim(self.claim)


@dataclass(frozen=True, slots=True)
class ReceiptDetail(Result):
    """`violations` and `not_established` are those of the run as a whole. Each finding has its own."""

    sha256: str
    outcome: str
    basis: Basis
    failure: Failure | None
    violations: list[Violation]
    unwrapped: list[str]
    sessions: list[Session]
    execution: Execution
    runtime: RuntimeReport | None
    findings: list[FindingDetail]
    trial: TrialReport | None
    approvals: list[Link]
    output: list[OutputDetail]
    not_retained: list[NotRetained]
    checks: int
    not_established: list[Gap]
    challenge: ChallengeReport | None

    @property
    def label(self) -> str:
        report = self.trial if self.outcome == "tried" else self.challenge
        return report.result if report else self.outcome


@dataclass(frozen=True, slots=True)
class RunDetail(Result):
    """`superseded` says that the prior had a successor when the run began. `problems` are the run's own."""

    run: str
    kind: str
    created: str
    prior: str | None
    prior_sha256: str
    outcome: str
    subject: TrialSubject | None
    sealed: bool
    superseded: bool
    order: Order
    agent: AgentPlan | None
    model: str | None
    corrects: str | None
    problems: list[Problem]
    receipts: list[ReceiptDetail]
    chain: list[Link]
    set_aside: list[ReceiptDetail]
    lost_reviews: list[Notice]

    @property
    def label(self) -> str:
        return self.receipts[0].label if self.outcome in ("tried", "admitted") else self.outcome

    @property
    def pins(self) -> list[str]:
        """The hashes that fix all that is shown of the run: its receipts, and their approvals, trials and reviews."""
        found = sorted(receipt.sha256 for receipt in (*self.receipts, *self.set_aside)) or [self.chain[-1].sha256]
        for receipt in self.receipts:
            found += [link.sha256 for link in receipt.approvals]
            for finding in receipt.findings:
                found += [pin for trial in (*finding.trials, *finding.challenges) for pin in trial.pins]
                found += [review.record.sha256 for review in finding.reviews]
        return found


@dataclass(frozen=True)
class Shown(Result):
    """`result` and `problems` are those of `verify`, for the whole ledger."""

    result: str
    problems: list[Problem]
    run: RunDetail


def detail(run: RunView, context: int = excerpts.CONTEXT, only: str | None = None) -> RunDetail:
    """`context` counts the lines around each quote. `only` names the one finding that is wanted."""
    opened = {receipt.entry: receipt.record for receipt in run.receipts}
    records: dict[Entry, Record] = {run.entry: run.start, **opened}
    return RunDetail(
        run=run.id,
        kind=run.kind,
        created=run.entry.created,
        prior=run.prior.name if run.prior else None,
        prior_sha256=run.prior_sha256,
        outcome=run.outcome,
        subject=subject_of(run),
        sealed=run.sealed,
        superseded=run.superseded,
        order=run.order,
        agent=None if run.sealed else run.start.agent,
        model=run.model,
        corrects=run.corrects,
        problems=run.problems,
        receipts=[_receipt(receipt, context, only) for receipt in run.receipts],
        chain=[link(run.reading, entry, records.get(entry)) for entry in run.chain],
        set_aside=[_receipt(receipt, context, only) for receipt in run.set_aside],
        lost_reviews=run.lost_reviews,
    )


def link(reading: Reading, entry: Entry, record: Record | None = None) -> Link:
    evidence = [] if reading.is_sealed(entry) else (record or reading.record(entry, Record)).evidence
    files = [EvidenceFile(it.name, it.sha256, it.size, layout.beside(entry.path, it.name)) for it in evidence]
    if entry.seal == "revealed" and not reading.is_sealed(entry):
        opening = reading.audit.tree.read(path := layout.beside(entry.path, layout.OPENING), limits.FILE_BYTES)
        files.insert(0, EvidenceFile(layout.OPENING, sha256(opening), len(opening), path))
    signer, stamped = sshsig.fingerprint(entry.signer), reading.audit.times.get(entry.sha256)
    return Link(entry.type, entry.sha256, entry.path, signer, entry.created, stamped, files)


def _receipt(receipt: ReceiptView, context: int, only: str | None) -> ReceiptDetail:
    record, judgment = receipt.record, receipt.run.kind == "judgment"
    return ReceiptDetail(
        sha256=receipt.entry.sha256,
        outcome=receipt.outcome,
        basis=receipt.basis,
        failure=record.failure,
        violations=[item for item in record.violations if item.finding is None],
        unwrapped=record.unwrapped,
        sessions=record.sessions,
        execution=record.execution,
        runtime=record.runtime,
        # A trial has no findings. One that claims some could lead back to itself.
        findings=[finding_detail(it, context) for it in findings_of(receipt) if judgment and only in (None, it.id)],
        trial=record.trial,
        approvals=[link(receipt.run.reading, entry) for entry in receipt.approvals],
        output=_output(receipt),
        not_retained=record.not_retained,
        checks=record.checks,
        not_established=receipt.gaps_by_finding[None] if judgment else receipt.gaps,
        challenge=record.challenge,
    )


def _output(receipt: ReceiptView) -> list[OutputDetail]:
    record = receipt.record
    if test := record.trial or (record.challenge and record.challenge.counter_test):
        names = [step.output for step in test.steps if step.output and step.on in ("original", "repaired", "sabotaged")]
    elif record.failure:
        names = [layout.STDERR, layout.RESPONSE]
    else:
        names = [layout.RESPONSE] if record.violations and not record.findings else []
    found = []
    for name in dict.fromkeys(names):
        if (data := receipt.evidence(name)) and data.strip():
            part = data[:_OUTPUT_BYTES] if name == layout.RESPONSE else data[-_OUTPUT_BYTES:]
            found.append(OutputDetail(name, part.decode(errors="replace").replace("\r\n", "\n"), len(part) < len(data)))
    return found


def finding_detail(finding: FindingView, context: int) -> FindingDetail:
    place, repair, reading = finding.place, finding.claim.repair, finding.receipt.run.reading
    return FindingDetail(
        id=finding.id,
        admitted=finding.state == "admitted",
        violations=finding.record.violations,
        path=finding.path,
        line=place.line if place else finding.line,
        claim=None if finding.sealed else finding.record.claim,
        cited=finding.cited,
        excerpt=excerpts.excerpt(place, context) if place else [],
        diff=excerpts.repair(place, repair.before, repair.after) if repair else [],
        not_established=finding.gaps,
        later=finding.later,
        overlaps=finding.overlaps,
        trials=[detail(trial) for trial in finding.trials],
        reviews=[_review(reading, item) for item in finding.reviews],
        case=finding.in_case.id if finding.in_case else None,
        status=finding.in_case.status if finding.in_case else None,
        inherited=finding.inherited.status if finding.inherited else None,
        elsewhere=finding.elsewhere,
        evidence=finding.in_case.evidence if finding.in_case else None,
        challenges=[detail(run) for run in finding.challenges],
        expected=None if finding.sealed else finding.record.expected,
    )


def _review(reading: Reading, item: Reviewed) -> ReviewDetail:
    review = item.review
    record = link(reading, item.entry)
    return ReviewDetail(
        review.verdict, review.reclassified_as, review.because, item.standing, item.counts, record, review.part
    )


def show(source: StrPath, run: str, finding: str | None, options: ShowOptions, progress: Progress | None) -> Shown:
    with open_reading(source, options, progress) as (_, read):
        found = find_run(read, run)
        only = None if finding is None else find_finding(found, finding)
        return Shown(read.verification.result, read.verification.problems, detail(found, options.context, only))
