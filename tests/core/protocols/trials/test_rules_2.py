"""Trial rules 2 without a ledger: the result table, reports, patterns and patches."""

import random
import subprocess
from dataclasses import replace

import pytest

from ledger.core.format.patterns import matches, named
from ledger.core.format.receipt import Located
from ledger.core.format.trial import Reproducer, VerificationSpec
from ledger.core.protocols.trials import junit, paths
from ledger.core.protocols.trials.plan import Mismatch, Trial, answered
from ledger.core.protocols.trials.retest import Retest
from ledger.core.protocols.trials.tasks import Exit, exited
from tests.core.protocols.trials.trial_cases import ISOLATED, RUN, finding, frozen

FILES = {"a.txt": b"an old line\n", "tests/t.txt": b"assert old\n"}
TEST_EDIT = ("tests/t.txt", "assert old", "")
STATUS = {"+": "passed", "-": "failed", "!": "error", "~": "skipped", "?": "uncollected"}


def claim(*related, reproducer=None, **main):
    plain = finding(**main)
    places = [dict(zip(("path", "exact_bytes", "after_exact"), item, strict=True)) for item in related]
    located = [Located(path=item[0], line=1) for item in related]
    whole = plain.claim | {"related": places, "reproducer": reproducer}
    return plain.model_copy(update={"claim": whole, "related": located})


def ending(word):
    """An exit status, or one and a report: `1 a+ b-` is exit 1, with the test a passing and b failing."""
    if isinstance(word, Exit):
        return word
    if isinstance(word, int):
        return exited(word)
    code, *tests = word.split()
    return replace(exited(int(code)), tests="".join(f"{STATUS[it[-1]]} {it[:-1]}\n" for it in tests).encode())


def on_trial(tried=None, *, control=False, report=False, late=False):
    commands = VerificationSpec(
        argv=["t"], control=["c"] if control else None, setup=["s"], report="r.xml" if report else None
    )
    reproducer = Reproducer(argv=["r"], timeout=1.0, files=[]) if late else None
    return Trial(2, frozen(FILES, verification=commands), tried or claim(), reproducer)


def judged(before, after, control=None, *, sabotaged=1, tried=None, guard=None, report=None):
    """A list gives the endings of both rounds. With `guard`, a reproducer decides and that is the frozen command."""
    report = any(isinstance(it, str) for it in (before, after, *(guard or ()))) if report is None else report
    trial = on_trial(tried, control=bool(control), report=report, late=bool(guard))
    ends = {"control": control, "verification": guard, trial.deciding.command: (before, after, sabotaged)}
    picked = [ends[step.command][("original", "repaired", "sabotaged").index(step.on)] for step in trial.steps]
    exits = [
        ending(it[step.round - 1] if type(it) is list else it) for it, step in zip(picked, trial.steps, strict=True)
    ]
    found = trial.report(RUN, exits, ISOLATED)
    return found, {code for code, _ in trial.gaps(found)}


MANY = [f"t{number:04}" for number in range(1001)]
SETUP = Exit("exit", 2, in_setup=True)
NO_IMPORT = exited(1, b"ModuleNotFoundError: No module named 'till'")


@pytest.mark.parametrize(
    ("before", "after", "control", "expected"),
    [
        (1, 0, (0, 0), "demonstrated"),
        (1, 1, (0, 0), "not_fixed"),
        (0, 0, (0, 0), "no_effect"),
        (0, 1, None, "breaks"),
        (1, 0, (0, 1), "breaks"),
        (1, SETUP, None, "breaks"),
        (NO_IMPORT, 0, None, "demonstrated"),
        (1, NO_IMPORT, None, "not_fixed"),
        (NO_IMPORT, NO_IMPORT, None, "not_collected"),
        (SETUP, 0, None, "setup_failed"),
        (1, 1, (1, 1), "control_failed"),
        (0, 1, (1, 1), "control_failed"),
        (127, 0, None, "not_started"),
        (1, Exit("timeout"), None, "timeout"),
        ([1, 0], 0, None, "flaky"),
        (1, [0, 1], None, "flaky"),
        ("1 a- b+", "0 a+ b+", None, "demonstrated"),
        ("1 a! b+", "0 a+ b+", None, "demonstrated"),
        ("1 a- b+ c-", "1 a+ b+ c-", None, "demonstrated"),
        ("0 a-", "0 a+", None, "demonstrated"),
        ("0 a-", "0 a-", None, "not_fixed"),
        ("1 a-", "0 a+", ("1 b+ c-", "1 b+ c-"), "demonstrated"),
        ("1 a-", "0 a+", (0, 0), "demonstrated"),
        ("1 a-", "0 a+", ("1 b+ c-", "1 b- c-"), "breaks"),
        ("1 a-", "0 a+", ("0 b+", 0), "breaks"),
        ("1 a-", "0 a+", ("1 b-", "1 b-"), "control_failed"),
        ("1 a-", "0 a+", ("2 b+ m?", "2 b+ m?"), "control_failed"),
        ("1 a- b+", "1 a+ b+", None, "not_fixed"),
        ("1 a- b+", "0 a~ b+", None, "not_fixed"),
        ("1 a- b+", "0 b+", None, "not_fixed"),
        ("1 a- b+", "0 b+ new+", None, "not_fixed"),
        ("1 a- b+", "0 a+", None, "breaks"),
        ("1 a- b+", "0 a+ b~", None, "breaks"),
        ("1 a- b+ b+", "0 a+ b+", None, "breaks"),
        ("1 a- b+", 0, None, "breaks"),
        ("1 a-", "1 a+ new-", None, "breaks"),
        ("1 a- b~", "1 a+ b-", None, "breaks"),
        ("1 a- b-", "2 a+ m?", None, "breaks"),
        ("1 a-", "0 a+", ("1 b+ c-", "1 b+ c- new-"), "breaks"),
        ("2 a- m?", "1 a+ m1-", None, "demonstrated"),
        ("1 a-", 0, None, "no_report"),
        (1, "0 a+", None, "no_report"),
        ("2 m?", "2 m?", None, "not_collected"),
        ("2 m?", "0 a+", None, "not_collected"),
        ("5", "5", None, "not_collected"),
        ("1 a!", "1 a!", None, "not_collected"),
        (["1 a- b-", "1 a+ b-"], "1 a+ b-", None, "flaky"),
        ("1 a- b-", ["1 a+ b-", "1 a- b-"], None, "flaky"),
        (["1 a- x1+", "1 a- x2+"], ["0 a+ x3+", "0 a+ x4+"], None, "demonstrated"),
    ],
)
def test_the_result_table(before, after, control, expected):
    report, _ = judged(
        before, after, control, report=any("+" in str(it) or isinstance(it, str) for it in (before, after))
    )
    assert (report.reason or report.result) == expected
    assert (report.reason is not None) == (report.result == "inconclusive")
    assert (report.patch_sha256 is not None) == (expected == "demonstrated")


def test_the_report_names_the_tests_and_the_gaps_say_how_it_was_judged():
    report, gaps = judged("1 a- b+ c-", "1 a+ b+ c-")
    assert (report.tests.fixed, report.tests.still_failing, report.tests.still_passing) == (["a"], ["c"], 1)
    assert "report_honest" in gaps and not {"tests_ran", "control", "sabotage_noticed"} & gaps
    assert {"tests_ran", "control"} <= judged(1, 0)[1]
    assert "control_ran" in judged("1 a-", "0 a+", (0, 0))[1]
    assert "sabotage_noticed" in judged("1 a- b+", "0 a+ b+", sabotaged="1 a+ b-")[1]
    assert judged(0, 0, sabotaged=0)[0].result == judged("0 a+", "0 a+", sabotaged="0 a+")[0].result == "blind"
    assert judged(1, 0, report=True)[0].reason == "no_report"
    assert report.concealed().tests is None


def test_the_frozen_tests_guard_a_reproducer():
    report, gaps = judged(1, 0, guard=("0 a+", "0 a+"))
    assert report.result == "demonstrated" and {"tests_ran", "frozen_command"} <= gaps
    assert judged(1, 0, guard=("0 a+", 0))[0].result == "breaks"
    assert judged(1, 0, guard=("1 a-", 0))[0].reason == "no_report"


@pytest.mark.parametrize(("after", "expected"), [("0 a+", "demonstrated"), ("0 a-", "not_fixed"), ("0", "not_fixed")])
def test_a_report_that_only_the_repaired_copy_has_is_not_ignored(after, expected):
    assert judged(1, after, guard=("0 b+", "0 b+"))[0].result == expected


def test_only_the_control_sees_edits_to_tests():
    edited = claim(TEST_EDIT)
    repaired = {
        (it.command, *sorted(it.task.overlay)) for it in on_trial(edited, control=True).steps if it.on == "repaired"
    }
    assert repaired == {("verification", "a.txt"), ("control", "a.txt", "tests/t.txt")}
    ends = "1 new- old+", "1 new+ old-"
    report, gaps = judged(*ends, ("0 old+", "0 old+"), tried=edited)
    assert (report.result, report.test_edits) == ("demonstrated", ["tests/t.txt"]) and "test_untouched" in gaps
    assert judged(*ends, ("0 old+", "0 old+"))[0].result == judged(*ends, tried=edited)[0].result == "breaks"
    assert judged(1, 0, tried=claim(TEST_EDIT, after=None))[0].reason == "flaky"


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("a", True), ("tests/t.txt", True), ("a.txt", False), ("a.txt/x", False), ("tests", False)],
)
def test_a_reproducer_may_add_files_and_replace_tests(path, allowed):
    prior, tried = frozen(FILES), claim(reproducer={"command": "true", "files": [{"path": path, "text": "x"}]})
    trial = Trial(2, prior, tried, answered(prior, tried))
    if allowed:
        assert list(trial.reproducer_files) == [path]
    else:
        with pytest.raises(Mismatch):
            _ = trial.steps


@pytest.mark.parametrize(
    ("fixed", "now", "expected"),
    [
        ([], 0, "fixed"),
        ([], 1, "still_fails"),
        ([], [0, 1], "flaky"),
        ([], NO_IMPORT, "not_collected"),
        ([], SETUP, "setup_failed"),
        ([], 127, "not_started"),
        (["a"], "1 a+ other-", "fixed"),
        (["a", "b"], "1 a+ b-", "still_fails"),
        (["a"], "0 other+", "test_missing"),
        (["a"], "0 a~ other+", "test_missing"),
        (["a"], 0, "no_report"),
        (["a"], "1 a+", "still_fails"),
        (["a"], ["0 a+", "1 a+"], "flaky"),
        (["a"], ["0 a+ other+", "1 a+ other-"], "fixed"),
        (MANY[:1000], [f"0 {'+ '.join(MANY)}+", f"1 {'+ '.join(MANY)}-"], "flaky"),
        (MANY[:999], f"1 {'+ '.join(MANY)}-", "fixed"),
        (MANY[:1000], f"1 {'+ '.join(MANY)}-", "still_fails"),
        (["a"], ["0 a+", "1 a-"], "flaky"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_retest(fixed, now, expected):
    retest = Retest(2, on_trial(report=bool(fixed)), fixed, frozen(FILES | {"tests/t.txt": b""}))
    report = retest.report(RUN, [ending(it) for it in (now if type(now) is list else [now, now])], ISOLATED)
    assert (report.reason or report.result) == expected
    assert ("test_untouched" in dict(retest.gaps(report))) == (expected == "fixed")


REPORT = b"""<?xml version="1.0" encoding="ISO-8859-1"?><testsuites><testsuite><testsuite>
<testcase classname="m" name="caf\xe9&#10;passed forged"/><testcase name="b"><system-out/><failure/></testcase>
<testcase name="b"><skipped/></testcase><testcase name="c"><error message="x"/></testcase></testsuite>
<testcase name="d" status="notrun"/><testcase name="e"><error message="collection failure"/></testcase>
<testcase name="f" status="FAILED"/><testcase name="g" status="run" result="skipped"/><testcase name="h" status="odd"/>
<testcase name="i" status="run" result="completed"><x><error/></x></testcase><testcase name="j"><x:error/></testcase>
</testsuite></testsuites>"""


def test_a_report_becomes_a_list():
    assert junit.statuses(junit.listing(REPORT)) == {
        "m::caf\xe9 passed forged": "passed",
        "b": "failed",
        "b #2": "skipped",
        "c": "error",
        "d": "skipped",
        "e": "uncollected",
        "f": "failed",
        "g": "skipped",
        "h": "skipped",
        "i": "passed",
        "j": "error",
    }
    assert junit.listing(b'<!DOCTYPE t><testsuite xmlns="urn:x"><testcase name="a"/></testsuite>') == b"passed a\n"
    bomb = b'<!DOCTYPE t [<!ATTLIST testcase name CDATA "long">]><testsuite><testcase/></testsuite>'
    for unreadable in (b"", REPORT[:-5], b"<html/>", b'<?xml version="1.0" encoding="x"?><testsuite/>', bomb):
        assert junit.listing(unreadable) is None


@pytest.mark.parametrize(
    ("patterns", "yes", "no"),
    [
        (paths.TESTS, "tests/a.py a/test/b.c a/test_b.py a_test.go a.spec.ts conftest.py", "latest.py contest/a"),
        (["data/"], "data/a a/data/b", "data a/data"),
        (["/a", "./b/c"], "a a/x b/c/d", "x/a x/b/c"),
        (["a/**/*.bin"], "a/x.bin a/b/c/x.bin", "x.bin a/x.py"),
        (["*.py", "!keep.py"], "a.py d/a.py", "d/keep.py"),
        (["a?*b*c", "[x"], "axbc aybbcxc [x", "abc axcb x"),
        (["[]a-c-]", "[!a-y]z"], "] b - zz", "d az"),
        (["[z-a!b]", "[!z-a]x", "[z-a]y", "[^q]w"], "! b ax ^w qw", "c z zy aw"),
        (["*a" * 30 + "b"], "a" * 30 + "b", "a" * 200),
    ],
)
def test_patterns(patterns, yes, no):
    assert [path for path in f"{yes} {no}".split() if matches(patterns, path)] == yes.split()


def test_a_pattern_is_read_from_the_corpus_and_from_the_top():
    assert named(["../lib/"], "src", "lib/a") and named(["/lib"], "src", "lib/a")
    assert named(["data/x"], "src", "src/data/x") and named(["src/data/x"], "src", "src/data/x")
    assert not named(["../lib/"], "src", "src/lib/a")


def test_git_applies_a_patch_of_many_edits(tmp_path):
    chance = random.Random(15)
    files, edits = {}, []
    for number in range(60):
        lines = [f"<{n}>" + chance.choice(["\n", "\n", "\r\n", " "]) for n in range(chance.randint(1, 40))]
        files[path := f"d/{number} \xe9.txt"] = "".join(lines).removesuffix(chance.choice(["", "\n"])).encode()
        for line in chance.sample(lines[:-1], min(len(lines) - 1, 4)) + [lines[-1].strip()] * (number % 2):
            edits.append((path, line, chance.choice(["", "x", "x\n", "\n\n", f"{line}y\n"])))
    (path, quote, after), *related = edits
    trial = Trial(2, frozen(files), claim(*related, path=path, quote=quote, after=after))
    (tmp_path / "top/d").mkdir(parents=True)
    for path, data in files.items():
        (tmp_path / "top" / path).write_bytes(data)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=trial.patch("top"), cwd=tmp_path, check=True)
    for path, quote, after in edits:
        files[path] = files[path].replace(quote.encode(), after.encode())
    assert {path: (tmp_path / "top" / path).read_bytes() for path in files} == files
    assert all(files[path] == change.after for path, change in trial.changes.items())
