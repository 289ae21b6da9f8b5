"""What the recording actions return. Paths are relative to the ledger's folder."""

from dataclasses import dataclass, field

from ledger.core.errors import LedgerError
from ledger.core.format import receipt
from ledger.core.format.base import Result
from ledger.core.format.challenge import CHALLENGE_EXIT
from ledger.core.format.receipt import Finding, Gap, Outcome, Violation
from ledger.core.format.records import Receipt
from ledger.core.format.trial import TRIAL_EXIT


@dataclass(frozen=True)
class Recorded(Result):
    """A record, and the commit that holds it."""

    sha256: str
    path: str
    commit: str


@dataclass(frozen=True)
class FreezeResult(Result):
    """`created` is false if nothing had changed. `files` and `not_covered` count corpus files."""

    name: str
    sha256: str
    path: str
    commit: str
    created: bool
    sealed: bool
    predecessors: list[str]
    files: int
    not_covered: int


@dataclass(frozen=True)
class RunResult(Result):
    """A committed receipt, as it is published. `sha256` is the pin to quote.

    `published` is None unless a remote was named. `withheld_for` names the variables whose values kept evidence
    from being published. `cost` is in US dollars, if the runtime reported one.
    """

    run: str
    outcome: Outcome
    sha256: str
    path: str
    commit: str
    published: bool | None
    receipt: Receipt
    withheld_for: list[str] = field(default_factory=list)
    cost: float | None = None

    def __bool__(self) -> bool:
        """True only where the command would exit 0."""
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        if self.published is False:
            return 3
        if self.receipt.challenge:
            return CHALLENGE_EXIT[self.receipt.challenge.result]
        if self.receipt.kind == "challenge":
            return 3
        return TRIAL_EXIT[self.receipt.trial.result] if self.receipt.trial else receipt.OUTCOME_EXIT[self.outcome]


class Refused(LedgerError):
    """A run was stopped before its prompt was sent. Its receipt is `result`."""

    def __init__(self, result: RunResult, code: str, message: str) -> None:
        super().__init__(code, message)
        self.result = result


@dataclass(frozen=True)
class CheckResult(Result):
    outcome: Outcome
    response_sha256: str
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]
    not_established: list[Gap]

    def __bool__(self) -> bool:
        """True only where the command would exit 0."""
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return receipt.OUTCOME_EXIT[self.outcome]


@dataclass(frozen=True)
class Recovery(Result):
    """`committed` names the changes that were in flight, and `left_open` the runs that may still be going on.

    `lost` are the files, by path, and the records, by hash, that a record needs and that this branch never held.
    """

    committed: list[str]
    restored: list[str]
    closed: list[RunResult]
    left_open: list[str]
    lost: list[str]
