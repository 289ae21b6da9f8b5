"""What a withdrawn file held is not repeated, although signed records and other evidence may still hold it."""

from typing import TypeVar

from ledger.core.format import layout
from ledger.core.format.base import Record
from ledger.core.format.records import Prior, Receipt, Start, Withdrawal
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry

R = TypeVar("R", bound=Record)
_ANSWERS = (layout.RESPONSE, layout.TRACE)


class Withdrawn:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        paths = {record.path for _, record in audit.kept(Withdrawal)}
        self.files = {path.rpartition("/")[2] for path in paths if path.startswith(layout.CORPUS)}
        self._paths = paths
        self._answers = {layout.own_folder(path) for path in paths if path.endswith(_ANSWERS)}
        self._of_prior: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._paths)

    def _code(self, prior: str) -> set[str]:
        """Return the paths of a prior's files that were withdrawn."""
        if prior not in self._of_prior:
            frozen = self._audit.frozen(prior) if self.files else None
            files = frozen.manifest.files if frozen else ()
            self._of_prior[prior] = {file.path for file in files if file.sha256 in self.files}
        return self._of_prior[prior]

    def _answer(self, run: str) -> bool:
        return layout.run_folder(run) in self._answers

    def _challenged(self, id: str) -> list[str]:
        run = self._audit.runs.get(id)
        plan = self._audit.record(run.start, Start).challenge if run and run.kind == "challenge" else None
        return [plan.run] if plan else []

    def may_repeat(self, entry: Entry) -> bool:
        """Tell whether a record, or its evidence, may hold what a withdrawn file did."""
        record = self._audit.record(entry, Record) if self and entry.type in ("Prior", "Start", "Receipt") else None
        if isinstance(record, Prior):
            own = any(layout.beside(entry.path, item.name) in self._paths for item in record.evidence)
            return own or bool(self._code(entry.sha256) or record.known_cases)
        if isinstance(record, Start | Receipt):
            copies = {file.sha256 for file in record.masked_files} if isinstance(record, Receipt) else set()
            runs = [record.run, *([record.trial.run] if record.trial else []), *self._challenged(record.run)]
            return bool(self._code(record.prior_sha256) or copies & self.files) or any(map(self._answer, runs))
        return False

    def removed_from(self, entry: Entry, record: R) -> R:
        """Return a record without the text that it has from a withdrawn file."""
        if not self.may_repeat(entry):
            return record
        hidden = record.concealed_fields()
        if isinstance(record, Prior):
            if layout.beside(entry.path, layout.DRAFT) in self._paths and record.settings:
                settings = record.settings.model_copy(update={"instructions": ""})
                return record.model_copy(update={"known_conditions": [], "settings": settings, "extra": {}})
            gone = self._code(entry.sha256)
            kept = [
                it.model_copy(update={"sites": [site for site in it.sites if site.path not in gone]})
                for it in record.known_conditions or ()
            ]
            return record.model_copy(update={"known_conditions": record.known_conditions and kept})
        if not isinstance(record, Receipt):
            return record.model_copy(update={"trial": hidden["trial"]})
        gone, whole = self._code(record.prior_sha256), self._answer(record.run)
        gone = gone | {file.path for file in record.masked_files if file.sha256 in self.files}
        findings = [
            blank.model_copy(update={"path": it.path, "line": it.line})
            if whole or not it.admitted or any(place and place.path in gone for place in (it, *it.related, it.expected))
            else it
            for it, blank in zip(record.findings, hidden["findings"], strict=True)
        ]
        runtime = record.runtime and record.runtime.model_copy(update={"tool_calls": None})
        muted = {name: hidden[name] for name in ("failure", "violations", "trial", "challenge")}
        return record.model_copy(update={**muted, "findings": findings, "runtime": runtime})
