"""What every method of `Ledger` stands on: the folder, the key and a writer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.arguments import StrPath, optional_path, several
from ledger.core.format.errors import UsageError
from ledger.storage.place import Place, existing_folder

if TYPE_CHECKING:
    from ledger.core.format.runtime import AgentSpec
    from ledger.recording.attempt import Witnesses
    from ledger.recording.writer import Writer
    from ledger.signing.signer import Signer
    from ledger.storage.publish import Remote


def witnesses(publish: str | Remote | None, timestamp: str | None) -> Witnesses:
    from ledger.recording.attempt import Witnesses
    from ledger.storage.publish import Remote

    return Witnesses(Remote(publish) if isinstance(publish, str) else publish, timestamp)


def command_words(command: Sequence[StrPath]) -> list[str]:
    if isinstance(command, str):
        raise UsageError("agent.command", 'Give the command as a list of words, such as ["python3", "agent.py"].')
    return several(command)


def agent_spec(agent: str | AgentSpec | None) -> AgentSpec:
    from ledger.core.format.runtime import AgentSpec

    return agent if isinstance(agent, AgentSpec) else AgentSpec(kind=agent)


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
