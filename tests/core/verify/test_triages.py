"""A triage decides something, about findings and priors that exist."""

import pytest

from tests.core.verify.books import NOWHERE, Book
from tests.core.verify.cheats import triage

INVALID = {"triage.invalid"}


@pytest.fixture
def book():
    book = Book("empty")
    book.first = book.run()
    return book


@pytest.mark.parametrize(("field", "codes"), [("same_as", set()), ("split", set()), (None, INVALID)])
def test_it_decides_something(book, field, codes):
    triage(book, status=None, **{field: {"subject": book.run().sha256, "finding": "F1"}} if field else {})
    assert book.codes() == codes


@pytest.mark.parametrize(
    ("field", "names", "codes"),
    [
        ("subject", "genesis", INVALID),
        ("subject", None, {"link.dangling"}),
        ("priors", "prior", set()),
        ("priors", "genesis", INVALID),
        ("priors", None, {"link.dangling"}),
    ],
)
def test_what_it_names(book, field, names, codes):
    id = book.id(book.last(names)) if names else NOWHERE
    triage(book, case={field: [id] if field == "priors" else id})
    assert book.codes() == codes
