"""Every file is bound by a record, and every bound file is there, unless it is sealed or withdrawn."""

from collections.abc import Collection, Iterable, Iterator

from ledger.core.format import layout
from ledger.core.format.records import Reveal, Withdrawal
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Invalid
from ledger.core.verifier.problems import Found, failed, unchecked
from ledger.core.verifier.record import RESTORE, Missing, read_bound


def check(
    audit: Audit, loose: Collection[str], stored: Iterable[tuple[str, str]], missing: list[Missing], unbound: list[str]
) -> Iterator[Found]:
    """`loose` are the files outside every own folder. The other arguments come from the folders' verdicts."""
    owners: dict[str, list[str]] = {}
    for owner, id in stored:
        owners.setdefault(id, []).append(owner)
    absent = []
    # A corpus file is shared, and its problem belongs to every record that binds it.
    for id, binders in owners.items():
        if (path := layout.corpus_path(id)) not in loose:
            absent += [Missing(owner, path, id) for owner in binders]
        elif isinstance(fault := read_bound(audit.tree, path, id), Invalid):
            entries = (audit.entries[owner] for owner in binders)
            yield from (failed(entry, fault.code, str(fault), path) for entry in entries if entry.counted)
    yield from _check_missing(audit, [*missing, *absent])
    bound = set(map(layout.corpus_path, owners))
    later_format = any(entry.type == "unknown" for entry in audit.others)
    for path in unbound:
        if path not in bound and not (later_format and path.startswith(f"{layout.CORPUS}/")):
            message = "No signed record binds this file. Remove it, or restore its record with `ledger recover`."
            yield failed(path, "file.unbound", message)


def _check_missing(audit: Audit, missing: list[Missing]) -> Iterator[Found]:
    revealed = {id for _, reveal in audit.kept(Reveal) for id in reveal.records}
    withdrawn = {(record.path, record.file_sha256): entry for entry, record in audit.kept(Withdrawal)}
    for owner, path, id in missing:
        if not (entry := audit.entries[owner]).counted:
            continue
        if entry.seal == "sealed" and owner not in revealed:
            message = "This record is sealed, so nothing in it was recomputed. `ledger reveal` opens it."
            yield unchecked(entry, "evidence.sealed", message)
        elif withdrawal := withdrawn.get((path, id)):
            message = f"This file was withdrawn by {withdrawal.path}, so what depends on it was not checked."
            yield unchecked(entry, "evidence.withdrawn", message, path)
        else:
            message = f"This file is missing, and a signed record binds it. {RESTORE}"
            yield failed(entry, "evidence.missing", message, path)
    for entry in audit.entries.values():
        if entry.seal == "revealed" and entry.counted and entry.sha256 not in revealed:
            yield failed(entry, "reveal.missing", "Its sealed material is here, but no reveal publishes it.")
