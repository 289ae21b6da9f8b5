"""Reading a corpus folder into a manifest."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from ledger.core.errors import UsageError, suggestion
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.corpus import printable, select
from ledger.core.format.prior import Manifest, Settings
from ledger.store.checkout import Checkout
from ledger.store.files import read_or_none
from ledger.store.git import Git, decode
from ledger.store.secrets.names import is_secret_file
from ledger.wording import some

# Called with each file's manifest entry and bytes.
Keep = Callable[[dict[str, Any], bytes], None]

# The file that marks a folder as one of `ledger report`'s.
REPORT_LISTING = ".ledger-report"

_ODD_NAME = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
# What editors and desktops leave beside a file. Such a file counts only if git tracks it.
_LEFT_BEHIND = re.compile(r"\.#.*|#.*#|.*~|\..*\.sw[a-p]|.*\.kate-swp|\.~lock\..*#|.*___jb_(tmp|old)___")


def scan(
    folder: Path,
    settings: Settings,
    keep: Keep | None,
    *,
    only: list[str] | None = None,
    among: Collection[str] | None = None,
    also: Collection[str] = (),
) -> Manifest:
    """Hash the corpus: what git tracks or has staged, and `also` some files that it does not.

    `only` names the files outright, as a source manifest does. `among` narrows the draft's choice to some paths.
    """
    if not folder.is_dir():
        near = suggestion(folder.name, os.listdir(folder.parent)) if folder.parent.is_dir() else ""
        raise UsageError("corpus.missing", f"The corpus {folder} is not a folder. Check `corpus` or --corpus.{near}")
    paths, untracked = (sorted(only), []) if only is not None else _chosen(folder, settings, also)
    if among is not None:
        paths = [path for path in paths if _is_among(path, among)]
    if len(paths) > limits.CORPUS_FILES:
        raise UsageError(
            "corpus.too_large",
            f"The corpus has {len(paths):,} files; the limit is {limits.CORPUS_FILES:,}. Narrow it with `include`.",
        )
    wanted = named(only or settings.include)
    found, base = [], f"{folder}/"
    uncovered = [{"path": printable(path), "reason": "untracked"} for path in untracked]
    hidden = cache(lambda: Git(folder).hidden_files() if only is None else {})
    for path in paths:
        try:
            reason, data, executable = _read(base, path, wanted)
        except (FileNotFoundError, NotADirectoryError):  # tracked by git, but deleted or never checked out
            uncovered += [{"path": printable(path), "reason": "sparse"}] * (path in hidden())
            continue
        except OSError as error:
            raise UsageError(
                "corpus.unreadable", f"{path}: cannot read this corpus file: {error.strerror}. Mend or exclude it."
            ) from None
        if reason:
            uncovered.append({"path": printable(path), "reason": reason})
            continue
        entry = {"path": path, "sha256": sha256(data), "size": len(data), "executable": executable}
        found.append(entry)
        if keep:
            keep(entry, data)
    return Manifest.model_validate({"files": found, "not_covered": uncovered})


def named(patterns: Iterable[str]) -> set[str]:
    return {pattern.removeprefix("./").lstrip("/") for pattern in patterns}


def _is_among(path: str, paths: Collection[str]) -> bool:
    """A submodule's path stands for all of its files."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)


def _read(base: str, path: str, named: set[str]) -> tuple[str | None, bytes, bool]:
    """Return why the file cannot be presented, or else its bytes and whether it is executable."""
    status = os.lstat(base + path)
    if _ODD_NAME.search(path):
        return "name", b"", False
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFLNK: "link", stat.S_IFDIR: "repository"}
        return kinds.get(stat.S_IFMT(status.st_mode), "special"), b"", False
    if status.st_size > limits.CORPUS_FILE_BYTES:
        return "too_large", b"", False
    with open(base + path, "rb", 0) as file:
        data = file.readall()
    return objection(path, data, named), data, bool(status.st_mode & stat.S_IXUSR)


def objection(path: str, data: bytes, named: set[str]) -> str | None:
    """Say why these bytes cannot be presented under this path, if they cannot."""
    if _ODD_NAME.search(path):
        return "name"
    if b"\0" in data:
        return "binary"
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            return "not_utf8"
    if is_secret_file(path, data[:4096]) and path not in named and path.rpartition("/")[2] not in named:
        return "secret"
    return None


def repository(folder: Path) -> Path | None:
    """Return the top of the work tree whose files the corpus is."""
    # `check` needs no git.
    if not shutil.which("git") or (code := Checkout.around(folder, fetching=False)) is None:
        return None
    top = folder.parents[code.prefix.count("/") - 1] if code.prefix else folder
    return None if code.prefix and Git(top).ignores(code.prefix[:-1]) else top


def listed(folder: Path, settings: Settings) -> dict[str, bool]:
    """Return the paths in a folder that the settings choose and git does not ignore, and whether git tracks each."""
    for above in (folder, *folder.parents):
        if above.name in layout.FOLDERS and any((above.parent / layout.KEYS).glob("*/genesis.json")):
            raise UsageError("corpus.in_ledger", "The corpus lies in a ledger's own folders. Move it out of them.")
    found = dict(_unignored(folder)) if repository(folder) else dict.fromkeys(_walk(folder), False)
    return {path: found[path] for path in sorted(select(found, settings))}


def _chosen(folder: Path, settings: Settings, also: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the corpus, and what is left out of it for being untracked. A folder stands for all that is in it."""
    found = listed(folder, settings)
    if not any(found.values()):
        return list(found), []
    known = {above for path, tracked in found.items() if tracked for above in _steps(path)}
    wanted = {name.rstrip("/") for name in named(settings.include)}
    chosen = []
    left: dict[str, None] = {}
    for path, tracked in found.items():
        new = [] if tracked or path in also else [step for step in _steps(path) if step not in known]
        if new and wanted.isdisjoint(new):
            left[new[0] + "/" * (new[0] != path)] = None
        else:
            chosen.append(path)
    return chosen, list(left)


def _steps(path: str) -> Iterator[str]:
    return accumulate(path.split("/"), lambda above, name: f"{above}/{name}")


def _is_left_behind(path: str) -> bool:
    return layout.is_litter(path) or bool(_LEFT_BEHIND.fullmatch(path.rpartition("/")[2]))


def _unignored(folder: Path) -> Iterator[tuple[str, bool]]:
    # With --stage, submodules show by their mode; an untracked repository shows by its final slash.
    listing = decode(Git(folder).run("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"))
    lines = listing.split("\0")[:-1]
    marks = (line[2:] for line in lines if line[0] == "?" and line.endswith(f"/{REPORT_LISTING}"))
    reports = tuple(mark.removesuffix(REPORT_LISTING) for mark in marks)
    nested: dict[str, bool] = {}
    paths: dict[str, bool] = {}
    for line in lines:
        meta, _, path = ("", "", line[2:]) if line[0] == "?" else line[2:].partition("\t")
        if line[0] == "?" and (_is_left_behind(path) or path.startswith(reports)):
            continue
        (nested if meta.startswith("160000") or path.endswith("/") else paths)[path.rstrip("/")] = line[0] != "?"
    yield from ((path, paths[path]) for path in _without_links_above(folder, paths))
    for path in nested.keys() - {"", "."}:
        if os.path.lexists(folder / path / ".git"):
            yield from ((f"{path}/{inner}", own and nested[path]) for inner, own in _unignored(folder / path))
        else:
            yield path, nested[path]


def _without_links_above(folder: Path, paths: Collection[str]) -> Iterator[str]:
    """Git still lists a tracked folder's files after the folder was replaced by a link."""
    parents = {path.rpartition("/")[0] for path in paths}
    is_link = cache(lambda step: os.path.islink(f"{folder}/{step}"))
    linked = {parent for parent in parents if parent and any(map(is_link, _steps(parent)))}
    return (path for path in paths if path.rpartition("/")[0] not in linked)


def _walk(folder: Path) -> Iterator[str]:
    todo = [""]
    while todo:
        prefix = todo.pop()
        try:
            entries = list(os.scandir(folder / prefix))
        except OSError as error:
            raise UsageError("corpus.unreadable", f"{prefix or folder}: cannot list it: {error.strerror}.") from None
        for entry in entries:
            if entry.name.lower() == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                todo.append(f"{prefix}{entry.name}/")
            elif not _is_left_behind(entry.name):
                yield prefix + entry.name


def describe_change(frozen: Manifest, now: Manifest, folder: Path) -> str | None:
    """Say how the files differ, or return None. Modes are left out, since checkouts differ in them."""
    before, after = ({file.path: file.sha256 for file in manifest.files} for manifest in (frozen, now))
    for file in frozen.files:
        if file.masked and file.path in after and file.presented(read_or_none(folder / file.path)):
            after[file.path] = file.sha256
    for item in frozen.not_covered:
        if item.reason == "secret":
            after.pop(item.path, None)
    if before == after:
        return None
    groups = {
        "changed": [path for path in before if after.get(path, before[path]) != before[path]],
        "missing": [path for path in before if path not in after],
        "added": [path for path in after if path not in before],
    }
    return "; ".join(f"{what}: {some(paths)}" for what, paths in groups.items() if paths)


def write_copy(folder: Path, path: str, data: bytes, executable: bool) -> None:
    """Write one file of a throw-away copy."""
    target = f"{folder}/{path}"
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644
    try:
        handle = os.open(target, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target))
        handle = os.open(target, flags, mode)
    with open(handle, "wb") as file:
        file.write(data)
