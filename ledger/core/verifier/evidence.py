"""Every file is bound by a record, and every bound file is there and intact."""

from ledger.core.format import layout, limits, sealing
from ledger.core.format.base import sha256
from ledger.core.format.records import Record, Reveal, Withdrawal
from ledger.core.format.sources import Unreadable
from ledger.core.verifier.entries import Entry, reason
from ledger.core.verifier.problems import Problem
from ledger.core.verifier.state import Audit

_RESTORE = "If that was an accident, `ledger recover` restores it from git history."
# Other evidence is hashed and let go, so that a record with many large files cannot fill the reader's memory.
_READ_BY_CHECKS = (layout.MANIFEST, layout.RESPONSE, layout.TRACE)


class Bindings:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self.unbound = set(audit.tree.files)
        self._unknown: set[str] = set()
        self._unopened: list[tuple[Entry, str]] = []
        self._missing: list[tuple[list[Entry], str, str]] = []
        self._corpus: dict[str, list[Entry]] = {}

    def open(self, entry: Entry, record: Record) -> tuple[Record, dict[str, bytes]]:
        """Return the record, opened if it was revealed, and the intact evidence that checks read."""
        if record.sealed:
            record = self._unseal(entry, record)
        intact = {}
        for item in record.evidence:
            data = self._fetch([entry], layout.beside(entry.path, item.name), item.sha256, item.size)
            if data is not None and item.name in _READ_BY_CHECKS:
                intact[item.name] = data
        for id in record.corpus_files:
            self._corpus.setdefault(id, []).append(entry)
        return record, intact

    def pass_over(self, path: str) -> None:
        """Leave alone the folder of a record that could not be read, since its files cannot be judged."""
        self._unknown.add(layout.beside(path, ""))

    def _unseal(self, entry: Entry, record: Record) -> Record:
        entry.seal = "sealed"
        path = layout.beside(entry.path, layout.OPENING)
        if path not in self._audit.tree.files:
            self._unopened.append((entry, str(record.sealed)))
            return record
        self.unbound.discard(path)
        try:
            record = sealing.unseal(record, self._audit.tree.read(path, limits.FILE_BYTES))
        except (ValueError, Unreadable) as error:
            why = reason(error) if isinstance(error, ValueError) else error
            self._audit.problems.fail(entry, "reveal.mismatch", f"This does not open the sealed record: {why}.", path)
            self.pass_over(path)
            return record
        entry.seal = "revealed"
        return record

    def _fetch(self, owners: list[Entry], path: str, id: str, size: int | None) -> bytes | None:
        if path not in self._audit.tree.files:
            self._missing.append((owners, path, id))
            return None
        self.unbound.discard(path)
        try:
            data = self._audit.tree.read(path, limits.FILE_BYTES)
        except Unreadable as error:
            self._report(owners, Problem("file.unreadable", "failed", path, f"This file cannot be read: {error}."))
            return None
        if sha256(data) != id or size not in (None, len(data)):
            message = f"This is not the file that a signed record binds. {_RESTORE}"
            self._report(owners, Problem("evidence.altered", "failed", path, message))
            return None
        return data

    def _report(self, owners: list[Entry], problem: Problem) -> None:
        """A corpus file is shared, and its problem belongs to every record that binds it."""
        for entry in owners:
            if entry.counted:
                self._audit.problems.add(entry, problem)

    def settle(self) -> None:
        """Judge what had to wait until it was known which reveals and withdrawals count."""
        for id, owners in self._corpus.items():
            self._fetch(owners, layout.corpus_path(id), id, None)
        self._settle_seals()
        self._settle_missing()
        self._settle_unbound()

    def _settle_seals(self) -> None:
        problems = self._audit.problems
        revealed = {id for _, reveal in self._audit.kept(Reveal) for id in reveal.records}
        for entry, id in self._unopened:
            if entry.sha256 in revealed:
                self._missing.append(([entry], layout.beside(entry.path, layout.OPENING), id))
            elif entry.counted:
                message = "This record is sealed, so nothing in it was recomputed. `ledger reveal` opens it."
                problems.unchecked(entry, "evidence.sealed", message)
        for entry in self._audit.entries.values():
            if entry.seal == "revealed" and entry.counted and entry.sha256 not in revealed:
                problems.fail(entry, "reveal.missing", "Its sealed material is here, but no reveal publishes it.")

    def _settle_missing(self) -> None:
        withdrawn = {(record.path, record.file_sha256): entry for entry, record in self._audit.kept(Withdrawal)}
        for owners, path, id in self._missing:
            if withdrawal := withdrawn.get((path, id)):
                message = f"This file was withdrawn by {withdrawal.path}, so what depends on it was not checked."
                self._report(owners, Problem("evidence.withdrawn", "unchecked", path, message))
            else:
                message = f"This file is missing, and a signed record binds it. {_RESTORE}"
                self._report(owners, Problem("evidence.missing", "failed", path, message))

    def _settle_unbound(self) -> None:
        later_format = any(entry.type == "unknown" for entry in self._audit.entries.values())
        for path in self.unbound - layout.STARTER_FILES:
            if layout.is_draft(path) or layout.is_litter(path) or layout.beside(path, "") in self._unknown:
                continue
            if not (later_format and path.startswith(f"{layout.CORPUS}/")):
                message = "No signed record binds this file. Remove it, or restore its record with `ledger recover`."
                self._audit.problems.fail(path, "file.unbound", message)
