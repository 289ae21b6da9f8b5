"""Findings filed as new whose bytes were already known. Overlap only: similar wording proves nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.receipt import Finding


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


class Quotes:
    """The first finding to quote each text, from each receipt's hash, run and `quotes_of`, oldest first."""

    def __init__(self, receipts: Iterable[tuple[str, str, list[list[str]]]]) -> None:
        self._position: dict[str, int] = {}
        self._first: dict[str, dict[str, tuple[int, str, str]]] = {}
        for position, (id, run, quotes) in enumerate(receipts):
            self._position[id] = position
            for finding, path, text in quotes:
                self._first.setdefault(path, {}).setdefault(text, (position, run, finding))

    def before(self, receipt: str, path: str) -> Iterator[tuple[bytes, Reference]]:
        for text, (position, run, finding) in self._first.get(path, {}).items():
            if position >= self._position.get(receipt, 0):
                return
            yield text.encode(), Reference(run=run, finding=finding)


def quotes_of(findings: Sequence[Finding]) -> list[list[str]]:
    return [[it.id, it.path, quote.decode()] for it in findings if it.path and (quote := _quote(it))]


def references(finding: Finding, frozen: Frozen, earlier: Iterable[tuple[bytes, Reference]]) -> list[Reference]:
    """Return what an admitted `NEW` finding overlaps. Old quotes are looked up afresh, as the file may have changed."""
    quote, path = _quote(finding), finding.path
    if not quote or path not in frozen.files or finding.claim.get("novelty") != "NEW":
        return []
    known = [*_sites(path, frozen), *earlier]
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


def _sites(path: str, frozen: Frozen) -> Iterator[tuple[bytes, Reference]]:
    for condition in frozen.conditions:
        for site in condition.sites:
            if site.path == path:
                yield site.exact_bytes.encode(), Reference(condition=condition.id)


def _quote(finding: Finding) -> bytes | None:
    text = finding.claim.get("exact_bytes") if finding.admitted and isinstance(finding.claim, dict) else None
    return text.encode() if isinstance(text, str) else None
