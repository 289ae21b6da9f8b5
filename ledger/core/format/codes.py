"""Outcomes and exit statuses. `docs/codes.md` lists every code."""

from typing import Final

from ledger.core.format.receipt import Failure, Outcome

RUN_OUTCOMES: Final[tuple[Outcome, ...]] = ("admitted", "no_findings", "rejected", "failed", "refused", "abandoned")
OUTCOME_EXIT: Final = {"admitted": 0, "no_findings": 0, "rejected": 1, "failed": 3, "refused": 3, "abandoned": 3}
RESULT_EXIT: Final = {"verified": 0, "failed": 1, "incomplete": 3}

ABANDONED: Final = "run.abandoned"
# Failures that come before the prompt is sent.
REFUSALS: Final = frozenset(
    {
        "agent.prompt_too_long",
        "corpus.changed",
        "corpus.unavailable",
        "prior.not_committed",
        "publish.failed",
        "runtime.config_mismatch",
        "sandbox.unavailable",
        "start.not_committed",
    }
)


def outcome_of(failure: Failure) -> Outcome:
    if failure.code == ABANDONED:
        return "abandoned"
    return "refused" if failure.code in REFUSALS else "failed"
