"""Which findings are one case: those whose quotes overlap, once the earlier one is followed to the later one's code."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ledger.cases.model import Correction, Diffs, Occurrence, Read, Version
from ledger.cases.quotes import Quote
from ledger.cases.tracking import Track, Tracker

# By version, path and receipt.
_Answers = dict[str, dict[str, dict[str, list[Occurrence]]]]


@dataclass(eq=False)
class Group:
    """The findings of one case, in the ledger's order. `tracks` holds the quote of each, by id, if it has a place."""

    occurrences: list[Occurrence] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.occurrences[0].id


@dataclass(frozen=True)
class Matching:
    """`groups` are in the order of their first findings.

    `beside` gives, for a finding that overlaps several cases or was kept from one, a finding of each such case.
    """

    groups: list[Group]
    beside: dict[str, list[str]]
    tracker: Tracker


def match(
    versions: Sequence[Version],
    occurrences: Iterable[Occurrence],
    corrections: Sequence[Correction],
    read: Read,
    diffs: Diffs,
) -> Matching:
    """`versions` come parents first, and `corrections` in the ledger's order."""
    matcher, answers, unplaced = _Matcher(Tracker(read, diffs), corrections), _Answers(), []
    for item in sorted(occurrences, key=lambda item: item.order):
        if item.path and item.quote:
            answers.setdefault(item.version, {}).setdefault(item.path, {}).setdefault(item.receipt, []).append(item)
        else:
            unplaced.append(item)
    for version in versions:
        matcher.tracker.enter(version)
        for path, by_receipt in answers.get(version.id, {}).items():
            matcher.assign(version, path, by_receipt.values())
    matcher.assign_by_text(unplaced, {version.id: version.project for version in versions})
    groups = _joined(matcher.groups, corrections)
    for group in groups:
        group.occurrences.sort(key=lambda item: item.order)
    return Matching(sorted(groups, key=lambda group: group.occurrences[0].order), matcher.beside, matcher.tracker)


class _Matcher:
    def __init__(self, tracker: Tracker, corrections: Sequence[Correction]) -> None:
        self.tracker = tracker
        self.groups: list[Group] = []
        self.beside: dict[str, list[str]] = {}
        self._owner: dict[Track, Group] = {}
        self._split = {item.one for item in corrections if item.kind == "split"}
        self._apart: dict[str, set[str]] = {}
        for item in corrections:
            if item.kind == "split":
                self._apart.setdefault(item.other, set()).add(item.one)

    def assign(self, version: Version, path: str, answers: Iterable[list[Occurrence]]) -> None:
        """Put each answer's findings in one file into cases."""
        file = self.tracker.file(version, path)
        known = _Known({(self._owner[track], quote): track for track, quote in file.quotes.items()} if file else {})
        for track, start in file.beginnings.items() if file else ():
            known.beginnings.setdefault(start, []).append(self._owner[track])
        fresh: list[tuple[Group, Quote, list[str]]] = []
        for answer in answers:
            chosen = self._choose(answer, known)
            for item in answer:
                assert item.quote
                if (group := chosen.get(item.id)) is None:
                    self.groups.append(group := Group())
                group.occurrences.append(item)
                held = known.tracks.get((group, item.quote))
                if isinstance(held, Track):
                    group.tracks[item.id] = held
                elif held is None:
                    fresh.append((group, item.quote, waiting := [item.id]))
                    known.add(group, item.quote, waiting)
                else:
                    held.append(item.id)
        tracks = self.tracker.add(version, path, [quote for _, quote, _ in fresh]) if fresh else []
        for track, (group, _, ids) in zip(tracks, fresh, strict=True):
            self._owner[track] = group
            group.tracks.update(dict.fromkeys(ids, track))

    def assign_by_text(self, items: list[Occurrence], projects: dict[str, str]) -> None:
        """A result without a quote is known by its key, and a finding whose file was withdrawn by its quoted text."""

        def key(item: Occurrence) -> object:
            what = item.key or (item.quote.code if item.quote else item.code) or item.id
            return projects[item.version], item.path, item.tool, item.rule, what

        known: dict[object, list[Group]] = {}
        for group in self.groups if items else ():
            for each in {key(it) for it in group.occurrences}:
                known.setdefault(each, []).append(group)
        taken = Counter[object]()  # where one answer has several alike, the second goes with the second
        for item in items:
            alike, at = known.setdefault(key(item), []), taken[item.receipt, key(item)]
            if item.id in self._split:
                self.groups.append(Group([item]))
                continue
            if at == len(alike):
                alike.append(Group())
                self.groups.append(alike[at])
            alike[at].occurrences.append(item)
            taken[item.receipt, key(item)] += 1

    def _choose(self, answer: list[Occurrence], known: "_Known") -> dict[str, Group]:
        """Pair findings with cases, closest first. A case takes one finding of an answer at most."""
        pairs, overlapping = [], {item.id: known.overlapping(item.quote) for item in answer}
        for item in answer:
            for group, share in overlapping[item.id].items() if item.id not in self._split else ():
                first = group.occurrences[0]
                if (first.rule, first.tool) == (item.rule, item.tool) and first.id not in self._apart.get(item.id, ()):
                    cited = item.cites is not None and item.cites in group.tracks
                    renamed = bool(item.tool) and item.name != group.occurrences[-1].name
                    pairs.append(
                        ((renamed, -share, not cited, first.id in self._split, first.order, item.order), item, group)
                    )
        chosen: dict[str, Group] = {}
        taken = set()
        for _, item, group in sorted(pairs, key=lambda pair: pair[0]):
            # After a move a case can lie in two files, and this answer may have reported it in the other.
            if item.id not in chosen and group not in taken and group.occurrences[-1].receipt != item.receipt:
                chosen[item.id] = group
                taken.add(group)
        for id, groups in overlapping.items():
            if others := [group.id for group in groups if group is not chosen.get(id)]:
                self.beside[id] = others
        return chosen


class _Known:
    """The quotes in one text, with the track of each, or the findings that wait for one."""

    def __init__(self, tracks: dict[tuple[Group, Quote], Track | list[str]]) -> None:
        self.tracks = tracks
        self.beginnings: dict[int, list[Group]] = {}
        self._by_start = sorted(tracks, key=_start)
        self._longest = max((quote.end - quote.start for _, quote in tracks), default=0)

    def add(self, group: Group, quote: Quote, waiting: list[str]) -> None:
        self.tracks[group, quote] = waiting
        insort(self._by_start, (group, quote), key=_start)
        self._longest = max(self._longest, quote.end - quote.start)

    def overlapping(self, quote: Quote | None) -> dict[Group, float]:
        """Return the cases that overlap a quote, each with the share that the two have in common."""
        assert quote
        found = dict.fromkeys(self.beginnings.get(quote.start, ()), 0.0)
        first, last = (bisect_left(self._by_start, at, key=_start) for at in (quote.start - self._longest, quote.end))
        for group, other in self._by_start[first:last]:
            if other.end > quote.start:
                common = min(quote.end, other.end) - max(quote.start, other.start)
                share = common / (max(quote.end, other.end) - min(quote.start, other.start))
                found[group] = max(share, found.get(group, 0))
        return found


def _start(held: tuple[Group, Quote]) -> int:
    return held[1].start


def _joined(groups: list[Group], corrections: Sequence[Correction]) -> list[Group]:
    """Apply each `same_as` that no later split of one of its two findings undoes."""
    joins: list[Correction] = []
    for item in corrections:
        joins = [*joins, item] if item.kind == "same_as" else [it for it in joins if item.one not in (it.one, it.other)]
    owner = {item.id: group for group in groups for item in group.occurrences} if joins else {}
    for join in joins:
        kept, other = owner.get(join.other), owner.get(join.one)
        if kept and other and kept is not other:
            owner.update((item.id, kept) for item in other.occurrences)
            kept.occurrences += other.occurrences
            kept.tracks |= other.tracks
            other.occurrences = []
    return [group for group in groups if group.occurrences]
