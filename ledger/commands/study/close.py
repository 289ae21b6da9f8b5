"""Publishing a study's criterion."""

import logging
from dataclasses import dataclass

from ledger.arguments import Progress
from ledger.commands.study.audit import save_range
from ledger.commands.study.run import close_dead_runs
from ledger.core.format import layout
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.result import Result
from ledger.core.format.study import CRITERION, StudyClose
from ledger.recording.studies import OpenStudy, private_path
from ledger.recording.writer import Writer
from ledger.storage import heads
from ledger.storage.record_store import Signed
from ledger.storage.spool import Spool

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class StudyClosed(Result):
    """`sha256` is the pin to quote. `created` is false if an earlier close covers every run of the study.

    `empty` counts the slots without a start. `audited` is None without a log, and false if no range could be saved.
    """

    name: str
    sha256: str
    path: str
    created: bool
    empty: int
    audited: bool | None

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 3 if self.audited is False else 0


def close(writer: Writer, reference: str, progress: Progress | None) -> StudyClosed:
    study = OpenStudy.find(writer.store, reference)
    plan = study.plan
    earlier = study.closes()
    criterion = _criterion(writer, study, earlier)
    close_dead_runs(writer, study)
    _refuse_while_running(writer, study)
    audited = None if plan.log is None else _audited(writer, study, progress)
    with writer.recording():
        _refuse_while_running(writer, study)
        item = kept = _covering(writer, study, earlier)
        if item is None:
            sealed = plan.sealed is not None
            item = writer.sign(StudyClose, sealed=sealed, subject=study.signed.sha256, evidence={CRITERION: criterion})
            writer.record(f"Close the study {plan.name}", item)
    empty = sum(len(set(range(1, plan.attempts + 1)) - study.taken(arm.name)) for arm in plan.arms)
    return StudyClosed(plan.name, item.sha256, item.path, kept is None, empty, audited)


def _criterion(writer: Writer, study: OpenStudy, earlier: list[Signed[StudyClose]]) -> bytes:
    id = study.plan.criterion_sha256
    for path in (private_path(id, CRITERION), *(layout.beside(item.path, CRITERION) for item in earlier)):
        if data := writer.store.file(path, id):
            return data
    raise UsageError(
        "study.no_criterion",
        f"{writer.store.vault.folder / private_path(id, CRITERION)} is missing, or is not what the plan committed to. "
        "Close the study on the machine that registered it, or copy that file from there.",
    )


def _refuse_while_running(writer: Writer, study: OpenStudy) -> None:
    here = {spool.run for spool in Spool.all(writer.place) if spool.state}
    for run in here & {item.record.run for item in study.starts()}:
        raise UsageError("study.running", f"Run {run} is still going on, and its agent could read the criterion.")


def _audited(writer: Writer, study: OpenStudy, progress: Progress | None) -> bool:
    try:
        save_range(writer, study, progress)
    except LedgerError as error:
        log.warning("%s The study stays incomplete until `ledger study audit` succeeds.", error.message)
        return False
    return True


def _covering(writer: Writer, study: OpenStudy, earlier: list[Signed[StudyClose]]) -> Signed[StudyClose] | None:
    """Runs that were merged after a close need another, or its pin would not hold them."""
    nodes = heads.graph(writer.place, writer.ledger, writer.place.committed(writer.place.head())) if earlier else {}
    needed = {item.sha256 for item in study.records()}
    sound = (item for item in earlier if item.record.signer in writer.store.keys.current)  # others may not be counted
    return next((item for item in sound if needed <= heads.below(nodes, [item.sha256])), None)
