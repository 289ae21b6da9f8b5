"""What is peculiar to one program."""

import json

import pytest

from tests.agents.recording import gaps, verdict
from tests.agents.streams import ANSWER, EMPTY, FINDING
from tests.project import DRAFT
from tests.real_agents.model import TOKENS_OUT, TOKENS_THOUGHT, Turn
from tests.real_agents.support import ANSWERS, WORKSPACE, run, write

CLAUDE = ["claude", "--print", "--output-format", "stream-json", "--verbose"]


def test_claude_with_no_tool_cannot_clear_a_workspace(repo, model):
    repo.ok("init", "--here")
    repo.write("wrong.toml", f'{WORKSPACE}{DRAFT}[agent]\nkind = "claude"\nallowed_tools = ["read"]\n')
    assert repo.json("freeze", "wrong.toml")["error"]["code"] == "agent.cannot_read"
    receipt = run(repo, model, "claude", Turn(EMPTY), head=WORKSPACE, flags=["--", *CLAUDE, "--tools=read"])
    assert model.asked[0]["tools"] == []
    assert verdict(receipt) == "agent.cannot_read operator" and "operator_command" in gaps(receipt)


def test_claude_may_leave_out_an_optional_field(repo, model):
    head = 'extra_schema = { required = ["cwe"], properties = { cwe.type = "integer", note.type = "string" } }\n'
    given = ANSWER | {"findings": [FINDING | {"extra": {"cwe": 390}}]}
    assert verdict(run(repo, model, "claude", Turn(tool="StructuredOutput", arguments=given), head=head)) == "admitted"
    assert len(model.asked) == 1


def test_claudes_own_error_message_is_no_turn(repo, model):
    receipt = run(repo, model, "claude", Turn("no", status=400))
    assert (verdict(receipt), receipt["runtime"]["turns"]) == ("runtime.error runtime", 0)


def test_codex_is_left_no_tool_that_reads_and_its_tool_use_is_not_established(repo, model, isolated):
    note = write(isolated, "note.txt", "FROM HOME")
    listing = Turn(tool="exec", arguments='text("TOOLS " + ALL_TOOLS.map(tool => tool.name).join(" "))')
    reading = Turn(tool="exec", arguments=f'text(await tools.exec_command({{cmd: "cat {note}"}}))')
    receipt = run(repo, model, "codex", listing, reading, ANSWERS["codex"], allowed_tools=[])
    (inside,) = {text for text in model.texts() if text.startswith("TOOLS ")}
    assert not {"exec_command", "view_image"} & set(inside.split()) and "spawn_agent" not in model.texts()
    assert not model.saw("FROM HOME")
    assert verdict(receipt) == "admitted" and "tool_use" in gaps(receipt)
    assert receipt["runtime"]["tool_call_count"] is None


@pytest.mark.parametrize(
    ("kind", "megabytes", "command", "expected"),
    [
        ("codex", 1.1, [], "agent.prompt_too_long operator"),
        ("codex", 1.1, ["codex", "exec", "--json"], "runtime.error runtime"),
        ("gemini", 5.4, [], "agent.prompt_too_long operator"),
        ("gemini", 5.4, ["gemini", "--output-format=stream-json", "--skip-trust"], "runtime.context_exceeded runtime"),
    ],
)
def test_a_prompt_that_would_never_be_sent(kind, megabytes, command, expected, repo, model):
    for number in range(10):
        repo.write(f"src/table_{number}.txt", f"{'7 ' * 49}{number}\n" * round(megabytes * 1000))
    receipt = run(repo, model, kind, flags=["--", *command])
    assert (verdict(receipt), receipt["outcome"]) == (expected, "failed" if command else "refused")
    assert model.asked == []


def test_gemini_is_offered_the_allowed_tools_and_its_thoughts_are_counted(repo, model):
    topic = Turn(tool="update_topic", arguments={"strategic_intent": "Read the code."})
    receipt = run(repo, model, "gemini", topic, ANSWERS["gemini"], allowed_tools=["read_file"])
    offered = {tool["name"] for tool in model.asked[0]["tools"][0]["functionDeclarations"]}
    assert offered == {"read_file", "update_topic"}
    assert (verdict(receipt), receipt["runtime"]["builtin_tools"]) == ("admitted", ["update_topic"])
    assert receipt["runtime"]["usage"]["output_tokens"] == 2 * (TOKENS_OUT + TOKENS_THOUGHT)


def test_geminis_limit_of_turns(repo, model, isolated):
    path = isolated / ".gemini/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": {"maxSessionTurns": 1}}))
    receipt = run(repo, model, "gemini", Turn(tool="read_file", arguments={"file_path": "load.py"}))
    assert verdict(receipt) == "agent.turn_limit agent"


def test_gemini_is_not_started_in_a_workspace_that_would_instruct_it(repo, model):
    repo.write("src/deep/GEMINI.md", "FROM THE CORPUS")
    receipt = run(repo, model, "gemini", head=WORKSPACE)
    assert verdict(receipt) == "agent.not_started operator" and "deep/GEMINI.md" in receipt["failure"]["message"]
    assert model.requests == []
