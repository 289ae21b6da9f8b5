"""Codes in a few plain words, for places that have no room for a whole message."""

from collections.abc import Iterable
from typing import Final

# What is not established, to follow "Not established:". The most important come first.
GAPS: Final = {
    "no_result": "anything about the code",
    "consequence": "that the claim is true",
    "rejected_claims": "whether what was rejected is true",
    "absence_of_faults": "that the code has no faults",
    "test_untouched": "that the code was mended and not a test",
    "sabotage_noticed": "that the repair does more than remove the code",
    "isolation": "that the commands were isolated",
    "tests_ran": "that any test ran",
    "frozen_command": "that the command is impartial",
    "control": "that the repair breaks nothing",
    "repair_complete": "that the repair is right beyond these tests",
    "fix_complete": "that the fault is gone beyond these tests",
    "classification": "that it is filed correctly",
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
