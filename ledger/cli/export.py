"""`ledger export`."""

import io
from pathlib import Path
from typing import Annotated, Any

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output
from ledger.render.exports import FORMATS
from ledger.wording import count


class _Stdout(io.RawIOBase):
    """A reader that leaves early, as `head` does, must not change the exit status."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        output.raw(bytes(data))
        return len(data)


def export(
    format: Annotated[
        str, typer.Option("--format", metavar="NAME", help=f"{', '.join(FORMATS)}.", autocompletion=lambda: [*FORMATS])
    ],
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, a short id or `latest`. Default: every run.")
    ] = None,
    finding: Annotated[str | None, typer.Argument(metavar="[FINDING]", help="One of its findings, such as F1.")] = None,
    prior: Annotated[str | None, typer.Option("--prior", metavar="PRIOR", help="Only this prior's runs.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write here, whole or not at all. Default: stdout.")
    ] = None,
    *,
    options: o.Trust,
    key: c.Key = None,
    call: c.Call,
) -> int:
    """Verify the ledger, and write it in a format that other tools read. Only in-toto needs a key."""
    file = None if out == Path("-") else out
    if call.as_json and file is None:
        raise UsageError("usage", "--json describes an export that --out writes. For rows of JSON, use --format jsonl.")
    with output.progress() as progress, io.BufferedWriter(_Stdout(), 1 << 16) as stdout:
        done = call.read_ledger(key).export(
            format, file or stdout, run=run, finding=finding, prior=prior, progress=progress, options=options
        )
    if call.as_json:
        output.document(done)
    elif file:
        output.note(f"Wrote {count(done.runs, 'run')} to {file}. Verification: {done.result}.")
    return 1 if done.result == "failed" else 0
