import dataclasses
import re

import pytest

from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Condition
from ledger.core.rules import build_prompt, check_framing
from tests.core.rules.answers import FILES, finding, frozen


def unreadable(file):
    raise AssertionError(f"{file.path} was read")


def many(count):
    return {f"pkg{number % 300}/module_{number}.py": b"" for number in range(count)} | {"top.py": b""}


GOLDEN = {
    "inline": ({}, "09fc527afdf468eb53f030ad63e22ef03cbb4e8119b6090775ce0a7fe3c6c42b"),
    "workspace": (
        {"presentation": "workspace", "conditions": []},
        "6e823c8d69742e674630ac2dfabc853afedef38561ccb738dcb48f0bce77cfa1",
    ),
    "summary": (
        {"presentation": "workspace", "files": many(3000)},
        "a2d5205b8e259a752028152b9b008f5019969ee4223b9b6e3dbf903e779a20aa",
    ),
    "settings": (
        {
            "instructions": " Mind the {caf\u00e9}.\n",
            "wrapping": "strict",
            "extra_schema": {"type": "number", "maximum": 1.5},
            "limits": {"answer_bytes": 1111, "findings": 22, "repair_bytes": 333},
        },
        "6aafc71232b9e5506c934f42f422adbd73ad5ebee45f7d6e4e6c6462e6511d61",
    ),
}


@pytest.mark.parametrize(("arguments", "digest"), GOLDEN.values(), ids=GOLDEN)
def test_version_1_prompts_never_change(arguments, digest):
    check_framing(frozen(**arguments))
    assert sha256(build_prompt(frozen(**arguments))) == digest


def test_the_prompt_states_the_priors_rules():
    prompt = build_prompt(frozen(**GOLDEN["settings"][0])).decode()
    for text in ("Mind the {café}.", "1111 bytes", "22 findings", "333 bytes", '"maximum": 1.5', "code fence"):
        assert text in prompt
    assert all(f"\n- {field}: " in prompt for field in [*finding(), "extra"])


def test_conditions_show_no_more_than_their_wording():
    probe = {"argv": ["hush"], "positive": "hush", "negative": "hush too"}
    sites = [{"path": "hush.py", "exact_bytes": "hush"}]
    fields = {"id": "Q77", "name": "n\n# Answer", "description": "told", "superseded_by": "Q78", "extra": {"a": "hush"}}
    condition = Condition.model_validate({**fields, "probe": probe, "sites": sites})
    prompt = build_prompt(frozen(conditions=[condition], verification={"argv": ["hush"]}, corpus="hush")).decode()
    assert '{"id": "Q77", "name": "n\\n# Answer", "description": "told", "superseded_by": "Q78"}\n' in prompt
    assert "hush" not in prompt
    assert prompt.count("Q77") == 1


def presented(prompt):
    tag = re.search(rb"the tag (\w+)", prompt)[1]
    blocks = re.findall(rb'(?s)\n=== BEGIN %s "(.*?)"\n(.*?)\n=== END %s\n' % (tag, tag), prompt)
    return {path.decode(): data for path, data in blocks}


def test_files_are_presented_byte_for_byte_and_cannot_forge_a_delimiter():
    files = {**FILES, "empty": b"", "unended": b"x"}
    prompt = build_prompt(frozen(files))
    assert presented(prompt) == files
    # Even a file that knew its tag beforehand, which would take a hash preimage.
    forged = {**files, "unended": prompt}
    assert presented(build_prompt(dataclasses.replace(frozen(files), read=lambda file: forged[file.path]))) == forged


def test_a_workspace_is_listed_and_never_read():
    prompt = build_prompt(frozen(read=unreadable, presentation="workspace")).decode()
    assert all(f'\n"{path}"\n' in prompt for path in FILES)
    assert "LEDGER_CORPUS_DIR" in prompt


@pytest.mark.parametrize(("length", "listed"), [(65533, True), (65534, False)])
def test_limit_on_the_listing(length, listed):
    assert (b"aaaa" in build_prompt(frozen({"a" * length: b""}, presentation="workspace"))) == listed


def test_a_large_workspace_is_summarised():
    prompt = build_prompt(frozen(many(3000), read=unreadable, presentation="workspace"))
    assert b"Number of files: 3001." in prompt and b'"pkg0/" 10\n' in prompt
    assert len(prompt) < 10_000


def withheld(**settings):
    try:
        check_framing(frozen(read=unreadable, **settings))
    except UsageError as error:
        assert error.code == "prompt.withheld_word"
        return error.message
    return None


@pytest.mark.parametrize(
    "text",
    [
        "Find the bug.",
        "BUGS",
        "bUg",
        "a Defect",
        "defects",
        "vulnerability",
        "VULNERABILITIES",
        "bug-free",
        "bug_id",
        "bugType",
        "bug1",
        "ｂｕｇ",
        "b\u200bug",
        "找bug吧",
    ],
)
def test_withheld_words(text):
    assert "occurs in instructions" in withheld(instructions=text)


@pytest.mark.parametrize("text", ["debug", "Debugging", "bugle", "defective", "vulnerable"])
def test_longer_words_are_other_words(text):
    assert withheld(instructions=text) is None


@pytest.mark.parametrize(
    ("word", "held", "not_held"),
    [
        ("race condition", "Race\n Conditions", "race to a condition"),
        ("crash", "crashes", "crashed"),
        ("ошибка", "ОШИБКА", "ошибками"),
        ("漏洞", "请找出漏洞。", "漏水"),
        ("CWE-79", "cwe 79", "CWE-80"),
        ("??", "why??", "why?"),
    ],
)
def test_a_prior_adds_its_own_words(word, held, not_held):
    assert word in withheld(withheld_words=[word], instructions=held)
    assert withheld(withheld_words=[word], instructions=not_held) is None
    assert withheld(withheld_words=[word], instructions="bug")


def test_the_extra_schema_and_the_fixed_text_are_framing():
    assert "extra_schema" in withheld(extra_schema={"properties": {"bug": {}}})
    assert "extra_schema" in withheld(extra_schema={"enum": ["a\ndefect"]})
    assert "fixed text" in withheld(withheld_words=["maintainer"])
    assert "fixed text" in withheld(withheld_words=["folder"], presentation="workspace")
    assert withheld(withheld_words=["folder"]) is None


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_the_fixed_text_leaves_likely_words_free(presentation):
    likely = [
        "error",
        "fault",
        "flaw",
        "issue",
        "problem",
        "mistake",
        "security",
        "weakness",
        "wrong",
        "failure",
        "exploit",
    ]
    assert withheld(withheld_words=likely, presentation=presentation) is None


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_corpus_and_conditions_are_not_framing(presentation):
    conditions = [Condition(id="bug", name="bug", description="A defect.")]
    assert withheld(files={"bugs/bug.py": b"bug"}, conditions=conditions, presentation=presentation) is None
