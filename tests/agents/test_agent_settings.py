"""How flags join a frozen `[agent]` table, the commands that are started, and the schema that is sent."""

import subprocess
import sys

import pytest

from ledger import agents
from ledger.agents import claude, codex, openai, trueforge
from ledger.agents.schema import for_strict_mode, response_format
from ledger.core.errors import UsageError
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders
from ledger.core.protocols.versions import NEWEST_DECODER

URL = "http://server.invalid/v1"  # only parsed: nothing here launches an agent


@pytest.fixture(autouse=True)
def no_server_named(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("TRUEFORGE_BASE_URL", raising=False)


def test_flags_fill_what_is_open_and_may_repeat_what_is_frozen():
    frozen = AgentSpec(kind="claude", allowed_tools=["Read", "Grep"])
    used = agents.resolve(frozen, AgentSpec(model="m", allowed_tools=["Grep", "Read"]), [], None)
    assert used == AgentSpec(kind="claude", model="m", allowed_tools=["Read", "Grep"])
    assert decoders.agrees(frozen, used) and decoders.agrees(None, used)
    assert agents.resolve(None, AgentSpec(), ["true"], None) == AgentSpec(kind="command")


@pytest.mark.parametrize("frozen", [{"max_tool_calls": 0}, {"allowed_tools": []}, {"accept_exit": []}, {"model": "m"}])
def test_a_run_that_dropped_a_frozen_setting_disagrees(frozen):
    assert not decoders.agrees(AgentSpec(**frozen), AgentSpec(kind="claude"))


@pytest.mark.parametrize(
    ("frozen", "flags", "command", "url", "code", "words"),
    [
        ({"kind": "claude"}, {"kind": "codex"}, [], None, "contradicts_prior", "--agent"),
        ({"max_tool_calls": 0}, {"max_tool_calls": 1}, [], None, "contradicts_prior", "--max-tool-calls"),
        ({"allowed_tools": []}, {"allowed_tools": ["Bash"]}, [], None, "contradicts_prior", "--allow-tool"),
        ({"kind": "claude"}, {"kind": "cluade"}, [], None, "unknown_kind", 'Did you mean "claude"'),
        ({"max_tool_calls": 0}, {}, ["true"], None, "unsupported_setting", "max_tool_calls"),
        ({"max_turns": 3}, {"kind": "codex"}, [], None, "unsupported_setting", "max_turns"),
        ({}, {"kind": "claude", "allowed_tools": ["Bash(git:*)"]}, [], None, "unsupported_setting", "exact name"),
        ({}, {"kind": "claude"}, [], URL, "unsupported_setting", "--base-url"),
        ({}, {"kind": "openai", "model": "m"}, ["true"], URL, "unsupported_setting", "no command"),
        ({}, {}, [], None, "incomplete", "`--`"),
        ({}, {"kind": "openai", "model": "m"}, [], None, "incomplete", "OPENAI_BASE_URL"),
        ({}, {"kind": "trueforge"}, [], URL, "incomplete", "--model"),
        ({}, {"kind": "openai"}, [], "localhost:8080", "bad_url", "http://"),
        ({}, {"kind": "openai"}, [], "http://localhost:port", "bad_url", "http://"),
        ({}, {"kind": "openai"}, [], "http://me:hunter2@localhost", "bad_url", "OPENAI_API_KEY"),
    ],
)
def test_wrong_calls(frozen, flags, command, url, code, words):
    with pytest.raises(UsageError) as caught:
        agents.resolve(AgentSpec(**frozen), AgentSpec(**flags), command, url)
    assert caught.value.code == f"agent.{code}"
    assert words in caught.value.message and "hunter2" not in caught.value.message


@pytest.mark.parametrize("spec", [{"kind": "openai"}, {"kind": "claude", "allowed_tools": []}])
def test_a_workspace_needs_an_agent_that_can_read(spec):
    agents.check_spec(AgentSpec(**spec), "inline")
    with pytest.raises(UsageError, match="only lists the files"):
        agents.check_spec(AgentSpec(**spec), "workspace")


def test_the_flag_outranks_the_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "from the variable")
    assert [openai.RUNTIME.endpoint(URL), openai.RUNTIME.endpoint(None)] == [URL, "from the variable"]
    assert trueforge.RUNTIME.endpoint(None) is None


def test_claude_is_given_only_the_allowed_tools():
    def tools(**settings):
        return [word for word in claude.RUNTIME.argv(AgentSpec(kind="claude", **settings), []) if "ools=" in word]

    assert tools() == ["--tools=Read,Grep,Glob"]
    assert tools(allowed_tools=[]) == tools(max_tool_calls=0) == ["--tools="]
    assert tools(allowed_tools=["Read", "Bash"]) == ["--tools=Read,Bash", "--allowedTools=Bash"]


def test_options_extend_the_command_and_a_program_replaces_it():
    spec = AgentSpec(kind="codex")
    assert codex.RUNTIME.argv(spec, ["--oss"]) == [*codex.RUNTIME.argv(spec, []), "--oss"]
    assert codex.RUNTIME.argv(spec, ["./mine", "--oss"]) == ["./mine", "--oss"]
    assert codex.RUNTIME.needs_corpus(["--oss"]) and not codex.RUNTIME.needs_corpus(["./mine"])


def test_a_later_kind_or_decoder_is_not_supported():
    assert decoders.supports(AgentPlan(spec=AgentSpec(kind="gemini")))
    assert not decoders.supports(AgentPlan(spec=AgentSpec(kind="gemini"), decoder=NEWEST_DECODER + 1))
    assert not decoders.supports(AgentPlan(spec=AgentSpec(kind="later")))


def test_decoding_loads_nothing_that_launches():
    code = """
import sys
from ledger.core.protocols import decoders
from ledger.core.format.prior import Frozen, Manifest, Settings
from ledger.core.format.runtime import AgentPlan, AgentSpec
frozen = Frozen([], Settings(), Manifest(files=[]), bytes)
for kind in decoders.KINDS:
    decoders.decode(AgentPlan(spec=AgentSpec(kind=kind), decoder=2), b"{}", 0, frozen)
print(sorted({"httpx", "fcntl", "ledger.agents.process"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_schema_is_closed_typed_and_inlined_for_strict_mode():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"level": {"enum": ["low", "high"]}},
        "properties": {
            "pattern": {"const": "v1"},
            "levels": {"type": "array", "items": {"$ref": "#/$defs/level"}, "uniqueItems": True},
            "cwe": {"oneOf": [{"type": "string", "pattern": "^CWE-"}, {"type": "null"}]},
        },
    }
    assert for_strict_mode(schema) == {
        "type": "object",
        "properties": {
            "pattern": {"enum": ["v1"], "type": "string"},
            "levels": {"type": "array", "items": {"enum": ["low", "high"], "type": "string"}},
            "cwe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["pattern", "levels", "cwe"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize("extra", [{"type": "object"}, {}, True, {"type": "array"}, {"$ref": "#/properties/extra"}])
def test_a_schema_that_strict_mode_cannot_say_is_sent_as_it_is(extra):
    schema = {"type": "object", "properties": {"extra": extra}}
    assert response_format(schema)["json_schema"] == {"name": "judgment", "strict": False, "schema": schema}
