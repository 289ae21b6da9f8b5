"""Following one quote through one change."""

import time

import pytest

from ledger.cases.quotes import FileDiff, Tokens, still_at

LOAD = """\
def load(path):
    with open(path) as file:
        text = file.read()
    return eval(text, {'debug': False})
"""
SAVE = """

def save(path, value):
    try:
        write(path, repr(value))
    except OSError:
        pass
"""
OLD = LOAD + SAVE
EVAL = "eval(text, {'debug': False})"
HANDLER = "except OSError:\n        pass"


def follow(old, new, quote, nth=0):
    """Return the text that the quote has become, its line, and whether it counts as the same code."""
    start = -1
    for _ in range(nth + 1):
        start = old.index(quote, start + 1)
    before = Tokens(old).quote(start, start + len(quote))
    after = FileDiff(Tokens(old), Tokens(new)).follow(before)
    return after and (new[after.start : after.end], after.line, after.code == before.code)


@pytest.mark.parametrize(
    ("new", "quote", "expected"),
    [
        ("import os\n\n" + OLD, EVAL, (EVAL, 6, True)),
        (OLD.replace("return eval", "result = eval"), EVAL, (EVAL, 4, True)),
        (OLD.replace("file.read()", "file.read(99)"), EVAL, (EVAL, 4, True)),
        (SAVE + LOAD, EVAL, (EVAL, 11, True)),
        (SAVE + LOAD, HANDLER, (HANDLER, 6, True)),
        (OLD.replace("    ", "\t"), HANDLER, ("except OSError:\n\t\tpass", 10, True)),
        (OLD.replace("\n", "\r\n"), HANDLER, ("except OSError:\r\n        pass", 10, True)),
        (
            OLD.replace(EVAL, 'eval(\n        text,\n        {"debug": False},\n    )'),
            EVAL,
            ('eval(\n        text,\n        {"debug": False},\n    )', 4, True),
        ),
        (OLD.replace("text", "source"), EVAL, ("eval(source, {'debug': False})", 4, False)),
        (OLD.replace("False", "True"), "'debug': False", ("'debug': True", 4, False)),
        (OLD.replace("eval", "exec"), EVAL, ("exec(text, {'debug': False})", 4, False)),
        (
            OLD.replace("        pass", "        # rare\n        pass"),
            HANDLER,
            ("except OSError:\n        # rare\n        pass", 10, False),
        ),
        (
            OLD.replace("    return eval(text,", "    check(text, {'debug': 1})\n    return eval(text.strip(),"),
            EVAL,
            ("eval(text.strip(), {'debug': False})", 5, False),
        ),
        (OLD.replace("return eval", "return  eval"), "val(tex", ("eval(text", 4, True)),
        (OLD.replace(EVAL, "json.loads(text)"), EVAL, None),
        (SAVE, EVAL, None),
        (LOAD, HANDLER, None),
        ("", EVAL, None),
    ],
)
def test_a_quote_is_followed_until_its_code_is_gone(new, quote, expected):
    assert follow(OLD, new, quote) == expected


def test_one_copy_does_not_stand_in_for_another():
    first, second = (SAVE.replace("save", name) for name in ("first", "second"))
    assert follow(first + LOAD + second, LOAD + second, HANDLER) is None
    assert follow(first + LOAD + second, LOAD + second, HANDLER, 1) == (HANDLER, 10, True)


def test_copies_keep_their_order_when_all_are_reformatted():
    old = SAVE + SAVE.replace("save", "keep")
    assert [follow(old, old.replace("    ", "  "), HANDLER, nth)[1] for nth in (0, 1)] == [6, 13]


def test_a_deleted_line_does_not_take_over_its_edited_neighbour():
    old = "a = 1\nrun(command, shell=True)\nrun(other, shell=True, check=False)\nb = 2\n"
    new = "a = 1\nrun(other, shell=True, check=False, cwd=here)\nb = 2\n"
    assert follow(old, new, "run(command, shell=True)") is None
    assert follow(old, new, "run(other, shell=True, check=False)")[1] == 2


def test_a_common_word_that_turns_up_elsewhere_is_not_a_move():
    assert follow("try:\n    a()\nexcept E:\n    pass\nb()\n", "a()\nb()\nclass C:\n    pass\n", "pass") is None


@pytest.mark.slow
def test_a_large_file_that_is_shuffled_or_on_one_line_takes_seconds():
    lines = [f"value_{n % 5000} = call({n % 97})\n" for n in range(20_000)]
    began = time.process_time()
    follow("".join(lines), "".join(sorted(lines)), "value_77 = call(77)")
    minified = "".join(lines).replace("\n", ";")
    assert follow(minified + "eval(x)", "start();" + minified + "eval(x);end()", "eval(x)") == ("eval(x)", 1, True)
    assert time.process_time() - began < 30


def test_short_copies_are_told_apart_when_every_line_changes_and_others_are_put_in():
    old = "".join(f"def f{n}():\n    assert ok\n" for n in range(6))
    new = ("# note\n" * 7 + old).replace("\n", "\r\n")
    assert [follow(old, new, "assert ok", nth)[1] for nth in range(6)] == [9, 11, 13, 15, 17, 19]


def test_an_edited_line_is_followed_past_a_reformatted_one_but_a_deleted_copy_is_not():
    old = "start()\nreply = post(url, body)\nbody = {'a': 1}\nend()\n"
    new = 'start()\n  body = {"a": 1}\n  reply = post(url, body, files)\nend()\n'
    assert follow(old, new, "reply = post(url, body)")[1] == 3
    old = "def a():\n    assert ok\ndef b():\n    assert ok\n"
    assert follow(old, "def a():\r\ndef b():\r\n    assert ok\r\n", "assert ok") is None


@pytest.mark.parametrize(
    ("new", "line"),
    [
        ("a\nrun(x)\nb\nrun(x)\n", 4),
        ("top\na\nrun(x)\nb\n    run(x)  # noqa: S307\n", 5),
        ("run(x)\nrun(x) // eslint-disable-line no-eval\n", 2),
        ("a\nrun(x)\nb\n", None),
        ("a\nrun(x)\nb\nrun(x) // 2\n", None),
        ("a\nrun(x)\nb\nrerun(x)\n", None),
    ],
)
def test_a_suppression_leaves_code_unchanged_and_a_copy_does_not_stand_in(new, line):
    old = Tokens("a\nrun(x)\nb\nrun(x)\n")
    assert still_at(old, old.quote(11, 17), Tokens(new)) == line


@pytest.mark.parametrize("name", ["pear", "fig", "plum"])
def test_an_entry_is_followed_when_its_list_is_sorted(name):
    orders = (("pear", "fig", "plum"), ("fig", "plum", "pear"), ("plum", "pear", "fig"))
    old, *others = (
        Tokens("from a import (\n" + "".join(f"    {it},\n" for it in each) + "    z,\n)\n") for each in orders
    )
    quote = old.quote(at := old.text.index(name), at + len(name) + 1)
    for new, order in zip(others, orders[1:], strict=True):
        assert FileDiff(old, new).follow(quote).line == order.index(name) + 2
