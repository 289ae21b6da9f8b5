"""`ledger scan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import options as o
from ledger.cli.runs import RunOptions
from ledger.cli.views import exit_status, print_view, screen

_GATE = "Pull requests"


def scan(
    draft: Annotated[
        str | None, typer.Argument(metavar="DRAFT", help="A draft's path or name. Default: the one in priors/.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Show the agent only what changed since.", rich_help_panel=_GATE)
    ] = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="new|open", help="Exit 4 if there is such a case.", rich_help_panel=_GATE)
    ] = None,
    min_severity: Annotated[
        str | None,
        typer.Option(
            metavar="WORD", help="low, medium, high or critical. None counts as the highest.", rich_help_panel=_GATE
        ),
    ] = None,
    sealed: Annotated[bool, typer.Option("--sealed", help="Keep the code and the findings unpublished.")] = False,
    *,
    given: RunOptions,
    call: o.Call,
) -> int:
    """Freeze the code if it has changed, run an agent on it, and say which cases are new."""
    from ledger.render.terminal.cases import scanned

    command, words = list(given.command or ()), call.words
    if draft is not None and "--" in words and words[words.index("--") + 1 :] == [draft, *command]:
        command, draft = [draft, *command], None
    options = replace(given, command=command).arguments(call, "scan [DRAFT]")
    done = call.open_ledger(given.key).scan(
        None if draft is None else call.located(Path(draft)),
        command,
        base=base,
        fail_on=fail_on,
        min_severity=min_severity,
        sealed=sealed,
        trial=given.trial,
        sandbox=given.sandbox,
        toolchain=given.toolchain or (),
        **options,
    )
    print_view(done, call.as_json, scanned(done, screen()))
    exit_status(done.verification or "verified", done.problems)
    return done.exit_code
