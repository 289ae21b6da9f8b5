"""The lines that a pull request adds and removes, read from its prior's diff.

No record names a pull request, and a rebase changes its commits. So two pushes are told to be one by these lines.
"""

import re

# By path: the changed lines, each as its sign and its stripped text. A move to that path counts as a line.
Changes = dict[str, set[str]]

_FILE = re.compile(r"^diff --git .*\n", re.MULTILINE)
_NAME = re.compile(r'^(?:--- "?a/|\+\+\+ "?b/|rename to "?)(.+?)"?\t?$', re.MULTILINE)
_WORD = re.compile(r"\w")


def of(diff: str) -> Changes:
    found = {}
    for part in _FILE.split(diff)[1:]:
        header, _, hunks = part.partition("\n@@")
        lines = {line[0] + line[1:].strip() for line in hunks.split("\n")[1:] if line.startswith(("+", "-"))}
        lines.update(line for line in header.split("\n") if line.startswith("rename from "))
        if names := _NAME.findall(header):
            found[names[-1].replace('\\"', '"')] = telling(lines)
    return found


def telling(lines: set[str]) -> set[str]:
    """Leave out blank lines and lone brackets, which any two changes share, unless there is nothing else."""
    return set(filter(_WORD.search, lines)) or lines


def adds(changes: Changes, path: str, text: str) -> bool:
    return not changes.get(path, set()).isdisjoint(telling({f"+{line.strip()}" for line in text.split("\n")}))


def continues(later: Changes, earlier: Changes, path: str) -> bool:
    """Tell whether two changes remove one same line, or share half of the smaller change to a file.

    If `earlier` left that file alone, any file will do.
    """
    if any(line[0] == "-" for it in earlier.keys() & later.keys() for line in earlier[it] & later[it]):
        return True
    pairs = ((earlier[it], later[it]) for it in ([path] if path in earlier else earlier) if it in later)
    return any(2 * len(one & other) >= max(min(len(one), len(other)), 1) for one, other in pairs)
