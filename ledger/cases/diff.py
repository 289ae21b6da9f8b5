"""Which items two sequences have in common: Myers' algorithm, with ties settled as `git diff` settles them.

Where lines repeat, several diffs are equally short, and people take git's for what happened. `difflib` chooses another,
and a reader's own git would make the cases depend on its version and its settings.
"""

from collections import Counter
from collections.abc import Sequence

# Beyond this many edits, a good cut is taken for the best one, which keeps the time near linear.
_EDITS = 256


def common(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Map the position of each unchanged item in `old` to its position in `new`, in order."""
    head, old_end, _, new_end = _trimmed(old, new, 0, len(old), 0, len(new))
    ours, theirs = _worth_comparing(old, new, head, old_end), _worth_comparing(new, old, head, new_end)
    removed = [head <= at < old_end for at in range(len(old))]
    added = [head <= at < new_end for at in range(len(new))]
    for i, j in _myers([old[at] for at in ours], [new[at] for at in theirs]):
        removed[ours[i]] = added[theirs[j]] = False
    _slide(old, removed, added)
    _slide(new, added, removed)
    return dict(zip(_unchanged(removed), _unchanged(added), strict=True))


def blocks(old: Sequence[str], new: Sequence[str]) -> list[list[int]]:
    """The same in short: for each stretch of unchanged items, where it starts in `old` and in `new`, and its length."""
    found: list[list[int]] = []
    for i, j in common(old, new).items():
        if found and i - found[-1][0] == j - found[-1][1] == found[-1][2]:
            found[-1][2] += 1
        else:
            found.append([i, j, 1])
    return found


def _unchanged(changed: list[bool]) -> list[int]:
    return [at for at, flag in enumerate(changed) if not flag]


def _trimmed(a: Sequence[str], b: Sequence[str], i: int, m: int, j: int, n: int) -> tuple[int, int, int, int]:
    """Narrow `a[i:m]` and `b[j:n]` by what they share at both ends."""
    while i < m and j < n and a[i] == b[j]:
        i, j = i + 1, j + 1
    while i < m and j < n and a[m - 1] == b[n - 1]:
        m, n = m - 1, n - 1
    return i, m, j, n


def _worth_comparing(own: Sequence[str], other: Sequence[str], start: int, end: int) -> list[int]:
    """Leave out what the other side lacks, and a very frequent item, such as a blank line, in the midst of that."""
    counts, often = Counter(other), min(1 << (len(own).bit_length() + 1) // 2, 1024)
    found = [counts[item] for item in own[start:end]]

    def around(at: int, step: int) -> tuple[int, int]:
        absent, frequent = 0, 1
        for near in range(at + step, min(max(at + 101 * step, -1), len(found)), step):
            if 0 < found[near] < often:
                break
            absent, frequent = absent + (not found[near]), frequent + bool(found[near])
        return absent, frequent

    def stranded(at: int) -> bool:
        (above, many_above), (below, many_below) = around(at, -1), around(at, 1)
        return bool(above and below) and 3 * (many_above + many_below) < above + below

    return [start + at for at, count in enumerate(found) if count and (count < often or not stranded(at))]


def _myers(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    todo = [(0, len(a), 0, len(b))]
    while todo:
        box = todo.pop()
        i, m, j, n = _trimmed(a, b, *box)
        pairs += zip(range(box[0], i), range(box[2], j), strict=True)
        pairs += zip(range(m, box[1]), range(n, box[3]), strict=True)
        if i < m and j < n:
            x, y = _middle(a, b, i, m, j, n)
            todo += [(i, x, j, y), (x, m, y, n)]
    return pairs


def _middle(a: list[str], b: list[str], i: int, m: int, j: int, n: int) -> tuple[int, int]:
    """Search from both ends, and return where the searches meet. Each keeps its furthest x on the diagonal x - y."""
    ahead, behind = {i - j: i}, {m - n: m}
    odd = (i - j - m + n) % 2

    def diagonals(centre: int, edits: int) -> range:
        first = min(centre + edits, m - j - (centre + edits - m + j) % 2)
        return range(first, max(centre - edits, i - n) - 1, -2)

    # These loops are most of the time that a minified file costs, so they call neither `min` nor `max`.
    for edits in range(1, _EDITS + 1):
        for k in diagonals(i - j, edits):
            x, other = ahead.get(k - 1, -2) + 1, ahead.get(k + 1, -1)
            x = x if x > other else other
            while x < m and x - k < n and a[x] == b[x - k]:
                x += 1
            ahead[k] = x
            if odd and k in behind and behind[k] <= x:
                return x, x - k
        for k in diagonals(m - n, edits):
            x, other = behind.get(k - 1, m + 1), behind.get(k + 1, m + 2) - 1
            x = x if x < other else other
            while x > i and x - k > j and a[x - 1] == b[x - k - 1]:
                x -= 1
            behind[k] = x
            if not odd and k in ahead and x <= ahead[k]:
                return x, x - k
    return max(((min(x, m, n + k), min(x, m, n + k) - k) for k, x in ahead.items()), key=sum)


def _slide(items: Sequence[str], changed: list[bool], other: list[bool]) -> None:
    """Changes among equal items could lie higher or lower. Put it opposite a change, or where it reads best."""
    opposite, rank = set(), 0  # a place is named by the number of unchanged items before it
    for flag in other:
        if flag:
            opposite.add(rank)
        rank += not flag
    start = end = rank = 0

    def grow() -> None:
        nonlocal start, end
        while start and changed[start - 1]:
            start -= 1
        while end < len(items) and changed[end]:
            end += 1

    def up() -> bool:
        nonlocal start, end, rank
        if not start or items[start - 1] != items[end - 1]:
            return False
        start, end, rank = start - 1, end - 1, rank - 1
        changed[start], changed[end] = True, False
        grow()
        return True

    while end < len(items):
        if not changed[end]:
            end, rank = end + 1, rank + 1
            continue
        start, size = end, 0
        grow()
        highest = end
        while size != end - start:
            size = end - start
            while up():
                pass
            highest = end
            while end < len(items) and items[start] == items[end]:
                changed[start], changed[end] = False, True
                start, end, rank = start + 1, end + 1, rank + 1
                grow()
        facing = next((end - back for back in range(end - highest + 1) if rank - back in opposite), None)
        wanted = facing or _best_end(items, max(highest, end - size - 1, end - 100), end, size)
        while end > wanted:
            up()


def _best_end(lines: Sequence[str], first: int, last: int, size: int) -> int:
    best, least = first, (0, 0)
    for end in range(first, last + 1) if first < last else ():
        above, below = _cost(lines, end - size), _cost(lines, end)
        indent, penalty = above[0] + below[0], above[1] + below[1]
        if end == first or 60 * ((indent > least[0]) - (indent < least[0])) + penalty <= least[1]:
            best, least = end, (indent, penalty)
    return best


def _cost(lines: Sequence[str], at: int) -> tuple[int, int]:
    """Return the indent at a cut before line `at`, and a penalty. The weights are those of git's indent heuristic."""
    blank_above, above = _next_indent(lines, range(at - 1, -1, -1))
    blank_below, below = _next_indent(lines, range(at + 1, len(lines)))
    own = _indent(lines[at]) if at < len(lines) else -1
    blank_below, indent = (blank_below + 1, below) if own < 0 else (0, own)
    blanks = blank_above + blank_below
    penalty = (at == 0) + 21 * (at == len(lines)) - 30 * blanks + 6 * blank_below
    if 0 <= above < indent:
        penalty += 10 if blanks else -4
    elif 0 <= indent < above:
        penalty += 17 if blanks else 24 if below > indent else 23
    return indent, penalty


def _next_indent(lines: Sequence[str], positions: range) -> tuple[int, int]:
    """Count the blank lines up to the next line with text, and return that line's indent too."""
    for blanks, at in enumerate(positions[:20]):
        if (indent := _indent(lines[at])) >= 0:
            return blanks, indent
    return (20, 0) if len(positions) >= 20 else (len(positions), -1)


def _indent(line: str) -> int:
    text = line.lstrip(" \t\r\n")
    return min(len(line[: len(line) - len(text)].expandtabs()), 200) if text else -1
