"""Mutation testing of `ledger/core`: `make mutants`, `make mutants ARGS=sigsum` or `ARGS=verifier/keys.py`.

Each part is taken by itself. A temporary copy of the tree gets every mutant of the part behind a switch, and the
part's tests hunt them. The status is 1 if a mutant survives that `equivalents/PART.txt` does not explain, or if a line
there names no survivor. `build/mutants/PART.jsonl` names the test that killed each mutant.
"""

import argparse
import builtins
import json
import math
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.mutation import mutants, parts
from tests.mutation.hunt import TIME_LIMIT, Hunt
from tests.mutation.parts import ROOT

RESULTS = ROOT / "build/mutants"
BRIEF_SECONDS = 0.2  # for an explained mutant, which is expected to pass every test


def copy_tree(copy, modules):
    """Return the mutants that the copy holds."""
    found = []
    for name in ("docs", "ledger", "schemas", "tests"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    for module in modules:
        path = copy / "ledger/core" / module
        path.write_text(mutants.rewrite(module, path.read_text(), found))
    return found


def hunt_part(part, modules, arguments):
    known, log = set(parts.explained(part)), RESULTS / f"{part}.jsonl"
    RESULTS.mkdir(parents=True, exist_ok=True)
    killers = dict(map(json.loads, log.read_text().splitlines())) if arguments.again and log.exists() else {}

    def report(mutant, killer):
        killers[mutant.name] = killer
        with log.open("a") as file:
            print(json.dumps([mutant.name, killer]), file=file)
        if not killer and mutant.name not in known:
            print(f"survived, line {mutant.line}: {mutant.name}", file=sys.__stdout__, flush=True)

    with tempfile.TemporaryDirectory(prefix="ledger-mutants-") as temporary:
        copy, scratch = Path(temporary, "tree").resolve(), Path(temporary, "scratch")
        found = copy_tree(copy, modules)
        settled = {name for name, killer in killers.items() if killer or name in known}
        budgets = {
            number: BRIEF_SECONDS if mutant.name in known else arguments.seconds
            for number, mutant in enumerate(found)
            if mutant.name not in settled
        }
        hunt = Hunt(found, budgets, scratch, report)
        setattr(builtins, mutants.SWITCH, hunt.switch)
        os.chdir(copy)
        sys.path[:] = [str(copy), *(entry for entry in sys.path if Path(entry).resolve() != ROOT)]
        del sys.modules["tests"]
        options = ["-qq", "--tb=no", "--assert=plain", "--capture=sys", "-p", "no:cacheprovider"]
        selection = ["-m", "" if arguments.slow else "not slow", "-k", arguments.k]
        tests = arguments.tests or parts.TESTS[part]
        if budgets:
            pytest.main([*options, *selection, f"--basetemp={scratch}", *tests], plugins=[hunt])
        os.chdir(ROOT)
    if budgets and not hunt.finished:
        sys.exit(2)
    sys.exit(conclude(part, {mutant.name: killers[mutant.name] for mutant in found}, known, modules))


def conclude(part, killers, known, modules):
    survivors = {name for name, killer in killers.items() if not killer}
    stale = sorted(name for name in known - survivors if name.split()[0] in modules)
    for name in stale:
        print(f"names no survivor: {name}")
    print(
        f"{part}: {len(killers)} mutants, {len(killers) - len(survivors)} killed "
        f"({list(killers.values()).count(TIME_LIMIT)} by a time limit), "
        f"{len(survivors & known)} explained, {len(survivors - known)} unexplained"
    )
    return 1 if survivors - known or stale else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=list(parts.TESTS), help="parts, or paths below ledger/core")
    parser.add_argument("--seconds", type=float, default=math.inf, help="of tests for each mutant; all by default")
    parser.add_argument("--again", action="store_true", help="try only what is new, or survived with no explanation")
    parser.add_argument("--tests", nargs="+", metavar="PATH", help="use these in place of the part's own tests")
    parser.add_argument("--slow", action="store_true", help="use the slow tests too")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="select tests, as pytest does")
    arguments, statuses = parser.parse_args(), []
    for part in parts.TESTS:
        modules = [it for it in parts.modules(part) if part in arguments.only or it.startswith(tuple(arguments.only))]
        if modules:  # a process for each part, since the rewritten modules are imported once
            process = multiprocessing.get_context("fork").Process(target=hunt_part, args=(part, modules, arguments))
            process.start()
            process.join()
            statuses.append(abs(process.exitcode))
    if not statuses:
        parser.error(f"nothing in the core has that name; the parts are {', '.join(parts.TESTS)}")
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
