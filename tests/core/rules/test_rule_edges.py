"""Edges of the rules that no other test tells apart from a near variant."""

import json
import re

import pytest

from ledger.core import rules
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Condition, Remap
from ledger.core.format.trial import Isolation, Probe, Verification
from ledger.core.rules.v1 import extra, text
from ledger.core.trials.task import Exit
from ledger.core.trials.v1 import patches, planning, results
from ledger.drafts import document
from ledger.drafts.draft import read_draft
from tests.core.rules.answers import answer, finding, frozen
from tests.core.trials.trial_cases import case

PROBE = Probe(argv=["probe"], positive="a", negative="b")
PASS, FAIL = Exit("exit", 0), Exit("exit", 1)


def tried(exits, control=None, probe=None, network="blocked", separate=True):
    conditions = [Condition(id="K1", name="n", description="d", probe=probe)]
    opened = case(Verification(argv=["test"], control=control), conditions)
    isolation = Isolation(sandbox="bubblewrap", network=network, files="system", separate=separate)
    report = results.report(opened, "20270101-000000-0000000000", exits, isolation)
    return report, {gap.code: gap.finding for gap in results.gaps(opened, report)}


@pytest.mark.parametrize(
    ("code", "reason"), [(None, "not_started"), (-9, "signal"), (129, "signal"), (192, "signal"), (193, None)]
)
def test_an_exit_status_that_is_no_failure_of_the_test(code, reason):
    assert tried([Exit("exit", code), FAIL, PASS])[0].reason == reason


def test_only_an_exit_passes_or_answers():
    assert tried([PASS, Exit("timeout", 0), PASS])[0].result == "no_effect"
    assert results.probe_answer("timeout", 10) == "inconclusive"


def test_what_a_trial_leaves_open():
    report, gaps = tried([PASS, Exit("exit", 1, b"out"), FAIL, PASS], probe=PROBE)
    assert [step.output for step in report.steps] == [None, "verification-original.txt", None, None]
    assert (gaps["control"], gaps["execution"]) == ("F1", None)
    assert not gaps.keys() & {"isolation", "test_untouched"}
    assert not tried([FAIL, PASS, FAIL])[1].keys() & {"control", "sabotage_noticed"}
    for weaker in ({"network": "open"}, {"separate": False}):
        assert "isolation" in tried([FAIL, FAIL, PASS], **weaker)[1]


def test_each_copy_has_its_own_bytes():
    overlays = [step.task.overlay for step in case(Verification(argv=["test"])).steps]
    assert overlays[0] == {} and planning.SABOTAGE in overlays[1]["a.txt"].data
    assert overlays[2]["a.txt"].data == b"an new line\n"


def test_a_probe_gets_its_script_and_its_example():
    probe = Probe(argv=["sh", "{script}", "{file}", "last"], script="exit", positive="yes", negative="no")
    task = planning.example_tasks(probe)[0]
    assert [file.data for file in task.overlay.values()] == [b"exit", b"yes"] and task.argv[-1] == "last"


@pytest.mark.parametrize(("path", "header"), [("a b", b"--- a/a b\t\n"), ("a\nb", b'--- "a/a\\012b"\n')])
def test_a_patch_names_its_file_safely(path, header):
    assert header in patches.unified(path, b"a\n", b"b\n")


def test_a_path_that_is_listed_means_itself():
    files = {"a\\b": b"cents = 0", "a/b": b"other"}
    assert rules.judge(answer(finding(path="a\\b")).encode(), frozen(files)).outcome == "admitted"


@pytest.mark.parametrize(
    ("given", "folded"),
    [("É\u200b\u0301x", "ex"), ("é—1", "e  "), ("한", "한"), ("\U0001f600", " "), ("\U0001e900", "\U0001e900")],
)
def test_folding(given, folded):
    assert text.fold(given) == folded


def test_folding_digits_and_later_characters():
    assert text.fold("٣—é", digits=True) == "3 e"
    assert text.decomposed("a\u1dc0\u1dca") == "a\u1dc0\u1dca"


def test_an_unspaced_word_is_withheld_between_letters():
    with pytest.raises(UsageError, match="withheld"):
        rules.check_framing(frozen(instructions="x欠陥y", withheld_words=["欠陥"]))


def test_the_fixed_text_that_a_prompt_really_has_is_searched(monkeypatch):
    def refused(phrase, **settings):
        try:
            rules.check_framing(frozen(withheld_words=[phrase], **settings))
        except UsageError:
            return True
        return False

    assert refused("Their paths, as JSON strings", presentation="workspace")
    assert not refused("Their paths, as JSON strings")
    assert refused("There are none", conditions=[])
    monkeypatch.setattr("ledger.core.rules.v1.prompt.LISTING_BYTES", 1)
    assert refused("too many to list", presentation="workspace")


def test_conditions_collide_on_their_descriptions_alone():
    one, other = (Condition(id="K", name="n", description=it) for it in ("a", "b"))
    remap = Remap(prior="b" * 64, old_id="K", new_id="L")
    before = {"a" * 64: [one], "b" * 64: [other]}
    assert rules.check_lineage([one, other.model_copy(update={"id": "L"})], before, [remap]) is None


def test_limits_are_met_exactly():
    assert document.load(b"{}", "a.json", "draft", 2) == {}
    assert document.load(json.dumps({"a": 2**1024 - 1, "b": 0.5}).encode(), "a.json", "draft")["b"] == 0.5
    assert document.load(b'{"a":' * 64 + b"1" + b"}" * 64, "a.json", "draft")
    assert extra.validator({"allOf": [True] * (extra.SUBSCHEMAS - 1)}).is_valid(1)


def test_extra_needs_a_schema():
    judged = rules.judge(answer(finding(extra=1)).encode(), frozen())
    assert [item.code for item in judged.violations] == ["finding.shape"]


@pytest.mark.parametrize(
    "changes",
    [
        {"known_conditions": 7},
        {"known_conditions": [7]},
        {"known_conditions": [{"id": "K1"}]},
        {"what_the_agent_is_given": {"corpus_manifest_sha256": 7}},
    ],
)
def test_malformed_prior_knowledge_is_refused(changes):
    fields = {"schema": "prior_knowledge/v1", "known_conditions": []} | changes
    with pytest.raises(UsageError):
        read_draft(json.dumps(fields).encode(), "a.json")


def test_a_patch_keeps_unchanged_lines_as_context():
    assert patches.unified("a", b"1\n2\n3\n", b"1\nx\n3\n").endswith(b" 1\n-2\n+x\n 3\n")


def test_a_files_name_cannot_forge_a_delimiter():
    def tag(path):
        return re.search(rb"\n=== BEGIN ([0-9a-f]{16}) ", rules.build_prompt(frozen({path: b"x"})))[1].decode()

    assert tag(tag("a")) != tag("a")


def test_only_a_word_in_y_has_a_plural_in_ies():
    assert rules.check_framing(frozen(instructions="cries", withheld_words=["crx"])) is None
