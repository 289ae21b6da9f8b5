"""What a challenger is told of a finding: the claim and its trial, and none of the finder's reasoning."""

from collections.abc import Callable
from typing import Final

from ledger.core.format.base import sha256
from ledger.core.format.challenge import Challenged, ShownTrial
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Start
from ledger.core.format.runtime import RuntimeReport
from ledger.core.format.trial import TrialReport

_FIELDS: Final = (
    "condition path exact_bytes why_it_matters novelty known_condition_id "
    "rule severity related expected repair reproducer"
)
_OUTPUT: Final = 4000
COMMAND: Final = "command "


def challenged(finding: Finding, trial: ShownTrial | None) -> Challenged:
    given = finding.claim
    # A scanner's evidence is its message, which is the claim itself.
    names = [*_FIELDS.split(), *["evidence"] * bool(given.get("rule"))]
    claim = {name: given[name] for name in names if given.get(name) is not None} | {"path": finding.path}
    places = (finding, *finding.related, finding.expected)
    return Challenged(claim=claim, paths=list(dict.fromkeys(it.path for it in places if it and it.path)), trial=trial)


def shown_trial(report: TrialReport, evidence: Callable[[str], bytes | None]) -> ShownTrial | None:
    """Return None if its output is not at hand."""
    steps = [step for step in report.steps if step.command != "probe"]
    own = [it for it in steps if (it.command, it.round) == (steps[0].command, 1) and it.on in ("original", "repaired")]
    printed = {str(step.on): evidence(step.output) if step.output else b"" for step in own}
    if None in printed.values():
        return None
    output = {copy: (data or b"")[-_OUTPUT:].decode(errors="replace") for copy, data in printed.items()}
    return ShownTrial(result=report.result, reason=report.reason, command=own[0].argv if own else [], output=output)


def agent_name(start: Start, runtime: RuntimeReport | None, named_model: str | None) -> str | None:
    """Name the model that the runtime reported, or the one that the operator named, or else the command."""
    plan = start.agent
    named = (runtime.model if runtime else None, named_model, start.named_model, plan.spec.model if plan else None)
    words = "\0".join(plan.command if plan else ())
    command = f"{COMMAND}{sha256(words.encode())[:12]}" if words else None
    return next(filter(None, named), command)


def same_model(start: Start, runtime: RuntimeReport | None, named_model: str | None) -> bool | None:
    """Compare a challenger with the finder. Two commands that differ may still ask one model."""
    finder, challenger = start.challenge and start.challenge.finder, agent_name(start, runtime, named_model)
    if not (finder and challenger):
        return None
    return finder == challenger or (None if finder.startswith(COMMAND) or challenger.startswith(COMMAND) else False)
