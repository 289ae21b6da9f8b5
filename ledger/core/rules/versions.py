"""Dispatch on the versions that a prior names. A change to an outcome or to a prompt's bytes is a new version."""

from collections.abc import Callable, Mapping
from typing import Any, Final, NamedTuple, TypeVar

from ledger.core.format.answer import answer_schema, answer_schema_2
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Settings
from ledger.core.rules.judgment import Judgment
from ledger.core.rules.v1 import prompt as prompt_1
from ledger.core.rules.v1 import rules as rules_1
from ledger.core.rules.v1 import words as words_1
from ledger.core.rules.v2 import prompt as prompt_2
from ledger.core.rules.v2 import rules as rules_2
from ledger.core.rules.v2 import words as words_2

T = TypeVar("T")


class _Rules(NamedTuple):
    judge: Callable[[bytes, Frozen, bool], Judgment]
    schema: Callable[[Settings], dict[str, Any]]


class _Builder(NamedTuple):
    build: Callable[[Frozen], bytes]
    check_framing: Callable[[Frozen], None]


_RULES: Final = {
    1: _Rules(rules_1.judge, lambda settings: answer_schema(settings.extra_schema)),
    2: _Rules(rules_2.judge, lambda settings: answer_schema_2(settings.extra_schema, settings.extra_required)),
}
_BUILDERS: Final = {
    1: _Builder(prompt_1.build, prompt_1.check_framing),
    2: _Builder(prompt_2.build, prompt_2.check_framing),
}

# What a new prior takes.
RULES: Final = max(_RULES)
PROMPT_BUILDER: Final = max(_BUILDERS)


def word_lists() -> dict[str, dict[str, Any]]:
    """Map the name of each file in `schemas/` to the lists that one version brought."""
    return {
        f"words-{version}.json": {
            name: value.split() if isinstance(value, str) else value
            for name, value in vars(module).items()
            if name.isupper()
        }
        for version, module in enumerate((words_1, words_2), 1)
    }


def supports(rules: int, prompt_builder: int) -> bool:
    return rules in _RULES and prompt_builder in _BUILDERS


def judge(raw: bytes, frozen: Frozen, *, explain: bool = True) -> Judgment:
    """Apply the prior's rules to a raw answer. Raises `Unavailable` if a cited file cannot be read.

    Without `explain`, only messages differ: they name no near miss, so no file is read but those that findings cite.
    """
    return _pick(_RULES, frozen.rules, "rules").judge(raw, frozen, explain)


def schema_of(frozen: Frozen) -> dict[str, Any]:
    """Return the JSON Schema of an answer under this prior."""
    return _pick(_RULES, frozen.rules, "rules").schema(frozen.settings)


def build_prompt(frozen: Frozen) -> bytes:
    """Return the prompt. An inline one reads every file, and a workspace one reads none."""
    return _pick(_BUILDERS, frozen.prompt_builder, "prompt builder").build(frozen)


def check_framing(frozen: Frozen) -> None:
    """Raise `UsageError` if the prompt, corpus and known conditions aside, holds a withheld word."""
    check_settings(frozen.settings, min(frozen.rules, frozen.prompt_builder))
    _pick(_BUILDERS, frozen.prompt_builder, "prompt builder").check_framing(frozen)


def check_settings(settings: Settings, version: int) -> None:
    """Raise `UsageError` if a setting would have no effect, since a reader would take it for a control."""
    later = {
        "framing": settings.framing != "blind",
        "extra_required": settings.extra_required,
        "corrections": settings.limits.corrections,
        "support": settings.support,
        **{key: getattr(settings.verification, key, None) for key in ("env", "setup", "report", "tests", "cwd")},
    }
    if version < 2 and (name := next(filter(later.get, later), None)):
        raise UsageError("draft.invalid", f"{name} came with version 2 of the rules. Leave it out, or drop rules = 1.")
    if settings.extra_required and settings.extra_schema is None:
        raise UsageError("draft.invalid", "extra_required needs an extra_schema, which says what extra must hold.")


def _pick(versions: Mapping[int, T], version: int, what: str) -> T:
    if version not in versions:
        message = f"This prior needs version {version} of the {what}, which this release lacks."
        raise UsageError("prior.unsupported", f"{message} Upgrade evidence-ledger.")
    return versions[version]
