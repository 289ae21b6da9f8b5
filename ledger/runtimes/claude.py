"""Launching Claude Code in print mode."""

import json
from contextlib import ExitStack
from dataclasses import replace

from ledger.core.format.runtime import AgentSpec
from ledger.runtimes import schema
from ledger.runtimes.base import Job
from ledger.runtimes.program import SCHEMA, Program

READ_ONLY = ("Read", "Grep", "Glob")


class Claude(Program):
    def options(self, spec: AgentSpec) -> list[str]:
        tools = list(READ_ONLY) if spec.allowed_tools is None else spec.allowed_tools
        tools = [] if spec.max_tool_calls == 0 else tools
        words = ["claude", "--print", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]
        # The corpus is data: its own settings could hold hooks and MCP servers.
        words += ["--setting-sources", "user", "--strict-mcp-config", f"--tools={','.join(tools)}"]
        # Reading the working folder needs no approval, and an approval would extend to every other folder.
        if approved := [tool for tool in tools if tool not in READ_ONLY]:
            words.append(f"--allowedTools={','.join(approved)}")
        if spec.max_turns:
            words += ["--max-turns", str(spec.max_turns)]
        return [*words, "--json-schema", SCHEMA]

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        words = list(job.command)
        words[words.index(SCHEMA)] = json.dumps(schema.for_strict_mode(job.schema) or schema.plain(job.schema))
        return replace(job, command=words)


RUNTIME = Claude()
