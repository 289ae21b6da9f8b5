"""Which findings are shown to overlap what was known, on a simulated ledger."""

import pytest

from ledger.core.format.prior import Site
from ledger.store.reading import Reading
from ledger.views.finding import findings_of
from tests.core.verify.books import CORPUS_FILE, K1, Book
from tests.project import QUOTE, answer, finding


def new(quote, **changes):
    return finding(exact_bytes=quote, novelty="NEW", known_condition_id=None, **changes)


def survey(audit):
    findings = (it for run in Reading(audit).runs(None) for receipt in run.receipts for it in findings_of(receipt))
    return {(it.receipt.entry.sha256, it.id): it.overlaps for it in findings if it.overlaps}


@pytest.mark.parametrize(("known", "overlaps"), [("def t", 2), ("tal(", 2), ("ota", 2), ("def ", 0), ("(prices)", 0)])
def test_rediscovery_is_overlap(known, overlaps):
    book = Book("empty")
    site = Site(path="till.py", exact_bytes=known)
    prior = book.freeze(conditions=[K1.model_copy(update={"sites": [site]})])
    book.run(prior, answer(finding(exact_bytes=site.exact_bytes)))
    later = book.run(prior, answer(new("total")))
    assert len(survey(book.audit()).get((later.sha256, "F1"), [])) == overlaps


def test_only_admitted_new_findings_on_known_bytes_are_marked():
    book = Book("empty")
    sites = [Site(path="till.py", exact_bytes="def total"), Site(path="other.py", exact_bytes="return amount")]
    prior = book.freeze(conditions=[K1.model_copy(update={"sites": sites})])
    first = book.run(prior, answer(finding(), new("return amount", confidence_basis="high"), 7))
    later = answer(new(QUOTE[8:]), new("def total("), new("return amount"), finding(), new(QUOTE, evidence=[]))
    second = book.run(prior, later, created="2020-01-01T00:00:00.000Z")  # links outrank dates
    book.run(book.freeze(sealed=True))
    found = {key: [item.text for item in items] for key, items in survey(book.audit()).items()}
    assert found == {
        (second.sha256, "F1"): [f"overlaps F1 of the earlier run {first.record.run}"],
        (second.sha256, "F2"): ["overlaps a frozen site of K1"],
    }
    book.withdraw(CORPUS_FILE)
    assert survey(book.audit()) == {}, "no view says what a withdrawn file held"


def test_a_trial_is_not_a_finding():
    assert survey(Book("trial").audit()) == {}
