"""The interface between the recorder and an agent runtime."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentSpec


@dataclass(frozen=True)
class Confinement:
    """What `--isolate` hides from a program, and the exceptions to all else being read-only."""

    hidden: Sequence[Path]
    read_only: Sequence[Path]
    writable: Sequence[Path]


@dataclass(frozen=True)
class Job:
    """One launch. `spec` is resolved, and `command` is what the user put after `--`, which may be nothing.

    `output` and `stderr` spool bytes as they arrive. They raise once a limit is passed, and the launcher then cleans
    up and lets the exception through. For the kind `command`, `output` takes the answer; for the others, the trace.
    """

    spec: AgentSpec
    command: list[str]
    base_url: str | None
    prompt: bytes
    schema: dict[str, Any]
    schema_file: Path
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    output: Callable[[bytes], None]
    stderr: Callable[[bytes], None]
    presentation: str = "inline"
    isolation: Confinement | None = None
    budget: float | None = None  # in US dollars, if the runtime can keep to one
    hidden: Sequence[Path] = ()  # from any program, where the system can hide them
    exposed: Callable[[], None] = lambda: None  # called if it cannot

    @property
    def scratch(self) -> Path:
        """The run's temporary folder."""
        return self.schema_file.parent


@dataclass(frozen=True)
class Ending:
    """How a launch ended. `stop` is a failure that the output cannot show: no program, a time-out, a signal.

    `version` is what the program says of itself.
    """

    exit_code: int | None = None
    signal: int | None = None
    stop: Failure | None = None
    version: str | None = None


def timed_out(seconds: float) -> Failure:
    message = f"The agent had not finished after {seconds:g} s, and was stopped. --timeout sets the limit."
    return Failure(code="agent.timeout", party="agent", message=message)


def not_started(message: str) -> Ending:
    return Ending(stop=Failure(code="agent.not_started", party="operator", message=message))


class Runtime(Protocol):
    """One kind of agent. `command` is always what the user put after `--`. Subclass it to get the defaults."""

    # Whether it runs on this machine, where `--isolate` can confine it.
    local: bool = True
    # Whether `model` may be the path of a file, which a record must not show.
    model_may_be_path: bool = True
    # Whether it reads the prompt, and so could be asked for a correction.
    reads_prompt: bool = True
    # Whether it may say what a run cost.
    reports_cost: bool = False
    # The first version of the rules that can judge its answers.
    oldest_rules: int = 1

    def can_read(self, spec: AgentSpec) -> bool:
        """Tell whether it can open the files of a workspace."""
        return self.local

    def check(self, spec: AgentSpec, command: list[str], base_url: str | None) -> None:
        """Raise `UsageError` if the call is wrong. Nothing has been written yet."""

    def argv(self, spec: AgentSpec, command: list[str]) -> list[str]:
        """Return the command that a start records."""
        return list(command)

    def needs_corpus(self, command: list[str]) -> bool:
        """Tell whether it must run in the copy of the corpus."""
        return False

    def launch(self, job: Job) -> Ending:
        """Run the agent to its end. A runtime's trouble is in the output or the ending; it is never raised."""
