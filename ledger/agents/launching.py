"""Start the runtime that a job names."""

from ledger.agents.base import Ending, Job
from ledger.format.runtime import AgentSpec


def argv(spec: AgentSpec, command: list[str]) -> list[str]:
    """Return the command that a start records. It is empty for a server."""
    return list(command)


def launch(job: Job) -> Ending:
    """Run the agent to its end. A runtime's trouble is in the output or the ending; it is never raised."""
    from ledger.agents import process

    return process.run(argv(job.spec, job.command), job)
