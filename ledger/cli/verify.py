"""`ledger verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import BundleVerification


def verify(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[DIR|URL|BUNDLE]", help="A folder, a repository to clone, or a bundle. Default: here."),
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Exit 0 if only such checks could not be made.")
    ] = None,
    *,
    options: o.VerifyOptions,
    call: c.Call,
) -> int:
    """Check signatures, links, evidence and history, and recompute every outcome. Needs no key."""
    from ledger import is_bundle, is_url, verify
    from ledger.render.terminal import verdict

    call.only_with("--replay", bool(options.replay), "sandbox", "toolchain", "corpus", "base_url", "model", "image")
    target = source if source and is_url(source) else call.folder / (source or "")
    if source and not is_url(source) and is_bundle(file := call.located(Path(source))):
        target = file
    with output.progress() as progress:
        found = verify(target, progress=progress, options=options)
    lines = verdict.lines(found, allow or ())
    if is_bundle(target):
        lines = verdict.bundle_verification(cast("BundleVerification", found), allow or ())
    output.result(found, call.as_json, lines)
    return found.exit_code(allow or ())
