import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.core.format import strictjson

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)
TEXT = st.text('a"\\/\0\n\x7f\x9bé\u202e\u2028\ufeff\U0001f600', max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3), max_leaves=6
)


def reason(data, *depth):
    try:
        strictjson.loads(data, *depth)
    except strictjson.JsonError as error:
        return error.reason
    return None


@pytest.mark.parametrize(
    "data",
    [
        b"NaN",
        b"[Infinity]",
        b"-Infinity",
        b"1e999",
        b'{"a": [-1e999]}',
        b"01",
        b"+1",
        b"[1,]",
        b"{'a': 1}",
        b"1 2",
        b"[1] // c",
        b'"\n"',
        b'"\xff"',
        b'"\xed\xa0\x80"',
        b'"\\udc00"',
        b'"\\ud800 x"',
        b"\xef\xbb\xbf1",
        b"[\x0c1]",
    ],
)
def test_what_lenient_parsers_take_is_refused(data):
    assert reason(data) == "syntax"


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_depth(opening, closing):
    assert [reason(opening * n + b"1" + closing * n) for n in (64, 65, 5000)] == [None, "too_deep", "too_deep"]
    assert [reason(opening * n + b"[]" + closing * n, 3) for n in (2, 3)] == [None, "too_deep"]


def test_what_is_written_is_safe_to_look_at():
    assert strictjson.dumps(["é\u202e\x9b\ud800"]) == '[\n  "é\\u202e\\u009b?"\n]\n'.encode()
    with pytest.raises(ValueError, match="not JSON compliant"):
        strictjson.dumps(float("nan"))


@SEEDED
@given(VALUES)
def test_values_survive_a_round_trip_and_read_the_same_elsewhere(value):
    data = strictjson.dumps(value)
    assert repr(strictjson.loads(data)) == repr(json.loads(data)) == repr(value)
    assert repr(strictjson.loads(json.dumps(value).encode())) == repr(value)


@SEEDED
@given(TEXT, VALUES)
def test_a_key_twice_is_refused_however_it_is_spelled(key, value):
    text = f"[{{{json.dumps(key)}: {json.dumps(value)}, {json.dumps(key, ensure_ascii=False)}: 1}}]"
    assert reason(text.encode()) == "duplicate_key"


@SEEDED
@given(VALUES)
def test_every_cut_is_truncation(value):
    data = json.dumps([value]).encode()
    assert {reason(data[:end]) for end in range(len(data))} == {"truncated"}


@settings(SEEDED, max_examples=300)
@given(st.lists(st.sampled_from([*'[]{},:"1-.e \\', '"a"', '"a":', "NaN", "null", "999"]), max_size=7).map("".join))
def test_it_takes_just_what_a_strict_standard_parser_takes(text):
    def pairs(items):
        if len(dict(items)) < len(items):
            raise ValueError("duplicate key")
        return dict(items)

    try:
        expected = json.dumps(json.loads(text, object_pairs_hook=pairs), allow_nan=False)
    except ValueError:
        assert reason(text.encode()) is not None
    else:
        assert json.dumps(strictjson.loads(text.encode())) == expected


def test_no_reason_depends_on_the_parser_s_wording(monkeypatch):
    parse = strictjson.jiter.from_json

    def reworded(*arguments, **options):
        try:
            return parse(*arguments, **options)
        except ValueError:
            raise ValueError("EOF while: recursion limit: Detected duplicate key") from None

    monkeypatch.setattr(strictjson.jiter, "from_json", reworded)
    cases = [b'{"a": 1, "a": 2}', b"[" * 500, b'["a]', b"[1,]"]
    assert list(map(reason, cases)) == ["duplicate_key", "too_deep", "truncated", "syntax"]
