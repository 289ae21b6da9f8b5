"""Where sealed material waits for its reveal: outside the repository, under the paths that it will have inside."""

import os
from pathlib import Path

from ledger.core.format.errors import UsageError
from ledger.storage import files


class Vault:
    def __init__(self, ledger: str) -> None:
        data = os.environ.get("XDG_DATA_HOME", "")
        if not os.path.isabs(data):  # the XDG rule. A relative one would move with the current folder.
            data = os.path.expanduser("~/.local/share")
        self.folder = Path(os.environ.get("LEDGER_SEALED_DIR") or f"{data}/evidence-ledger/sealed").resolve() / ledger

    def keep(self, material: dict[str, bytes], top: Path) -> None:
        if self.folder.is_relative_to(top):
            raise UsageError(
                "sealed.in_repository",
                f"Sealed material would be kept in {self.folder}, inside the repository. "
                "Set LEDGER_SEALED_DIR to a folder outside it.",
            )
        with files.disk_errors():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path, data in material.items():
                files.replace(self.folder / path, data, sync=True)
