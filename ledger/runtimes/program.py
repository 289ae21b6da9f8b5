"""An agent program that the ledger knows how to start."""

from abc import abstractmethod
from contextlib import ExitStack
from dataclasses import replace

from ledger.core.format.runtime import AgentSpec
from ledger.runtimes.base import Ending, Job, not_started
from ledger.runtimes.command import Command

SCHEMA = "<schema>"  # stands for the answer's schema in a recorded command


class Program(Command):
    """Words after `--` that begin with an option are added to its command. Other words replace it."""

    # Files in the working folder from which it would take commands to run, or an endpoint for its key.
    configuration: tuple[str, ...] = ()

    @abstractmethod
    def options(self, spec: AgentSpec) -> list[str]:
        """Return the program's name and its options."""

    def obstacle(self, job: Job) -> str | None:
        """Say why the program must not be started, if so."""
        for name in self.configuration:
            if (job.cwd / name).exists():
                return (
                    f"The corpus holds {name}, which {job.command[0]} would obey as its own configuration. "
                    "Add it to the draft's `exclude`, and freeze again."
                )
        return None

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        """Turn the recorded command into the one that is run."""
        return job

    def needs_corpus(self, command: list[str]) -> bool:
        return not command or command[0].startswith("-")

    def argv(self, spec: AgentSpec, command: list[str]) -> list[str]:
        if not self.needs_corpus(command):
            return list(command)
        return [*self.options(spec), *([f"--model={spec.model}"] if spec.model else []), *command]

    def launch(self, job: Job) -> Ending:
        if not self.needs_corpus(job.command):
            return super().launch(job)
        job = replace(job, command=self.argv(job.spec, job.command))
        if obstacle := self.obstacle(job):
            return not_started(obstacle)
        with ExitStack() as cleanup:
            return super().launch(self.prepare(job, cleanup))
