"""Writing triaged cases into a draft as known conditions. Nothing is signed: the next freeze does that."""

import json
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Item

from ledger import documents
from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.core.errors import CheckFailed, UsageError
from ledger.core.format import limits
from ledger.core.format.base import Result
from ledger.core.format.prior import Condition
from ledger.documents import decode
from ledger.drafts.draft import read_draft
from ledger.options import Trust
from ledger.store import files
from ledger.store.reading import open_reading
from ledger.store.records import prior_name
from ledger.wording import clip

log = logging.getLogger("ledger")

# Every later prompt carries these texts, so they are kept short.
_NAME, _PROSE, _SITE = 120, 1000, 2000


# By a condition's id, the fields to set. None removes a field, and `sites` are added to those that are there.
Changes = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Learned(Result):
    """The ids of the cases that were `added` to the draft, `updated` in it, or there already and `unchanged`."""

    draft: str
    added: list[str]
    updated: list[str]
    unchanged: list[str]


def learn(root: Path, draft: Path, trust: Trust) -> Learned:
    data, name = files.read_input(draft, limits.DRAFT_BYTES, "draft"), prior_name(draft.stem)
    conditions = read_draft(data, str(draft)).conditions
    result, changes = Learned(str(draft), [], [], []), {}
    with open_reading(root, trust) as (_, reading):
        if reading.verification.result == "failed":
            raise CheckFailed("learn.not_verified", "Nothing is learnt from a ledger that fails `ledger verify`.")
        book = Casebook.of_ledger(reading)
        versions = [version for version in book.versions.values() if version.prior.name == name]
        if not versions:
            raise UsageError("prior.unknown", f'No prior "{name}" is frozen, so it has no cases. Scan with it first.')
        version = next((it for it in reversed(versions) if not it.pull_request), versions[-1])
        written: dict[CaseView | None, list[Condition]] = {}
        for condition in conditions:
            written.setdefault(book.get(condition.case or ""), []).append(condition)
        taken = {condition.id for condition in conditions}
        for case in book:
            if case in written:
                found = {it.id: change for it in written[case] if (change := _update(case, version, it))}
                changes.update(found)
                (result.updated if found else result.unchanged).append(case.id)
            elif _decided(case) and case.statement.condition and _belongs(case, version):
                id = next(id for n in range(len(taken) + 1) if (id := case.id + f"-{n}" * bool(n)) not in taken)
                changes[id] = _condition(case, version)
                result.added.append(case.id)
        if changes and version.prior.record.prompt_builder == 1:
            log.warning("Under rules 1 the prompt shows no status. Take `rules = 1` out of the draft, if it says so.")
    if changes:
        changed, target = edited_draft(data, str(draft), changes), Path(os.path.realpath(draft))
        with files.disk_errors():
            mode = target.stat().st_mode
            files.replace(target, changed, sync=True)
            target.chmod(mode)
    return result


def _decided(case: CaseView) -> bool:
    """A review that upholds a finding is no decision on what to do about it, and one on a rule is about no place."""
    return any(it.versions and (it.kind != "review" or it.status == "dismissed") for it in case.state.effects)


def _belongs(case: CaseView, version: CodeVersion) -> bool:
    """It was reported under this prior, or under another in a file that this one presents."""
    same_project = case.book.versions[case.latest.version].project == version.project
    return same_project and (version.prior.name in case.names or case.repository_path in version.files)


def _standing(case: CaseView) -> dict[str, Any]:
    """A condition cannot be `gone`, and then keeps what was last decided."""
    last = [it for it, effect in case.state.effects.items() if effect != "replaced"][-1:]
    decisions = last if case.status == "gone" else case.state.decisions
    reasons = (rows.decision_row(case.book, it).because or "A retest says so." for it in decisions)
    status = decisions[-1].status if decisions else "open"
    return {"status": status, "because": clip(" ".join(dict.fromkeys(reasons)).strip(), _PROSE) or None}


def _sites(case: CaseView, version: CodeVersion) -> list[dict[str, str]]:
    place, path = case.place, version.in_corpus(case.repository_path or "")
    quote = place.text[place.start : place.end] if place else case.book.finding(case.latest).claim.quote.strip()
    return [{"path": path, "exact_bytes": quote[:_SITE]}] if path and quote.strip() else []


def _condition(case: CaseView, version: CodeVersion) -> dict[str, Any]:
    """The words are those of the first finding, so that two branches write the same and can be joined."""
    claim = case.book.finding(next(item for item in case.occurrences if not item.sealed)).claim
    words = {"name": clip(claim.condition, _NAME), "description": clip(claim.why_it_matters, _PROSE)}
    return words | {"case": case.id} | _standing(case) | {"sites": _sites(case, version)}


def _update(case: CaseView, version: CodeVersion, condition: Condition) -> dict[str, Any]:
    """A frozen condition may not be reworded or lose a site, so only its standing changes, and sites are added."""
    change = {name: value for name, value in _standing(case).items() if getattr(condition, name) != value}
    known = [site.to_json() for site in condition.sites]
    sites = [site for site in _sites(case, version) if site not in known] if case.location else []
    return change | ({"sites": sites} if sites else {})


def edited_draft(data: bytes, filename: str, changes: Changes) -> bytes:
    """Return the changed draft, as UTF-8 with the line ends that it had. Raises `UsageError`."""
    fields, text = documents.load(data, filename, "draft"), documents.text_of(data, filename, "draft")
    if "schema" in fields:
        message = f"{filename} is a prior_knowledge file, which has no place for a status. Write it as a TOML draft."
        raise UsageError("learn.format", message)
    try:
        text = _json(fields, text, changes) if text.lstrip().startswith("{") else _toml(text, changes)
    except TOMLKitError as error:
        raise UsageError("learn.format", f"{filename} cannot be edited: {error}.") from None
    changed = (text.replace("\n", "\r\n") if "\r\n" in decode(data) else text).encode()
    read_draft(changed, filename)
    return changed


def _json(fields: dict[str, Any], text: str, changes: Changes) -> str:
    conditions = fields.setdefault("known_conditions", [])
    known = {item["id"]: item for item in conditions}
    for id, change in changes.items():
        if (condition := known.get(id)) is None:
            conditions.append(condition := {"id": id})
        for name, value in change.items():
            condition[name] = [*condition.get(name, ()), *value] if name == "sites" else value
            if value is None:
                del condition[name]
    indent = re.search(r"\n([ \t]+)", text)
    return json.dumps(fields, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


def _toml(text: str, changes: Changes) -> str:
    draft = tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
    conditions: Any = draft.get("known_conditions")
    known = {str(item["id"]): item for item in conditions or ()}
    # New tables go to the end as text, where they cannot come between a comment and what it is about.
    tail = ""
    for id, change in changes.items():
        fields = {name: value for name, value in {"id": id, **change}.items() if value is not None}
        if id in known:
            _update_table(known[id], change)
        elif conditions is None or isinstance(conditions, AoT):
            tail += "\n[[known_conditions]]\n" + "".join(f"{name} = {_spelt(it)}\n" for name, it in fields.items())
        else:
            conditions.append(_item(fields))
    return tomlkit.dumps(draft) + tail


def _update_table(condition: Any, change: Mapping[str, Any]) -> None:
    for name, value in change.items():
        if value is None:
            condition.pop(name, None)
        elif name == "sites" and name in condition:
            for site in value:
                tables = isinstance(condition[name], AoT)
                condition[name].append({key: _item(text) for key, text in site.items()} if tables else _item(site))
        else:
            condition[name] = _item(value)


def _item(value: Any) -> Item:
    return tomlkit.value(_spelt(value))


def _spelt(value: Any) -> str:
    """Write TOML 1.0, as drafts are read. tomlkit's own strings may use the escapes of 1.1."""
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{name} = {_spelt(item)}' for name, item in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
