"""The repository as a map: a tile for each folder, as large as its share of the files, and filled by their states."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ledger.coverage.files import STATES, Coverage
from ledger.views.coverage import by_folder

_FOLDERS = 40
_ASPECT = 2.4  # as the page draws it


class Tile(NamedTuple):
    """Its place is in percent. Each of `bands` is a state, and where it begins and how wide it is within the tile."""

    name: str
    states: Counter[str]
    x: float
    y: float
    width: float
    height: float

    @property
    def bands(self) -> Iterator[tuple[str, float, float]]:
        at = 0.0
        for state in filter(self.states.get, STATES):
            yield state, round(at, 2), round(share := 100 * self.states[state] / self.states.total(), 2)
            at += share


def tiles(found: Coverage) -> list[Tile]:
    folders = by_folder(found.files, _FOLDERS) if found.files else {}
    counted = [(name, Counter[str](file.state for file in files)) for name, files in folders.items()]
    return list(_halved(sorted(counted, key=lambda it: -it[1].total()), 0, 0, 100, 100))


def _halved(items: list[tuple[str, Counter[str]]], x: float, y: float, width: float, height: float) -> Iterator[Tile]:
    if len(items) < 2:
        yield from (Tile(*item, *(round(it, 2) for it in (x, y, width, height))) for item in items)
        return
    sums = list(accumulate(states.total() for _, states in items))
    cut = min(range(1, len(items)), key=lambda at: abs(2 * sums[at - 1] - sums[-1]))
    share = sums[cut - 1] / sums[-1]
    if width * _ASPECT > height:
        yield from _halved(items[:cut], x, y, width * share, height)
        yield from _halved(items[cut:], x + width * share, y, width * (1 - share), height)
    else:
        yield from _halved(items[:cut], x, y, width, height * share)
        yield from _halved(items[cut:], x, y + height * share, width, height * (1 - share))
