"""Whose reviews count. Anyone can add one, so a bad review is set aside and never fails the ledger."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Final, Literal

from ledger.core.format.records import Prior, Receipt, Review
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry
from ledger.core.verify.problems import Found, notice

ReviewerRole = Literal["frozen", "trusted", "operator", "unvouched"]

NEW: Final = "NEW"
CAVEAT: Final = "A second key does not prove a second person."
STANDING_TEXT: Final = {
    "frozen": "a reviewer whom the prior named before the run",
    "trusted": "a reviewer whom you trust",
    "operator": "the ledger's own operator",
    "unvouched": "unvouched: the prior does not name this key, and you have not trusted it",
}


@dataclass(frozen=True)
class Reviewed:
    """A valid review. Of the operator's own verdicts only a refutation counts, since it goes against them."""

    entry: Entry
    review: Review
    standing: ReviewerRole

    @property
    def counts(self) -> bool:
        return self.standing in ("frozen", "trusted") or (self.standing, self.review.verdict) == ("operator", "refuted")


def check(audit: Audit) -> Iterator[Found]:
    for entry, review in audit.kept(Review):
        if refusal := objection(audit, review):
            yield notice(entry, "review.invalid", f"{refusal[1]} The review is ignored.")


def valid(audit: Audit) -> Iterator[Reviewed]:
    """Yield every valid review, in the order that their signers claim. None overrides another."""
    for entry, review in sorted(audit.kept(Review), key=lambda item: (item[0].created, item[0].sha256)):
        if not objection(audit, review):
            yield Reviewed(entry, review, standing(audit, review))


def disputed(reviews: Collection[Reviewed]) -> bool:
    """Tell whether those of one finding's reviews that count disagree."""
    said = {(it.review.part, it.review.verdict) for it in reviews if it.counts and it.review.verdict != "undecided"}
    return len(said) > len({part for part, _ in said})


def standing(audit: Audit, review: Review) -> ReviewerRole:
    prior = _prior(audit, audit.record(audit.entries[review.subject], Receipt))
    frozen = bool(prior and prior.settings and review.signer in prior.settings.reviewers)
    trusted = review.signer in audit.policy.reviewers
    if audit.keys and audit.keys.ever_listed(review.signer):
        # A removed key may have been stolen. But adding a reviewer's key and removing it must not void a refutation.
        return "operator" if frozen or trusted or review.signer in audit.keys.current else "unvouched"
    return "frozen" if frozen else "trusted" if trusted else "unvouched"


def objection(audit: Audit, review: Review) -> tuple[str, str] | None:
    """Return the code and the reason for which a review is invalid."""
    entry = audit.entries.get(review.subject)
    receipt = audit.record(entry, Receipt) if entry and entry.type == "Receipt" and entry.counted else None
    if not entry or not receipt or receipt.run != review.run or all(it.id != review.finding for it in receipt.findings):
        return "finding.unknown", f"The ledger holds no such receipt with a finding {review.finding}."
    if entry.seal == "sealed":
        return "review.sealed", "The finding is still sealed, so nobody could check a review of it."
    if review.verdict == "upheld" and audit.keys and audit.keys.ever_listed(review.signer):
        return "review.operator_upholds", "An operator's key may refute a finding of its ledger, but never uphold one."
    if review.reclassified_as is not None:
        prior = _prior(audit, receipt)
        known = [condition.id for condition in (prior and prior.known_conditions) or []]
        if review.verdict != "reclassified" or review.reclassified_as not in (NEW, *known):
            choices = ", ".join((NEW, *known[:20]))
            return "review.classification", f"Only the verdict reclassified names a class, and it is one of: {choices}."
    return None


def _prior(audit: Audit, receipt: Receipt) -> Prior | None:
    entry = audit.entries.get(receipt.prior_sha256)
    return entry.kept if entry and isinstance(entry.kept, Prior) else None
