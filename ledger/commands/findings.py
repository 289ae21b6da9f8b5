"""`findings`, and `show` of a case. Each verifies the whole ledger first, and needs no key."""

from collections.abc import Iterable
from typing import Any

from ledger.arguments import StrPath, check_context, several
from ledger.commands import read
from ledger.commands.triage import find
from ledger.query import case_rows, filters
from ledger.query.casebook import SEVERITIES
from ledger.query.cases.model import STATUSES


def findings(
    source: StrPath,
    *,
    all: bool,
    status: Iterable[str],
    prior: Iterable[str],
    path: Iterable[StrPath],
    severity: Iterable[str],
    min_severity: str | None,
    **checks: Any,
) -> case_rows.Findings:
    statuses = case_rows.choose(several(status), STATUSES, "--status") or frozenset(STATUSES if all else ())
    severities = case_rows.choose(several(severity), (*SEVERITIES, "none"), "--severity")
    least = case_rows.one_of(min_severity or SEVERITIES[0], SEVERITIES, "--min-severity")
    paths = tuple(map(filters.plain_path, several(path)))
    with read.reading(source, **checks) as (_, reading):
        priors = frozenset(id for reference in several(prior) for id in filters.priors(reading, reference))
        return case_rows.findings(reading.cases, case_rows.CaseFilter(statuses, priors, paths, severities, least))


def show(source: StrPath, case: str, *, context: int, **checks: Any) -> case_rows.ShownCase:
    check_context(context)
    with read.reading(source, **checks) as (_, reading):
        return case_rows.shown(find(reading.cases, case), context)
