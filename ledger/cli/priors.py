"""Commands that freeze a prior, and use one without a run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ledger import UsageError
from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output
from ledger.wording import count


def freeze(
    draft: Annotated[Path, typer.Argument(metavar="DRAFT", help="TOML or JSON. Its stem is the prior's name.")],
    key: c.Key = None,
    *,
    options: o.FreezeOptions,
    call: c.Call,
) -> None:
    """Sign and commit what is known, and the code to be shown, before any run."""
    prior = call.open_ledger(key).freeze(call.located(draft), options=options)
    what = f"{prior.name} ({count(prior.files, 'file')}{', sealed' if prior.sealed else ''})"
    follows = f", succeeding {', '.join(id[:12] for id in prior.predecessors)}" if prior.predecessors else ""
    first = f"Froze {what}{follows}." if prior.created else f"Nothing has changed: {what} is frozen already."
    output.result(prior, call.as_json, [first, f"Prior: {prior.path}", f"Pin:   {prior.sha256}"])


def prompt(prior: c.PriorArgument, call: c.Call) -> None:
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
    prior: Annotated[
        str | None, typer.Option("--prior", metavar="PRIOR_OR_DRAFT", help="A draft, or a frozen prior.")
    ] = None,
    case: Annotated[
        str | None, typer.Option("--case", metavar="CASE", help="For a challenger's answer: what it is about.")
    ] = None,
    *,
    options: o.DraftOptions,
    call: c.Call,
) -> int:
    """Hold an answer to the rules. It needs no ledger or key, and records nothing."""
    from ledger import check
    from ledger.render.terminal import outcomes

    if (prior is None) == (case is None):
        raise UsageError("usage", "Give --prior with a draft or a frozen prior, or --case for a challenger's answer.")
    if prior is None:
        found = call.open_ledger().check_challenge(call.answer(file), str(case))
    else:
        named = call.located(Path(prior)) if Path(prior).suffix else prior
        found = check(call.answer(file), named, corpus=options.corpus, manifest=options.manifest, folder=call.folder)
    lines = [
        f"{file}: {outcomes.headline(found.outcome, found.findings)}",
        *outcomes.judgment(found.violations, found.findings, found.unwrapped),
        *outcomes.not_established(found.not_established),
    ]
    output.result(found, call.as_json, lines)
    return found.exit_code
