"""`ledger log`, `ledger show` and `ledger report`."""

import os
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger.cli import complete, output
from ledger.cli import options as o

if TYPE_CHECKING:
    from ledger import Problem
    from ledger.render.terminal.screen import Screen


def log(
    context: typer.Context,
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
    pins: o.Pins = None,
    signers: o.Signers = None,
    reviewers: o.Reviewers = None,
    timestamp_roots: o.TimestampRoots = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """List the runs, newest first, whatever their outcome."""
    from ledger.render.terminal.log import lines

    with output.progress() as progress:
        found = o.read_ledger(context, directory).log(
            prior=prior or (),
            outcome=outcome or (),
            path=path or (),
            since=since,
            until=until,
            limit=limit,
            progress=progress,
            **o.trust(pins, signers, reviewers, timestamp_roots),
        )
    print_view(found, as_json, lines(found, screen()))
    return exit_status(found.result, found.problems)


def show(
    context: typer.Context,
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
    pins: o.Pins = None,
    signers: o.Signers = None,
    reviewers: o.Reviewers = None,
    timestamp_roots: o.TimestampRoots = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Show a run, with each claim beside its code and its limits, or tell the story of a case."""
    from ledger.render.terminal.cases import story
    from ledger.render.terminal.show import lines

    trust = o.trust(pins, signers, reviewers, timestamp_roots)
    with output.progress() as progress:
        ledger = o.read_ledger(context, directory)
        if run.strip().lower().startswith("c-") and finding is None:
            case = ledger.case(run, context=around, progress=progress, **trust)
            print_view(case, as_json, story(case, screen()))
            return exit_status(case.result, case.problems)
        found = ledger.show(run, finding, context=around, progress=progress, **trust)
    print_view(found, as_json, lines(found, screen()))
    return exit_status(found.result, found.problems)


def report(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier report.")],
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the report.")] = None,
    pins: o.Pins = None,
    signers: o.Signers = None,
    reviewers: o.Reviewers = None,
    timestamp_roots: o.TimestampRoots = None,
    log_policy: o.LogPolicy = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Write a static site that works from a folder or on GitHub Pages."""
    from ledger.render.text import count

    trust = o.trust(pins, signers, reviewers, timestamp_roots)
    with output.progress() as progress, output.progress("Writing the report's pages") as writing:
        found = o.read_ledger(context, directory).report(
            out, title=title, log_policy=log_policy, progress=progress, writing=writing, **trust
        )
    output.result(found, as_json, [f"Wrote a report of {count(found.runs, 'run')}. Open {found.index}"])
    return exit_status(found.result, found.problems)


def screen() -> "Screen":
    import shutil

    from ledger.render.terminal.screen import Screen

    terminal = sys.stdout.isatty()
    forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
    colour = not os.environ.get("NO_COLOR") and (forced or (terminal and os.environ.get("TERM") != "dumb"))
    return Screen(colour, min(shutil.get_terminal_size().columns, 120) if terminal else None)


def print_view(value: Any, as_json: bool, lines: Iterable[str]) -> None:
    """`Screen` has made these lines inert, and `output.say` would spell out their colours."""
    from ledger.render.terminal.screen import joined

    if as_json:
        output.document(value)
        return
    rest = iter(lines)
    while batch := list(islice(rest, 1000)):
        output.raw(joined(batch).encode(sys.stdout.encoding or "utf-8", "backslashreplace"))


def exit_status(result: str, problems: "list[Problem]") -> int:
    """Say it again on stderr, where neither a pipe nor a long listing can hide it."""
    from ledger.render.words import banner

    if result != "verified":
        output.note(f"warning: {banner(result, problems)}")
    return int(result == "failed")
