"""What every method of `Ledger` stands on: the folder, the key and a writer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ledger.arguments import StrPath
from ledger.storage.place import Place, existing_folder

if TYPE_CHECKING:
    from ledger.recording.attempt import Witnesses
    from ledger.recording.writer import Writer
    from ledger.signing.signer import Signer
    from ledger.storage.publish import Remote

# Called now and then with how much is done, and of how much.
Progress = Callable[[int, int], None]


class Trust(TypedDict, total=False):
    """What a reader brings: hashes that must be present, and files of keys and certificates that they trust."""

    pins: Iterable[str]
    signers: Iterable[StrPath]
    reviewers: Iterable[StrPath]
    timestamp_roots: StrPath | None


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def witnesses(publish: str | Remote | None, timestamp: str | None) -> Witnesses:
    from ledger.recording.attempt import Witnesses
    from ledger.storage.publish import Remote

    return Witnesses(Remote(publish) if isinstance(publish, str) else publish, timestamp)


class Base:
    def __init__(self, root: StrPath, *, key: StrPath | None = None, pass_signals: bool = True) -> None:
        """Take `root` as it is. `open` looks for a ledger."""
        self.root = existing_folder(root)
        self.key = optional_path(key)
        self._pass_signals = pass_signals
        self._unlocked: dict[Path, Signer] = {}  # so that a passphrase is asked for once

    @property
    def _place(self) -> Place:
        # One for each call: a place knows whether it holds the lock, so threads must not share one.
        place = Place.of(self.root, fetching=True)
        if place.checkout:
            from ledger.storage import apart

            apart.refresh(place)
        return place

    def _writer(self, *, outsider: bool = False) -> Writer:
        """Check the key, then finish whatever an earlier command left."""
        from ledger.recording.ended_runs import settle
        from ledger.recording.writer import Writer
        from ledger.signing import keys

        path = keys.locate(self.key)
        writer = Writer(self._place, self.key, outsider=outsider, signer=self._unlocked.get(path))
        self._unlocked[path] = writer.signer
        if not outsider:
            settle(writer)
        return writer

    def _input(self, path: StrPath | None) -> Path | None:
        from ledger.storage.corpus_location import given

        return None if path is None else given(self.root, path)
