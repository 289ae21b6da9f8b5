"""Cutting a corpus into parts."""

import random

import pytest

from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Manifest, Settings
from ledger.core.protocols import parts

MOST = 4096


def plan(contents):
    """Return each part as its paths and its lines, having checked that the parts hold every byte once."""
    files = [CorpusFile(path=path, sha256=sha256(data), size=len(data)) for path, data in sorted(contents.items())]
    frozen = Frozen([], Settings(part_bytes=MOST), Manifest(files=files), lambda file: contents[file.path])
    found, shown = [], dict.fromkeys(contents, b"")
    for part in parts.plan(frozen):
        texts = {file.path: parts.text_of(contents[file.path], part.lines) for file in frozen.files_of(part)}
        assert sum(map(len, texts.values())) <= MOST or part.lines.first == part.lines.last
        shown |= {path: shown[path] + text for path, text in texts.items()}
        found.append((tuple(texts), part.lines and (part.lines.first, part.lines.last)))
    assert shown == contents
    return found


def tree(seed):
    rng = random.Random(seed)
    paths = (f"{rng.choice('abc')}/{rng.choice(['', 'x/', 'y/', 'y/z/'])}{number}.py" for number in range(80))
    return {path: b"line\n" * rng.choice([0, 5, 40, 200, 1500]) for path in paths}


def test_a_folder_that_fits_is_not_cut():
    contents = {f"{folder}/{number}.py": b"x\n" * 300 for folder in ("a", "b/c", "b/d") for number in range(4)}
    assert [{path.rpartition("/")[0] for path in paths} for paths, _ in plan(contents)] == [{"a"}, {"b/c"}, {"b/d"}]


@pytest.mark.parametrize("seed", range(5))
def test_a_file_that_grows_moves_no_other_part(seed):
    contents = tree(seed)
    before = plan(contents)
    for path in random.Random(seed).sample(sorted(contents), 4):
        after = plan(contents | {path: contents[path] + b"more\n" * 700})
        assert {part for part in before if path not in part[0]} <= set(after)


@pytest.mark.parametrize("data", [b"0123456789\n" * 1000, b"a\r\n" * 5000 + b"end", b"a\n" + b"x" * 9000 + b"\nb\n"])
def test_an_oversized_file_is_cut_by_lines(data):
    found = plan({"a.py": b"small\n", "big.py": data, "c.py": b""})
    pieces = [lines for paths, lines in found if paths == ("big.py",)]
    assert len(pieces) > 2 and (pieces[0][0], pieces[-1][1]) == (1, parts.count_lines(data))
