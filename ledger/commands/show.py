"""`ledger show` of a run."""

from typing import Unpack

from ledger.arguments import StrPath, Trust, check_context
from ledger.commands.read import find_finding, find_run, reading
from ledger.core.verifier.checks import Progress
from ledger.query import details, excerpts


def show(
    source: StrPath,
    run: str,
    finding: str | None = None,
    *,
    context: int = excerpts.CONTEXT,
    progress: Progress | None = None,
    **trust: Unpack[Trust],
) -> details.Shown:
    """Describe one run, or one finding of it. `context` counts the lines around each quote."""
    check_context(context)
    with reading(source, progress=progress, **trust) as (_, read):
        found = find_run(read, run)
        only = None if finding is None else find_finding(found, finding)
        return details.Shown(read.verification.result, read.verification.problems, details.detail(found, context, only))
