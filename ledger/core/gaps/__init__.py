"""What a receipt leaves unestablished, by the format of the run's start."""

from typing import Final

from ledger.core.conclusion import Conclusion
from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Prior, Start
from ledger.core.gaps import v1, v2
from ledger.core.gaps.texts import TEXT
from ledger.core.gaps.v1 import OF_FAILED_TRIAL, Key
from ledger.core.gaps.v2 import of_answer  # for a check, which is not recorded

__all__ = ["OF_FAILED_TRIAL", "TEXT", "Key", "of_answer", "of_run", "spell"]

_VERSIONS: Final = {1: v1.of_run, 2: v2.of_run}


def of_run(prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool) -> list[Key]:
    # No honest start is older than its prior or its decoder, and one that claims to be must not shed their codes.
    version = max(start.format, prior.format, frozen.rules, start.agent.decoder if start.agent else 1)
    return _VERSIONS[min(version, max(_VERSIONS))](prior, frozen, start, found, sessions=sessions)


def spell(keys: list[Key]) -> list[Gap]:
    return [Gap(code=code, text=TEXT[code], finding=finding) for code, finding in keys]
