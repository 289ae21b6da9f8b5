"""Launching Gemini CLI in headless mode."""

import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ledger.agents import program
from ledger.agents.base import Job
from ledger.agents.program import Obstacle, Program, allowed_tools, too_long
from ledger.core.format import limits
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.decoders.gemini import TOPIC
from ledger.documents import decode

PROMPT_CHARACTERS = 4 << 20  # it reckons four to a token, and sends nothing that overflows the context
_INPUT_BYTES = 8 * limits.MIB  # it drops the rest

# It rewrites every @name in a prompt, but passes the argument of a custom command on as it is, less outer white space.
_COMMAND = "prompt"
_BEFORE, _AFTER = f"/{_COMMAND}\n".encode(), b"\n(End of the prompt.)"

_LOGINS = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
# What it writes as it runs.
_STATE = ("tmp", "history", "projects.json")
# What is kept of the user's settings.json: which model, how to reach it, and what they have opted out of.
_KEPT = ("security", "model", "general", "billing", "privacy", "telemetry", "advanced")
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class Gemini(Program):
    configuration = (".gemini", ".env")
    readers = ("read_file", "read_many_files", "grep_search", "search_file_content", "run_shell_command")

    def options(self, spec: AgentSpec) -> list[str]:
        # It will not run headless in a folder that it has not seen before, unless told to.
        return ["gemini", "--output-format", "stream-json", "--approval-mode", "default", "--skip-trust"]

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        prompt = _BEFORE + job.prompt + _AFTER
        if (length := len(prompt.decode().encode("utf-16-le")) // 2) > PROMPT_CHARACTERS:
            raise too_long("Gemini CLI", PROMPT_CHARACTERS, length)
        if len(prompt) > _INPUT_BYTES:
            message = 'Gemini CLI would cut the prompt off at 8 MiB. Use presentation = "workspace".'
            raise Obstacle(message, "agent.prompt_too_long")
        own, top = _home(job), job.scratch / "gemini"
        made, env = top / ".gemini", {**job.env, "GEMINI_CLI_HOME": str(top)}
        others = {".env", "installation_id"}
        if job.spec.local_instructions:
            others.update(program.entries(own, ("settings.json", "commands", *_STATE)))
        else:
            env.pop("GEMINI_SYSTEM_MD", None)
            _remove_instructions(job)
        _borrow(own, top, others, cleanup)
        (made / "settings.json").write_text(json.dumps(_settings(job)))
        (made / "commands").mkdir()
        (made / "commands" / f"{_COMMAND}.toml").write_text('prompt = ""\n')
        return replace(job, prompt=prompt, env=env)

    def logins(self, job: Job) -> list[Path]:
        return [_home(job) / name for name in _LOGINS]

    def shelter(self, job: Job, folder: Path, cleanup: ExitStack) -> dict[str, str]:
        _borrow(_home(job), folder, program.entries(_home(job), _STATE), cleanup)
        return {"GEMINI_CLI_HOME": str(folder)}


def _borrow(own: Path, top: Path, others: Iterable[str], cleanup: ExitStack) -> None:
    cleanup.enter_context(program.borrowed(own.parent, top, [], [".env", ".agents"]))
    cleanup.enter_context(program.borrowed(own, top / ".gemini", _LOGINS, others))


def _home(job: Job) -> Path:
    return Path(job.env.get("GEMINI_CLI_HOME") or "~").expanduser().absolute() / ".gemini"


def _remove_instructions(job: Job) -> None:
    """No setting keeps it from obeying a GEMINI.md. An inline prompt shows that file, so the copy can do without."""
    for file in program.named(job.cwd, "GEMINI.md"):
        if job.presentation != "inline":
            raise Obstacle(
                f"The corpus holds {file.relative_to(job.cwd)}, which Gemini CLI would obey. Add it to the draft's "
                "`exclude`, or set local_instructions = true in its [agent] table, and freeze again."
            )
        file.unlink()


def _settings(job: Job) -> dict[str, Any]:
    path = _home(job) / "settings.json"
    try:
        text = decode(path.read_bytes(), "strict") if path.exists() else "{}"
        settings = dict(json.loads(_COMMENT.sub(lambda found: found[1] or "", text)))
        if not job.spec.local_instructions:
            settings = {name: settings[name] for name in _KEPT if name in settings}
            settings |= {"skills": {"enabled": False}, "hooksConfig": {"enabled": False}}
            settings["context"] = {"memoryBoundaryMarkers": []}  # the copy may lie below another project
        if (allowed := allowed_tools(job.spec)) is not None:
            # Its system prompt orders the one tool more, which it registers under the name of its class.
            settings["tools"] = settings.get("tools", {}) | {"core": [*allowed, TOPIC, "UpdateTopicTool"]}
    except (OSError, TypeError, ValueError) as error:
        raise Obstacle(f"Gemini CLI's settings.json cannot be read: {error}.") from None
    return settings


RUNTIME = Gemini()
