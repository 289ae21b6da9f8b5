"""What a scan comes to: the cases as they stand in the code that it examined, and whether they pass the gate."""

from dataclasses import dataclass

from ledger.cases import code_versions, rows
from ledger.cases.casebook import Casebook, CaseView, rank
from ledger.cases.code_versions import CodeVersion
from ledger.cases.model import UNRESOLVED, Occurrence
from ledger.core.format.base import Result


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
    """Return, as they stand in this version, the cases in its files and those reported under its prior's name.

    Nothing can be followed into sealed code, so there the main line's open cases stand as they last did.
    """
    found = []
    for case in book:
        if _of_project(book, case, version):
            view = case.at(_last_shown(book, case, version))
            known = view.location or book.derived.reported_by(case.group, version)
            covered = version.prior.name in case.names or view.repository_path in version.files
            if known and covered and not _of_another_change(book, view, version):
                found.append(view)
        elif version.prior.sealed and version.prior.name in case.names and not case.pull_request:
            found.append(case)
    return rows.by_urgency(found)


def _of_project(book: Casebook, case: CaseView, version: CodeVersion) -> bool:
    return book.versions[case.occurrences[0].version].project == version.project


def _last_shown(book: Casebook, case: CaseView, version: CodeVersion) -> CodeVersion:
    """A removal is examined with files that it leaves alone. A later push lacks those, and their cases still stand."""
    if not version.pull_request or book.derived.present(case.group, version):
        return version
    for item in reversed(case.occurrences):
        other = book.versions[item.version]
        if item.path not in (*other.changes, *version.changes) and _continues(version, other, item):
            return other
    return version


def _of_another_change(book: Casebook, case: CaseView, version: CodeVersion) -> bool:
    """Tell whether only other pull requests have reported a case, on code that this one does not bring."""
    if not (version.pull_request and _only_proposed(book, case)):
        return False
    if any(book.derived.present(case.group, parent) for parent in version.parents):
        return False
    if any(_on_this_change(book, item, version) for item in case.occurrences) or (place := case.place) is None:
        return False
    start, end = place.text.rfind("\n", 0, place.start) + 1, place.text.find("\n", place.end - 1)
    return not code_versions.adds(
        version.changes, case.repository_path or "", place.text[start : end if end >= 0 else None]
    )


def _on_this_change(book: Casebook, item: Occurrence, version: CodeVersion) -> bool:
    """Tell whether a finding was made on this code, or on another push of the same pull request."""
    other = book.versions[item.version]
    return version.same_code(other) or _continues(version, other, item)


def _continues(version: CodeVersion, other: CodeVersion, item: Occurrence) -> bool:
    pushes = version.pull_request and other.pull_request
    return pushes and code_versions.continues(version.changes, other.changes, item.path or "")


def _only_proposed(book: Casebook, case: CaseView) -> bool:
    """Tell whether no run on the main line has reported a case."""
    return all(book.versions[item.version].pull_request for item in case.occurrences)


def _is_new(book: Casebook, case: CaseView, version: CodeVersion) -> bool:
    # A change can break a line that it leaves alone. The main line has that line too, but not the case.
    items = case.occurrences if version.pull_request and _only_proposed(book, case) else case.occurrences[:1]
    return any(_on_this_change(book, item, version) for item in items) or book.derived.is_new(case.group, version)


def tally(book: Casebook, version: CodeVersion, cases: list[CaseView]) -> Tally:
    unresolved = [case for case in cases if case.status in UNRESOLVED]
    new = {case.id for case in unresolved if _of_project(book, case, version) and _is_new(book, case, version)}
    undone = ("lapsed", "reopened", "opposed")
    return Tally(
        new=[case.id for case in unresolved if case.id in new],
        open=[case.id for case in unresolved if case.id not in new],
        reopened=[case.id for case in unresolved if any(it in undone for it in case.state.effects.values())],
        dismissed=[case.id for case in cases if case.status in ("dismissed", "wont_fix")],
        fixed=[case.id for case in cases if case.status == "fixed"],
        gone=[case.id for case in cases if case.status == "gone" and _went(book, case, version)],
    )


def _went(book: Casebook, case: CaseView, version: CodeVersion) -> bool:
    return any(book.derived.present(case.group, parent) for parent in version.parents)


def failing(cases: list[CaseView], counted: Tally, fail_on: str | None, min_severity: str) -> list[str]:
    """Return the ids of the cases that trip the gate."""
    ids = {*counted.new, *(counted.open if fail_on == "open" else ())} if fail_on else set()
    return [case.id for case in cases if case.id in ids and rank(case.severity) >= rank(min_severity)]
