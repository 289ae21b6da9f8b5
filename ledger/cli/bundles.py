"""Commands that send a finding to a maintainer, and take their answer in."""

from pathlib import Path
from typing import Annotated

import typer

import ledger
from ledger.cli import call as c
from ledger.cli import complete, output
from ledger.render.text import clipped_line


def bundle(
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
    text: Annotated[bool, typer.Option("--text", help="Print a plain-text report that needs no attachment.")] = False,
    *,
    call: c.Call,
) -> None:
    """Write one finding as one file for a maintainer: a README, the patch, the reproducer and the signed records."""
    from ledger.render.terminal import verdict

    if text:
        call.only_with("a ZIP file", False, "out")
        report = call.read_ledger().bundle_text(run, finding, unseal=unseal)
        output.result({"text": report}, call.as_json, report.removesuffix("\n").split("\n"))
        return
    with output.progress() as progress:
        made = call.read_ledger().bundle(run, finding, out=out, unseal=unseal, progress=progress)
    output.result(made, call.as_json, verdict.bundle_written(made))


def import_(
    reply: Annotated[Path, typer.Argument(metavar="REPLY", help="The file that `ledger review BUNDLE` wrote.")],
    reviewers: Annotated[
        list[Path] | None,
        typer.Option("--reviewer", metavar="FILE", help="Keys that must include its signer's: a code host's list."),
    ] = None,
    *,
    call: c.Call,
) -> None:
    """Add a maintainer's review of a bundle to the ledger. Needs no key."""
    ledger = call.open_ledger()
    done = ledger.import_reply(call.located(reply), reviewers=reviewers or ())
    verb = "Imported" if done.commit else "The ledger already has"
    lines = [
        f"{verb} a review of {done.finding} of run {done.run}: {done.verdict}.",
        f"Because: {clipped_line(done.because, 500)}",
        f"Key:     {done.fingerprint} ({done.standing})",
        f"Review:  {done.path}",
    ]
    if done.standing in ("trusted", "unvouched"):
        lines.append("It counts for a reader who gives that key with --reviewer, as in `ledger show`.")
    output.result(done, call.as_json, lines)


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
