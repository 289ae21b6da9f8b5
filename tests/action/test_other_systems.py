"""The commands that docs/ci.md gives for other CI systems, with a scripted agent in place of the model."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.action.runner import GUIDE
from tests.project import LEDGER, answer, finding

pytestmark = pytest.mark.slow

SCAN, VERIFY = re.findall(r"(?s)```sh\n(.*?)```", GUIDE.partition("## Other CI systems")[2])


def play(script, checkout):
    assert "claude" not in script
    env = os.environ | {"PATH": f"{Path(LEDGER).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["sh", "-ec", script], cwd=checkout.path, env=env).returncode


def test_a_tripped_gate_keeps_its_status_and_is_published(site):
    site.commit("change", {"src/calc.py": "print(eval(input()))\n"}, "main")
    new = finding(path="src/calc.py", exact_bytes="eval(input())", novelty="NEW", known_condition_id=None)
    script = SCAN.replace("--agent claude", shlex.join(["--", *site.repo.says(answer(new))]))
    assert play(script, site.remote.clone("ci", "--branch", "change")) == 4
    assert site.ledger("verify")["runs"]["admitted"] == 1


def test_a_merge_that_drops_a_run_does_not_verify(project):
    project.write(".github/ledger-signers", project.cli("key", "show", "--allowed-signers").out)
    project.commit()
    project.run()
    project.commit("An honest change")
    assert play(VERIFY, project) == 0
    [start] = project.path.rglob("start.json")
    shutil.rmtree(start.parent)
    project.commit("Tidy up")
    assert play(VERIFY, project) == 1
