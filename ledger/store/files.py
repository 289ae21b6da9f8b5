"""Reading files that may be hostile, and writing files that must not be seen half-written."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.verify.tree import Listing, Unreadable
from ledger.options import StrPath

_READ = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_DEPTH = 16


def read_regular(path: str | Path, limit: int = limits.FILE_BYTES) -> bytes:
    """Read a regular file of at most `limit` bytes, never through a link. Raises `Unreadable`."""
    try:
        handle = os.open(path, _READ)
        try:
            status = os.fstat(handle)
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("it is not a regular file")
            if status.st_size > limit:
                raise Unreadable(f"it is larger than the limit of {limit:,} bytes")
            data = os.read(handle, status.st_size)
            while len(data) < status.st_size and (more := os.read(handle, status.st_size - len(data))):
                data += more
            return data
        finally:
            os.close(handle)
    except OSError as error:
        raise Unreadable(error.strerror) from None


def read_or_none(path: str | Path, limit: int = limits.FILE_BYTES) -> bytes | None:
    try:
        return read_regular(path, limit)
    except Unreadable:
        return None


def read_input(path: str | os.PathLike[str], limit: int, what: str) -> bytes:
    """Read up to `limit` + 1 bytes of a file or pipe that the user named."""
    try:
        with open(path, "rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UsageError(
            "file.unreadable", f"{os.fspath(path)}: cannot read the {what}: {error.strerror}. Check the path."
        ) from None


def write(path: Path, data: bytes, *, sync: bool = False) -> None:
    with open(path, "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def replace(path: Path, data: bytes, *, scratch: Path | None = None, sync: bool = False) -> None:
    """Put `data` at `path` in one step. `scratch` keeps the temporary file out of a folder where it would be litter."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (scratch or path.parent) / f".{os.urandom(6).hex()}.tmp"
    try:
        write(temporary, data, sync=sync)
        os.replace(temporary, path)
    except OSError as error:
        temporary.unlink(missing_ok=True)
        if error.errno != errno.EXDEV:
            raise
        path.unlink(missing_ok=True)
        write(path, data, sync=sync)


def keep_displaced(state: Path, path: Path, new: bytes) -> Path | None:
    """Copy a file that `new` is about to replace into the ledger's private folder, and return the copy."""
    if (current := read_or_none(path)) is None or current == new:
        return None
    replace(copy := state / "displaced" / sha256(current)[:12] / path.name, current)
    return copy


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turn the operating system's errors into ours."""
    try:
        yield
    except OSError as error:
        full = is_full(error)
        raise RecordingError(
            "disk.full" if full else "disk.error",
            f"Cannot write {error.filename or 'to the disk'}: {error.strerror}. What was in flight is kept. "
            f"{'Free some space' if full else 'Mend that'}, then run `ledger recover`.",
        ) from error


class DiskTree:
    """The ledger's files as they lie in the work tree. Links are listed, and never followed."""

    def __init__(self, root: Path) -> None:
        self._root = f"{root}/"
        self.entered: list[str] = []  # the folders that have been listed

    def outline(self) -> Listing:
        return self._list_tops(layout.is_own_folder)

    def listing(self, folder: str) -> Listing:
        found = Listing([], {}, [])
        self._enter(folder, found, None)
        return found

    @cached_property
    def _whole(self) -> Listing:
        return self._list_tops(None)

    @cached_property
    def files(self) -> set[str]:
        return set(self._whole.files)

    @property
    def irregular(self) -> dict[str, str]:
        return self._whole.irregular

    def _list_tops(self, stop: Callable[[str], bool] | None) -> Listing:
        found = Listing([], {}, [])
        for folder in layout.FOLDERS:
            if os.path.islink(self._root + folder):
                found.irregular[folder] = "a link"
            elif os.path.lexists(self._root + folder):
                self._enter(folder, found, stop)
        return found

    def _enter(self, folder: str, found: Listing, stop: Callable[[str], bool] | None) -> None:
        self.entered.append(folder)
        try:
            entries = list(os.scandir(self._root + folder))
        except OSError as error:
            found.irregular[folder] = f"a folder that cannot be listed ({error.strerror})"
            return
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if entry.is_file(follow_symlinks=False):
                found.files.append(path)
            elif not entry.is_dir(follow_symlinks=False):
                found.irregular[path] = "a link" if entry.is_symlink() else "a device or a pipe"
            elif stop and stop(path):
                found.folders.append(path)
            elif path.count("/") <= _DEPTH:
                self._enter(path, found, stop)
            else:
                found.irregular[path] = "a folder nested too deeply"

    def read(self, path: str, limit: int) -> bytes:
        return read_regular(self._root + path, limit)


def acquire_lock(path: Path, *, wait: bool) -> int | None:
    """Return a descriptor that holds the lock until it is closed, or None if another holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(handle, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException as error:
        os.close(handle)
        if isinstance(error, BlockingIOError | PermissionError) and not wait:
            return None
        raise
    return handle


@contextmanager
def locked(path: Path) -> Iterator[int]:
    handle = acquire_lock(path, wait=True)
    assert handle is not None
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def destination(out: StrPath | BinaryIO, root: Path | None) -> Iterator[BinaryIO]:
    """A file gets all that is written or none of it, and may not lie in the folders of the ledger at `root`."""
    if not isinstance(out, str | os.PathLike):
        yield out
        out.flush()
        return
    path = Path(os.path.realpath(out))
    if root and any(_same(folder, root / name) for folder in (path, *path.parents) for name in layout.FOLDERS):
        raise UsageError("export.inside_ledger", f"--out {out}: that is in the ledger's own folders. Choose another.")
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        raise UsageError("export.unwritable", f"--out {out}: that is a folder. Name a file.")
    # Renaming over a device or a pipe would remove it, and over what /dev/stdout leads to would lose earlier output.
    direct = os.path.abspath(out).startswith(("/dev/std", "/dev/fd/")) or (path.exists() and not path.is_file())
    temporary = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        if direct:
            with open(out, "ab") as stream:
                yield stream
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(temporary, "xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(temporary, path)
    except OSError as error:
        raise RecordingError("export.unwritable", f"Cannot write {out}: {error.strerror}. Choose another.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _same(one: Path, other: Path) -> bool:
    """Compare as the file system does, which may fold case."""
    with suppress(OSError):
        return one == other or one.samefile(other)
    return False
