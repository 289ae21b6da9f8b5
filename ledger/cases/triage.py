"""Signing the operator's decision on cases, or a correction of their matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import Occurrence, case_id
from ledger.cases.review import check_because, masked_because
from ledger.cases.rows import CaseRow
from ledger.cases.status import within
from ledger.core.errors import UsageError, suggestion
from ledger.core.format.base import Result
from ledger.core.format.records import Triage, TriageStatus
from ledger.core.quoting import shown
from ledger.options import one_word
from ledger.store import naming
from ledger.store.reading import open_reading
from ledger.store.writer import Writer


@dataclass(frozen=True)
class Triaged(Result):
    """`sha256`, `path` and `commit` are the triage's. `cases` are those that it touched, as they now stand."""

    sha256: str
    path: str
    commit: str
    cases: list[CaseRow]


def triage(
    writer: Writer, references: Sequence[str], status: str | None, because: str, same_as: str | None, split: str | None
) -> Triaged:
    status = _checked(references, status, because, same_as, split)
    with writer.recording(), open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        cases = list(dict.fromkeys(find(book, reference) for reference in references))
        taken = _taken_out(book, split, cases) if split else None
        other = find(book, same_as) if same_as else None
        if taken and not cases:
            cases = [book.find(taken.id)]
        if other and not (cases := [case for case in cases if case is not other]):
            raise UsageError("triage.same_case", f"{other.id} is that case already. Name another with --same-as.")
        named = [*cases, *([other] if other else [])]
        subjects = [next(item for item in case.occurrences if item is not taken) for case in cases]
        new = writer.sign(
            Triage,
            sealed=_sealed(named),
            cases=[_triaged(case, item, other, status) for case, item in zip(cases, subjects, strict=True)],
            status=status,
            because=masked_because(because, writer.masker()),
            same_as=other and _cited(other.occurrences[0]),
            split=taken and _cited(taken),
        )
        what = cases[0].id if len(cases) == 1 else f"{len(cases):,} cases"
        commit = writer.record(f"Triage {what}: {status or ('split' if taken else 'joined')}", new)
    with open_reading(writer.repo.home) as (_, reading):
        now = dict.fromkeys(
            Casebook.of_ledger(reading).find(item.id) for item in [*subjects, *([taken] if taken else [])]
        )
        return Triaged(new.sha256, new.path, commit, [rows.row(case) for case in now])


def triage_rule(writer: Writer, rule: str, path: str | None, status: str | None, because: str) -> Triaged:
    """Sign a standing decision on every case of a rule, now and later."""
    status = one_word(status or "", ("accepted", "dismissed", "wont_fix", "open"), "--as")
    check_because(because, "triage.because")
    path = path and (path.replace("\\", "/").removeprefix("./").rstrip("/") or ".")
    with writer.recording(), open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        known = {item.rule for item in book.occurrences.values() if item.rule}
        if rule not in known | {it.rule for it in book.triages.values()}:
            message = f'No case has the rule "{rule}".{suggestion(rule, known)} `ledger findings --by rule` lists them.'
            raise UsageError("rule.unknown", message)
        fields: dict[str, Any] = {
            "cases": [],
            "same_as": None,
            "split": None,
            "rule": rule,
            "path": path or None,
            "status": status,
        }
        new = writer.sign(Triage, because=masked_because(because, writer.masker()), **fields)
        commit = writer.record(f"Triage the rule {shown(rule)}: {status}", new)
    with open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        cases = [it for it in book.within(book.scope) if it.latest.rule == rule and within(path, it.repository_path)]
        return Triaged(new.sha256, new.path, commit, [rows.row(case) for case in cases if case.status != "gone"])


def _checked(
    references: Sequence[str], status: str | None, because: str, same_as: str | None, split: str | None
) -> str | None:
    if not (references or split):
        raise UsageError("usage", "Name a case. `ledger findings` lists them.")
    if status is None and not (same_as or split):
        raise UsageError("usage", "Say what you decided: --as STATUS, --same-as CASE or --split RUN:FINDING.")
    if same_as and split:
        raise UsageError("usage", "Give --split first, and then --same-as for the case that it makes.")
    check_because(because, "triage.because", needed=status is not None)
    return None if status is None else one_word(status, get_args(TriageStatus), "--as")


def find(book: Casebook, reference: str) -> CaseView:
    """Take a case's id, or RUN:FINDING."""
    return book.find(occurrence(book, reference).id if ":" in reference else reference)


def occurrence(book: Casebook, reference: str) -> Occurrence:
    run, _, finding = reference.rpartition(":")
    if not run:
        raise UsageError("usage", f'"{reference}" names no finding. Write RUN:FINDING, such as latest:F2.')
    view = naming.find_run(book.reading, run)
    finding = naming.find_finding(view, finding)
    for receipt in view.receipts:
        if found := book.occurrences.get(case_id(receipt.entry.sha256, finding)):
            return found
    raise UsageError("case.unknown", f"{finding} of run {view.id} has no case: it was rejected, or does not verify.")


def _taken_out(book: Casebook, reference: str, cases: list[CaseView]) -> Occurrence:
    taken = occurrence(book, reference)
    case = book.find(taken.id)
    if cases and cases != [case]:
        raise UsageError("triage.split", f"{reference} belongs to {case.id}. Name that case alone.")
    if len(case.occurrences) == 1:
        raise UsageError("triage.split", f"{reference} is the only finding of {case.id}, so there is nothing to split.")
    return taken


def _sealed(cases: list[CaseView]) -> bool:
    """A triage is revealed together with the prior of its findings, so it can wait for only one."""
    waiting = {tuple(case.names) if case.sealed else None for case in cases}
    if len(waiting) > 1:
        raise UsageError("triage.sealed", "Triage the cases of each sealed prior apart from all others.")
    return None not in waiting


def _cited(item: Occurrence) -> dict[str, Any]:
    return {"subject": item.receipt, "finding": item.finding}


def _triaged(case: CaseView, item: Occurrence, other: CaseView | None, status: str | None) -> dict[str, Any]:
    # Joined cases are decided as one, so the decision replaces those on either side, and covers all their claims.
    earlier = [decision.record for decision in other.state.effects] if other else []
    # One that was replaced needs no second mention, which keeps records small.
    replaces = [*earlier, *(it.record for it, effect in case.state.effects.items() if effect != "replaced")]
    firsts = case.book.derived.claims(case.group)
    return _cited(item) | {
        "priors": sorted({version.id for version in case.versions}),
        "replaces": sorted(set(replaces)) if status else [],
        "claims": sorted({firsts[it.id].id for it in case.state.occurrences}) if other is None else [],
        "ahead": bool(status == "fixed" and case.location and case.book.has_changed(case.location)),
    }
