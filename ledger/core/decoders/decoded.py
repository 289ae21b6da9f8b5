"""What every version of the decoders takes and returns."""

from dataclasses import dataclass, field

from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Limits
from ledger.core.format.receipt import Failure, Session
from ledger.core.format.runtime import AgentPlan, RuntimeReport


@dataclass(frozen=True)
class Output:
    """What a runtime printed, with all else that a decoder may depend on."""

    plan: AgentPlan
    data: bytes
    exit_code: int | None
    frozen: Frozen


@dataclass(frozen=True)
class Decoded:
    """What a trace says, audited against the frozen limits. `traced` is false if it cannot show tool use.

    `gaps` are codes that the decoder adds to the end of the receipt's `not_established`. `read` are the corpus
    files that it read, which a verifier needs too. `limits` replace the prior's when the answer is judged.
    """

    answer: bytes | None
    failure: Failure | None = None
    sessions: list[Session] = field(default_factory=list)
    report: RuntimeReport | None = None
    traced: bool = False
    gaps: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    limits: Limits | None = None
