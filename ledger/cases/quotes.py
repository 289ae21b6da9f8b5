"""Where a quote lies after its file has changed.

Code is compared as tokens, so white space, the kind of quotation mark and a trailing comma make no difference.
"""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from ledger.cases import diff

# Spelt out, since what `\w` and `\s` match depends on the version of Python.
_SPACE = " \t\r\n\f\v\ufeff"
_WORD = re.compile("[0-9A-Za-z_\x80-\ufefe\uff00-\U0010ffff]+")
_TOKEN = re.compile(f"{_WORD.pattern}|,(?![{_SPACE}]*[)\\]}}])|[^,{_SPACE}]")
_SUPPRESSION = re.compile(r"(?i)(?:#|//|/\*|--) ?[\w@:. -]{0,40}?(?:\bno[a-z]{2,}|ignore|disable|allow|suppress).*")

# An edited quote is still that code while this share of the words of both texts is common to them.
_ALIKE = 0.5
# With fewer words than this, the same code in another place may well be chance.
_DISTINCTIVE = 4


class Quote(NamedTuple):
    """A file's characters from `start` up to `end`. `code` is equal where the tokens are."""

    start: int
    end: int
    line: int
    code: str


def _normalised(text: str) -> str:
    return " ".join(_TOKEN.findall(text.strip(_SPACE).removesuffix(","))).replace("'", '"')


def code_of(text: str) -> str:
    return hashlib.sha256(_normalised(text).encode()).hexdigest()[:16]


class Tokens:
    """One version of a file. Its lines count from 0 here."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        *whole, last = self.text.split("\n")
        return [f"{line}\n" for line in whole] + [last] * bool(last)

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def _tokens(self) -> tuple[list[int], list[str]]:
        found = list(_TOKEN.finditer(self.text))
        return [match.start() for match in found], ['"' if match[0] == "'" else match[0] for match in found]

    @property
    def tokens(self) -> list[str]:
        return self._tokens[1]

    @cached_property
    def bare(self) -> str:
        """The lines without their indentation, or a comment that tells a scanner to be silent. Each has both ends."""
        return "".join(f"\n{_SUPPRESSION.sub('', line).strip(_SPACE)}\0" for line in self.lines)

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        return f" {' '.join(self.tokens)} ", [0, *accumulate(len(token) + 1 for token in self.tokens)]

    def quote(self, start: int, end: int) -> Quote:
        """White space at either end is left out, or neighbouring lines would overlap."""
        text = self.text[start:end]
        if bare := text.strip(_SPACE):
            start += len(text) - len(text.lstrip(_SPACE))
            end = start + len(bare)
        return Quote(start, end, self.line_of(start) + 1, code_of(bare))

    def line_of(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def lines_of(self, quote: Quote) -> range:
        return range(quote.line - 1, self.line_of(quote.end - 1) + 1)

    def tokens_in(self, start: int, end: int) -> range:
        """Return the positions of the tokens that these characters touch."""
        starts, tokens = self._tokens
        first = bisect_left(starts, start)
        if first and starts[first - 1] + len(tokens[first - 1]) > start:
            first -= 1
        return range(first, bisect_left(starts, end))

    def tokens_on(self, lines: range) -> range:
        return self.tokens_in(self.starts[lines.start], self.starts[lines.stop])

    def at(self, tokens: range) -> list[str]:
        return self.tokens[tokens.start : tokens.stop]

    def spanning(self, first: int, count: int) -> Quote:
        starts, tokens = self._tokens
        return self.quote(starts[first], starts[first + count - 1] + len(tokens[first + count - 1]))

    def find(self, tokens: Sequence[str]) -> list[int]:
        """Return every position at which these tokens occur."""
        (joined, offsets), wanted = self._joined, f" {' '.join(tokens)} "
        found, at = [], joined.find(wanted)
        while tokens and at >= 0:
            found.append(bisect_left(offsets, at))
            at = joined.find(wanted, at + 1)
        return found


def _words(tokens: Iterable[str]) -> Counter[str]:
    return Counter(token for token in tokens if _WORD.match(token))


def _likeness(one: Counter[str], other: Counter[str]) -> float:
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def shared_lines(one: Tokens, other: Tokens) -> float:
    """Say how alike two files are, from 0 to 1."""
    return _likeness(*(Counter(filter(None, (line.strip(_SPACE) for line in it.lines))) for it in (one, other)))


def still_at(old: Tokens, quote: Quote, new: Tokens) -> int | None:
    """Return where the new text has a quote's lines, unchanged but for a suppression, if none of their copies went."""
    lines = old.lines_of(quote)
    wanted = Tokens("".join(old.lines[lines.start : lines.stop])).bare
    before, after = (it.bare.split(wanted) for it in (old, new)) if wanted.strip("\n\0") else ([], [])
    if len(after) < max(len(before), 2):
        return None
    step = len(lines)
    starts = [[*accumulate(part.count("\n") + step for part in it[:-1])] for it in (before, after)]
    return starts[1][min(bisect_left(starts[0], lines.stop), len(starts[1]) - 1)] - step + 1


class FileDiff:
    """From one text of a file to another. `blocks` is the diff of their lines, if that is known already."""

    def __init__(self, old: Tokens, new: Tokens, blocks: list[list[int]] | None = None) -> None:
        self.old, self.new = old, new
        self.blocks = diff.blocks(old.lines, new.lines) if blocks is None else blocks
        # A minified file has all its quotes on one line, so what depends only on the lines is worked out once.
        self._moved, self._paired = cache(self._move), cache(self._pair)
        self._kept = {i + n: j + n for i, j, length in self.blocks for n in range(length)}

    @cached_property
    def _origin(self) -> dict[int, int]:
        return {after: before for before, after in self._kept.items()}

    @cached_property
    def _aligned(self) -> tuple[dict[int, int], dict[int, int]]:
        """As `_kept` and `_origin`, with the lines between them that were only reformatted."""
        pairs = dict(self._kept)
        for (i, j), (m, n) in pairwise([(-1, -1), *self._kept.items(), (len(self.old.lines), len(self.new.lines))]):
            if m - i > 1 and n - j > 1:
                old, new = ([*map(_normalised, it)] for it in (self.old.lines[i + 1 : m], self.new.lines[j + 1 : n]))
                pairs.update((i + 1 + a, j + 1 + b) for a, b in diff.common(old, new).items())
        return pairs, {after: before for before, after in pairs.items()}

    def follow(self, quote: Quote) -> Quote | None:
        """Return the quote in the new text, edited or not. None if that code is no longer in this file."""
        return self._untouched(quote) or self._displaced(quote) or self._edited(quote)

    def recognise(self, quote: Quote) -> Quote | None:
        """Return the quote only if it lies unedited in its place. The same code elsewhere is another matter."""
        found = self._untouched(quote) or self._edited(quote)
        return found if found and found.code == quote.code else None

    def beginning(self, quote: Quote) -> int | None:
        """Return the offset at which the quote began, if that line is unchanged."""
        line = self._kept.get(quote.line - 1)
        return None if line is None else self.new.starts[line] + quote.start - self.old.starts[quote.line - 1]

    def arrivals(self, source: Tokens, quote: Quote) -> list[Quote]:
        """Return where this change brings in a quote from another file."""
        tokens = source.at(source.tokens_in(quote.start, quote.end))
        if _words(tokens).total() >= _DISTINCTIVE:
            return [self.new.spanning(at, len(tokens)) for at in _changed(self.new, tokens, self._origin)]
        lines, inside = source.tokens_on(source.lines_of(quote)), source.tokens_in(quote.start, quote.end)
        found = _changed(self.new, source.at(lines), self._origin) if _words(tokens).total() > 1 else []
        return [self.new.spanning(at + inside.start - lines.start, len(inside)) for at in found]

    def _untouched(self, quote: Quote) -> Quote | None:
        if not _intact(self.old.lines_of(quote), self._kept) or (start := self.beginning(quote)) is None:
            return None
        return Quote(start, start + quote.end - quote.start, self._kept[quote.line - 1] + 1, quote.code)

    def _displaced(self, quote: Quote) -> Quote | None:
        """Find the same tokens, moved or reformatted. Copies are told apart by their lines, and then by their order."""
        inside = self.old.tokens_in(quote.start, quote.end)
        for stretch, alone in ((self.old.tokens_on(self.old.lines_of(quote)), False), (inside, True)) if inside else ():
            if (at := self._moved(stretch, alone)) is not None:
                return self._same(quote, at + inside.start - stretch.start, len(inside))
        return None

    def _move(self, stretch: range, alone: bool) -> int | None:
        """Return where these tokens lie now. With `alone`, no copy of them may have changed too."""
        old, tokens = self.old, self.old.at(stretch)
        words = _words(tokens).total()
        # One word on a line of its own, before a comma, is an entry of a list, and lists get sorted.
        entry = words == 1 and not alone and old.lines[old.spanning(stretch.start, 1).line - 1].rstrip().endswith(",")
        if words < _DISTINCTIVE and not ((words > 1 or entry) and len(old.find(tokens)) == 1):
            return None
        before, after = _changed(old, tokens, self._kept), _changed(self.new, tokens, self._origin)
        fits = len(before) == len(after) and (not alone or len(before) == 1)
        return after[before.index(stretch.start)] if fits else None

    def _same(self, quote: Quote, first: int, count: int) -> Quote:
        """The tokens are equal. A quote may begin or end inside one, which must not pass for an edit."""
        return self.new.spanning(first, count)._replace(code=quote.code)

    def _successor(self, lines: range) -> range | None:
        """Look between the lines that were at most reformatted, and then past them, as when statements swap places."""
        reformatted = self._aligned[1]
        for forth, back in (self._aligned, (self._kept, self._origin)):
            found = _counterpart(self.old, self.new, forth, lines)
            if found and not all(line in reformatted and reformatted[line] not in lines for line in found):
                # A deleted line must not take over what its neighbour became.
                before = _counterpart(self.new, self.old, back, found)
                if before and before.start < lines.stop and lines.start < before.stop:
                    return found
        return None

    def _pair(self, lines: range) -> tuple[range, dict[int, int], list[int]]:
        """Return the tokens that replaced those of these lines, the place of each that was kept, and those in order."""
        if not (found := self._successor(lines)):
            return range(0), {}, []
        ours, theirs = self.old.tokens_on(lines), self.new.tokens_on(found)
        pairs = {ours[i]: theirs[j] for i, j in diff.common(self.old.at(ours), self.new.at(theirs)).items()}
        return theirs, pairs, list(pairs)

    def _edited(self, quote: Quote) -> Quote | None:
        """Find the lines that took the place of the quote's, and then its tokens among theirs."""
        old, new = self.old, self.new
        lines, inside = old.lines_of(quote), old.tokens_in(quote.start, quote.end)
        if not inside:
            return None
        theirs, pairs, order = self._paired(lines)
        if not (kept := [at for at in inside if at in pairs]):
            return None
        # What replaced the quote's first or last tokens belongs to it.
        above, below = bisect_left(order, inside.start), bisect_left(order, inside.stop)
        floor = pairs[order[above - 1]] + 1 if above else theirs.start
        ceiling = pairs[order[below]] if below < len(order) else theirs.stop
        first = max(pairs[kept[0]] - (kept[0] - inside.start), floor)
        result = range(first, min(pairs[kept[-1]] + (inside.stop - kept[-1]), ceiling))
        if new.at(result) == old.at(inside):
            return self._same(quote, first, len(result))
        words = _words(old.at(inside))
        whole = _words(old.tokens[at] for at in kept) == words  # only added to
        if not (words and whole) and _likeness(words, _words(new.at(result))) < _ALIKE:
            return None
        return new.spanning(first, len(result))


def _intact(lines: range, kept: dict[int, int]) -> bool:
    """Tell whether these lines are unchanged, with none put between them."""
    return all(line in kept for line in lines) and kept[lines[-1]] - kept[lines[0]] == len(lines) - 1


def _changed(text: Tokens, tokens: list[str], kept: dict[int, int]) -> list[int]:
    """Return the positions at which these tokens occur on changed lines."""
    return [at for at in text.find(tokens) if not _intact(text.lines_of(text.spanning(at, len(tokens))), kept)]


def _counterpart(own: Tokens, other: Tokens, kept: dict[int, int], lines: range) -> range | None:
    """Return the lines of `other` that are most like these, between the unchanged lines around them."""
    first, last = kept.get(lines[0]), kept.get(lines[-1])

    def anchor(candidates: range) -> int | None:
        # A diff pairs blank lines and lone brackets by chance.
        return next((line for line in candidates if line in kept and _WORD.search(own.lines[line])), None)

    above, below = anchor(range(lines.start - 1, -1, -1)), anchor(range(lines.stop, len(own.lines)))
    top, low = (0, 0) if above is None else (above + 1, kept[above] + 1)
    bottom, high = (len(own.lines), len(other.lines)) if below is None else (below, kept[below])
    if first is not None and last is not None:
        return range(first, last + 1)
    expected = low + (lines.start - top) * (high - low) // (bottom - top)
    reach = max(2000 // len(lines) // 4, 5)
    starts = range(max(low, expected - reach), min(high, expected + reach)) if first is None else [first]
    wanted, best, most = _words(own.at(own.tokens_on(lines))), None, (0.0, 0)
    for start in starts:
        missing, shared, total = wanted.copy(), 0, wanted.total()
        for line in range(start, min(high, start + 2 * len(lines) + min(wanted.total(), 20))):
            for word in _WORD.findall(other.lines[line]):
                shared, total = shared + (missing[word] > 0), total + 1
                missing[word] -= 1
            if not shared and first is None:
                break
            # Either all of these lines' words are there, as after an insertion, or the lines are alike on the whole.
            fits = 2 * shared >= _ALIKE * total or shared == wanted.total() > 1
            if fits and (score := (2 * shared / (total or 1), -abs(start - expected))) > most:
                best, most = range(start, line + 1), score
    return best
