"""Mutation testing of `ledger/core`: `make mutants`, or `make mutants ARGS=core/verifier/keys.py`.

A temporary copy of the tree gets every mutant behind a switch. The tests run once, to learn in which of them each
mutant would have done something else. Then, for each mutant, a forked process runs those tests until one fails.
The status is 1 if a mutant survives that `equivalents.txt` does not explain, or if a line there names no mutant.
"""

import argparse
import builtins
import gc
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import defaultdict
from fnmatch import fnmatchcase
from importlib import import_module
from itertools import accumulate
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation import mutants

ROOT = Path(__file__).resolve().parents[2]
BRIEF_SECONDS = 0.5
# These two only word the messages.
LEFT_OUT = ("core/rules/hints.py", "core/rules/wording.py")
TESTS = {
    "core/verifier/": (
        "tests/core/verifier/test_tokens.py",
        "tests/core/verifier/test_batches.py",
        "tests/core/verifier/test_checks.py",
        "tests/core/verifier/test_outsiders.py",
        "tests/core/verifier/test_threat_model.py",
        "tests/core/verifier/test_trial_checks.py",
    ),
    "core/": ("tests/core/rules", "tests/core/trials/test_rules_1.py"),
}


class Hunt:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, found, known, scratch, quick, again):
        self.mutants, self.known, self.scratch, self.quick = found, known, scratch, quick
        self.switch, self.caches, self.again, self.tried = mutants.Switch(), [], again, 0
        self.survivors, self.timeouts, self.finished = [], 0, False
        self.seconds, self.witnesses, self.kills = {}, defaultdict(list), defaultdict(int)

    def explains(self, mutant):
        return any(fnmatchcase(mutant.name, line) for line in self.known)

    def passes(self, item):
        for clear in self.caches:
            clear()
        passed = not any(report.failed for report in runtestprotocol(item, log=False))
        for path in self.scratch.glob("*"):
            path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
        return passed

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("The tests cannot be collected.")
        assert Path(sys.modules["ledger"].__file__).is_relative_to(Path.cwd()), "this is not the copy"
        self.caches = _caches()
        for item in session.items:
            self.switch.differed, began = set(), time.process_time()
            if not self.passes(item):
                pytest.exit(f"{item.nodeid} fails without any mutant.")
            self.seconds[item] = time.process_time() - began
            for number in self.switch.differed:
                self.witnesses[number].append(item)
        gc.freeze()
        for number, mutant in enumerate(self.mutants):
            if self.again is not None and mutant.name not in self.again:
                continue
            self.tried += 1
            if not self.killed(number, mutant):
                self.survivors.append(mutant)
                if not self.explains(mutant):
                    print(f"survived, line {mutant.line}: {mutant.name}", file=sys.__stdout__, flush=True)
            if number % 200 == 199:
                print(f"{number + 1} of {len(self.mutants)}", file=sys.__stderr__, flush=True)
        self.finished = True
        return True

    def likeliest(self, number):
        """Put first the quick tests that take a rare path near this mutant, and those that have killed there."""
        function, rarity = self.mutants[number].function, defaultdict(lambda: len(self.seconds))
        for other in range(max(number - 40, 0), min(number + 40, len(self.mutants))):
            distance = 1 if self.mutants[other].function == function else 5
            for item in self.witnesses[other]:
                rarity[item] = min(rarity[item], distance * len(self.witnesses[other]))
        return sorted(
            self.witnesses[number],
            key=lambda item: self.seconds[item] * rarity[item] / (1 + 10 * self.kills[function, item]),
        )

    def killed(self, number, mutant):
        function, items = mutant.function, self.likeliest(number)
        if self.quick or self.explains(mutant):  # it is expected to pass them all, which can take a minute
            spent = accumulate(self.seconds[item] for item in items)
            items = [item for item, total in zip(items, spent, strict=True) if total < BRIEF_SECONDS] or items[:1]
        if not items:
            return False
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self.switch.active = number
                for index, item in enumerate(items):
                    # A mutant may loop for ever. CPU time, so that a busy machine kills none.
                    signal.setitimer(signal.ITIMER_PROF, 2 + 5 * self.seconds[item])
                    if not self.passes(item):
                        os.write(writer, str(index).encode())
                        break
            finally:
                os._exit(0)
        os.close(writer)
        hung = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        with open(reader) as pipe:
            if killer := pipe.read():
                self.kills[function, items[int(killer)]] += 1
        self.timeouts += hung
        return hung or bool(killer)


def _caches():
    """List the caches through which one test could hide a mutant from the next."""
    paths = list(Path("ledger/core").rglob("[a-z]*.py"))
    modules = [import_module(".".join(path.with_suffix("").parts)) for path in paths]
    values = [value for module in modules for value in vars(module).values() if not isinstance(value, type)]
    tables = [value.clear for value in values if hasattr(value, "__missing__")]
    return tables + [value.cache_clear for value in values if hasattr(value, "cache_clear")]


def equivalents():
    """Read patterns of mutants' names. Each group follows a comment that gives its reason."""
    lines = (ROOT / "tests/mutation/equivalents.txt").read_text().splitlines()
    return [line.replace("[", "[[]") for line in lines if line and not line.startswith("#")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["core/"], help="beginnings of paths below ledger/")
    parser.add_argument("--quick", action="store_true", help="try only the likeliest tests; more may seem to survive")
    parser.add_argument("--again", type=Path, metavar="LOG", help="try only the survivors in an earlier output")
    arguments = parser.parse_args()
    again = arguments.again and set(re.findall(r"^survived, line \d+: (.*)$", arguments.again.read_text(), re.M))
    only, found, known = tuple(arguments.only), [], equivalents()
    packages = {path.partition("/")[0] + "/" for path in only}
    with tempfile.TemporaryDirectory(prefix="ledger-mutants-") as temporary:
        copy, scratch = Path(temporary, "tree").resolve(), Path(temporary, "scratch")
        for name in ("docs", "ledger", "schemas", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for path in sorted((copy / "ledger").rglob("*.py")):
            if (name := path.relative_to(copy / "ledger").as_posix()).startswith(only) and name not in LEFT_OUT:
                path.write_text(mutants.rewrite(name, path.read_text(), found))
        hunt = Hunt(found, known, scratch, arguments.quick, again)
        setattr(builtins, mutants.SWITCH, hunt.switch)
        os.chdir(copy)
        sys.path[:] = [str(copy), *(entry for entry in sys.path if Path(entry).resolve() != ROOT)]
        del sys.modules["tests"]
        tests = [path for package, paths in TESTS.items() if package in packages for path in paths]
        options = ["-qq", "--tb=no", "--assert=plain", "--capture=sys", "-m", "not slow", f"--basetemp={scratch}"]
        pytest.main([*options, "-p", "no:cacheprovider", "-k", "not on_a_real_repository", *tests], plugins=[hunt])
        os.chdir(ROOT)
    if not (hunt.finished and hunt.tried):
        return 2
    unexplained = [item for item in hunt.survivors if not hunt.explains(item)]
    stale = [line for line in known if not any(fnmatchcase(item.name, line) for item in found)]
    stale = [line for line in stale if line.startswith(only)]
    for line in stale:
        print(f"names no mutant: {line}")
    print(
        f"{hunt.tried} mutants: {hunt.tried - len(hunt.survivors)} killed ({hunt.timeouts} by a time limit), "
        f"{len(hunt.survivors) - len(unexplained)} explained, {len(unexplained)} unexplained"
    )
    return 1 if unexplained or stale else 0


if __name__ == "__main__":
    sys.exit(main())
