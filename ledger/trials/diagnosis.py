"""What to tell a person whose trial showed nothing: the last lines of the command at fault, and the likely cure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, cast, get_args

from ledger.core.format.base import Result
from ledger.core.format.trial import Reason, SuiteResult, Trick
from ledger.core.protocols.trials.plan import Planned
from ledger.core.protocols.trials.results import CommandOutcome, unusable
from ledger.core.protocols.trials.tasks import Exit

_LINES: Final = 15
_FROZEN = "then freeze and run again"
_SUITE_FAILS = (
    "Mend any test that fails: this command lists none that passes, so one failure hides the rest. "
    "If none ran, install the dependencies, and name other files in `support`."
)
_BY_OUTPUT: Final = {
    rb"No module named|ImportError|PackageNotFoundError": (
        "If a dependency is missing, install it in the checkout's .venv, or name its environment with --toolchain. "
        "If it is the project's own module, install it there with `pip install -e .`, or set PYTHONPATH in `env`. "
        "A generated file that git ignores needs its path in `support`."
    ),
    rb"Cannot find (module|package)": (
        "Install the packages in the checkout, or name their node_modules with --toolchain. "
        "Code that has to be built first needs `setup`."
    ),
    rb"Temporary failure in name resolution|Network is unreachable|EAI_AGAIN|ENOTFOUND": (
        "The sandbox has no network. Install what is needed beforehand, and name its folder in `toolchain`."
    ),
    rb"can't open file|No such file|or directory not found|No rule to make|no makefile|package\.json|cannot open": (
        "A file or a program is not where the command looks. Name files outside the corpus in `support`, set `cwd` to "
        "the folder to start in, and name the folders of programs in `toolchain`."
    ),
}
_BY_REASON: Final[dict[Reason, str]] = {
    "not_started": "Name the folder that holds the program: `toolchain` in [verification], or --toolchain.",
    "timeout": "Give a reproducer more time with --timeout, and a frozen command with `timeout` in [verification].",
    "setup_failed": f"Mend `setup` in [verification], {_FROZEN}.",
    "control_failed": f"Choose a control that passes on the frozen code, {_FROZEN}.",
    "not_collected": "Check the command's paths, install the dependencies, and name other files in `support`.",
    "no_report": f"Have the command write the file that `report` names, as pytest does with --junitxml, {_FROZEN}.",
    "flaky": f"Remove what varies, such as the time, a seed or the order of tests, {_FROZEN}.",
    "reads_source": "Write a reproducer that imports or runs the code, and neither opens nor prints its source.",
    "changes_code": "Write a reproducer that leaves the project's source as it is. It may write other files.",
    "new_name": (
        "Write a reproducer that calls only what exists before the repair, and fails by what that does. "
        "If the project already promises an option or a key of this name, quote that place as `expected`."
    ),
    "early_exit": "Have the code return or raise. If it must exit with 0, have the reproducer run it as a subprocess.",
    "edits_test": "Have the repair change the code. A test that it updates must fail on the original.",
    "quote_unused": "Quote the code whose repair makes the difference, and give the other places as `related`.",
    "test_missing": "Put that test back and freeze again, or decide the case with `ledger triage`.",
}


@dataclass(frozen=True)
class Diagnosis(Result):
    """`output` is the end of what the `step` wrote."""

    step: str
    output: list[str]
    cure: str | None


def diagnose(
    reason: Reason | None, steps: Sequence[tuple[Planned, Exit]], suite: SuiteResult | None = None
) -> Diagnosis | None:
    ran = [(step, end) for step, end in steps if step.command != "probe" and step.on != "sabotaged"]
    if reason in get_args(Trick):
        return Diagnosis("reproducer", [], _BY_REASON[cast(Reason, reason)])
    of_suite = [it for it in ran if it[0].command == "suite"]
    unloaded = suite == "partial" and CommandOutcome([of_suite[0][1]]).not_collected
    if of_the_suite := reason is None and (suite == "cannot_run" or unloaded):
        reason, ran = "not_collected", of_suite
    if reason in (None, "no_command", "no_repair") or not ran:
        return None
    assert reason
    step, end = next(((step, end) for step, end in ran if _at_fault(reason, step, end)), ran[0])
    lines = [line[:300] for line in end.output.decode(errors="replace").splitlines() if line.strip()]
    cure = _SUITE_FAILS if of_the_suite and not CommandOutcome([end]).not_collected else _BY_REASON.get(reason)
    if reason not in ("flaky", "timeout", "test_missing") and end.ended == "exit":
        cure = next((text for pattern, text in _BY_OUTPUT.items() if re.search(pattern, end.output)), cure)
    return Diagnosis(f"{'setup' if end.in_setup else step.command} on the {step.on} copy", lines[-_LINES:], cure)


def _at_fault(reason: Reason | None, step: Planned, end: Exit) -> bool:
    match reason:
        case "setup_failed":
            return end.in_setup
        case "control_failed":
            return step.command == "control"
        case "not_collected":
            return CommandOutcome([end]).not_collected
        case "no_report":
            return end.tests is None and step.command == "verification"
        case "flaky":
            return not end.passed
    return unusable(end) == reason
