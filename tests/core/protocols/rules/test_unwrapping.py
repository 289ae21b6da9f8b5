import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.core.protocols.prompt import build
from tests.core.protocols.rules.answers import answer, codes, finding, frozen, judged

REAL = answer(finding())
EMPTY = answer()
STRICT = frozen(wrapping="strict")
NOT_JSON = ["answer.not_json"]

WRAPPED = {
    "bom": (b"\xef\xbb\xbf" + REAL.encode(), ["bom"]),
    "utf16-le-bom": (b"\xff\xfe" + REAL.encode("utf-16-le"), ["utf16"]),
    "utf16-be-bom": (b"\xfe\xff" + REAL.encode("utf-16-be"), ["utf16"]),
    "utf16-le": (REAL.encode("utf-16-le"), ["utf16"]),
    "utf16-be": (REAL.encode("utf-16-be"), ["utf16"]),
    "fence": (f"```json\n{REAL}\n```\n", ["fence"]),
    "crlf-fence": (f"```JSON\r\n{REAL}\r\n```\r\n", ["fence"]),
    "long-fence": (f"`````\n{REAL}\n`````", ["fence"]),
    "tildes": (f"~~~\n{REAL}\n~~~", ["fence"]),
    "unclosed-fence": (f"```json\n{REAL}", ["fence"]),
    "prose-before": (f"Done, findings: {REAL}", ["prose"]),
    "prose-after": (f"{REAL}\nThe {{other}} files [all 3] look plain.", ["prose"]),
    "fence-then-prose": (f"```json\n{REAL}\n```\nThat is all.", ["fence", "prose"]),
    "other-json-around": (f'It reads {{"cents": 1}}.\n{REAL}\nNot {{"cents": n}} though.', ["prose"]),
    "other-json-last": (f'{REAL}\n{{"tokens": 9}}', ["prose"]),
    "unclosed-code-before": (f'It builds {{"cents": and so on.\n{REAL}', ["prose"]),
    "keys-named-in-prose": (f'Answer (schema: judgment_response/v1), with "findings": one.\n{REAL}', ["prose"]),
    "think": (f"<think>{EMPTY} No.</think>{REAL}", ["think"]),
    "thinking": (f"<thinking>{EMPTY[:-2]}</think></thinking>\n{REAL}", ["think"]),
    "think-twice": (f"<think>a</think>{REAL}<think>{EMPTY}</think>", ["think"]),
    "prose-then-think": (f"Well.<think>a</think>{REAL}", ["think", "prose"]),
    "opening-tag-in-the-prompt": (f"Try {EMPTY} or {EMPTY[:-2]} hm\n</think>\n{REAL}", ["think"]),
    "tags-mentioned": (f'{REAL}\nIt strips `<think>` and "</think>".', ["prose"]),
    "fence-right-after-think": (f"<think>a</think>```json\n{REAL}\n```", ["think", "fence"]),
    "everything": (f"<think>a</think>Here:\n```\n{REAL}\n```".encode("utf-16"), ["utf16", "think", "fence", "prose"]),
}


@pytest.mark.parametrize(("raw", "how"), WRAPPED.values(), ids=WRAPPED)
def test_wrapping_is_forgiven_and_named_unless_strict(raw, how):
    judgment = judged(raw)
    assert (judgment.outcome, judgment.unwrapped, judgment.findings[0].claim) == ("admitted", how, finding())
    refused = judged(raw, STRICT)
    assert ([violation.code for violation in refused.violations], refused.unwrapped) == (NOT_JSON, [])
    assert "strict" in refused.violations[0].message


@pytest.mark.parametrize("prior", [frozen(), STRICT])
def test_white_space_is_not_wrapping(prior):
    judgment = judged(f"\r\n\t {REAL}\n\n", prior)
    assert (judgment.outcome, judgment.unwrapped) == ("admitted", [])


@pytest.mark.parametrize("prior", [frozen(), STRICT])
@pytest.mark.parametrize(
    ("raw", "code"),
    [
        (b"", "answer.empty"),
        (b" \t\r\n", "answer.empty"),
        (b"\xef\xbb\xbf\n", "answer.empty"),
        (b"\xff\xfe", "answer.empty"),
        ("Nothing to report.", "answer.not_json"),
        (REAL.encode().replace(b"lost", b"l\xf6st"), "answer.not_json"),
        (b"\xff " + REAL.encode(), "answer.not_json"),
        (REAL.encode("utf-16")[:-1], "answer.not_json"),
        (REAL.encode("utf-32"), "answer.not_json"),
        (REAL.replace("null", "NaN"), "answer.not_json"),
        (REAL.replace("null", "1e999"), "answer.not_json"),
        (REAL.replace("lost", "\\ud800"), "answer.not_json"),
        (REAL.replace("lost", "a\nb"), "answer.not_json"),
        (REAL.replace("}]", "},]"), "answer.not_json"),
        (REAL.replace('"', "'"), "answer.not_json"),
        (REAL[:-1] + ', "findings": []}', "answer.duplicate_key"),
        (REAL.replace('"repair"', '"p\\u0061th": "x", "repair"'), "answer.duplicate_key"),
        ('{"a": 1, "a": 2}', "answer.duplicate_key"),
        (REAL[:-1] + ', "findings": [], }', "answer.not_json"),
        (REAL[:-1] + ', "findings": [], "x', "answer.not_json"),
        ("[" * 64 + "]" * 64, "answer.shape"),
        ("[" * 65 + "]" * 65, "answer.too_large"),
        ("{" * 65, "answer.not_json"),
        (" " + "[" * 5000, "answer.too_large"),
        ('{"a":' * 65 + "1" + "}" * 65, "answer.too_large"),
        (json.dumps(REAL), "answer.shape"),
        (f"[{REAL}]", "answer.shape"),
        ("null", "answer.shape"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_unreadable(raw, code, prior):
    assert codes(raw, prior) == [code]


@pytest.mark.parametrize(
    "template",
    [
        "{empty}\nOn second thought:\n{cut}",
        "```json\n{empty}\n```\n```json\n{cut}\n```",
        "{cut}\n\nSorry, here it is:\n{empty}",
        "{empty}\nFinal: {python}",
        "{empty}\nFinal: {curly}",
        "{empty}\nFinal: {{findings: [{{",
        "{empty}\nFinal: {{schema: judgment_response/v1, fin",
        '{empty}\nFinal: {{"sch',
        "{empty}\nFinal: {{\n",
        "{empty}\nFinal: [",
        "{empty}\nFinal:",
        "{empty}\n```json\n",
        "{empty}<think>Wait, there is",
        "<think>{empty}",
        '<think>It splits on "</think>". So {empty}, unless',
        "<think>{empty}</think>",
        "{empty}</think>",
        "{empty}}}",
        "{empty}\n]",
        '{empty}, "more": 1',
        '{empty}"',
        "{empty} {finding}]}} and",
        '{{"draft": {empty}, "final": {cut}',
        '{{"draft": {empty}',
        '{{"note": oops, "draft": {empty}}}',
        "So [1, {empty}]",
    ],
)
def test_a_draft_is_never_promoted(template):
    parts = {"empty": EMPTY, "cut": REAL[:150], "python": str(json.loads(REAL)), "curly": REAL.replace('"', "\u201d")}
    assert codes(template.format(**parts, finding=json.dumps(finding()))) == NOT_JSON


@pytest.mark.parametrize("second", [REAL, EMPTY, json.dumps(finding()), '{"\\u0066indings": []}'])
def test_two_answers_are_ambiguous(second):
    assert codes(f"{REAL}\n{second}") == ["answer.ambiguous"]


def test_a_fence_changes_no_code():
    assert codes(f'```json\n{REAL[:-1]}, "findings": []}}\n```') == ["answer.duplicate_key"]
    assert codes(f"```json\n[{REAL}]\n```") == ["answer.shape"]
    assert codes(f'```json\n{{"result": {REAL}}}\n```') == ["answer.shape"] * 3
    assert codes('```json\n{"schema": "judgment_response/v1"}\n```') == ["answer.shape"]


@pytest.mark.parametrize(("depth", "expected"), [(61, ["finding.shape"]), (62, ["answer.too_large"])])
@pytest.mark.parametrize("before", ["", "Here: "])
def test_depth_limit(before, depth, expected):
    assert codes(before + REAL.replace("null", "[" * depth + "]" * depth)) == expected


def test_limit_on_pieces():
    assert codes('{"a": 1} ' * 999 + REAL) == []
    assert codes('{"a": 1} ' * 1000 + REAL) == ["answer.ambiguous"]


@pytest.mark.parametrize("raw", [REAL[:150], f"```json\n{REAL[:150]}\n```", "<think>a", "é".encode()[:1]])
def test_truncation_is_named(raw):
    assert "truncated" in judged(raw).violations[0].message


def test_a_syntax_fault_is_placed_in_the_raw_answer():
    assert "line 3" in judged("Here:\n```\n" + REAL.replace("null", "None") + "\n```").violations[0].message


def test_a_stray_bracket_is_named_as_such():
    assert "more of it follows" in judged(REAL + "}").violations[0].message
    assert "truncated" not in judged(REAL.replace("null", "None")).violations[0].message


def test_an_echoed_prompt_is_rejected():
    assert judged(build(frozen())).outcome == "rejected"


@pytest.mark.parametrize("unit", ["{", "}", '{"', '{""}', "[ ", ',"', "\\", "<think>", "</think>", "`", '{"\n'])
def test_floods_are_rejected(unit):
    # Large enough that quadratic work would never end.
    assert judged("findings " + unit * (200_000 // len(unit))).outcome == "rejected"


PIECES = ["<think>", "</think>", "```", "\n", '"', "\\", "{", "}", "[", "]", ",", " ", "é", EMPTY]
CONTENT = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "x" + "".join(pieces))
PROSE = st.lists(st.sampled_from(["Done.", "{x}", "[1]", "it's", "C:\\", '{"a": 1}.', "日本"]), max_size=3).map(
    " ".join
)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@SEEDED
@given(CONTENT, PROSE, PROSE, st.booleans(), st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_wrapping_never_changes_the_content(content, before, after, think, fence, encoding):
    claim = finding(why_it_matters=content)
    text = f"```json\n{answer(claim)}\n```" if fence else answer(claim)
    text = (f"<think>{EMPTY}</think>" if think else "") + f"{before}\n{text}\n{after}"
    judgment = judged(text.encode(encoding))
    assert (judgment.outcome, judgment.findings[0].claim) == ("admitted", claim)
    assert ("think" in judgment.unwrapped, "fence" in judgment.unwrapped) == (think, fence)


@SEEDED
@given(CONTENT, st.sampled_from(["", "```json\n", f"{EMPTY}\nNo:\n", f"<think>{EMPTY}</think>"]), st.data())
def test_no_cut_leaves_an_answer(content, before, data):
    whole = answer(finding(condition=content))
    assert codes(before + whole[: data.draw(st.integers(1, len(whole) - 1))]) == NOT_JSON


@SEEDED
@given(st.lists(st.sampled_from([*PIECES[:-1], REAL[:60], '"findings":', "\0"]), max_size=12))
def test_nothing_is_assembled_from_scraps(pieces):
    assert judged("".join(pieces)).outcome == "rejected"
