import dataclasses
import re
from dataclasses import replace

import pytest

from ledger.core.errors import UsageError
from ledger.core.format.prior import Condition
from ledger.core.protocols.prompt import build, check_framing
from tests.core.protocols.rules.answers import FILES, finding, frozen


def unreadable(file):
    raise AssertionError(f"{file.path} was read")


def many(count):
    return {f"pkg{number % 300}/module_{number}.py": b"" for number in range(count)} | {"top.py": b""}


def test_the_prompt_states_the_priors_rules():
    limits = {"answer_bytes": 1111, "findings": 22, "repair_bytes": 333}
    settings = {"instructions": " Mind the {café}.\n", "wrapping": "strict", "limits": limits}
    prompt = build(frozen(**settings, extra_schema={"type": "number", "maximum": 1.5})).decode()
    for text in ("Mind the {café}.", "1111 bytes", "22 findings", "333 bytes", '"maximum": 1.5', "code fence"):
        assert text in prompt
    assert all(f"\n- {field}: " in prompt for field in [*finding(), "extra"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_long_listing_gives_way_to_the_largest_folders(version):
    prompt = build(replace(frozen(many(3000), presentation="workspace"), prompt_builder=version)).decode()
    listed = prompt.partition("too many to list. The largest folders at the top, each with its number of files:\n\n")[2]
    lines = listed.partition("\n\n")[0].split("\n")
    assert (len(lines), lines[:3]) == (200, ['"pkg0/" 10', '"pkg1/" 10', '"pkg10/" 10'])


def test_conditions_show_no_more_than_their_wording():
    probe = {"argv": ["hush"], "positive": "hush", "negative": "hush too"}
    sites = [{"path": "hush.py", "exact_bytes": "hush"}]
    fields = {"id": "Q77", "name": "n\n# Answer", "description": "told", "superseded_by": "Q78", "extra": {"a": "hush"}}
    condition = Condition.model_validate({**fields, "probe": probe, "sites": sites})
    prompt = build(frozen(conditions=[condition], verification={"argv": ["hush"]}, corpus="hush")).decode()
    assert '{"id": "Q77", "name": "n\\n# Answer", "description": "told", "superseded_by": "Q78"}\n' in prompt
    assert "hush" not in prompt
    assert prompt.count("Q77") == 1


def presented(prompt):
    tag = re.search(rb"the tag (\w+)", prompt)[1]
    blocks = re.findall(rb'(?s)\n=== BEGIN %s "(.*?)"\n(.*?)\n=== END %s\n' % (tag, tag), prompt)
    return {path.decode(): data for path, data in blocks}


def test_files_are_presented_byte_for_byte_and_cannot_forge_a_delimiter():
    files = {**FILES, "empty": b"", "unended": b"x"}
    prompt = build(frozen(files))
    assert presented(prompt) == files
    # Even a file that knew its tag beforehand, which would take a hash preimage.
    forged = {**files, "unended": prompt}
    assert presented(build(dataclasses.replace(frozen(files), read=lambda file: forged[file.path]))) == forged


def test_a_workspace_is_listed_and_never_read():
    prompt = build(frozen(read=unreadable, presentation="workspace")).decode()
    assert all(f'\n"{path}"\n' in prompt for path in FILES)
    assert "LEDGER_CORPUS_DIR" in prompt


@pytest.mark.parametrize(("length", "listed"), [(65533, True), (65534, False)])
def test_limit_on_the_listing(length, listed):
    assert (b"aaaa" in build(frozen({"a" * length: b""}, presentation="workspace"))) == listed


def test_a_large_workspace_is_summarised():
    prompt = build(frozen(many(3000), read=unreadable, presentation="workspace"))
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
