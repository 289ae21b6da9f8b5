"""Verifying a bundle: its records as a ledger's are verified, and then that it holds what they give and no more."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ledger.core.bundles import archive, index, subject
from ledger.core.bundles.index import FOLDER, INDEX, LINKS, PATCH, README, Index
from ledger.core.bundles.subject import Subject
from ledger.core.bundles.v1 import top
from ledger.core.format import layout, records
from ledger.core.format.base import sha256
from ledger.core.format.graph import ancestry
from ledger.core.format.records import Record
from ledger.core.format.sources import History, MemoryTree
from ledger.core.verifier import checks, outcomes
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.entries import Entry, reason
from ledger.core.verifier.problems import Found, Problem, Problems, failed, unchecked

# These speak of records that a bundle leaves out. Which files belong in it is judged here, and more strictly.
_OF_A_WHOLE_LEDGER = ("file.unbound", "history.", "link.dangling", "reveal.missing", "study.")


class Opened(NamedTuple):
    """Paths in `audit`'s problems are names of members. `subject` is None unless its records were recomputed."""

    audit: Audit
    subject: Subject | None


def examine(data: bytes, policy: Policy) -> Opened:
    try:
        return examine_members(archive.read(data), policy)
    except archive.Refused as error:
        return _refused(policy, failed(None, error.code, str(error)))


def examine_members(members: Mapping[str, bytes], policy: Policy) -> Opened:
    """Each stage needs the one before, so the first that fails is the last."""
    if INDEX not in members:
        message = f"This archive has no {INDEX}, so it is no bundle. Ask for the file as it was written."
        return _refused(policy, failed(None, "bundle.malformed", message))
    try:
        listed = index.parse(members[INDEX])
    except index.LaterVersion:
        message = "A later release made this bundle, so it was not checked. Upgrade evidence-ledger."
        return _refused(policy, unchecked(INDEX, "record.unknown_format", message))
    except ValueError as error:
        return _refused(policy, failed(INDEX, "bundle.malformed", f"The index is malformed: {reason(error)}."))
    audit = examine_records(members, policy)
    if any(problem.state == "failed" for problem in audit.problems.all()):
        return Opened(audit, None)
    try:
        found = subject.open_subject(audit, listed)
    except subject.Mismatch as error:
        return Opened(audit.with_problems([failed(INDEX, "bundle.mismatch", f"The index is wrong: {error}.")]), None)
    except subject.NotRecomputed:
        message = "The finding or its trial was not recomputed, so the README and the files beside it were not checked."
        return Opened(audit.with_problems([unchecked(README, "bundle.unchecked", message)]), None)
    return Opened(audit.with_problems([*_check_top(members, found), *_check_rest(members, audit, found)]), found)


def examine_records(members: Mapping[str, bytes], policy: Policy) -> Audit:
    folders = tuple(f"{FOLDER}{folder}/" for folder in layout.FOLDERS)
    tree = MemoryTree({name.removeprefix(FOLDER): data for name, data in members.items() if name.startswith(folders)})
    links = _links(members)
    whole = checks.examine(tree, History("absent"), policy, absent=links)
    found = [it for it in whole.problems.found if not it.item.code.startswith(_OF_A_WHOLE_LEDGER)]
    for name in {name for name in members if name.startswith(LINKS)}.difference(map(link_name, links)):
        found.append(
            failed(name.removeprefix(FOLDER), "evidence.altered", "This is not the record that its name gives.")
        )
    audit = replace(whole, problems=Problems(found))
    found += outcomes.check_accounted(audit)
    return replace(audit, problems=Problems(map(_in_bundle, found)))


def _refused(policy: Policy, problem: Found) -> Opened:
    return Opened(replace(examine_records({}, policy), problems=Problems([problem])), None)


def _in_bundle(found: Found) -> Found:
    """Only the sender put a review here, so a bad one fails. Nobody here can run `ledger recover`."""
    item = found.item
    path, message = item.path and FOLDER + item.path, item.message
    if "`ledger recover`" in message:
        message = message.partition(". ")[0] + "."
    if item.code == "review.invalid":
        return Found(None, Problem(item.code, "failed", path, message.removesuffix(" The review is ignored.")))
    return Found(found.owner, replace(item, path=path, message=message))


def _links(members: Mapping[str, bytes]) -> dict[str, tuple[str, ...]]:
    """Return the parents of each link. A link needs no signature: a root key's record fixes it by its hash."""
    found = {}
    for name, data in members.items():
        if name.startswith(LINKS) and name == link_name(id := sha256(data)):
            with suppress(ValueError):
                parents = records.load(data).get("parents")
                found[id] = tuple(it for it in parents if type(it) is str) if type(parents) is list else ()
    return found


def link_name(id: str) -> str:
    return f"{LINKS}{id}.json"


def _check_top(members: Mapping[str, bytes], found: Subject) -> Iterator[Found]:
    summary, brought = top.summary(found), top.reproducer(found)
    if clash := clashing(brought):
        yield failed(clash, "bundle.mismatch", "A file of the reproducer has a name that the bundle needs for itself.")
    expected = brought | summary
    for name in sorted({*expected, *(name for name in members if not name.startswith(FOLDER))}):
        if name not in expected:
            yield failed(name, "file.unbound", "The signed records do not give this file.")
        elif members.get(name) != expected[name]:
            what = "was edited: it is not what the signed records give" if name in members else "is missing"
            yield failed(name, "bundle.mismatch", f"This file {what}.")


def clashing(brought: Mapping[str, bytes]) -> str | None:
    taken = (README.lower(), PATCH, FOLDER.removesuffix("/"))
    return next((name for name in brought if name.encode().lower().decode().partition("/")[0] in taken), None)


def _check_rest(members: Mapping[str, bytes], audit: Audit, found: Subject) -> Iterator[Found]:
    bound = _bound(audit, found.core)
    attached = subject.attached(audit, found.index, found.core, bound)
    entries = [*found.core, *attached]
    paths = {*bound, *_bound(audit, attached), *(it.path + end for it in entries for end in ("", layout.SIGNATURE))}
    links = _links(members)
    accepted = [head for heads in (audit.keys.removed.values() if audit.keys else ()) for head in heads]
    reached = ancestry(accepted, lambda id: audit.entries[id].parents if id in audit.entries else links.get(id, ()))
    expected = {INDEX, *(FOLDER + path for path in paths), *map(link_name, reached & links.keys())}
    for name in members:
        if name.startswith(FOLDER) and name not in expected:
            yield failed(name, "file.unbound", "This file is no part of the finding's records.")


def _bound(audit: Audit, entries: list[Entry]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        if entry.type != "unknown":
            sealed = records.parse(audit.file(entry.path, entry.sha256) or b"").sealed
            found |= subject.files_of(entry, audit.record(entry, Record), sealed, audit.frozen(entry.sha256))
    return found


def assemble(held: Mapping[str, bytes], listed: Index, found: Subject) -> bytes:
    """Return the archive. `held` are the members below the bundle's folder, but for the index."""
    brought = top.reproducer(found)
    members = top.summary(found) | brought | {INDEX: index.encode(listed)} | {name: held[name] for name in sorted(held)}
    return archive.write(members, executable=brought)
