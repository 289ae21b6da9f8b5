"""What one result says: its rule, level, message and severity."""

import re
from dataclasses import dataclass
from typing import Any, Final

from ledger.core.decoders.v2.sarif.values import Json, at, cut, items, nth, number, text
from ledger.core.rules.v2.shape import LEVELS, SEVERITIES

MESSAGE_CHARACTERS: Final = 2000
NAME_CHARACTERS: Final = 200

_PLACEHOLDER: Final = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})\}")
_SCORE: Final = re.compile(r"[0-9]{1,2}(?:\.[0-9]+)?")
_SCORES: Final = ((9, "critical"), (7, "high"), (4, "medium"), (0, "low"))


@dataclass(frozen=True)
class Said:
    """Each text is empty if the log does not give it."""

    rule: str
    level: str
    message: str
    description: str
    severity: str


class Tool:
    """The scanner of one run in a log, and the rules that it describes."""

    def __init__(self, run: Json) -> None:
        self._driver, self._extensions = at(run, "tool", "driver"), items(run, "tool", "extensions")
        self.name = cut(text(self._driver, "name"), NAME_CHARACTERS) or "The scanner"
        self.version = cut(text(self._driver, "version") or text(self._driver, "semanticVersion"), NAME_CHARACTERS)
        self._by_id: dict[str, tuple[Any, Any]] = {}
        for component in (self._driver, *self._extensions):
            for rule in items(component, "rules"):
                self._by_id.setdefault(text(rule, "id"), (rule, component))
        self._by_id.pop("", None)

    def read(self, result: Any) -> Said:
        id = text(result, "ruleId") or text(result, "rule", "id")
        rule, component = self._rule(result, id)
        default = at(rule, "defaultConfiguration", "level") if at(result, "kind") in (None, "fail") else "none"
        return Said(
            rule=cut(id or text(rule, "id"), MESSAGE_CHARACTERS),
            level=next(level for level in (at(result, "level"), default, "warning") if level in LEVELS),
            message=_message(at(result, "message"), rule, component),
            description=text(rule, "fullDescription", "text") or text(rule, "shortDescription", "text"),
            severity=_severity(at(result, "properties")) or _severity(at(rule, "properties")),
        )

    def _rule(self, result: Any, id: str) -> tuple[Any, Any]:
        component = nth(self._extensions, number(result, "rule", "toolComponent", "index")) or self._driver
        index = number(result, "ruleIndex")
        rule = nth(items(component, "rules"), number(result, "rule", "index") if index is None else index)
        # An id may go on from its rule's, after a slash. An index that leads to another rule is wrong.
        if rule is not None and (not id or f"{id}/".startswith(f"{text(rule, 'id')}/")):
            return rule, component
        return self._by_id.get(id, (None, component))


def _message(message: Any, rule: Any, component: Any) -> str:
    id = text(message, "id")
    template = (
        text(message, "text")
        or text(rule, "messageStrings", id, "text")
        or text(component, "globalMessageStrings", id, "text")
        or text(message, "markdown")
    )
    arguments = [cut(word, NAME_CHARACTERS) if type(word) is str else "" for word in items(message, "arguments")]
    if not template:
        return cut(" ".join([id, *arguments]) if id else "", MESSAGE_CHARACTERS)

    def filled(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        return arguments[int(found[1])] if int(found[1]) < len(arguments) else found[0]

    template = cut(template, MESSAGE_CHARACTERS)
    # Few scanners double their braces, so a text without arguments is taken as it stands.
    return cut(_PLACEHOLDER.sub(filled, template), MESSAGE_CHARACTERS) if arguments else template


def _severity(properties: Any) -> str:
    score = at(properties, "security-severity")
    if type(score) is str and _SCORE.fullmatch(score):
        score = float(score)
    if type(score) in (int, float) and 0 < score <= 10:
        return next(word for least, word in _SCORES if score >= least)
    word = text(properties, "issue_severity")
    return word.lower() if word.isascii() and word.lower() in SEVERITIES else ""


def is_current(result: Any) -> bool:
    """Tell whether a result reports something, and not a check that passed or a result that has gone."""
    return at(result, "kind") not in ("pass", "notApplicable") and at(result, "baselineState") != "absent"


def is_suppressed(result: Any) -> bool:
    suppressions = items(result, "suppressions")
    return any(type(it) is dict and it.get("status") in (None, "accepted") for it in suppressions)
