"""What every version of the decoders returns."""

from dataclasses import dataclass, field

from ledger.core.format.receipt import Failure, Session
from ledger.core.format.runtime import RuntimeReport


@dataclass(frozen=True)
class Decoded:
    """What a trace says, audited against the frozen limits. `traced` is false if it cannot show tool use."""

    answer: bytes | None
    failure: Failure | None = None
    sessions: list[Session] = field(default_factory=list)
    report: RuntimeReport | None = None
    traced: bool = False
