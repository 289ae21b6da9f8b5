"""Signing a verdict on one finding, with any key."""

import logging
from typing import get_args

from ledger.core.errors import UsageError, suggestion
from ledger.core.format.challenge import PARTS
from ledger.core.format.records import Review, Verdict
from ledger.core.verify import reviews
from ledger.options import one_word
from ledger.runs import subjects
from ledger.runs.results import Recorded
from ledger.store.audit import examine
from ledger.store.secrets.masking import Masker
from ledger.store.writer import Writer, valid_text

log = logging.getLogger("ledger")

BECAUSE_CHARACTERS = 65_536


def check_words(verdict: str, because: str) -> None:
    if verdict not in (verdicts := get_args(Verdict)):
        message = f"--verdict {verdict}: choose from {', '.join(verdicts)}.{suggestion(verdict, verdicts)}"
        raise UsageError("review.verdict", message)
    check_because(because, "review.because")


def check_because(because: str, code: str, *, needed: bool = True) -> None:
    if (needed and not because.strip()) or len(because) > BECAUSE_CHARACTERS:
        raise UsageError(code, f"Give your reasons with --because, in up to {BECAUSE_CHARACTERS:,} characters.")


def masked_because(because: str, masker: Masker) -> str:
    """Hide known values and folders only: a reason may well quote a URL's path, or the shape of a token."""
    return masker.mask_trace(valid_text(because).encode()).decode(errors="replace")


def review(
    writer: Writer,
    run: str,
    finding: str,
    verdict: str,
    because: str,
    reclassified_as: str | None = None,
    part: str | None = None,
) -> Recorded:
    check_words(verdict, because)
    with writer.recording():
        subject = subjects.receipt_of(writer, run)
        fields = {
            "subject": subject.sha256,
            "run": subject.record.run,
            "finding": subjects.finding_of(subjects.listed(subject), finding).id,
            "verdict": verdict,
            "because": masked_because(because, writer.masker()),
            "reclassified_as": reclassified_as,
            "part": part and one_word(part, PARTS, "--part"),
        }
        audit = examine(writer.repo.root)
        unsigned = Review.model_construct(signer=writer.signer.public_key, **fields)  # type: ignore[arg-type]
        if refusal := reviews.objection(audit, unsigned):
            raise UsageError(*refusal)
        new = writer.sign(Review, parents=[], **fields)
        commit = writer.record(f"Review {new.record.finding} of run {new.record.run}: {verdict}", new)
    if reviews.standing(audit, new.record) == "unvouched":
        log.warning("The prior does not name your key, so this review is unvouched for readers who do not trust it.")
    return Recorded(new.sha256, new.path, commit)
