"""Writing triaged cases into a draft as known conditions. Nothing is signed: the next freeze does that."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ledger.commands import read
from ledger.core.format import limits
from ledger.core.format.errors import CheckFailed, UsageError
from ledger.core.format.prior import Condition
from ledger.core.format.result import Result
from ledger.drafts import editing
from ledger.drafts.draft import read_draft
from ledger.phrases import clip
from ledger.query import case_rows
from ledger.query.casebook import CaseView
from ledger.query.code_versions import CodeVersion
from ledger.storage import files
from ledger.storage.record_store import prior_name

log = logging.getLogger("ledger")

# Every later prompt carries these texts, so they are kept short.
_NAME, _PROSE, _SITE = 120, 1000, 2000


@dataclass(frozen=True)
class Learned(Result):
    """The ids of the cases that were `added` to the draft, `updated` in it, or there already and `unchanged`."""

    draft: str
    added: list[str]
    updated: list[str]
    unchanged: list[str]


def learn(root: Path, draft: Path, **checks: Any) -> Learned:
    data, name = files.read_input(draft, limits.DRAFT_BYTES, "draft"), prior_name(draft.stem)
    conditions = read_draft(data, str(draft)).conditions
    result, changes = Learned(str(draft), [], [], []), {}
    with read.reading(root, **checks) as (_, reading):
        if reading.verification.result == "failed":
            raise CheckFailed("learn.not_verified", "Nothing is learnt from a ledger that fails `ledger verify`.")
        book = reading.cases
        versions = [version for version in book.versions.values() if version.prior.name == name]
        if not versions:
            raise UsageError("prior.unknown", f'No prior "{name}" is frozen, so it has no cases. Scan with it first.')
        version = next((it for it in reversed(versions) if not it.pull_request), versions[-1])
        written: dict[CaseView | None, list[Condition]] = {}
        for condition in conditions:
            written.setdefault(book.get(condition.case or ""), []).append(condition)
        for case in book:
            if case in written:
                found = {it.id: change for it in written[case] if (change := _update(case, version, it))}
                changes.update(found)
                (result.updated if found else result.unchanged).append(case.id)
            elif _decided(case) and not case.sealed and _belongs(case, version):
                taken = {condition.id for condition in conditions}
                id = next(id for n in range(len(taken) + 1) if (id := case.id + f"-{n}" * bool(n)) not in taken)
                changes[id] = _condition(case, version)
                result.added.append(case.id)
        if changes and version.prior.record.prompt_builder == 1:
            log.warning("Under rules 1 the prompt shows no status. Take `rules = 1` out of the draft, if it says so.")
    if changes:
        changed, target = editing.apply(data, str(draft), changes), Path(os.path.realpath(draft))
        with files.disk_errors():
            mode = target.stat().st_mode
            files.replace(target, changed, sync=True)
            target.chmod(mode)
    return result


def _decided(case: CaseView) -> bool:
    """A review that upholds a finding is no decision on what to do about it."""
    return any(it.kind != "review" or it.status == "dismissed" for it in case.standing.effects)


def _belongs(case: CaseView, version: CodeVersion) -> bool:
    """It was reported under this prior, or under another in a file that this one presents."""
    same_project = case.book.versions[case.latest.version].project == version.project
    return same_project and (version.prior.name in case.names or case.repository_path in version.files)


def _standing(case: CaseView) -> dict[str, Any]:
    """A condition cannot be `gone`, and then keeps what was last decided."""
    last = [it for it, effect in case.standing.effects.items() if effect != "replaced"][-1:]
    decisions = last if case.status == "gone" else case.standing.decisions
    reasons = (case_rows.decision_row(case.book, it).because or "A retest says so." for it in decisions)
    status = decisions[-1].status if decisions else "open"
    return {"status": status, "because": clip(" ".join(dict.fromkeys(reasons)).strip(), _PROSE) or None}


def _sites(case: CaseView, version: CodeVersion) -> list[dict[str, str]]:
    place, path = case.place, version.in_corpus(case.repository_path or "")
    quote = place.text[place.start : place.end] if place else case.book.finding(case.latest).claim.quote.strip()
    return [{"path": path, "exact_bytes": quote[:_SITE]}] if path and quote.strip() else []


def _condition(case: CaseView, version: CodeVersion) -> dict[str, Any]:
    """The words are those of the first finding, so that two branches write the same and can be joined."""
    claim = case.book.finding(next(item for item in case.occurrences if item.path)).claim
    words = {"name": clip(claim.condition, _NAME), "description": clip(claim.why_it_matters, _PROSE)}
    return words | {"case": case.id} | _standing(case) | {"sites": _sites(case, version)}


def _update(case: CaseView, version: CodeVersion, condition: Condition) -> dict[str, Any]:
    """A frozen condition may not be reworded or lose a site, so only its standing changes, and sites are added."""
    change = {name: value for name, value in _standing(case).items() if getattr(condition, name) != value}
    known = [site.to_json() for site in condition.sites]
    sites = [site for site in _sites(case, version) if site not in known] if case.location else []
    return change | ({"sites": sites} if sites else {})
