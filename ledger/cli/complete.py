"""Shell completion from the names of folders alone: nothing is verified, and nothing may fail."""

from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ledger.wording import short

if TYPE_CHECKING:
    from ledger import Ledger

_OFFERED = 200


def _ledger(context: typer.Context) -> "Ledger | None":
    from ledger import Ledger, LedgerError, find_ledger

    given = context.params.get("directory") or context.find_root().params.get("directory")
    try:
        root = find_ledger(Path(given or ".").expanduser())  # unlike `Ledger.open`, this never fetches
    except LedgerError:
        return None
    return Ledger(root) if root else None


def runs(context: typer.Context, incomplete: str) -> list[str]:
    """Offer `latest` and the newest ids, or their last parts if that is what is being typed."""
    ledger = _ledger(context)
    words = (id if id.startswith(incomplete) else short(id) for id in (ledger.run_ids() if ledger else ()))
    return list(islice((word for word in chain(["latest"], words) if word.startswith(incomplete)), _OFFERED))


def priors(context: typer.Context, incomplete: str) -> list[str]:
    ledger = _ledger(context)
    return [name for name in (ledger.prior_names() if ledger else ()) if name.startswith(incomplete)]


def outcomes(incomplete: str) -> list[str]:
    from ledger import OUTCOMES

    return [word for word in OUTCOMES if word.startswith(incomplete)]
