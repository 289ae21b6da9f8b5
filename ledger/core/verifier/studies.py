"""Each study is closed with the criterion that it committed to, and each slot has one run that kept the plan."""

from collections.abc import Iterator
from dataclasses import dataclass

from ledger.core import decoders
from ledger.core.format import strictjson
from ledger.core.format.graph import ancestry, parents_first
from ledger.core.format.records import Prior, Start
from ledger.core.format.study import CRITERION, Criterion, Study, StudyClose, Success
from ledger.core.verifier import study_log
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry, Run, reason
from ledger.core.verifier.graph import parents_of
from ledger.core.verifier.problems import Found, failed, notice, unchecked
from ledger.core.verifier.study_log import Logged


@dataclass(frozen=True)
class Checked:
    """One study. `slots` holds the runs of every planned slot, by arm and number, in log order where that is known.

    `success` is None until a close has published the criterion. `covering` are the closes that come after every run.
    `other_runs` are all other runs of any version of the prior or on the same code, apart from those of other studies.
    """

    entry: Entry
    plan: Study
    slots: dict[tuple[str, int], list[Run]]
    closes: list[Entry]
    covering: list[Entry]
    success: Success | None
    log: Logged | None
    other_runs: list[Run]
    other_studies: list[Entry]
    found: list[Found]


def check(audit: Audit) -> Iterator[Found]:
    for study in examine(audit):
        yield from study.found
    for entry, close in audit.kept(StudyClose):
        if (subject := audit.entries.get(close.subject)) and subject.type not in ("Study", "unknown"):
            yield failed(entry, "study.mismatch", "What it closes is not a study.")


def examine(audit: Audit) -> list[Checked]:
    # A removed key's plans and runs are not counted, but they were made, so they are still listed and hold their slots.
    plans = {entry.sha256: entry for entry in audit.others if isinstance(entry.kept, Study)}
    if not plans:
        return []
    members: dict[str | None, list[Run]] = {id: [] for id in (None, *plans)}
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
    members: dict[str | None, list[Run]],
    closed: dict[str, frozenset[str]],
) -> Checked:
    found: list[Found] = []
    runs = sorted(members[entry.sha256], key=lambda run: run.id)
    log, problems = study_log.check(audit, entry, plan, runs, plans.keys())
    found += problems
    if log:
        runs.sort(key=lambda run: log.order.get(run.start.sha256, float("inf")))
    slots: dict[tuple[str, int], list[Run]] = {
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
    return Checked(entry, plan, slots, [it for it, _ in closes], covering, success, log, other_runs, others, found)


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


def _departure(plan: Study, run: Run, start: Start, *, late: bool) -> str | None:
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


def _covers(audit: Audit, close: Entry, runs: list[Run]) -> bool:
    """A close is the pin that gets quoted, and a pin holds only its ancestors in place."""
    before = ancestry([close.sha256], lambda id: parents_of(audit, id))
    records = (entry for run in runs for entry in (run.start, *(closing.entry for closing in run.receipts)))
    return all(entry.sha256 in before for entry in records if entry.counted)


def _check_slots(
    entry: Entry, plan: Study, slots: dict[tuple[str, int], list[Run]], *, closed: bool, covered: bool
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


def _beside(entry: Entry, plan: Study, runs: list[Run], studies: list[Entry]) -> Iterator[Found]:
    if runs:
        message = f'Runs of its prior, or on its code, outside the study "{plan.name}": {len(runs):,}.'
        yield notice(entry, "study.other_runs", message)
    if studies:
        message = f'Other studies of the same prior or code as "{plan.name}": {len(studies):,}.'
        yield notice(entry, "study.other_studies", message)
