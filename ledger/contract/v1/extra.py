"""Check a finding's `extra` against the prior's own schema."""

from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry

from ledger.contract.wording import inert


def fault(schema: dict[str, Any], value: Any) -> str | None:
    try:
        error = next(Draft202012Validator(schema, registry=Registry()).iter_errors(value), None)
    except Exception as broken:
        return f"extra cannot be checked, because the prior's extra_schema is unusable: {inert(str(broken))}."
    return error and f"extra does not fit the prior's extra_schema: {inert(error.message)}."
