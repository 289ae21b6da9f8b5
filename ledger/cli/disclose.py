"""`ledger disclose`."""

from ledger.cli import call as c
from ledger.cli import output
from ledger.render.text import one_line


def disclose(run: c.RunArgument, key: c.Key = None, *, call: c.Call) -> None:
    """Publish what a run withheld, if the value that it holds is no secret after all. This cannot be undone."""
    done = call.open_ledger(key).disclose(run)
    values = f", with the value of {' and of '.join(done.variables)}" if done.variables else ""
    lines = [
        one_line(f"Disclosed {', '.join(done.files)} of run {done.run}{values}."),
        *(["The run is sealed, so this is published by `ledger reveal`."] if done.sealed else []),
        f"Record: {done.path}",
    ]
    output.result(done, call.as_json, lines)
