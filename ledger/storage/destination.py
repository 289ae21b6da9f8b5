"""The file or stream that a user names with `--out`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ledger.arguments import StrPath
from ledger.core.format import layout
from ledger.core.format.errors import RecordingError, UsageError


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
