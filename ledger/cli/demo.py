"""`ledger demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import options as o
from ledger.cli import output


def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Keep the demo's repository here.")] = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Scan, triage, try, review and verify a small program, offline and with throw-away keys."""
    from ledger.demo.tour import tour

    folder = folder and o.folder(context, directory) / folder
    steps = []
    for number, step in enumerate(tour(folder), 1):
        steps.append(step.to_json())
        if not as_json:
            output.say([f"{number}. {step.title}: {step.result}", *(f"   {line}" for line in step.details), ""])
    last = "To keep the repository and look around: ledger demo DIR"
    if folder:
        last = f"Look around: cd {shlex.quote(str(folder))}, then `ledger findings`, `ledger log` or `ledger verify`."
    output.result({"steps": steps}, as_json, [last])
