"""An agent program that the ledger knows how to start."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ledger.agents.base import Ending, Job
from ledger.agents.command import Command
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentSpec

SCHEMA = "<schema>"  # stands for the answer's schema in a recorded command

_VERSION = re.compile(rb"[\w -]{0,40}?\b([0-9]+\.[0-9]+\.[0-9][\w.+-]{0,40})")
_VERSION_SECONDS = 30


class Obstacle(Exception):
    """The program must not be started."""

    def __init__(self, message: str, code: str = "agent.not_started") -> None:
        self.failure = Failure(code=code, party="operator", message=message)


def too_long(program: str, most: int, found: int) -> Obstacle:
    return Obstacle(
        f"The prompt has {found:,} characters, and {program} sends none that has over {most:,}. "
        "Scan with --parts, or with a smaller `part_bytes`.",
        "agent.prompt_too_long",
    )


class Program(Command):
    """Words after `--` that begin with an option are added to its command. Other words replace it."""

    # Files in the working folder from which it would take commands to run, or an endpoint for its key.
    configuration: tuple[str, ...] = ()
    # The tools that can show a file's content.
    readers: tuple[str, ...]

    @abstractmethod
    def options(self, spec: AgentSpec) -> list[str]:
        """Return the program's name and its options."""

    @abstractmethod
    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        """Turn a job with the recorded command into the one that is run, or raise `Obstacle`."""

    @abstractmethod
    def logins(self, job: Job) -> list[Path]:
        """Return the files that it must be able to write to under `--isolate`, to renew its login."""

    @abstractmethod
    def shelter(self, job: Job, folder: Path, cleanup: ExitStack) -> dict[str, str]:
        """Make `folder` a throw-away home with links to the user's settings. Return the variable that names it."""

    def can_read(self, spec: AgentSpec) -> bool:
        tools = allowed_tools(spec)
        return tools is None or any(tool in self.readers or tool.startswith("mcp_") for tool in tools)

    def needs_corpus(self, command: list[str]) -> bool:
        return not command or command[0].startswith("-")

    def argv(self, spec: AgentSpec, command: list[str]) -> list[str]:
        if not self.needs_corpus(command):
            return list(command)
        return [*self.options(spec), *([f"--model={spec.model}"] if spec.model else []), *command]

    def launch(self, job: Job) -> Ending:
        with ExitStack() as cleanup:
            if job.isolation:
                # It needs a folder to write in. In the user's own, it could plant what their later sessions obey.
                isolation = replace(job.isolation, writable=[*job.isolation.writable, *self.logins(job)])
                variable = self.shelter(job, job.scratch / "home", cleanup)
                job = replace(job, isolation=isolation, env={**job.env, **variable})
            if not self.needs_corpus(job.command):
                return super().launch(job)
            job = replace(job, command=self.argv(job.spec, job.command))
            try:
                self._refuse_configuration(job)
                job = self.prepare(job, cleanup)
            except Obstacle as obstacle:
                return Ending(stop=obstacle.failure)
            version = self._version(job)
            return replace(super().launch(job), version=version)

    def _refuse_configuration(self, job: Job) -> None:
        for name in self.configuration:
            if (job.cwd / name).exists():
                raise Obstacle(
                    f"The corpus holds {name}, which {job.command[0]} would obey as its own configuration. "
                    "Add it to the draft's `exclude`, and freeze again."
                )

    def _version(self, job: Job) -> str | None:
        said = bytearray()
        asking = replace(
            job,
            command=[job.command[0], "--version"],
            prompt=b"",
            timeout=min(job.timeout, _VERSION_SECONDS),
            output=lambda data: said.extend(data[: 100 - len(said)]),
            stderr=lambda _: None,
        )
        found = _VERSION.match(said) if super().launch(asking).exit_code == 0 else None
        return found[1].decode() if found else None


def allowed_tools(spec: AgentSpec) -> list[str] | None:
    """Return None if any tool is allowed."""
    return [] if spec.max_tool_calls == 0 else spec.allowed_tools


@contextmanager
def borrowed(own: Path, made: Path, logins: Iterable[str], others: Iterable[str]) -> Iterator[None]:
    """Make the folder `made`, with links to these entries of the user's `own`. No login is copied."""
    made.mkdir(mode=0o700, parents=True)
    # Resolved now, since `own` may itself be a folder in which the program can redirect a link.
    linked = {name: (own / name).resolve() for name in logins if (own / name).exists()}
    for name in {*linked, *others}:
        if (own / name).exists():
            (made / name).symlink_to(own / name)
    try:
        yield
    finally:
        # A program may renew its token by replacing the link, and the old token is then void.
        for name, login in linked.items():
            if not (made / name).is_symlink() and (made / name).is_file():
                login.write_bytes((made / name).read_bytes())


def entries(own: Path, but: Iterable[str]) -> list[str]:
    """List the names in a folder that match none of these patterns."""
    return [path.name for path in own.glob("*") if not any(map(path.match, but))]


def named(folder: Path, name: str) -> list[Path]:
    """Find the files of this name below a folder, as a program that follows links would."""
    found = (Path(below, name) for below, _, _ in os.walk(folder, followlinks=True))
    return sorted(path for path in found if path.is_file())
