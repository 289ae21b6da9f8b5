"""Cases at a glance: how often each was seen, what has tested it, and how many were open in each version."""

from collections.abc import Iterator
from typing import NamedTuple

from ledger.query import rows
from ledger.query.casebook import Casebook, CaseView
from ledger.query.cases.model import UNRESOLVED
from ledger.query.code_versions import CodeVersion


class Summary(NamedTuple):
    """`evidence` is what trials and reviews of any of its findings say. `undecided` says that it awaits a decision."""

    case: CaseView
    times: int
    versions: int
    evidence: list[str]
    undecided: bool


class Level(NamedTuple):
    """The cases that were open or accepted in one version. Without an `answered` run, that shows little."""

    version: CodeVersion
    unresolved: int
    answered: bool


def summary(case: CaseView) -> Summary:
    evidence = dict.fromkeys(note for item in rows.tested(case) for note in item.notes)
    versions = {item.version for item in case.occurrences}
    undecided = case.status == "open" and not case.standing.decisions
    return Summary(case, len(case.occurrences), len(versions), list(evidence), undecided)


def levels(book: Casebook, most: int) -> Iterator[Level]:
    """Yield up to `most` versions of the main line, evenly spaced, with the newest.

    Decisions count as they are now, but a fix does not reach back to the older code in which its case was reported.
    """
    line = [version for version in book.versions.values() if not version.pull_request]
    answered = {run.prior_sha256 for run in book.reading.runs() if run.outcome in ("admitted", "no_findings")}
    for version in line[:: -max(-(-len(line) // most), 1)][::-1]:
        cases = (case for case in book if book.versions[case.occurrences[0].version].project == version.project)
        known = (case for case in cases if book.derived.reported_by(case.group, version))
        older = version is not line[-1]
        yield Level(version, sum(_unresolved(case, version, older) for case in known), version.id in answered)


def _unresolved(case: CaseView, version: CodeVersion, older: bool) -> bool:
    status = case.at(version).status
    if status != "fixed" or not older:
        return status in UNRESOLVED
    reports = (item for item in case.occurrences if not case.book.versions[item.version].pull_request)
    before_the_fix = (it for it in reports if it.id not in case.inherited or case.inherited[it.id].status != "fixed")
    return any(case.book.order(item.version) >= case.book.order(version.id) for item in before_the_fix)
