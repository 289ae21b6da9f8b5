"""Each study is closed with the criterion that it committed to, and each slot has one run that kept the plan.

A study's records are all in its transparency log, and the log holds nothing else under the study's keys. Proofs and
ranges must hold together under the log's key that the plan fixes. Whether that log and its cosignatures are good
enough is decided by the reader's policy, or, if they give none, by the plan's own, with a notice.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from ledger.core.format import sigsum, sshsig, strictjson
from ledger.core.format.records import Prior, Start, ancestry, parents_first
from ledger.core.format.sigsum import Range, checksum_of
from ledger.core.format.study import (
    CRITERION,
    PROOF,
    RANGE_HEAD,
    RANGE_LEAVES,
    Criterion,
    LogProof,
    LogRange,
    Study,
    StudyClose,
    StudyLog,
    Success,
)
from ledger.core.protocols import decoders
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, RunEntry, reason
from ledger.core.verify.links import parents_of
from ledger.core.verify.problems import Found, failed, notice, unchecked

_YEAR_9999 = 253_402_300_799


@dataclass(frozen=True)
class Leaves:
    """`order` gives the index of each record's first leaf, and `absent` lists the records that have none.

    `hidden` are the indexes of leaves under the study's submit keys that match no record. `other_plans` are those under
    the ledger's own keys that match no plan. Such a key may serve other ledgers, so these prove less.
    """

    order: dict[str, int]
    absent: list[str]
    hidden: list[int]
    other_plans: list[int]


def raw_keys(keys: Collection[str]) -> list[bytes]:
    """Return those of a ledger's keys that Sigsum can take."""
    return [sshsig.key_blob(key)[-32:] for key in keys if key.startswith(f"{sshsig.KEY_TYPE} ")]


def sort_leaves(found: Range, plan: Study, records: list[str], plans: Collection[str], keys: Collection[str]) -> Leaves:
    """`records` are the hashes of the plan, which comes first, and of its starts and receipts."""
    assert plan.log
    own, *runs = records
    by_checksum = {checksum_of(id): id for id in runs}
    order: dict[str, int] = {}
    hidden = []
    for index, checksum in found.signed_by(plan.log.submitters):
        if checksum in by_checksum:
            order.setdefault(by_checksum[checksum], index)
        else:
            hidden.append(index)
    for index, checksum in found.signed_by(raw_keys([plan.signer])):
        if checksum == checksum_of(own):
            order.setdefault(own, index)
    known = {checksum_of(id) for id in plans}
    others = [index for index, checksum in found.signed_by(raw_keys(keys)) if checksum not in known]
    return Leaves(order, [id for id in records if id not in order], hidden, others)


def as_instant(seconds: int | None) -> str | None:
    """Spell the time of a quorum. A policy that wants no witness gives none."""
    return datetime.fromtimestamp(min(seconds, _YEAR_9999), UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if seconds else None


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


@dataclass(frozen=True)
class CheckedStudy:
    """One study. `slots` holds the runs of every planned slot, by arm and number, in log order where that is known.

    `success` is None until a close has published the criterion. `covering` are the closes that come after every run.
    `other_runs` are all other runs of any version of the prior or on the same code, apart from those of other studies.
    """

    entry: Entry
    plan: Study
    slots: dict[tuple[str, int], list[RunEntry]]
    closes: list[Entry]
    covering: list[Entry]
    success: Success | None
    log: Logged | None
    other_runs: list[RunEntry]
    other_studies: list[Entry]
    found: list[Found]


def check(audit: Audit) -> Iterator[Found]:
    for study in examine(audit):
        yield from study.found
    for entry, close in audit.kept(StudyClose):
        if (subject := audit.entries.get(close.subject)) and subject.type not in ("Study", "unknown"):
            yield failed(entry, "study.mismatch", "What it closes is not a study.")


def examine(audit: Audit) -> list[CheckedStudy]:
    # A removed key's plans and runs are not counted, but they were made, so they are still listed and hold their slots.
    plans = {entry.sha256: entry for entry in audit.others if isinstance(entry.kept, Study)}
    if not plans:
        return []
    members: dict[str | None, list[RunEntry]] = {id: [] for id in (None, *plans)}
    for run in audit.runs.values():
        id = next((id for id in run.start.names[1:] if id in plans), None)
        if id or run.kind == "judgment":
            members[id].append(run)
    closed = _closed_before(audit)
    return [_one(audit, entry, plan, plans, members, closed) for entry, plan in audit.kept(Study)]


def _one(
    audit: Audit,
    entry: Entry,
    plan: Study,
    plans: dict[str, Entry],
    members: dict[str | None, list[RunEntry]],
    closed: dict[str, frozenset[str]],
) -> CheckedStudy:
    found: list[Found] = []
    runs = sorted(members[entry.sha256], key=lambda run: run.id)
    log, problems = check_log(audit, entry, plan, runs, plans.keys())
    found += problems
    if log:
        runs.sort(key=lambda run: log.order.get(run.start.sha256, float("inf")))
    slots: dict[tuple[str, int], list[RunEntry]] = {
        (arm.name, number): [] for arm in plan.arms for number in range(1, plan.attempts + 1)
    }
    for run in runs:
        start = audit.record(run.start, Start)
        slot = start.slot if start.slot and start.slot.study_sha256 == entry.sha256 else None
        if slot is None or (slot.arm, slot.number) not in slots:
            message = f'It claims a slot that the study "{plan.name}" did not promise, so it is not counted there.'
            found.append(failed(run.start, "study.extra_attempt", message))
            continue
        slots[slot.arm, slot.number].append(run)
        if why := _departure(plan, run, start, late=entry.sha256 in closed.get(run.start.sha256, ())):
            found.append(failed(run.start, "study.mismatch", why))
    closes = [(it, close) for it, close in audit.kept(StudyClose) if close.subject == entry.sha256]
    opened = [_criterion(audit, plan, *close) for close in closes]
    found += [item for item in opened if isinstance(item, Found)]
    covering = [it for it, _ in closes if _covers(audit, it, runs)]
    found += _check_slots(entry, plan, slots, closed=bool(closes), covered=bool(covering))
    related = _related(audit, plan.prior_sha256)
    other_runs = [run for run in members[None] if run.prior in related]
    others = [it for it in plans.values() if it.sha256 != entry.sha256 and it.names[0] in related]
    found += _beside(entry, plan, other_runs, others)
    success = next((item for item in opened if isinstance(item, Success)), None)
    return CheckedStudy(entry, plan, slots, [it for it, _ in closes], covering, success, log, other_runs, others, found)


def _closed_before(audit: Audit) -> dict[str, frozenset[str]]:
    """Map each record to the studies that had been closed among its ancestors."""
    closes = {entry.sha256: close.subject for entry, close in audit.kept(StudyClose)}
    known: dict[str, frozenset[str]] = {}
    for id in parents_first(audit.entries if closes else (), lambda id: parents_of(audit, id)):
        studies = frozenset([closes[id]] if id in closes else ())
        for inherited in (known.get(parent, studies) for parent in parents_of(audit, id)):
            studies = inherited if studies <= inherited else studies | inherited  # most records share one set
        known[id] = studies
    return known


def _departure(plan: Study, run: RunEntry, start: Start, *, late: bool) -> str | None:
    if (start.kind, start.prior_sha256) != ("judgment", plan.prior_sha256):
        return "It takes a slot of a study, and is not a run of that study's prior."
    if start.corrects:
        return "It takes a slot of a study, and is a second try at an answer that was rejected."
    if late:
        return "It takes a slot of a study that had been closed, when the criterion was no longer hidden."
    arm = next(arm for arm in plan.arms if start.slot and arm.name == start.slot.arm)
    if run.start.seal != "sealed" and not (start.agent and decoders.agrees(arm.agent, start.agent.spec)):
        return f'Its agent is not the one that the plan fixes for the arm "{arm.name}".'
    return None


def _criterion(audit: Audit, plan: Study, entry: Entry, close: StudyClose) -> Success | Found | None:
    """None means that the file is sealed, withdrawn or missing, which is reported elsewhere."""
    if entry.seal == "sealed":
        return None
    if {item.name: item.sha256 for item in close.evidence}.get(CRITERION) != plan.criterion_sha256:
        return failed(entry, "study.criterion_changed", "Its criterion is not the one that the plan committed to.")
    if (data := audit.evidence(entry, close, CRITERION)) is None:
        return None
    try:
        return Criterion.model_validate(strictjson.loads(data)).success
    except ValueError as error:
        return failed(entry, "study.mismatch", f"Its criterion is malformed: {reason(error)}.")


def _covers(audit: Audit, close: Entry, runs: list[RunEntry]) -> bool:
    """A close is the pin that gets quoted, and a pin holds only its ancestors in place."""
    before = ancestry([close.sha256], lambda id: parents_of(audit, id))
    records = (entry for run in runs for entry in (run.start, *(closing.entry for closing in run.receipts)))
    return all(entry.sha256 in before for entry in records if entry.counted)


def _check_slots(
    entry: Entry, plan: Study, slots: dict[tuple[str, int], list[RunEntry]], *, closed: bool, covered: bool
) -> Iterator[Found]:
    for (arm, number), runs in slots.items():
        if len(runs) > 1:
            message = f'Slot {number} of the arm "{arm}" has several starts: {", ".join(run.id for run in runs[:10])}.'
            yield unchecked(entry, "study.slot_conflict", message)
    missing = sum(not any(run.closings for run in runs) for runs in slots.values())
    lacks = [
        *(
            []
            if covered
            else ["has runs that its close does not cover, so close it again" if closed else "is not closed"]
        ),
        *([f"has no result in {missing:,} of its {len(slots):,} slots"] if missing else []),
    ]
    if lacks:
        yield unchecked(entry, "study.unfinished", f'The study "{plan.name}" {", and ".join(lacks)}.')


def _related(audit: Audit, id: str) -> set[str]:
    """Freezing a draft again, under its own name or another, must not put earlier tries out of sight."""
    priors = {entry.sha256: entry.kept for entry in audit.others if isinstance(entry.kept, Prior)}
    if (own := priors.get(id)) is None:
        return {id}
    return {other for other, it in priors.items() if it.name == own.name or it.corpus_sha256 == own.corpus_sha256}


def _beside(entry: Entry, plan: Study, runs: list[RunEntry], studies: list[Entry]) -> Iterator[Found]:
    if runs:
        message = f'Runs of its prior, or on its code, outside the study "{plan.name}": {len(runs):,}.'
        yield notice(entry, "study.other_runs", message)
    if studies:
        message = f'Other studies of the same prior or code as "{plan.name}": {len(studies):,}.'
        yield notice(entry, "study.other_studies", message)


def check_log(
    audit: Audit, entry: Entry, plan: Study, runs: list[RunEntry], plans: Collection[str]
) -> tuple[Logged | None, list[Found]]:
    reader = audit.policy.log_policy
    if plan.log is None:
        message = f'The study "{plan.name}" has no log, so a slot could have been redone on a discarded branch.'
        return None, [unchecked(entry, "study.no_log", message)] if reader else []
    policy, key = reader or plan.log.trust, plan.log.key
    records = [entry.sha256, *(it.sha256 for run in runs for it in (run.start, *(c.entry for c in run.receipts)))]
    keys = audit.keys.current | audit.keys.removed.keys() if audit.keys else set()
    found: list[Found] = []
    ranges: list[tuple[sigsum.TreeHead, Leaves]] = []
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


def _ranges(audit: Audit, study: Entry, log: StudyLog) -> Iterator[sigsum.Range | Found]:
    for entry, record in audit.kept(LogRange):
        if record.subject != study.sha256:
            continue
        head, leaves = (audit.evidence(entry, record, name) for name in (RANGE_HEAD, RANGE_LEAVES))
        try:
            if head is not None and leaves is not None:
                yield sigsum.check_range(head, leaves, log.key, log.tree_size, bytes.fromhex(log.tree_root))
        except sigsum.InvalidProof as error:
            yield failed(entry, "study.range_invalid", f"The range of leaves is not valid: {error}.")


def _proofs(
    audit: Audit, study: Entry, plan: Study, records: set[str]
) -> Iterator[tuple[str, sigsum.TreeHead] | Found]:
    assert plan.log
    key = plan.log.key
    for entry, record in audit.kept(LogProof):
        if record.subject not in records or (proof := audit.evidence(entry, record, PROOF)) is None:
            continue
        submitters = raw_keys([plan.signer]) if record.subject == study.sha256 else plan.log.submitters
        try:
            yield record.subject, sigsum.check_proof(proof, bytes.fromhex(record.subject), submitters, key).head
        except sigsum.InvalidProof as error:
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
