"""What every version of the trial rules offers to the recorder and the verifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import CorpusFile
from ledger.core.format.receipt import Finding, Gap
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Command, Copies, Copy, Isolation, Reproducer, TrialReport
from ledger.core.trials.task import Exit, File, Task

# Returns the bytes of the receipt's evidence of that name, or None if they are not at hand.
Evidence = Callable[[str], bytes | None]


class Mismatch(ValueError):
    """A trial's records contradict what they name."""


class Change(NamedTuple):
    before: bytes
    after: bytes


@dataclass(frozen=True)
class Planned:
    command: Command
    on: Copy
    condition: str | None
    task: Task
    round: int = 1


class Trial(ABC):
    """One admitted finding on trial. `frozen` is the code that the commands run on."""

    rules: int

    def __init__(
        self, frozen: Frozen, finding: Finding, reproducer: Reproducer | None, attached: Mapping[str, bytes]
    ) -> None:
        self.frozen = frozen
        self.finding = finding
        self.reproducer = reproducer
        self.attached = attached

    @property
    @abstractmethod
    def files(self) -> Mapping[str, CorpusFile]:
        """The files of the original copy, by their path in it."""

    @property
    @abstractmethod
    def changes(self) -> Mapping[str, Change]:
        """What the repair does to each file, by its path in the corpus."""

    @property
    @abstractmethod
    def copies(self) -> Copies: ...

    @property
    @abstractmethod
    def steps(self) -> Sequence[Planned]: ...

    @abstractmethod
    def patch(self, folder: str = "") -> bytes:
        """Return the repair as a patch. Only the one without a `folder` before its paths is signed."""

    @abstractmethod
    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        """Judge one exit for each step."""

    @abstractmethod
    def gaps(self, report: TrialReport) -> list[Gap]: ...

    @abstractmethod
    def recorded_exits(self, receipt: Receipt, report: TrialReport, evidence: Evidence) -> list[Exit] | None:
        """Return the exits that a receipt shows, or None if evidence is not at hand. Raises `Mismatch`."""

    @property
    def deciding(self) -> Planned | None:
        """The first step of the command that decides."""
        return next((step for step in self.steps if step.command != "probe"), None)

    @property
    def reproducer_files(self) -> Mapping[str, File]:
        """The files that the deciding command brings along, by their path in the copy."""
        return self.deciding.task.overlay if self.deciding else {}


class Relay(Protocol):
    def listing(self, files: Mapping[str, File]) -> Mapping[str, tuple[str, bool]]: ...

    def uploads(self, files: Mapping[str, File], tasks: Sequence[Task]) -> dict[str, bytes]: ...

    def read(
        self, trace: bytes, files: Mapping[str, tuple[str, bool]], tasks: Sequence[Task]
    ) -> tuple[str | None, list[Exit]]: ...
