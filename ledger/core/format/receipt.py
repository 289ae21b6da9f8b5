"""The parts of a receipt, and the exit status of each outcome. `docs/reference/codes.md` lists every code."""

from typing import Any, Final, Literal

from ledger.core.format.base import Code, Count, FindingId, Model, RunId, Sha256, Text, added

Outcome = Literal["admitted", "no_findings", "rejected", "failed", "refused", "abandoned", "tried"]
Party = Literal["operator", "agent", "runtime", "ledger"]


RUN_OUTCOMES: Final[tuple[Outcome, ...]] = ("admitted", "no_findings", "rejected", "failed", "refused", "abandoned")
OUTCOME_EXIT: Final = {"admitted": 0, "no_findings": 0, "rejected": 1, "failed": 3, "refused": 3, "abandoned": 3}
RESULT_EXIT: Final = {"verified": 0, "failed": 1, "incomplete": 3}

ABANDONED: Final = "run.abandoned"
# Failures that come before the prompt is sent.
REFUSALS: Final = frozenset(
    {
        "agent.prompt_too_long",
        "corpus.changed",
        "corpus.unavailable",
        "prior.not_committed",
        "publish.failed",
        "runtime.config_mismatch",
        "sandbox.unavailable",
        "start.not_committed",
    }
)


class Failure(Model):
    code: Code
    message: str
    party: Party


class Session(Model):
    """A session id, and where it came from. The ledger never invents one."""

    role: Literal["judgment", "relay", "sandbox"]
    id: Text
    source: Literal["flag", "session_file", "api", "runtime"]


class Violation(Model):
    code: Code
    message: str
    finding: FindingId | None = None
    field: str | None = None


class Located(Model):
    """Where one of a claim's `related` quotes is. Null means that the path, or the quote, led to no single place."""

    path: str | None
    line: int | None


class Finding(Model):
    """One finding as the rules judged it. `admitted` is a structural pass, and does not make the claim true."""

    id: FindingId
    admitted: bool
    violations: list[Violation]
    path: str | None
    line: int | None
    claim: Any
    related: list[Located] = added([])
    expected: Located | None = added(None, 3)


class Corrected(Model):
    """The try before a correction: a run whose rejected answer the agent was shown again."""

    run: RunId
    receipt: Sha256


# The code of a gap, and the finding that it is about.
GapKey = tuple[str, str | None]


class Gap(Model):
    """One thing that is not established."""

    code: Code
    text: str
    finding: FindingId | None = None


class NotRetained(Model):
    """Evidence that is not kept byte for byte. `sha256` is that of the withheld bytes, where it is safe to give."""

    name: str
    reason: Literal["over_limit", "held_secret", "masked"]
    sha256: Sha256 | None = None


class Execution(Model):
    """What the recorder saw, which a reader cannot recompute.

    `stopped` means that the receipt's failure is the recorder's own word, and does not follow from the evidence.
    `version` is what the agent's program gave for `--version`. `isolated` is set if a program was launched, and
    `key_exposed` if the signing key could not be hidden from it.
    """

    stopped: bool = False
    exit_code: int | None = None
    signal: int | None = None
    milliseconds: Count | None = None
    version: Text | None = added(None)
    isolated: bool | None = added(None)
    key_exposed: bool = added(False, 3)


def outcome_of(failure: Failure) -> Outcome:
    if failure.code == ABANDONED:
        return "abandoned"
    return "refused" if failure.code in REFUSALS else "failed"
