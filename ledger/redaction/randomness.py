"""Telling a generated token from words, names and numbers, by which characters stand next to each other."""

import re
from collections.abc import Iterator

# The letters that follow each letter in 97% of the pairs in English words and programmers' names. About half of the
# pairs in random letters are not among them. Entropy would not do: a short token has no more of it than a long word.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijloprsuy c:acdehiklmoprstuy d:abcdefilmnoprstu e:abcdefgiklmnopqrstuvwxy "
    "f:adefilorstuy g:aeghilmnorsu h:aeiortu i:abcdefglmnoprstvxz j:aeou k:aeilnsuw l:acdefilnopstuvy m:abdeilmopstu "
    "n:acdefghiklmnopstuvy o:abcdfgiklmnoprstuvw p:adefhiloprstuy q:lu r:abcdefgiklmnoprstuvwy "
    "s:acdefghiklmnoprstuwy t:abcdefhilmnoprstuwy u:abcdefgilmnoprst v:aeio w:adehinors x:aceipt y:eimnpst z:aeio"
)
_USUAL = frozenset(row[0] + letter for row in _FOLLOWERS.split() for letter in row[2:])
_SEPARATORS = frozenset("-_./:,;= ")
# From whole fields down to bare letters and digits, since any of these characters may be a token's own or end it.
_PIECES = (r"[^\s\"']", r"[^\s\"';,]", r"[\w+/.~-]", r"[\w+-]", r"[A-Za-z0-9]", r"(?<=\s-[A-Za-z])\S")
SHORTEST = 12
HEX_OR_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-f]{12,}|[0-9A-F]{12,}"


def random_tokens(value: str) -> Iterator[str]:
    """Yield each part of a text that looks generated."""
    pieces = dict.fromkeys(piece for pattern in _PIECES for piece in re.findall(f"{pattern}{{{SHORTEST},}}", value))
    return (piece for piece in pieces if "://" not in piece and looks_random(piece))


def looks_random(text: str) -> bool:
    if re.fullmatch(HEX_OR_UUID, text) and len(text) >= 16:
        return not text.isdigit()
    pairs = [at for at in range(len(text) - 1) if _SEPARATORS.isdisjoint(text[at : at + 2])]
    unusual = sum(_is_unusual(text[at : at + 4]) for at in pairs)
    # Versions and models' names are full of short, odd parts, so a text in several parts needs more to convince.
    return unusual >= max(4, 0.25 * len(pairs)) if text.isalnum() else unusual >= max(8, 0.4 * len(pairs))


def _is_unusual(text: str) -> bool:
    """Judge the first two characters. The rest tells whether a capital starts a word."""
    first, second = text[0], text[1]
    if not text.isascii() or (first.isdigit() and second.isdigit()):
        return False
    if first.islower() and second.isupper():
        return not (text[2:].islower() and text[1:3].lower() in _USUAL and text[2:] in _USUAL)
    return (first + second).lower() not in _USUAL
