"""The real Claude Code as the client of `ledger mcp`. The scripted model chooses the tool calls."""

import json
import re
import subprocess

from tests.project import BAD, GOOD, LEDGER
from tests.real_agents.model import Turn
from tests.store.support import receipts, until

BEGIN = Turn(tool="mcp__ledger__begin", arguments={"prior": "review", "model": "scripted"})


def call(tool, **arguments):
    """The model knows the run's id only if the result of `begin` has reached it."""

    def turn(body):
        run = re.findall(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}", json.dumps(body["messages"]))[-1]
        return Turn(tool=f"mcp__ledger__{tool}", arguments={"run": run, **arguments})

    return turn


def claude(project):
    servers = {"mcpServers": {"ledger": {"command": LEDGER, "args": ["mcp"]}}}
    command = ["claude", "--print", "--mcp-config", json.dumps(servers), "--allowedTools", "mcp__ledger"]
    done = subprocess.run(
        command, input="Review the code.", cwd=project.path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_claude_code_drives_a_whole_run(project, model):
    steps = [BEGIN, call("prompt"), call("check", answer=BAD), call("finish", answer=GOOD)]
    model.script = [*steps, Turn(tool="mcp__ledger__findings", arguments={"status": ["open"]}), Turn("Done.")]
    claude(project)
    assert model.saw(project.cli("prompt", "review").out.strip())
    assert model.saw("quote.absent")
    assert model.saw(project.ok("findings")["cases"][0]["id"])
    (receipt,) = receipts(project)
    assert (receipt["outcome"], receipt["checks"]) == ("admitted", 1)
    assert (receipt["folder"] / "response.txt").read_text() == GOOD
    assert (project.codes(), project.ok("log")["runs"][0]["model"]) == (set(), "scripted")


def test_claude_code_that_stops_halfway_leaves_no_run_open(project, model):
    model.script = [BEGIN, Turn("I would rather not.")]
    claude(project)
    until(lambda: project.codes() == set())
    assert "went away" in receipts(project)[0]["failure"]["message"]
