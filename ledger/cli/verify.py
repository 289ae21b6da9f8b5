"""`ledger verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ledger.cli import options as o
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import BundleVerification


def verify(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[DIR|URL|BUNDLE]", help="A folder, a repository to clone, or a bundle. Default: here."),
    ] = None,
    folder: Annotated[str | None, typer.Option(metavar="PATH", help="Which ledger, if it holds several.")] = None,
    *,
    trust: o.Trust,
    require: Annotated[list[str] | None, typer.Option(metavar="WHAT", help="separate-commit or timestamp.")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Exit 0 if only such checks could not be made.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Compare the frozen code with this checkout.")
    ] = None,
    log_policy: o.LogPolicy = None,
    schemas: Annotated[bool, typer.Option("--schemas", help="Also hold each record to its JSON Schema.")] = False,
    replay: Annotated[bool, typer.Option("--replay", help="Run the recorded trials again, in your sandbox.")] = False,
    sandbox: o.Sandbox = "bubblewrap",
    toolchain: o.Toolchain = None,
    corpus: Annotated[Path | None, typer.Option(metavar="DIR", help="With --replay: a checkout of the code.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="With --replay: a TrueForge server.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="With --replay: its model.")] = None,
    call: o.Call,
) -> int:
    """Check signatures, links, evidence and history, and recompute every outcome. Needs no key."""
    from ledger import is_bundle, is_url, verify
    from ledger.render.terminal import verdict

    call.only_with("--replay", replay, "sandbox", "toolchain", "corpus", "base_url", "model")
    target = source if source and is_url(source) else call.folder / (source or "")
    if source and not is_url(source) and is_bundle(file := call.located(Path(source))):
        target = file
    with output.progress() as progress:
        found = verify(
            target,
            folder=folder,
            require=require or (),
            against=against,
            log_policy=log_policy,
            schemas=schemas,
            replay=sandbox if replay else None,
            toolchain=toolchain or (),
            corpus=call.located(corpus),
            base_url=base_url,
            model=model,
            progress=progress,
            **trust.arguments(),
        )
    lines = verdict.lines(found, allow or ())
    if is_bundle(target):
        from ledger.render.terminal import bundle

        lines = bundle.verification(cast("BundleVerification", found), allow or ())
    output.result(found, call.as_json, lines)
    return found.exit_code(allow or ())
