"""`ledger verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ledger.cli import options as o
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import BundleVerification


def verify(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[DIR|URL|BUNDLE]", help="A folder, a repository to clone, or a bundle. Default: here."),
    ] = None,
    folder: Annotated[str | None, typer.Option(metavar="PATH", help="Which ledger, if it holds several.")] = None,
    pins: o.Pins = None,
    signers: o.Signers = None,
    reviewers: o.Reviewers = None,
    require: Annotated[list[str] | None, typer.Option(metavar="WHAT", help="separate-commit or timestamp.")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Exit 0 if only such checks could not be made.")
    ] = None,
    timestamp_roots: o.TimestampRoots = None,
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
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Check signatures, links, evidence and history, and recompute every outcome. Needs no key."""
    from ledger import is_bundle, is_url, verify
    from ledger.render.terminal import verdict

    o.only_with(context, "--replay", replay, "sandbox", "toolchain", "corpus", "base_url", "model")
    target = source if source and is_url(source) else o.folder(context, directory) / (source or "")
    if source and not is_url(source) and is_bundle(file := o.located(context, directory, Path(source))):
        target = file
    with output.progress() as progress:
        found = verify(
            target,
            folder=folder,
            pins=pins or (),
            signers=signers or (),
            reviewers=reviewers or (),
            require=require or (),
            timestamp_roots=timestamp_roots,
            against=against,
            log_policy=log_policy,
            schemas=schemas,
            replay=sandbox if replay else None,
            toolchain=toolchain or (),
            corpus=o.located(context, directory, corpus),
            base_url=base_url,
            model=model,
            progress=progress,
        )
    lines = verdict.lines(found, allow or ())
    if is_bundle(target):
        from ledger.render.terminal import bundle

        lines = bundle.verification(cast("BundleVerification", found), allow or ())
    output.result(found, as_json, lines)
    return found.exit_code(allow or ())
