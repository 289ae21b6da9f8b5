"""Version 2 adds codes to those of version 1: the decoder's own, and those that the start and the prior give."""

from ledger.core.conclusion import Conclusion
from ledger.core.format.frozen import Frozen
from ledger.core.format.records import Prior, Start
from ledger.core.gaps import v1


def of_run(prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool) -> list[v1.Key]:
    applies = {
        "blind": frozen.settings.framing == "directed",
    }
    keys = v1.of_run(prior, frozen, start, found, sessions=sessions)
    added = {*found.decoded.gaps, *(code for code in applies if applies[code])}
    return keys + [(code, None) for code in sorted(added) if (code, None) not in keys]
