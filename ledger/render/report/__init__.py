"""The static report. `pages.build` yields its files."""

import os
from contextlib import suppress

from ledger.core.errors import LedgerError
from ledger.options import LogTrust, Progress, StrPath
from ledger.options import Trust as Trust
from ledger.render.report import folder, pages
from ledger.render.report.folder import Folder, Reported
from ledger.store.checkout import Checkout
from ledger.store.reading import open_reading


def report(
    source: StrPath,
    out: StrPath,
    title: str | None,
    trust: LogTrust,
    progress: Progress | None,
    writing: Progress | None,
) -> folder.Reported:
    """Write a static site into `out`, which is new, empty or an earlier report."""
    folder = Folder(out)
    with open_reading(source, trust, progress) as (root, read):
        origin = pages.Origin()
        with suppress(LedgerError):  # an archive has no git, which is one of its problems
            if checkout := Checkout.around(root, fetching=False):
                origin = pages.Origin(checkout.origin(), checkout.head, checkout.prefix)
        written = folder.write(pages.build(read, title, origin, writing))
        found = read.verification
        runs = len(read.audit.counted_runs())
        return Reported(found.result, found.problems, os.path.join(out, "index.html"), runs, written)
