"""A study's records are all in its transparency log, and the log holds nothing else under the study's keys.

Proofs and ranges must hold together under the log's key that the plan fixes. Whether that log and its cosignatures are
good enough is decided by the reader's policy, or, if they give none, by the plan's own, with a notice.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ledger.core.format.study import PROOF, RANGE_HEAD, RANGE_LEAVES, LogProof, LogRange, Study, StudyLog
from ledger.core.sigsum import proofs
from ledger.core.study_leaves import Leaves, as_instant, raw_keys, sort_leaves
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry, Run
from ledger.core.verifier.problems import Found, failed, notice, unchecked


@dataclass(frozen=True)
class Logged:
    """What the saved ranges show. `order`, `hidden` and `other_plans` are as in `Leaves`.

    `tree_size` and `witnessed` are of the newest range that has the quorum. `trusted`: the policy was the reader's.
    """

    key: str
    trusted: bool
    tree_size: int | None
    witnessed: str | None
    order: dict[str, int]
    hidden: list[int]
    other_plans: list[int]


def check(
    audit: Audit, entry: Entry, plan: Study, runs: list[Run], plans: Collection[str]
) -> tuple[Logged | None, list[Found]]:
    reader = audit.policy.log_policy
    if plan.log is None:
        message = f'The study "{plan.name}" has no log, so a slot could have been redone on a discarded branch.'
        return None, [unchecked(entry, "study.no_log", message)] if reader else []
    policy, key = reader or plan.log.trust, plan.log.key
    records = [entry.sha256, *(it.sha256 for run in runs for it in (run.start, *(c.entry for c in run.receipts)))]
    keys = audit.keys.current | audit.keys.removed.keys() if audit.keys else set()
    found: list[Found] = []
    ranges: list[tuple[proofs.TreeHead, Leaves]] = []
    for item in _ranges(audit, entry, plan.log):
        if isinstance(item, Found):
            found.append(item)
        else:
            ranges.append((item.head, sort_leaves(item, plan, records, plans, keys)))
    ranges.sort(key=lambda item: item[0].size)
    witnessed = [(head, leaves) for head, leaves in ranges if head.witnessed(key, policy) is not None]
    head, leaves = witnessed[-1] if witnessed else (None, None)
    # A leaf that the submit key signed is evidence, whatever the witnesses said of the tree head above it.
    hidden = sorted({index for _, each in ranges for index in each.hidden})
    others = sorted({index for _, each in ranges for index in each.other_plans})

    proved, trusted = set(), set()
    for result in _proofs(audit, entry, plan, set(records)):
        if isinstance(result, Found):
            found.append(result)
        else:
            proved.add(result[0])
            if result[1].witnessed(key, policy) is not None:
                trusted.add(result[0])

    name = f'the study "{plan.name}"'
    if unproved := len(set(records) - proved):
        message = f"Records of {name} with no proof of logging: {unproved:,}. `ledger study audit` logs them."
        found.append(unchecked(entry, "study.unlogged", message))
    covering = [each for _, each in ranges if not each.absent]
    if not covering:
        message = f"No saved range of leaves holds all of {name}. `ledger study audit` saves one."
        found.append(unchecked(entry, "study.unaudited", message))
    if proved - trusted or (covering and (leaves is None or leaves.absent)):
        why = "has tree heads with too few cosignatures for" if key in policy.logs else "is not a log of"
        message = f"The log of {name} {why} {'your' if reader else 'its own'} policy."
        found.append(unchecked(entry, "study.log_untrusted", message))
    found += _unmatched(entry, name, hidden, others)
    if not reader:
        message = f"Without --log-policy, the log and the witnesses of {name} are only the operator's choice."
        found.append(notice(entry, "study.log_unchecked", message))
    time = as_instant(head.witnessed(key, policy)) if head else None
    order = leaves.order if leaves and not leaves.absent else {}
    return Logged(key.hex(), bool(reader and head), head.size if head else None, time, order, hidden, others), found


def _ranges(audit: Audit, study: Entry, log: StudyLog) -> Iterator[proofs.Range | Found]:
    for entry, record in audit.kept(LogRange):
        if record.subject != study.sha256:
            continue
        head, leaves = (audit.evidence(entry, record, name) for name in (RANGE_HEAD, RANGE_LEAVES))
        try:
            if head is not None and leaves is not None:
                yield proofs.check_range(head, leaves, log.key, log.tree_size, bytes.fromhex(log.tree_root))
        except proofs.Invalid as error:
            yield failed(entry, "study.range_invalid", f"The range of leaves is not valid: {error}.")


def _proofs(
    audit: Audit, study: Entry, plan: Study, records: set[str]
) -> Iterator[tuple[str, proofs.TreeHead] | Found]:
    assert plan.log
    key = plan.log.key
    for entry, record in audit.kept(LogProof):
        if record.subject not in records or (proof := audit.evidence(entry, record, PROOF)) is None:
            continue
        submitters = raw_keys([plan.signer]) if record.subject == study.sha256 else plan.log.submitters
        try:
            yield record.subject, proofs.check_proof(proof, bytes.fromhex(record.subject), submitters, key).head
        except proofs.Invalid as error:
            yield failed(entry, "study.proof_invalid", f"The proof of logging is not valid: {error}.")


def _unmatched(entry: Entry, name: str, hidden: list[int], others: list[int]) -> Iterator[Found]:
    if hidden:
        message = (
            f"Leaves of {name} that have no record here: {len(hidden):,}, the first at index {hidden[0]}. "
            "A run was dropped, or another machine's runs are not merged yet."
        )
        yield unchecked(entry, "study.hidden_run", message)
    if others:
        message = (
            f"Leaves under this ledger's keys, logged since {name} began, that match no plan here: {len(others):,}. "
            "Each may be a study that was dropped, or one in another ledger."
        )
        yield notice(entry, "study.other_plans", message)
