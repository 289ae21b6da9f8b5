"""Where a prior's corpus lies on this machine, and where its frozen bytes can still be had."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.patterns import below, joined
from ledger.core.format.prior import CorpusFile, Frozen, Settings, Source, SupportFile, Unavailable
from ledger.core.protocols.trials import paths
from ledger.core.protocols.trials.tasks import File
from ledger.options import StrPath
from ledger.store import files
from ledger.store.checkout import Checkout
from ledger.store.git import Git, GitError
from ledger.store.records import OpenPrior
from ledger.store.repository import Home, Repository
from ledger.store.secrets.credentials import Credentials

COPY_BYTES = 1024 * limits.MIB
_COMMITS = 200


def given(root: Path | None, path: StrPath) -> Path:
    """Take a path from the current folder, or else from the ledger's."""
    return root / path if root and not os.path.exists(path) and os.path.exists(root / path) else Path(path)


def draft(home: Home, path: StrPath) -> Path:
    """Find a draft as `given` does. One in `priors/` is the ledger's own, whatever a branch of the code has there."""
    found = given(home.folder, path)
    inside = os.path.relpath(found if os.path.lexists(found) else home.folder / path, home.folder)
    own = home.root / inside
    return home.shown(own) if home.root != home.folder and layout.is_draft(inside) and own.exists() else found


def to_record(repo: Repository, folder: Path, written: str | None) -> str | None:
    """Return the corpus's path as a prior may publish it: relative, or not at all."""
    if folder.is_relative_to(repo.code.top):
        return Path(os.path.relpath(folder, repo.code.root)).as_posix()
    return written.replace("\\", "/") if written and written.startswith("..") else None


def remember(repo: Repository, prior: str, settings: Settings, folder: Path) -> None:
    if settings.corpus is None:
        files.replace(repo.state / "corpus" / prior, os.fsencode(folder))


def folder_of(repo: Repository, prior: OpenPrior, given: Path | None = None) -> Path | None:
    if given is not None:
        return Path(os.path.realpath(given))
    if (recorded := prior.frozen.settings.corpus) is not None:
        return Path(os.path.realpath(repo.code.root / recorded))
    remembered = files.read_or_none(repo.state / "corpus" / prior.signed.sha256)
    return Path(os.fsdecode(remembered)) if remembered else None


def reader(repo: Repository | None, prior: OpenPrior, folder: Path | None) -> Callable[[CorpusFile], bytes]:
    """Find frozen bytes by their hash: in the ledger, else in the corpus folder, else in git history."""
    original = originals(repo, prior, folder)

    def read(file: CorpusFile) -> bytes:
        with suppress(Unavailable):
            return prior.frozen.read(file)
        return file.presented(original(file)) or b""

    return read


def originals(repo: Repository | None, prior: OpenPrior, folder: Path | None) -> Callable[[CorpusFile], bytes]:
    """Find a frozen file as the project has it, with its credentials. Failing that, take the ledger's copy."""

    code = repo.code if repo else None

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
        found = (data for data in candidates(file) if file.presented(data) is not None)
        return prior.frozen.read(file) if (data := next(found, None)) is None else data

    return read


@dataclass(frozen=True)
class FrozenCode:
    """Where a prior's code may be. `folder` is the corpus folder, and `repository` one that may have its `source`."""

    frozen: Frozen
    folder: Path | None
    source: Source | None = None
    repository: Git | None = None

    @property
    def checkout(self) -> Path | None:
        """The folder that the top of a copy stands in for."""
        inside = self.frozen.layout.corpus
        return self.folder and Path(os.path.normpath(self.folder / posixpath.relpath(".", inside or ".")))

    def load(self) -> dict[str, File]:
        """Return every file of a copy, with its credentials if this machine has them, or raise `UsageError`."""
        listed = paths.files(self.frozen)
        if sum(file.size for file in listed.values()) > COPY_BYTES:
            message = "A sandbox takes a corpus of at most 1 GiB. Narrow it with `include` or `exclude`"
            raise UsageError("corpus.too_large", f"{message}, and freeze again.")
        found: dict[str, bytes] = {}
        missing = dict(listed)
        for path, data in self._candidates(missing):
            if data is not None and path in missing and missing[path].presented(data) is not None:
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
        inside = self.frozen.layout.corpus
        for path, file in list(missing.items()):
            if not (isinstance(file, SupportFile) or file.masked):
                with suppress(Unavailable):
                    yield path, self.frozen.read(file)
            if path in missing and self.folder and self.checkout:
                name = below(inside, path)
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
        for path, file in [it for it in missing.items() if it[1].masked]:
            with suppress(Unavailable):
                yield path, self.frozen.read(file)


def of_prior(repo: Repository, prior: OpenPrior, given: Path | None) -> FrozenCode:
    """Find the code of an operator's own prior. `given` is a folder that they name."""
    source = prior.whole.source
    folder = corpus_folder(given, prior.frozen, source) if given else folder_of(repo, prior)
    return FrozenCode(prior.frozen, folder, source, repo.code.git)


def reading_from(copy: Mapping[str, File], frozen: Frozen) -> Frozen:
    """Return the prior with its presented files read from a loaded copy."""
    inside = frozen.layout.corpus
    return replace(frozen, read=lambda file: file.presented(copy[joined(inside, file.path)].data) or b"")


def credentials_in(copy: Mapping[str, File], frozen: Frozen) -> Credentials:
    return Credentials.of((file, copy[path].data) for path, file in paths.files(frozen).items() if file.masked)


def corpus_folder(given: Path, frozen: Frozen, source: Source | None) -> Path:
    """People give the top of a checkout as often as the corpus folder in it."""
    first = frozen.manifest.files[0].path if frozen.manifest.files else ""
    below = (".", frozen.layout.corpus, source.folder if source else ".")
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
