"""Listing and changing a ledger's keys. `core.verify.entries` decides whether a change counts.

A change's signer is checked here and not by the writer, since it must be a root key on every side of a fork.
"""

import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ledger.core.errors import UsageError
from ledger.core.format import layout, limits, records, sshsig
from ledger.core.format.base import Record, Result, sha256
from ledger.core.format.records import Genesis, KeyChange, RemovedKey, Review, ancestry
from ledger.core.verify.entries import Keys
from ledger.options import StrPath
from ledger.store import files, heads
from ledger.store.journal import Change
from ledger.store.keys import signing_key
from ledger.store.keys.key_lists import read_public_keys
from ledger.store.records import RecordStore
from ledger.store.writer import Writer
from ledger.wording import count

KeyRecord = Genesis | KeyChange


log = logging.getLogger("ledger")

_NARROW = "To accept fewer, run `ledger key remove` with `--accept none`, and then with `--accept HASH`."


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


@dataclass(frozen=True)
class ListedKey(Result):
    """`role` is null for a key that the ledger never listed. `accepted` are a removed key's accepted heads."""

    key: str
    fingerprint: str
    role: Literal["root", "run", "removed"] | None
    accepted: list[str]


@dataclass(frozen=True)
class KeyListing(Result):
    """`own` is the key that commands would sign with, if there is one. `ledger` is null where there is no ledger."""

    ledger: str | None
    keys: list[ListedKey]
    forked: bool
    own: ListedKey | None


@dataclass(frozen=True)
class KeysChanged(Result):
    """`keys` are those concerned, as they stand now. If nothing had to change, the record and commit are null."""

    sha256: str | None
    path: str | None
    commit: str | None
    keys: list[ListedKey]
    forked: bool


def show(root: Path | None, key: Path | None = None, *, create: bool = False) -> KeyListing:
    """List a ledger's keys, and the user's own. That is never unlocked, and is made first if `create` says so."""
    known = RecordStore(root).keys if root else None
    path = signing_key.locate(key)
    if create and not os.path.lexists(path):
        if any((folder / ".git").exists() for folder in path.resolve().parents):
            raise UsageError(
                "key.in_repository", f"{path} lies inside a git repository. Name a place outside it with --key."
            )
        signing_key.generate(path)
        log.warning("Made a signing key at %s.", path)
    reader = known is not None and path == signing_key.default_path() and not path.exists()
    own = None if reader else _describe(signing_key.public_key(key), known)
    if known is None:
        return KeyListing(None, [], False, own)
    listed = [*sorted(known.roots), *sorted(known.runners - known.roots), *sorted(known.removed)]
    return KeyListing(known.ledger, [_describe(item, known) for item in listed], len(known.tips) > 1, own)


def add(writer: Writer, public_key: StrPath, *, root: bool = False) -> KeysChanged:
    """List every key in a file, or one line of such a file. In a fork, on each side that the signer may change."""
    wanted = _read(public_key)
    with writer.recording():
        changes = []
        for id, tip in _own_tips(writer).items():
            after = KeySet.of(tip)
            for key in wanted:
                after.add(key, root=root)
            if after != KeySet.of(tip):
                changes.append(([id], after))
        returning = [key for key in wanted if key in writer.store.keys.removed]
        done = _commit(writer, f"Add {'root' if root else 'run'} {_named(wanted)}", changes, wanted)
    if returning and changes and not done.forked:
        log.warning("The %s had been removed. Everything that it ever signed counts again.", _named(returning))
        _warn_if_passed_over(writer)
    return done


def remove(writer: Writer, public_key: StrPath, *, accept: Sequence[str] = ()) -> KeysChanged:
    """Remove keys, given as for `add` or by fingerprint, or accept more of a removed key's records.

    `accept` holds records' hashes, each with its ancestors, or "all" or "none". A first removal defaults to "all".
    Only "none" takes back what was accepted before.
    """
    with writer.recording():
        known = writer.store.keys
        wanted = _listed(public_key, known)
        (id, tip), *_ = _own_tips(writer).items()
        if len(known.tips) > 1:
            raise UsageError("keys.forked", "The key changes fork. Join them first, with `ledger key join`.")
        after = KeySet.of(tip)
        if not after.roots.difference(wanted):
            raise UsageError(
                "key.last_root", "That would leave no root key. Add its successor first, with `ledger key add --root`."
            )
        signed = _Signed(writer)
        none = list(accept) == ["none"]
        for key in wanted:
            if none:
                after.removed.pop(key, None)
            after.remove(key, () if none else signed.to_accept(key, accept, known.removed.get(key)))
        again = f"Accept {'no' if none else 'more'} records of the removed"
        verb = "Remove" if known.current.intersection(wanted) else again
        done = _commit(writer, f"{verb} {_named(wanted)}", [([id], after)] if after != KeySet.of(tip) else [], wanted)
    left = {id for key in wanted for id in signed.outside(key, after.removed[key])}
    _warn_of_unaccepted([signed.path(id) for id in left])
    if accept and list(accept) not in (["all"], ["none"]):
        beyond = {id for key in wanted for id in signed.outside(key, map(signed.find, accept))}
        if kept := beyond - left:
            log.warning("What was accepted before still is: %s. %s", count(len(kept), "other record"), _NARROW)
    _warn_of_refutations(writer, known.current.intersection(wanted))
    if done.commit and not none and known.removed.keys() & wanted:
        _warn_if_passed_over(writer)
    return done


def _warn_if_passed_over(writer: Writer) -> None:
    """A prior that was frozen while an earlier one did not count could not succeed it."""
    from ledger.store.audit import examine

    if found := [item for item in examine(writer.repo.root).problems.all() if item.code == "prior.lineage"]:
        log.warning("`verify` fails now: %s passes over a prior that counts again. %s", found[0].path, _NARROW)


def _warn_of_unaccepted(paths: list[str]) -> None:
    if paths:
        log.warning(
            "With %s not accepted, and so not counted, `verify` says `incomplete`.", count(len(paths), "record")
        )
    for name, cure in (("withdrawal", "`ledger recover` or `ledger withdraw`"), ("reveal", "`ledger reveal`")):
        if any(path.endswith(f"/{name}.json") for path in paths):
            log.warning("A %s among them has no effect now. If `verify` fails for that, run %s.", name, cure)


def _warn_of_refutations(writer: Writer, removed: Collection[str]) -> None:
    """A review is nobody's ancestor, so it cannot be accepted."""
    reviews = [item.record for item in writer.store.dated(Review) if item.record.signer in removed]
    if refuted := sorted({f"{it.run} {it.finding}" for it in reviews if it.verdict == "refuted"}):
        log.warning(
            "A removed key's refutations count only for a reader who gives it with --reviewer, or if the prior names "
            "it. Sign those that still hold again with `ledger review`: %s",
            ", ".join(refuted),
        )


def join(writer: Writer) -> KeysChanged:
    """End a fork of the key changes, with a key that is a root on every side."""
    with writer.recording():
        tips = writer.store.keys.tips
        if len(_own_tips(writer)) < len(tips):
            raise UsageError(
                "key.not_root",
                "A join needs a key that is a root on every side of the fork, and yours is not. Have a root of each "
                "other side run `ledger key add --root` with your public key.",
            )
        if len(tips) == 1:
            return _commit(writer, "", [], [])
        after = joined(tips, _key_records(writer.repo.root))
        if not after.roots:
            raise UsageError(
                "key.last_root", "The join would leave no root key. Add a new one first, with `ledger key add --root`."
            )
        done = _commit(
            writer, "Join the key changes", [(sorted(tips), after)], sorted({*after.current, *after.removed})
        )
    sides = [KeySet.of(tip) for tip in tips.values()]
    for key in sorted({key for side in sides for key in (side.roots - after.roots) | (side.current - after.current)}):
        log.warning(
            "The %s loses the role that one side gave it: another side removed it, or removed the key that added it. "
            "`ledger key add` gives it back.",
            _named([key]),
        )
    for key, accepted in sorted(after.removed.items()):
        if any(accepted - side.removed[key] for side in sides if key in side.removed):
            log.warning("The records of the %s that only one side accepted now count. %s", _named([key]), _NARROW)
    return done


def _describe(key: str, known: Keys | None) -> ListedKey:
    role: Literal["root", "run", "removed"] | None = None
    if known and known.ever_listed(key):
        role = "root" if key in known.roots else "run" if key in known.runners else "removed"
    return ListedKey(key, sshsig.fingerprint(key), role, sorted(set(known.removed.get(key, ()))) if known else [])


def _named(listed: Sequence[str]) -> str:
    return f"key {sshsig.fingerprint(listed[0])}" if len(listed) == 1 else f"keys ({len(listed)})"


def _read(given: StrPath, *, restricted: bool = False) -> list[str]:
    text = os.fspath(given)
    if ("PRIVATE KEY" in text or " AAAA" in text) and not os.path.exists(text):
        return read_public_keys(text.encode(errors="replace"), "The argument", restricted=restricted)
    return read_public_keys(files.read_input(text, limits.MIB, "public key"), text, restricted=restricted)


def _listed(given: StrPath, known: Keys) -> list[str]:
    text = os.fspath(given)
    if text.startswith("SHA256:"):
        ever = [*known.current, *known.removed]
        found = [key for key in ever if len(text) >= len("SHA256:") + 6 and sshsig.fingerprint(key).startswith(text)]
        found = found if len(found) == 1 else []
    else:
        found = [key for key in _read(given, restricted=True) if known.ever_listed(key)]
    if not found:
        raise UsageError("key.unknown", "The ledger lists no such key. `ledger key show` gives their fingerprints.")
    return found


def _own_tips(writer: Writer) -> dict[str, KeyRecord]:
    """Return the newest key records that the signer may follow."""
    own = writer.signer.public_key
    tips = {id: tip for id, tip in writer.store.keys.tips.items() if own in tip.root_keys}
    if not tips:
        raise UsageError(
            "key.not_root",
            f"Only a root key changes the keys, and {sshsig.fingerprint(own)} is not one. Give one with --key.",
        )
    return tips


def _key_records(root: Path) -> dict[str, KeyRecord]:
    """Read key records by hash. They are reached only from checked ones, whose links vouch for them."""
    found: dict[str, KeyRecord] = {}
    for path in root.glob(f"{layout.KEYS}/*/*.json"):
        with suppress(ValueError):
            if isinstance(record := records.parse(data := files.read_or_none(path) or b""), KeyRecord):
                found[sha256(data)] = record
    return found


def _commit(writer: Writer, message: str, changes: list[tuple[list[str], KeySet]], about: list[str]) -> KeysChanged:
    new, commit, content = None, None, {}
    head = writer.repo.head()
    for previous, after in changes:
        writer.heads(head)  # refuses a ledger that is not committed
        # The heads as the new keys see them, so that what is not accepted becomes nobody's ancestor here.
        trusted = writer.store.keys.current & after.current
        tips = heads.find(writer.repo, str(head), writer.ledger, trusted, writer.store.keys.tips).heads
        accepted = {id for key in about for id in after.removed.get(key, ())}
        parents = sorted({*tips, *previous, *accepted})
        new = writer.sign(KeyChange, parents=parents, previous=previous, **after.fields())
        content.update(new.files)
    if new:
        commit = writer.commit(Change(message, content, base=head))
        writer.store.keys = writer.store.read_keys()
    known = writer.store.keys
    described = [_describe(key, known) for key in about]
    return KeysChanged(new.sha256 if new else None, new.path if new else None, commit, described, len(known.tips) > 1)


class _Signed:
    """The committed records, by who signed them."""

    def __init__(self, writer: Writer) -> None:
        self._store = writer.store
        self._nodes = heads.graph(writer.repo, writer.ledger, writer.repo.committed(writer.repo.head()))

    def path(self, id: str) -> str:
        return self._nodes[id].path

    def _below(self, ids: Iterable[str]) -> set[str]:
        return heads.below(self._nodes, ids)

    def _is_sound(self, id: str) -> bool:
        # Naming a planted file would leave a link that dangles for ever.
        item = self._store.record(self._nodes[id].path, Record)
        return id == self._store.keys.ledger or (item is not None and item.sha256 == id)

    def outside(self, key: str, accepted: Iterable[str]) -> set[str]:
        """Return the key's records that `accepted` does not reach. Key records need no accepting."""
        own = {id for id, node in self._nodes.items() if node.signer == key and not node.path.startswith(layout.KEYS)}
        return {id for id in own - self._below(accepted) if self._is_sound(id)}

    def to_accept(self, key: str, accept: Sequence[str], before: list[str] | None) -> set[str]:
        """`before` are the heads accepted so far, if the key has been removed already."""
        if accept and list(accept) != ["all"]:
            return set(map(self.find, accept)) - self._below(before or ())
        waiting = self.outside(key, before or ())
        newest = waiting - self._below([parent for id in waiting for parent in self._nodes[id].parents])
        if newest and before is not None and not accept:
            # A thief's records look the same as a late branch's, so repeating a command must not let them in.
            listing = "".join(f"\n  {id[:12]}  {self._nodes[id].path}" for id in sorted(newest)[:20])
            raise UsageError(
                "key.accept_needed",
                f"The key is removed already, with {count(len(waiting), 'record')} not accepted. If all is "
                f"honest, add `--accept all`, or `--accept HASH` for one and its ancestors. The newest:{listing}",
            )
        return newest

    def find(self, prefix: str) -> str:
        found = [id for id in self._nodes if len(prefix) >= 6 and id.startswith(prefix.lower()) and self._is_sound(id)]
        if len(found) != 1:
            raise UsageError(
                "record.unknown",
                f"--accept {prefix}: give at least 6 digits of one committed record's hash, or `all` or `none` alone.",
            )
        return found[0]
