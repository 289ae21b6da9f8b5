"""The one word for what speaks for and against a claim. Ledgers and bundles both derive it here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Final, Literal, NamedTuple

from ledger.core.format.base import Result
from ledger.core.format.challenge import ChallengePlan, ChallengeReport, PartQuote
from ledger.core.format.records import Review
from ledger.core.format.trial import TrialPlan, TrialReport

Word = Literal["upheld", "withstood", "reproduced", "claimed", "disputed"]
# The best supported comes first.
WORDS: Final[tuple[Word, ...]] = ("upheld", "withstood", "reproduced", "claimed", "disputed")
Author = Literal["project", "operator", "agent", "challenger"]
# A bundle's README repeats this, so it cannot change.
CONTRADICTED: Final = "The probe of the condition that it is filed under does not find that condition in this file."


class Tried(NamedTuple):
    run: str
    created: str
    receipt: str
    plan: TrialPlan
    report: TrialReport

    @property
    def author(self) -> Author:
        """Whose test it was."""
        if self.plan.challenge:
            return "challenger"
        if reproducer := self.plan.reproducer:
            return "agent" if reproducer.from_answer else "operator"
        return "project" if self.plan.suite else "operator"


class Answered(NamedTuple):
    """A challenge. It has no report if it failed or was rejected."""

    run: str
    created: str
    receipt: str | None
    plan: ChallengePlan
    report: ChallengeReport | None

    def saw(self, trial: Tried) -> bool:
        """Tell whether it was shown the trial, wrote its test, or had that test in the claim."""
        same = (self.plan.subject, self.plan.finding) == (trial.plan.subject, trial.plan.finding)
        wrote = trial.author == "challenger" and trial.plan.challenge == self.receipt
        return self.plan.trial == trial.receipt or wrote or (trial.author == "agent" and same)


@dataclass(frozen=True, slots=True)
class Dispute(Result):
    """`by` is a `challenge`, a `probe` or a `review`. `record` is the id of its run, or the hash of the review."""

    by: str
    record: str
    created: str
    part: str | None
    because: str
    quotes: list[PartQuote]
    counter_test: bool = False


class Weighed(NamedTuple):
    """`trial` is the one that withstood, the newest with a verdict, or the newest. `disputes` are those that stand.

    `unseen` says that the claim withstood by an older trial than its newest.
    """

    word: Word
    trial: Tried | None
    challenges: Sequence[Answered]
    disputes: list[Dispute]
    unseen: bool = False

    @property
    def answered(self) -> bool:
        return any(it.report for it in self.challenges)


CLAIMED: Final = Weighed("claimed", None, (), [])


def weigh(trials: Sequence[Tried], challenges: Sequence[Answered], reviews: Sequence[tuple[str, Review]]) -> Weighed:
    """All come oldest first. `trials` were recomputed and are no retests, and `reviews`, with their hashes, count."""
    upholding = [review for _, review in reviews if review.verdict == "upheld"]
    disputes = [
        it
        for it in _disputes(trials, challenges, reviews)
        if not any(later.created > it.created and later.part in (None, it.part) for later in upholding)
    ]
    verdicts = [it for it in reversed(trials) if it.report.result != "inconclusive"]
    trial = next(iter(verdicts), trials[-1] if trials else None)
    shown = list(takewhile(lambda it: it.report.result == "demonstrated", verdicts))
    agreeing = [it for it in challenges if it.report and it.report.result == "withstood"]
    if disputes:
        return Weighed("disputed", trial, challenges, disputes)
    if any(review.part is None for review in upholding):
        return Weighed("upheld", trial, challenges, [])
    if stood := next((it for it in shown if any(one.saw(it) for one in agreeing)), None):
        return Weighed("withstood", stood, challenges, [], stood is not trial)
    return Weighed("reproduced" if shown else "claimed", trial, challenges, [])


def _disputes(
    trials: Sequence[Tried], challenges: Sequence[Answered], reviews: Sequence[tuple[str, Review]]
) -> Iterator[Dispute]:
    for id, review in reviews:
        if review.verdict in ("refuted", "reclassified"):
            part = review.part or ("classification" if review.verdict == "reclassified" else None)
            yield Dispute("review", id, review.created, part, review.because, [])
    for run, created, _, _, report in challenges:
        test = report.counter_test if report else None
        for name, failed in report.failed.items() if report else ():
            ran = bool(test and (test.refutes, test.support) == (name, "supports"))
            yield Dispute("challenge", run, created, name, failed.because, failed.quotes, ran)
    for it in [it for it in trials if it.report.probe == "contradicted"][-1:]:
        yield Dispute("probe", it.run, it.created, "classification", CONTRADICTED, [])
