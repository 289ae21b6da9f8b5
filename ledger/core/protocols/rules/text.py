"""Blankness, folding and normalisation, from explicit ranges and the frozen Unicode 3.2 tables."""

from itertools import groupby
from typing import Final
from unicodedata import ucd_3_2_0 as ucd

Ranges = tuple[tuple[int, int], ...]

# fmt: off
_SPACES: Final[Ranges] = (
    (0x00, 0x20), (0x7F, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029), (0x202F, 0x202F),
    (0x205F, 0x205F), (0x2800, 0x2800), (0x3000, 0x3000),
)
_INVISIBLE: Final[Ranges] = (
    (0xAD, 0xAD), (0x34F, 0x34F), (0x61C, 0x61C), (0x115F, 0x1160), (0x180B, 0x180E), (0x200B, 0x200F),
    (0x202A, 0x202E), (0x2060, 0x206F), (0x3164, 0x3164), (0xFE00, 0xFE0F), (0xFEFF, 0xFEFF), (0xFFA0, 0xFFA0),
    (0xE0000, 0xE01EF),
)
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and the voicing marks of kana.
_ACCENTS: Final[Ranges] = ((0x300, 0x36F), (0x591, 0x5BD), (0x64B, 0x655), (0x3099, 0x309A))
# A code point that Unicode 3.2 leaves unassigned is a letter of some later script, except in these blocks.
_LATER_SYMBOLS: Final[Ranges] = ((0x2000, 0x2BFF), (0x2E00, 0x2E7F), (0x1F000, 0x1FBFF))
# fmt: on
_HANGUL: Final[Ranges] = ((0xAC00, 0xD7A3),)

_BLANK: Final = "".join(chr(code) for first, last in _SPACES + _INVISIBLE for code in range(first, last + 1))
_CAPITALS: Final = ((0x41, 0x5A, 32), (0x391, 0x3A9, 32), (0x400, 0x40F, 80), (0x410, 0x42F, 32), (0x531, 0x556, 48))
_LOWER: Final = {code: code + step for first, last, step in _CAPITALS for code in range(first, last + 1)} | {
    ord(upper): ord(lower)
    for upper, lower in zip("ÆÐÞØĐŁŒıς", "æðþøđłœiσ", strict=True)  # noqa: RUF001
}


def _within(char: str, ranges: Ranges) -> bool:
    return any(first <= ord(char) <= last for first, last in ranges)


def is_blank(text: str) -> bool:
    return text[:1] in _BLANK and not text.lstrip(_BLANK)  # the first test only saves time


def _fold_char(char: str, digits: bool) -> str:
    if _within(char, _INVISIBLE + _ACCENTS):
        return ""
    category = ucd.category(char)
    if category == "Cn":
        return " " if _within(char, _LATER_SYMBOLS) else char
    if category == "Nd" and digits:
        return str(ucd.decimal(char, char))
    if category[0] not in "LM":
        return " "
    parts = char if _within(char, _HANGUL) else ucd.normalize("NFKD", char)
    return char.translate(_LOWER) if parts == char else "".join(_fold_char(part, digits) for part in parts)


class _Folding(dict[int, str]):
    def __init__(self, digits: bool) -> None:
        self.digits = digits

    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_char(chr(code), self.digits)
        return folded


_LETTERS: Final = _Folding(digits=False)
_LETTERS_AND_DIGITS: Final = _Folding(digits=True)
_ASCII_LETTERS: Final = bytes(code | 32 if 97 <= code | 32 <= 122 else 32 for code in range(256))


def fold(text: str, *, digits: bool = False) -> str:
    """Keep letters, in lower case and without accents or width. Drop what is invisible. All else becomes a space."""
    if text.isascii() and not digits:
        return text.encode().translate(_ASCII_LETTERS).decode()
    return text.translate(_LETTERS_AND_DIGITS if digits else _LETTERS)


def decomposed(text: str) -> str:
    """Return the NFD form. Later characters are left alone, because Python would order them by its current tables."""
    runs = groupby(text, lambda char: ucd.category(char) != "Cn")
    return "".join(ucd.normalize("NFD", "".join(run)) if assigned else "".join(run) for assigned, run in runs)
