"""Publishing evidence that was sealed or withheld, and withdrawing evidence that was published."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.base import Record, Result
from ledger.core.format.prior import CorpusFile, Unavailable
from ledger.core.format.records import Approval, Disclosure, Receipt, Reveal, Start, Triage, Withdrawal
from ledger.core.format.study import Study, StudyClose
from ledger.core.protocols import disclosure
from ledger.core.verify.entries import Entry
from ledger.runs.receipts import cited_files
from ledger.runs.results import Recorded
from ledger.store import records
from ledger.store.audit import examine
from ledger.store.journal import Change
from ledger.store.records import RecordStore, Signed, newest, prior_name
from ledger.store.vault import Withheld
from ledger.store.writer import Writer, valid_text

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Revealed(Result):
    """`sha256`, `path` and `commit` are the reveal's. The material of `still_sealed` is on another machine."""

    sha256: str
    path: str
    commit: str
    records: list[str]
    still_sealed: list[str]


def reveal(writer: Writer, reference: str) -> Revealed:
    """A name reveals every version, since a successor cannot be checked without them."""
    store = writer.store
    with writer.recording():
        versions = (store.priors(prior_name(reference)) if reference else []) or [store.find_prior(reference)]
        prior = (newest(versions) or versions)[0]
        priors = [item for item in versions if item.record.sealed]
        done = {id for item in filter(writer.accepted, store.dated(Reveal)) for id in item.record.records}
        waiting = [item for item in _sealed_records(store, priors) if item.sha256 not in done]
        if not waiting:
            raise UsageError("prior.not_sealed", f"Nothing of the prior {prior.record.name} is sealed.")
        material: dict[str, bytes] = {}
        withdrawn = {(it.record.path, it.record.file_sha256) for it in filter(writer.accepted, store.dated(Withdrawal))}
        opened, errors = [], {}
        for item in waiting:
            try:
                material |= _material(store, item, withdrawn)
                opened.append(item.sha256)
            except UsageError as error:
                errors[item.path] = error
        if not opened:
            raise next(iter(errors.values()))
        for trouble in errors.values():
            log.warning("%s", trouble)
        new = writer.sign(Reveal, prior_sha256=prior.sha256, records=opened)
        commit = writer.commit(
            Change(f"Reveal the prior {prior.record.name}", material | new.files, base=writer.repo.head())
        )
    return Revealed(new.sha256, new.path, commit, opened, list(errors))


def _sealed_records(store: RecordStore, priors: list[Signed[Any]]) -> list[Signed[Any]]:
    ids = {item.sha256 for item in priors}
    found = list(priors)
    for run in store.run_ids() if priors else ():
        start = store.record(layout.start_path(run), Start)
        if start and start.record.prior_sha256 in ids:
            found += [start, *store.receipts(run), *records.disclosures_of(store, run)]
    plans = {item.sha256: item for item in store.dated(Study) if item.record.prior_sha256 in ids}
    found += [*plans.values(), *(item for item in store.dated(StudyClose) if item.record.subject in plans)]
    subjects = {item.sha256 for item in found}
    found += [item for item in store.dated(Approval) if item.record.subject in subjects]
    found += [item for item in store.dated(Triage) if subjects.issuperset(it.subject for it in item.record.cited())]
    return [item for item in found if item.record.sealed]


def _material(store: RecordStore, item: Signed[Any], withdrawn: set[tuple[str, str]]) -> dict[str, bytes]:
    """Corpus files are shared between records, so one may have been withdrawn already. It stays so."""
    wanted = layout.bound_files(store.whole(item), item.path)
    wanted[layout.beside(item.path, layout.OPENING)] = item.record.sealed
    material = {}
    for path, id in sorted(wanted.items() - withdrawn):
        if (data := store.file(path, id)) is None:
            raise UsageError(
                "reveal.mismatch",
                f"{store.vault.folder / path} is missing, or is not what was sealed. Put the original back.",
            )
        material[path] = data
    return material


@dataclass(frozen=True)
class Disclosed(Result):
    """`sha256`, `path` and `commit` are the disclosure's. `variables` are those whose values `files` hold.

    If it is `sealed`, the files are published only with the prior's reveal.
    """

    run: str
    sha256: str
    path: str
    commit: str
    files: list[str]
    variables: list[str]
    sealed: bool


def disclose(writer: Writer, reference: str) -> Disclosed:
    store = writer.store
    with writer.recording():
        start = store.find_run(reference)
        run = start.record.run
        item = _withholding(writer, run)
        receipt, prior = store.whole(item), store.open_prior(store.find_prior(start.record.prior_sha256))
        kept = Withheld(writer.repo, store.vault, run, item.sha256)

        def read(name: str, id: str | None) -> bytes:
            if (data := kept.read(name, id)) is None:
                raise UsageError(
                    "disclose.unavailable",
                    f"{kept.folders[0] / name} is missing, or is not what was withheld. Only the machine that "
                    "recorded the run keeps it. Put a copy there, or set LEDGER_SEALED_DIR.",
                )
            return data

        def frozen_file(file: CorpusFile) -> bytes:
            try:
                return prior.frozen.read(file)
            except Unavailable:
                return read(layout.corpus_path(file.sha256), file.sha256)

        evidence = {name: read(name, id) for name, id in disclosure.withheld(receipt).items() if "/" not in name}
        frozen = replace(prior.frozen, read=frozen_file)
        try:  # a disclosure cannot be taken back, so one that would fail the ledger is never signed
            whole = disclosure.restore(prior.whole, frozen, store.whole(start), receipt, evidence)
        except ValueError as error:
            raise UsageError("disclose.unavailable", f"Run {run} does not follow from its answer: {error}.") from None
        cited = [file for file in cited_files(frozen, whole.findings) if file.sha256 not in receipt.corpus_files]
        sealed = prior.sealed and not (writer.repo.root / layout.beside(item.path, layout.OPENING)).exists()
        corpus = {file.sha256: frozen_file(file) for file in cited}
        new = writer.sign(Disclosure, sealed=sealed, evidence=evidence, corpus=corpus, run=run, subject=item.sha256)
        commit = writer.record(f"Disclose what run {run} withheld", new)
    return Disclosed(
        run, new.sha256, new.path, commit, [*evidence, *(it.path for it in cited)], kept.variables(), sealed
    )


def _withholding(writer: Writer, run: str) -> Signed[Receipt]:
    """An abandoned receipt may stand beside the final one, which comes first. Each call discloses one."""
    store = writer.store
    receipts = sorted(store.receipts(run), key=lambda item: item.record.outcome == "abandoned")
    found = [item for item in receipts if disclosure.withheld(store.whole(item))]
    if not found:
        raise UsageError("disclose.nothing", f"Run {run} withheld nothing. What was masked cannot be brought back.")
    done = {item.record.subject for item in records.disclosures_of(store, run)}
    if not (waiting := [item for item in found if item.sha256 not in done]):
        raise UsageError("disclose.nothing", f"What run {run} withheld has been disclosed already.")
    return waiting[0]


def withdraw(writer: Writer, file: Path, because: str) -> Recorded:
    """`file` is relative to the current folder or to the ledger's. It may be gone already, as after a purge."""
    if not because.strip():
        raise UsageError("withdraw.no_reason", "Say with --because why the file is withdrawn.")
    root = writer.repo.root
    paths = [Path(os.path.relpath(os.path.realpath(base / file), root)).as_posix() for base in (Path(), root)]
    with writer.recording():
        path, id, owner = _bound(writer, paths)
        withdrawals = filter(writer.accepted, writer.store.dated(Withdrawal))
        earlier = [it for it in withdrawals if (it.record.path, it.record.file_sha256) == (path, id)]
        head = writer.repo.head()
        if earlier and not (root / path).exists() and not writer.repo.committed(head, path):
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
    if path.endswith((layout.RESPONSE, layout.TRACE)) or path.startswith(layout.CORPUS):
        log.warning("No view or export repeats what it held, but records such as %s may quote it.", owner.path)
    return Recorded(new.sha256, new.path, commit)


def _bound(writer: Writer, paths: list[str]) -> tuple[str, str, Entry]:
    audit = examine(writer.repo.root)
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
