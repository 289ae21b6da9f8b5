"""What the terminal and the report both say about a study."""

from collections import Counter
from collections.abc import Iterator

from ledger.studies.results import ArmShown, StudyShown, criterion_text
from ledger.wording import count

_USAGE = {"input_tokens": "{:,.0f} input tokens", "output_tokens": "{:,.0f} output tokens", "cost_usd": "${:,.4f}"}


def state(study: StudyShown) -> str:
    if study.result == "failed":
        return "LEDGER FAILS VERIFICATION"
    return "complete" if study.complete else "incomplete" if study.closed else "not closed"


def plan(study: StudyShown) -> str:
    promised = f"{count(study.arms[0].planned, 'attempt')} in each arm, under the prior {study.prior or '(missing)'}."
    if study.success is None:
        return f"{promised} The criterion is not published, so no success is counted."
    return f"{promised} An attempt is a success if it {criterion_text(study.success)}."


def details(arm: ArmShown) -> Iterator[str]:
    outcomes = Counter(slot.outcome for slot in arm.slots)
    tally = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.most_common())
    findings = "" if arm.findings_per_attempt is None else f"; {arm.findings_per_attempt:.1f} findings per attempt"
    yield f"{tally}{findings}"
    used = [
        text.format(sums["total"]) + ("" if sums["attempts"] == arm.planned else f" in {sums['attempts']:.0f} attempts")
        for key, text in _USAGE.items()
        if (sums := arm.usage.get(key))
    ]
    if used:
        yield ", ".join(used)
    if arm.undecided:
        yield f"{count(arm.undecided, 'attempt')} still to be judged, and counted as no success until then"
    for slot in arm.slots:
        if len(slot.runs) > 1:
            yield f"slot {slot.slot} has several starts: {', '.join(slot.runs)}"
    if len(arm.agents) > 1:
        yield f"launched in {len(arm.agents)} different ways"
    yield from (f"agent: {agent[:200]}" for agent in arm.agents[:3])


def remarks(study: StudyShown) -> Iterator[str]:
    if study.result == "failed":
        yield "No result is given, since the ledger fails verification. See `ledger verify`."
    elif study.complete and study.result != "verified":
        yield "Some checks of the ledger around this study could not be made. `ledger verify` says which."
    for one, other in study.ahead:
        yield f'The interval of "{one}" lies wholly above that of "{other}".'
    if len(study.arms) > 1 and study.success and not study.ahead:
        settled = study.complete and not any(arm.undecided for arm in study.arms)
        yield f"No arm is ahead: {'the intervals overlap' if settled else 'the results are not all in'}."
    others = ", ".join(study.other_studies[:10]) + (" and more" if len(study.other_studies) > 10 else "")
    yield f"Other runs of this prior or on its code: {study.other_runs or 'none'}. Other studies: {others or 'none'}."
    if log := study.log:
        whose = "your policy" if log.trusted else "the operator's own policy"
        when = f", cosigned at {log.witnessed}" if log.witnessed else ""
        if log.tree_size is None:
            yield "It has a log, but no saved range of leaves meets the policy."
        else:
            yield (
                f"Its log was checked by {whose} up to {log.tree_size:,} leaves{when}. Leaves with no record: "
                f"{log.hidden_runs:,} of this study, and {log.other_plans:,} under the ledger's own keys."
            )
