"""Rules 2 and prompt 2, on either side of each bound."""

import re
from dataclasses import replace

import pytest

from ledger.core.errors import UsageError
from ledger.core.protocols import prompt
from ledger.core.protocols.rules import judge, prose
from ledger.core.protocols.versions import RULES
from ledger.runs.hints import Hints
from tests.core.protocols.rules import answers
from tests.core.protocols.rules.answers import ABSENT, CONDITIONS, answer, codes, faults, finding, judged


def frozen(*given, diff="", **settings):
    plain = answers.frozen(*given, **settings)
    return replace(plain, rules=2, prompt_builder=2, manifest=plain.manifest.model_copy(update={"diff": diff}))


def brings(*files):
    return {"command": "true", "files": [{"path": path, "text": text} for path, text in files]}


@pytest.mark.parametrize(
    ("field", "sound", "unsound"),
    [
        ("rule", ["R1"], [" ", 1]),
        ("region", [[0, 0], [1, 2]], [7, [1], [0, 1.0], [-1, 0], [2, 1]]),
        ("related", [[]], [[{"path": 1, "exact_bytes": "total"}]]),
        ("reproducer", [{"command": ["a", "b" * 8190]}], [{"command": ["a", "b" * 8191]}, {"command": ["a", 1]}]),
        ("reproducer", [], [{"command": "a", **more} for more in ({"env": {}}, {"files": 1}, {"files": ["a"]})]),
        ("reproducer", [], [{"command": "a", "files": [{"path": "a"}]}, brings(("a", 1))]),
        ("reproducer", *([brings(*((str(it), "") for it in range(count)))] for count in (20, 21))),
        ("reproducer", *([brings(("a", "x"), ("b", "x" * size))] for size in (256 * 1024 - 1, 256 * 1024))),
        ("reproducer", [brings(("a b", "")), brings(("a" * 255, ""))], [brings(("\x1f", "")), brings(("a" * 256, ""))]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_optional_fields(field, sound, unsound):
    assert [faults(frozen(), **{field: value}) for value in sound] == [[]] * len(sound)
    assert [faults(frozen(), **{field: value}) for value in unsound] == [[("finding.shape", field)]] * len(unsound)


def test_twenty_related_places_may_touch_and_each_edit_has_the_limit_of_a_repair():
    prior = frozen({"a": b"".join(b"<%d>" % number for number in range(22))}, limits={"repair_bytes": 3})

    def found(count, after):
        places = [{"path": "a", "exact_bytes": f"<{it}>", "after_exact": after} for it in range(count)]
        return {code for code, _ in faults(prior, path="a", exact_bytes=f"<{count}>", related=places)}

    assert (found(20, "abc"), found(21, "abc"), found(1, "abcd")) == (set(), {"finding.shape"}, {"repair.too_large"})


def test_an_answer_may_reach_its_limits():
    raw = answer(finding(severity="low"), finding(exact_bytes="return cents")).encode()
    assert codes(raw, frozen(limits={"answer_bytes": len(raw), "findings": 2})) == []
    assert len(judged(raw, frozen(limits={"findings": 2})).findings) == 2
    assert codes(raw, frozen(limits={"answer_bytes": len(raw) - 1})) == ["answer.too_large"]


def test_a_finding_without_a_place_says_so_once_and_keeps_its_other_faults():
    found = faults(frozen(), unplaced="Nowhere.", path=None, exact_bytes=ABSENT, level="loud")
    assert found == [("finding.shape", "level"), ("finding.unplaced", "unplaced")]


def test_only_a_large_claim_of_the_wrong_shape_is_left_out_of_the_receipt():
    large = {"evidence": ["Seen."] * 200}
    raw = answer(finding(**large, level="loud"), finding(**large, path="x"), finding(level="loud"))
    assert [it.claim is None for it in judged(raw, frozen()).findings] == [True, False, False]


def test_prose():
    assert prose.is_echo("evidence".ljust(200)) and not prose.is_echo("evidence".ljust(201))
    assert prose.is_placeholder("None. The callers were all read.", RULES[2])
    assert not prose.is_placeholder("None. The callers were not read.", RULES[2])


@pytest.mark.parametrize(
    "changes", [{"path": "til.py"}, {"exact_bytes": "cents  = 0"}, {"exact_bytes": "cents"}], ids=str
)
def test_a_near_miss_is_named_only_on_request(changes):
    raw = answer(finding(**changes)).encode()
    full, brief = (judge.judge(raw, frozen(), it).violations[0].message for it in (Hints(frozen()), None))
    assert len(full) > len(brief)


def test_a_placeholder_is_named():
    limits = [judged(answer(finding(not_established=it)), frozen()).violations[0].message for it in ([], ["None"])]
    assert "is empty" in limits[0] and 'holds "None"' in limits[1]


def test_a_diff_cannot_forge_the_delimiter_of_the_files():
    def tag(diff):
        return re.search(rb"=== BEGIN (\w+)", prompt.build(frozen(diff=diff)))[1].decode()

    assert tag("") == tag("+a") != tag(f"+=== END {tag('')}")


def test_a_decision_without_sites_shows_none():
    decided = CONDITIONS[1].model_copy(update={"status": "fixed"})
    assert b'"status": "fixed"}' in prompt.build(frozen({}, [decided]))


def test_a_listing_may_fill_its_bytes_and_then_files_at_the_top_count_as_one_folder():
    def listed(extra):
        names = [f"{number:04}".ljust(61 + extra * (not number), "n") for number in range(1024)]
        return prompt.build(frozen(dict.fromkeys(names, b""), presentation="workspace"))

    assert b'"1023n' in listed(0) and b'"./" 1024\n' in listed(1)


@pytest.mark.parametrize(
    ("word", "settings"),
    [
        ("unified diff", {"diff": "+a"}),
        ("answered this before", {"limits": {"corrections": 1}}),
        ("working folder", {"presentation": "workspace"}),
    ],
)
def test_a_word_is_refused_only_if_this_priors_prompt_can_hold_it(word, settings):
    prompt.check_framing(frozen(withheld_words=[word]))
    with pytest.raises(UsageError, match="fixed text"):
        prompt.check_framing(frozen(withheld_words=[word], **settings))


def test_a_correction_says_when_it_cuts_the_answer_and_leaves_out_empty_fields():
    violations = judged("x", frozen()).violations
    whole, cut = (prompt.correction(b"", b"x" * (128 * 1024 + more), violations, frozen().settings) for more in (0, 1))
    assert b"cut short here" in cut and b"cut short here" not in whole
    assert b'\n{"code": "answer.not_json"' in whole
