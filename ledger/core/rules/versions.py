"""Dispatch on the versions that a prior names. A change to an outcome or to a prompt's bytes is a new version."""

from collections.abc import Mapping
from typing import Final, TypeVar

from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen
from ledger.core.rules.judgment import Judgment
from ledger.core.rules.v1 import prompt as prompt_1
from ledger.core.rules.v1 import rules as rules_1

T = TypeVar("T")

RULES: Final = 1
PROMPT_BUILDER: Final = 1

_JUDGES: Final = {1: rules_1.judge}
_BUILDERS: Final = {1: prompt_1.build}
_FRAMING_CHECKS: Final = {1: prompt_1.check_framing}


def supports(rules: int, prompt_builder: int) -> bool:
    return rules in _JUDGES and prompt_builder in _BUILDERS


def judge(raw: bytes, frozen: Frozen, *, explain: bool = True) -> Judgment:
    """Apply the prior's rules to a raw answer. Raises `Unavailable` if a cited file cannot be read.

    Without `explain`, only messages differ: they name no near miss, so no file is read but those that findings cite.
    """
    return _pick(_JUDGES, frozen.rules, "rules")(raw, frozen, explain)


def build_prompt(frozen: Frozen) -> bytes:
    """Return the prompt. An inline one reads every file, and a workspace one reads none."""
    return _pick(_BUILDERS, frozen.prompt_builder, "prompt builder")(frozen)


def check_framing(frozen: Frozen) -> None:
    """Raise `UsageError` if the prompt, corpus and known conditions aside, holds a withheld word."""
    _pick(_FRAMING_CHECKS, frozen.prompt_builder, "prompt builder")(frozen)


def _pick(versions: Mapping[int, T], version: int, what: str) -> T:
    if version not in versions:
        message = f"This prior needs version {version} of the {what}, which this release lacks."
        raise UsageError("prior.unsupported", f"{message} Upgrade evidence-ledger.")
    return versions[version]
