"""A pytest plugin that takes over the running of the tests.

They run once, to learn in which of them each mutant would have done something else. Then, for each mutant, a forked
process runs those tests until one fails.
"""

import gc
import os
import resource
import shutil
import signal
import sys
from collections import defaultdict
from importlib import import_module
from itertools import accumulate
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation import mutants

TIME_LIMIT = "(a time limit)"
_WAIT_SECONDS = 300


class Hunt:
    """`budgets` maps the number of a mutant to the seconds of tests to spend on it."""

    def __init__(self, found, budgets, scratch, report):
        self.mutants, self.budgets, self.scratch, self.report = found, budgets, scratch, report
        self.switch, self.caches, self.finished, self.steady = mutants.Switch(), [], False, {}
        self.seconds, self.witnesses, self.kills = {}, defaultdict(list), defaultdict(int)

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
        gc.freeze()
        for item in session.items:
            self.switch.differed, began = set(), _spent()
            if not self.passes(item):
                _note(f"left out, since it fails without any mutant: {item.nodeid}")
                continue
            self.seconds[item] = _spent() - began
            for number in self.switch.differed:
                self.witnesses[number].append(item)
        _note(f"{len(self.seconds)} tests take {sum(self.seconds.values()):.0f} s; {len(self.budgets)} mutants to try")
        gc.freeze()
        for number in self.budgets:
            self.report(self.mutants[number], self.killer(number))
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
            (item for item in self.witnesses[number] if self.steady.get(item, True)),
            key=lambda item: self.seconds[item] * rarity[item] / (1 + 10 * self.kills[function, item]),
        )

    def killer(self, number):
        """Name a test that the mutant fails."""
        items = self.likeliest(number)
        spent = accumulate(self.seconds[item] for item in items)
        items = [item for item, total in zip(items, spent, strict=True) if total < self.budgets[number]] or items[:1]
        item, hung = self.first_failure(number, items)
        if item is None:
            return None
        if item not in self.steady:  # a test that fails whenever it runs again would seem to kill everything
            self.steady[item] = self.first_failure(None, [item])[0] is None
        if not self.steady[item]:
            _note(f"left out, since it fails when it runs again: {item.nodeid}")
            return self.killer(number)
        self.kills[self.mutants[number].function, item] += 1
        return TIME_LIMIT if hung else item.nodeid

    def first_failure(self, number, items):
        if not items:
            return None, False
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self.switch.active = number
                for item in items:
                    # A mutant may loop for ever. CPU time, so that a busy machine kills none.
                    signal.setitimer(signal.ITIMER_PROF, 2 + 5 * self.seconds[item])
                    signal.alarm(_WAIT_SECONDS)
                    if not self.passes(item):
                        break
                    os.write(writer, b".")
            finally:
                os._exit(0)
        os.close(writer)
        hung = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        os.set_blocking(reader, False)  # a process that a test started may still hold the other end
        with open(reader, "rb") as pipe:
            passed = len(pipe.read() or b"")
        return (items[passed], hung) if passed < len(items) else (None, False)


def _spent():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _note(text):
    print(text, file=sys.__stderr__, flush=True)


def _caches():
    """List the caches through which one test could hide a mutant from the next."""
    paths = list(Path("ledger/core").rglob("[a-z]*.py"))
    modules = [import_module(".".join(path.with_suffix("").parts)) for path in paths]
    values = [value for module in modules for value in vars(module).values() if not isinstance(value, type)]
    tables = [value.clear for value in values if hasattr(value, "__missing__")]
    return tables + [value.cache_clear for value in values if hasattr(value, "cache_clear")]
