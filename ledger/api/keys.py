"""Keys and timestamps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ledger.api.base import Base
from ledger.arguments import StrPath, several

if TYPE_CHECKING:
    from ledger.commands.keys import KeyListing, KeysChanged
    from ledger.recording.stamp import Stamped


class Keys(Base):
    def keys(self, *, create: bool = False) -> KeyListing:
        """List the ledger's keys, and say which one is yours. `create` makes yours if there is none."""
        from ledger.commands.keys import show

        return show(self.root, self.key, create=create)

    def add_key(self, public_key: StrPath, *, root: bool = False) -> KeysChanged:
        """List a run key, or a root key, given as a file or as the line of a `.pub` file."""
        from ledger.commands.keys import add

        return add(self._writer(outsider=True), public_key, root=root)

    def remove_key(self, public_key: StrPath, *, accept: Sequence[str] = ()) -> KeysChanged:
        """Remove a key, or `accept` more of a removed key's records."""
        from ledger.commands.keys import remove

        return remove(self._writer(outsider=True), public_key, accept=several(accept))

    def join_keys(self) -> KeysChanged:
        """End a fork of the key changes."""
        from ledger.commands.keys import join

        return join(self._writer(outsider=True))

    def stamp(self, url: str) -> Stamped:
        """Have an RFC 3161 authority date every committed record."""
        from ledger.recording.stamp import stamp

        return stamp(self._writer(), url)
