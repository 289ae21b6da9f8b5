"""`ledger demo`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import call as c
from ledger.cli import output


def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Keep the demo's repository here.")] = None,
    *,
    call: c.Call,
) -> None:
    """Scan, triage, try, challenge and verify a small program, offline and with throw-away keys."""
    from ledger.demo.tour import tour

    logging.getLogger("ledger.progress").setLevel(logging.WARNING)
    folder = folder and call.folder / folder
    steps = []
    for number, step in enumerate(tour(folder), 1):
        steps.append(step.to_json())
        if not call.as_json:
            output.say([f"{number}. {step.title}: {step.result}", *(f"   {line}" for line in step.details), ""])
    last = "To keep the repository and look around: ledger demo DIR"
    if folder:
        last = f"Look around: cd {shlex.quote(str(folder))}, then `ledger findings`, `ledger log` or `ledger verify`."
    output.result({"steps": steps}, call.as_json, [last])
