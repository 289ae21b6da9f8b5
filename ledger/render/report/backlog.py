"""The table of cases: the same rows for the pages and for the script that filters them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ledger import wording
from ledger.cases import rows
from ledger.cases.casebook import CaseView
from ledger.render import words
from ledger.render.report.timeline import case_page
from ledger.render.text import one_line
from ledger.views import groups
from ledger.wording import clip


class CaseLine(NamedTuple):
    """`assets/cases.js` reads these by position. `note` stands below the claim, and `more` is only searched."""

    id: str
    href: str
    claim: str
    status: str
    evidence: str
    severity: str
    tool: str
    rule: str
    place: str
    folder: str
    since: str
    note: str
    more: str


def lines(cases: Iterable[CaseView], reporters: Mapping[str, tuple[str, str]]) -> Iterator[CaseLine]:
    for case in cases:
        row = rows.row(case)
        reasons = [it.because for it in row.decisions if it.because and it.effect == "holds"]
        notes = [f"{words.dispute(it)}: {clip(it.because, 200)}" for it in row.disputes[:2]]
        notes += row.grounds
        notes += [f"{words.review(it)}: {clip(it.because, 200)}" for it in row.reviews if not it.counts][:2]
        notes += [f"because: {clip(it, 200)}" for it in reasons[-1:]]
        notes += [f"only on {row.branch}"] if row.branch else ["only in pull requests"] * row.pull_request
        said = (*(it.because or "" for it in row.decisions), *(it.because for it in (*row.disputes, *row.reviews)))  # type: ignore[attr-defined]
        path = row.repository_path or row.path or ""
        project = f"{row.project}: " if row.project else ""
        texts = (
            *(row.id, case_page(row.id), row.condition or row.id, row.status, row.evidence, row.severity or ""),
            *(groups.tool_of(case, reporters), row.rule or ""),
            project + ("sealed" if row.sealed else wording.file_and_line(clip(path, 200), row.line) or "no place"),
            *(
                project + groups.folder_of(path, 2),
                row.first_reported[:10],
                "; ".join(note.removesuffix(".") for note in notes),
                " ".join(said)[:4000],
            ),
        )
        yield CaseLine(*map(one_line, texts))
