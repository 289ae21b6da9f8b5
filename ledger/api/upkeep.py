"""Keeping a ledger whole and published."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.api.base import Base
from ledger.arguments import StrPath, several
from ledger.storage import files

if TYPE_CHECKING:
    from ledger.commands.disclose import Disclosed
    from ledger.commands.reveal import Revealed
    from ledger.recording.results import Recorded, Recovery
    from ledger.storage.publish import Remote


class Upkeep(Base):
    def recover(self, runs: Sequence[str] = (), *, source: str | None = None) -> Recovery:
        """Commit what was in flight, restore what history holds, and close dead runs and those named."""
        from ledger.commands.recover import recover

        return recover(self._place, self.key, several(runs), source)

    def publish(self, remote: str | Remote) -> str:
        """Push the committed records, and return the remote branch's commit."""
        from ledger.storage.publish import Remote, publish

        with files.disk_errors():
            return publish(self._place, Remote(remote) if isinstance(remote, str) else remote)

    def reveal(self, prior: StrPath) -> Revealed:
        """Publish the material of a sealed prior and its runs."""
        from ledger.commands.reveal import reveal

        return reveal(self._writer(), os.fspath(prior))

    def disclose(self, run: str) -> Disclosed:
        """Publish what a run withheld, if the value that it holds is no secret after all."""
        from ledger.commands.disclose import disclose

        return disclose(self._writer(), run)

    def withdraw(self, file: StrPath, because: str) -> Recorded:
        """Sign the removal of an evidence file."""
        from ledger.commands.withdraw import withdraw

        return withdraw(self._writer(), Path(file), because)
