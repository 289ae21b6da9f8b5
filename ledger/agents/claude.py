"""Launching Claude Code in print mode."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ledger.agents import program, schema
from ledger.agents.base import Job
from ledger.agents.program import SCHEMA, Program, allowed_tools
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders.claude import READERS

READ_ONLY = ("Read", "Grep", "Glob")

_LOGIN = ".credentials.json"
# What it writes as it runs.
_STATE = ("projects", "session*", "shell-snapshots", "todos", "tasks", "debug", "backups", "*.jsonl", "*.lock")


class Claude(Program):
    readers = READERS
    reports_cost = True

    def options(self, spec: AgentSpec) -> list[str]:
        tools = READ_ONLY if (allowed := allowed_tools(spec)) is None else allowed
        words = ["claude", "--print", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]
        # The corpus is data: its own settings could hold hooks and MCP servers.
        words += ["--setting-sources", "user", "--strict-mcp-config", f"--tools={','.join(tools)}"]
        # Reading the working folder needs no approval, and an approval would extend to every other folder.
        if approved := [tool for tool in tools if tool not in READ_ONLY]:
            words.append(f"--allowedTools={','.join(approved)}")
        if spec.max_turns:
            words += ["--max-turns", str(spec.max_turns)]
        if not spec.local_instructions:
            words.append("--safe-mode")
        return [*words, "--json-schema", SCHEMA]

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        words = list(job.command)
        words[words.index(SCHEMA)] = json.dumps(schema.for_tool(job.schema))
        words += [f"--max-budget-usd={job.budget:.4f}"] if job.budget else []
        # Otherwise an @path anywhere in the corpus sends that file to the model, with no tool call.
        return replace(job, command=words, env={**job.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"})

    def logins(self, job: Job) -> list[Path]:
        return [_home(job) / _LOGIN]

    def shelter(self, job: Job, folder: Path, cleanup: ExitStack) -> dict[str, str]:
        cleanup.enter_context(program.borrowed(_home(job), folder, [_LOGIN], program.entries(_home(job), _STATE)))
        # With the variable set, it looks for this file inside the folder, and otherwise beside it.
        if not job.env.get("CLAUDE_CONFIG_DIR") and (account := Path.home() / ".claude.json").exists():
            (folder / account.name).unlink(missing_ok=True)
            (folder / account.name).symlink_to(account)
        return {"CLAUDE_CONFIG_DIR": str(folder)}


def _home(job: Job) -> Path:
    return Path(job.env.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


RUNTIME = Claude()
