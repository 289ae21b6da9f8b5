"""Studies, for a terminal."""

from collections.abc import Iterator

from ledger.render import studies as words
from ledger.render.terminal.screen import Screen
from ledger.studies.results import ArmShown, StudyShown, percents
from ledger.wording import count

_AXIS = 30


def lines(study: StudyShown, screen: Screen) -> Iterator[str]:
    yield f"{screen.paint(f'Study {study.name}', 'bold')}  {_state(study, screen)}"
    yield from screen.prose(words.plan(study))
    if study.success and (site := study.success.site):
        yield from screen.quoted(site.exact_bytes, 2)
    yield ""
    width = max(len(screen.paint(arm.name)) for arm in study.arms)
    for arm in study.arms:
        yield from _arm(arm, width, screen, counted=study.result != "failed")
    for text in words.remarks(study):
        yield from screen.prose(text)
    for problem in study.problems[:20]:
        style = "bad" if problem.state == "failed" else "warn"
        yield from screen.prose(f"{problem.code}: {problem.message}", style=style, hang=2)
    if len(study.problems) > 20:
        yield f"And {len(study.problems) - 20:,} more. --json lists them all."
    if study.sentence:
        yield from ("", screen.paint("To quote", "bold"), *screen.prose(study.sentence, 2))
    yield from ("", screen.paint("Not established", "bold"))
    for gap in study.not_established:
        yield from screen.prose(f"- {gap.text}", 2, hang=2)


def _state(study: StudyShown, screen: Screen) -> str:
    return screen.paint(words.state(study), "alarm" if study.result == "failed" else "" if study.complete else "warn")


def _arm(arm: ArmShown, width: int, screen: Screen, *, counted: bool) -> Iterator[str]:
    name = screen.paint(arm.name).ljust(width)
    if arm.interval and arm.successes is not None and counted:
        score = f"{arm.successes} of {arm.planned}".rjust(2 * len(str(arm.planned)) + 4)
        yield f"  {name}  {score}  {_drawn(arm.interval, arm.successes / arm.planned)}  {percents(arm.interval)}"
    else:
        yield f"  {name}  {arm.planned - arm.missing} of {count(arm.planned, 'slot')} filled"
    for text in words.details(arm):
        yield from screen.prose(text, 4, "dim", hang=2)
    yield ""


def _drawn(interval: tuple[float, float], share: float) -> str:
    low, high, at = (round(value * _AXIS) for value in (*interval, share))
    return f"[{''.join('o' if n == at else '-' if low <= n <= high else ' ' for n in range(_AXIS + 1))}]"


def listing(studies: list[StudyShown], screen: Screen) -> Iterator[str]:
    for study in studies:
        scores = ", ".join(
            f"{arm.name} {'?' if arm.successes is None or study.result == 'failed' else arm.successes} of {arm.planned}"
            for arm in study.arms
        )
        name = screen.paint(study.name, "bold")
        yield f"{study.sha256[:12]}  {name}  {_state(study, screen)}  {screen.paint(scores)}"
    if not studies:
        yield "There is no study. `ledger study register FILE` makes one."
