"""Tell reasons from ratings, limits from placeholders, and a value from an echo of the template.

The listed words are struck out, and what is left decides.
"""

import re
from functools import cache, cached_property, lru_cache
from itertools import filterfalse, product
from typing import Final

from ledger.core.protocols.rules import words
from ledger.core.protocols.rules.text import fold
from ledger.core.protocols.versions import Rules

EXAMINED: Final = 1000
_OPENING: Final = 60

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not set words apart from their endings.
UNSPACED: Final = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"

# "None: the code is plain" excuses a placeholder, and names no limit either.
_PLAINLY_EXCUSED: Final = re.compile(
    r" *(?:none|nothing|n/a)(?:[.,;:] | ?[(\u2013\u2014]| -)", re.ASCII | re.IGNORECASE
)
# As in "none at this time". Listing "time" itself would refuse "The time limit is not known".
_ASIDE: Final = re.compile(r"this (?:time|case|point|stage)(?![^ ])")


_ECHO_CHARACTERS: Final = 200
_DOTS: Final = re.compile(r"""[ \t\r\n<\[("']*+(?:\.\.|\u2026)[ \t\r\n.\u2026>\])"']*+""")
_FIELDS: Final = ("", "condition ", "why it matters ", "evidence ", "confidence basis ", "not established ")
_EXCUSED: Final = re.compile(
    r" *[*_]{0,2}(?:none|nothing|n/a)[*_]{0,2}(?:[.,;:][*_]{0,2} | ?[(\u2013\u2014]| -)", re.ASCII | re.IGNORECASE
)
_DENIAL_REACH: Final = 4


class _Vocabulary:
    def __init__(self, spaced: str, unspaced: str) -> None:
        self._spaced = spaced
        self._unspaced = unspaced

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(fold(self._spaced).split(" "))

    @cached_property
    def _phrases(self) -> re.Pattern[str]:
        phrases = sorted(filter(None, fold(self._unspaced).split(" ")), key=len, reverse=True)
        return re.compile("|".join(phrases))

    def read(self, folded: str) -> tuple[list[str], int]:
        """Return the words of a folded text, and how many letters of unspaced scripts no listed phrase covers."""
        if folded.isascii():
            return folded.split(), 0
        letters = sum(map(len, re.findall(f"[{UNSPACED}]+", self._phrases.sub(" ", folded))))
        return re.findall(f"[^ {UNSPACED}]+", folded), letters

    def says_more(self, found: list[str]) -> bool:
        return any(len(word) > 1 for word in filterfalse(self.words.__contains__, found))

    def opens_with_more(self, text: str) -> bool:
        """Tell whether the first words already say more, which spares reading the rest of most texts."""
        if (opening := text[:_OPENING]).isascii():
            # The last word may be cut short, and the words of an aside have at most five letters.
            for word in fold(opening).split()[:-1]:
                if len(word) > 5 and word not in self.words:
                    return True
        return False


_RATINGS: Final = _Vocabulary(words.FILLER + words.RATINGS, words.UNSPACED_FILLER + words.UNSPACED_RATINGS)
_PLACEHOLDERS: Final = _Vocabulary(
    words.FILLER + words.PLACEHOLDERS, words.UNSPACED_FILLER + words.UNSPACED_PLACEHOLDERS
)


def _spaced(text: str) -> str:
    return " ".join(filter(None, fold(text[:EXAMINED]).split(" ")))


def _any_of(phrases: list[str]) -> str:
    return "(?:" + "|".join(sorted(map(_spaced, phrases), key=len, reverse=True)) + ")"


class _Lists:
    def __init__(self) -> None:
        template = [*map(_spaced, words.TEMPLATE)]
        self.echoes = frozenset(map("".join, product(_FIELDS, template, ("", " goes here", " here"))))
        self.checked, self.negations = frozenset(words.CHECKED.split()), frozenset(words.NEGATIONS.split())
        self.checking = frozenset(words.CHECKING.split())
        listed = words.FILLER + words.PLACEHOLDERS + words.MORE_PLACEHOLDERS
        self.placeholders = _Vocabulary(listed, words.UNSPACED_FILLER + words.UNSPACED_PLACEHOLDERS)
        self.anything = _Vocabulary(" ".join([listed, words.CHECKED, *words.IDIOMS]), "")

    @cached_property
    def idioms(self) -> re.Pattern[str]:
        return re.compile(f"(?<![^ ]){_any_of(words.IDIOMS)}(?![^ ])")

    @cached_property
    def turns(self) -> re.Pattern[str]:
        return re.compile(f"(?<![^ ]){_any_of(words.TURNS.split() + words.TURN_PHRASES)}(?![^ ])")


_lists = cache(_Lists)


@lru_cache(maxsize=4096)  # a scanner repeats its texts, and so do many runs of one prior
def is_echo(text: str) -> bool:
    """Tell whether a text is only an ellipsis, or what the prompt says that a field should hold."""
    if len(text) > _ECHO_CHARACTERS:
        return False
    return bool(_DOTS.fullmatch(text)) or _spaced(text) in _lists().echoes


def gives_reasons(text: str, rules: Rules) -> bool:
    if rules.refuses_echoes and is_echo(text):
        return False
    if _RATINGS.opens_with_more(text):
        return True
    # One word is no reason in any language, which also stops most ratings that the lists lack.
    found, letters = _RATINGS.read(fold(text[:EXAMINED]))
    return letters >= 3 or (len(found) + (letters > 0) >= 2 and _RATINGS.says_more(found))


def is_placeholder(text: str, rules: Rules) -> bool:
    if rules.refuses_echoes and is_echo(text):
        return True
    if not rules.reads_limits_closely:
        found, letters = _PLACEHOLDERS.read(_ASIDE.sub("this", fold(text[:EXAMINED])))
        return bool(_PLAINLY_EXCUSED.match(text)) or (letters < 2 and not _PLACEHOLDERS.says_more(found))
    lists = _lists()
    if excuse := _EXCUSED.match(text):
        text = text[excuse.end() :]
        if not _concedes(_spaced(text)):
            return True
    elif lists.anything.opens_with_more(text):  # only saves time
        return False
    spaced = lists.idioms.sub("", _ASIDE.sub("this", _spaced(text)))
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
