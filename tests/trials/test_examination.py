"""What a trial runs, when it stops, and what it says where it could not check."""

import json
import os
import subprocess
import sys

import pytest

from tests.project import ROOT, answer
from tests.trials import projects
from tests.trials.projects import claim, needs, verdict

pytestmark = pytest.mark.slow
NONE = ("--sandbox", "none")
RELEASE_2 = "eb4b360"
FARES = {"fare.sh": "echo $((150 * $1))\n"}
MENDED = "$1 < 0 ? 0 : 150 * $1"


def mending(after=MENDED, command='[ "$(sh fare.sh -1)" = 0 ]'):
    return claim("fare.sh", "150 * $1", after, command)


def test_one_time_out_ends_the_trial(tmp_path):
    project = projects.create(tmp_path / "fares", FARES)
    (report,) = projects.reports(project, mending(command="sleep 60"), flags=(*NONE, "--timeout", "0.2"))
    assert (verdict(report), [step["ended"] for step in report["steps"]]) == ("timeout", ["timeout"])
    assert not project.codes()


@needs("make")
@pytest.mark.parametrize(
    ("files", "suite"), [({}, "not_found"), ({"Makefile": "test:\n\tabsent-runner\n"}, "cannot_run")]
)
def test_a_suite_that_is_missing_or_cannot_run_is_said_to_be(tmp_path, files, suite):
    (document,) = projects.documents(projects.create(tmp_path / "fares", FARES | files), mending(), flags=NONE)
    receipt = document["receipt"]
    assert (receipt["trial"]["result"], receipt["trial"]["suite"]) == ("demonstrated", suite)
    assert "control" in {gap["code"] for gap in receipt["not_established"]}
    assert not files or "absent-runner" in "".join(document["diagnosis"]["output"])


@needs("make")
def test_a_suite_that_already_fails_is_not_blamed_on_the_sandbox_alone(tmp_path):
    project = projects.create(tmp_path / "fares", FARES | {"Makefile": "test:\n\tfalse\n"})
    (document,) = projects.documents(project, mending(), flags=NONE)
    assert "Mend any test that fails" in document["diagnosis"]["cure"]
    assert "were not run with the repair" in project.cli("approve", document["run"]).err


@needs("make")
@pytest.mark.parametrize(("also", "result"), [("true", "demonstrated"), ("cmp fare.sh {}", "breaks")])
def test_a_replay_in_which_the_suite_cannot_run_is_incomplete(tmp_path, also, result):
    (needed := tmp_path / "installed").write_text(FARES["fare.sh"])
    files = {"Makefile": f"test:\n\ttest -f {needed}\n\t{also.format(needed)}\n"}
    project = projects.create(tmp_path / "fares", FARES | files)
    (report,) = projects.reports(project, mending(), flags=NONE)
    assert (report["result"], project.codes("--replay", *NONE)) == (result, set())
    needed.unlink()
    assert project.codes("--replay", *NONE) == {"replay.inconclusive"}


@needs("make")
def test_the_suite_runs_once_on_the_original_for_a_whole_series(tmp_path):
    files = {"Makefile": f"test:\n\tcat fare.sh >> {tmp_path}/seen\n"}
    found = projects.reports(projects.create(tmp_path / "fares", FARES | files), mending(), mending(), flags=NONE)
    assert [it["suite"] for it in found] == ["passed", "passed"]
    assert [MENDED in line for line in (tmp_path / "seen").read_text().splitlines()] == [False, True, True]


def test_a_finding_that_release_2_recorded_gets_the_newest_checks(repo, tmp_path):
    """Release 2 itself, from this repository's history, freezes the prior and records the run."""
    archive = subprocess.run(["git", "archive", RELEASE_2, "ledger"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs this repository's history")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=tmp_path, check=True)
    repo.write("src/fare.sh", FARES["fare.sh"])
    repo.commit()
    said = repo.says(answer(mending(), mending("$1 * 150", "grep -qF '1 * 150' fare.sh")))
    for words in (["init"], ["freeze", "review.toml"], ["run", "review", "--", *said]):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        subprocess.run([sys.executable, "-m", "ledger", *words], cwd=repo.path, env=env, check=True)
    (prior,) = repo.path.glob("priors/**/prior.json")
    assert json.loads(prior.read_bytes())["format"] == 2
    found = [it["receipt"]["trial"] for it in repo.ok("trial", "latest", *NONE)["trials"]]
    assert list(map(verdict, found)) == ["demonstrated", "reads_source"]
    assert not repo.codes("--replay", *NONE)
