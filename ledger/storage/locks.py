"""File locks. The kernel drops one when its holder dies, so none is ever stale."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def acquire(path: Path, *, wait: bool) -> int | None:
    """Return a descriptor that holds the lock until it is closed, or None if another holds it."""
    import fcntl  # Windows lacks it, and `verify` never locks

    path.parent.mkdir(parents=True, exist_ok=True)
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException as error:
        os.close(handle)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return handle


@contextmanager
def exclusive(path: Path) -> Iterator[int]:
    handle = acquire(path, wait=True)
    assert handle is not None
    try:
        yield handle
    finally:
        os.close(handle)
