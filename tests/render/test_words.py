from types import SimpleNamespace

from ledger.core.format import trial
from ledger.render import words


def said(**given):
    counts = {"fixed": [], "broken": [], "still_failing": [], "unstable": [], "still_passing": 0} | given
    return list(words.tests(SimpleNamespace(tests=trial.Tests(**counts), test_edits=[], suite=None, culprit=None)))


def test_passing_tests_are_counted_only_where_a_test_was_seen():
    assert said() == []
    assert said(fixed=["a"]) == ["Failed before and pass now: a"]
    assert said(still_passing=3) == ["Other tests that pass: 3"]
