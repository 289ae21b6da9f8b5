"""`ledger init`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ledger import UsageError
from ledger.cli import call as c
from ledger.cli import output


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep the ledger on this branch, apart from the code.")
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Start a ledger in a git repository."""
    from ledger import EXAMPLE_DRAFT, find_ledger, init

    given = call.given_folder
    if (given, folder, branch) == (None, None, None) and (above := find_ledger()) not in (None, Path.cwd()):
        raise UsageError("ledger.exists", f"This folder belongs to the ledger in {above}. For another: `ledger init .`")
    root = (given or Path()) / (folder or "")
    made = init(root, key=key, branch=branch)
    there = "" if root.samefile(".") else f"in {root}, "
    draft = os.path.relpath((find_ledger(root) or root) / EXAMPLE_DRAFT, root)
    lines = [
        f"Ledger {made.sha256[:12]} is on the branch {branch}." if branch else f"Started ledger {made.sha256[:12]}.",
        f"Next: {there}run `ledger scan --agent KIND`. To choose the files or say what is known, edit {draft}.",
    ]
    output.result(made, call.as_json, lines)
