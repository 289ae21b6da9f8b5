"""Launching Claude Code in print mode."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ledger.core.decoders.v2.claude import READERS
from ledger.core.format.runtime import AgentSpec
from ledger.runtimes import schema
from ledger.runtimes.base import Job
from ledger.runtimes.program import SCHEMA, Program, allowed_tools

READ_ONLY = ("Read", "Grep", "Glob")


class Claude(Program):
    readers = READERS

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
        # Otherwise an @path anywhere in the corpus sends that file to the model, with no tool call.
        return replace(job, command=words, env={**job.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"})

    def logins(self, job: Job) -> list[Path]:
        return [Path(job.env.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()]


RUNTIME = Claude()
