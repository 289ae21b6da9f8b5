"""Filling the empty slots of one arm."""

import logging
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from ledger import agents
from ledger.agents import isolation
from ledger.core.errors import LedgerError, UsageError, suggestion
from ledger.core.format.base import Result
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.study import Arm
from ledger.core.protocols.decoders import given, same
from ledger.options import JobsOption, Progress, RunOptions
from ledger.runs import agent, agent_inputs, priors, series
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult
from ledger.store import copies
from ledger.store.spool import Spool
from ledger.store.writer import Writer
from ledger.studies.recording import OpenStudy, SlotEnrolment, SlotTaken
from ledger.upkeep.recover import close_dead

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class SlotFilled(Result):
    slot: int
    run: str
    outcome: str
    sha256: str


@dataclass(frozen=True)
class StudyRun(Result):
    """`empty` lists the slots that were asked for and are still free, and `stopped` says why it ended early."""

    name: str
    arm: str
    filled: list[SlotFilled]
    empty: list[int]
    stopped: str | None

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        """An attempt that fails is a result of the study, and no failure of this command."""
        return 3 if self.empty or self.stopped else 0


# The slot that a task filled, unless another process was quicker, and why no more should be begun.
_Ended = tuple[SlotFilled | None, str | None]


def run(
    writer: Writer,
    reference: str,
    arm_name: str | None,
    command: list[str],
    options: RunOptions,
    slots: str | Iterable[int] | None,
    jobs: int,
    progress: Progress | None,
) -> StudyRun:
    JobsOption(jobs=jobs)
    study = OpenStudy.find(writer.store, reference)
    arm = _arm(study, arm_name)
    wanted = _numbers(slots, study.plan.attempts)
    study.require_open()
    options = _checked(writer, study, arm, command, options)
    close_dead_runs(writer, study)
    if study.plan.log:
        study.submit_key(writer.signer)
        study.catch_up(writer)
    todo = sorted(wanted - study.taken(arm.name))
    filled: list[SlotFilled] = []
    stops: list[str] = []
    if progress:
        progress(0, len(todo))

    def waiting() -> Iterable[Callable[[], _Ended]]:
        for number in todo:
            with interrupts.allowed():  # a signal that came during a run ends the batch here
                if stops:
                    return
            yield partial(_fill, writer, SlotEnrolment(study, arm.name, number), command, options)

    with (
        Interrupts(redeliver=writer.pass_signals) as interrupts,
        closing(series.in_workers(waiting(), jobs)) as results,
    ):
        try:
            for done, (slot, stop) in enumerate(results, 1):
                filled += filter(None, [slot])
                stops += filter(None, [stop])
                if progress:
                    progress(done, len(todo))
        except Interrupted as interruption:
            stops.append(interruption.failure.message)
        except LedgerError as error:
            if not filled:
                raise
            stops.append(error.message)
    empty = sorted(wanted - study.taken(arm.name))
    return StudyRun(study.plan.name, arm.name, sorted(filled, key=lambda it: it.slot), empty, next(iter(stops), None))


def _fill(writer: Writer, enrolment: SlotEnrolment, command: list[str], options: RunOptions) -> _Ended:
    study = enrolment.study
    with Interrupts.waiting(earlier=True):
        _require_ready(writer, study, options)
    try:
        result = agent.execute(writer, study.plan.prior_sha256, command, options, enrolment)
    except SlotTaken:
        return None, None
    return SlotFilled(enrolment.number, result.run, result.outcome, result.sha256), _reason_to_stop(study, result)


def _require_ready(writer: Writer, study: OpenStudy, options: RunOptions) -> None:
    """A refusal that can be foreseen must not cost a slot."""
    prior = priors.open_for_run(writer, study.plan.prior_sha256)
    folder = copies.folder_of(writer.repo, prior, options.corpus)
    if refusal := agent_inputs.compare(writer.repo, prior, folder, lambda entry, data: None):
        why = refusal.message.rpartition(". ")[0]
        raise UsageError(refusal.code, f"{why}. The study needs the frozen code: put it back, or give --corpus.")
    if study.plan.log:
        study.log.head()


def _reason_to_stop(study: OpenStudy, result: RunResult) -> str | None:
    """What is not the agent's doing would spoil every other slot in the same way."""
    if (failure := result.receipt.failure) and series.would_recur(failure):
        return f"Run {result.run} ended in {failure.code}, and more slots might be lost in the same way."
    if any(item.sha256 == result.sha256 for item in study.unlogged()):
        return "A receipt could not be logged."
    return "A receipt could not be published." if result.published is False else None


def _arm(study: OpenStudy, name: str | None) -> Arm:
    arms = {arm.name: arm for arm in study.store.whole(study.signed).arms}
    if name is None and len(arms) == 1:
        (name,) = arms
    if name not in arms:
        hint = suggestion(name or "", arms) or f" The arms are {', '.join(arms)}."
        raise UsageError("study.arm", f"Name one of the study's arms with --arm.{hint}")
    return arms[name]


def _numbers(slots: str | Iterable[int] | None, attempts: int) -> set[int]:
    planned = set(range(1, attempts + 1))
    if not isinstance(slots, str):
        numbers = planned if slots is None else set(slots)
    else:
        numbers = set()
        for part in slots.split(","):
            ends = re.fullmatch(r"\s*([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?\s*", part)
            numbers.update((ends and range(int(ends[1]), int(ends[2] or ends[1]) + 1)) or [0])
    if not numbers or numbers - planned:
        raise UsageError("study.slots", f"The study has the slots 1 to {attempts}. Name some as in --slots 1-3,5.")
    return numbers


def _checked(writer: Writer, study: OpenStudy, arm: Arm, command: list[str], options: RunOptions) -> RunOptions:
    """Add the arm's settings to the options, and refuse a wrong call while that costs no slot."""
    settings = given(arm.agent or AgentSpec())
    for name, value in given(options.spec).items():
        if not same(settings.setdefault(name, value), value):
            raise UsageError("agent.contradicts_plan", f"The plan fixes another agent.{name} for the arm {arm.name}.")
    options = replace(options, agent=AgentSpec(**settings))
    frozen = priors.open_for_run(writer, study.plan.prior_sha256).frozen
    spec = agent.Launch.of(frozen.settings, frozen.rules, command, options).spec
    if options.isolate:
        isolation.check()
    argv = agents.of(spec).argv(spec, command)
    if argv and not (options.in_corpus and posixpath.normpath(argv[0]) in frozen.files) and not shutil.which(argv[0]):
        raise UsageError("agent.not_found", f"There is no program {argv[0]} to run. No slot was used.")
    return options


def close_dead_runs(writer: Writer, study: OpenStudy) -> None:
    """After a kill, give each of the study's runs whose recorder has died here the receipt that it is due."""
    if {item.record.run for item in study.starts()} & {spool.run for spool in Spool.all(writer.repo)}:
        close_dead(writer)
