"""The sentences that every view uses, so that none of them promises more than another."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Final

from ledger.core.format.trial import Step, TrialReport
from ledger.core.verify.problems import Problem
from ledger.wording import SUITE_TEXT, clip, count, short, some

if TYPE_CHECKING:
    from ledger.cases.rows import ReviewRow
    from ledger.core.protocols.evidence import Dispute
    from ledger.store.reading import ReceiptView, RunView
    from ledger.views.finding import Tested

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
CHALLENGE_TEXT: Final = {
    "disputed": "The challenger holds that a part of the finding fails. That proposes a decision, and makes none.",
    "withstood": "The challenger found every part to hold.",
    "undecided": "The challenger could not tell about some part, and found none to fail.",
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
    "gone": "The quoted code has gone, or its scanner no longer reports it. That does not show a fix.",
}
UNTESTED: Final = "No trial, challenge or review."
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


def dispute(it: "Dispute") -> str:
    """Say who speaks against which part. Its reason follows, as somebody's text."""
    who = f"{it.by} {it.record[:12] if it.by == 'review' else short(it.record)}"
    ran = ", with a counter-test that ran" * it.counter_test
    return f"The {who} disputes {f'its {it.part}' if it.part else 'it'}{ran}"


def review(it: "ReviewRow") -> str:
    return (
        f"review: {it.verdict}{f' ({it.part})' if it.part else ''}, {it.standing}{'' if it.counts else ', not counted'}"
    )


def age(instant: str, now: datetime) -> str:
    year, month, day = map(int, instant[:10].split("-"))
    days = max(now.toordinal() - date(max(year, 1), month, 1).toordinal() - day + 1, 0)
    return "today" if not days else f"{days}d" if days < 100 else f"{days // 30}mo" if days < 730 else f"{days // 365}y"


def triage_command(case: str, disputes: Sequence["Dispute"]) -> str:
    """Only a fault that is not there is proposed for dismissal. A wrong consequence leaves a real one."""
    whole = any(it.part in (None, "behaviour", "expectation") for it in disputes)
    parts = " and ".join(dict.fromkeys(it.part or "claim" for it in disputes))
    return f"ledger triage {case} --as {'dismissed' if whole else 'accepted'} --because 'Its {parts} is disputed: ...'"


def rule_command(rule: str) -> str:
    return f"ledger triage --rule {shlex.quote(rule)} --as dismissed --because TEXT"


def when(instant: str) -> str:
    return f"{instant[:10]} {instant[11:19]}"


def ending(step: Step) -> str:
    ended = f"exit {step.exit_code}" if step.ended == "exit" else step.ended.replace("_", " ")
    return f"{ended} in its setup" if step.in_setup else ended


def copy(step: Step) -> str:
    return step.on.replace("_", " ") + " again" * (step.round > 1)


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
        if found.still_passing:  # a reproducer without a report counts no test at all
            yield f"Other tests that pass: {found.still_passing:,}"
    if report.test_edits:
        yield f"The repair changes a test, in {some(report.test_edits)}. The deciding command ran without that."
    if report.suite:
        yield SUITE_TEXT[report.suite]
    if report.culprit:
        yield f"That was seen in: {clip(report.culprit, 200)}"


# What is not established, to follow "Not established:". The most important come first.
GAPS: Final = {
    "no_result": "anything about the code",
    "consequence": "that the claim is true",
    "rejected_claims": "whether what was rejected is true",
    "challenge_right": "that the challenger is right",
    "fresh_session": "that its session was fresh",
    "absence_of_faults": "that the code has no faults",
    "test_untouched": "that the code was mended and not a test",
    "sabotage_noticed": "that the repair does more than remove the code",
    "isolation": "that the commands were isolated",
    "tests_ran": "that its command ran a test",
    "frozen_command": "that the command is impartial",
    "control": "that the repair breaks nothing",
    "repair_complete": "that the repair is right beyond these tests",
    "fix_complete": "that the fault is gone beyond these tests",
    "classification": "that it is filed correctly",
    "expectation": "that the project intends otherwise",
    "repair_works": "that its repair works",
    "completeness": "that nothing was missed",
}
_WORDS: Final = {
    "answer.empty": "empty answer",
    "answer.not_json": "answer is not JSON",
    "answer.ambiguous": "more than one answer",
    "answer.duplicate_key": "answer repeats a key",
    "answer.too_large": "answer too large",
    "answer.shape": "malformed answer",
    "finding.shape": "malformed finding",
    "finding.unplaced": "result has no place in the code",
    "path.not_in_corpus": "file was not presented",
    "quote.absent": "quote not in the file",
    "quote.repeated": "quote occurs more than once",
    "novelty.new_cites_known": "called new, yet cites a known condition",
    "novelty.unknown_reference": "cites no known condition",
    "confidence.not_prose": "a rating in place of reasons",
    "limits.empty": "no limits stated",
    "repair.out_of_scope": "repair reaches beyond the quote",
    "repair.no_change": "repair changes nothing",
    "agent.exit": "agent exited with an error",
    "agent.signal": "agent was killed",
    "agent.timeout": "agent ran out of time",
    "agent.no_answer": "agent gave no answer",
    "agent.refusal": "agent refused",
    "agent.truncated": "answer was cut off",
    "not_utf8": "not UTF-8",
    "wont_fix": "won't fix",
    "link": "a link",
    "sparse": "outside the sparse checkout",
    "special": "a device or a pipe",
    "secret": "looks like a secret",
    "name": "unusable name",
    "repository": "another repository",
}


def plain(code: str) -> str:
    """Most codes are words already, once their dots and underscores are gone."""
    return _WORDS.get(code) or code.replace("_", " ").replace(".", " ")


def note(text: str) -> str:
    """Spell the codes in one of the ledger's own short notes, such as `trial: not_fixed`."""
    return " ".join(plain(word) if "_" in word else word for word in text.split(" "))


def gaps(codes: Iterable[str], most: int = len(GAPS)) -> str:
    """Name the first few things that are not established, and count the rest."""
    given = set(codes)
    named = [text for code, text in GAPS.items() if code in given][:most]
    rest = len(given) - len(named)
    more = f"{rest} {'more ' * bool(named)}thing{'s' * (rest > 1)}"
    return ", ".join(named) + (f", and {more}" if named and rest else more if rest else "")
