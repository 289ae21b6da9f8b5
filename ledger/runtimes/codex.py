"""Launching `codex exec`."""

from ledger.core.format.runtime import AgentSpec

SCHEMA_OPTION = "--output-schema"


def command(spec: AgentSpec) -> list[str]:
    words = ["codex", "exec", "--json", "--sandbox", "read-only", "--skip-git-repo-check"]
    if "web_search" not in (spec.allowed_tools or ()):
        words += ["--config", 'web_search="disabled"']
    return words
