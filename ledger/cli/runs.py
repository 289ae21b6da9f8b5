"""Commands that record runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import Ledger, RunResult


def run(
    prior: c.PriorArgument,
    command: c.AgentCommand = None,
    key: c.Key = None,
    *,
    options: o.TriedRunOptions,
    call: c.Call,
) -> int:
    """Run an agent under a frozen prior. Whatever happens, it ends in a signed receipt."""
    command = call.agent_command(command, "run PRIOR")
    call.only_with("--trial", options.trial, "sandbox", "toolchain")
    ledger = call.open_ledger(key)
    # If no trial could follow, say so before the agent is paid for.
    trying = options.trial and ledger.trial_options(prior, reproducers=True, options=options)
    result = ledger.execute(prior, command, options=options)
    if trying:
        return _try_after(ledger, result, o.TrialOptions.of(options, model=None, timeout=None, **trying), call.as_json)
    return print_run(result, call.as_json)


def _try_after(ledger: "Ledger", judged: "RunResult", options: o.TrialOptions, as_json: bool) -> int:
    """The second half of `ledger run --trial`."""
    from ledger.cli.trials import print_trial, print_trials

    if not as_json:
        print_run(judged, as_json)
    if not any(finding.admitted for finding in judged.receipt.findings):
        return print_trials(judged, [], as_json)
    try:
        results = ledger.trial(judged.run, each=None if as_json else print_trial, options=options)
    except UsageError as error:  # the run is recorded, so this is no wrong call, and its receipt must still be shown
        output.note(f"error: No trial was made. {error.message} [{error.code}]")
        return max(print_trials(judged, [], as_json), 3)
    return print_trials(judged, results, as_json)


def print_run(result: "RunResult", as_json: bool) -> int:
    from ledger.render.terminal import outcomes

    output.result(result, as_json, outcomes.receipt_line(result.receipt, result.path, result.sha256))
    return result.exit_code


def begin(prior: c.PriorArgument, *, options: o.BeginOptions, key: c.Key = None, call: c.Call) -> int:
    """Commit a run's start and print its id, for a script that drives the agent itself."""
    from ledger import Refused

    ledger = call.open_ledger(key)
    try:
        begun = ledger.begin(prior, options=options)
    except Refused as refusal:
        if call.as_json:
            return print_run(refusal.result, call.as_json)
        # Stdout stays empty, so that `run=$(ledger begin …)` never holds anything but an id.
        output.note(f"Run {refusal.result.run} {refusal.result.outcome}. Receipt: {refusal.result.path}")
        raise
    output.result(begun, call.as_json, [begun.run])
    return 0


def finish(
    run: c.RunArgument,
    response: Annotated[str | None, typer.Option(metavar="FILE", help="The raw answer, or - for stdin.")] = None,
    failed: Annotated[str | None, typer.Option(metavar="WHY", help="Why there is no usable answer.")] = None,
    *,
    options: o.FinishOptions,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Close a begun run with the agent's answer, or with why it failed."""
    ledger = call.open_ledger(key)
    answer = None if response is None else call.answer(response)
    result = ledger.finish(run, answer, failed=failed, options=options)
    return print_run(result, call.as_json)
