"""What the code and the decisions on a case come to, on the main line or in any one version."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ledger.cases.matching import Group, Matching
from ledger.cases.model import CaseDecision, Occurrence, Status, Version
from ledger.cases.tracking import Location

# `replaced` by a later decision; `lapsed` with a change to the quoted code; `reopened` by a report on later code.
Effect = Literal["holds", "replaced", "lapsed", "reopened", "opposed"]
Happening = Literal["appeared", "moved", "edited", "gone"]


@dataclass(frozen=True)
class CaseState:
    """`location` is None if the quote has gone or never had a place. `current` says that it was seen in this code.

    `occurrences` leave out those of other pull requests, and of later versions.
    """

    status: Status
    location: Location | None
    current: bool
    occurrences: list[Occurrence]
    effects: dict[CaseDecision, Effect]

    @property
    def decisions(self) -> list[CaseDecision]:
        """Those to which the case owes its status."""
        return [it for it, effect in self.effects.items() if effect == "holds" and it.status == self.status]


class Cases:
    """`versions` come parents first."""

    def __init__(self, versions: Sequence[Version], matching: Matching, decisions: Iterable[CaseDecision]) -> None:
        self.groups, self.beside = matching.groups, matching.beside
        self.by_id = {item.id: group for group in self.groups for item in group.occurrences}
        self.versions = {version.id: version for version in versions}
        self._tracker = matching.tracker
        self._position = {id: at for at, id in enumerate(self.versions)}
        self._decisions: dict[Group, list[CaseDecision]] = {}
        for decision in sorted(decisions, key=lambda it: (it.order, it.record)):
            if group := self.by_id.get(decision.subject):
                self._decisions.setdefault(group, []).append(decision)
        followed = {parent.id for version in versions if not version.pull_request for parent in version.parents}
        self._tips = [it for it in reversed(versions) if not it.pull_request and it.id not in followed]

    def in_pull_request(self, group: Group) -> bool:
        """Tell whether only pull requests have had this case."""
        if not all(self._is_pull_request(item.version) for item in group.occurrences):
            return False
        return all(track.last.version.pull_request for track in group.tracks.values())

    def newest(self, group: Group) -> list[Version]:
        """Return the newest code of the case's project: one version, or several after a merge."""
        known = [self.versions[item.version] for item in group.occurrences]
        if self.in_pull_request(group):
            return [max(known, key=lambda version: self._position[version.id])]
        projects = {version.project for version in known}
        return [tip for tip in self._tips if tip.project in projects]

    def pending(self, group: Group) -> Version | None:
        """Return the pull request that last reported the case, unless the main line has been frozen since."""
        reported = [self.versions[it.version] for it in group.occurrences if self._is_pull_request(it.version)]
        if not reported:
            return None
        last = max(reported, key=lambda version: self._position[version.id])
        later = (tip for tip in self._tips if self._position[tip.id] > self._position[last.id])
        return None if any(tip.project == last.project for tip in later) else last

    def state(self, group: Group, at: Sequence[Version] | None = None, before: int | None = None) -> CaseState:
        """Judge a case in the newest code, or `at` other versions. Decisions from `before` on are left out."""
        at = self.newest(group) if at is None else at
        ids, occurrences = {version.id for version in at}, self.reported_by(group, *at)
        found = self._locations(group, reversed(group.occurrences), ids)
        location = next((it for it in found if it.version.id in ids), found[0] if found else None)
        decisions = [it for it in self._decisions.get(group, ()) if before is None or it.order < before]
        effects = self._effects(group, decisions, {it.quote.code for it in found}, occurrences)
        # A quote that never had a place cannot be seen to go.
        gone = not found and all(item.id in group.tracks for item in occurrences[-1:])
        current = location is not None and (location.version.id in ids or self._still_newest(location, at))
        return CaseState(_status(effects, gone), location, current, occurrences or group.occurrences, effects)

    def reported_by(self, group: Group, *at: Version) -> list[Occurrence]:
        """Return the findings on these versions, and on the main line before them."""
        ids, last = {version.id for version in at}, max(self._position[version.id] for version in at)
        return [
            item
            for item in group.occurrences
            if item.version in ids or (self._position[item.version] < last and not self._is_pull_request(item.version))
        ]

    def inherited(self, group: Group) -> dict[str, CaseDecision]:
        """Return the decision that each finding, by id, came under when it was reported."""
        found: dict[str, CaseDecision] = {}
        known: dict[tuple[int, str], list[CaseDecision]] = {}
        decisions = self._decisions.get(group, [])
        for item in group.occurrences if decisions else ():
            if earlier := sum(it.order < item.order for it in decisions):
                if (key := (earlier, item.version)) not in known:
                    known[key] = self.state(group, [self.versions[item.version]], item.order).decisions
                if known[key]:
                    found[item.id] = known[key][-1]
        return found

    def changes(self, group: Group) -> Iterator[tuple[Version, Happening, Location | None]]:
        """Yield each version of the main line in which something happened to the case's code."""
        for version in self.versions.values():
            if version.pull_request:
                continue
            now = self._locations(group, group.occurrences, [version.id])
            then = self._locations(group, group.occurrences, [parent.id for parent in version.parents])
            earlier = any(self._position[it.version] < self._position[version.id] for it in group.occurrences)
            if then and not now:
                yield version, "gone", None
            elif now and not then and earlier:
                yield version, "appeared", now[0]
            elif now and then:
                if not {it.path for it in then} <= {it.path for it in now}:
                    yield version, "moved", now[0]
                if not {it.quote.code for it in then} <= {it.quote.code for it in now}:
                    yield version, "edited", now[0]

    def present(self, group: Group, version: Version) -> bool:
        return bool(self._locations(group, group.occurrences, {version.id}))

    def is_new(self, group: Group, version: Version) -> bool:
        """Tell whether a case was first reported on this code, or a pull request would bring it to the main line.

        Without the second rule, any further push to a pull request would make its cases old.
        """
        if version.same_code(self.versions[group.occurrences[0].version]):
            return True
        return version.pull_request and not any(self.present(group, parent) for parent in version.parents)

    def _still_newest(self, location: Location, at: Sequence[Version]) -> bool:
        """Tell whether all that was frozen after a quote was seen are other drafts, over other parts of the project."""
        seen, path = location.version, location.path
        todo, passed = list(at), {seen.id}
        while todo:
            if (version := todo.pop()).id not in passed:
                if version.pull_request or version.name == seen.name or version.covers(path) or path in version.files:
                    return False
                passed.add(version.id)
                todo += version.parents
        return True

    def _is_pull_request(self, id: str) -> bool:
        return self.versions[id].pull_request

    def _locations(self, group: Group, occurrences: Iterable[Occurrence], ids: Iterable[str]) -> list[Location]:
        tracks = dict.fromkeys(group.tracks[item.id] for item in occurrences if item.id in group.tracks)
        versions = sorted(ids, key=lambda id: -self._position.get(id, 0))
        return [found for id in versions for track in tracks if (found := self._tracker.locate(track, id))]

    def _effects(
        self, group: Group, decisions: list[CaseDecision], codes: set[str], occurrences: list[Occurrence]
    ) -> dict[CaseDecision, Effect]:
        replaced = {record for decision in decisions for record in decision.replaces}
        effects: dict[CaseDecision, Effect] = {}
        for decision in decisions:
            if decision.record in replaced or any(_overrules(later, decision) for later in decisions):
                effects[decision] = "replaced"
            elif decision.status in ("dismissed", "wont_fix") and not self._unchanged(group, decision, codes):
                effects[decision] = "lapsed"
            elif decision.status == "fixed" and any(self._on_later_code(item, decision) for item in occurrences):
                effects[decision] = "reopened"
            else:
                effects[decision] = "holds"
        held = [decision for decision, effect in effects.items() if effect == "holds"]
        return effects | {it: "opposed" for it in held if any(_opposed(it, other) for other in held)}

    def _unchanged(self, group: Group, decision: CaseDecision, codes: set[str]) -> bool:
        """Tell whether every quote that a decision was about still reads as it did."""
        known = [item for item in group.occurrences if item.order <= decision.order]
        if decision.kind == "review":
            known = [item for item in known if item.id == decision.subject]
        before = [{it.quote.code for it in self._locations(group, known, [id])} for id in decision.versions]
        if any(before):
            return any(then and then <= codes for then in before)
        return not codes or any((item.quote.code if item.quote else item.code) in codes for item in known)

    def _on_later_code(self, item: Occurrence, decision: CaseDecision) -> bool:
        version = self.versions[item.version]
        known = [self.versions[id] for id in decision.versions if id in self.versions]
        # A retest runs on the main line, which may never have had a pull request's code, whichever was frozen first.
        aside = version.pull_request and decision.kind == "retest"
        later = (aside or self._position[it.id] < self._position[version.id] for it in known)
        return all(later) and not any(map(version.same_code, known))


def _overrules(later: CaseDecision, earlier: CaseDecision) -> bool:
    """A retest names no decisions. A pass settles the case, and a failure only shows it not to be fixed."""
    if later.kind != "retest" or later.order <= earlier.order or earlier.kind == "review":
        return False
    return "fixed" in (later.status, earlier.status) or earlier.kind == "retest"


def _opposed(one: CaseDecision, other: CaseDecision) -> bool:
    if "retest" in (one.kind, other.kind):
        return False
    if one.kind == other.kind:
        return one.status != other.status
    review, triage = (one, other) if one.kind == "review" else (other, one)
    return review.status == "dismissed" and triage.status in ("open", "accepted")


def _status(effects: dict[CaseDecision, Effect], gone: bool) -> Status:
    held = {it.kind: it.status for it, effect in effects.items() if effect == "holds"}
    disputed = "opposed" in effects.values()
    decided: Status = "open"
    if not disputed:
        refuted = held.get("review") == "dismissed"
        decided = held.get("triage") or (
            "fixed" if held.get("retest") == "fixed" else "dismissed" if refuted else "open"
        )
    # A retest that still fails shows the case to be there, wherever its quote has gone.
    return "gone" if gone and decided in ("open", "accepted") and held.get("retest") != "open" else decided
