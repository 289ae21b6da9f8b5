"""A run that was given up as abandoned and then ended shows both receipts, in every view."""

import json

import pytest

from tests.core.verify.books import RealBook
from tests.core.verify.cheats import ABANDONED
from tests.project import GOOD


@pytest.mark.parametrize(("kept", "outcome"), [(GOOD[:30], "admitted"), ("I found nothing useful", "conflict")])
def test_every_view_shows_the_abandoned_receipt(tmp_path, kept, outcome):
    book = RealBook(tmp_path / "repo", "empty")
    prior = book.freeze()
    start = book.start(prior)
    book.finish(prior, start, kept, stop=ABANDONED)
    book.finish(prior, start, GOOD)
    ledger = book.project.cli
    assert json.loads(ledger("log", "--json").out)["runs"][0]["outcome"] == outcome
    for view in (["log"], ["log", "--json"], ["show", "latest"], ["show", "latest", "--json"]):
        assert "abandoned" in ledger(*view).out, view
    for format in ("sarif", "markdown", "jsonl", "csv", "jsonld"):
        text = ledger("export", "--format", format).out
        assert "abandoned" in text or book.all("receipt")[0] in text, format
    ledger("report", "--out", tmp_path / "site")
    (page,) = (tmp_path / "site").rglob(f"*{start.record.run}*.html")
    assert "abandoned" in page.read_text()
