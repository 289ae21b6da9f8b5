"""`ledger challenge`: each challenge is a run of its own, and never decides a case."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from ledger.cases import rows, triage
from ledger.cases.casebook import Casebook
from ledger.cases.model import Occurrence
from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.base import Result
from ledger.core.format.challenge import CLAIM, Challenged, ChallengePlan, CounterTest, Part, PartName
from ledger.core.format.prior import Frozen
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Isolation
from ledger.core.protocols.challenge import material
from ledger.core.protocols.trials import paths
from ledger.core.protocols.trials.plan import Trial
from ledger.core.protocols.trials.tasks import Exit
from ledger.core.protocols.versions import CHALLENGES
from ledger.options import ChallengeOptions, DrivenChallengeOptions, Setup, TrialOptions
from ledger.runs import agent, priors, subjects
from ledger.runs.agent_inputs import Copies
from ledger.runs.attempt import Assignment, Attempt
from ledger.runs.begin import Run
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult
from ledger.runs.series import Series
from ledger.sandboxes import base
from ledger.sandboxes.setup import settings_for
from ledger.store import copies
from ledger.store.reading import open_reading
from ledger.store.records import OpenPrior, Signed, whole_receipt
from ledger.store.writer import Writer
from ledger.trials.steps import StepRecorder
from ledger.trials.trial import TrialResult, require_kept, try_findings

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Challenge(Result):
    """`finding` is the one that was challenged, as RUN:ID. Without an admitted answer, the result is `undecided`.

    `trial` is that of a repair and a reproducer that the challenger wrote.
    """

    case: str
    finding: str
    run: str
    outcome: str
    result: str
    parts: dict[PartName, Part]
    counter_test: CounterTest | None
    same_model: bool | None
    recorded: RunResult
    trial: TrialResult | None


@dataclass(frozen=True)
class Challenges(Result):
    """`left` are the cases that were not reached, and `stopped` says why."""

    challenges: list[Challenge]
    left: list[str]
    stopped: str | None

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        """A dispute is the news, so it comes before what stayed undecided."""
        codes = {it.recorded.exit_code for it in self.challenges} | {3 * bool(self.left)}
        return 1 if 1 in codes else max(codes)


class _Subject(NamedTuple):
    case: str
    run: str
    finding: str
    trial: str | None  # the run of the one that the challenger is shown


def challenge(writer: Writer, references: Sequence[str], command: list[str], options: ChallengeOptions) -> Challenges:
    if bool(references) == (options.new or options.all):
        raise UsageError("usage", "Name the cases, or give --new or --all. `ledger findings` lists them.")
    chosen = _chosen(writer, references, options)
    workbench = _Workbench(writer, options)
    # Every call is checked before any agent is paid for.
    planned = [(it, assigned := workbench.assignment(it), _agent(assigned, command, options)) for it in chosen]

    def one(subject: _Subject, assignment: Assignment, given: ChallengeOptions, budget: float | None) -> Challenge:
        base.progress.info("Challenging %s", subject.case)
        result = agent.execute(writer, assignment, command, ChallengeOptions.of(given, max_cost=budget))
        return finished(writer, subject.case, result, options)

    series = Series(options.jobs, options.max_cost)
    tasks = (partial(one, *each) for each in planned)
    done = list(series.run(tasks, lambda it: it.recorded, pass_signals=writer.pass_signals))
    order = {f"{it.run}:{it.finding}": at for at, it in enumerate(chosen)}
    reached = {it.finding for it in done}
    left = [it.case for it in chosen if f"{it.run}:{it.finding}" not in reached]
    return Challenges(sorted(done, key=lambda it: order[it.finding]), left, series.stopped if left else None)


def driven(writer: Writer, reference: str, options: DrivenChallengeOptions) -> Run:
    """Return a challenge whose agent the caller drives."""
    setup = ChallengeOptions.of(options)
    (subject,) = _chosen(writer, [reference], setup)
    return Run(writer, _Workbench(writer, setup).assignment(subject), options, partial(_follow, writer, options=setup))


def frozen_for(writer: Writer, reference: str) -> Frozen:
    options = ChallengeOptions()
    return _Workbench(writer, options).assignment(_chosen(writer, [reference], options)[0]).prior.frozen


def _chosen(writer: Writer, references: Sequence[str], options: ChallengeOptions) -> list[_Subject]:
    with open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        if references:
            items = [triage.occurrence(book, it) if ":" in it else book.find(it).claimed for it in references]
        else:
            cases = [it for it in rows.by_urgency(book.within(book.scope)) if it.status == "open"]
            newest = next(reading.runs(newest_first=True), None)
            if not options.all:
                cases = [it for it in cases if newest and it.claims[0].version == newest.prior_sha256]
            items = [it.claimed for it in cases if not it.evidence.answered and (it.claimed.quote or it.sealed)]
        return [_subject(book, item) for item in {item.id: item for item in items}.values()]


def _subject(book: Casebook, item: Occurrence) -> _Subject:
    found = book.finding(item)
    sound = (it.id for it in found.trials if it.id == found.deciding and not it.invalid)
    return _Subject(book.find(item.id).id, item.run, item.finding, next(sound, None))


def _agent(assignment: Assignment, command: list[str], options: ChallengeOptions) -> ChallengeOptions:
    """The draft's `[challenger]` stands in where the call names no agent."""
    frozen = assignment.prior.frozen
    if options.agent is None and not command and frozen.settings.challenger:
        options = ChallengeOptions.of(options, agent=frozen.settings.challenger)
    if options.spec.kind == "sarif":
        raise UsageError("usage", "A scanner reads no prompt, so it cannot challenge. Name another --agent.")
    agent.Launch.of(agent.settings_of(frozen), frozen.rules, command, options)
    return options


class _Workbench:
    """The code of each prior, loaded once."""

    def __init__(self, writer: Writer, options: ChallengeOptions) -> None:
        self._writer, self._options = writer, options
        self._code = cache(self._load)
        self._receipt = lru_cache(maxsize=4)(self._read)

    def _load(self, id: str) -> tuple[OpenPrior, copies.FrozenCode, Copies]:
        prior = priors.open_for_run(self._writer, id)
        code = copies.of_prior(self._writer.repo, prior, self._options.corpus)
        return prior, code, Copies(code)

    def _read(self, run: str) -> tuple[Signed[Receipt], Receipt]:
        return (signed := subjects.receipt_of(self._writer, run)), whole_receipt(self._writer.store, signed)

    def assignment(self, subject: _Subject) -> Assignment:
        store = self._writer.store
        signed, receipt = self._receipt(subject.run)
        finding, (prior, code, lender) = subjects.finding_of(receipt, subject.finding), self._code(receipt.prior_sha256)
        if finding.claim is None:
            raise UsageError("evidence.not_retained", f"The claim of {subject.case} was withheld or withdrawn.")
        require_kept(receipt, [finding], prior)
        tried = next((it for it in store.receipts(subject.trial) if it.record.trial), None) if subject.trial else None
        shown = None
        if tried and (report := (whole := store.whole(tried)).trial):
            shown = material.shown_trial(report, partial(store.evidence, tried.path, whole))
        plan = ChallengePlan(
            version=max(CHALLENGES),
            subject=signed.sha256,
            run=subject.run,
            finding=finding.id,
            trial=tried.sha256 if tried and shown else None,
            finder=material.agent_name(store.whole(store.find_run(subject.run)), receipt.runtime, receipt.named_model),
        )
        frozen = replace(prior.frozen, read=lender.presented, challenged=material.challenged(finding, shown))
        return Assignment(replace(prior, frozen=frozen), lender, None, plan, partial(self._counter_test, code))

    def _counter_test(
        self, code: copies.FrozenCode, attempt: Attempt, trial: Trial, fields: dict[str, Any]
    ) -> tuple[list[Exit], Isolation] | None:
        """The answer is recorded whatever becomes of its test."""
        writer, setup, frozen = self._writer, Setup.of(self._options, model=None, base_url=None), code.frozen
        try:
            with Interrupts.waiting(earlier=True):
                fitted = settings_for(
                    setup,
                    writer.repo.code.root,
                    frozen.settings,
                    own=True,
                    key=writer.key,
                    checkout=code.checkout,
                    files=paths.files(frozen),
                )
                steps = StepRecorder(attempt, setup.sandbox, fitted)
                isolation = steps.conduct(trial, code.load())
        except (LedgerError, Interrupted) as error:
            log.warning("The counter-test was not run, so it supports nothing. %s", error)
            return None
        fields["evidence"] |= steps.evidence
        fields["not_retained"] += steps.missing
        fields["sessions"] += steps.sandbox.sessions
        return [end for _, end in steps.ran], isolation


def finished(writer: Writer, case: str, result: RunResult, options: ChallengeOptions) -> Challenge:
    plan, report = writer.store.find_run(result.run).record.challenge, result.receipt.challenge
    assert plan is not None
    said = (
        (report.result, report.parts, report.counter_test, report.same_model)
        if report
        else ("undecided", {}, None, None)
    )
    trial = _follow(writer, result, options)
    return Challenge(case, f"{plan.run}:{plan.finding}", result.run, result.outcome, *said, result, trial)


def _follow(writer: Writer, result: RunResult, options: ChallengeOptions) -> TrialResult | None:
    """Try the repair and the reproducer that the challenger wrote, if it did."""
    store = writer.store
    signed, start = store.record(result.path, Receipt), store.find_run(result.run)
    plan = start.record.challenge
    if not (signed and plan and (report := store.whole(signed).challenge) and report.reproducer):
        return None
    shown = Challenged.model_validate_json(store.evidence(start.path, store.whole(start), CLAIM)).trial
    if shown and shown.result == "demonstrated" and "test" not in report.failed:
        log.warning("The challenger's repair was not tried, since it found no fault in the test that shows the claim.")
        return None
    trying = TrialOptions.of(options, timeout=None, model=None, base_url=None)
    try:
        return list(try_findings(writer, plan.run, plan.finding, trying, signed))[-1]
    except UsageError as error:
        log.warning("No trial was made. %s [%s]", error.message, error.code)
        return None
