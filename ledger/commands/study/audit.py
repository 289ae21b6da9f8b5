"""Asking a study's log for all that was submitted under the study's keys."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ledger.arguments import Progress
from ledger.core.format import limits
from ledger.core.format.errors import UsageError
from ledger.core.format.result import Result
from ledger.core.format.study import RANGE_HEAD, RANGE_LEAVES, LogRange, Study
from ledger.core.sigsum import merkle
from ledger.core.sigsum.proofs import LEAF_BYTES, Range
from ledger.core.study_leaves import as_instant, sort_leaves
from ledger.drafts.plan import read_log_policy
from ledger.recording.results import Recorded
from ledger.recording.studies import OpenStudy, connect
from ledger.recording.writer import Writer
from ledger.storage.record_store import RecordStore

_SAVED_LEAVES = limits.FILE_BYTES // LEAF_BYTES
_SEARCHED_LEAVES = 4_000_000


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
        start = (0, merkle.EMPTY_ROOT) if whole_log else (fixed.tree_size, bytes.fromhex(fixed.tree_root))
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
