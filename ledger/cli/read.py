"""`ledger log`, `ledger show` and `ledger report`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import complete, output
from ledger.cli import options as o
from ledger.cli.views import exit_status, print_view, screen
from ledger.phrases import count


def log(
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Every version of this prior, or one by hash.", autocompletion=complete.priors
        ),
    ] = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help="Such as failed, open or demonstrated.", autocompletion=complete.outcomes),
    ] = None,
    path: Annotated[
        list[str] | None, typer.Option("--path", metavar="PATH", help="A cited file, folder or glob in the corpus.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From this day or time (UTC), or age: 7d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Up to and including this day or time.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", metavar="N", help="Only the newest N.")] = None,
    *,
    trust: o.Trust,
    call: o.Call,
) -> int:
    """List the runs, newest first, whatever their outcome."""
    from ledger.render.terminal.log import lines

    with output.progress() as progress:
        found = call.read_ledger().log(
            prior=prior or (),
            outcome=outcome or (),
            path=path or (),
            since=since,
            until=until,
            limit=limit,
            progress=progress,
            **trust.arguments(),
        )
    print_view(found, call.as_json, lines(found, screen()))
    return exit_status(found.result, found.problems)


def show(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN|CASE",
            help="A run's id, the start of its last part, a receipt's hash, `latest`, or a case's id.",
            autocompletion=complete.runs,
        ),
    ] = "latest",
    finding: Annotated[str | None, typer.Argument(metavar="FINDING", help="Only this one, such as F2.")] = None,
    around: Annotated[int, typer.Option("--context", metavar="N", help="Lines to show around each quote.")] = 3,
    *,
    trust: o.Trust,
    call: o.Call,
) -> int:
    """Show a run, with each claim beside its code and its limits, or tell the story of a case."""
    from ledger.render.terminal.cases import story
    from ledger.render.terminal.show import lines

    with output.progress() as progress:
        ledger = call.read_ledger()
        if run.strip().lower().startswith("c-") and finding is None:
            case = ledger.case(run, context=around, progress=progress, **trust.arguments())
            print_view(case, call.as_json, story(case, screen()))
            return exit_status(case.result, case.problems)
        found = ledger.show(run, finding, context=around, progress=progress, **trust.arguments())
    print_view(found, call.as_json, lines(found, screen()))
    return exit_status(found.result, found.problems)


def report(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier report.")],
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the report.")] = None,
    *,
    trust: o.Trust,
    log_policy: o.LogPolicy = None,
    call: o.Call,
) -> int:
    """Write a static site that works from a folder or on GitHub Pages."""
    with output.progress() as progress, output.progress("Writing the report's pages") as writing:
        found = call.read_ledger().report(
            out, title=title, log_policy=log_policy, progress=progress, writing=writing, **trust.arguments()
        )
    output.result(found, call.as_json, [f"Wrote a report of {count(found.runs, 'run')}. Open {found.index}"])
    return exit_status(found.result, found.problems)
