"""A prior against the commit that it names. A table of files stands in for the repository."""

import pytest

from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.prior import Manifest, Source, SourceManifest
from ledger.core.verify import source
from tests.core.verify.books import Book
from tests.core.verify.test_checks import FILE
from tests.project import SOURCE

CLAIM = Source(origin=None, commit="1" * 40, folder=".", differs=False)
SAME, MORE = {"till.py": SOURCE}, {"till.py": SOURCE, "more.py": ""}
CHANGE = Manifest(files=[FILE], diff="+pass\n")
LISTED = {"source_manifest": SourceManifest(sha256=sha256(b""), checked=True), "also": {layout.SOURCE_MANIFEST: b""}}


def hashes(texts):
    return [tuple(map(sha256, source.spellings(text.encode()))) for text in texts]


def compared(book, files, skip=()):
    commits = source.Commits(lambda *_: files, hashes, lambda texts: [text.encode() for text in texts])
    problems, matched = source.check(book.audit(), commits, skip)
    assert all(item.state == "failed" for _, item in problems if item.code == "source.mismatch")
    return [found.item.code for found in problems] + ["matched"] * len(matched)


@pytest.mark.parametrize(
    ("fields", "files", "expected"),
    [
        ({}, SAME, ["matched"]),
        ({}, {}, ["source.mismatch"]),
        ({}, {"till.py": "other"}, ["source.mismatch"]),
        ({}, MORE, ["source.mismatch"]),
        ({"base": "2" * 40}, MORE, ["matched"]),
        ({"base": "2" * 40, "format": 3, "manifest": CHANGE}, MORE, ["matched"]),
        ({"base": "2" * 40, "format": 3}, MORE, ["source.mismatch"]),
        ({"manifest": CHANGE}, MORE, ["source.mismatch"]),
        (LISTED, MORE, ["matched"]),
        ({"source_manifest": SourceManifest(sha256=sha256(b""), checked=False)}, MORE, ["source.mismatch"]),
        ({"settings": {"include": ["*.py"]}}, SAME, ["matched"]),
        ({"settings": {"include": ["*.py"]}}, MORE, ["source.left_out"]),
        ({"settings": {"exclude": ["*.js"]}}, MORE, ["source.left_out"]),
        ({"settings": {"include": ["!"]}}, SAME, ["source.left_out"]),
        ({"settings": {"include": ["!"]}}, {}, ["source.mismatch"]),
        ({"source": None}, {}, []),
        ({"source": CLAIM.model_copy(update={"commit": None})}, {}, []),
        ({"source": CLAIM.model_copy(update={"differs": True})}, {}, []),
    ],
)
def test_a_prior_is_held_to_its_commit(fields, files, expected):
    book = Book("empty")
    book.freeze(**{"source": CLAIM} | fields)
    assert compared(book, files) == expected


def test_a_prior_that_is_skipped_or_has_no_manifest_is_not_compared():
    book = Book("empty")
    prior = book.freeze(source=CLAIM)
    assert compared(book, SAME, skip=[prior.sha256]) == []
    book.withdraw(layout.beside(prior.path, layout.MANIFEST))
    assert compared(book, SAME) == []


def test_a_file_that_the_commit_lacks_is_named_once():
    assert list(source.altered(Manifest(files=[FILE]), {}, source.Commits(None, list, list))) == ["till.py"]
