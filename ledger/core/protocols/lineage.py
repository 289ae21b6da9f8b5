"""What a successor owes to the priors before it."""

from collections.abc import Iterable, Iterator, Mapping

from ledger.core.errors import UsageError
from ledger.core.format.prior import Condition, Remap, Site
from ledger.core.quoting import shown

_REPORTED = 10


def check_lineage(
    conditions: list[Condition], predecessors: Mapping[str, list[Condition]], remaps: list[Remap]
) -> None:
    """Raise `UsageError` unless `conditions` keep all that each predecessor, keyed by its hash, knew."""
    faults = [*_remap_faults(predecessors, remaps)] or [*_condition_faults(conditions, predecessors, remaps)]
    if faults:
        more = [f"And {len(faults) - _REPORTED} more."] if len(faults) > _REPORTED else []
        raise UsageError("prior.condition_changed", "\n".join(faults[:_REPORTED] + more))


def _remap_faults(predecessors: Mapping[str, list[Condition]], remaps: list[Remap]) -> Iterator[str]:
    known = {prior: {old.id: _followed(old, prior, remaps) for old in olds} for prior, olds in predecessors.items()}
    seen = set()
    for remap in remaps:
        what = f"The remap of {shown(remap.old_id)} in prior {remap.prior[:12]}"
        old = known.get(remap.prior, {}).get(remap.old_id)
        if old is None:
            yield f"{what} names no condition of a predecessor. Correct it or leave it out."
        elif (remap.prior, remap.old_id) in seen:
            yield f"{what} is given twice. Give it once."
        elif not any(_collide(old, others.get(old.id)) for others in known.values()):
            yield f"{what} is not allowed: an id changes only where it collides in a join. Leave it out."
        seen.add((remap.prior, remap.old_id))


def _followed(old: Condition, prior: str, remaps: list[Remap]) -> Condition:
    """Return a predecessor's condition with the id that its successor has from now on."""
    for remap in remaps:
        if (remap.prior, remap.old_id) == (prior, old.superseded_by):
            return old.model_copy(update={"superseded_by": remap.new_id})
    return old


def _collide(one: Condition, other: Condition | None) -> bool:
    if other is None:
        return False
    successors = {one.superseded_by, other.superseded_by} - {None}
    return (one.name, one.description) != (other.name, other.description) or len(successors) > 1


def _condition_faults(
    conditions: list[Condition], predecessors: Mapping[str, list[Condition]], remaps: list[Remap]
) -> Iterator[str]:
    current = {condition.id: condition for condition in conditions}
    if len(current) < len(conditions):
        yield "Two known conditions have the same id. Give each its own."
    for prior, inherited in predecessors.items():
        ids = {remap.old_id: remap.new_id for remap in remaps if remap.prior == prior}
        taken = set()
        for old in inherited:
            new = current.get(ids.get(old.id, old.id))
            what = f"Condition {shown(old.id)} of prior {prior[:12]}"
            if new is None:
                yield f"{what} is missing. Put it back as {shown(ids.get(old.id, old.id))}: none is ever dropped."
                continue
            if new.id in taken:
                yield f"{what} would share the id {shown(new.id)} with another of that prior. Remap to an unused id."
            taken.add(new.id)
            join = f" If two priors disagree about this id, keep both: --remap {prior[:12]}:{old.id}=NEW_ID."
            for change in _changes(_followed(old, prior, remaps), new, join if len(predecessors) > 1 else ""):
                yield f"{what} {change}"


def _changes(old: Condition, new: Condition, join: str) -> Iterator[str]:
    if (new.name, new.description) != (old.name, old.description):
        field, text = ("name", old.name) if old.name != new.name else ("description", old.description)
        cure = "Restore it. To reword a condition, add one with a new id and name that in the old one's superseded_by."
        yield f"had another {field}: {shown(text, 200)}. {cure}{join}"
        return
    if not places(old.sites) <= places(new.sites):
        yield "has lost a site. Put it back: sites are only added, even when the code has changed."
    if old.superseded_by and new.superseded_by != old.superseded_by:
        yield f"was superseded, and stays so. Set its superseded_by to {shown(old.superseded_by)}.{join}"


def places(sites: Iterable[Site]) -> set[tuple[str, str]]:
    return {(site.path, site.exact_bytes) for site in sites}
