"""`ledger bundle`, and `ledger import` for the answer to one."""

from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import complete, output
from ledger.cli import options as o
from ledger.render.text import one_line


def bundle(
    context: typer.Context,
    run: Annotated[
        str, typer.Argument(metavar="RUN|CASE", help="A run, a trial or a case.", autocompletion=complete.runs)
    ],
    finding: Annotated[
        str | None, typer.Argument(metavar="[FINDING]", help="Such as F1. Needed if the run has several.")
    ] = None,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write it.")] = Path("finding.zip"),
    unseal: Annotated[
        bool, typer.Option("--unseal", help="Write a sealed run's material. The ledger stays sealed.")
    ] = False,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Write one finding as one file for a maintainer: a README, the patch, the reproducer and the signed records."""
    from ledger.render.terminal import bundle as words

    with output.progress() as progress:
        made = o.read_ledger(context, directory).bundle(run, finding, out=out, unseal=unseal, progress=progress)
    output.result(made, as_json, words.written(made))


def import_(
    context: typer.Context,
    reply: Annotated[Path, typer.Argument(metavar="REPLY", help="The file that `ledger review BUNDLE` wrote.")],
    reviewers: Annotated[
        list[Path] | None,
        typer.Option("--reviewer", metavar="FILE", help="Keys that must include its signer's: a code host's list."),
    ] = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Add a maintainer's review of a bundle to the ledger. Needs no key."""
    ledger = o.open_ledger(context, directory)
    done = ledger.import_reply(o.located(context, directory, reply), reviewers=reviewers or ())
    verb = "Imported" if done.commit else "The ledger already has"
    lines = [
        f"{verb} a review of {done.finding} of run {done.run}: {done.verdict}.",
        f"Because: {one_line(done.because[:500])}{'...' * (len(done.because) > 500)}",
        f"Key:     {done.fingerprint} ({done.standing})",
        f"Review:  {done.path}",
    ]
    if done.standing in ("trusted", "unvouched"):
        lines.append("It counts for a reader who gives that key with --reviewer, as in `ledger show`.")
    output.result(done, as_json, lines)
