"""Launching `codex exec`."""

import json
import tomllib
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ledger.agents import program, schema
from ledger.agents.base import Job
from ledger.agents.program import SCHEMA, Obstacle, Program, allowed_tools, too_long
from ledger.core.format.runtime import AgentSpec
from ledger.documents import decode

PROMPT_CHARACTERS = 1 << 20

_LOGIN = "auth.json"
# What it writes as it runs.
_STATE = ("*sessions", "shell_snapshots", "log", "tmp", ".tmp", "*.sqlite*", "*.jsonl", "*-locks", "installation_id")
# The options that switch off each tool, by its name in a trace.
_SWITCHES = {
    "command_execution": ["--disable", "shell_tool"],
    "view_image": ["--disable", "view_image"],
    "collab_tool_call": ["--disable", "multi_agent", "--config", "agents.enabled=false"],
}
# What is kept of the user's config.toml: which model, how to reach it, and what they have opted out of.
_KEPT = (
    "model",
    "model_provider",
    "model_providers",
    "model_context_window",
    "model_reasoning_effort",
    "oss_provider",
    "service_tier",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "shell_environment_policy",
    "analytics",
    "feedback",
    "otel",
)
# These bring instructions and tools from the user's account.
_FEATURES_OFF = ("apps", "plugins", "memories", "hooks")


class Codex(Program):
    configuration = (".codex",)
    readers = ("command_execution",)

    def options(self, spec: AgentSpec) -> list[str]:
        words, allowed = ["codex", "exec", "--json", "--sandbox", "read-only"], allowed_tools(spec)
        words.append("--skip-git-repo-check")
        if "web_search" not in (allowed or ()):
            words += ["--config", 'web_search="disabled"']
        if allowed is not None:
            words += [word for tool in _SWITCHES if tool not in allowed for word in _SWITCHES[tool]]
        if not spec.local_instructions:
            words += ["--config", "project_doc_max_bytes=0"]
        return [*words, "--output-schema", SCHEMA]

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        if (length := len(job.prompt.decode())) > PROMPT_CHARACTERS:
            raise too_long("Codex", PROMPT_CHARACTERS, length)
        words, strict, file = list(job.command), schema.for_strict_mode(job.schema), job.scratch / "strict-schema.json"
        file.write_text(json.dumps(strict))
        # Codex always asks for strict mode, so it gets no schema if there is no strict one.
        place = words.index(SCHEMA)
        words[place - 1 : place + 1] = [words[place - 1], str(file)] if strict else []
        if job.isolation or not job.spec.local_instructions:
            _require_login_outside_keyring(job)
        if job.spec.local_instructions:
            return replace(job, command=words)
        import tomlkit

        # No option keeps it from reading the AGENTS.md in its home, so it gets another home.
        own, made = _home(job), job.scratch / "codex"
        profiles = [path.name for path in own.glob("*.config.toml")]  # each applies only if an option names it
        cleanup.enter_context(program.borrowed(own, made, [_LOGIN], [".env", *profiles]))
        (made / "config.toml").write_text(tomlkit.dumps(_configuration(job)))
        return replace(job, command=words, env={**job.env, "CODEX_HOME": str(made)})

    def logins(self, job: Job) -> list[Path]:
        return [_home(job) / _LOGIN]

    def shelter(self, job: Job, folder: Path, cleanup: ExitStack) -> dict[str, str]:
        cleanup.enter_context(program.borrowed(_home(job), folder, [_LOGIN], program.entries(_home(job), _STATE)))
        return {"CODEX_HOME": str(folder)}


def _home(job: Job) -> Path:
    return Path(job.env.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def _own_configuration(job: Job) -> dict[str, Any]:
    path = _home(job) / "config.toml"
    try:
        return tomllib.loads(decode(path.read_bytes(), "strict")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise Obstacle(f"Codex's config.toml cannot be read: {error}.") from None


def _require_login_outside_keyring(job: Job) -> None:
    """Codex files a login in the keyring under the path of its home, so it finds none from another."""
    own = _own_configuration(job)
    in_keyring = own.get("cli_auth_credentials_store") in ("keyring", "auto") and not (_home(job) / _LOGIN).exists()
    needed = (provider := own.get("model_provider", "openai")) == "openai"
    with suppress(LookupError, TypeError):
        needed = needed or own["model_providers"][provider]["requires_openai_auth"]
    if in_keyring and needed and not job.env.get("CODEX_API_KEY"):
        where = "under --isolate" if job.isolation else "unless the draft's [agent] table has local_instructions = true"
        raise Obstacle(
            f"Codex keeps its login in the keyring, which is out of its reach {where}. Set "
            'cli_auth_credentials_store = "file" in its config.toml and run `codex login`, or set CODEX_API_KEY.'
        )


def _configuration(job: Job) -> dict[str, Any]:
    own = _own_configuration(job)
    # A $name anywhere in the prompt loads the skill of that name, unless that very skill is switched off.
    skills = [file for top in (Path.home(), job.cwd) for file in program.named(top / ".agents/skills", "SKILL.md")]
    return {name: own[name] for name in _KEPT if name in own} | {
        "project_root_markers": [],  # the copy may lie below another project
        "features": dict.fromkeys(_FEATURES_OFF, False),
        "skills": {
            "include_instructions": False,
            "bundled": {"enabled": False},
            "config": [{"path": str(file), "enabled": False} for file in skills],
        },
    }


RUNTIME = Codex()
