"""Closing a study, which publishes its criterion, and auditing its log."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout, limits, sigsum
from ledger.core.format.base import Result
from ledger.core.format.sigsum import LEAF_BYTES, Range
from ledger.core.format.study import CRITERION, RANGE_HEAD, RANGE_LEAVES, LogRange, Study, StudyClose
from ledger.core.verify.studies import as_instant, sort_leaves
from ledger.options import Progress
from ledger.runs.results import Recorded
from ledger.store import heads
from ledger.store.policy import read_log_policy
from ledger.store.records import RecordStore, Signed
from ledger.store.spool import Spool
from ledger.store.writer import Writer
from ledger.studies.recording import OpenStudy, connect, private_path
from ledger.studies.run import close_dead_runs

log = logging.getLogger("ledger")


_SAVED_LEAVES = limits.FILE_BYTES // LEAF_BYTES
_SEARCHED_LEAVES = 4_000_000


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
    here = {spool.run for spool in Spool.all(writer.repo) if spool.state}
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
    nodes = heads.graph(writer.repo, writer.ledger, writer.repo.committed(writer.repo.head())) if earlier else {}
    needed = {item.sha256 for item in study.records()}
    sound = (item for item in earlier if item.record.signer in writer.store.keys.current)  # others may not be counted
    return next((item for item in sound if needed <= heads.below(nodes, [item.sha256])), None)


@dataclass(frozen=True)
class StudyAudited(Result):
    """The log's leaves from the index `first` up to `tree_size`. The lists `hidden` and `other_plans` hold indexes.

    `hidden` are leaves of the study that have no record here, `other_plans` leaves of the ledger's own keys that have
    none, and `unlogged` the hashes of the study's records that have no leaf. `saved` is None for a reader.
    """

    name: str
    first: int
    tree_size: int
    witnessed: str | None
    hidden: list[int]
    other_plans: list[int]
    unlogged: list[str]
    saved: Recorded | None

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 3 if self.hidden or self.unlogged else 0


def audit(
    root: Path,
    writer: Callable[[], Writer],
    reference: str,
    policy_file: Path | None,
    *,
    whole_log: bool,
    progress: Progress | None,
) -> StudyAudited:
    """With a policy of their own, anyone can look. Without one, the operator logs what is due and saves the range."""
    study = OpenStudy.find(RecordStore(root), reference)
    if (fixed := study.plan.log) is None:
        raise UsageError("study.no_log", f"The study {study.plan.name} was registered without a log.")
    saved = found = None
    if policy_file is None:
        policy = fixed.trust
        saved, found = save_range(_operator(writer), study, progress)
    else:
        policy = read_log_policy(policy_file)
    if found is None or whole_log:
        start = (0, sigsum.EMPTY_ROOT) if whole_log else (fixed.tree_size, bytes.fromhex(fixed.tree_root))
        _, found = connect(fixed.key, policy).range(*start, _SEARCHED_LEAVES, progress)
    keys, store = study.store.keys, study.store
    leaves = sort_leaves(
        found,
        study.plan,
        [item.sha256 for item in study.records()],
        [item.sha256 for item in store.dated(Study)],
        keys.current | keys.removed.keys(),
    )
    witnessed = as_instant(found.head.witnessed(fixed.key, policy))
    return StudyAudited(
        study.plan.name,
        found.first,
        found.head.size,
        witnessed,
        leaves.hidden,
        leaves.other_plans,
        leaves.absent,
        saved,
    )


def _operator(writer: Callable[[], Writer]) -> Writer:
    try:
        return writer()
    except UsageError as error:
        advice = "To look without a key, and save nothing, give --log-policy with your own policy."
        raise UsageError(error.code, f"{error.message} {advice}") from None


def save_range(writer: Writer, study: OpenStudy, progress: Progress | None) -> tuple[Recorded, Range]:
    fixed = study.plan.log
    assert fixed
    study.catch_up(writer)
    inclusion, found = study.log.range(fixed.tree_size, bytes.fromhex(fixed.tree_root), _SAVED_LEAVES, progress)
    with writer.recording():
        evidence = {RANGE_HEAD: inclusion, RANGE_LEAVES: found.leaves}
        new = writer.sign(LogRange, subject=study.signed.sha256, evidence=evidence)
        commit = writer.record(f"Keep the log's leaves for the study {study.plan.name}", new)
    return Recorded(new.sha256, new.path, commit), found
