"""`ledger scan`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from ledger.cli import options as o
from ledger.cli import runs
from ledger.cli.read import exit_status, print_view, screen

_GATE = "Pull requests"


def scan(
    context: typer.Context,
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
    **given: Any,
) -> int:
    """Freeze the code if it has changed, run an agent on it, and say which cases are new."""
    from ledger.render.terminal.cases import scanned

    command, directory = list(given["command"] or ()), given["directory"]
    if draft is not None and "--" in context.obj and context.obj[context.obj.index("--") + 1 :] == [draft, *command]:
        draft, command = None, [draft, *command]
    options = runs.execute_options(context, "scan [DRAFT]", command, given)
    done = o.open_ledger(context, directory, given["key"]).scan(
        None if draft is None else o.located(context, directory, Path(draft)),
        command,
        base=base,
        fail_on=fail_on,
        min_severity=min_severity,
        sealed=sealed,
        trial=given["trial"],
        sandbox=given["sandbox"],
        toolchain=given["toolchain"] or (),
        **options,
    )
    print_view(done, given["as_json"], scanned(done, screen()))
    exit_status(done.verification or "verified", done.problems)
    return done.exit_code


# Typer reads a command's options from its signature, and this one has all of `run`'s beside its own.
_own = list(inspect.signature(scan).parameters.values())[:-1]
_shared = list(inspect.signature(runs.run).parameters.values())[2:]
scan.__signature__ = inspect.Signature([*_own, *_shared])  # type: ignore[attr-defined]
scan.__annotations__ = {parameter.name: parameter.annotation for parameter in (*_own, *_shared)}
