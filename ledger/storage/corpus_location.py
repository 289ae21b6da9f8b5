"""Where a prior's corpus lies on this machine, and where its frozen bytes can still be had."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ledger.arguments import StrPath
from ledger.core.format.base import sha256
from ledger.core.format.frozen import Unavailable
from ledger.core.format.prior import CorpusFile, Settings
from ledger.storage import files
from ledger.storage.git import GitError
from ledger.storage.place import Place
from ledger.storage.record_store import OpenPrior


def given(root: Path | None, path: StrPath) -> Path:
    """Take a path from the current folder, or else from the ledger's."""
    return root / path if root and not os.path.exists(path) and os.path.exists(root / path) else Path(path)


def to_record(place: Place, folder: Path, written: str | None) -> str | None:
    """Return the corpus's path as a prior may publish it: relative, or not at all."""
    if folder.is_relative_to(place.code.top):
        return Path(os.path.relpath(folder, place.code.root)).as_posix()
    return written.replace("\\", "/") if written and written.startswith("..") else None


def remember(place: Place, prior: str, settings: Settings, folder: Path) -> None:
    if settings.corpus is None:
        files.replace(place.state / "corpus" / prior, os.fsencode(folder))


def folder_of(place: Place, prior: OpenPrior, given: Path | None = None) -> Path | None:
    if given is not None:
        return Path(os.path.realpath(given))
    if (recorded := prior.frozen.settings.corpus) is not None:
        return Path(os.path.realpath(place.code.root / recorded))
    remembered = files.read_or_none(place.state / "corpus" / prior.signed.sha256)
    return Path(os.fsdecode(remembered)) if remembered else None


def reader(place: Place | None, prior: OpenPrior, folder: Path | None) -> Callable[[CorpusFile], bytes]:
    """Find frozen bytes by their hash: in the ledger, else in the corpus folder, else in git history."""

    code = place.code if place else None

    def candidates(file: CorpusFile) -> Iterator[bytes | None]:
        if folder:
            yield files.read_or_none(folder / file.path, file.size)
        if code and folder and folder.is_relative_to(code.top):
            path = (folder / file.path).relative_to(code.top).as_posix()
            with suppress(GitError):
                if (source := prior.whole.source) and source.commit:
                    yield from code.git.blobs(list(code.git.files(source.commit, path).values())[:1])
            with suppress(GitError):
                for commit in code.git.text("rev-list", "-200", "--full-history", "HEAD", "--", path).split():
                    yield from code.git.blobs(list(code.git.files(commit, path).values())[:1])

    def read(file: CorpusFile) -> bytes:
        with suppress(Unavailable):
            return prior.frozen.read(file)
        for data in candidates(file):
            if data is not None and sha256(data) == file.sha256:
                return data
        raise Unavailable(file.path)

    return read
