"""The graph: every link resolves, a removed key's records were accepted, and no record ignores an earlier prior."""

from collections.abc import Iterable, Iterator, Mapping

from ledger.core import rules
from ledger.core.format import sshsig
from ledger.core.format.errors import UsageError
from ledger.core.format.graph import ancestry, parents_first
from ledger.core.format.prior import Condition
from ledger.core.format.records import TABLE, Prior
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry
from ledger.core.verifier.keys import Keys
from ledger.core.verifier.problems import Found, failed, unchecked

Parents = Mapping[str, tuple[str, ...]]

# Key records answer to the chain of roots, and a review to whoever trusts its key.
_NEVER_DISCOUNTED = frozenset(name for name, row in TABLE.items() if row.signers != "listed")


def parents_of(audit: Audit, id: str) -> tuple[str, ...]:
    entry = audit.entries.get(id)
    return entry.parents if entry else ()


def covered_by(audit: Audit, id: str) -> tuple[str, ...]:
    """Return the records whose bytes this one fixes directly."""
    entry = audit.entries.get(id)
    return entry.parents + entry.names if entry else ()


def in_order(wanted: Iterable[Entry], entries: Mapping[str, Entry]) -> list[Entry]:
    """Sort ancestors first, and otherwise by the time that each record claims."""
    by_hash = {entry.sha256: entry for entry in sorted(wanted, key=lambda it: (it.created, it.path), reverse=True)}
    order = parents_first(by_hash, lambda id: entries[id].parents if id in entries else ())
    return [by_hash[id] for id in order if id in by_hash]


def discounted(entries: Mapping[str, Entry], keys: Keys | None, absent: Parents | None = None) -> set[str]:
    """Return each record of a removed key that is not an ancestor of the heads accepted for that key."""
    found = set()
    for key, heads in (keys.removed if keys else {}).items():
        accepted = ancestry(heads, lambda id: entries[id].parents if id in entries else (absent or {}).get(id, ()))
        found |= {id for id, it in entries.items() if it.signer == key and it.type not in _NEVER_DISCOUNTED} - accepted
    return found


def check_links(audit: Audit) -> Iterator[Found]:
    entries, reviews = audit.entries, {entry.sha256 for entry in audit.others if entry.type == "Review"}
    for entry in entries.values():
        if not entry.counted:
            message = (
                f"The key {sshsig.fingerprint(entry.signer)} was removed, and this record was not accepted, so it is "
                "not counted. If it is honest, a root key accepts it with `ledger key remove` again."
            )
            yield unchecked(entry, "signer.removed", message)
        elif entry.type not in ("Review", "unknown"):
            for id in entry.parents + entry.names:
                if id not in entries:
                    message = f"It names the record {id}, which is not here. `ledger recover` restores it from history."
                    yield failed(entry, "link.dangling", message)
            if objection := _shape(audit, entry, reviews):
                yield failed(entry, "link.invalid", objection)
    for run in audit.counted_runs():
        if (prior := entries.get(run.prior)) and prior.type not in ("Prior", "unknown"):
            yield failed(run.start, "run.mismatch", "What it names as its prior is not a prior.")


def _shape(audit: Audit, entry: Entry, reviews: set[str]) -> str | None:
    if entry.type == "Genesis":
        return "A first record names no other." if entry.parents or (entry.kept and entry.kept.ledger) else None
    if not entry.parents:
        return "It has no parent."
    if not reviews.isdisjoint(entry.parents):
        return "A review is never a parent."
    if entry.type == "Reveal":
        prior, *opened = (audit.entries.get(id) for id in entry.names)
        if (prior and prior.type not in ("Prior", "unknown")) or any(_never_sealed(item) for item in opened):
            return "A reveal names a prior, and records that were sealed."
    return None


def _never_sealed(entry: Entry | None) -> bool:
    return entry is not None and entry.type != "unknown" and entry.seal == "none"


def check_lineages(audit: Audit) -> Iterator[Found]:
    """Each successor keeps what its predecessors knew."""
    for entry, prior in audit.kept(Prior):
        before: dict[str, list[Condition]] = {}
        if prior.base and prior.predecessors:
            yield failed(entry, "prior.lineage", "A prior with a base supersedes nothing, and this one does.")
        for id in prior.predecessors:
            if (other := audit.entries.get(id)) is None or other.type == "unknown":
                continue
            if not isinstance(other.kept, Prior) or other.kept.name != prior.name:
                yield failed(entry, "prior.lineage", "A predecessor is not a prior of the same name.")
            elif other.kept.base:
                yield failed(entry, "prior.lineage", "A predecessor has a base, so it is no version of that name.")
            elif other.kept.known_conditions is not None:
                before[id] = other.kept.known_conditions
        if before and prior.known_conditions is not None:
            try:
                rules.check_lineage(prior.known_conditions, before, [r for r in prior.remaps if r.prior in before])
            except UsageError as error:
                yield failed(entry, "prior.condition_changed", error.message)


def check_known_priors(audit: Audit) -> Iterator[Found]:
    """A record's ancestors were known to its signer, so it may not pass over a prior that is among them."""
    priors = {entry.sha256: prior for entry, prior in audit.kept(Prior) if not prior.base}
    if len(priors) < 2:
        return
    bit = {id: 1 << number for number, id in enumerate(priors)}
    named: dict[str, int] = {}
    successors = dict.fromkeys(priors, 0)
    for id, prior in priors.items():
        named[prior.name] = named.get(prior.name, 0) | bit[id]
        for before in successors.keys() & prior.predecessors:
            successors[before] |= bit[id]
    known = _inherit(parents_first(audit.entries, lambda id: parents_of(audit, id)), audit, bit, lineage=False)
    lineage = _inherit(parents_first(priors, lambda id: _predecessors(audit, id)), audit, bit, lineage=True)
    for id, prior in priors.items():
        if known[id] & named[prior.name] & ~lineage[id]:
            message = "An earlier prior of the same name is not among its predecessors, so it may drop what was known."
            yield failed(audit.entries[id], "prior.lineage", message)
    for run in audit.counted_runs():
        if run.kind == "judgment" and not run.superseded and known[run.start.sha256] & successors.get(run.prior, 0):
            yield failed(run.start, "run.mismatch", "Its prior had been superseded, and it does not say so.")


def _predecessors(audit: Audit, id: str) -> list[str]:
    entry = audit.entries.get(id)
    return entry.kept.predecessors if entry and isinstance(entry.kept, Prior) else []


def _inherit(order: list[str], audit: Audit, bit: dict[str, int], *, lineage: bool) -> dict[str, int]:
    """Give each record one bit for each prior that is it or comes before it."""
    masks: dict[str, int] = {}
    for id in order:
        masks[id] = merge(bit.get(id, 0), [masks[p] for p in (_predecessors if lineage else parents_of)(audit, id)])
    return masks


def merge(mask: int, others: list[int]) -> int:
    """Join sets of bits, reusing an existing integer where possible: there is one for every record."""
    for other in others:
        mask = other if mask | other == other else mask | other
    return mask


def heads(audit: Audit) -> list[str]:
    counted = [entry for entry in audit.entries.values() if entry.counted and entry.type != "Review"]
    parents = {id for entry in counted for id in entry.parents}
    return sorted(entry.sha256 for entry in counted if entry.sha256 not in parents)
