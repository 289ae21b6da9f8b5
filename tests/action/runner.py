"""A stand-in for GitHub's runner. It runs the steps of action.yml, and only notes those that use another action."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests.action.hub import NUMBER, REPOSITORY, TOKEN
from tests.project import ROOT, Project

FOLDER = ROOT / ".ci" / "action"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text())
GUIDE = (ROOT / "docs" / "ci.md").read_text()
WORKFLOWS = {name: text for text, name in re.findall(r"(?s)```yaml\n(# \.github/workflows/(\S+)\n.*?)```", GUIDE)}


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def filled(text, context):
    """Replace each `${{ }}`. It knows only what the action and the guide use."""

    def value(found):
        names = r"\b(?:inputs|steps|github|secrets|matrix)\.[\w.-]+"
        code = re.sub(names, lambda it: repr(context.get(it[0], "")), found[1])
        code = re.sub(r"!(?=cancelled)", "not ", code).replace("&&", "and")
        return str(eval(code, {"always": lambda: True, "cancelled": lambda: "cancelled" in context}))

    return re.sub(r"\$\{\{ (.*?) \}\}", value, str(text))


class Job:
    """One job, with the shallow checkout that actions/checkout makes of `ref`."""

    def __init__(self, hub, folder, name, event, ref, *, token=TOKEN, actor="alice"):
        self.hub, self.temp, self.token = hub, folder / "temp", token
        self.temp.mkdir(parents=True)
        (folder / "home").mkdir()
        (folder / "event.json").write_text(json.dumps(event))
        commit = hub.remote.git("rev-parse", ref)
        self.checkout = Project(folder / "checkout")
        self.checkout.path.mkdir()
        self.checkout.git("init", "-q")
        self.checkout.git("remote", "add", "origin", f"{hub.url}/{REPOSITORY}")
        self.checkout.git("fetch", "-q", "--depth=1", hub.remote.path.as_uri(), ref)
        branch = ref.removeprefix("refs/heads/")
        self.checkout.git("checkout", "-q", *(["--detach"] if branch == ref else ["-B", branch]), commit)
        # Nothing may change this machine, start a hosted agent, or be sent anywhere but to the stand-in.
        for command in ("sudo", "claude", "codex", "gemini"):
            program(folder / "bin", command, "exit 1")
        self.env = os.environ | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "no_proxy": "127.0.0.1",
            "CI": "true",
            "RUNNER_TEMP": str(self.temp),
            "RUNNER_ENVIRONMENT": "self-hosted",
            "GITHUB_ACTION_PATH": str(FOLDER),
            "GITHUB_ACTOR": actor,
            "GITHUB_API_URL": f"{hub.url}/api",
            "GITHUB_SERVER_URL": hub.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "1",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_SHA": commit,
            "GITHUB_REF_NAME": branch if branch != ref else f"{NUMBER}/merge",
            "GITHUB_HEAD_REF": event["pull_request"]["head"]["ref"] if "pull_request" in event else "",
        }

    def run(self, *, install=False, cancel_when=None, failing=(), **inputs):
        """Without `install`, the tests' own environment stands in for the one that the first step would make."""
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        assert inputs.keys() <= ACTION["inputs"].keys()
        self.context = {f"inputs.{name}": inputs.get(name, it.get("default")) for name, it in ACTION["inputs"].items()}
        self.context["github.token"] = self.token
        self.log, self.summary, self.used, self.passed = "", "", {}, True
        for step in ACTION["runs"]["steps"]:
            if not (filled(step["if"], self.context) == "True" if "if" in step else self.passed):
                outcome, outputs = "skipped", {}
            elif "uses" in step:
                name = step["uses"].partition("@")[0].rpartition("/")[2]
                self.used[name] = {key: filled(it, self.context) for key, it in step["with"].items()}
                outcome, outputs = "failure" if name in failing else "success", {}
            elif step.get("id") == "install" and not install:
                outcome, outputs = "success", self._installed()
            else:
                outcome, outputs = self._shell(step, cancel_when if step.get("id") == "scan" else None)
            self.passed &= outcome in ("success", "skipped")
            self.context[f"steps.{step.get('id')}.outcome"] = outcome
            self.context |= {f"steps.{step.get('id')}.outputs.{name}": it for name, it in outputs.items()}
        self.outputs = {name: filled(it["value"], self.context) for name, it in ACTION["outputs"].items()}
        assert (self.outputs["result"] == "passed") == self.passed, self.log
        assert "Traceback" not in self.log, self.log
        return self

    def _installed(self):
        work = self.temp / f"evidence-ledger.{os.urandom(3).hex()}"
        (work / "venv").mkdir(parents=True)
        program(work / "venv" / "bin", "python", f'exec "{sys.executable}" "$@"')
        return {"work": str(work), "index": f"{self.env['HOME']}/.cache/evidence-ledger"}

    def _shell(self, step, cancel_when):
        files = {f"GITHUB_{name}": self.temp / name for name in ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH")}
        for path in files.values():
            path.write_text("")
        env = self.env | files | {name: filled(it, self.context) for name, it in step.get("env", {}).items()}
        with subprocess.Popen(
            [shutil.which(step["shell"]), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.checkout.path / filled(step.get("working-directory", "."), self.context),
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            while cancel_when and process.poll() is None and not cancel_when():
                time.sleep(0.1)
            if cancel_when:
                self.context["cancelled"] = True
                process.send_signal(signal.SIGINT)
            self.log += re.sub(r"(?m)^::add-mask::.*\n", "", process.communicate(timeout=600)[0])
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        outputs = dict(line.split("=", 1) for line in Path(files["GITHUB_OUTPUT"]).read_text().splitlines())
        return "cancelled" if cancel_when else "failure" if process.returncode else "success", outputs
