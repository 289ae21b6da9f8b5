"""Tell a field's value from an echo of the template, and an honest limit from an empty one."""

import re
from functools import cache
from typing import Final

from ledger.core.rules.v1 import prose as v1
from ledger.core.rules.v1 import words as words_1
from ledger.core.rules.v1.text import fold
from ledger.core.rules.v2 import words

_ECHO_CHARACTERS: Final = 200
_DOTS: Final = re.compile(r"""[ \t\r\n<\[("']*+(?:\.\.|\u2026)[ \t\r\n.\u2026>\])"']*+""")
_FIELD: Final = "(?:condition|why it matters|evidence|confidence basis|not established)"
_EXCUSED: Final = re.compile(
    r" *[*_]{0,2}(?:none|nothing|n/a)[*_]{0,2}(?:[.,;:][*_]{0,2} | ?[(\u2013\u2014]| -)", re.ASCII | re.IGNORECASE
)
_DENIAL_REACH: Final = 4


def _spaced(text: str) -> str:
    return " ".join(filter(None, fold(text[: v1.EXAMINED]).split(" ")))


def _any_of(phrases: list[str]) -> str:
    return "(?:" + "|".join(sorted(map(_spaced, phrases), key=len, reverse=True)) + ")"


class _Lists:
    def __init__(self) -> None:
        self.echo = re.compile(f"(?:{_FIELD} )?{_any_of(words.TEMPLATE)}(?: goes here| here)?")
        self.idioms = re.compile(f"(?<![^ ]){_any_of(words.IDIOMS)}(?![^ ])")
        self.turns = re.compile(f"(?<![^ ]){_any_of(words.TURNS.split() + words.TURN_PHRASES)}(?![^ ])")
        self.checked, self.negations = frozenset(words.CHECKED.split()), frozenset(words.NEGATIONS.split())
        self.checking = frozenset(words.CHECKING.split())
        listed = words_1.FILLER + words_1.PLACEHOLDERS + words.PLACEHOLDERS
        self.placeholders = v1._Vocabulary(listed, words_1.UNSPACED_FILLER + words_1.UNSPACED_PLACEHOLDERS)
        self.anything = v1._Vocabulary(" ".join([listed, words.CHECKED, *words.IDIOMS]), "")


_lists = cache(_Lists)


def is_echo(text: str) -> bool:
    """Tell whether a text is only an ellipsis, or what the prompt says that a field should hold."""
    if len(text) > _ECHO_CHARACTERS:
        return False
    return bool(_DOTS.fullmatch(text) or _lists().echo.fullmatch(_spaced(text)))


def gives_reasons(text: str) -> bool:
    return v1.gives_reasons(text) and not is_echo(text)


def is_placeholder(text: str) -> bool:
    if is_echo(text):
        return True
    lists = _lists()
    if excuse := _EXCUSED.match(text):
        text = text[excuse.end() :]
        if not _concedes(_spaced(text)):
            return True
    elif lists.anything.opens_with_more(text):  # only saves time
        return False
    spaced = lists.idioms.sub("", v1._ASIDE.sub("this", _spaced(text)))
    found, letters = lists.placeholders.read(spaced)
    if lists.negations.isdisjoint(found):
        found = [word for word in found if word not in lists.checked]
    return letters < 2 and not lists.placeholders.says_more(found)


def _concedes(spaced: str) -> bool:
    """Tell whether what follows "None" takes it back, where it might only have excused it."""
    lists, found = _lists(), spaced.split(" ")
    return bool(lists.turns.search(spaced)) or any(
        word in lists.negations and not lists.checking.isdisjoint(found[at + 1 : at + 1 + _DENIAL_REACH])
        for at, word in enumerate(found)
    )
