"""Agent runtimes: starting a program or talking to a server, and keeping what it said. `core.decoders` reads that."""

from ledger.runtimes.base import Ending, Job
from ledger.runtimes.kinds import check_spec, resolve
from ledger.runtimes.launching import argv, launch, needs_corpus

__all__ = ["Ending", "Job", "argv", "check_spec", "launch", "needs_corpus", "resolve"]
