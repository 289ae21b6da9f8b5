"""Signing the removal of an evidence file."""

import logging
import os
from pathlib import Path

from ledger.commands.verify import examine
from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.records import Record, Withdrawal
from ledger.core.verifier.entries import Entry
from ledger.recording.results import Recorded
from ledger.recording.writer import Writer, valid_text
from ledger.storage.journal import Change
from ledger.storage.record_store import Signed

log = logging.getLogger("ledger")


def withdraw(writer: Writer, file: Path, because: str) -> Recorded:
    """`file` is relative to the current folder or to the ledger's. It may be gone already, as after a purge."""
    if not because.strip():
        raise UsageError("withdraw.no_reason", "Say with --because why the file is withdrawn.")
    root = writer.place.root
    paths = [Path(os.path.relpath(os.path.realpath(base / file), root)).as_posix() for base in (Path(), root)]
    with writer.recording():
        path, id, owner = _bound(writer, paths)
        withdrawals = filter(writer.accepted, writer.store.dated(Withdrawal))
        earlier = [it for it in withdrawals if (it.record.path, it.record.file_sha256) == (path, id)]
        head = writer.place.head()
        if earlier and not (root / path).exists() and not writer.place.committed(head, path):
            raise UsageError("withdraw.done", f"{path} has been withdrawn already.")
        new: Signed[Withdrawal]
        if earlier:  # a merge has brought the file back
            new, files = earlier[0], {}
        else:
            reason = writer.masker().mask_text(valid_text(because))
            signed = writer.sign(Withdrawal, path=path, file_sha256=id, because=reason)
            new, files = signed, signed.files
        commit = writer.commit(Change(f"Withdraw {path}", files, removes=[path], base=head))
    log.warning("Git history and existing clones still hold the file. If it held a secret, replace that secret.")
    if path.endswith(layout.RESPONSE):
        log.warning("%s repeats the answer's findings, and a signed record cannot be withdrawn.", owner.path)
    elif path.startswith(layout.CORPUS):
        log.warning("If an inline prior stores its %s, that holds the same bytes. Withdraw it too.", layout.PROMPT)
    return Recorded(new.sha256, new.path, commit)


def _bound(writer: Writer, paths: list[str]) -> tuple[str, str, Entry]:
    audit = examine(writer.place.root)
    for path in paths:
        for entry in audit.entries.values():
            near = path.startswith(layout.CORPUS) or layout.beside(entry.path, "") == layout.beside(path, "")
            bound = (
                layout.bound_files(audit.record(entry, Record), entry.path) if near and entry.type != "unknown" else {}
            )
            if path in bound:
                return path, bound[path], entry
    raise UsageError(
        "withdraw.not_evidence",
        f"{paths[0]} is not evidence that a record binds. Records themselves are never removed.",
    )
