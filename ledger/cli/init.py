"""`ledger init`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger import UsageError
from ledger.cli import options as o
from ledger.cli import output


def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Start a ledger in a git repository."""
    from ledger import EXAMPLE_DRAFT, find_ledger, init

    given = o.given_folder(context, directory)
    if given is None and folder is None and (above := find_ledger()) not in (None, Path.cwd()):
        raise UsageError("ledger.exists", f"This folder belongs to the ledger in {above}. For another: `ledger init .`")
    root = (given or Path()) / (folder or "")
    made = init(root, key=key)
    there = "" if root.samefile(".") else f"in {root}, "
    lines = [
        f"Started ledger {made.sha256[:12]}.",
        f"Next: {there}edit {EXAMPLE_DRAFT}, then run `ledger freeze {EXAMPLE_DRAFT}`.",
    ]
    output.result(made, as_json, lines)
