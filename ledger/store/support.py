"""Choosing a prior's support files: those that a trial's copy needs, and that no agent is shown."""

import hashlib
import logging
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.core.format.corpus import select
from ledger.core.format.patterns import below, joined, named
from ledger.core.format.prior import Layout, Manifest, Settings, SupportFile
from ledger.core.format.trial import VerificationSpec
from ledger.core.protocols.trials import paths
from ledger.store import corpus
from ledger.store.git import Git
from ledger.store.secrets.names import is_secret_file

log = logging.getLogger("ledger")

_READ_BY = {"make": "Makefile", "npm": "package.json"}
_PROSE = (".md", ".rst")
_INSTALLED = {"node_modules", "site-packages", "__pycache__"}


def added(manifest: Manifest, folder: Path, settings: Settings, root: Path | None, *, always: bool) -> Manifest:
    """Return the manifest of the corpus in `folder` with its support files. `root` is the ledger's folder.

    With `always`, the project's tests and settings count even if the draft names no command that needs them.
    """
    verification, whole = settings.verification, always or bool(settings.verification or settings.support)
    if not whole and not manifest.not_covered:
        return manifest
    top = corpus.repository(folder)
    project = folder if not (whole and top) else root if root and _between(top, root, folder) else top
    inside = "" if project == folder else folder.relative_to(project).as_posix()
    tracked = set(Git(project).tracked("--recurse-submodules")) if top else None
    if whole:
        listed = {*corpus.listed(project, Settings()), *_named_outright(project, inside, settings)}
    else:
        listed = {item.path for item in manifest.not_covered if item.reason != "untracked"}
    cwd = _start(verification, settings, inside, listed) if verification else inside
    hidden = listed - {joined(inside, file.path) for file in manifest.files}
    asked = {path for path in hidden if named(settings.support, inside, path)}
    chosen = asked | _needed(hidden - asked, settings, Layout(corpus=inside, cwd=cwd), tracked)
    if len(chosen) > limits.CORPUS_FILES:
        message = f"The copies would need {len(chosen):,} support files; the limit is {limits.CORPUS_FILES:,}."
        raise UsageError("corpus.too_large", f"{message} Narrow `support` or `tests`.")
    for pattern in settings.support:
        if not pattern.startswith("!") and not any(named([pattern], inside, path) for path in asked):
            log.warning("The support pattern %s names no file.", pattern)
    entries = (
        _entry(project, path, asked=path in asked, tracked=None if tracked is None else path in tracked)
        for path in sorted(chosen)
    )
    layout = Layout(corpus=inside, cwd=cwd) if inside or cwd else None
    return manifest.model_copy(update={"support": [entry for entry in entries if entry], "layout": layout})


def _between(top: Path, middle: Path, bottom: Path) -> bool:
    return middle.is_relative_to(top) and bottom.is_relative_to(middle)


def _named_outright(project: Path, inside: str, settings: Settings) -> Iterator[str]:
    """A file that git ignores, such as a generated `_version.py`, counts if a pattern spells out its path."""
    for pattern in settings.support:
        for path in (posixpath.normpath(joined(above, pattern.lstrip("/"))) for above in ("", inside)):
            plain = not {"..", ".git"} & set(path.lower().split("/"))
            if plain and os.path.isfile(project / path) and os.path.realpath(project / path) == str(project / path):
                yield path


def _words(verification: VerificationSpec) -> Iterator[str]:
    """Yield whatever in the commands may be a path."""
    for argument in (*verification.argv, *(verification.control or ()), *(verification.setup or ())):
        for word in re.findall(r"""[^\s'"=:;&|()<>]+""", argument):
            yield from (_READ_BY.get(word, word.removeprefix("./").rstrip("/")), f"{word.replace('.', '/')}.py")


def _start(verification: VerificationSpec, settings: Settings, inside: str, listed: Collection[str]) -> str:
    """Choose between the corpus folder and the project's top, by where the commands' paths and the tests are."""
    known = {path[:at] for path in listed for at, letter in enumerate(f"{path}/") if letter == "/"}
    if verification.cwd is not None:
        if verification.cwd != "." and not any(path.startswith(f"{verification.cwd}/") for path in listed):
            raise UsageError("draft.invalid", f"verification.cwd: the project has no folder {verification.cwd}.")
        return "" if verification.cwd == "." else verification.cwd
    words = set(_words(verification))
    if any(word.split("/")[0] == ".." or joined(inside, word) in known for word in words - {""}):
        return inside
    if words & known or any(word.startswith(f"{tools}/") for word in words for tools in verification.toolchain):
        return ""
    within = {below(inside, path) is not None for path in listed if paths.is_test(settings, inside, path)}
    return "" if within == {False} else inside


def _needed(hidden: set[str], settings: Settings, layout: Layout, tracked: set[str] | None) -> set[str]:
    """The rest of the corpus folder, the tests, what the commands name, and the files that configure them."""
    inside, verification = layout.corpus, settings.verification
    hidden = {it for it in hidden if it in (tracked or ()) or not _INSTALLED.intersection(it.split("/"))}
    within = [name for path in hidden if (name := below(inside, path))]
    needed = {joined(inside, name) for name in select(within, Settings(exclude=settings.exclude))}
    # What git does not track and the draft does not present is, as a rule, left over from a build.
    needed &= needed if tracked is None else tracked
    if verification:
        needed |= hidden & {posixpath.normpath(joined(layout.cwd, word)) for word in _words(verification)}
    tests = hidden if verification or tracked is None else hidden & tracked
    needed |= {path for path in tests - needed if paths.is_test(settings, inside, path)}
    if not verification or layout.cwd != inside or any(below(inside, path) is None for path in needed):
        for path in hidden & (tracked or set()):
            above = path.rpartition("/")[0]
            on_the_way = any(below(above, f"{it}/") is not None for it in (inside, layout.cwd))
            if on_the_way and below(inside, path) is None and not path.endswith(_PROSE):
                needed.add(path)
    return needed


def _entry(project: Path, path: str, *, asked: bool, tracked: bool | None) -> SupportFile | None:
    """`tracked` is None outside git. Only a file that was `asked` for may be large, or an untracked secret."""
    if corpus.objection(path, b"", set()) == "name":
        return None
    try:
        status = os.lstat(project / path)
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(os.readlink(project / path))
            entry = SupportFile(path=path, sha256=hashlib.sha256(target).hexdigest(), size=len(target), link=True)
            return entry if asked or tracked is not False else None
        if not stat.S_ISREG(status.st_mode) or (status.st_size > limits.CORPUS_FILE_BYTES and not asked):
            return None
        with open(project / path, "rb") as stream:
            if not (asked or tracked):
                data = stream.read()
                if is_secret_file(path, data[:4096]) or (tracked is False and b"\0" in data):
                    return None
                stream.seek(0)
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):  # tracked by git, but deleted
        return None
    except OSError as error:
        raise UsageError("corpus.unreadable", f"{path}: cannot read this support file: {error.strerror}.") from None
    return SupportFile(path=path, sha256=digest, size=status.st_size, executable=bool(status.st_mode & stat.S_IXUSR))
