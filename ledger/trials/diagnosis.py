"""What to tell a person whose trial showed nothing: the last lines of the command at fault, and the likely cure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from ledger.core.format.base import Result
from ledger.core.format.trial import Reason
from ledger.core.protocols.trials.plan import Planned
from ledger.core.protocols.trials.results import CommandOutcome, unusable
from ledger.core.protocols.trials.tasks import Exit

_LINES: Final = 15
_FROZEN = "then freeze and run again"
_BY_OUTPUT: Final = {
    rb"No module named|ImportError|PackageNotFoundError": (
        'If a dependency is missing, name its environment: toolchain = [".venv"] in [verification], or --toolchain. '
        "If it is the project's own module, install it there with `pip install -e .`, or set PYTHONPATH in `env`. "
        "A generated file that git ignores needs its path in `support`."
    ),
    rb"Cannot find (module|package)": (
        'Name the installed packages: toolchain = ["node_modules"] in [verification], or --toolchain. '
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
    "timeout": f"Raise `timeout` in [verification], {_FROZEN}. A TrueForge server allows 60 s for the whole trial.",
    "setup_failed": f"Mend `setup` in [verification], {_FROZEN}.",
    "control_failed": f"Choose a control that passes on the frozen code, {_FROZEN}.",
    "not_collected": f"Check the paths in the command, and name files outside the corpus in `support`, {_FROZEN}.",
    "no_report": f"Have the command write the file that `report` names, as pytest does with --junitxml, {_FROZEN}.",
    "flaky": f"Remove what varies, such as the time, a seed or the order of tests, {_FROZEN}.",
    "test_missing": "Put that test back and freeze again, or decide the case with `ledger triage`.",
}


@dataclass(frozen=True)
class Diagnosis(Result):
    """`output` is the end of what the `step` wrote."""

    step: str
    output: list[str]
    cure: str | None


def diagnose(reason: Reason | None, steps: Sequence[Planned], exits: Sequence[Exit]) -> Diagnosis | None:
    ran = [(step, end) for step, end in zip(steps, exits, strict=True) if step.command != "probe"]
    ran = [(step, end) for step, end in ran if step.on != "sabotaged"]
    if reason in (None, "no_command", "no_repair") or not ran:
        return None
    step, end = next(((step, end) for step, end in ran if _at_fault(reason, step, end)), ran[0])
    lines = [line[:300] for line in end.output.decode(errors="replace").splitlines() if line.strip()]
    cure = _BY_REASON.get(reason)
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
