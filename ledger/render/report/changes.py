"""What changed from one version of a prior to the next."""

from dataclasses import dataclass
from typing import Any

from ledger.core.format.prior import Condition, Frozen, Unavailable
from ledger.render import facts, words
from ledger.store.reading import PriorView
from ledger.views import excerpts
from ledger.views.excerpts import DiffLine
from ledger.wording import count

_DIFFS = 20


@dataclass(frozen=True)
class Difference:
    """`what` says in a word or two what became of it."""

    what: str
    name: str
    note: str = ""
    diff: tuple[DiffLine, ...] = ()


@dataclass(frozen=True)
class Changes:
    """`files` is None if either manifest is not at hand, as when a prior is sealed."""

    before: PriorView
    conditions: list[Difference]
    settings: list[Difference]
    files: list[Difference] | None
    sealed: bool = False

    @property
    def summary(self) -> str:
        if self.sealed:
            return "what changed is sealed"
        parts = [f"{item.name} {item.what}" for item in self.conditions[:4]]
        parts += [f"{count(len(self.conditions) - 4, 'more condition')}"] if len(self.conditions) > 4 else []
        parts += [f"{item.name} {item.what}" for item in self.settings]
        parts += ["files not compared"] if self.files is None else []
        parts += [f"{count(len(self.files), 'file')} changed"] if self.files else []
        return ", ".join(parts) or "same conditions, settings and files"


def of(prior: PriorView) -> list[Changes]:
    """Compare a prior with each of its predecessors."""
    known = prior.reading.priors
    return [_between(known[id], prior) for id in prior.record.predecessors if id in known]


def _between(old: PriorView, new: PriorView) -> Changes:
    if old.sealed or new.sealed:
        return Changes(old, [], [], None, sealed=True)
    files = _files(old.frozen, new.frozen) if old.frozen and new.frozen else None
    return Changes(old, _conditions(old, new), _settings(old, new), files)


def _conditions(old: PriorView, new: PriorView) -> list[Difference]:
    moved = {remap.old_id: remap.new_id for remap in new.record.remaps if remap.prior == old.entry.sha256}
    before = {moved.get(item.id, item.id): item for item in old.conditions}
    found = []
    for condition in new.conditions:
        if (was := before.pop(condition.id, None)) is None:
            found.append(Difference("added", condition.id, f"{condition.name}: {condition.description}"))
            continue
        if was.id != condition.id:
            found.append(Difference("renumbered", condition.id, f"It was {was.id}."))
        if condition.superseded_by and not was.superseded_by:
            found.append(Difference("superseded", condition.id, f"By {condition.superseded_by}."))
        if _content(was) != _content(condition):
            found.append(Difference("changed", condition.id, diff=_compare(_content(was), _content(condition))))
    return found + [Difference("removed", item.id, item.name) for item in before.values()]


def _content(condition: Condition) -> dict[str, Any]:
    return condition.model_dump(exclude={"id", "superseded_by"})


def _settings(old: PriorView, new: PriorView) -> list[Difference]:
    before, after = settings(old), settings(new)
    return [
        Difference("changed", name, diff=_compare(before.get(name), after.get(name)))
        for name in after
        if before.get(name) != after[name]
    ]


def settings(prior: PriorView) -> dict[str, Any]:
    record = prior.record
    frozen = record.settings.to_json() if record.settings else {}
    return {**frozen, "rules": record.rules, "prompt_builder": record.prompt_builder}


def _compare(before: Any, after: Any) -> tuple[DiffLine, ...]:
    def spell(value: Any) -> str:
        text = value if isinstance(value, str) else facts.as_json(value)
        return "" if value is None else text

    return tuple(excerpts.diff(spell(before), spell(after), None))


def _came_or_went(path: str, old: Frozen, new: Frozen) -> Difference:
    added = path in new.files
    reason = next((it.reason for it in (old if added else new).manifest.not_covered if it.path == path), None)
    if reason is None:
        return Difference("added" if added else "removed", path)
    if added:
        return Difference("now presented", path, f"It was there before, and not covered: {words.plain(reason)}.")
    return Difference("no longer presented", path, f"It is still there, and not covered: {words.plain(reason)}.")


def _files(old: Frozen, new: Frozen) -> list[Difference]:
    found: list[Difference] = []
    budget = _DIFFS
    for path in sorted(old.files.keys() | new.files.keys()):
        before, after = old.files.get(path), new.files.get(path)
        if not (before and after):
            found.append(_came_or_went(path, old, new))
        elif before.sha256 == after.sha256:
            if before.executable != after.executable:
                found.append(Difference("changed", path, "Only whether it is executable."))
        elif (budget := budget - 1) < 0:
            found.append(Difference("changed", path, f"Only the first {_DIFFS} files have their diffs here."))
        else:
            try:
                texts = [data.decode(errors="replace") for data in (old.read(before), new.read(after))]
                found.append(Difference("changed", path, diff=tuple(excerpts.diff(texts[0], texts[1]))))
            except Unavailable:
                found.append(Difference("changed", path, "The ledger does not store both versions."))
    return found
