"""A case as `findings`, `scan` and `triage` list it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ledger import wording
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import STATUSES, UNRESOLVED, CaseDecision, Occurrence, Status, rank
from ledger.cases.status import Effect
from ledger.core.format import sshsig
from ledger.core.format.base import Result
from ledger.core.format.records import Review
from ledger.core.protocols.evidence import WORDS, Dispute, Word
from ledger.core.verify.reviews import Reviewed


@dataclass(frozen=True, slots=True)
class OccurrenceRow(Result):
    """`path` and `line` are those of that run. `inherited` is the status of a decision that stood before it."""

    run: str
    finding: str
    prior_sha256: str
    path: str | None
    line: int | None
    inherited: Status | None


@dataclass(frozen=True, slots=True)
class DecisionRow(Result):
    """A `triage`, a counting `review` or a `retest`. Its `effect` says whether it still holds, or why not."""

    kind: str
    status: Status
    because: str | None
    effect: Effect
    signer: str
    created: str
    sha256: str
    path: str


@dataclass(frozen=True, slots=True)
class ReviewRow(Result):
    """`standing` says whose key signed it. One that does not count changes nothing, and is shown all the same."""

    verdict: str
    part: str | None
    because: str
    standing: str
    counts: bool
    signer: str
    created: str


@dataclass(frozen=True, slots=True)
class CaseRow(Result):
    """`path` is inside the corpus, and `line` is null once the quote has gone.

    Both are of the newest code if `current`, and otherwise of the last in which the ledger could see the quote.
    `edited` says that the quote has changed since it was last reported, and `pull_request` that only pull requests
    have had the case. `condition` is the agent's latest name for it, and `tool` the scanner that reported it.

    `gone_because` is `code_removed` or `not_reported`. `branch` names the one that it is judged on, if it is not
    known in the code that was asked about.

    `evidence` is that of the latest claim, and `grounds` says in a few phrases what that rests on. `challenged` counts
    the challenges that gave an answer. `level` is a scanner's own. `project` is set if the ledger has several.
    """

    id: str
    status: Status
    path: str | None
    line: int | None
    repository_path: str | None
    current: bool
    edited: bool
    severity: str | None
    rule: str | None
    condition: str | None
    priors: list[str]
    pull_request: bool
    sealed: bool
    occurrences: list[OccurrenceRow]
    decisions: list[DecisionRow]
    tool: str | None
    gone_because: Literal["code_removed", "not_reported"] | None
    branch: str | None
    evidence: Word
    grounds: list[str]
    disputes: list[Dispute]
    reviews: list[ReviewRow]
    challenged: int
    level: str | None
    first_reported: str
    project: str | None


def row(case: CaseView) -> CaseRow:
    state, location, reported = case.state, case.location, case.latest.quote
    return CaseRow(
        id=case.id,
        status=case.status,
        path=case.path,
        line=case.line,
        repository_path=case.repository_path,
        current=state.current,
        edited=bool(location and reported and location.quote.code != reported.code),
        severity=case.severity,
        rule=case.statement.rule,
        # A later finding may cite the case in other words, which the evidence is not about.
        condition=case.book.statements[case.claimed.id].condition,
        priors=case.names,
        pull_request=case.pull_request,
        sealed=case.sealed,
        occurrences=[_occurrence(case, item) for item in case.occurrences],
        decisions=[decision_row(case.book, decision, effect) for decision, effect in state.effects.items()],
        tool=case.statement.tool,
        gone_because=None if case.status != "gone" else "not_reported" if state.reported is False else "code_removed",
        branch=next((it.ref or it.commit or it.name for it in case.versions), None) if case.elsewhere else None,
        evidence=case.evidence.word,
        grounds=wording.grounds(case.evidence) + ["another claim on this code is disputed"] * bool(case.other_disputes),
        disputes=case.evidence.disputes,
        reviews=[review_row(item) for item in case.reviews],
        challenged=sum(bool(it.report) for it in case.evidence.challenges),
        level=case.statement.level,
        first_reported=case.first_reported,
        project=case.book.scope.names[case.project] if len(case.book.scope.names) > 1 else None,
    )


def review_row(item: Reviewed) -> ReviewRow:
    it = item.review
    return ReviewRow(
        it.verdict, it.part, it.because, item.standing, item.counts, sshsig.fingerprint(it.signer), it.created
    )


def _occurrence(case: CaseView, item: Occurrence) -> OccurrenceRow:
    said, decision = case.book.statements[item.id], case.inherited.get(item.id)
    return OccurrenceRow(
        item.run,
        item.finding,
        item.version,
        said.path or said.address,
        said.line,
        decision.status if decision else None,
    )


def decision_row(book: Casebook, decision: CaseDecision, effect: Effect = "holds") -> DecisionRow:
    entry = book.reading.audit.entries[decision.record]
    record = book.triages.get(decision.record) or (entry.kept if isinstance(entry.kept, Review) else None)
    because, signer = record.because if record else None, sshsig.fingerprint(entry.signer)
    return DecisionRow(decision.kind, decision.status, because, effect, signer, entry.created, entry.sha256, entry.path)


def by_urgency(cases: Iterable[CaseView]) -> list[CaseView]:
    """What needs attention comes first, by its evidence and then its severity.

    Where none is stated, a model's case is middling, and a scanner's comes last. Some call everything an error.
    """

    def key(case: CaseView) -> tuple[object, ...]:
        settled = 0 if case.status in UNRESOLVED else STATUSES.index(case.status)
        severity = rank(case.severity) if case.severity else -0.5 if case.latest.tool else 0.5
        return settled, WORDS.index(case.evidence.word), -severity, -case.rank, case.path or "", case.line or 0

    return sorted(cases, key=key)
