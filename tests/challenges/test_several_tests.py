"""A finding that was tried with more than one test or repair. Each challenge speaks for the one that it saw."""

import zipfile

import pytest

from tests.challenges.answers import (
    DISPUTES,
    NO_SANDBOX,
    RAISES,
    REPAIR,
    case,
    challenge,
    part,
    reported,
    response,
    script,
)
from tests.project import QUOTE, answer, finding
from tests.render.checker.vectors import check

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_second")]


def written(after, **parts):
    """A challenger's answer with a repair and a reproducer."""
    return response(repair=REPAIR | {"after_exact": QUOTE.replace("pass", after)}, reproducer=RAISES, **parts)


def faulting(after):
    quote = {"path": "reproducer", "exact_bytes": "check.py"}
    return written(after, test=part("fails") | {"quotes": [quote]})


def tried_by_hand(project, run, command="python3 -S check.py"):
    file = project.write("check.py", RAISES["files"][0]["text"])
    reply = project.cli("trial", run, "F1", *NO_SANDBOX, "--reproducer", command, "--attach", file, "--json")
    file.unlink()
    return reply.json["trials"][0]


def bundled(project, tmp_path):
    """Return the word of the case's bundle, which the checker page must derive too."""
    project.ok("bundle", case(project)["id"], "--out", file := tmp_path / "made.zip")
    assert check([file.read_bytes()]) == [{"result": "verified", "problems": []}]
    return zipfile.ZipFile(file).read("README.md").decode().split("\n")[0].split()[-1]


def test_agreement_does_not_pass_to_a_test_that_a_later_challenger_wrote(project, tmp_path):
    run = project.run(answer(finding()))["run"]
    assert challenge(project, f"{run}:F1", response(test=part("moot")))[0] == 0
    status, made = challenge(project, f"{run}:F1", written("raise", test=part("cannot_tell")))
    assert (status, made["trial"]["receipt"]["trial"]["result"]) == (3, "demonstrated")
    assert (case(project)["evidence"], bundled(project, tmp_path)) == ("reproduced", "reproduced")
    assert challenge(project, f"{run}:F1", response())[0] == 0
    assert (case(project)["evidence"], bundled(project, tmp_path)) == ("withstood", "withstood")


def test_a_challenger_is_shown_the_trial_with_a_verdict_and_a_later_one_takes_nothing_away(project, tmp_path):
    run = project.run(answer(finding(repair=REPAIR)))["run"]
    shown = tried_by_hand(project, run)
    assert tried_by_hand(project, run, "no-such-program")["receipt"]["trial"]["result"] == "inconclusive"
    project.cli("challenge", f"{run}:F1", "--", "sh", "-c", f"cat > {tmp_path / 'prompt'}")
    assert '"result": "demonstrated"' in (tmp_path / "prompt").read_text()
    assert challenge(project, f"{run}:F1", response())[0] == 0
    assert tried_by_hand(project, run)["run"] != shown["run"]
    assert (case(project)["evidence"], bundled(project, tmp_path)) == ("withstood", "reproduced")


def test_a_challengers_repair_replaces_a_demonstrated_one_only_if_it_faults_the_test(project):
    run = project.run(answer(finding()))["run"]
    assert challenge(project, f"{run}:F1", written("raise  # first", test=part("moot")))[1]["trial"]
    assert challenge(project, f"{run}:F1", written("raise  # needless"))[1]["trial"] is None
    assert challenge(project, f"{run}:F1", faulting("raise  # newer"))[1]["trial"]
    assert "# newer" in project.ok("approve", run, "F1")["patch"]


def test_the_repair_that_was_approved_last_is_applied_and_retested(project):
    run = project.run(answer(finding()))["run"]
    first = challenge(project, f"{run}:F1", written("raise  # first", test=part("moot")))[1]["trial"]
    second = challenge(project, f"{run}:F1", faulting("raise  # second"))[1]["trial"]
    for trial in (second, first):
        project.ok("approve", trial["run"])
    assert project.ok("apply", run, "F1")["trial"] == first["run"]
    project.ok("freeze", "review.toml")
    retested = project.ok("retest", f"{run}:F1", *NO_SANDBOX)
    start = (project.path / retested["path"]).parent.with_name("start.json")
    assert first["sha256"] in start.read_text()


def reported_again(project):
    """Return two runs that make one claim. The first withstood, and the second brings a test of something else."""
    first = project.run(answer(finding(repair=REPAIR, reproducer=RAISES)))["run"]
    project.ok("trial", first, *NO_SANDBOX)
    assert challenge(project, f"{first}:F1", response())[0] == 0
    counts = REPAIR | {"after_exact": QUOTE.replace("pass", "amount += 1")}
    test = script("from till import total\nassert total(['x']) == 1\n")
    return first, project.run(answer(finding(repair=counts, reproducer=test)))["run"]


def test_a_later_test_is_not_said_to_have_withstood_and_fixes_nothing(project):
    first, second = reported_again(project)
    project.ok("trial", second, *NO_SANDBOX)
    assert "no challenger saw its newest trial" in case(project)["grounds"]
    for run, word in ((first, "withstood"), (second, "reproduced")):
        assert f"evidence: {word}" in project.cli("show", run, "F1").out
    for command in ("approve", "apply"):
        project.ok(command, second, "F1")
    project.ok("freeze", "review.toml")
    for run in (first, second):
        reply = project.cli("retest", f"{run}:F1", *NO_SANDBOX)
        assert reply.status == 1 and f"the test of {first}:F1" in reply.out


def test_a_retest_takes_the_test_of_the_finding_that_it_names(project):
    first, second = (project.run(answer(finding(repair=REPAIR, reproducer=RAISES)))["run"] for _ in range(2))
    for run in (first, second):
        project.ok("trial", run, *NO_SANDBOX)
    project.write("src/more.py", "")
    project.ok("freeze", "review.toml")
    assert f"the test of {first}:F1" in project.cli("retest", f"{first}:F1", *NO_SANDBOX).out


def test_a_trial_that_says_no_ends_what_withstood_before_it(project):
    first, second = reported_again(project)
    assert tried_by_hand(project, first, "python3 -S check.py && false")["receipt"]["trial"]["result"] == "not_fixed"
    project.ok("trial", second, *NO_SANDBOX)
    assert case(project)["evidence"] == "reproduced"


def test_approve_takes_a_case_and_warns_of_its_dispute(project):
    id = reported(project, tried=True)
    assert challenge(project, id, DISPUTES)[0] == 1
    for command in ("approve", "apply"):
        reply = project.cli(command, id)
        assert reply.status == 0 and "A challenge disputes" in reply.err
