"""Whether a quote meets a study's site."""

import pytest

from ledger.studies.results import quotes_site

FILE = b"one two three two four\n" + b"".join(b"%d\n" % number for number in range(30))


@pytest.mark.parametrize(
    ("quote", "site", "met"),
    [
        (b"one two", b"two three", True),
        (b"one ", b" two three", False),  # they share only a space
        (b"two", b"one two", False),  # which of the two is meant is open
        (b"one two", b"two", False),
        (b"absent text", b"one two", False),
        (FILE, b"one", False),  # too long
    ],
)
def test_a_quote_and_a_site(quote, site, met):
    assert quotes_site(FILE, quote, site) == met
