"""Launching Gemini CLI in headless mode."""

from ledger.core.format.runtime import AgentSpec

SCHEMA_OPTION = None


def command(spec: AgentSpec) -> list[str]:
    # It will not run headless in a folder that it has not seen before, unless told to.
    return ["gemini", "--output-format", "stream-json", "--approval-mode", "default", "--skip-trust"]
