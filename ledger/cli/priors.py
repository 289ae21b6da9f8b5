"""Commands that freeze a prior, and use one without a run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ledger.cli import options as o
from ledger.cli import output
from ledger.phrases import count


def freeze(
    draft: Annotated[Path, typer.Argument(metavar="DRAFT", help="TOML or JSON. Its stem is the prior's name.")],
    corpus: o.Corpus = None,
    manifest: o.Manifest = None,
    base: Annotated[
        str | None, typer.Option("--base", metavar="REF", help="Present only the change since REF, as a pull request.")
    ] = None,
    sealed: Annotated[bool, typer.Option("--sealed", help="Publish only commitments, until `ledger reveal`.")] = False,
    remap: Annotated[
        list[str] | None, typer.Option("--remap", metavar="HASH:OLD=NEW", help="In a join, give a condition a new id.")
    ] = None,
    sandbox: o.Sandbox = "bubblewrap",
    toolchain: o.Toolchain = None,
    timestamp: o.Timestamp = None,
    key: o.Key = None,
    *,
    call: o.Call,
) -> None:
    """Sign and commit what is known, and the code to be shown, before any run."""
    prior = call.open_ledger(key).freeze(
        call.located(draft),
        corpus=call.located(corpus),
        manifest=call.located(manifest),
        sealed=sealed,
        remap=remap or (),
        sandbox=sandbox,
        toolchain=toolchain or (),
        timestamp=timestamp,
        base=base,
    )
    what = f"{prior.name} ({count(prior.files, 'file')}{', sealed' if prior.sealed else ''})"
    follows = f", succeeding {', '.join(id[:12] for id in prior.predecessors)}" if prior.predecessors else ""
    first = f"Froze {what}{follows}." if prior.created else f"Nothing has changed: {what} is frozen already."
    output.result(prior, call.as_json, [first, f"Prior: {prior.path}", f"Pin:   {prior.sha256}"])


def prompt(prior: o.PriorArgument, call: o.Call) -> None:
    """Print a prior's frozen prompt."""
    from hashlib import sha256

    text = call.open_ledger().prompt(prior)
    if call.as_json:
        output.document({"prompt": text, "prompt_sha256": sha256(text.encode()).hexdigest()})
    elif sys.stdout.isatty():
        output.say([text])
    else:
        output.raw(text.encode())


def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The raw answer, or - for stdin.")],
    prior: Annotated[str, typer.Option("--prior", metavar="PRIOR_OR_DRAFT", help="A draft, or a frozen prior.")],
    corpus: o.Corpus = None,
    manifest: o.Manifest = None,
    *,
    call: o.Call,
) -> int:
    """Hold an answer to the rules. It needs no ledger or key, and records nothing."""
    from ledger import check
    from ledger.render.terminal import outcomes

    found = check(
        call.answer(file),
        call.located(Path(prior)) if Path(prior).suffix else prior,
        corpus=call.located(corpus),
        manifest=call.located(manifest),
        folder=call.folder,
    )
    lines = [
        f"{file}: {outcomes.headline(found.outcome, found.findings)}",
        *outcomes.judgment(found.violations, found.findings, found.unwrapped),
        *outcomes.not_established(found.not_established),
    ]
    output.result(found, call.as_json, lines)
    return found.exit_code
