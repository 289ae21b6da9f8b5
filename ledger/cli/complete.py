"""Shell completion from the names of folders alone: nothing is verified, and nothing may fail."""

import re
from pathlib import Path

import typer

_OFFERED = 200


def _root(context: typer.Context) -> Path | None:
    from ledger.storage.place import find_root

    given = context.params.get("directory") or context.find_root().params.get("directory")
    return find_root(Path(given or ".").expanduser().resolve())


def runs(context: typer.Context, incomplete: str) -> list[str]:
    """Offer `latest` and the newest ids, or their last parts if that is what is being typed."""
    root = _root(context)
    found = ["latest"] if "latest".startswith(incomplete) else []
    for day in sorted(root.glob("receipts/[0-9]*/*"), reverse=True) if root else ():
        for id in sorted((folder.name for folder in day.glob("*/*-*")), reverse=True):
            if re.fullmatch(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}", id):
                found += [word for word in (id, id[16:]) if word.startswith(incomplete)][:1]
        if len(found) >= _OFFERED:
            break
    return found[:_OFFERED]


def priors(context: typer.Context, incomplete: str) -> list[str]:
    """Offer the names of frozen priors. One that a shell would interpret is left out: the repository chose it."""
    from ledger.storage.files import read_or_none

    root = _root(context)
    names = set()
    for path in root.glob("priors/*/*/*/prior.json") if root else ():
        text = (read_or_none(path) or b"").decode(errors="replace")
        if found := re.search(r'^  "name": "(\w[\w.+-]*)",$', text, re.MULTILINE):
            names.add(found[1])
    return sorted(name for name in names if name.startswith(incomplete))


def outcomes(incomplete: str) -> list[str]:
    from ledger.query.filters import OUTCOMES

    return [word for word in OUTCOMES if word.startswith(incomplete)]
