"""Mutation testing of `ledger/audit` and `ledger/contract`: `make mutants`, or `make mutants ARGS=audit/keys.py`.

A temporary copy of the tree gets every mutant behind a switch. The tests run once, to learn in which of them each
mutant would have done something else. Then, for each mutant, a forked process runs those tests until one fails.
The status is 1 if a mutant survives that `equivalents.txt` does not explain, or if a line there explains none.
"""

import argparse
import builtins
import gc
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation import mutants

ROOT = Path(__file__).resolve().parents[2]
# These two only word the messages.
LEFT_OUT = ("contract/hints.py", "contract/wording.py")
TESTS = (
    "tests/contract",
    "tests/keys/test_tokens.py",
    "tests/trials/test_trial_reviews.py",
    "tests/trials/test_trial_rules.py",
    "tests/verifying/test_checks.py",
    "tests/verifying/test_threat_model.py",
    "tests/verifying/test_trial_checks.py",
)


class Hunt:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, found, scratch):
        self.mutants, self.scratch, self.switch = found, scratch, mutants.Switch()
        self.survivors, self.timeouts, self.finished = [], 0, False
        self.seconds, self.witnesses, self.kills = {}, defaultdict(list), defaultdict(int)

    def passes(self, item):
        for cache in self.caches:
            cache.cache_clear()
        return not any(report.failed for report in runtestprotocol(item, log=False))

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("The tests cannot be collected.")
        assert Path(sys.modules["ledger"].__file__).is_relative_to(Path.cwd()), "this is not the copy"
        self.caches = _caches()
        for item in session.items:
            self.switch.differed, began = set(), time.monotonic()
            if not self.passes(item):
                pytest.exit(f"{item.nodeid} fails without any mutant.")
            self.seconds[item] = time.monotonic() - began
            for number in self.switch.differed:
                self.witnesses[number].append(item)
            self.sweep()
            if len(sys.modules) != self.modules:
                self.caches = _caches()
            self.modules = len(sys.modules)
        gc.freeze()
        for number, mutant in enumerate(self.mutants):
            if not self.killed(number, mutant.name.partition(":")[0]):
                self.survivors.append(mutant)
            if number % 200 == 199:
                print(f"{number + 1} of {len(self.mutants)}", file=sys.stderr, flush=True)
        self.finished = True
        return True

    modules = 0

    def sweep(self):
        for path in self.scratch.glob("*"):
            path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)

    def killed(self, number, function):
        """Try quick tests first, and those that have killed in the same function."""
        items = sorted(
            self.witnesses[number], key=lambda item: self.seconds[item] / (1 + 20 * self.kills[function, item])
        )
        if not items:
            return False
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self.switch.active = number
                for index, item in enumerate(items):
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(int(5 + 10 * self.seconds[item]))  # a mutant may loop for ever
                    if not self.passes(item):
                        os.write(writer, str(index).encode())
                        break
            finally:
                os._exit(0)
        os.close(writer)
        hung = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        with open(reader) as pipe:
            killer = pipe.read()
        self.sweep()
        if killer:
            self.kills[function, items[int(killer)]] += 1
        self.timeouts += hung
        return hung or bool(killer)


def _caches():
    modules = [module for name, module in sys.modules.items() if name.startswith(("ledger.audit", "ledger.contract"))]
    return [value for module in modules for value in vars(module).values() if hasattr(value, "cache_clear")]


def equivalents():
    """Read patterns of mutants' names. Each group follows a comment that gives its reason."""
    lines = (ROOT / "tests/mutation/equivalents.txt").read_text().splitlines()
    return [line.replace("[", "[[]") for line in lines if line and not line.startswith("#")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["audit/", "contract/"], help="beginnings of paths below ledger/")
    only, found, known = tuple(parser.parse_args().only), [], equivalents()
    with tempfile.TemporaryDirectory(prefix="ledger-mutants-") as temporary:
        copy, scratch = Path(temporary, "tree").resolve(), Path(temporary, "scratch")
        for name in ("docs", "ledger", "schemas", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for path in sorted((copy / "ledger").rglob("*.py")):
            if (name := path.relative_to(copy / "ledger").as_posix()).startswith(only) and name not in LEFT_OUT:
                path.write_text(mutants.rewrite(name, path.read_text(), found))
        hunt = Hunt(found, scratch)
        setattr(builtins, mutants.SWITCH, hunt.switch)
        os.chdir(copy)
        sys.path[:] = [str(copy), *(entry for entry in sys.path if Path(entry).resolve() != ROOT)]
        del sys.modules["tests"]
        options = ["-qq", "--tb=no", "--assert=plain", "--capture=sys", "-m", "not slow", f"--basetemp={scratch}"]
        pytest.main([*options, "-p", "no:cacheprovider", *TESTS], plugins=[hunt])
        os.chdir(ROOT)
    if not (hunt.finished and found):
        return 2
    unexplained = [item for item in hunt.survivors if not any(fnmatchcase(item.name, line) for line in known)]
    stale = [line for line in known if not any(fnmatchcase(item.name, line) for item in hunt.survivors)]
    stale = [line for line in stale if line.startswith(only)]
    for item in unexplained:
        print(f"survived, line {item.line}: {item.name}")
    for line in stale:
        print(f"explains no survivor: {line}")
    print(
        f"{len(found)} mutants: {len(found) - len(hunt.survivors)} killed ({hunt.timeouts} by a time limit), "
        f"{len(hunt.survivors) - len(unexplained)} explained, {len(unexplained)} unexplained"
    )
    return 1 if unexplained or stale else 0


if __name__ == "__main__":
    sys.exit(main())
