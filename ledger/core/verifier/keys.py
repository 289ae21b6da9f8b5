"""Who may sign, as the first record and the key changes say.

A key change counts only if its signer is a root key in every record that it names as `previous`. That holds for a
join too: if one side were enough, a stolen root key could fork from before its removal and then join itself in.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ledger.core.format.graph import parents_first
from ledger.core.format.records import Genesis, KeyChange


@dataclass(frozen=True)
class Keys:
    """`tips` are the key records that no other follows: one, unless they fork.

    `removed` gives each former key's accepted heads. `refused` are the key changes that do not count.
    """

    ledger: str
    tips: dict[str, Genesis | KeyChange]
    roots: frozenset[str]
    runners: frozenset[str]
    removed: dict[str, list[str]]
    refused: list[str]

    @property
    def current(self) -> frozenset[str]:
        return self.roots | self.runners

    def ever_listed(self, key: str) -> bool:
        return key in self.roots or key in self.runners or key in self.removed


def _is_root(key: str, record: Genesis | KeyChange) -> bool:
    removed = record.removed if isinstance(record, KeyChange) else []
    return key in record.root_keys and all(item.key != key for item in removed)


def resolve(ledger: str, genesis: Genesis, changes: Mapping[str, KeyChange]) -> Keys:
    valid: dict[str, Genesis | KeyChange] = {ledger: genesis}
    for id in parents_first(sorted(changes), lambda id: changes[id].previous if id in changes else ()):
        change = changes.get(id)
        if change and all(before in valid and _is_root(change.signer, valid[before]) for before in change.previous):
            valid[id] = change
    followed = {before for record in valid.values() if isinstance(record, KeyChange) for before in record.previous}
    tips = {id: record for id, record in valid.items() if id not in followed}
    removed: dict[str, list[str]] = {}
    for tip in tips.values():
        for item in tip.removed if isinstance(tip, KeyChange) else ():
            removed.setdefault(item.key, []).extend(item.accepted)
    roots = frozenset(key for tip in tips.values() for key in tip.root_keys if key not in removed)
    runners = frozenset(key for tip in tips.values() for key in tip.run_keys if key not in removed)
    for record in valid.values():
        for key in {*record.root_keys, *record.run_keys} - roots - runners:
            removed.setdefault(key, [])
    return Keys(ledger, tips, roots, runners, removed, [id for id in changes if id not in valid])
