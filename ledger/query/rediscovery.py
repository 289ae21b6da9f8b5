"""Findings filed as new whose bytes were already known. Overlap only: similar wording proves nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.graph import parents_first
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Receipt
from ledger.core.verifier.audit import Audit


@dataclass(frozen=True)
class Reference:
    """A known condition with a site on the same bytes, or else an earlier finding on them."""

    condition: str | None = None
    run: str | None = None
    finding: str | None = None

    @property
    def text(self) -> str:
        if self.condition is not None:
            return f"overlaps a frozen site of {self.condition}"
        return f"overlaps {self.finding} of the earlier run {self.run}"

    def to_json(self) -> dict[str, str | None]:
        return {"condition": self.condition, "run": self.run, "finding": self.finding}


# By path, the first finding to quote each text.
Quotes = dict[str, dict[bytes, Reference]]


def survey(audit: Audit) -> dict[tuple[str, str], list[Reference]]:
    """Map a receipt's hash and a finding's id to what that finding overlaps, in one pass over the ledger.

    Ancestors come first. Runs on branches that did not know each other come in the order that they claim.
    """
    judgments = {
        closing.entry.sha256: run for run in audit.counted_runs() if run.kind == "judgment" for closing in run.closings
    }
    claimed = sorted(judgments, key=lambda id: (audit.entries[id].created, id), reverse=True)  # taken from the end
    earlier: Quotes = {}
    found = {}
    for id in parents_first(claimed, lambda id: audit.entries[id].parents if id in audit.entries else ()):
        if id in judgments and (frozen := audit.frozen(judgments[id].prior)):
            receipt = audit.record(audit.entries[id], Receipt)
            for finding in receipt.findings:
                if overlapped := references(finding, frozen, earlier):
                    found[id, finding.id] = overlapped
            remember(earlier, receipt.run, receipt.findings)
    return found


def remember(earlier: Quotes, run: str, findings: Sequence[Finding]) -> None:
    for finding in findings:
        if finding.path and (quote := _quote(finding)):
            earlier.setdefault(finding.path, {}).setdefault(quote, Reference(run=run, finding=finding.id))


def references(finding: Finding, frozen: Frozen, earlier: Quotes) -> list[Reference]:
    """Return what an admitted `NEW` finding overlaps. Old quotes are looked up afresh, as the file may have changed."""
    quote, path = _quote(finding), finding.path
    if not quote or path not in frozen.files or finding.claim.get("novelty") != "NEW":
        return []
    known = list(_known(path, frozen, earlier))
    if not known:
        return []
    try:
        data = frozen.read(frozen.files[path])
    except Unavailable:
        data = quote  # what lies inside the quote can still be seen
    start = data.find(quote)
    end = start + len(quote)
    found = (
        reference
        for text, reference in known
        if data.find(text, max(start - len(text) + 1, 0), end + len(text) - 1) >= 0
    )
    return list(dict.fromkeys(found))


def _known(path: str, frozen: Frozen, earlier: Quotes) -> Iterator[tuple[bytes, Reference]]:
    for condition in frozen.conditions:
        for site in condition.sites:
            if site.path == path:
                yield site.exact_bytes.encode(), Reference(condition=condition.id)
    yield from earlier.get(path, {}).items()


def _quote(finding: Finding) -> bytes | None:
    text = finding.claim.get("exact_bytes") if finding.admitted and isinstance(finding.claim, dict) else None
    return text.encode() if isinstance(text, str) else None
