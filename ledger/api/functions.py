"""What can be done before there is a ledger, or without one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ledger.arguments import StrPath, optional_path
from ledger.core.format import limits
from ledger.storage import files, starter_files
from ledger.storage.place import existing_folder, find_root

if TYPE_CHECKING:
    from ledger.commands.keys import KeyListing
    from ledger.recording.results import Recorded

EXAMPLE_DRAFT = starter_files.DRAFT_PATH


def find_ledger(folder: StrPath = ".") -> Path | None:
    """Return the folder of the ledger in `folder` or above it, if there is one."""
    return find_root(existing_folder(folder))


def init(folder: StrPath = ".", *, key: StrPath | None = None, branch: str | None = None) -> Recorded:
    """Start a ledger as `Ledger.init` does, and return its first record."""
    from ledger.commands.init import init, init_apart

    if branch is not None:
        return init_apart(Path(folder), optional_path(key), branch)
    return init(Path(folder), optional_path(key))


def own_key(key: StrPath | None = None, *, create: bool = False) -> KeyListing:
    """Describe the key that commands would sign with. `create` makes it if there is none."""
    from ledger.commands.keys import show

    return show(None, optional_path(key), create=create)


def read_answer(source: StrPath | BinaryIO) -> bytes:
    """Read a raw answer from a file or a stream, but no more of it than the rules need to reject it as too large."""
    if hasattr(source, "read"):
        return source.read(limits.ANSWER_BYTES + 1)
    return files.read_input(source, limits.ANSWER_BYTES, "answer")
