"""A budget across runs that go on at once. Each task stands in for a run that spends all it may."""

import time
from types import SimpleNamespace

import pytest

from ledger.core.format.receipt import Failure
from ledger.runs.series import Series


def result(cost, failure=None):
    return SimpleNamespace(
        run="r", cost=cost, published=None, receipt=SimpleNamespace(failure=failure, not_established=[])
    )


def run(series, *tasks):
    return list(series.run(tasks, lambda it: it, pass_signals=False))


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_the_runs_together_may_not_spend_more_than_the_budget(jobs):
    series = Series(jobs, 1.0)
    tasks = [lambda most: result(0.05), *[lambda most: time.sleep(0.05) or result(most)] * 5]
    assert len(run(series, *tasks)) < 6
    assert series.spent == pytest.approx(1.0) and "--max-cost" in series.stopped


def test_a_run_that_was_stopped_may_have_spent_anything():
    timed_out = result(None, Failure(code="agent.timeout", party="agent", message="Stopped."))
    assert len(run(Series(1, 1.0), lambda most: timed_out, lambda most: result(0.1))) == 1
    assert len(run(Series(1), lambda most: timed_out, lambda most: result(0.1))) == 2
