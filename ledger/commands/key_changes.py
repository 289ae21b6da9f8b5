"""What the next key change should say. Pure; `core/verifier/keys.py` decides whether it counts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ledger.core.format.graph import ancestry
from ledger.core.format.records import Genesis, KeyChange, RemovedKey

KeyRecord = Genesis | KeyChange


@dataclass
class KeySet:
    """A root key may sign all that a run key may. `removed` gives each former key's accepted heads."""

    roots: set[str]
    runners: set[str]
    removed: dict[str, set[str]]

    @classmethod
    def of(cls, record: KeyRecord) -> "KeySet":
        removed = record.removed if isinstance(record, KeyChange) else []
        return cls(set(record.root_keys), set(record.run_keys), {item.key: set(item.accepted) for item in removed})

    @property
    def current(self) -> set[str]:
        return self.roots | self.runners

    def add(self, key: str, *, root: bool) -> None:
        self.removed.pop(key, None)
        if key not in self.roots:
            (self.roots if root else self.runners).add(key)

    def remove(self, key: str, accepted: Collection[str]) -> None:
        self.roots.discard(key)
        self.runners.discard(key)
        self.removed.setdefault(key, set()).update(accepted)

    def fields(self) -> dict[str, Any]:
        removed = [RemovedKey(key=key, accepted=sorted(heads)) for key, heads in sorted(self.removed.items())]
        return {"root_keys": sorted(self.roots), "run_keys": sorted(self.runners), "removed": removed}


def joined(tips: Collection[str], records: Mapping[str, KeyRecord]) -> KeySet:
    """Merge the sides of a fork. What any side took away stays away.

    What only some sides grant is kept if one of them is sound: none of its own changes is signed by a key that another
    side deposed. Whoever steals a root key can fork from before its removal, and must gain nothing by the join.
    """

    def previous(id: str) -> list[str]:
        record = records[id]
        return record.previous if isinstance(record, KeyChange) else []

    lines = {tip: ancestry([tip], previous) for tip in tips}
    sides = {tip: KeySet.of(records[tip]) for tip in tips}
    deposed = {tip: {key for id in lines[tip] for key in records[id].root_keys} - sides[tip].roots for tip in tips}
    sound = [
        sides[tip]
        for tip in tips
        if not any(records[id].signer in deposed[other] for other in tips for id in lines[tip] - lines[other])
    ]

    def granted(each: list[set[str]], by_sound: list[set[str]]) -> set[str]:
        return set.intersection(*each).union(*by_sound)

    every = list(sides.values())
    gone = {key for side in every for key in side.removed}
    roots = granted([side.roots for side in every], [side.roots for side in sound]).difference(gone, *deposed.values())
    current = granted([side.current for side in every], [side.current for side in sound]) - gone
    removed = {
        key: granted(*([side.removed.get(key, set()) for side in group] for group in (every, sound)))
        for key in gone.union(*(side.current for side in every)) - current
    }
    runners = {key for key in current if key not in roots or any(key in side.runners for side in every)}
    return KeySet(roots, runners, removed)
