"""`ledger log`: the runs that pass some filters."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Unpack

from ledger.arguments import StrPath, Trust, several
from ledger.commands.read import reading
from ledger.core.format.errors import UsageError
from ledger.core.verifier.checks import Progress
from ledger.query import filters, rows


def log(
    source: StrPath = ".",
    *,
    prior: Iterable[str] = (),
    outcome: Iterable[str] = (),
    path: Iterable[StrPath] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    limit: int | None = None,
    progress: Progress | None = None,
    **trust: Unpack[Trust],
) -> rows.Log:
    """List the runs, newest first. `prior`, `outcome` and `path` each take one value or several."""
    now = datetime.now(UTC)
    first, last = filters.instant(since, "--since", now), filters.instant(until, "--until", now)
    if first and last and first > last:
        raise UsageError("filter.date", f"--since {since} is after --until {until}, so no run could match. Swap them.")
    if limit is not None and limit < 0:
        raise UsageError("usage", "--limit takes a number of runs, which cannot be negative.")
    outcomes, paths = filters.outcomes(several(outcome)), tuple(map(filters.plain_path, several(path)))
    with reading(source, progress=progress, **trust) as (_, read):
        priors = frozenset(id for reference in several(prior) for id in filters.priors(read, reference))
        wanted = filters.Filter(priors, outcomes, paths, first, last)
        listed, total, matched = [], 0, 0
        for run in read.runs(None, newest_first=True):
            total += 1
            if wanted.passes(run):
                matched += 1
                if limit is None or matched <= limit:
                    listed.append(rows.row(run))
        return rows.Log(read.verification.result, read.verification.problems, total, matched, listed)
