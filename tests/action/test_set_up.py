"""The action's file, the guide's workflows, and the two steps that set a runner up. `sudo` is always a stand-in."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

import ledger
from tests.action.runner import ACTION, FOLDER, GUIDE, WORKFLOWS, program


def needs(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}")


def test_no_expression_reaches_a_shell_and_other_actions_are_pinned():
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step.get("run", "")
        assert "run" in step or re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"])


def test_the_guide_gives_the_actions_own_inputs_and_defaults():
    rows = re.findall(r"(?m)^\| `([a-z][a-z-]*)` \| ?(?:`(\S+)`|[^|]*?) \|", GUIDE)
    assert len(rows) > 5 and rows == [(name, ACTION["inputs"][name].get("default", "")) for name, _ in rows]


@pytest.mark.slow
@needs("actionlint")
@needs("shellcheck")
def test_the_linters_accept_the_scripts_and_the_guides_workflows(repo):
    subprocess.run(["shellcheck", *FOLDER.glob("*.sh")], check=True)
    shutil.copytree(FOLDER, repo.path / "action")

    def lint(text):
        # actionlint checks the inputs only of an action that it can read.
        repo.write(".github/workflows/it.yml", text.replace("OWNER/evidence-ledger/.ci/action@COMMIT", "./action"))
        return subprocess.run(["actionlint"], cwd=repo.path, capture_output=True, text=True)

    assert set(WORKFLOWS) == {"ledger.yml", "ledger-weekly.yml"}
    for text in WORKFLOWS.values():
        done = lint(text)
        assert done.returncode == 0, done.stdout + done.stderr
    assert 'input "keys" is not defined' in lint(WORKFLOWS["ledger.yml"].replace(" key:", " keys:")).stdout


INSTALL = ["-n apt-get update -qq", "-n apt-get install -y -qq bubblewrap"]
LIFT = ["-n sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0"]


@pytest.mark.parametrize(
    ("runner", "present", "isolate", "calls", "said"),
    [
        ("github-hosted", ["bwrap", "lifted"], "true", [], ""),
        ("github-hosted", ["lifted"], "true", INSTALL, ""),
        ("github-hosted", [], "true", INSTALL + LIFT, ""),
        ("github-hosted", ["bwrap", "refusing"], "true", LIFT, "::error::"),
        ("self-hosted", ["bwrap"], "true", [], "::error::"),
        ("self-hosted", [], "false", [], "::warning::"),
    ],
)
def test_bubblewrap_is_mended_only_on_githubs_runners(tmp_path, runner, present, isolate, calls, said):
    # PATH holds the stand-ins alone, and they use only the shell's own commands.
    tools, spare = tmp_path / "bin", tmp_path / "spare"
    sudo = 'echo "$*" >>calls; [ ! -e refusing ] || exit 1\ncase "$*" in *sysctl*) : >lifted;; *install*) {};; esac'
    program(tools, "sudo", sudo.format(f"{shutil.which('cp')} spare/bwrap bin"))
    program(tools if "bwrap" in present else spare, "bwrap", "[ -e lifted ]")
    for name in ("calls", *present):
        (tmp_path / name).touch()
    env = {"PATH": str(tools), "RUNNER_ENVIRONMENT": runner, "LEDGER_ACTION_ISOLATE": isolate}
    command = [shutil.which("bash"), FOLDER / "bubblewrap.sh"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (tmp_path / "calls").read_text().splitlines() == calls
    assert (done.returncode, done.stdout.partition("bubblewrap")[0]) == (int(said == "::error::"), said)


@pytest.mark.slow
def test_the_guides_workflow_installs_the_ledger_and_runs_none_of_the_pull_requests_modules(site, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')\n"
    site.commit("change", {f"{name}.py": trap for name in ("venv", "pip", "ledger", "json", "job")}, "main")
    site.commit("change", {"src/calc.py": "import os\n"})
    args = yaml.safe_load(WORKFLOWS["ledger.yml"])["jobs"]["ledger"]["steps"][-1]["with"]["args"]
    job = site.pull_request()
    job.env["PATH"] += f"{os.pathsep}{os.path.dirname(sys.executable)}"  # for ruff
    job.run(install=True, python=sys.executable, key=site.key, args=args)
    assert not job.passed and "The gate fails on" in job.summary and "src/calc.py" in job.summary
    assert not (tmp_path / "sprung").exists() and job.outputs["ledger"].startswith(str(job.temp))
    assert ledger.__version__ in subprocess.check_output([job.outputs["ledger"], "--version"], text=True)
