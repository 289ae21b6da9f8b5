"""`ledger log`, `ledger show` and `ledger report`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger import options as o
from ledger.cli import call as c
from ledger.cli import complete, output
from ledger.cli.views import exit_status, print_view, screen
from ledger.wording import count


def log(options: o.LogOptions, call: c.Call) -> int:
    """List the runs, newest first, whatever their outcome."""
    from ledger.render.terminal.log import lines

    with output.progress() as progress:
        found = call.read_ledger().log(progress=progress, options=options)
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
    *,
    options: o.ShowOptions,
    call: c.Call,
) -> int:
    """Show a run, with each claim beside its code and its limits, or tell the story of a case."""
    from ledger.render.terminal import show as terminal_show
    from ledger.render.terminal.cases import story

    with output.progress() as progress:
        ledger = call.read_ledger()
        if run.strip().lower().startswith("c-") and finding is None:
            case = ledger.case(run, progress=progress, options=options)
            print_view(case, call.as_json, story(case, screen()))
            return exit_status(case.result, case.problems)
        found = ledger.show(run, finding, progress=progress, options=options)
    print_view(found, call.as_json, terminal_show.lines(found, screen()))
    return exit_status(found.result, found.problems)


def report(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier report.")],
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the report.")] = None,
    *,
    options: o.LogTrust,
    call: c.Call,
) -> int:
    """Write a static site that works from a folder or on GitHub Pages."""
    with output.progress() as progress, output.progress("Writing the report's pages") as writing:
        found = call.read_ledger().report(out, title=title, progress=progress, writing=writing, options=options)
    output.result(found, call.as_json, [f"Wrote a report of {count(found.runs, 'run')}. Open {found.index}"])
    return exit_status(found.result, found.problems)
