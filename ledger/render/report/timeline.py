"""The timeline: priors and runs as items of a list, and as the columns of a chart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final, NamedTuple

from ledger.render import words
from ledger.render.report.changes import Changes
from ledger.render.text import inert, one_line
from ledger.store.reading import PriorView, RunView
from ledger.views import log
from ledger.views.finding import FindingView, findings_of
from ledger.wording import clip, count, file_and_line, short

PAGE: Final = 100
COLUMNS: Final = 90

# The order of a chart's layers, and the outcomes that share a colour.
TONES: Final = {
    "admitted": ("admitted",),
    "quiet": ("no_findings",),
    "rejected": ("rejected",),
    "failed": ("failed", "refused", "abandoned"),
    "unsettled": ("open", "conflict"),
    "trial": ("tried",),
    "invalid": ("invalid",),
}
_TONE: Final = {outcome: tone for tone, outcomes in TONES.items() for outcome in outcomes}


class Item(NamedTuple):
    """One entry of the list. `assets/report.js` reads these by position, and draws them as the template does.

    Each of `findings` is its anchor, state, place, title, what came later, what is not established, all its text,
    and the page and the standing of its case.
    `outcome` is the value of the filter that selects it, and `text` what search finds of the entry itself.
    """

    href: str
    label: str
    shown: str
    name: str
    time: str
    prior: str
    prior_sha256: str
    summary: str
    findings: list[list[str]]
    outcome: str
    text: str


def case_page(id: str) -> str:
    return f"case/{id.lower()}.html"


def run_page(run: str) -> str:
    return f"run/{run}.html"


def prior_page(sha256: str) -> str:
    return f"prior/{sha256}.html"


def of_prior(prior: PriorView, changes: list[Changes]) -> Item:
    entry, frozen = prior.entry, prior.frozen
    if prior.sealed:
        summary = "sealed"
    elif changes:
        summary = "; ".join(item.summary for item in changes)
    else:
        size = f", {count(len(frozen.files), 'file')}" if frozen else ""
        summary = count(len(prior.conditions), "known condition") + size
    text = " ".join([entry.sha256, *(f"{it.id} {it.name} {it.description}" for it in prior.conditions)])
    name = f"{one_line(clip(prior.name, 60))} {entry.sha256[:6]}"
    summary = one_line(f"{'new version' if prior.record.predecessors else 'frozen'}: {clip(summary, 300)}")
    page, when = prior_page(entry.sha256), words.when(entry.created)
    return Item(page, "prior", "prior", name, when, "", "", summary, [], "prior", inert(text))


def outcome_of(run: RunView, label: str) -> str:
    """Tallies and the filter count by this alike, so that a failed trial is not among the failed runs."""
    return run.outcome if run.kind == "judgment" else f"{run.kind}-{label}"


def anchor(finding: FindingView) -> str:
    receipt = finding.receipt
    return finding.id if receipt is receipt.run.receipts[0] else f"{receipt.entry.sha256[:12]}-{finding.id}"


def of_run(run: RunView) -> Item:
    row = log.row(run)
    views = (finding for receipt in run.receipts for finding in findings_of(receipt))
    findings = [
        [
            anchor(view),
            view.state,
            one_line(file_and_line(finding.path or "", finding.line)),
            one_line(finding.condition or ""),
            words.note("; ".join(finding.later)),
            words.gaps(finding.not_established),
            _searched(_of_finding(view)),
            case_page(view.case.id) if view.case else "",
            f"{words.plain(view.case.status)}, {view.evidence}" if view.case else "",
        ]
        for view, finding in zip(views, row.findings, strict=True)
    ]
    summary = row.summary
    for code in (code for receipt in row.receipts for code in receipt.codes):
        summary = summary.replace(code, words.plain(code))
    return Item(
        href=run_page(run.id),
        label=row.label,
        shown=words.plain(row.label),
        name=short(run.id),
        time=words.when(row.created),
        prior=f"{one_line(clip(row.prior or '?', 60))} {row.prior_sha256[:6]}",
        prior_sha256=row.prior_sha256 if run.kind == "judgment" else "",
        summary=words.note(summary),
        findings=findings,
        outcome=outcome_of(run, row.label),
        text=_searched(_of_run(run)),
    )


def _searched(texts: Iterable[str | None]) -> str:
    return "\n".join(" ".join(inert(text).split()) for text in dict.fromkeys(texts) if text)


def _of_run(run: RunView) -> Iterator[str | None]:
    yield from (run.id, run.model)
    for receipt in run.receipts:
        record = receipt.record
        yield from (receipt.entry.sha256[:12], *(session.id for session in record.sessions))
        yield from (record.failure.code, record.failure.message) if record.failure else ()
        yield from (text for it in record.violations if it.finding is None for text in (it.code, it.message))


def _of_finding(finding: FindingView) -> Iterator[str | None]:
    values = [None if finding.sealed else finding.record.claim]
    for value in values:  # a rejected claim may have any shape
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str):
            yield value
    yield from (finding.repository_path, finding.case.id if finding.case else None)
    yield from (text for item in finding.record.violations for text in (item.code, item.message))
    yield from (item.review.because for item in finding.reviews)
    if case := finding.case:
        yield from (it.because for it in case.evidence.disputes)
        yield from (case.book.triages[it.record].because for it in case.state.effects if it.kind == "triage")


class Block(NamedTuple):
    tone: str
    offset: float
    size: float


def blocks(counts: Mapping[str, int], whole: int) -> list[Block]:
    """Stack counts of outcomes, in percent of `whole`. A rare outcome keeps a visible share, taken from the rest."""
    tones: Counter[str] = Counter()
    for outcome, number in counts.items():
        tones[_TONE.get(outcome, "unsettled")] += number
    sizes = {tone: max(100 * tones[tone] / whole, 2.0) for tone in TONES if tones[tone]}
    scale = min(1.0, 100 / sum(sizes.values())) if sizes else 1.0
    found, offset = [], 0.0
    for tone, size in sizes.items():
        found.append(Block(tone, round(offset, 2), round(size * scale, 2)))
        offset += size * scale
    return found


@dataclass
class Column:
    outcomes: Counter[str]
    priors: list[str]


class Chart:
    """Runs in the order of their records, `step` to a column. Claimed times would let a signer bend the axis."""

    def __init__(self, runs: int) -> None:
        self.step = max(-(-runs // COLUMNS), 1)
        self.columns = [Column(Counter(), []) for _ in range(-(-runs // self.step))]
        self.last = Column(Counter(), [])
        self._left = runs

    def add(self, outcome: str, name: str) -> None:
        """Take the items newest first. A prior belongs to the column of the run after it."""
        if outcome == "prior":
            self.last.priors.insert(0, name)
        else:
            self._left -= 1
            self.last = self.columns[self._left // self.step]
            own = outcome.rpartition("-")[2]
            self.last.outcomes[own if own in _TONE else "tried"] += 1
