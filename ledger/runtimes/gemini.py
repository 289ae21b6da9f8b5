"""Launching Gemini CLI in headless mode."""

from ledger.core.format import limits
from ledger.core.format.runtime import AgentSpec
from ledger.runtimes.base import Job
from ledger.runtimes.program import Program


class Gemini(Program):
    configuration = (".gemini", ".env")

    def options(self, spec: AgentSpec) -> list[str]:
        # It will not run headless in a folder that it has not seen before, unless told to.
        return ["gemini", "--output-format", "stream-json", "--approval-mode", "default", "--skip-trust"]

    def obstacle(self, job: Job) -> str | None:
        if len(job.prompt) > 8 * limits.MIB:
            return 'Gemini CLI would cut the prompt off at 8 MiB. Use presentation = "workspace".'
        return super().obstacle(job)


RUNTIME = Gemini()
