"""What an outsider once committed, and is no longer in the tree, changes no result."""

import json

import pytest

from ledger.core.format import layout
from ledger.core.format.records import Genesis
from ledger.core.verify import entries
from ledger.store.writer import make
from tests.core.verify.books import Book, RealBook, key


def first_record(by):
    own = [key(by).public_key]
    return make(key(by), Genesis, ledger=None, parents=[], nonce="3" * 64, root_keys=own, run_keys=own).files


def pull_request(book, files, base="HEAD", merge="--no-ff"):
    """Merge a branch that adds the files, removes them again, and changes one line."""
    book.git("switch", "-qc", "pr", base)
    for path, data in files.items():
        book.project.write(path, data)
    book.project.git("add", "-A")
    book.project.git("commit", "-qm", "Work in progress")
    book.project.git("rm", "-q", *files)
    book.project.write("README", "typo\n")
    book.project.git("add", "README")
    book.project.git("commit", "-qm", "Fix a typo")
    book.project.git("switch", "-q", "main")
    book.git("merge", "-q", "--no-edit", merge, "pr")


@pytest.mark.parametrize(
    ("by", "old", "merge"),
    [
        ("outsider", False, "--no-ff"),
        ("outsider", False, "--ff-only"),
        ("outsider", True, "--no-ff"),
        ("operator", False, "--ff-only"),  # copied from another of the operator's repositories
    ],
)
def test_a_first_record_that_passes_through(tmp_path, by, old, merge):
    book = RealBook(tmp_path / "repo")
    pull_request(book, first_record(by), book.commits[0].id if old else "HEAD", merge)
    assert book.verify()
    assert book.codes() == {"history.other_ledger"}


def test_a_first_record_that_was_merged_and_removed_later():
    book = Book()
    book.files |= first_record("outsider")
    book.commit()
    assert "genesis.multiple" in book.codes()
    book.files = Book().files
    assert book.verify()


def test_a_record_under_an_outsiders_key():
    book = Book()
    book.resign(book.last("receipt"), by="outsider", keep=True)
    book.commit()
    book.files = Book().files
    assert book.codes() == set()


def test_hundreds_of_look_alikes_cost_little_and_change_nothing(monkeypatch):
    book = Book()
    path, honest = book.last("start"), dict(book.files)
    for number in range(400):
        book.files[path] = json.dumps(json.loads(honest[path]) | {"timeout": number + 1}).encode()
        book.files[path + layout.SIGNATURE] = b"%d" % number
        book.commit()
    book.files = honest
    tried = []
    monkeypatch.setattr(entries, "load", lambda *file, load=entries.load: tried.append(file) or load(*file))
    assert book.codes() == set()
    assert 400 <= len(tried) <= 400 * 16
