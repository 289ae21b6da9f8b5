"""`ledger mcp`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output


def mcp(
    context: typer.Context,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model to record. Default: the one that the agent names.")
    ] = None,
    *,
    witnesses: o.Witnesses,
    key: c.Key = None,
    directory: c.Directory = None,
) -> int:
    """Serve the ledger to an interactive agent, over the Model Context Protocol on stdin and stdout."""
    ledger = c.Call(context, directory).open_ledger(key)
    if find_spec("mcp") is None:
        raise UsageError("mcp.missing", "`ledger mcp` needs an extra: run `pip install '.[mcp]'` in its source folder.")
    from ledger.mcp.server import serve

    return serve(ledger, {"options": witnesses} | ({"model": model} if model else {}))


def skill(
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Your agent's folder of skills, such as .claude/skills.")
    ],
    as_json: c.Json = False,
) -> None:
    """Write an Agent Skill for finding, testing and challenging through the ledger. Needs no ledger."""
    from ledger import write_skill

    path = write_skill(out)
    output.result({"path": path}, as_json, [f"Wrote {path}."])
