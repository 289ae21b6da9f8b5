"""Keeping anybody's text inert in each syntax that the exports use, and in a CI log that they are printed to."""

import json
import re
from typing import Any

from ledger.render.text import for_logs, inert, json_for_logs, one_line

_UNPRINTED = re.compile(r"[^\n -~]")
_BACKTICKS = re.compile("`+")
# Some locales split CSV at semicolons, so a cell can also begin after one.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[=+\\-@\uff1d\uff0b\uff0d\uff20])')


def lossless(text: str, *, surrogates: bool = True) -> str:
    """Rewrite JSON, or N-Quads if not `surrogates`, so that it parses the same and is safe to print."""

    def spell(found: re.Match[str]) -> str:
        if inert(character := found[0]) == character:
            return character
        if ord(character) < 0x10000:
            return f"\\u{ord(character):04x}"
        return json.dumps(character)[1:-1] if surrogates else f"\\U{ord(character):08x}"

    return json_for_logs(_UNPRINTED.sub(spell, text))


def json_line(value: Any) -> str:
    return lossless(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")))


def hides(text: str) -> bool:
    """Tell whether text holds something that a reader would not see, CRLF aside."""
    plain = text.replace("\r\n", "\n")
    return inert(plain) != plain


def line(text: str) -> str:
    return for_logs(one_line(text), lines=False)


def cell(text: str) -> str:
    """Return one line that no spreadsheet takes for a formula."""
    return _FORMULA.sub(r"\1'", line(text))


def json_cell(value: Any) -> str:
    """Return a cell that holds JSON, and still parses as it."""
    text = json_line(value)
    return _FORMULA.sub(lambda found: "\\u003b" if found[1] else "'" * text.startswith("-"), text)


def span(text: str, limit: int = 1000) -> str:
    """Return a Markdown code span: the one inline form in which links, mentions and HTML all mean nothing."""
    shown = line(text[:limit]).strip()
    ticks = _ticks(shown, 1)
    pad = " " if "`" in shown else ""
    cut = f" (and {len(text) - limit:,} more characters)" if len(text) > limit else ""
    return f"{ticks}{pad}{shown}{pad}{ticks}{cut}" if shown else f"(empty){cut}"


def block(text: str, language: str = "text", lines: int = 40, limit: int = 4000) -> str:
    """Return a fenced Markdown block that nothing inside can close."""
    whole = text.replace("\r\n", "\n").removesuffix("\n")
    kept = "\n".join(whole[:limit].split("\n")[:lines])
    shown = for_logs(inert(kept))
    fence = _ticks(shown, 3)
    cut = f"\n\nCut short: {len(whole) - len(kept):,} more characters." if kept != whole else ""
    return f"{fence}{language}\n{shown}\n{fence}{cut}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
