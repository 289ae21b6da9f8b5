"""What history shows of records that are gone, on simulated commits."""

import pytest

from ledger.core.verify import history
from ledger.core.verify.tree import Commit, History, blob_id
from tests.core.verify.books import Book
from tests.core.verify.test_outsiders import first_record

REPLACED, NOTED = {"history.ledger_replaced"}, {"history.other_ledger"}


@pytest.fixture
def book():
    book = Book("empty")
    book.run()
    return book


@pytest.mark.parametrize(
    ("by", "graph", "codes"),
    [
        ("outsider", "a=other b=ours:a", REPLACED),
        ("outsider", "a=other_elsewhere b=ours:a", NOTED),
        # While this ledger was here, and it was put back afterwards.
        ("outsider", "a=ours b=other:a c=ours:b", NOTED),
        ("operator", "a=ours b=other:a c=ours:b", REPLACED),
        # On a branch that never held this ledger.
        ("outsider", "a=ours b=other c=:ab", NOTED),
        ("operator", "a=ours b=other c=:ab", REPLACED),
        ("outsider", "a=ours b=other c=:ba", REPLACED),
        ("outsider", "a= b=other c=ours:b d=:ac", REPLACED),
        ("outsider", "a=ours b=other c=ours_elsewhere:b d=:ac", NOTED),
        ("outsider", "a=ours_elsewhere b=other c=:ab", REPLACED),
    ],
)
def test_whether_another_first_record_was_replaced(book, by, graph, codes):
    """Each word is a commit: its name, the ledger that it brings, and its parents."""
    ledgers = {"": {}, "ours": book.files, "other": first_record(by)}
    book.blobs |= {blob_id(data, "sha1"): data for data in ledgers["other"].values()}
    book.commits = []
    for word in graph.split():
        brings, _, parents = word[2:].partition(":")
        name, _, folder = brings.partition("_")
        files = [(f"{folder}/{path}".lstrip("/"), blob_id(data, "sha1")) for path, data in ledgers[name].items()]
        book.commits.append(Commit(word[0], list(parents), files))
    assert book.codes() == codes


def test_a_deleted_key_change_is_a_missing_record(book):
    book.delete(book.change_keys(runners=["ci"]).path)
    assert book.codes() == {"history.record_missing"}


def test_a_removed_review_is_noted_with_its_run_whatever_else_is_noted(book):
    review = book.review(by="outsider")
    book.review(by="outsider", finding="F2")
    book.delete(review.path)
    invalid, removed = book.verify().notices
    assert (invalid.code, removed.code) == ("review.invalid", "review.removed")
    assert f"review of run {review.record.run}" in removed.message


def test_without_a_first_record_nothing_in_history_is_ours(book):
    book.review(by="outsider", ledger=None)
    book.commits, book.files = book.commits[-1:], {}
    assert book.codes() == {"genesis.missing", "ledger.no_runs"}


def test_the_scan_keeps_only_repeats_and_signatures():
    files = [("a.json", "1"), ("a.json.bak", "2"), ("b.json", "1"), ("b.json.sig", "3")]
    found = history.scan(History("full", commits=lambda: [Commit("c", [], files)]))
    assert ([item.path for item in found.again], list(found.signatures.values())) == (["b.json"], [" 0:3"])
