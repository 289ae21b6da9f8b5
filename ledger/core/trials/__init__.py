"""What a trial runs, and what its exits mean. This is the one dispatch by version; each loads when it is needed."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ledger.core.format.frozen import Frozen
    from ledger.core.format.receipt import Finding
    from ledger.core.format.trial import Reproducer
    from ledger.core.trials.base import Relay, Trial

VERSIONS: Final = (1, 2)


def of(
    rules: int,
    frozen: Frozen,
    finding: Finding,
    reproducer: Reproducer | None = None,
    attached: Mapping[str, bytes] | None = None,
) -> Trial:
    """Put an admitted finding on trial. `attached` holds the bytes of the reproducer's listed files, by name."""
    module = importlib.import_module(f"{_package(rules)}.trial")
    trial: Trial = module.Trial(frozen, finding, reproducer, attached or {})
    return trial


def retest(demonstrated: Trial, fixed: list[str], newest: Frozen) -> Trial:
    """Put a demonstrated trial's command to newer code. `fixed` names the tests that its repair made pass."""
    from ledger.core.trials.v2.retest import Retest

    return Retest(demonstrated, fixed, newest)


def relay(rules: int) -> Relay:
    """Return the protocol by which that version's tasks reach a TrueForge sandbox."""
    protocol: Relay = importlib.import_module(f"{_package(rules)}.relay")
    return protocol


def _package(rules: int) -> str:
    if rules not in VERSIONS:
        raise LookupError(f"trial rules {rules}")
    return f"{__name__}.v{rules}"
