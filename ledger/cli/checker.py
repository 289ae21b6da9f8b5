"""`ledger checker`."""

from pathlib import Path
from typing import Annotated

import typer

import ledger
from ledger.cli import call as c
from ledger.cli import output


def checker(
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write it.")] = Path("checker.html"),
    as_json: c.Json = False,
) -> None:
    """Write one page that checks a bundle in a browser, with nothing installed and no network. Needs no ledger."""
    written = ledger.write_checker(out)
    lines = [
        f"Wrote {written.path}. Open it in a browser, and drop a bundle on it.",
        f"SHA-256: {written.sha256}",
        "Do not send it with a bundle: a checker from the sender proves nothing.",
    ]
    output.result(written, as_json, lines)
