"""What a scan comes to: the cases as they stand in the code that it examined, and which of them are new.

New means on the head and not on the base. Without `--base`, the base is the code as it was last frozen.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.cases.model import UNRESOLVED, Occurrence, rank
from ledger.cases.quotes import Tokens
from ledger.core.format.base import Result

_UNDONE = ("lapsed", "reopened", "opposed", "other_claim")


@dataclass(frozen=True)
class Tally(Result):
    """Ids of cases. `open` are the unresolved ones that are not `new`, and `dismissed` takes in `wont_fix`.

    `gone` are those that went with this code, and `reopened` those of `new` and `open` whose decision no longer holds.
    """

    new: list[str]
    open: list[str]
    reopened: list[str]
    dismissed: list[str]
    fixed: list[str]
    gone: list[str]


def concerned(book: Casebook, version: CodeVersion) -> list[CaseView]:
    """Return, as they stand in this version, the cases in the code that it covers.

    Nothing can be followed into sealed code, so there the open cases of its name stand as they last did.
    """
    found = []
    for case in book:
        if case.project == version.project:
            view = case.at(version)
            if not view.elsewhere and _is_covered(view, version):
                found.append(view)
        elif version.prior.sealed and version.prior.name in case.names and not case.elsewhere:
            found.append(case)
    return rows.by_urgency(found)


def _is_covered(case: CaseView, version: CodeVersion) -> bool:
    """A pull request answers for all that its draft covers, although a model is shown only what changed."""
    path, last = case.location.path if case.location else case.latest.path, case.book.versions[case.latest.version]
    if case.sealed or (version.partial and version.name in case.names):
        return version.name in case.names
    return version.scanned(path, last) or (version.partial and version.depends_on(path or ""))


def _left_alone(book: Casebook, item: Occurrence) -> bool | None:
    """Tell whether a pull request's finding quotes what its base had already. None if the ledger cannot tell."""
    version, path = book.versions[item.version], item.path or ""
    bases = [it for it in version.parents if not it.pull_request]
    if not (version.pull_request and bases and item.quote and (own := book.text(version.files[path]))):
        return None
    texts = [book.text(it.files[path]) for it in bases if path in it.files]
    if any(text and own.text[item.quote.start : item.quote.end] in text.text for text in texts):
        return True
    return None if None in texts else False


def _is_edited(old: CaseView, new: CaseView) -> bool:
    return bool(old.location and new.location and old.location.quote.code != new.location.quote.code)


def previous(book: Casebook, version: CodeVersion) -> list[CodeVersion]:
    """Return the nearest versions before this one that have other code."""
    todo, found, seen = list(version.parents), [], set()
    while todo:
        if (other := todo.pop()) not in seen:
            seen.add(other)
            if other.same_code(version):
                todo += other.parents
            else:
                found.append(other)
    return book.derived.lineage.newest(found)


class Comparison:
    """A `head` and the versions nearest to its `base`. `base_text` gives a file of the base, or nothing.

    `unscanned` tells whether a file of the base has changed since those versions.
    """

    def __init__(
        self,
        book: Casebook,
        head: CodeVersion,
        base: Sequence[CodeVersion],
        base_text: Callable[[str], str] = lambda path: "",
        unscanned: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self._book, self._head, self._base, self._base_text = book, head, base, base_text
        self._unscanned = unscanned
        lineage = book.derived.lineage
        self._on_base = lineage.of(base)
        self._own = lineage.of([head]) & ~self._on_base

    def is_new(self, case: CaseView) -> bool:
        if case.sealed and self._head.pull_request and self._book.versions[case.latest.version].pull_request:
            return True  # a seal hides which pull request it was
        if case.project != self._head.project:
            return False
        then = (before := case.at(*self._base)).state
        if self._went_unscanned(before, case) or (_is_edited(before, case) and case.rank > before.rank):
            return True
        if case.latest.tool:
            return not (then.reported and then.status in UNRESOLVED) or self._is_another_result(before, case)
        if not (then.status in UNRESOLVED and then.known) and not self._came_unscanned(case):
            return True
        derived = self._book.derived
        made = [it for it in case.state.occurrences if derived.lineage.holds(self._own, it.version)]
        old = [it for it in case.occurrences if self._counts_for_base(case, it)]
        claims = derived.claims(case.group)
        fresh = [it for it in made if claims[it.id].id not in {claims[other.id].id for other in old}]
        triages = [it for it, effect in case.state.effects.items() if it.kind == "triage" and effect == "holds"]
        return bool(fresh) and not (old and any(not derived.undecided(case.group, it, fresh) for it in triages))

    def _is_another_result(self, old: CaseView, new: CaseView) -> bool:
        """A change can make a result worse, or put another fault of the same rule in its place."""
        said = (re.sub("[0-9]+", "", "".join(self._book.finding(it.latest).claim.evidence[:1])) for it in (old, new))
        return new.rank > old.rank or (_is_edited(old, new) and len(set(said)) > 1)

    def _went_unscanned(self, old: CaseView, new: CaseView) -> bool:
        """The base may have lost the code, or taken in a fix, since it was last scanned."""
        seen = old.location and new.location and new.location.version is self._head
        if not (seen and self._unscanned(old.repository_path or "")):
            return False
        places = ((it.place, self._base_text(it.repository_path or "")) for it in (old, new))
        there = any(place is None or place.text[place.start : place.end] in text for place, text in places)
        return not there or any(it.ahead for it in new.state.effects)

    def _came_unscanned(self, case: CaseView) -> bool:
        """The base may have taken the code in since it was last scanned."""
        then, place = case.at(*self._base).state, case.place
        if place is None or then.known or any(it in _UNDONE for it in case.state.effects.values()):
            return False
        text = self._base_text(case.repository_path or "")
        return place.text[place.start : place.end] in text and not self._book.derived.lacks_change(
            case.group, Tokens(text)
        )

    def _counts_for_base(self, case: CaseView, item: Occurrence) -> bool:
        """A change can break a line that it leaves alone, so another pull request's word counts only for its own."""
        derived, version = self._book.derived, self._book.versions[item.version]
        if derived.lineage.holds(self._own, item.version):
            return False
        if not version.pull_request or derived.speaks_of(item, self._on_base):
            return True
        return _left_alone(self._book, item) is False

    def tally(self, cases: list[CaseView]) -> Tally:
        unresolved = [case for case in cases if case.status in UNRESOLVED]
        new = {case.id for case in unresolved if self.is_new(case)}
        return Tally(
            new=[case.id for case in unresolved if case.id in new],
            open=[case.id for case in unresolved if case.id not in new],
            reopened=[case.id for case in unresolved if any(it in _UNDONE for it in case.state.effects.values())],
            dismissed=[case.id for case in cases if case.status in ("dismissed", "wont_fix")],
            fixed=[case.id for case in cases if case.status == "fixed"],
            gone=[case.id for case in cases if case.status == "gone" and self._was_there(case)],
        )

    def _was_there(self, case: CaseView) -> bool:
        before = (case.at(*versions).state for versions in (self._base, self._head.pushes) if versions)
        there = (it.known and it.reported is not False and bool(it.location or it.reported) for it in before)
        return any(there) or any(item.version == self._head.id for item in case.occurrences)


def failing(cases: list[CaseView], counted: Tally, fail_on: str | None, min_severity: str) -> list[str]:
    """Return the ids of the cases that trip the gate."""
    ids = {*counted.new, *(counted.open if fail_on == "open" else ())} if fail_on else set()
    return [case.id for case in cases if case.id in ids and case.rank >= rank(min_severity)]
