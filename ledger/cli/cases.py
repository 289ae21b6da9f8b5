"""`ledger findings`, `ledger triage` and `ledger learn`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import complete, output
from ledger.cli import options as o
from ledger.cli.views import exit_status, print_view, screen
from ledger.phrases import count


def findings(
    everything: Annotated[bool, typer.Option("--all", help="Every case, whatever its status.")] = False,
    status: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="open, accepted, dismissed, wont_fix, fixed or gone.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Reported under this prior.", autocompletion=complete.priors),
    ] = None,
    path: Annotated[list[str] | None, typer.Option("--path", metavar="PATH", help="A file, folder or glob.")] = None,
    severity: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="low, medium, high, critical or none.")
    ] = None,
    min_severity: Annotated[
        str | None, typer.Option(metavar="WORD", help="At least this severe. No severity counts as the highest.")
    ] = None,
    *,
    trust: o.Trust,
    call: o.Call,
) -> int:
    """List the cases that need attention: findings, followed across runs and changes to the code."""
    from ledger.render.terminal import cases

    with output.progress() as progress:
        found = call.read_ledger().findings(
            all=everything,
            status=status or (),
            prior=prior or (),
            path=path or (),
            severity=severity or (),
            min_severity=min_severity,
            progress=progress,
            **trust.arguments(),
        )
    print_view(found, call.as_json, cases.listing(found, screen()))
    return exit_status(found.result, found.problems)


def triage(
    cases: Annotated[
        list[str] | None, typer.Argument(metavar="CASE...", help="A case's id, the start of it, or RUN:FINDING.")
    ] = None,
    status: Annotated[
        str | None,
        typer.Option("--as", metavar="STATUS", help="accepted (it is real), dismissed, wont_fix, fixed or open."),
    ] = None,
    because: Annotated[str, typer.Option(metavar="TEXT", help="Your reasons, which are published.")] = "",
    same_as: Annotated[str | None, typer.Option(metavar="CASE", help="Join them to this case.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="RUN:FINDING", help="Take this finding out, as a case of its own.")
    ] = None,
    key: o.Key = None,
    *,
    call: o.Call,
) -> int:
    """Sign your decision on cases, or correct how findings were matched."""
    from ledger.render.terminal.cases import triaged

    done = call.open_ledger(key).triage(cases or (), status, because, same_as=same_as, split=split)
    print_view(done, call.as_json, triaged(done.cases, done.path, screen()))
    return 0


def learn(
    draft: Annotated[Path | None, typer.Argument(metavar="DRAFT", help="Default: the one in priors/.")] = None,
    reviewers: o.Reviewers = None,
    *,
    call: o.Call,
) -> int:
    """Write triaged cases into a draft, so that the next prompt tells the agent of them."""
    ledger = call.open_ledger()
    done = ledger.learn(call.located(draft), reviewers=reviewers or ())
    name = os.path.relpath(done.draft)
    if done.added or done.updated:
        said = f"{name}: added {count(len(done.added), 'case')}, updated {len(done.updated):,}. Read it, then scan."
    elif done.unchanged:
        said = f"{name} is up to date, with {count(len(done.unchanged), 'case')}."
    else:
        said = f"{name} is unchanged: none of its cases is triaged. See `ledger triage --help`."
    output.result(done, call.as_json, [said])
    return 0
