"""Finding the bytes of a trial's copy by their hashes: in the ledger, in a checkout, or in git."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ledger.core.format import limits
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.prior import CorpusFile, Source, SupportFile
from ledger.core.trials.task import File
from ledger.core.trials.v2 import paths
from ledger.storage import corpus_location, files
from ledger.storage.checkout import Checkout
from ledger.storage.git import Git, GitError
from ledger.storage.place import Place
from ledger.storage.record_store import OpenPrior

COPY_BYTES = 1024 * limits.MIB
_COMMITS = 200


@dataclass(frozen=True)
class Code:
    """Where a prior's code may be. `folder` is the corpus folder, and `repository` one that may have its `source`."""

    frozen: Frozen
    folder: Path | None
    source: Source | None = None
    repository: Git | None = None

    @property
    def checkout(self) -> Path | None:
        """The folder that the top of a copy stands in for."""
        inside = paths.layout(self.frozen).corpus
        return self.folder and Path(os.path.normpath(self.folder / posixpath.relpath(".", inside or ".")))

    def load(self) -> dict[str, File]:
        """Return every file of a copy, or raise `UsageError`."""
        listed = paths.files(self.frozen)
        if sum(file.size for file in listed.values()) > COPY_BYTES:
            message = "A sandbox takes a corpus of at most 1 GiB. Narrow it with `include` or `exclude`"
            raise UsageError("corpus.too_large", f"{message}, and freeze again.")
        found: dict[str, bytes] = {}
        missing = dict(listed)
        for path, data in self._candidates(missing):
            if data is not None and path in missing and sha256(data) == missing[path].sha256:
                found[path] = data
                del missing[path]
        if missing:
            raise UsageError(
                "corpus.unavailable",
                f"The frozen bytes of {next(iter(missing))} are not in the ledger, the corpus folder or git history. "
                "Give a folder that has them with --corpus.",
            )
        return {path: File(found[path], file.executable, _is_link(file)) for path, file in listed.items()}

    def _candidates(self, missing: Mapping[str, CorpusFile]) -> Iterator[tuple[str, bytes | None]]:
        """`missing` shrinks as the caller accepts candidates, so each place is asked only for the rest."""
        inside = paths.layout(self.frozen).corpus
        for path, file in list(missing.items()):
            if not isinstance(file, SupportFile):
                with suppress(Unavailable):
                    yield path, self.frozen.read(file)
            if path in missing and self.folder and self.checkout:
                name = paths.below(inside, path)
                yield path, _on_disk(self.folder / name if name else self.checkout / path, file)
        around = Checkout.around(self.folder) if missing and self.folder and self.folder.is_dir() else None

        def placed(corpus: str) -> dict[str, str]:
            """Map the paths in a repository that has the corpus in that folder to those in the copy."""
            top = posixpath.join(corpus, posixpath.relpath(".", inside or "."))
            places = {posixpath.normpath(posixpath.join(top, path)): path for path in missing}
            return {place: path for place, path in places.items() if not place.startswith("../")}

        if self.source and self.source.commit:
            for git in filter(None, (around.git if around else None, self.repository)):
                yield from _in_commit(git, self.source.commit, placed(self.source.folder))
        if around and around.head and (wanted := placed(around.prefix)):
            top = Git(self.folder / posixpath.relpath(".", around.prefix or ".")) if self.folder else around.git
            few = list(wanted) if len(wanted) <= 100 else []
            with suppress(GitError):
                for commit in top.text("rev-list", f"-{_COMMITS}", "--full-history", "HEAD", "--", *few).split():
                    yield from _in_commit(top, commit, placed(around.prefix))


def of_prior(place: Place, prior: OpenPrior, given: Path | None) -> Code:
    """Find the code of an operator's own prior. `given` is a folder that they name."""
    source = prior.whole.source
    folder = corpus_folder(given, prior.frozen, source) if given else corpus_location.folder_of(place, prior)
    return Code(prior.frozen, folder, source, place.code.git)


def reading_from(copy: Mapping[str, File], frozen: Frozen) -> Frozen:
    """Return the prior with its presented files read from a loaded copy."""
    inside = paths.layout(frozen).corpus
    return replace(frozen, read=lambda file: copy[paths.joined(inside, file.path)].data)


def corpus_folder(given: Path, frozen: Frozen, source: Source | None) -> Path:
    """People give the top of a checkout as often as the corpus folder in it."""
    first = frozen.manifest.files[0].path if frozen.manifest.files else ""
    below = (".", paths.layout(frozen).corpus, source.folder if source else ".")
    return Path(os.path.realpath(next((given / it for it in below if os.path.exists(given / it / first)), given)))


def _is_link(file: CorpusFile) -> bool:
    return isinstance(file, SupportFile) and file.link


def _on_disk(path: Path, file: CorpusFile) -> bytes | None:
    if _is_link(file) and os.path.islink(path):
        return os.fsencode(os.readlink(path))
    return files.read_or_none(path, file.size)


def _in_commit(git: Git, commit: str, wanted: Mapping[str, str]) -> Iterator[tuple[str, bytes | None]]:
    if wanted:
        with suppress(GitError):
            few = list(wanted) if len(wanted) <= 100 else []
            entries = git.entries(commit, *few).items()
            ids = {wanted[path]: it.id for path, it in entries if path in wanted and (it.regular or it.link)}
            yield from zip(ids, git.blobs(list(ids.values())), strict=True)
