"""`ledger challenge`, and a challenge as `show` presents it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ledger.core.format.challenge import ChallengeReport, PartQuote
from ledger.render import facts
from ledger.render.terminal import outcomes
from ledger.render.terminal.screen import Screen
from ledger.wording import clip, count, file_and_line, some

if TYPE_CHECKING:
    from ledger import Challenge, Challenges


def quotes(found: Iterable[PartQuote], indent: int, screen: Screen) -> Iterator[str]:
    for quote in found:
        yield " " * indent + screen.paint(file_and_line(clip(quote.path, 200), quote.line), "dim")
        yield from screen.quoted(clip(quote.exact_bytes, 1000), indent)


def report(it: ChallengeReport, indent: int, screen: Screen, *, brief: bool = False) -> Iterator[str]:
    """With `brief`, only a part that does not hold gets its reasons."""
    for name, part in it.parts.items():
        lowered = " (it said that this fails, on a counter-test without support)" * (part.given != part.verdict)
        yield f"{' ' * indent}{name:<15} {screen.label(part.verdict)}{lowered}"
        if not brief or part.verdict in ("fails", "cannot_tell"):
            yield from screen.quoted(part.because, indent + 2)
            yield from quotes(part.quotes, indent + 4, screen)
    for note in facts.challenge_notes(it):
        yield from screen.prose(note, indent)
    if it.counter_test and not brief:
        for text in (it.counter_test.command, *(file["text"] for file in it.counter_test.files)):
            yield from screen.quoted(text, indent + 2)


def one(it: "Challenge", screen: Screen) -> Iterator[str]:
    receipt = it.recorded.receipt
    yield f"{screen.paint(it.case, 'bold')}  challenge {it.run}: {screen.label(it.result)}"
    if receipt.challenge:
        yield from report(receipt.challenge, 2, screen, brief=True)
    else:
        yield f"  Its run ended {it.outcome}, and changes nothing."
        yield from screen.quoted(f"{receipt.failure.code}: {receipt.failure.message}", 2) if receipt.failure else ()
        yield from map(screen.paint, outcomes.judgment(receipt.violations, [], []))
    if it.trial is not None:
        tried = it.trial.receipt.trial
        reason = f" ({tried.reason})" if tried and tried.reason else ""
        result = screen.label(tried.result if tried else it.trial.outcome)
        yield f"  Trial {it.trial.run} of that reproducer: {result}{reason}"


def made(found: "Challenges", screen: Screen) -> Iterator[str]:
    for it in found.challenges:
        yield from one(it, screen)
        yield ""
    if found.left:
        yield from screen.prose(
            f"{count(len(found.left), 'case')} not challenged: {some(found.left)}. {found.stopped}", style="bad"
        )
    if found.challenges:
        tally = ", ".join(f"{n} {word}" for word, n in Counter(it.result for it in found.challenges).items())
        yield f"{count(len(found.challenges), 'challenge')}: {tally}. None decides a case: see `ledger show CASE`."
    elif not found.left:
        yield "No such case awaits a challenge, so none was made."
