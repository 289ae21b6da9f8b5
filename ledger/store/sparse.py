"""The files of a ledger that a sparse checkout keeps out of the work tree. Git still has them."""

from collections.abc import Mapping
from pathlib import Path

from ledger.core.format import layout, limits
from ledger.core.verify.tree import Listing, MemoryTree, Tree
from ledger.store import history
from ledger.store.git import Git, GitError, TreeEntry

HELD_BYTES = 512 * limits.MIB


def hidden(root: Path) -> dict[str, TreeEntry]:
    return Git(root).hidden_files(*layout.FOLDERS)


def fetch(root: Path) -> None:
    """Give a partial clone the hidden files' bytes. This is for recording, in the user's own clone."""
    for _ in Git(root, fetching=True).blobs([entry.id for entry in hidden(root).values() if entry.regular]):
        pass


def read(root: Path, entries: Mapping[str, TreeEntry]) -> MemoryTree | None:
    """Return None if git lacks the bytes, as in a partial clone, or they are too many to hold."""
    ids = {path: entry.id for path, entry in entries.items() if entry.regular}
    files, room = {}, HELD_BYTES
    try:
        for path, data in zip(ids, history.blobs(Git(root), list(ids.values())), strict=True):
            if data is None or (room := room - len(data)) < 0:
                return None
            files[path] = data
    except GitError:
        return None
    return MemoryTree(files, {path: "a link" for path, entry in entries.items() if entry.link})


class SparseTree:
    """What is in sight and what is hidden, as one tree."""

    def __init__(self, shown: Tree, hidden: Tree, paths: Mapping[str, object]) -> None:
        self._shown, self._hidden, self._paths = shown, hidden, paths
        self._outlines = [(tree, tree.outline()) for tree in (shown, hidden)]
        self._folders = [(tree, set(outline.folders)) for tree, outline in self._outlines]

    def outline(self) -> Listing:
        return _together([outline for _, outline in self._outlines])

    def listing(self, folder: str) -> Listing:
        return _together([tree.listing(folder) for tree, folders in self._folders if folder in folders])

    def read(self, path: str, limit: int) -> bytes:
        return (self._hidden if path in self._paths else self._shown).read(path, limit)


def _together(parts: list[Listing]) -> Listing:
    return Listing(
        [path for part in parts for path in part.files],
        {path: what for part in parts for path, what in part.irregular.items()},
        list(dict.fromkeys(folder for part in parts for folder in part.folders)),
    )
