"""From exits to the steps and gaps of a receipt, and back. Trials and retests share this."""

from collections.abc import Mapping, Sequence

from ledger.core.format.base import sha256
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Command, Copy, Step, TrialReport
from ledger.core.trials import base, recompute
from ledger.core.trials.task import Exit
from ledger.core.trials.v2.outcomes import Outcome
from ledger.core.trials.wording import GAP_TEXT


def output_name(task: str) -> str:
    return f"{task}.txt"


def tests_name(task: str) -> str:
    return f"{task}-tests.txt"


def digest(hashes: Mapping[str, str]) -> str:
    return sha256(b"".join(f"{hashes[path]}  {path}\0".encode() for path in sorted(hashes)))


def steps(planned: Sequence[base.Planned], exits: Sequence[Exit]) -> list[Step]:
    return [
        Step(
            command=step.command,
            on=step.on,
            condition=step.condition,
            argv=step.task.argv,
            ended=end.ended,
            exit_code=end.code,
            output=output_name(step.task.name) if end.output else None,
            round=step.round,
            in_setup=end.in_setup and step.task.setup is not None,
            tests=tests_name(step.task.name) if end.tests is not None and step.task.report else None,
        )
        for step, end in zip(planned, exits, strict=True)
    ]


def outcomes(planned: Sequence[base.Planned], exits: Sequence[Exit]) -> dict[tuple[Command, Copy], Outcome]:
    grouped: dict[tuple[Command, Copy], list[Exit]] = {}
    for step, end in zip(planned, exits, strict=True):
        if step.command != "probe":
            grouped.setdefault((step.command, step.on), []).append(end)
    return {key: Outcome(ends) for key, ends in grouped.items()}


def exits(trial: base.Trial, receipt: Receipt, report: TrialReport, evidence: base.Evidence) -> list[Exit] | None:
    names = [name for step in report.steps for name in (step.output, step.tests) if name]
    kept = {name: data for name in names if (data := evidence(name)) is not None}
    if kept.keys() != set(names):
        return None
    found = [
        Exit(it.ended, it.exit_code, kept.get(it.output or "", b""), False, it.in_setup, kept.get(it.tests or ""))
        for it in report.steps
    ]
    if report.isolation.sandbox == "trueforge":
        if (relayed := recompute.relayed_exits(trial, receipt, evidence)) is None:
            return None
        if list(map(_gist, relayed)) != list(map(_gist, found)):
            raise base.Mismatch("Its exits or its tests are not those that the relay's events show.")
    return found


def _gist(end: Exit) -> object:
    """Leave out the text, which is masked in other ways in the events."""
    statuses = None if end.tests is None else [line.partition(b" ")[0] for line in end.tests.split(b"\n")]
    return end.ended, end.code, end.in_setup, statuses


def gaps(report: TrialReport, of_finding: Mapping[str, bool]) -> list[Gap]:
    """A sealed receipt shows these too, so no text depends on the finding."""
    of_trial = {
        "isolation": report.isolation.network != "blocked" or not report.isolation.separate,
        "execution": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    return [
        Gap(code=code, text=GAP_TEXT[code], finding=report.finding if code in of_finding else None)
        for code, applies in {**of_finding, **of_trial}.items()
        if applies
    ]
