"""`ledger report`: the ledger as a static site."""

import os
from contextlib import suppress
from typing import Unpack

from ledger.arguments import StrPath, Trust
from ledger.commands import report_folder
from ledger.commands.read import reading
from ledger.core.format.errors import LedgerError
from ledger.core.verifier.checks import Progress
from ledger.render.report import pages
from ledger.storage.checkout import Checkout


def report(
    source: StrPath,
    out: StrPath,
    *,
    title: str | None = None,
    log_policy: StrPath | None = None,
    progress: Progress | None = None,
    writing: Progress | None = None,
    **trust: Unpack[Trust],
) -> report_folder.Reported:
    """Write a static site into `out`, which is new, empty or an earlier report."""
    folder = report_folder.Folder(out)
    with reading(source, log_policy=log_policy, progress=progress, **trust) as (root, read):
        origin = pages.Origin()
        with suppress(LedgerError):  # an archive has no git, which is one of its problems
            if checkout := Checkout.around(root, fetching=False):
                origin = pages.Origin(checkout.origin(), checkout.head, checkout.prefix)
        written = folder.write(pages.build(read, title, origin, writing))
        found = read.verification
        runs = len(read.audit.counted_runs())
        return report_folder.Reported(found.result, found.problems, os.path.join(out, "index.html"), runs, written)
