"""A retest repeats a trial that demonstrated its finding, on the same prior or a later version of it."""

import pytest

from ledger.core.format import base, layout
from ledger.core.verify import trials
from tests.core.verify.books import NOWHERE, Book
from tests.core.verify.test_trial_checks import MISMATCH, OTHER_RUN, cut_short, forge


def recomputed(book):
    return book.audit().runs[book.fields(book.last("start"))["run"]].closings[0].recomputed


def refusal(book):
    """Return what is said against the last start."""
    return " ".join(item.message for item in book.verify().problems if item.path == book.last("start"))


def edit_trial(book, type, edit):
    """Sign the start or the receipt of the repeated trial again."""
    fields = book.fields(path := book.all(type)[1])
    edit(fields)
    book.relink(path, fields)
    return book


@pytest.mark.parametrize("recipe", ["retest", "later_retest"])
def test_an_honest_retest(recipe):
    assert (Book(recipe).codes(), recomputed(Book(recipe))) == (set(), True)


@pytest.mark.parametrize("type", ["genesis", "receipt"])
def test_it_repeats_a_trial(type):
    book = Book("retest")
    assert forge(book, "start", {"trial.retest": book.id(book.all(type)[0])}).codes() == MISMATCH


@pytest.mark.parametrize("changes", [{"result": "no_effect"}, {"run": OTHER_RUN}, {"finding": "F2"}])
def test_that_trial_demonstrated_this_finding(changes):
    book = edit_trial(Book("retest"), "receipt", lambda fields: fields["trial"].update(changes))
    assert "does not repeat a trial" in refusal(book)


def test_a_trial_that_is_missing_is_reported_as_that():
    book = forge(Book("retest"), "start", {"trial.retest": NOWHERE})
    assert (book.codes(), recomputed(book)) == ({"link.dangling"}, False)


@pytest.mark.parametrize(
    ("type", "edit"),
    [
        ("receipt", lambda fields: fields.update(format=base.FORMAT + 1)),
        ("receipt", lambda fields: fields["trial"]["steps"][0].update(exit_code=0)),
        ("start", lambda fields: fields.update(format=base.FORMAT + 1)),
        ("start", lambda fields: fields.update(trial=None)),
        ("start", lambda fields: fields["trial"].update(subject=NOWHERE)),
    ],
)
def test_it_is_not_recomputed_or_blamed_if_that_trial_was_not_recomputed(type, edit):
    book = edit_trial(Book("retest"), type, edit)
    assert (recomputed(book), refusal(book)) == (False, "")


def test_a_retest_is_not_repeated(monkeypatch):
    """A long chain of them would otherwise exhaust the stack."""
    book = edit_trial(Book("retest"), "start", lambda fields: fields["trial"].update(retest=NOWHERE))
    opened = []
    monkeypatch.setattr(trials, "open_trial", lambda *given, real=trials.open_trial: opened.append(1) or real(*given))
    assert (recomputed(book), len(opened)) == (False, 2)


@pytest.mark.parametrize("changes", [{"unwrapped": ["fence"]}, {"by": "ci"}])
def test_the_repeated_receipt_itself_must_follow_and_count(changes):
    book = Book("retest")
    honest = book.all("receipt")[1]
    other = book.resign(honest, keep=True, **changes)
    book.made.insert(0, book.made.pop())  # so that it is not signed again
    book.change_keys(parents=[book.ledger], removed={"ci": []})
    assert recomputed(book)
    assert not recomputed(forge(book, "start", {"trial.retest": book.id(other)}))


def test_a_trial_whose_events_are_withdrawn_is_no_ground_for_a_retest():
    book = Book("relayed_retest")
    assert recomputed(book)
    book.withdraw(layout.beside(book.all("receipt")[1], layout.TRACE))
    assert not recomputed(book)


def test_only_a_retest_takes_another_prior():
    assert "Its prior is not" in refusal(forge(Book("later_retest"), "start", {"trial.retest": None}))


@pytest.mark.parametrize(
    ("first", "second", "refused"),
    [
        ({}, {"predecessors": []}, True),
        ({}, {"predecessors": [NOWHERE]}, False),
        ({"base": "1" * 40}, {"predecessors": []}, False),
        ({"base": "1" * 40}, {"predecessors": [], "name": "another"}, True),
    ],
)
def test_its_prior_is_a_later_version(first, second, refused):
    book = Book("later_retest")
    for number, changes in enumerate((first, second)):
        book.relink(path := book.all("prior")[number], book.fields(path) | changes)
    assert ("Its prior is not" in refusal(book)) == refused


@pytest.mark.parametrize(("number", "first"), [(0, {}), (1, {}), (1, {"base": "1" * 40})])
def test_a_prior_that_is_missing_is_reported_as_that(number, first):
    book = Book("later_retest")
    book.relink(path := book.all("prior")[0], book.fields(path) | first)
    book.delete(book.all("prior")[number])
    assert ("trial.mismatch" in book.codes(), recomputed(book)) == (False, False)


def test_a_trial_on_a_prior_that_is_not_counted_is_not_recomputed():
    book = Book("later_retest")
    removed = book.id(book.resign(book.last("prior"), by="ci", keep=True))
    book.made.insert(0, book.made.pop())
    for type in ("start", "receipt"):
        forge(book, type, {"prior_sha256": removed})
    book.change_keys(removed={"ci": []})
    assert not recomputed(book)


def test_a_retest_whose_own_manifest_is_withdrawn_is_not_recomputed():
    book = Book("later_retest")
    book.withdraw(layout.beside(book.last("prior"), layout.MANIFEST))
    assert (book.codes(), recomputed(book)) == ({"evidence.withdrawn"}, False)


def test_a_trial_cannot_name_an_older_protocol_than_its_release_recorded():
    assert "not of the version" in refusal(forge(cut_short(Book("trial")), "start", {"trial.rules": 1}))
