"""JSON Lines and CSV: a row for each finding, and one for each run without findings."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any, Final

from ledger.render.exports import escape
from ledger.views.finding import closings
from ledger.views.selection import Selection, of_run

_LISTS: Final = """
    violations not_established problems evidence agent_not_established trials probes reviews uncounted_reviews overlaps
    set_aside elsewhere lost_reviews challenges
"""
_NAMES: Final = """
    verification run outcome basis finding admitted path line condition novelty known_condition_id violations
    not_established problems sealed failure_code failure_party failure_message exact_bytes why_it_matters evidence
    confidence_basis agent_not_established repair extra trials probes reviews uncounted_reviews overlaps prior
    prior_sha256 started signer agent model receipt receipt_sha256 ledger recorded_outcome set_aside
    severity rule case status inherited
    corrects elsewhere lost_reviews repository_path code_origin code_commit code_differs
    case_evidence challenges level decision decision_because decision_date decision_signer tool cost_usd
"""
COLUMNS: Final = tuple(_NAMES.split())
_EMPTY: Final[dict[str, Any]] = dict.fromkeys(COLUMNS) | {name: [] for name in _LISTS.split()}


def rows(selection: Selection) -> Iterator[dict[str, Any]]:
    found = selection.reading.verification
    common = _EMPTY | {"verification": found.result, "ledger": found.ledger}
    for run in selection.runs():
        for receipt in closings(run):
            row = common | of_run(run, receipt)
            findings = selection.findings(receipt) if receipt else []
            if not findings:
                yield row
            for finding in findings:
                own = finding.fields()
                both = {name: [*dict.fromkeys(own[name] + row[name])] for name in ("violations", "not_established")}
                yield row | own | both


def jsonl(selection: Selection) -> Iterator[str]:
    return (escape.json_line(row) + "\n" for row in rows(selection))


def comma_separated(selection: Selection) -> Iterator[str]:
    yield _line(COLUMNS)
    for row in rows(selection):
        yield _line(_cell(name, value) for name, value in row.items())


def _cell(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str) and name != "extra":
        return escape.cell(value)
    return escape.json_cell(value) if name == "extra" or isinstance(value, list) else json.dumps(value)


def _line(cells: Iterable[str]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue()
