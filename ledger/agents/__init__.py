"""Floor 2: agent runtimes. `launch` does the I/O and keeps what was said; `decode` reads it, and is pure.

`verify` imports this package, so whatever starts a process or opens a connection is loaded only by `launch`.
"""

from ledger.agents.base import Decoded, Ending, Job
from ledger.agents.decoding import DECODER, decode, supports
from ledger.agents.kinds import KINDS, agrees, check_spec, resolve
from ledger.agents.launching import argv, launch, needs_corpus

__all__ = [
    "DECODER",
    "KINDS",
    "Decoded",
    "Ending",
    "Job",
    "agrees",
    "argv",
    "check_spec",
    "decode",
    "launch",
    "needs_corpus",
    "resolve",
    "supports",
]
