"""The workflows of docs/ci.md. A few lines here stand in for GitHub's runner; git, bash and `ledger` are real."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.project import DRAFT, GOOD, LEDGER, ROOT, SOURCE, Project, answer, finding

WORKFLOWS = {
    name: text
    for text, name in re.findall(
        r"```yaml\n(# \.github/workflows/(\S+)\n.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL
    )
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@needs("actionlint")
def test_actionlint_accepts_them():
    def lint(text):
        return subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)

    assert set(WORKFLOWS) == {"ledger-scan.yml", "ledger-record.yml", "ledger-verify.yml"}
    for text in WORKFLOWS.values():
        done = lint(text)
        assert done.returncode == 0, done.stdout + done.stderr
    assert lint(WORKFLOWS["ledger-record.yml"].replace("outputs.prior }}", "outputs.typo }}")).returncode == 1


def play(workflow, job, remote, name, values, ref="main"):
    """Run a job's shell steps in a fresh checkout. Return each step's status, and the runner's folder."""
    yaml = pytest.importorskip("yaml", reason="needs PyYAML")
    checkout = remote.clone(name)
    checkout.git("checkout", "-q", ref)
    temp = checkout.path.with_name(f"{name}-temp")
    temp.mkdir()
    env = os.environ | {"RUNNER_TEMP": str(temp), "GITHUB_REF_NAME": "main", "CI": "true"}
    env["PATH"] = f"{Path(LEDGER).parent}{os.pathsep}{env['PATH']}"
    for file in ("ENV", "OUTPUT", "STEP_SUMMARY"):
        (temp / file).touch()
        env[f"GITHUB_{file}"] = str(temp / file)
    statuses = []
    for step in yaml.safe_load(WORKFLOWS[workflow])["jobs"][job]["steps"]:
        if "run" in step and step["name"] != "Install" and ("if" in step or not any(statuses)):
            own = {key: values[value.strip("${ }")] for key, value in step.get("env", {}).items()}
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            statuses.append(subprocess.run(command, cwd=checkout.path, env=env | own | pairs(temp / "ENV")).returncode)
    return statuses, temp


def pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


@pytest.mark.slow
@needs("bash")
@needs("jq")
def test_a_matrix_records_and_a_pull_request_that_drops_a_run_fails(repo, tmp_path):
    key = tmp_path / "ci-key"
    repo.ok("init", "--here")
    repo.ok("key", "show", "--create", "--key", key)
    repo.ok("key", "add", f"{key}.pub")
    repo.write(".github/ledger-signers", repo.cli("key", "show", "--allowed-signers").out)
    repo.write("priors/review.toml", DRAFT)
    repo.write("review-agent", f'#!/bin/sh\n[ "$1" = large ] && {" ".join(repo.says(GOOD))}\n').chmod(0o755)
    repo.commit()
    remote = repo.clone("remote.git", "--bare")

    values = {"secrets.LEDGER_RUN_KEY": key.read_text()}
    statuses, temp = play("ledger-record.yml", "freeze", remote, "freeze", values)
    assert statuses == [0, 0]
    frozen = pairs(temp / "OUTPUT")
    for model, status, outcome in (("small", 3, "failed"), ("large", 0, "admitted")):
        values |= {"needs.freeze.outputs.prior": frozen["prior"], "matrix.model": model}
        values["needs.freeze.outputs.commit"] = frozen["commit"]
        statuses, temp = play("ledger-record.yml", "record", remote, model, values, frozen["commit"])
        assert statuses == [0, status, 0, 0]
        assert re.search(f"^## Run .*: {outcome}$", (temp / "STEP_SUMMARY").read_text(), re.MULTILINE)
        assert f'"executionSuccessful":{str(not status).lower()}' in (temp / "run.sarif").read_text()
        assert Project(tmp_path / model).git("rev-parse", "HEAD") == frozen["commit"]

    base = {"github.event.pull_request.base.sha": remote.git("rev-parse", "main")}
    assert play("ledger-verify.yml", "verify", remote, "honest", base)[0] == [0]
    fork = Project(tmp_path / "honest")
    runs = fork.verify()["runs"]
    assert (runs["admitted"], runs["failed"], runs["open"]) == (1, 1, 0)
    [failed] = [path for path in fork.path.rglob("receipt.json") if '"outcome": "failed"' in path.read_text()]
    shutil.rmtree(failed.parents[1])
    fork.commit("Tidy up")
    assert play("ledger-verify.yml", "verify", fork, "dishonest", base)[0] == [1]


@pytest.mark.slow
@needs("bash")
@needs("jq")
def test_a_pull_request_is_red_until_its_new_case_is_dismissed(repo, tmp_path, monkeypatch, capfd):
    key, agent = tmp_path / "ci-key", tmp_path / "bin" / "review-agent"
    monkeypatch.setenv("PATH", f"{agent.parent}{os.pathsep}{os.environ['PATH']}")
    agent.parent.mkdir()
    remote = repo.clone("remote.git", "--bare")
    repo.git("remote", "add", "origin", remote.path)
    repo.ok("init", "--branch", "ledger")
    repo.ok("key", "show", "--create", "--key", key)
    repo.ok("key", "add", f"{key}.pub")
    repo.ok("publish", "origin")
    for branch, text in (("change", f"import os\n{SOURCE}print(eval(input()))\n"), ("binary", "\0")):
        repo.git("checkout", "-q", "-b", branch, "main")
        repo.write("src/till.py" if branch == "change" else "logo.png", text)
        repo.commit()
    repo.git("push", "-q", "origin", "change", "binary")
    code = remote.git("rev-parse", "main", "change")

    def job(name, ref, *findings):
        agent.write_text(f"#!/bin/sh\n{' '.join(repo.says(answer(*findings)))}\n")
        agent.chmod(0o755)
        base = "" if ref == "main" else remote.git("rev-parse", "main")
        values = {"secrets.LEDGER_RUN_KEY": key.read_text(), "github.event.pull_request.base.sha": base}
        statuses, temp = play("ledger-scan.yml", "scan", remote, name, values, ref)
        written = pairs(temp / "OUTPUT") and json.loads((temp / "cases.sarif").read_text())["runs"][0]["results"]
        return statuses, len(written), json.loads((temp / "scan.json").read_text())["new"]

    old, new = (
        finding(path="src/till.py", novelty="NEW", known_condition_id=None, **own)
        for own in ({}, {"exact_bytes": "eval(input())"})
    )
    assert job("push", "main", old)[:2] == ([0, 0, 0, 0], 1)
    statuses, results, (id,) = job("pull", "change", old, new)
    assert (statuses, results) == ([0, 4, 0, 0], 2)
    assert re.search(rf'"failing": \[\s*"{id}"', capfd.readouterr().out)
    repo.git("fetch", "-q", "origin")
    repo.ok("triage", id, "--as", "dismissed", "--because", "It is a calculator.")
    repo.ok("publish", "origin")
    assert job("again", "change", old, new) == ([0, 0, 0, 0], 1, [])
    assert job("other", "binary") == ([0, 0, 0, 0], 0, [])
    assert remote.git("rev-parse", "main", "change") == code
