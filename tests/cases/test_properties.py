"""Seeded, generated edits, with git's own diff as the judge of which lines are unchanged."""

import random
from itertools import pairwise, permutations

import pytest

from ledger.cases import diff
from ledger.cases.quotes import Tokens
from tests.cases.worlds import World, git_says

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 150))]
# Few names, so that many lines are alike or identical.
NAMES = ("data", "path", "item", "reply")
SHAPES = ("{} = eval({})", "assert {}.ok", "return {}", "run({}, shell=True)", "{}.close()", "pass", "log({}, {})")


def statement(rng):
    return "    " * rng.randint(1, 2) + rng.choice(SHAPES).format(*rng.choices(NAMES, k=2))


def function(rng):
    return [f"def f{rng.randrange(999)}({rng.choice(NAMES)}):", *(statement(rng) for _ in range(rng.randint(1, 6))), ""]


def edit(rng, lines):
    lines = list(lines)
    for _ in range(rng.randint(1, 4)):
        at, size = rng.randrange(len(lines) + 1), rng.randint(1, 6)
        block = lines[at : at + size]
        match rng.choice(["insert", "function", "delete", "rewrite", "indent", "copy", "move"]):
            case "insert":
                lines[at:at] = [statement(rng) for _ in range(size)]
            case "function":
                lines[at:at] = function(rng)
            case "delete":
                del lines[at : at + size]
            case "rewrite":
                lines[at : at + size] = [line.replace(*rng.sample(NAMES, 2)) for line in block]
            case "indent":
                lines[at : at + size] = [f"    {line}".rstrip() for line in block]
            case "copy":
                lines[(to := rng.randrange(len(lines) + 1)) : to] = block
            case "move":
                del lines[at : at + size]
                lines[(to := rng.randrange(len(lines) + 1)) : to] = block
    return lines


def start(rng):
    return [line for _ in range(12) for line in function(rng)]


def joined(lines):
    return "".join(f"{line}\n" for line in lines)


def scan(world, version):
    """Report as a scanner would, with two rules on some lines. Return the ids by line, rule and column."""
    text, found = world.texts[version.files["a.py"]], {}
    for number, line in enumerate(text.lines):
        for rule, word in (("eval", "eval("), ("assert", "assert"), ("shell", "shell=True"), ("run", "run(")):
            if (column := line.find(word)) >= 0:
                end = len(line) if word.endswith("(") else column + len(word)
                found[number + 1, rule] = ("a.py", (text.starts[number] + column, text.starts[number] + end), rule)
    return dict(zip(found, world.report(version, *found.values()), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_finding_on_an_unchanged_line_keeps_its_case_and_one_run_never_has_a_case_twice(seed, tmp_path):
    rng, world, history = random.Random(seed), World(), []
    lines = start(rng)
    for _ in range(8):
        history.append((joined(lines), scan(world, world.version({"a.py": joined(lines)}))))
        lines = edit(rng, lines)
    cases, compared = world.cases().by_id, 0
    for (old, before), (new, after) in pairwise(history):
        kept = git_says(tmp_path, old, new)
        ours = diff.common(Tokens(old).lines, Tokens(new).lines)
        assert old == new or {i + 1: j + 1 for i, j in ours.items()} == kept
        for (line, rule), id in before.items():
            if line in kept:
                compared += 1
                assert cases[after[kept[line], rule]] is cases[id]
        assert len({cases[id] for id in after.values()}) == len(after)
    assert compared > 20


@pytest.mark.parametrize("seed", SEEDS[:4] + SEEDS[12:60])
def test_the_cases_do_not_depend_on_the_order_of_merged_branches(seed):
    rng, world = random.Random(seed), World()
    parts = [[f"{line}  # {own}" if line else "" for line in start(rng)[:25]] for own in range(3)]
    changed = [edit(rng, part) for part in parts]
    scan(world, base := world.version({"a.py": "".join(map(joined, parts))}))
    branches = []
    for own in range(3):
        text = "".join(joined((changed if at == own else parts)[at]) for at in range(3))
        branches.append(world.version({"a.py": text}, base))
        scan(world, branches[-1])
    scan(world, merged := world.version({"a.py": "".join(map(joined, changed))}, *branches))
    expected = world.partition()
    for order in permutations(branches):
        merged.parents = order
        assert world.partition(versions=[base, *order, merged]) == expected
