"""What a trial's exits mean: the result, the probes' verdict, the patch, and what is still not established."""

import re
from collections.abc import Sequence
from typing import Final, Literal

from ledger.core.format.base import sha256
from ledger.core.format.receipt import Gap
from ledger.core.format.trial import Ended, Isolation, ProbeAnswer, ProbeVerdict, Reason, Result, Step, TrialReport
from ledger.core.trials.task import Exit
from ledger.core.trials.v1 import patches
from ledger.core.trials.v1.planning import Case

RESULT_TEXT: Final = {
    "demonstrated": "The command fails on the original and passes with the repair.",
    "no_effect": "The command depends on the quoted bytes, and passes with and without the repair.",
    "blind": "The command passes even with the quoted bytes destroyed, so it says nothing about them.",
    "not_fixed": "The command fails with and without the repair.",
    "breaks": "The repair fails a command that passed without it.",
    "inconclusive": "The trial shows nothing either way.",
}
REASON_TEXT: Final = {
    "not_started": "A command could not be started, or exited 126 or 127. Does its program need --toolchain?",
    "signal": "A command was ended by a signal.",
    "timeout": "A command ran out of time.",
    "output_limit": "A command wrote without end, and was stopped.",
    "control_failed": "The control fails on the original, so it cannot vouch for the repair.",
    "no_repair": "The finding proposes no repair.",
    "no_command": "The prior froze no verification command, and no reproducer was given.",
}
PROBE_TEXT: Final = {
    "contradicted": "The probe of the condition that the finding is filed under does not find it in the cited file.",
    "possibly_known": "The finding is filed as new, but the probe of a known condition finds it in the cited file.",
}
GAP_TEXT: Final = {
    "classification": "That the finding is rightly classified. Neither a probe nor a passing trial settles that.",
    "consequence": "That the finding matters as the agent says, or that the command tests what it describes.",
    "repair_works": "That the repair works.",
    "repair_complete": "That the repair is right beyond the commands that ran. Code can be written to please a test.",
    "control": "That the repair keeps what worked before: no control passed with and without it.",
    "sabotage_noticed": "That the repair does more than remove the quoted bytes: garbage in their place passes too.",
    "test_untouched": "That the repair mends the code and not the test: it changes a file that a command names.",
    "frozen_command": "That the command is impartial: it was chosen after the finding was known.",
    "probe_answered": "What a probe would say: one ended with neither 0 nor 10.",
    "isolation": "That the commands were kept from the network and from one another.",
    "execution": "That the commands ended as recorded. That is the operator's word until `verify --replay` agrees.",
    "no_unrecorded_runs": "That no other trial was made outside this ledger.",
    "independent_time": "When this happened. The times are the signer's own.",
}


def report(case: Case, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
    """Judge one exit for each of the case's steps."""
    steps = [
        Step(
            command=planned.command,
            on=planned.on,
            condition=planned.condition,
            argv=planned.task.argv,
            ended=end.ended,
            exit_code=end.code,
            output=output_name(planned.task.name) if end.output else None,
        )
        for planned, end in zip(case.steps, exits, strict=True)
    ]
    result, reason = decide(steps)
    probes = [
        ProbeAnswer(condition=step.condition, answer=probe_answer(step.ended, step.exit_code))
        for step in steps
        if step.condition is not None
    ]
    return TrialReport(
        run=run,
        finding=case.finding.id,
        result=result,
        reason=reason,
        frozen=case.reproducer is None,
        probe=probe_verdict(case.is_new, probes),
        probes=probes,
        steps=steps,
        isolation=isolation,
        patch_sha256=sha256(patch(case)) if result == "demonstrated" else None,
    )


def output_name(task: str) -> str:
    return f"{task}.txt"


def patch(case: Case) -> bytes:
    return patches.unified(case.path, case.versions["original"], case.versions["repaired"])


def decide(steps: Sequence[Step]) -> tuple[Result, Reason | None]:
    """The result table. The first row that fits wins."""
    tried = [step for step in steps if step.command != "probe"]
    if not tried:
        return "inconclusive", "no_command"
    if all(step.on != "repaired" for step in tried):
        return "inconclusive", "no_repair"
    # Sabotage may well crash or hang a command, or leave it unable to start. All of that is noticing.
    for step in tried:
        if step.on != "sabotaged" and (reason := unusable(step)):
            return "inconclusive", reason
    passes = {(step.command, step.on): _passed(step) for step in tried}
    if any(passes[command, "original"] and not passes[command, "repaired"] for command, _ in passes):
        return "breaks", None
    main = tried[0].command
    if not passes[main, "repaired"]:
        return "not_fixed", None
    if passes[main, "original"]:
        return "blind" if passes[main, "sabotaged"] else "no_effect", None
    if not passes.get(("control", "original"), True):
        return "inconclusive", "control_failed"
    return "demonstrated", None


def unusable(step: Step) -> Reason | None:
    """Say why a step neither passed nor failed, if so."""
    if step.ended != "exit":
        return step.ended
    if step.exit_code is None or step.exit_code in (126, 127):
        return "not_started"
    return "signal" if step.exit_code < 0 or 128 < step.exit_code <= 192 else None


def _passed(step: Step) -> bool:
    return step.ended == "exit" and step.exit_code == 0


def probe_answer(ended: Ended, code: int | None) -> Literal["yes", "no", "inconclusive"]:
    if ended != "exit" or code not in (0, 10):
        return "inconclusive"
    return "yes" if code else "no"


def probe_verdict(is_new: bool, probes: Sequence[ProbeAnswer]) -> ProbeVerdict | None:
    """A probe can only speak against a classification."""
    answers = {probe.answer for probe in probes}
    if is_new:
        return "possibly_known" if "yes" in answers else None
    return "contradicted" if "no" in answers else None


def gaps(case: Case, trial: TrialReport) -> list[Gap]:
    """What a trial leaves open. A sealed receipt shows these too, so no text depends on the case."""
    shown = trial.result == "demonstrated"
    passed_on = {step.on for step in trial.steps if step.command != "probe" and _passed(step)}
    of_finding = {
        "classification": True,
        "consequence": True,
        "repair_works": not shown,
        "repair_complete": shown,
        "control": shown and "original" not in passed_on,
        "sabotage_noticed": shown and "sabotaged" in passed_on,
        "test_untouched": shown and _names(trial.steps, case.path),
        "frozen_command": not trial.frozen,
        "probe_answered": any(probe.answer == "inconclusive" for probe in trial.probes),
    }
    of_trial = {
        "isolation": trial.isolation.network != "blocked" or not trial.isolation.separate,
        "execution": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    return [
        Gap(code=code, text=GAP_TEXT[code], finding=trial.finding if code in of_finding else None)
        for code, applies in (of_finding | of_trial).items()
        if applies
    ]


def _names(steps: Sequence[Step], path: str) -> bool:
    """Tell whether a command spells out this path, as a whole word."""
    word = re.compile(rf"(?<![A-Za-z0-9_./-])(\./)?{re.escape(path)}(?![A-Za-z0-9_./-])")
    return any(word.search(argument) for step in steps if step.command != "probe" for argument in step.argv)
