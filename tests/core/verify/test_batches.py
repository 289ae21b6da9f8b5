"""Records are read in batches, whose bounds must change nothing."""

import pytest

from ledger.core.format import layout, limits
from ledger.core.verify import folder
from tests.core.verify.books import Book
from tests.project import BAD


@pytest.mark.parametrize("size", [1, 3000, 8000])
def test_any_size_of_batch_gives_the_same_result(monkeypatch, size):
    book = Book("runs")
    book.run(text=BAD * 20)
    expected = book.verify()
    monkeypatch.setattr(folder, "_BATCH_BYTES", size)
    assert book.verify() == expected
    assert expected
    assert sum(expected.runs.values()) == 5


def test_a_record_too_large_to_read_fails(monkeypatch):
    book = Book("runs")
    book.files[book.last("receipt")] += b" " * 20_000
    monkeypatch.setattr(limits, "FILE_BYTES", 20_000)
    assert "file.unreadable" in book.codes()
    assert not book.verify()


@pytest.mark.parametrize("lost", ["0000000001", "0000000003"])
def test_a_receipt_is_not_taken_for_that_of_another_run_of_the_same_minute(lost):
    book = Book("empty")
    prior = book.freeze()
    for run in ("0000000001", "0000000002", "0000000003"):
        book.run(prior, start={"run": f"20260101-000000-{run}"})
    start = layout.start_path(f"20260101-000000-{lost}")
    del book.files[start], book.files[start + layout.SIGNATURE]
    book.rewrite()
    assert book.codes() == {"link.dangling", "run.no_start"}
