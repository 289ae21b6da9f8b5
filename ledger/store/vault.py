"""Where sealed material waits for its reveal: outside the repository, under the paths that it will have inside."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.base import sha256
from ledger.store import files
from ledger.store.repository import Repository

log = logging.getLogger("ledger")

_VARIABLES = "variables.txt"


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


@dataclass
class Material:
    """`files` go by the names that `not_retained` gives them. `variables` are those whose values they hold."""

    files: dict[str, bytes] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)


class Withheld:
    """The material of one receipt."""

    def __init__(self, repo: Repository, vault: Vault, run: str, receipt: str) -> None:
        self._repo, self._vault = repo, vault
        self._name = f"withheld/{run}/{receipt[:12]}"

    @property
    def folders(self) -> tuple[Path, Path]:
        """Its own folder, and the one for a machine without a usable home. Git never commits from either."""
        return self._vault.folder / self._name, self._repo.state / self._name

    def keep(self, material: Material) -> Path:
        names = "".join(f"{name}\n" for name in sorted(material.variables)).encode("utf-8", "replace")
        kept: Mapping[str, bytes] = material.files | {_VARIABLES: names}
        own, spare = self.folders
        try:
            self._vault.keep({f"{self._name}/{name}": data for name, data in kept.items()}, self._repo.code.top)
        except LedgerError as error:  # the receipt must still be written, and this is the only copy
            log.warning(
                "What was withheld is kept in the git directory, since %s cannot take it (%s).", own, error.code
            )
            spare.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name, data in kept.items():
                files.replace(spare / name, data, sync=True)
            return spare
        return own

    def read(self, name: str, id: str | None = None) -> bytes | None:
        """Return a file if it is there and, given its SHA-256, unchanged."""
        found = (files.read_or_none(folder / name) for folder in self.folders)
        return next((data for data in found if data is not None and id in (None, sha256(data))), None)

    def variables(self) -> list[str]:
        return (self.read(_VARIABLES) or b"").decode(errors="replace").splitlines()
