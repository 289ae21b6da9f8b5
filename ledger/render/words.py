"""The sentences that every view uses, so that none of them promises more than another."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Final

from ledger.core.format.trial import Step, TrialReport
from ledger.core.verifier.problems import Problem
from ledger.phrases import count, some

if TYPE_CHECKING:
    from ledger.query.model import ReceiptView, RunView
    from ledger.query.rows import Tested

SET_ASIDE = "Another receipt gave this run up as abandoned."

OUTCOME_TEXT: Final = {
    "admitted": "Every finding passed the structural rules. That does not make any of them true.",
    "no_findings": "The agent reported nothing. That does not show that there is nothing to find.",
    "rejected": "The answer, or at least one finding in it, broke a rule of form.",
    "failed": "The run gave no usable result, or broke its frozen limits.",
    "refused": "The run was stopped before anything was sent or run.",
    "abandoned": "The recording process died, and the run was closed afterwards.",
    "open": "The run was started, and has no valid receipt. Its result is unknown.",
    "conflict": "The run was closed more than once. Each receipt is shown, and none prevails.",
    "invalid": "A check of this run's records failed. Do not rely on anything that they say.",
    "tried": "A finding's repair was tried.",
}
BASIS_TEXT: Final = {
    "recomputed": "The outcome was derived again from the recorded evidence, and agrees.",
    "attested": "Only the signer attests to this outcome. It cannot be derived from the evidence.",
    "sealed": "The material is sealed, so the outcome was not recomputed. It is the signer's word.",
    "unchecked": "The outcome could not be recomputed. It is the signer's word.",
    "invalid": "This is what the receipt says. The run does not verify.",
}
RESULT_TITLE: Final = {
    "verified": "The record verifies",
    "incomplete": "The record is not fully verified",
    "failed": "This ledger FAILS verification",
}
RESULT_TEXT: Final = {
    "verified": "Every mechanical check was made and passed. That does not make any finding true.",
    "incomplete": "Nothing failed, but some checks could not be made. This is not a pass.",
    "failed": "It is not what its signatures and history say. Runs may be missing or altered. Do not rely on it.",
}
ORDER_TEXT: Final = {
    "separate": "Prior, start and receipt were committed separately, in that order. Anyone can backdate commits.",
    "same_commit": "Some of these records share a commit, as after a squash, so git shows no order for them.",
    "out_of_order": "Git's history holds these records out of order.",
    "unknown": "Git's history does not show in which order these records were committed.",
}
_LAPSES: Final = "That lapses if the quoted code changes."
STATUS_TEXT: Final = {
    "open": "It was reported, and no decision settles it.",
    "accepted": "The operator agrees that it is a fault, and it is not yet fixed.",
    "dismissed": "The operator, or a review that counts, holds that it is no fault. " + _LAPSES,
    "wont_fix": "The operator has decided to leave it as it is. " + _LAPSES,
    "fixed": "The operator says that it is fixed, or its failing command now passes. A report on later code undoes it.",
    "gone": "The quoted code is no longer there. That does not show that the fault was fixed.",
}
UNTESTED: Final = "No trial or review. It is only the agent's claim."
LOST_REVIEW: Final = "A review of this run is damaged or gone, so its verdict is not shown. It may refute a finding."
NOVELTY_TEXT: Final = {
    "NEW": "new: none of the known conditions",
    "CONFIRMS_KNOWN": "an instance of a known condition",
    "CHANGES_KNOWN": "a change to a known condition",
}
SEALED: Final = "The claim, its path and its evidence are sealed until the operator reveals them."
DATES: Final = "Times are in UTC, and are the signer's own claim."


def problem_codes(problems: list[Problem], spell: Callable[[str], str] = str) -> str:
    """Name the kinds of problem, each with how often it occurs."""
    codes = Counter(spell(problem.code) for problem in problems)
    named = [code if number == 1 else f"{code} ({number:,})" for code, number in list(codes.items())[:6]]
    return ", ".join([*named, *([f"and {count(len(codes) - 6, 'other kind')}"] if len(codes) > 6 else [])])


def banner(result: str, problems: list[Problem], spell: Callable[[str], str] = str) -> str:
    """Say in one line how verification ended."""
    found = f" Problems: {problem_codes(problems, spell)}." if problems else ""
    return f"{RESULT_TITLE[result]}. {RESULT_TEXT[result]}{found}"


def meaning(run: "RunView", receipt: "ReceiptView | None") -> str:
    """Say what a run's outcome means, and what it rests on."""
    if run.invalid or receipt is None:
        return OUTCOME_TEXT[run.outcome]
    said = [OUTCOME_TEXT[receipt.outcome], BASIS_TEXT[receipt.basis]]
    said += [OUTCOME_TEXT["conflict"]] if run.outcome == "conflict" else []
    return " ".join([*said, *(f"{SET_ASIDE} It is {item.entry.path}." for item in run.set_aside)])


def elsewhere(other: "Tested") -> str:
    return f"The same case, as {other.finding} of run {other.run}: {'; '.join(other.notes)}"


def when(instant: str) -> str:
    return f"{instant[:10]} {instant[11:19]}"


def ending(step: Step) -> str:
    ended = f"exit {step.exit_code}" if step.ended == "exit" else step.ended.replace("_", " ")
    return f"{ended} in its setup" if step.in_setup else ended


def copy(step: Step) -> str:
    return step.on if step.round == 1 else f"{step.on} again"


def tests(report: TrialReport) -> Iterator[str]:
    """Say what became of the tests, and of the repair's edits to them."""
    if found := report.tests:
        groups = {
            "Failed before and pass now": found.fixed,
            "Fail only now, or passed before and are gone": found.broken,
            "Fail as they did before": found.still_failing,
            "Ended in two ways": found.unstable,
        }
        yield from (f"{title}: {some(names)}" for title, names in groups.items() if names)
        if found.still_passing or any(groups.values()):  # a reproducer without a report counts no test at all
            yield f"Other tests that pass: {found.still_passing:,}"
    if report.test_edits:
        yield f"The deciding command ran without the repair's edits to {some(report.test_edits)}."
