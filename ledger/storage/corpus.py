"""Reading a corpus folder into a manifest."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError, suggestion
from ledger.core.format.prior import Manifest, Settings
from ledger.redaction.secretnames import is_secret_file
from ledger.storage.git import Git, decode

# Called with each file's manifest entry and bytes.
Keep = Callable[[dict[str, Any], bytes], None]

_ODD_NAME = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")


def scan(
    folder: Path,
    settings: Settings,
    keep: Keep,
    *,
    top: Path | None,
    root: Path | None,
    only: list[str] | None = None,
) -> Manifest:
    """Hash the corpus. `top` is the repository whose ignore rules count, and `root` the ledger to leave out.

    `only` names the files outright, as a source manifest does.
    """
    if not folder.is_dir():
        near = suggestion(folder.name, os.listdir(folder.parent)) if folder.parent.is_dir() else ""
        raise UsageError("corpus.missing", f"The corpus {folder} is not a folder. Check `corpus` or --corpus.{near}")
    paths = sorted(only if only is not None else _select(folder, settings, top, root))
    if len(paths) > limits.CORPUS_FILES:
        raise UsageError(
            "corpus.too_large",
            f"The corpus has {len(paths):,} files; the limit is {limits.CORPUS_FILES:,}. Narrow it with `include`.",
        )
    named = {pattern.removeprefix("./").lstrip("/") for pattern in only or settings.include}
    found, uncovered, total, base = [], [], 0, f"{folder}/"
    for path in paths:
        try:
            reason, data, executable = _read(base, path, named)
        except (FileNotFoundError, NotADirectoryError):  # tracked by git, but deleted
            continue
        except OSError as error:
            raise UsageError(
                "corpus.unreadable", f"{path}: cannot read this corpus file: {error.strerror}. Mend or exclude it."
            ) from None
        if reason:
            uncovered.append({"path": path.encode("utf-8", "replace").decode(), "reason": reason})
            continue
        total += len(data)
        if settings.presentation == "inline" and total > limits.INLINE_CORPUS_BYTES:
            raise UsageError(
                "corpus.too_large",
                f"An inline corpus is limited to {limits.INLINE_CORPUS_BYTES // limits.MIB} MiB. Narrow it with "
                '`include` or `exclude`, or set presentation = "workspace".',
            )
        entry = {"path": path, "sha256": sha256(data), "size": len(data), "executable": executable}
        found.append(entry)
        keep(entry, data)
    return Manifest.model_validate({"files": found, "not_covered": uncovered})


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
    if b"\0" in data:
        return "binary", b"", False
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            return "not_utf8", b"", False
    if is_secret_file(path, data[:4096]) and path not in named and path.rpartition("/")[2] not in named:
        return "secret", b"", False
    return None, data, bool(status.st_mode & stat.S_IXUSR)


def _select(folder: Path, settings: Settings, top: Path | None, root: Path | None) -> list[str]:
    own = [root / name for name in layout.FOLDERS] if root else []
    if any(folder.is_relative_to(path) for path in own):
        raise UsageError("corpus.in_ledger", "The corpus lies in the ledger's own folders. Move it out of them.")
    skip = tuple(f"{path.relative_to(folder).as_posix()}/" for path in own if path.is_relative_to(folder))
    by_git = top is not None and folder.is_relative_to(top) and not _ignored(top, folder)
    paths = [path for path in (_unignored(folder) if by_git else _walk(folder)) if not path.startswith(skip)]
    for patterns, wanted in ((settings.include, True), (settings.exclude, False)):
        if patterns:
            matches = _matcher(patterns)
            paths = [path for path in paths if matches(path) == wanted]
    return paths


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in patterns).match_file
    except (ValueError, re.error) as error:
        raise UsageError("draft.pattern", f"include, exclude: {error}. Write patterns as in .gitignore.") from None


def _ignored(top: Path, folder: Path) -> bool:
    path = f"./{folder.relative_to(top).as_posix()}"
    return folder != top and not Git(top).attempt("check-ignore", "-q", path, env={"GIT_LITERAL_PATHSPECS": "0"})[0]


def _unignored(folder: Path) -> Iterator[str]:
    # With --stage, submodules show by their mode; an untracked repository shows by its final slash.
    listing = decode(Git(folder).run("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"))
    nested: set[str] = set()
    paths: set[str] = set()
    for line in listing.split("\0")[:-1]:
        meta, _, path = ("", "", line[2:]) if line[0] == "?" else line[2:].partition("\t")
        (nested if meta.startswith("160000") or path.endswith("/") else paths).add(path.rstrip("/"))
    yield from _without_links_above(folder, paths)
    for path in nested - {"", "."}:
        if os.path.lexists(folder / path / ".git"):
            yield from (f"{path}/{inner}" for inner in _unignored(folder / path))
        else:
            yield path


def _without_links_above(folder: Path, paths: set[str]) -> Iterator[str]:
    """Git still lists a tracked folder's files after the folder was replaced by a link."""
    parents = {path.rpartition("/")[0] for path in paths}
    linked = {parent for parent in parents if os.path.realpath(folder / parent) != str(folder / parent)}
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
            else:
                yield prefix + entry.name


def describe_change(frozen: Manifest, now: Manifest) -> str | None:
    """Say how the files differ, or return None. Modes are left out, since checkouts differ in them."""
    before, after = ({file.path: file.sha256 for file in manifest.files} for manifest in (frozen, now))
    if before == after:
        return None
    groups = {
        "changed": [path for path in before if after.get(path, before[path]) != before[path]],
        "missing": [path for path in before if path not in after],
        "added": [path for path in after if path not in before],
    }
    return "; ".join(
        f"{what}: {', '.join(paths[:5])}" + (f" and {len(paths) - 5:,} more" if len(paths) > 5 else "")
        for what, paths in groups.items()
        if paths
    )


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
