"""`Ledger`: every command as a method."""

from __future__ import annotations

from ledger.api import functions
from ledger.api.bundles import Bundles
from ledger.api.cases import Cases
from ledger.api.keys import Keys
from ledger.api.names import Names
from ledger.api.priors import Priors
from ledger.api.reading import Reading
from ledger.api.runs import Runs
from ledger.api.studies import Studies
from ledger.api.trials import Trials
from ledger.api.upkeep import Upkeep
from ledger.api.verifying import Verifying
from ledger.arguments import StrPath
from ledger.storage.place import existing_folder, find_root, no_ledger


class Ledger(Cases, Priors, Runs, Verifying, Reading, Upkeep, Trials, Studies, Bundles, Keys, Names):
    """A ledger's folder, and the key to sign with: `key`, else `LEDGER_KEY`, else the one in the user's config folder.

    A wrong call raises `UsageError`, and trouble with the machine raises `RecordingError`. A run that fails raises
    nothing: look at its result's `outcome`. Warnings go to the logger named "ledger".

    A signal that ends a run waits for the receipt. With `pass_signals`, your program gets it afterwards.
    """

    def __repr__(self) -> str:
        return f"Ledger({str(self.root)!r})"

    @classmethod
    def open(cls, folder: StrPath = ".", *, key: StrPath | None = None, pass_signals: bool = True) -> Ledger:
        """Find the ledger in `folder` or above it."""
        start = existing_folder(folder)
        if (root := find_root(start, fetching=True)) is None:
            raise no_ledger(start)
        return cls(root, key=key, pass_signals=pass_signals)

    @classmethod
    def init(cls, folder: StrPath = ".", *, key: StrPath | None = None, branch: str | None = None) -> Ledger:
        """Start a ledger in a folder of a git repository, or with `branch`, on a branch of its own."""
        functions.init(folder, key=key, branch=branch)
        return cls(folder, key=key) if branch is None else cls.open(folder, key=key)
