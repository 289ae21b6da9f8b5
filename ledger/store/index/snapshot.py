"""The last verification of the whole ledger, while its files, its history and the reader's policy stay the same.

It holds what the passes over the whole found, and no run. A view checks the folder of each run that it shows afresh.
One that asks for many, or for all, gets them from a new verification.
"""

from collections.abc import Callable, Iterator, Mapping, ValuesView
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from ledger.core.format import layout
from ledger.core.format.receipt import Gap
from ledger.core.verify import checks, folder, links
from ledger.core.verify.audit import Audit, Policy, marked
from ledger.core.verify.entries import RunEntry
from ledger.core.verify.folder import Shared
from ledger.core.verify.prior import Priors
from ledger.core.verify.problems import Found, Notice, Problem, Problems
from ledger.core.verify.summary import PinSummary, PriorSummary, SignerSummary, Verification, summarise
from ledger.core.verify.tree import History, Listing, Tree
from ledger.store.index.verdicts import decoded_entry, encoded_entry

V = TypeVar("V")

_FEW = 64  # runs that are quicker to check one by one than to verify the ledger again


class Verified(NamedTuple):
    """`runs` maps the id of each counted run to its kind: ancestors first, and otherwise by the time that it claims."""

    audit: Audit
    verification: Verification
    runs: Mapping[str, str]

    @classmethod
    def of(cls, audit: Audit) -> "Verified":
        runs = {run.start: run for run in audit.counted_runs()}
        ordered = (runs[entry] for entry in links.in_order(runs, audit.entries))
        return cls(audit, summarise(audit), {run.id: run.kind for run in ordered})


def encode(found: Verified) -> dict[str, Any]:
    audit = found.audit
    trials = (it for run in audit.runs.values() if run.kind == "trial" for it in run.receipts)
    return {
        "runs": found.runs,
        "others": [*map(encoded_entry, audit.others)],
        "void": [id for id, entry in audit.entries.items() if not entry.counted],
        "recomputed": [it.entry.sha256 for it in trials if it.recomputed],
        "problems": [[owner, item.to_json()] for owner, item in audit.problems.found],
        "order": audit.order,
        "verification": replace(found.verification, order={}, problems=[], notices=[]).to_json(),
    }


def decode(
    value: dict[str, Any], tree: Tree, outline: Listing, past: History, policy: Policy, again: Callable[[], Audit]
) -> Verified:
    """`again` verifies the whole ledger."""
    others = [decoded_entry(tree, it) for it in value["others"]]
    context, _ = folder.find_keys(tree, tree.listing(layout.KEYS), past, schemas=False)
    priors = Priors(tree, frozenset(outline.files), {it.sha256: it for it in others if it.type == "Prior"})
    whole, void, recomputed = cache(again), set(value["void"]), set(value["recomputed"])
    entries, runs = {entry.sha256: entry for entry in others}, dict[str, RunEntry]()

    def check(id: str) -> None:
        (verdict,) = folder.check(tree, [tree.listing(layout.run_folder(id))], Shared(context, priors))
        own = {it.sha256: it._replace(counted=it.sha256 not in void) for it in verdict.entries}
        for run in verdict.runs:
            entries.update(own)
            runs[run.id] = marked(checks.as_counted(run, own, void), recomputed)

    def find_run(id: str) -> None:
        if id in value["runs"] and len(runs) < _FEW:
            check(id)

    found = Problems(Found(owner, Problem(**it) if "state" in it else Notice(**it)) for owner, it in value["problems"])
    said = value["verification"]
    audit = Audit(
        tree,
        policy,
        context.keys,
        priors,
        _Partial(entries, lambda: whole().entries),
        others,
        _Partial(runs, lambda: whole().runs, find_run),
        found,
        value["order"],
        said["timestamps"],
    )
    parts = {
        "signers": [SignerSummary(**it) for it in said["signers"]],
        "priors": [PriorSummary(**it) for it in said["priors"]],
        "pins": PinSummary(**said["pins"]),
        "order": {id: audit.order.get(id, "unknown") for id in value["runs"]},
        "problems": found.all(),
        "notices": found.notices,
        "not_established": [Gap(**it) for it in said["not_established"]],
    }
    return Verified(audit, Verification(**said | parts), value["runs"])


class _Partial(Mapping[str, V]):
    """A mapping of which a part is `known`, and `find` may add a key to that. All else is asked of the `whole`."""

    def __init__(
        self, known: dict[str, V], whole: Callable[[], Mapping[str, V]], find: Callable[[str], None] = lambda key: None
    ) -> None:
        self._known, self._whole, self._find = known, whole, find

    def __getitem__(self, key: str) -> V:
        if key not in self._known:
            self._find(key)
        return self._known[key] if key in self._known else self._whole()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def values(self) -> ValuesView[V]:
        return self._whole().values()
