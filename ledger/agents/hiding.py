"""Keeping a few paths from a launched program, and changing nothing else for it.

The program gets a mount namespace of its own on Linux. bubblewrap is not used for this, since it would stand between
the recorder and the program, and turn a death by a signal into an exit status.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_DROP_CAPABILITY = 24
# With these, root could take a mount away, or open a file by a way around it: CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE
# and CAP_SYS_ADMIN.
_CAPABILITIES = (2, 19, 21)


def hider(paths: Sequence[Path]) -> Callable[[], None] | None:
    """Return what hides the paths when a new process calls it, or raises. It is None where the system has no way."""
    if sys.platform != "linux":
        return None
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.geteuid(), os.getegid()
    # What lies in a folder comes before the folder, which then covers it.
    targets = sorted({os.fsencode(os.path.realpath(path)) for path in paths if os.path.exists(path)}, reverse=True)

    def check(status: int) -> None:
        if status:
            raise OSError(ctypes.get_errno(), "The system refused")

    def hide() -> None:
        if user or libc.unshare(_NEW_MOUNTS):  # root needs no user namespace, in which it would lose others' files
            check(libc.unshare(_NEW_USER | _NEW_MOUNTS))
            for name, text in (
                ("setgroups", "deny"),
                ("uid_map", f"{user} {user} 1"),
                ("gid_map", f"{group} {group} 1"),
            ):
                Path("/proc/self", name).write_text(text)
        check(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))
        for target in targets:
            if os.path.isdir(target):
                check(libc.mount(b"tmpfs", target, b"tmpfs", ctypes.c_ulong(0), b"mode=700"))
            else:
                check(libc.mount(b"/dev/null", target, None, ctypes.c_ulong(_BIND), None))
        os.chdir(os.getcwd())  # a working folder inside a hidden one would still show it
        for capability in _CAPABILITIES:
            check(libc.prctl(_DROP_CAPABILITY, *map(ctypes.c_ulong, (capability, 0, 0, 0))))

    return hide
