import pytest

from ledger.core.format.prior import Uncovered
from ledger.core.protocols.rules.judge import judge
from tests.core.protocols.rules.answers import answer, finding, frozen, judged


def message(prior=None, **changes):
    (violation,) = judged(answer(finding(**changes)), prior).violations
    return violation.message


@pytest.mark.parametrize(
    ("path", "quote", "named"),
    [
        ("close.cmd", "count.exe\nexit 0", "line 2, but the line ends differ: the file has CRLF"),
        ("till.py", "cents = 0\r\n", "the file has LF"),
        ("till.py", "cents = 0\\n    for", "escaped twice"),
        ("till.py", 'line[\\"cents\\"]', "escaped twice"),
        ("reçus/café.txt", 'print("a\n")', "a backslash"),
        ("till.py", "line[“cents”]", "curly quotes"),
        ("till.py", "2:     cents = 0\n3:     for", "line numbers"),
        ("till.py", "     2\t    cents = 0\n     3\t    for", "line numbers"),
        ("till.py", "-    cents = 0\n-    for", "diff"),
        ("lib/round.go", "    if n < 5 {\n        return 0", "has tabs"),
        ("till.py", "\tcents = 0", "has spaces"),
        ("till.py", "cents\u00a0= 0", "non-breaking"),
        ("lib/round.go", "n &lt; 5", "HTML"),
        ("till.py", "`cents = 0`", "backticks"),
        ("reçus/café.txt", "the\u0301 vert", "NFC"),
        ("till.py", "cents = 0 ", "start or end"),
        ("till.py", "for line in lines:\ncents +=", "only in white space"),
        ("till.py", "exit 0", 'another file: "close.cmd"'),
        ("till.py", "def total(lines):\n    ...\n    return cents", "line 2, and then leaves text out"),
        ("till.py", "def total(lines):\n    cents = 1", 'line 2, and differs from "1" on'),
        ("till.py", "cents", "lines 2, 4, 4, 5."),
        ("till.py", " ", "not blank"),
        ("till.py", "e", "and more"),
    ],
)
def test_near_misses_of_a_quote(path, quote, named):
    assert named in message(path=path, exact_bytes=quote)


def test_an_invented_quote_gets_no_hint():
    expected = 'exact_bytes does not occur in "till.py". Copy the text byte for byte.'
    assert message(exact_bytes="def subtotal(basket):") == expected


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("/home/me/src/till.py", 'mean "till.py"?'),
        ("round.go", 'mean "lib/round.go"?'),
        ("TILL.PY", 'mean "till.py"?'),
        ("tilll.py", 'mean "till.py"?'),
        ("till.py:2-4", "without the line number"),
        ("logo.png", "left out of the corpus (binary)"),
        ("\x1b[2J\u202e" * 400, "\\u001b[2J\\u202e"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_near_misses_of_a_path(path, named):
    assert named in message(frozen(not_covered=[Uncovered(path="logo.png", reason="binary")]), path=path)


def test_hints_read_a_bounded_part_of_the_corpus():
    files = {"till.py": b"x", **{f"{number}.py": b"y" for number in range(2000)}}
    reads = []
    prior = frozen(files, read=lambda file: reads.append(file) or files[file.path])
    judgment = judge(answer(*[finding(exact_bytes=f"z{number}") for number in range(50)]).encode(), prior)
    assert len(judgment.violations) == 50
    assert len(reads) <= 501
