"""Publishing the material of a sealed prior and of its runs."""

import logging
from dataclasses import dataclass
from typing import Any

from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.records import Approval, Reveal, Start, Triage, Withdrawal
from ledger.core.format.result import Result
from ledger.core.format.study import Study, StudyClose
from ledger.recording.writer import Writer
from ledger.storage import disclosures
from ledger.storage.journal import Change
from ledger.storage.record_store import RecordStore, Signed, newest, prior_name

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
            Change(f"Reveal the prior {prior.record.name}", material | new.files, base=writer.place.head())
        )
    return Revealed(new.sha256, new.path, commit, opened, list(errors))


def _sealed_records(store: RecordStore, priors: list[Signed[Any]]) -> list[Signed[Any]]:
    ids = {item.sha256 for item in priors}
    found = list(priors)
    for run in store.run_ids() if priors else ():
        start = store.record(layout.start_path(run), Start)
        if start and start.record.prior_sha256 in ids:
            found += [start, *store.receipts(run), *disclosures.of_run(store, run)]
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
