"""The timeline: priors and runs as items of a list, and as the columns of a chart."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, NamedTuple

from ledger.query import rows
from ledger.query.model import PriorView, RunView
from ledger.render import words
from ledger.render.report.changes import Changes
from ledger.render.text import count, one_line

PAGE: Final = 100
COLUMNS: Final = 90

_FINDINGS: Final = 3
_SEARCHED: Final = 400  # characters of each long field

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

    Each of `findings` is its id, state, place, title, what came later, and what is not established.
    """

    href: str
    label: str
    name: str
    time: str
    prior: str
    prior_sha256: str
    summary: str
    findings: list[list[str]]
    more: str
    outcomes: list[str]
    text: str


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
    text = " ".join(f"{it.id} {it.name} {it.description[:_SEARCHED]}" for it in prior.conditions)
    name = f"{one_line(words.clip(prior.name, 60))} {entry.sha256[:6]}"
    summary = one_line(f"{'new version' if prior.record.predecessors else 'frozen'}: {words.clip(summary, 300)}")
    when = words.when(entry.created)
    return Item(prior_page(entry.sha256), "prior", name, when, "", entry.sha256, summary, [], "", ["prior"], text)


def of_run(run: RunView) -> Item:
    row = rows.row(run)
    findings = [
        [
            finding.id,
            "invalid" if row.outcome == "invalid" else "admitted" if finding.admitted else "rejected",
            one_line((finding.path or "") + (f":{finding.line}" if finding.line else "")),
            one_line(finding.condition or ""),
            "; ".join(finding.later),
            ", ".join(finding.not_established),
        ]
        for finding in row.findings[:_FINDINGS]
    ]
    hidden = len(row.findings) - _FINDINGS
    said = [] if run.invalid else [word for it in row.receipts for word in (it.outcome, it.trial) if word]
    return Item(
        href=run_page(run.id),
        label=row.label,
        name=rows.short(run.id),
        time=words.when(row.created),
        prior=f"{one_line(words.clip(row.prior or '?', 60))} {row.prior_sha256[:6]}",
        prior_sha256=row.prior_sha256,
        summary=row.summary,
        findings=findings,
        more=f"and {count(hidden, 'more finding')}" if hidden > 0 else "",
        outcomes=list(dict.fromkeys([row.outcome, *said])),
        text=_searchable(run, row),
    )


def _searchable(run: RunView, row: rows.RunRow) -> str:
    """Gather what search should find beyond what the item shows."""
    texts = [text for finding in row.findings[_FINDINGS:] for text in (finding.condition, finding.path, *finding.later)]
    for receipt, short in zip(run.receipts, row.receipts, strict=True):
        record = receipt.record
        texts += [short.sha256[:12], *short.codes, record.failure.message if record.failure else None]
        texts += [record.runtime.model if record.runtime else None, *(session.id for session in record.sessions)]
        for claim in (finding.claim for finding in receipt.findings):
            texts += [claim.known_condition_id, claim.novelty, claim.quote, claim.why_it_matters]
    return " ".join(dict.fromkeys(word for text in texts if text for word in text[:_SEARCHED].lower().split()))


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

    def add(self, item: Item) -> None:
        """Take the items newest first. A prior belongs to the column of the run after it."""
        if item.label == "prior":
            self.last.priors.insert(0, item.name)
        else:
            self._left -= 1
            self.last = self.columns[self._left // self.step]
            self.last.outcomes[item.outcomes[0]] += 1
