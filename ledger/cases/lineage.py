"""Which versions of the code descend from which. A set of versions is an integer, with one bit for each."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import TypeVar

from ledger.cases.model import Version

V = TypeVar("V", bound=Version)


class Lineage:
    """`versions` come parents first."""

    def __init__(self, versions: Sequence[Version]) -> None:
        self.position = {version.id: at for at, version in enumerate(versions)}
        self._below: dict[str, int] = {}
        for version in versions:
            self._below[version.id] = self.bits([version]) | self.of(version.parents)

    def bits(self, versions: Iterable[Version]) -> int:
        return reduce(or_, (1 << self.position[version.id] for version in versions), 0)

    def of(self, versions: Iterable[Version]) -> int:
        """Return these versions and all that they descend from."""
        return reduce(or_, (self._below[version.id] for version in versions), 0)

    def holds(self, versions: int, id: str) -> bool:
        return id in self.position and bool(versions >> self.position[id] & 1)

    def newest(self, versions: Iterable[V]) -> list[V]:
        """Return those that no other descends from, in whatever order they were frozen. The last comes first."""
        given = sorted(set(versions), key=lambda version: -self.position[version.id])
        below, every = self.of(parent for it in given for parent in it.parents), self.of(given)
        tips = [it for it in given if not self.holds(below, it.id) and not self.bits(it.descendants) & every]
        return tips or given[:1]

    def main_line(self, versions: Sequence[V]) -> list[V]:
        """Return the newest versions of one project's main line, or else of whatever it has."""
        whole = [version for version in versions if not version.pull_request]
        return self.newest([version for version in whole if version.main_line] or whole or versions)
