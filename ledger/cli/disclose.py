"""`ledger disclose`."""

import typer

from ledger.cli import options as o
from ledger.cli import output
from ledger.render.text import one_line


def disclose(
    context: typer.Context,
    run: o.RunArgument,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Publish what a run withheld, if the value that it holds is no secret after all. This cannot be undone."""
    done = o.open_ledger(context, directory, key).disclose(run)
    values = f", with the value of {' and of '.join(done.variables)}" if done.variables else ""
    lines = [
        one_line(f"Disclosed {', '.join(done.files)} of run {done.run}{values}."),
        *(["The run is sealed, so this is published by `ledger reveal`."] if done.sealed else []),
        f"Record: {done.path}",
    ]
    output.result(done, as_json, lines)
