"""Finding what a reader names: a ledger in a folder or at a URL, or a bundle."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout
from ledger.options import StrPath
from ledger.store import branch, files, history, sparse
from ledger.store.git import Git, GitError
from ledger.store.repository import Home, checkout_of, existing_folder, holds_ledger, no_ledger

_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_NOT_SEARCHED = (".git", ".venv", "node_modules")
_SEARCHED_FOLDERS = 20_000
_CHECKOUT_SECONDS = 24 * 3600  # a fresh clone holds no pipe, and may hold millions of files


def is_bundle(source: StrPath) -> bool:
    """Tell whether a path is meant as a bundle: it is named as a ZIP file, begins as one, or is an unpacked bundle."""
    text = os.fspath(source)
    if is_url(text):
        return False
    if os.path.isdir(text):  # in a checkout, a bundle's files lie among others
        return os.path.isfile(f"{text}/evidence-ledger/bundle.json") and not os.path.lexists(f"{text}/.git")
    return text.lower().endswith(".zip") or (os.path.isfile(text) and files.read_input(text, 3, "bundle") == b"PK\3\4")


def is_url(source: str) -> bool:
    return bool(_URL.match(source)) and not os.path.isdir(source)


def find(start: Path, *, fetching: bool = False, links: bool = True) -> Home | None:
    """Walk up to the nearest ledger, but not out of a repository. At its top, look for one on a branch of its own."""
    for folder in (start, *start.parents):
        top = os.path.lexists(folder / ".git")
        if (checkout := checkout_of(folder)) is None and holds_ledger(folder):
            return (branch.instead_of(folder, fetching=fetching) if top else None) or Home(folder, folder)
        if top:
            return branch.find(checkout or folder, fetching=fetching, links=links)
    return None


def _somewhere(start: Path, links: bool) -> Home | None:
    if home := find(start, links=links):
        return home
    return Home(root, root) if (root := _below(start) or _hidden(start)) else None


@contextmanager
def located(source: StrPath, folder: str | None = None, *, links: bool = True) -> Iterator[Home]:
    """A URL is cloned in full into a temporary folder. Without `links`, nothing is written in a checkout."""
    text = os.fspath(source)
    if not is_url(text):
        start = existing_folder(Path(text, folder or ""))
        if (home := _somewhere(start, links)) is None:
            raise no_ledger(start)
        yield home
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="ledger-verify-") as temporary:
        clone = _clone(text, Path(temporary).resolve())
        start = Path(os.path.realpath(clone / (folder or "")))
        if not (start.is_relative_to(clone) and os.path.isdir(start)):
            raise UsageError("folder.missing", f"{folder} is not a folder of that repository. Check --folder.")
        if (home := _somewhere(start, False)) is None:
            raise UsageError(
                "ledger.not_found",
                "No ledger was found on that repository's default branch. Name its folder with --folder, or clone "
                "another branch and verify the clone.",
            )
        yield home


def _below(start: Path) -> Path | None:
    """Find the one ledger below `start`, without git, which an archive lacks. Enter no link or other repository."""
    found: list[Path] = []
    folders = [start]
    for folder in folders:
        if len(folders) > _SEARCHED_FOLDERS:  # a second ledger might lie in the rest
            return None
        with suppress(OSError), os.scandir(folder) as listing:
            for path in (Path(entry) for entry in listing if entry.is_dir(follow_symlinks=False)):
                if path.name in _NOT_SEARCHED or os.path.lexists(path / ".git"):
                    continue
                (found if os.path.lexists(path / layout.KEYS) else folders).append(path)
    if len(found) > 1:
        names = ", ".join(sorted(path.relative_to(start).as_posix() for path in found)[:10])
        raise UsageError("ledger.ambiguous", f"There are ledgers in {names}. Pick one with --folder.")
    return found[0] if found else None


def _hidden(start: Path) -> Path | None:
    """Return `start` if it has a ledger that a sparse checkout hides."""
    with suppress(LedgerError):
        if any(path.startswith(f"{layout.KEYS}/") for path in sparse.hidden(start)):
            return start
    return None


def _clone(url: str, parent: Path) -> Path:
    from ledger.store.starter_files import ATTRIBUTES

    clone = parent / "clone"
    # With a file:// URL, git serves from the other repository, which must not fetch from a third.
    options: dict[str, Any] = {"network": True, "env": {"GIT_NO_LAZY_FETCH": "1"}}
    try:
        Git(parent).run("clone", "--quiet", "--no-checkout", "--template=", "--", url, str(clone), **options)
        # This file outranks the repository's attributes, so they cannot call on the reader's filters.
        files.replace(clone / ".git" / "info" / "attributes", ATTRIBUTES)
        if head := Git(clone).resolve("HEAD"):
            history.require_room(Git(clone), head)
            Git(clone).run("read-tree", "--reset", "-u", "--no-recurse-submodules", head, timeout=_CHECKOUT_SECONDS)
    except GitError as error:
        raise UsageError("clone.failed", f"Cannot clone that repository: {error.stderr}") from None
    return clone
