"""Tell reasons from ratings, and limits from placeholders: strike out the listed words and see what is left."""

import re
from functools import cached_property
from itertools import filterfalse
from typing import Final

from ledger.core.rules.v1 import words
from ledger.core.rules.v1.text import fold

EXAMINED: Final = 1000
_OPENING: Final = 60

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not set words apart from their endings.
UNSPACED: Final = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"

# "None: the code is plain" excuses a placeholder, and names no limit either.
_EXCUSED: Final = re.compile(r" *(?:none|nothing|n/a)(?:[.,;:] | ?[(\u2013\u2014]| -)", re.ASCII | re.IGNORECASE)
# As in "none at this time". Listing "time" itself would refuse "The time limit is not known".
_ASIDE: Final = re.compile(r"this (?:time|case|point|stage)(?![^ ])")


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


def gives_reasons(text: str) -> bool:
    if _RATINGS.opens_with_more(text):
        return True
    # One word is no reason in any language, which also stops most ratings that the lists lack.
    found, letters = _RATINGS.read(fold(text[:EXAMINED]))
    if letters >= 3:
        return True
    return len(found) + (letters > 0) >= 2 and _RATINGS.says_more(found)


def is_placeholder(text: str) -> bool:
    if _EXCUSED.match(text):
        return True
    if _PLACEHOLDERS.opens_with_more(text):
        return False
    found, letters = _PLACEHOLDERS.read(_ASIDE.sub("this", fold(text[:EXAMINED])))
    return letters < 2 and not _PLACEHOLDERS.says_more(found)
