"""Names for completion, from folders alone: quick, and not verified."""

import re
from collections.abc import Iterator

from ledger.api.base import Base
from ledger.storage.files import read_or_none


class Names(Base):
    def run_ids(self) -> Iterator[str]:
        """Yield the ids of the runs, newest first. Nothing is verified."""
        for day in sorted(self.root.glob("receipts/[0-9]*/*"), reverse=True):
            ids = sorted((folder.name for folder in day.glob("*/*-*")), reverse=True)
            yield from (id for id in ids if re.fullmatch(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}", id))

    def prior_names(self) -> list[str]:
        """List the priors' names, but for any that a shell would interpret. Nothing is verified."""
        names = set()
        for path in self.root.glob("priors/*/*/*/prior.json"):
            text = (read_or_none(path) or b"").decode(errors="replace")
            if found := re.search(r'^  "name": "(\w[\w.+-]*)",$', text, re.MULTILINE):
                names.add(found[1])
        return sorted(names)
