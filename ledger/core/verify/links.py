"""Checks that span records: links, lineages, bound files, outcomes, corrections and triages."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from ledger.core.errors import UsageError
from ledger.core.format import layout, sshsig
from ledger.core.format.prior import Condition
from ledger.core.format.records import TABLE, Prior, Receipt, Reveal, Start, Triage, Withdrawal, ancestry, parents_first
from ledger.core.protocols import lineage
from ledger.core.protocols.conclusion import with_results
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, Invalid, Keys, RunEntry, RunReceipt
from ledger.core.verify.problems import Found, failed, unchecked
from ledger.core.verify.record import RESTORE, Missing, read_again, read_bound

Parents = Mapping[str, tuple[str, ...]]

# Key records answer to the chain of roots, and a review to whoever trusts its key.
_NEVER_DISCOUNTED = frozenset(name for name, row in TABLE.items() if row.signers != "listed")


_EXCUSES = ("evidence.sealed", "evidence.withdrawn", "evidence.not_retained", "record.unknown_format")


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
        near = (*(it.ancestors or ()), *it.descendants, *it.pushes) if (it := prior.source) else ()
        if any(audit.entries[id].type not in ("Prior", "unknown") for id in near if id in audit.entries):
            yield failed(
                entry, "prior.lineage", "What it names as an earlier or later version of its code is no prior."
            )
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
                lineage.check_lineage(prior.known_conditions, before, [r for r in prior.remaps if r.prior in before])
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


def check_bindings(
    audit: Audit, loose: Collection[str], stored: Iterable[tuple[str, str]], missing: list[Missing], unbound: list[str]
) -> Iterator[Found]:
    """`loose` are the files outside every own folder. The other arguments come from the folders' verdicts."""
    owners: dict[str, list[str]] = {}
    for owner, id in stored:
        owners.setdefault(id, []).append(owner)
    absent = []
    # A corpus file is shared, and its problem belongs to every record that binds it.
    for id, binders in owners.items():
        if (path := layout.corpus_path(id)) not in loose:
            absent += [Missing(owner, path, id) for owner in binders]
        elif isinstance(fault := read_bound(audit.tree, path, id), Invalid):
            entries = (audit.entries[owner] for owner in binders)
            yield from (failed(entry, fault.code, str(fault), path) for entry in entries if entry.counted)
    yield from _check_missing(audit, [*missing, *absent])
    bound = set(map(layout.corpus_path, owners))
    later_format = any(entry.type == "unknown" for entry in audit.others)
    for path in unbound:
        if path not in bound and not (later_format and path.startswith(f"{layout.CORPUS}/")):
            message = "No signed record binds this file. Remove it, or restore its record with `ledger recover`."
            yield failed(path, "file.unbound", message)


def _check_missing(audit: Audit, missing: list[Missing]) -> Iterator[Found]:
    revealed = {id for _, reveal in audit.kept(Reveal) for id in reveal.records}
    withdrawn = {(record.path, record.file_sha256): entry for entry, record in audit.kept(Withdrawal)}
    for owner, path, id in missing:
        if not (entry := audit.entries[owner]).counted:
            continue
        if entry.seal == "sealed" and owner not in revealed:
            message = "This record is sealed, so nothing in it was recomputed. `ledger reveal` opens it."
            yield unchecked(entry, "evidence.sealed", message)
        elif withdrawal := withdrawn.get((path, id)):
            message = f"This file was withdrawn by {withdrawal.path}, so what depends on it was not checked."
            yield unchecked(entry, "evidence.withdrawn", message, path)
        else:
            message = f"This file is missing, and a signed record binds it. {RESTORE}"
            yield failed(entry, "evidence.missing", message, path)
    for entry in audit.entries.values():
        if entry.seal == "revealed" and entry.counted and entry.sha256 not in revealed:
            yield failed(entry, "reveal.missing", "Its sealed material is here, but no reveal publishes it.")


def check_closed(audit: Audit) -> Iterator[Found]:
    runs = audit.counted_runs()
    for run in runs:
        closings = run.closings
        if not closings:
            message = "This run has no receipt. If its recorder has died, `ledger recover` closes it."
            yield unchecked(run.start, "run.open", message)
        elif len(closings) > 1:
            outcomes = ", ".join(closing.outcome for closing in closings)
            yield unchecked(run.start, "run.conflict", f"This run has several receipts ({outcomes}).")
    if not any(run.kind == "judgment" for run in runs):
        yield unchecked(None, "ledger.no_runs", "The ledger holds no run, so there is nothing to verify.")


def check_accounted(audit: Audit) -> Iterator[Found]:
    """Only its own reason excuses a receipt. Any other problem might be one that the reader allows."""
    if any(problem.state == "failed" for problem in audit.problems.all()):
        return
    for run in audit.counted_runs():
        for closing in run.closings:
            if not (closing.recomputed or _excused(audit, run, closing)):
                yield unchecked(closing.entry, "run.unchecked", "This receipt was not recomputed.")


def _excused(audit: Audit, run: RunEntry, closing: RunReceipt) -> bool:
    # The prior, and the receipt that a trial tries. A bundle need not hold all that a start names.
    named = [audit.entries[id] for id in run.start.names if id in audit.entries]
    inputs = (closing.entry, run.start, *named)
    return any(problem.code in _EXCUSES for entry in inputs for problem in audit.problems.of(entry))


def check_corrections(audit: Audit) -> Iterator[Found]:
    corrections = [run for run in audit.counted_runs() if run.corrects]
    followers = Counter(run.corrects for run in corrections)
    for run in corrections:
        if followers[run.corrects] > 1:
            yield failed(run.start, "run.correction", "Another run corrects the same run.")
        elif objection := _objection(audit, run):
            yield failed(run.start, "run.correction", objection)


def _objection(audit: Audit, run: RunEntry) -> str | None:
    start = audit.record(run.start, Start)
    assert start.corrects
    if start.corrects.receipt not in start.parents:
        return "The receipt that it corrects is not among its parents."
    if start.corrects.receipt not in audit.entries:
        return None  # reported as a missing parent
    before = audit.runs.get(start.corrects.run)
    closing = (
        next((it for it in before.receipts if it.entry.sha256 == start.corrects.receipt), None) if before else None
    )
    if before is None or closing is None or closing.outcome != "rejected":
        return "What it corrects is not the receipt of a rejected run."
    first = audit.record(before.start, Start)
    about = [(it.kind, it.prior_sha256, it.part, it.challenge and it.challenge.concealed()) for it in (start, first)]
    if run.kind == "trial" or about[0] != about[1]:
        return "It is not a run of the same prior as the run that it corrects."
    if "sealed" not in (run.start.seal, before.start.seal) and start.agent != first.agent:
        return "Its agent is not that of the run that it corrects."
    prior = audit.entries[run.prior].kept if run.prior in audit.entries else None
    if isinstance(prior, Prior) and prior.settings:
        earlier: RunEntry | None = run
        for _ in range(prior.settings.limits.corrections):
            earlier = audit.runs.get(earlier.corrects or "") if earlier else None
        if earlier and earlier.corrects:
            return "Its prior does not allow so many corrections."
    return None


def check_triages(audit: Audit) -> Iterator[Found]:
    @lru_cache(maxsize=64)
    def admitted(id: str) -> frozenset[str]:
        receipt = (
            (audit.entries[id].kept or read_again(audit.tree, audit.entries[id])) if kind(id) == "Receipt" else None
        )
        findings = with_results(receipt, None, None, None).findings if isinstance(receipt, Receipt) else []
        return frozenset(finding.id for finding in findings if finding.admitted)

    def kind(id: str) -> str:
        """A record that is missing, or of a later format, is reported as that."""
        return audit.entries[id].type if id in audit.entries else "unknown"

    for entry, triage in audit.kept(Triage):
        if not (triage.status or triage.same_as or triage.split):
            yield failed(entry, "triage.invalid", "It has no status, no same_as and no split.")
        elif (
            (triage.rule is None) != bool(triage.cases)
            or (triage.rule and triage.cited())
            or (triage.path and not triage.rule)
        ):
            yield failed(entry, "triage.invalid", "It must name either cases, or a rule with or without a path.")
        elif any(kind(it.subject) != "unknown" and it.finding not in admitted(it.subject) for it in triage.cited()):
            yield failed(entry, "triage.invalid", "It names a finding that no receipt admitted.")
        elif any(kind(id) not in ("Prior", "unknown") for case in triage.cases for id in case.priors):
            yield failed(entry, "triage.invalid", "What it names as a prior is not a prior.")
