"""`ledger init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger.cli import options as o
from ledger.cli import output
from ledger.core.format.errors import UsageError

if TYPE_CHECKING:
    pass


def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Start a ledger in a git repository."""
    from ledger.commands.init import init
    from ledger.storage import starter_files
    from ledger.storage.place import find_root

    given = o.given_folder(context, directory)
    if given is None and folder is None and (above := find_root(Path.cwd())) not in (None, Path.cwd()):
        raise UsageError("ledger.exists", f"This folder belongs to the ledger in {above}. For another: `ledger init .`")
    root = (given or Path()) / (folder or "")
    made = init(root, key)
    there = "" if root.samefile(".") else f"in {root}, "
    lines = [
        f"Started ledger {made.sha256[:12]}.",
        f"Next: {there}edit {starter_files.DRAFT_PATH}, then run `ledger freeze {starter_files.DRAFT_PATH}`.",
    ]
    output.result(made, as_json, lines)
