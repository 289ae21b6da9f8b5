"""`ledger coverage`: each folder's files by state, and who examined them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ledger.coverage.files import STATES, Coverage, FileCoverage
from ledger.render.terminal import log
from ledger.render.terminal.screen import Screen
from ledger.views.coverage import by_folder
from ledger.wording import clip, count, some

_ROWS = 30
_BAR = 20


def _who(files: Sequence[FileCoverage], found: Coverage) -> str:
    runs = sorted(
        (found.runs[run] for file in files if file.state != "unknown" for run in file.runs), key=lambda it: it.created
    )
    last = {it.agent: it.created[:10] for it in runs}
    return some([f"{clip(agent, 30)} {day}" for agent, day in last.items()], 3)


@log.with_verdict
def lines(found: Coverage, screen: Screen) -> Iterator[str]:
    if len(found.files) <= _ROWS:
        width = max((len(file.path) for file in found.files), default=0)
        for file in found.files:
            path, who = screen.paint(file.path.ljust(min(width, 60))), screen.paint(_who([file], found), "dim")
            yield f"{file.state:<12} {path}  {who}".rstrip()
    else:
        folders = by_folder(found.files, _ROWS)
        width = min(max(map(len, folders)), 40)
        for folder, files in folders.items():
            states = Counter(file.state for file in files)
            shown = len(files) - states["not_covered"]
            bar = ("#" * (_BAR * states["examined"] // (shown or 1))).ljust(_BAR, ".")
            rest = ", ".join(
                f"{states[it]:,} {it}" for it in STATES if states[it] and it not in ("examined", "unexamined")
            )
            said = "; ".join(filter(None, (rest, _who(files, found))))
            counted = f"{states['examined']:>5,} of {shown:<5,}"
            yield f"{screen.paint(clip(folder, 40).ljust(width))}  {bar} {counted} {screen.paint(said, 'dim')}".rstrip()
    shown = len(found.files) - found.counts["not_covered"]
    rest = ", ".join(f"{found.counts[it]:,} {it}" for it in STATES[1:] if found.counts[it])
    at = f" at {found.commit[:12]}" if found.commit else ""
    yield ""
    examined = f"{found.counts['examined']:,} of {count(shown, 'file')}"
    yield from screen.prose(f"{found.of.capitalize()} examined {examined}{at}{f' ({rest})' if rest else ''}.")
