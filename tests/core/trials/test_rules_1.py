"""The result table, probe verdicts and the patch."""

import itertools
import json
import subprocess

import pytest
from pydantic import ValidationError

from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.core.format.trial import Probe, Reproducer, Verification
from ledger.core.trials.task import Exit, exited
from ledger.core.trials.v1 import patches, planning, results
from ledger.core.trials.v1.relay_runner import RUNNER
from tests.core.trials.trial_cases import ISOLATED, RUN, case

PLAIN = Verification(argv=["test"])
CONTROLLED = Verification(argv=["test"], control=["control"])
LATE = Reproducer(argv=["late"], timeout=1.0, files=[])
PROBE = Probe(argv=["probe"], positive="yes", negative="no")
UNUSABLE = [
    (126, "not_started"),
    (127, "not_started"),
    (-9, "signal"),
    (139, "signal"),
    ("timeout", "timeout"),
    ("output_limit", "output_limit"),
    ("not_started", "not_started"),
]


def judged(tried, **ends):
    """`ends` gives each command's endings: on the original, the repaired and the sabotaged copy."""
    order = ("original", "repaired", "sabotaged")
    picked = [ends[step.condition or step.command][order.index(step.on)] for step in tried.steps]
    return results.report(tried, RUN, [Exit(end) if type(end) is str else exited(end) for end in picked], ISOLATED)


def codes(report):
    return {gap.code for gap in results.gaps(case(), report)}


@pytest.mark.parametrize(
    ("verification", "control", "result", "reason"),
    [
        ((1, 0, 1), (0, 0), "demonstrated", None),
        ((255, 0, 1), (0, 0), "demonstrated", None),
        ((0, 0, 1), (0, 0), "no_effect", None),
        ((0, 0, 0), (0, 0), "blind", None),
        ((1, 2, 0), (0, 0), "not_fixed", None),
        ((0, 1, 1), (0, 0), "breaks", None),
        ((1, 0, 1), (0, 1), "breaks", None),
        ((0, 0, 0), (0, 1), "breaks", None),
        ((1, 1, 1), (0, 1), "breaks", None),
        ((1, 0, 1), (1, 1), "inconclusive", "control_failed"),
        ((1, 0, 1), (1, 0), "inconclusive", "control_failed"),
    ],
)
def test_the_table(verification, control, result, reason):
    report = judged(case(CONTROLLED), verification=verification, control=control)
    assert (report.result, report.reason) == (result, reason)
    assert (report.patch_sha256 is not None) == (result == "demonstrated")
    assert ("repair_works" in codes(report)) == (result != "demonstrated")
    assert {"classification", "consequence"} <= codes(report)


@pytest.mark.parametrize(("end", "reason"), UNUSABLE)
def test_a_command_that_neither_passed_nor_failed(end, reason):
    for verification, control in [((end, 0, 1), (0, 0)), ((1, end, 1), (0, 0)), ((1, 0, 1), (0, end))]:
        report = judged(case(CONTROLLED), verification=verification, control=control)
        assert (report.result, report.reason) == ("inconclusive", reason)
    assert judged(case(PLAIN), verification=(0, 0, end)).result == "no_effect"


def test_nothing_else_is_demonstrated():
    tried = case(CONTROLLED, reproducer=LATE)
    shown = [
        ends
        for ends in itertools.product((0, 1, 127), repeat=6)
        if judged(tried, reproducer=(*ends[:2], 1), control=ends[2:4], verification=ends[4:]).result == "demonstrated"
    ]
    assert shown == [(1, 0, 0, 0, *frozen_ends) for frozen_ends in [(0, 0), (1, 0), (1, 1)]]


def test_a_weak_demonstration_says_how():
    weak = {"control", "sabotage_noticed", "frozen_command"}
    assert not weak & codes(judged(case(CONTROLLED), verification=(1, 0, 1), control=(0, 0)))
    report = judged(case(reproducer=LATE), reproducer=(1, 0, 0))
    assert weak <= codes(report) and not report.frozen


@pytest.mark.parametrize(("word", "named"), [("a.txt", True), ("sh ./a.txt -q", True), ("test_a.txt", False)])
def test_a_repair_to_the_test_itself_is_pointed_out(word, named):
    report = judged(case(Verification(argv=["sh", word])), verification=(1, 0, 1))
    assert ("test_untouched" in codes(report)) == named


def test_no_repair_and_no_command():
    assert judged(case(PLAIN, after=None), verification=(1, None, 1)).reason == "no_repair"
    assert judged(case()).reason == "no_command"


def test_copies_differ_only_in_the_quote_and_attachments_reach_only_the_reproducer():
    tried = case(PLAIN, reproducer=LATE, attached={"r.sh": b"x"})
    assert tried.versions["repaired"] == b"an new line\n"
    assert len(set(tried.copies.to_json().values())) == 3
    assert {step.command for step in tried.steps if "r.sh" in step.task.overlay} == {"reproducer"}
    assert tried.steps[-1].on == "repaired"


@pytest.mark.parametrize(
    ("known", "first", "second", "verdict"),
    [
        ("K1", 0, 10, "contradicted"),
        ("K1", 10, 0, None),
        ("K1", 1, 0, None),
        ("K1", "timeout", 0, None),
        (None, 0, 10, "possibly_known"),
        (None, 0, 0, None),
        (None, 127, 1, None),
    ],
)
def test_probe_verdicts(known, first, second, verdict):
    conditions = [Condition(id=name, name="n", description="d", probe=PROBE) for name in ("K1", "K2")]
    report = judged(case(conditions=conditions, known=known), K1=[first], K2=[second])
    assert report.probe == verdict
    assert ("probe_answered" in codes(report)) == (first not in (0, 10))
    assert report.steps[0].argv == ["probe", "./a.txt"]


def test_a_sealed_report_shows_no_command_condition_or_hash():
    secret = Verification(argv=["SECRET"])
    conditions = [Condition(id="SECRET", name="n", description="d", probe=PROBE)]
    report = judged(case(secret, conditions), verification=(1, 0, 1), SECRET=[10])
    shown = json.dumps(report.concealed().to_json())
    assert "demonstrated" in shown and "possibly_known" in shown
    assert not any(text in shown for text in ("SECRET", "a.txt", report.patch_sha256))


@pytest.mark.parametrize("folder", ["/opt/x", "~/x", "../x", "a/../..", "$HOME/x", "C:\\x", ".", ""])
def test_a_prior_cannot_name_a_place_on_a_machine(folder):
    with pytest.raises(ValidationError, match="--toolchain"):
        Verification(argv=["x"], toolchain=[folder])


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", b"".join(b"%d\n" % n for n in range(20)), b"".join(b"%d\n" % n for n in range(20) if n != 9)),
        ("a b.py", b"x\r\ny\r\n", b"x\r\nz\r\nz\r\n"),
        ('d/\u00e9".py', b"no end", b"no end\n"),
        ("a", b"x\nx\n", b"x\nx\nx\n"),
        ("a", b"lone\rcr\x0c\nend", b"lone\rCR\x0c\nend"),
        ("a", b"all\n", b""),
    ],
)
def test_git_applies_the_patch(tmp_path, path, before, after):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_bytes(before)
    subprocess.run(["git", "apply"], input=patches.unified(path, before, after), cwd=tmp_path, check=True)
    assert (tmp_path / path).read_bytes() == after


def test_version_one_never_changes():
    tried = case(PLAIN)
    assert planning.RULES == 1
    assert results.patch(tried) == b"--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-an old line\n+an new line\n"
    assert tried.copies.sabotaged[:16] == "3992fcfe6ee27a78"
    assert sha256(RUNNER)[:16] == "4d221f796d7d2cb7"
