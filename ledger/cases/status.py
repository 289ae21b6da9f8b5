"""What the code, the scanners and the decisions on a case come to in any version of the code.

- State belongs to a version. Only findings on its lineage, or on the same text of their file, speak of it.
- A scanner's silence is evidence, and a model's is not.
- A decision follows its case to every branch, and covers only the claims and the code that were decided on.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Literal

from ledger.cases.lineage import Lineage
from ledger.cases.matching import Group, Matching
from ledger.cases.model import CaseDecision, Occurrence, RuleDecision, Scan, Status, Version, rank
from ledger.cases.quotes import Tokens
from ledger.cases.tracking import Location

# `replaced` by a later decision; `lapsed` with a change to the quoted code; `reopened` by a report on later code, or by
# the code's return; `other_claim`, which it did not decide; a fix that is on an `other_branch`.
Effect = Literal["holds", "replaced", "lapsed", "reopened", "opposed", "other_claim", "other_branch"]
Happening = Literal["appeared", "moved", "edited", "gone"]
_DISMISSALS = ("dismissed", "wont_fix")


@dataclass(frozen=True)
class CaseState:
    """`location` is None if the quote has gone or never had a place. `current` says that it was seen in this code.

    `occurrences` are the findings that speak of this code. A case that is not `known` here belongs to another branch.
    `reported` is what the nearest scan by its tool says, or None if there is none that covers it.
    """

    status: Status
    location: Location | None
    current: bool
    occurrences: list[Occurrence]
    effects: dict[CaseDecision, Effect]
    known: bool = True
    reported: bool | None = None

    @property
    def decisions(self) -> list[CaseDecision]:
        """Those to which the case owes its status."""
        return [it for it, effect in self.effects.items() if effect == "holds" and it.status == self.status]


class Cases:
    """`versions` come parents first. `demonstrated` are the ids of the findings that a trial has demonstrated."""

    def __init__(
        self,
        versions: Sequence[Version],
        matching: Matching,
        decisions: Iterable[CaseDecision],
        scans: Iterable[Scan] = (),
        rules: Iterable[RuleDecision] = (),
        demonstrated: Collection[str] = (),
    ) -> None:
        self.groups, self.beside = matching.groups, matching.beside
        self.by_id = {item.id: group for group in self.groups for item in group.occurrences}
        self.versions = {version.id: version for version in versions}
        self.lineage = Lineage(versions)
        self._tracker, self._demonstrated = matching.tracker, demonstrated
        self._decisions: dict[Group, list[CaseDecision]] = {}
        for decision in sorted(decisions, key=lambda it: (it.order, it.record)):
            if group := self.by_id.get(decision.subject):
                self._decisions.setdefault(group, []).append(decision)
        self._rules: dict[str | None, list[RuleDecision]] = {}
        for rule in sorted(rules, key=lambda it: it.order):
            self._rules.setdefault(rule.rule, []).append(rule)
        self._scans = {(scan.receipt, scan.tool): scan for scan in sorted(scans, key=lambda it: it.order)}
        self.claims, self.main_line = cache(self._claims), cache(self._main_line)
        self._nearest_scans, self._seen_in = cache(self._find_scans), cache(self._find_seen)

    def _main_line(self, project: str) -> list[Version]:
        return self.lineage.main_line([version for version in self.versions.values() if version.project == project])

    def project(self, group: Group) -> str:
        return self.versions[group.occurrences[-1].version].project

    def last_reported(self, group: Group) -> list[Version]:
        """Return the newest code of the branch on which a case was last reported."""
        id, project = group.occurrences[-1].version, self.project(group)
        later = (it for it in self.versions.values() if it.project == project)
        return self.lineage.newest(it for it in later if self.lineage.holds(self.lineage.of([it]), id))[:1]

    def state(
        self,
        group: Group,
        at: Sequence[Version] | None = None,
        before: int | None = None,
        is_so: Callable[[Location], bool] = lambda location: True,
    ) -> CaseState:
        """Judge a case `at` some versions, or on the main line. Decisions from `before` on are left out.

        The code that is meant may be newer. `is_so` tells whether it is known to have a location's text of the file.
        """
        at = self.main_line(self.project(group)) if at is None else at
        ids, lineage = {version.id for version in at}, self.lineage.of(at)
        own = [item for item in group.occurrences if self.speaks_of(item, lineage)]
        occurrences = own or group.occurrences
        found = self._locations(group, reversed(group.occurrences), ids)
        location = next((it for it in found if it.version.id in ids), found[0] if found else None)
        reported = self._reported(group, occurrences[-1], location, lineage)
        # A quote that never had a place cannot be seen to go.
        gone = reported is False or (not found and occurrences[-1].id in group.tracks)
        codes = {it.quote.code for it in found} if group.tracks else set(filter(None, [occurrences[-1].code]))
        effects = self._effects(group, before, codes, occurrences, lineage, gone)
        for fix in [it for it, effect in effects.items() if it.ahead and effect == "holds" and not gone]:
            if location and location.sha256 in self._texts(fix.versions, location.path) and is_so(location):
                effects[fix] = "other_branch"
        path = location.path if location else occurrences[-1].path
        if not any(it.kind == "triage" and effect == "holds" for it, effect in effects.items()):
            effects |= dict.fromkeys(self._by_rule(group, occurrences[-1].rule, path, before), "holds")
        held = [decision for decision, effect in effects.items() if effect == "holds"]
        effects |= {it: "opposed" for it in held if any(_opposed(it, other) for other in held)}
        current = location is not None and (location.version.id in ids or self._still_newest(location, at))
        arrived = (it for it in found if own or not self.lacks_change(group, self._tracker.read(it.sha256)))
        known = any(self.lineage.holds(lineage, item.version) for item in own) or (not gone and any(arrived))
        known |= occurrences[-1].sealed  # nobody can tell which branches have it
        return CaseState(_status(effects, gone), location, current, occurrences, effects, known, reported)

    def _texts(self, versions: Iterable[str], path: str) -> set[str]:
        return {id for it in versions if it in self.versions and (id := self.versions[it].files.get(path))}

    def speaks_of(self, item: Occurrence, lineage: int) -> bool:
        """A squash leaves no ancestry, but it brings the text that a finding was made on."""
        if self.lineage.holds(lineage, item.version):
            return True
        return not item.tool and item.path is not None and bool(self._seen_in(item.version, item.path) & lineage)

    def lacks_change(self, group: Group, file: Tokens | None) -> bool:
        """A pull request can break a line that it leaves alone, so its case goes only where its change does.

        That is a file with the quoted line that it added, with one of its removals, or with half of its new lines.
        """
        lines = _counted(file) if file else None
        for item in group.occurrences:
            version = self.versions[item.version]
            gained = version.gained_lines(item.path) if item.path and not item.tool else {}
            if lines is None or not gained or (own := self._tracker.read(version.files[item.path or ""])) is None:
                return False
            then, added = _counted(own), {line for line, more in gained.items() if more > 0}
            taken = {line for line, more in gained.items() if lines[line] != then[line] - more}
            quoted = {own.lines[at].strip() for at in own.lines_of(item.quote)} if item.quote else added
            if taken - added or taken & quoted or 2 * len(taken) >= max(len(added), 1):
                return False
        return True

    @cached_property
    def _holders(self) -> dict[tuple[str, str], list[str]]:
        return self._tracker.holders()

    def _find_seen(self, version: str, path: str) -> int:
        ids = self._holders.get((path, self.versions[version].files.get(path, "")), ())
        return self.lineage.bits(self.versions[id] for id in ids)

    def _reported(self, group: Group, last: Occurrence, location: Location | None, lineage: int) -> bool | None:
        """Cases that were joined may be of several tools, and each must have stopped reporting it."""
        if not last.tool or not all(item.tool for item in group.occurrences):
            return None
        receipts, answers = {item.receipt for item in group.occurrences}, []
        for item in ({it.tool: it for it in group.occurrences} | {last.tool: last}).values():
            own = self._scans.get((item.receipt, str(item.tool)))
            path = location.path if location else item.path
            scans = self._nearest_scans(lineage, item.tool, own, path, item.version)
            answers.append(any(scan.receipt in receipts for scan in scans) if scans else None)
        return True if True in answers else None if None in answers else False

    def _find_scans(self, lineage: int, tool: str, own: Scan | None, path: str | None, like: str) -> list[Scan]:
        """Return the last scan of each of the nearest versions that would have found what `own` did, in this place."""
        found: dict[Version, Scan] = {}
        below = 0
        for scan in reversed(self._scans.values()):
            version = self.versions[scan.version]
            if scan.tool != tool or not self.lineage.holds(lineage & ~below, scan.version):
                continue
            if scan is own or (self.examined(scan, path, self.versions[like]) and self._repeats(scan, own, path)):
                found[version] = scan
                below |= self.lineage.of([version])
        return [found[version] for version in self.lineage.newest(found)]

    def _repeats(self, scan: Scan, own: Scan | None, path: str | None) -> bool:
        """Another command may have other rules. So its silence shows nothing while the code is as it was."""
        if own is None or own.command == scan.command:
            return True
        then, now = self.versions[own.version], self.versions[scan.version]
        same = then.same_code(now) or (path in then.files and then.files[path or ""] == now.files.get(path or ""))
        return not same and (own.mode or scan.mode) == (scan.mode or own.mode)

    def examined(self, scan: Scan, path: str | None, like: Version) -> bool:
        targeted = not scan.targets or any(f"{path}/".startswith(f"{target}/") for target in scan.targets)
        failed = "." in scan.failed_on or path in scan.failed_on
        return targeted and not failed and self.versions[scan.version].scanned(path, like)

    def _claims(self, group: Group) -> dict[str, Occurrence]:
        """Map the id of each finding to the first finding that made its claim."""
        found: dict[str, Occurrence] = {}
        named: dict[str | None, Occurrence] = {}
        severity, shown, first = -1, False, group.occurrences[0]
        last = first
        for item in group.occurrences:
            stated = rank(item.severity) if item.severity else -1
            if item.tool or item.name is None:
                claim = last
            elif any(self.by_id.get(id) is group for id in item.told):
                cited = self.by_id.get(item.cites or "") is group
                claim = named.get(item.name) or (first if cited else item)
            elif item is not first and (stated > severity or (item.id in self._demonstrated and not shown)):
                claim = item
            else:
                claim = named.get(item.name, last)
            found[item.id] = named[item.name] = last = claim
            severity, shown = max(severity, rank(item.severity)), shown or item.id in self._demonstrated
        return found

    def undecided(self, group: Group, decision: CaseDecision, occurrences: Iterable[Occurrence]) -> set[str]:
        """Return the claims of these findings that a decision does not cover."""
        claims = self.claims(group)
        made = {claims[item.id].id for item in occurrences}
        if decided := {claims[id].id for id in decision.claims if id in claims}:
            return made - decided
        return {id for id in made if claims[id].order > decision.order}

    def inherited(self, group: Group) -> dict[str, CaseDecision]:
        """Return the decision that each finding, by id, came under when it was reported."""
        found: dict[str, CaseDecision] = {}
        known: dict[tuple[int, str], list[CaseDecision]] = {}
        orders = [it.order for it in (*self._decisions.get(group, ()), *self._rules.get(group.occurrences[0].rule, ()))]
        for item in group.occurrences if orders else ():
            if earlier := sum(order < item.order for order in orders):
                if (key := (earlier, item.version)) not in known:
                    known[key] = self.state(group, [self.versions[item.version]], item.order).decisions
                if known[key]:
                    found[item.id] = known[key][-1]
        return found

    def changes(self, group: Group, at: Sequence[Version]) -> Iterator[tuple[Version, Happening, Location | None]]:
        """Yield each version on the way to these in which something happened to the case's code."""
        lineage, first = self.lineage.of(at), min(self.lineage.position[it.version] for it in group.occurrences)
        for version in list(self.versions.values())[first + 1 :]:
            if not self.lineage.holds(lineage, version.id):
                continue
            now = self._locations(group, group.occurrences, [version.id])
            then = self._locations(group, group.occurrences, [parent.id for parent in version.parents])
            if then and not now:
                yield version, "gone", None
            elif now and not then:
                yield version, "appeared", now[0]
            elif now and then:
                if not {it.path for it in then} <= {it.path for it in now}:
                    yield version, "moved", now[0]
                if not {it.quote.code for it in then} <= {it.quote.code for it in now}:
                    yield version, "edited", now[0]

    def present(self, group: Group, *at: Version) -> bool:
        return bool(self._locations(group, group.occurrences, {version.id for version in at}))

    def _still_newest(self, location: Location, at: Sequence[Version]) -> bool:
        """Tell whether all that was frozen after a quote was seen leaves its file aside."""
        seen, path = location.version, location.path
        todo, passed, before = list(at), set[str](), self.lineage.of([seen])
        while todo:
            if (version := todo.pop()).id not in passed and not self.lineage.holds(before, version.id):
                same_draft = version.name == seen.name and not version.pull_request
                if same_draft or version.covers(path) or path in version.files:
                    return False
                passed.add(version.id)
                todo += version.parents
        return True

    def _locations(self, group: Group, occurrences: Iterable[Occurrence], ids: Iterable[str]) -> list[Location]:
        tracks = dict.fromkeys(group.tracks[item.id] for item in occurrences if item.id in group.tracks)
        versions = sorted(ids, key=lambda id: -self.lineage.position.get(id, 0))
        return [found for id in versions for track in tracks if (found := self._tracker.locate(track, id))]

    def _by_rule(self, group: Group, rule: str | None, path: str | None, before: int | None) -> list[CaseDecision]:
        rules = [
            it for it in self._rules.get(rule, ()) if (before is None or it.order < before) and within(it.path, path)
        ]
        last = [it for it in rules[-1:] if it.status != "open"]
        return [CaseDecision(it.record, "triage", group.id, (), it.status, it.order) for it in last]

    def _effects(
        self, group: Group, before: int | None, codes: set[str], occurrences: list[Occurrence], lineage: int, gone: bool
    ) -> dict[CaseDecision, Effect]:
        decisions = [it for it in self._decisions.get(group, ()) if before is None or it.order < before]
        effects: dict[CaseDecision, Effect] = {}
        for decision in decisions:
            if decision.status != "open" and self.undecided(group, decision, occurrences):
                effects[decision] = "other_claim"
            elif decision.status in _DISMISSALS and not self._unchanged(group, decision, codes):
                effects[decision] = "lapsed"
            else:
                effects[decision] = (
                    self._of_fix(group, decision, lineage, gone) if decision.status == "fixed" else "holds"
                )
        for decision in decisions:
            later = [it for it in decisions if decision.record in it.replaces or _overrules(it, decision)]
            # What was decided of another branch's code does not take away a dismissal of this one's.
            kept = decision.status in _DISMISSALS and effects[decision] == "holds"
            if any(not kept or effects[it] not in ("lapsed", "other_branch") for it in later):
                effects[decision] = "replaced"
        return effects

    def _unchanged(self, group: Group, decision: CaseDecision, codes: set[str]) -> bool:
        """Tell whether every quote that a decision was about still reads as it did."""
        known = [item for item in group.occurrences if item.order <= decision.order]
        if decision.kind == "review":
            known = [item for item in known if item.id == decision.subject]
        before = [{it.quote.code for it in self._locations(group, known, [id])} for id in decision.versions]
        if any(before):
            return any(then and then <= codes for then in before)
        return not codes or any((item.quote.code if item.quote else item.code) in codes for item in known)

    def _of_fix(self, group: Group, decision: CaseDecision, lineage: int, gone: bool) -> Effect:
        fixed_in = [self.versions[id] for id in decision.versions if id in self.versions]
        if gone:
            return "holds"
        if not (lineage & self.lineage.bits(fixed_in) or decision.ahead):
            fixed_in += self._squashed(group, decision, lineage)
        then = self.lineage.of(fixed_in)
        since = [it for it in self.versions.values() if self.lineage.holds(lineage & ~then, it.id)]
        reported = {item.version for item in group.occurrences}
        # Only what follows the decided code without a change is that code again: a revert has the same files too.
        changed = [it for it in since if not any(map(it.same_code, fixed_in))]
        if any(it.id in reported and self.lineage.of([it]) & self.lineage.bits(changed) for it in since):
            return "reopened"
        # The quote may have had an edit that mended nothing, and that is still here or has come back.
        tips, earlier = self._tips(lineage), [id for id in self.versions if self.lineage.holds(then, id)]
        here, fixed, ever = (
            {it.quote.code for it in self._locations(group, group.occurrences, ids)}
            for ids in ([it.id for it in tips], decision.versions, earlier)
        )
        unmended, now = here & (ever - fixed), self._as_reported(group, tips) if group.tracks else set()
        if not lineage & self.lineage.bits(fixed_in):
            return "other_branch" if fixed_in and (now or unmended) else "holds"
        # A branch that left before the code came never had it, and so did not lose it.
        had = self.lineage.bits(self.versions[id] for id in reported if id in self.versions)
        later = (it for it in since if self.lineage.of([it]) & had)
        went = (now - self._as_reported(group, [it]) for it in (*fixed_in, *later))
        return "reopened" if unmended or (now and any(went)) else "holds"

    def _squashed(self, group: Group, decision: CaseDecision, lineage: int) -> list[Version]:
        """A squash leaves no ancestry. Return the first version that has the quoted file as the fix left it."""
        for place in self._locations(group, group.occurrences, decision.versions)[:1]:
            if place.sha256 not in self._texts({it.version for it in group.occurrences}, place.path):
                holders = self._holders.get((place.path, place.sha256), ())
                return [self.versions[id] for id in holders if self.lineage.holds(lineage, id)][:1]
        return []

    def _tips(self, lineage: int) -> list[Version]:
        return self.lineage.newest(it for it in self.versions.values() if self.lineage.holds(lineage, it.id))

    def _as_reported(self, group: Group, at: Sequence[Version]) -> set[str]:
        """Say how much is just as it was reported. A fix may leave the quote alone, or even its file."""
        found, same = self._locations(group, group.occurrences, [it.id for it in at]), set[str]()
        for item in group.occurrences:
            then = self.versions[item.version]
            if item.quote and any(it.quote.code == item.quote.code for it in found):
                same.add("quote")
                same.update(["file"] * any(it.sha256 == then.files.get(item.path or "") for it in found))
                same.update(["code"] * any(map(then.same_code, at)))
        return same


def _counted(file: Tokens) -> Counter[str]:
    return Counter(map(str.strip, file.text.split("\n")))


def within(pattern: str | None, path: str | None) -> bool:
    """A pattern is a file, a folder or a glob, from the top of the repository."""
    if pattern is None or path is None:
        return pattern is None
    return pattern in (path, ".") or path.startswith(f"{pattern}/") or fnmatchcase(path, pattern)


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
    decided: Status = "open"
    if "opposed" not in effects.values():
        refuted = held.get("review") == "dismissed"
        decided = held.get("triage") or (
            "fixed" if held.get("retest") == "fixed" else "dismissed" if refuted else "open"
        )
    # A retest that still fails shows the case to be there, wherever its quote has gone.
    if gone and decided != "fixed" and held.get("retest") != "open":
        return "gone"
    return decided
