"""Any program that the user names: the prompt on stdin, and the answer on stdout."""

import os
from dataclasses import replace

from ledger.agents.base import Ending, Job, Runtime
from ledger.core.errors import UsageError
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols import decoders


class Command(Runtime):
    def check(self, spec: AgentSpec, command: list[str], base_url: str | None) -> None:
        if base_url is not None:
            raise UsageError("agent.unsupported_setting", "--base-url needs --agent openai or --agent trueforge.")
        if not self.argv(spec, command):
            raise UsageError(
                "agent.incomplete",
                "There is no agent to run. Put its command after `--`, or name a kind with --agent "
                f"({', '.join(name for name in decoders.KINDS if name != spec.kind)}).",
            )

    def launch(self, job: Job) -> Ending:
        from ledger.agents import isolation, process

        program = job.command[0]
        if os.sep in program and os.path.exists(program) and not (job.cwd / program).exists():
            job = replace(job, command=[os.path.abspath(program), *job.command[1:]])  # the copy of the corpus lacks it
        if job.isolation:
            return isolation.run(job, job.isolation)
        return process.run(job.command, job)


RUNTIME = Command()
