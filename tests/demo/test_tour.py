import json
import os
import shutil
import subprocess
import sys

import pytest

from ledger.demo import tour
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import ROOT, Project

STEPS = {
    "freeze": "frozen",
    "scan": "2 new",
    "dismiss": "dismissed",
    "change": "committed",
    "scan_again": "1 new",
    "admitted": "admitted",
    "misfiled": "admitted",
    "rejected": "rejected",
    "crash": "failed",
    "review": "refuted",
    "verify": "verified",
    "tamper": "failed",
}


def results(reply):
    assert reply.status == 0, reply.err
    return {step["name"]: step["result"] for step in reply.json["steps"]}


@needs_bubblewrap
@pytest.mark.slow
def test_the_demo_leaves_a_ledger_that_verifies_and_no_key(tmp_path, isolated):
    reply = Project(tmp_path).installed("demo", "kept", "--json")
    assert results(reply) == STEPS | {"trial": "demonstrated", "trial_misfiled": "blind"}
    kept = Project(tmp_path / "kept")
    assert (kept.codes(), kept.git("status", "--porcelain")) == (set(), "")
    assert b"PRIVATE KEY" not in kept.git_objects()
    assert not (isolated / ".config").exists()
    assert Project(tmp_path).json("demo", "kept")["error"]["code"] == "demo.not_empty"


@pytest.mark.slow
def test_without_a_sandbox_the_demo_says_why_it_shows_no_trial(tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("git", "sh"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    reply = Project(tmp_path).cli("demo", "--json", env={"PATH": str(tmp_path / "bin")})
    assert results(reply) == STEPS | {"trial": "skipped"}
    assert "bubblewrap" in reply.out


def test_the_agent_reports_what_the_files_hold(tmp_path):
    def findings(source):
        (tmp_path / "other.py").write_text(source)
        env = {"LEDGER_CORPUS_DIR": str(tmp_path), "LEDGER_SESSION_FILE": os.devnull}
        done = subprocess.run(
            [sys.executable, tour.HERE / "agent.py", "handlers"], input=b"", capture_output=True, env=env
        )
        return [(item["exact_bytes"], item["novelty"]) for item in json.loads(done.stdout)["findings"]]

    assert findings("try: go()\nexcept OSError: pass\n") == [("except OSError: pass", "NEW")]
    assert findings("try: go()\nexcept OSError: raise\n") == []


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", target)
    assert "verified" in run("env/bin/ledger", "demo")
    assert "evidence-ledger" in run("env/bin/evidence-ledger", "--version")
    (shipped,) = tmp_path.glob("env/lib/*/site-packages/ledger/schemas")
    assert sorted(os.listdir(shipped)) == sorted(os.listdir(ROOT / "schemas"))
