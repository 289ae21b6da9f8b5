"""Writing conditions into a draft, and leaving all else as its author wrote it."""

import json
import re
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Item

from ledger.core.format.errors import UsageError
from ledger.core.format.text import decode
from ledger.drafts import document
from ledger.drafts.draft import read_draft

# By a condition's id, the fields to set. None removes a field, and `sites` are added to those that are there.
Changes = Mapping[str, Mapping[str, Any]]


def apply(data: bytes, filename: str, changes: Changes) -> bytes:
    """Return the changed draft, as UTF-8 with the line ends that it had. Raises `UsageError`."""
    fields, text = document.load(data, filename, "draft"), document.text_of(data, filename, "draft")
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
    for id, change in changes.items():
        if (condition := next((item for item in conditions if item["id"] == id), None)) is None:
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
            _update(known[id], change)
        elif conditions is None or isinstance(conditions, AoT):
            tail += "\n[[known_conditions]]\n" + "".join(f"{name} = {_spelt(it)}\n" for name, it in fields.items())
        else:
            conditions.append(_item(fields))
    return tomlkit.dumps(draft) + tail


def _update(condition: Any, change: Mapping[str, Any]) -> None:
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
