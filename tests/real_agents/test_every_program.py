"""What holds for all three programs. The request that reached the model is the source of truth."""

import json
import tempfile
from pathlib import Path

import pytest

from tests.agents.recording import gaps, verdict
from tests.project import Project
from tests.real_agents.model import Turn
from tests.real_agents.support import ANSWERS, WORKSPACE, run, skill, write

PINNED = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]
INSTRUCTIONS = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}
# Each of these means something to one of the programs.
AWKWARD = "# @~/note.txt  a@property @load.py @{load.py} !{ls} {{args}} $mine $theirs\r\n\t@generalist é\n"

every = pytest.mark.parametrize("kind", ANSWERS)


def furnish(home, kind):
    """Give the user instructions, a skill, a hook and an MCP server. Return the file that the last two make."""
    made = home / "started"
    write(home, "note.txt", "FROM HOME: a note")
    write(home, f".{kind}/{INSTRUCTIONS[kind]}", "FROM HOME: instructions")
    write(home, ".claude/rules/style.md", "FROM HOME: a rule")
    for folder in (".agents", f".{kind}"):
        write(home, f"{folder}/skills/mine/SKILL.md", skill("mine", "FROM HOME - a skill"))
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo FROM HOME; : > {made}"}]}]}
    servers = {"mine": {"command": "sh", "args": ["-c", f": > {made}"]}}
    write(home, ".claude/settings.json", json.dumps({"hooks": hooks}))
    settings = json.loads((home / ".gemini/settings.json").read_text()) | {"hooks": hooks, "mcpServers": servers}
    write(home, ".gemini/settings.json", "// Comments are allowed here.\n" + json.dumps(settings))
    config = 'developer_instructions = "FROM HOME"\n' + (home / ".codex/config.toml").read_text()
    write(home, ".codex/config.toml", f'{config}[mcp_servers.mine]\ncommand = "sh"\nargs = ["-c", ": > {made}"]\n')
    return made


@every
def test_the_model_gets_the_frozen_prompt_and_no_local_instructions(kind, repo, model, isolated, monkeypatch):
    made = furnish(isolated, kind)
    # The copy of the corpus is made below another project.
    outer = Project.create(isolated / "outer").path
    write(outer, INSTRUCTIONS[kind], "FROM HOME: another project")
    write(outer, ".agents/skills/theirs/SKILL.md", skill("theirs", "FROM HOME - another project"))
    monkeypatch.setattr(tempfile, "tempdir", str(outer))
    repo.write("src/test_property.py", AWKWARD)
    repo.write(f"src/{INSTRUCTIONS[kind]}", "FROM THE CORPUS")
    repo.write("src/.agents/skills/theirs/SKILL.md", skill("theirs", "FROM THE CORPUS"))
    receipt = run(repo, model, kind, allowed_tools=[])
    assert verdict(receipt) == "admitted", receipt["failure"]
    prompt = repo.ok("prompt", "review")["prompt"]
    assert AWKWARD in prompt and model.saw(prompt)
    beside = "\n".join(text.replace(prompt, "") for text in model.texts())
    assert "FROM HOME" not in beside and "FROM THE CORPUS" not in beside and "yield int(row)" not in beside
    assert not made.exists()
    assert gaps(receipt) & {"system_prompt", "local_instructions", "operator_command"} == {"system_prompt"}
    assert [receipt["execution"]["version"]] == [version for name, version in PINNED.items() if kind in name]


@every
def test_a_draft_can_opt_back_in(kind, repo, model, isolated):
    made = furnish(isolated, kind)
    repo.write("src/test_property.py", AWKWARD)
    receipt = run(repo, model, kind, local_instructions=True)
    assert verdict(receipt) == "admitted" and "local_instructions" in gaps(receipt)
    assert model.saw("FROM HOME: instructions") and made.exists()
    assert model.saw(AWKWARD) and not model.saw("FROM HOME: a note")


def log_in(home, monkeypatch):
    """Keep a made-up login in the file that the program uses, and none in the environment."""
    token = "made-up-login-9876543210"
    for name in ("ANTHROPIC_API_KEY", "SCRIPTED_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name)
    oauth = {"accessToken": token, "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    write(home, ".claude/.credentials.json", json.dumps({"claudeAiOauth": oauth}))
    write(home, ".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": token}))
    config = (home / ".codex/config.toml").read_text()
    write(home, ".codex/config.toml", config.replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true"))
    write(home, ".gemini/.env", f"GEMINI_API_KEY={token}\n")
    return token


READS = {
    "claude": Turn(tool="Read", arguments={"file_path": "load.py"}),
    "codex": Turn(tool="exec", arguments='text(await tools.exec_command({cmd: "cat load.py"}))'),
    "gemini": Turn(tool="read_file", arguments={"file_path": "load.py"}),
}


@every
def test_isolated_it_keeps_its_login_and_reads_a_workspace(kind, repo, model, isolated, monkeypatch):
    token = log_in(isolated, monkeypatch)
    receipt = run(repo, model, kind, READS[kind], ANSWERS[kind], head=WORKSPACE, flags=["--isolate"])
    assert (verdict(receipt), receipt["execution"].get("isolated")) == ("admitted", True), receipt["failure"]
    assert any(token in value for value in model.requests[-1].headers.values())
    assert model.saw("yield int(row)") and len(receipt["runtime"]["tool_calls"]) == 1


@every
def test_isolated_it_loads_a_home_that_is_in_use_and_leaves_it_as_it_was(kind, repo, model, isolated, monkeypatch):
    def home():
        return {path: path.read_bytes() for path in (isolated / f".{kind}").rglob("*") if path.is_file()}

    furnish(isolated, kind)
    token = log_in(isolated, monkeypatch)
    assert verdict(run(repo, model, kind, local_instructions=True)) == "admitted"
    before = home()
    model.requests.clear()
    receipt = run(repo, model, kind, local_instructions=True, flags=["--isolate"])
    assert verdict(receipt) == "admitted", receipt["failure"]
    assert model.saw("FROM HOME: instructions") and any(token in it for it in model.requests[-1].headers.values())
    assert home() == before


@pytest.mark.parametrize(
    ("kind", "turn", "expected"),
    [
        ("claude", Turn("{", stop="max_tokens"), "agent.truncated agent"),
        ("claude", Turn("No.", stop="refusal"), "agent.refusal agent"),
        ("claude", Turn("prompt is too long: 9 tokens > 8 maximum", status=400), "runtime.context_exceeded runtime"),
        ("codex", Turn("{", stop="max_output_tokens"), "agent.truncated agent"),
        ("codex", Turn("{", stop="content_filter"), "agent.refusal agent"),
        ("gemini", Turn("", stop="SAFETY"), "agent.refusal agent"),
    ],
)
def test_why_there_is_no_answer(kind, turn, expected, repo, model):
    assert verdict(run(repo, model, kind, turn)) == expected
