"""Agent runtimes: starting a program or talking to a server, and keeping what it said. `core.decoders` reads that."""

from ledger.runtimes.base import Ending, Isolation, Job, Runtime
from ledger.runtimes.kinds import check_spec, of, resolve

__all__ = ["Ending", "Isolation", "Job", "Runtime", "check_spec", "of", "resolve"]
