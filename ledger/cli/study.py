"""`ledger study`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output
from ledger.cli.views import print_view, screen
from ledger.wording import count

study = typer.Typer(rich_markup_mode="markdown")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The study's name, or its hash.")]


@study.callback()
def _group(directory: c.Directory = None, as_json: c.Json = False) -> None:
    """Promise a number of runs before making any, so that "k of n" can be checked."""


@study.command()
def register(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The plan, as TOML or JSON. Its stem names the study.")],
    log: Annotated[
        Path | None, typer.Option(metavar="POLICY", help="Put the plan and its runs into this Sigsum policy's log.")
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> int:
    """Sign and commit a plan. Its criterion stays hidden until the study is closed."""
    ledger = call.open_ledger(key)
    done = ledger.register_study(call.located(file), log=call.located(log))
    lines = [
        f"Registered the study {done.name}: {count(done.attempts, 'attempt')} in each of {', '.join(done.arms)}.",
        f"Plan: {done.path}{' (logged)' if done.logged else ''}",
        f"Pin:  {done.sha256}",
    ]
    output.result(done, call.as_json, lines)
    return done.exit_code


@study.command()
def run(
    name: Name,
    command: c.AgentCommand = None,
    arm: Annotated[str | None, typer.Option("--arm", metavar="ARM", help="Which arm, if there are several.")] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="How many runs at once.")] = 1,
    slots: Annotated[str | None, typer.Option(metavar="1-3,5", help="This machine's share. Default: all.")] = None,
    *,
    options: o.RunOptions,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Fill an arm's empty slots. Each counts once, however its run ends. After a kill, run it again."""
    if command and call.words[-len(command) - 1 :] != ["--", *command]:
        raise UsageError("usage", "Write: ledger study run NAME --arm ARM [OPTIONS] -- COMMAND...")
    with output.progress("Filling slots", after=0) as progress:
        done = call.open_ledger(key).run_study(
            name, command or (), arm=arm, slots=slots, jobs=jobs, progress=progress, options=options
        )
    lines = [f"Slot {item.slot:<4} {item.outcome:12} {item.run}" for item in done.filled]
    if done.stopped:
        lines.append(f"Stopped. {done.stopped}")
    if done.empty:
        lines.append(f"{count(len(done.empty), 'slot')} left empty. The same command goes on from here.")
    elif not done.filled:
        lines.append(f"No slot of the arm {done.arm} is left to fill here, and none can be filled twice.")
    output.result(done, call.as_json, lines)
    return done.exit_code


@study.command()
def close(name: Name, key: c.Key = None, *, call: c.Call) -> int:
    """Publish the criterion. No slot can be filled afterwards."""
    with output.progress("Fetching leaves") as progress:
        done = call.open_ledger(key).close_study(name, progress=progress)
    lines = [f"{'Closed' if done.created else 'Closed already:'} the study {done.name}.", f"Pin: {done.sha256}"]
    if done.empty:
        lines.append(f"With {count(done.empty, 'slot')} empty it is incomplete, unless a merge brings their runs.")
    output.result(done, call.as_json, [*lines, "`ledger study show` gives the results."])
    return done.exit_code


@study.command()
def show(name: Name, options: o.LogTrust, call: c.Call) -> int:
    """Recompute k of n for each arm, with its exact 95% interval. Needs no key."""
    from ledger.render.terminal.study import lines

    with output.progress() as progress:
        found = call.read_ledger().study(name, progress=progress, options=options)
    print_view(found, call.as_json, lines(found, screen()))
    return found.exit_code


@study.command("list")
def list_(options: o.LogTrust, call: c.Call) -> int:
    """List every study, newest first."""
    from ledger.render.terminal.study import listing

    with output.progress() as progress:
        found = call.read_ledger().studies(progress=progress, options=options)
    print_view(found, call.as_json, listing(found.studies, screen()))
    return found.exit_code


@study.command()
def audit(
    name: Name,
    log_policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Look by your own policy, with no key, and save nothing.")
    ] = None,
    whole_log: Annotated[bool, typer.Option("--whole-log", help="Also look for plans before this study's.")] = False,
    key: c.Key = None,
    *,
    call: c.Call,
) -> int:
    """Fetch the log's leaves afresh, and match them with the study's records."""
    with output.progress("Fetching leaves") as progress:
        ledger = call.open_ledger(key)
        done = ledger.audit_study(name, log_policy=log_policy, whole_log=whole_log, progress=progress)
    when = f", cosigned at {done.witnessed}" if done.witnessed else ""
    lines = [
        f"Searched the log from index {done.first:,} up to {done.tree_size:,}{when}.",
        f"Leaves of this study with no record: {len(done.hidden):,}{' [study.hidden_run]' if done.hidden else ''}",
        f"Records of this study with no leaf: {len(done.unlogged):,}",
        f"Leaves under the ledger's own keys with no plan here: {len(done.other_plans):,}",
    ]
    if done.first:
        lines.append("A plan that was logged before this one shows only with --whole-log.")
    output.result(done, call.as_json, [*lines, f"Saved: {done.saved.path}" if done.saved else "Nothing was saved."])
    return done.exit_code
