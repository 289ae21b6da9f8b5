"""Findings filed as new whose bytes were already known. Overlap only: similar wording proves nothing."""

import heapq
from dataclasses import dataclass

from ledger.core.format.frozen import Frozen, Unavailable
from ledger.query.cases.status import Cases


@dataclass(frozen=True)
class Reference:
    """A known condition with a site on the same bytes, or else an earlier finding on the same code."""

    condition: str | None = None
    run: str | None = None
    finding: str | None = None

    @property
    def text(self) -> str:
        if self.condition is not None:
            return f"overlaps a frozen site of {self.condition}"
        return f"overlaps {self.finding} of the earlier run {self.run}"


def earlier(cases: Cases, id: str) -> list[Reference]:
    """Return the findings before `id` of the cases that it overlaps, its own too: the first to quote each text."""
    found: dict[str, Reference] = {}
    groups = {cases.by_id[other] for other in (id, *cases.beside.get(id, ())) if other in cases.by_id}
    for item in heapq.merge(*(group.occurrences for group in groups), key=lambda item: item.order):
        if item.id == id:
            break
        if item.quote:
            found.setdefault(item.quote.code, Reference(run=item.run, finding=item.finding))
    return list(found.values())


def sites(path: str, quote: str, frozen: Frozen) -> list[Reference]:
    """Return the known conditions with a site that overlaps a quote."""
    known = [(site.exact_bytes.encode(), it.id) for it in frozen.conditions for site in it.sites if site.path == path]
    if not known or path not in frozen.files:
        return []
    try:
        data = frozen.read(frozen.files[path])
    except Unavailable:
        data = quote.encode()  # what lies inside the quote can still be seen
    start = data.find(quote.encode())
    end = start + len(quote.encode())
    found = (id for text, id in known if data.find(text, max(start - len(text) + 1, 0), end + len(text) - 1) >= 0)
    return [Reference(condition=id) for id in dict.fromkeys(found)]
