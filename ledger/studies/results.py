"""A study's results: k of n for each arm, recomputed from its runs and its published criterion."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import exp, fsum, lgamma, log, log1p
from typing import Any, Final

from ledger.core.errors import UsageError
from ledger.core.format.base import Result
from ledger.core.format.prior import Site, Unavailable
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Start
from ledger.core.format.study import Success, is_short
from ledger.core.verify import studies
from ledger.core.verify.entries import RunEntry
from ledger.core.verify.problems import Problem, in_order
from ledger.core.verify.studies import CheckedStudy
from ledger.options import LogTrust, Progress, StrPath
from ledger.store.reading import PriorView, Reading, RecordedFinding, RunView, not_found, open_reading
from ledger.studies.recording import choose

_TAIL = 0.025  # on each side, for 95%


_OPEN: Final = {
    "rehearsal": "That nothing was tried before the plan, or beside it, without being recorded.",
    "agent_identity": "That any answer came from the agent or model named. It may have been written by hand.",
    "other_studies": "That there was no other study: under another key, in another ledger, or dropped before this one.",
    "redone_slot": "That no slot was redone on a discarded branch. Only a log that you trust would show that.",
    "understanding": "That an attempt which quoted the site understood what is wrong there.",
    "dropped_verdict": "That no trial or review against a finding was left out. Neither a log nor the pin covers them.",
    "independence": "That the attempts are independent, as the intervals assume, or say anything about other code.",
}


def clopper_pearson(successes: int, attempts: int) -> tuple[float, float]:
    """Return the 95% interval for the chance of success, to 12 places, so that machines print the same digits."""
    if not 0 <= successes <= attempts:
        raise ValueError(f"{successes} of {attempts} is not a count of successes")
    return round(_lower(successes, attempts), 12), round(1 - _lower(attempts - successes, attempts), 12)


def _lower(k: int, n: int) -> float:
    """Find by bisection the chance at which k or more successes in n have the probability `_TAIL`."""
    if k == 0:
        return 0.0
    ways = [(i, lgamma(n + 1) - lgamma(i + 1) - lgamma(n - i + 1)) for i in range(k, n + 1)]
    low, high = 0.0, 1.0
    for _ in range(48):
        p = (low + high) / 2
        hit, miss = log(p), log1p(-p)
        if fsum(exp(count + i * hit + (n - i) * miss) for i, count in ways) < _TAIL:
            low = p
        else:
            high = p
    return (low + high) / 2


def quotes_site(file: bytes, quote: bytes, site: bytes) -> bool:
    return is_short(quote) and overlap(file, quote, site)


def overlap(file: bytes, quote: bytes, site: bytes) -> bool:
    """Tell whether a quote shares some text with the site that is not just white space.

    Both must occur exactly once in `file`, or it would be open which place is meant.
    """
    at, site_at = file.find(quote), file.find(site)
    if -1 in (at, site_at) or (at, site_at) != (file.rfind(quote), file.rfind(site)):
        return False
    return bool(file[max(at, site_at) : min(at + len(quote), site_at + len(site))].strip())


@dataclass(frozen=True)
class SlotShown(Result):
    """`runs` are all that claim the slot. `outcome` is that of the one that holds it, `empty`, `open` or `conflict`,
    or `not_counted` if a removed key made it.

    `finding` is the first that meets the criterion. `undecided`: none does, but one still lacks its trial or review, or
    has one that cannot be checked.
    """

    slot: int
    runs: list[str]
    outcome: str
    findings: int | None
    success: bool | None
    finding: str | None
    undecided: bool


@dataclass(frozen=True)
class ArmShown(Result):
    """`successes` and `interval` are None while the criterion is hidden. `missing` counts slots without a receipt.

    `agents` lists the different ways in which the arm's runs were launched. Each of `usage` has the `total` that the
    runtime reported, and the number of `attempts` that reported one.
    """

    name: str
    planned: int
    successes: int | None
    missing: int
    interval: tuple[float, float] | None
    undecided: int
    findings_per_attempt: float | None
    usage: dict[str, dict[str, float]]
    agents: list[str]
    slots: list[SlotShown]


@dataclass(frozen=True)
class LogShown(Result):
    """`hidden_runs` and `other_plans` count leaves. `trusted`: the saved range meets the reader's own policy."""

    key: str
    trusted: bool
    tree_size: int | None
    witnessed: str | None
    hidden_runs: int
    other_plans: int


@dataclass(frozen=True)
class StudyShown(Result):
    """`result` is the whole ledger's, and `problems` are the study's own. `pin` is the hash of a close.

    `ahead` holds each pair of arms of a complete study whose first interval lies wholly above the second.
    """

    name: str
    sha256: str
    prior: str | None
    prior_sha256: str
    result: str
    closed: bool
    complete: bool
    pin: str | None
    success: Success | None
    arms: list[ArmShown]
    ahead: list[tuple[str, str]]
    other_runs: int
    other_studies: list[str]
    log: LogShown | None
    sentence: str | None
    problems: list[Problem]
    not_established: list[Gap]

    def __bool__(self) -> bool:
        return self.complete

    @property
    def exit_code(self) -> int:
        return 1 if self.result == "failed" else 0 if self.complete else 3


def all_studies(reading: Reading) -> list[StudyShown]:
    """Return every study, newest first."""
    found = {study.entry: study for study in studies.examine(reading.audit)}
    return [_shown(reading, found[entry]) for entry in reading.in_order(list(found))[::-1]]


def _shown(reading: Reading, study: CheckedStudy) -> StudyShown:
    plan, log, audit = study.plan, study.log, reading.audit
    public = [entry for entry in study.closes if not reading.is_sealed(entry)]
    success = study.success if public else None
    doubts = _doubts(reading, study, success)
    arms = [_arm(reading, study, arm.name, success, doubts) for arm in plan.arms]
    problems = in_order(
        [
            *(item for _, item in study.found if isinstance(item, Problem)),
            *(item for entry in (study.entry, *study.closes) for item in audit.problems.of(entry)),
            *(item for runs in study.slots.values() for run in runs for item in RunView(reading, run).problems),
            *(item for items in doubts.values() for item in items),
        ]
    )
    result = reading.verification.result
    complete = success is not None and not problems and result != "failed"
    # Findings that were left untried in one arm would flatter the other.
    ranked = arms if complete and not any(arm.undecided for arm in arms) else []
    prior = reading.priors.get(plan.prior_sha256)
    fields: dict[str, Any] = {
        "name": plan.name,
        "sha256": study.entry.sha256,
        "prior": prior and prior.name,
        "prior_sha256": plan.prior_sha256,
        "result": result,
        "closed": bool(study.closes),
        "complete": complete,
        "pin": reading.in_order(study.covering or study.closes)[-1].sha256 if study.closes else None,
        "success": success,
        "arms": arms,
        "ahead": [
            (one.name, other.name)
            for one, other in permutations(ranked, 2)
            if one.interval and other.interval and one.interval[0] > other.interval[1]
        ],
        "other_runs": len(study.other_runs),
        "other_studies": sorted(getattr(entry.kept, "name", "") for entry in study.other_studies),
        "log": log
        and LogShown(log.key, log.trusted, log.tree_size, log.witnessed, len(log.hidden), len(log.other_plans)),
        "problems": problems,
        "not_established": list(_gaps(study, success)),
    }
    unrelated = sum(entry.type == "Study" for entry in audit.others) - len(study.other_studies) - 1
    sentence = _sentence(StudyShown(**fields, sentence=None), _naming(prior, success), unrelated)
    return StudyShown(**fields, sentence=sentence)


def _doubts(reading: Reading, study: CheckedStudy, success: Success | None) -> dict[str, list[Problem]]:
    """Return, by run, what is wrong with the trials or reviews that decide it. Each may have gone against a finding."""
    runs = {run.id: run for runs in study.slots.values() for run in runs}
    found: dict[str, list[Problem]] = {}
    if success and success.review:
        for id, run in runs.items():
            found[id] = [
                Problem(it.code, "unchecked", it.path, it.message) for it in RunView(reading, run).lost_reviews
            ]
    if success and success.trial:
        # Views leave out a removed key's trials, so look at all that the verifier found.
        for run in reading.audit.runs.values():
            plan = reading.record(run.start, Start).trial if run.kind == "trial" else None
            if plan and plan.run in runs and plan.frozen and not plan.retest:
                found.setdefault(plan.run, []).extend(RunView(reading, run).problems)
    return found


def _naming(prior: PriorView | None, success: Success | None) -> int:
    """Count the known conditions that have the criterion's site among their own. The prompt describes each."""
    if not (prior and (frozen := prior.frozen) and success and (site := success.site) and site.path in frozen.files):
        return 0
    try:
        data = frozen.read(frozen.files[site.path])
    except Unavailable:
        return 0
    return sum(
        any(
            it.path == site.path and overlap(data, it.exact_bytes.encode(), site.exact_bytes.encode())
            for it in known.sites
        )
        for known in prior.conditions
    )


def _holder(study: CheckedStudy, runs: list[RunEntry]) -> RunEntry | None:
    """Of several starts the first in log order holds the slot. Without that order, none does."""
    ordered = study.log is not None and all(run.start.sha256 in study.log.order for run in runs)
    return runs[0] if runs and (len(runs) == 1 or ordered) and runs[0].start.counted else None


def _arm(
    reading: Reading, study: CheckedStudy, name: str, success: Success | None, doubts: dict[str, list[Problem]]
) -> ArmShown:
    slots, agents, missing = [], set(), 0
    usage: dict[str, dict[str, float]] = {}
    for number in range(1, study.plan.attempts + 1):
        runs = study.slots[name, number]
        missing += not any(run.closings for run in runs)
        run = RunView(reading, held) if (held := _holder(study, runs)) else None
        slots.append(_slot(number, [it.id for it in runs], run, success, doubted=bool(run and doubts.get(run.id))))
        if run and (plan := run.start.agent):
            agents.add(" ".join(filter(None, (plan.spec.kind, plan.spec.model, shlex.join(plan.command)))))
        report = run.receipts[0].record.runtime if run and run.receipts else None
        for key, value in (report.usage.model_dump(exclude_none=True) if report and report.usage else {}).items():
            sums = usage.setdefault(key, {"total": 0, "attempts": 0})
            sums.update(total=round(sums["total"] + value, 6), attempts=sums["attempts"] + 1)
    counts = [slot.findings for slot in slots if slot.findings is not None]
    successes = None if success is None else sum(bool(slot.success) for slot in slots)
    return ArmShown(
        name=name,
        planned=len(slots),
        successes=successes,
        missing=missing,
        interval=None if successes is None else clopper_pearson(successes, len(slots)),
        undecided=sum(slot.undecided for slot in slots),
        findings_per_attempt=sum(counts) / len(counts) if counts else None,
        usage=usage,
        agents=sorted(agents),
        slots=slots,
    )


def _slot(number: int, ids: list[str], run: RunView | None, success: Success | None, *, doubted: bool) -> SlotShown:
    outcome = run.outcome if run else "conflict" if len(ids) > 1 else "not_counted" if ids else "empty"
    receipt = run.receipts[0] if run and len(run.receipts) == 1 else None
    findings = receipt.findings if receipt else []
    # A rejected answer may hold findings that pass by themselves. It is still a failure.
    eligible = findings if receipt and (outcome, receipt.basis) == ("admitted", "recomputed") else []
    verdicts = {it.id: _meets(it, success) for it in eligible if success and it.admitted}
    if doubted:
        verdicts = {id: False if verdict is False else None for id, verdict in verdicts.items()}
    first = next((id for id, verdict in verdicts.items() if verdict), None)
    met = None if success is None else first is not None
    undecided = not met and None in verdicts.values()
    return SlotShown(number, ids, outcome, len(findings) if receipt else None, met, first, undecided)


def _meets(finding: RecordedFinding, success: Success) -> bool | None:
    """None means that what would decide is not here."""
    if success.site:
        return _quotes(finding, success.site)
    if success.review:
        verdicts = {item.review.verdict for item in finding.reviews if item.counts} - {"undecided"}
        return verdicts == {"upheld"} if verdicts else None
    # A reproducer is chosen once the finding is known. And a trial that went against it is not undone by another.
    # A retest is of later code, so it says nothing about the attempt.
    trials = [run for run in finding.trials if run.start.trial and not run.start.trial.retest]
    receipts = [it for trial in trials for it in trial.receipts if it.basis == "recomputed"]
    results = {report.result for it in receipts if (report := it.record.trial) and report.frozen}
    return results - {"inconclusive"} == {"demonstrated"} if results else None


def _quotes(finding: RecordedFinding, site: Site) -> bool | None:
    prior = finding.receipt.run.prior
    if finding.path != site.path or not finding.claim.quote or not prior or not (frozen := prior.frozen):
        return False
    try:
        data = frozen.read(frozen.files[site.path])
    except Unavailable:
        return None
    return quotes_site(data, finding.claim.quote.encode(), site.exact_bytes.encode())


def criterion_text(success: Success) -> str:
    """Say what a successful attempt did, as the end of a sentence."""
    if success.site:
        return f"quoted the registered site in {success.site.path}"
    return "had a finding demonstrated by a trial" if success.trial else "had a finding upheld by a reviewer"


def percents(interval: tuple[float, float]) -> str:
    """Round outward, so that the interval never looks narrower than it is."""
    low, high = interval
    return f"{int(low * 100)}% to {100 - int(round(1 - high, 12) * 100)}%"


def _sentence(study: StudyShown, naming: int, unrelated: int) -> str | None:
    """All that would mislead by its absence is inside the sentence, since that is the part that gets quoted."""
    if study.success is None or study.result == "failed":
        return None
    *others, last = (
        f'{arm.successes} of {arm.planned} attempts by "{arm.name}" (95% interval {percents(arm.interval or (0, 1))})'
        for arm in study.arms
    )
    arms = f"{', '.join(others)} and {last}" if others else last
    most = max((slot.findings or 0 for arm in study.arms for slot in arm.slots if slot.success), default=0)
    beside = {
        "known conditions of the prior that name the site": naming,
        "most findings in a successful attempt": most if most > 1 and study.success.site else 0,
        "slots without a result": sum(arm.missing for arm in study.arms),
        "attempts not yet judged": sum(arm.undecided for arm in study.arms),
        "logged runs or receipts that are not shown": study.log.hidden_runs if study.log else 0,
        "arms whose agent changed between slots": sum(len(arm.agents) > 1 for arm in study.arms),
        "other runs of the prior or on its code": study.other_runs,
        "other studies of the prior or its code": len(study.other_studies),
        "studies of other code in this ledger": unrelated,
        "other plans in the log": study.log.other_plans if study.log else 0,
    }
    notes = "".join(f"; {what}: {number:,}" for what, number in beside.items() if number)
    kind = "preregistered" if study.complete else "INCOMPLETE"
    return (
        f'In the {kind} study "{study.name}", {arms} {criterion_text(study.success)}{notes} '
        f"(ledger verify --pin {study.pin})."
    )


def _gaps(study: CheckedStudy, success: Success | None) -> Iterator[Gap]:
    settled = {"redone_slot": study.log and study.log.trusted and study.log.order and not study.log.hidden}
    settled["understanding"] = success is not None and success.site is None
    settled["dropped_verdict"] = success is not None and success.site is not None
    return (Gap(code=code, text=text) for code, text in _OPEN.items() if not settled.get(code))


@dataclass(frozen=True)
class StudyListing(Result):
    """`result` is the verifier's, for the whole ledger."""

    result: str
    studies: list[StudyShown]
    problems: list[Problem]

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 1 if self.result == "failed" else 0


def listing(source: StrPath, trust: LogTrust, progress: Progress | None) -> StudyListing:
    with open_reading(source, trust, progress) as (_, read):
        return StudyListing(read.verification.result, all_studies(read), read.verification.problems)


def show(source: StrPath, reference: str, trust: LogTrust, progress: Progress | None) -> StudyShown:
    found = listing(source, trust, progress)
    studies = {study.sha256: study for study in found.studies}
    try:
        return studies[choose(reference, {id: study.name for id, study in studies.items()})]
    except UsageError as unknown:
        raise not_found(unknown, found.result) from None
