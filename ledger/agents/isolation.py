"""`run --isolate`: a program under bubblewrap. It keeps the network, and may write only to what the job names."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ledger.agents import process
from ledger.agents.base import Confinement, Ending, Job
from ledger.core.errors import UsageError
from ledger.core.format.receipt import Failure

# Each is replaced by an empty folder. A read-only mount would not do: one can still connect to a socket in it.
_SHARED = ("/tmp", "/run")
_VARIABLES = ("SSH_AUTH_SOCK", "SSH_AGENT_PID", "DBUS_SESSION_BUS_ADDRESS")
_NOT_FOUND = 127
_NEEDS = "it needs Linux and bubblewrap (`apt install bubblewrap`)"
_BASE = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


def check() -> None:
    """Raise `UsageError` if no program can be isolated here, for a caller that must not spend a run to learn it."""
    bwrap = _bwrap()
    words = [str(bwrap), *_BASE, "/bin/sh", "-c", ":"]
    if bwrap is None or subprocess.run(words, capture_output=True, check=False).returncode:
        raise UsageError("sandbox.unavailable", f"--isolate cannot be honoured: {_NEEDS}, with user namespaces.")


def _bwrap() -> str | None:
    return shutil.which("bwrap") if sys.platform == "linux" else None


def run(job: Job, isolation: Confinement) -> Ending:
    if (bwrap := _bwrap()) is None:
        return _unavailable(_NEEDS)
    words = [bwrap, *_arguments(job, isolation), "--"]
    job = replace(job, hidden=(), env={name: value for name, value in job.env.items() if name not in _VARIABLES})
    # bwrap exits 1 for its own errors, as an agent may. So the sandbox is tried first, with no agent in it.
    said: list[bytes] = []
    trial = replace(job, prompt=b"", timeout=60, output=lambda _: None, stderr=said.append)
    ending = process.run([*words, "/bin/sh", "-c", f'command -v "$0" || exit {_NOT_FOUND}', job.command[0]], trial)
    if ending.exit_code == _NOT_FOUND:
        message = f"The program {job.command[0]!r} was not found under --isolate. Check its name and PATH."
        return Ending(stop=Failure(code="agent.not_found", party="operator", message=message))
    if ending.exit_code != 0:
        why = b"".join(said).decode(errors="replace").strip().partition("\n")[0][:300]
        return _unavailable(f"bubblewrap does not work here ({why}). It needs user namespaces")
    return process.run([*words, *job.command], job)


def _arguments(job: Job, isolation: Confinement) -> list[str]:
    shared = [Path(name).resolve() for name in _SHARED if os.path.isdir(name)]
    hidden = _existing(*isolation.hidden, *_sockets())
    words = list(_BASE)
    if os.getuid() == 0:
        words += ["--cap-add", "CAP_SETFCAP"]  # root needs it to start a sandbox of its own, as Codex does
    mounts = dict.fromkeys(shared, "empty")
    needed = [path for path in _needed(job) if os.path.exists(path)]
    # A link is needed as well as its target, as with the Python of a virtual environment.
    for path in (*_existing(*needed), *(it.parent.resolve() / it.name for it in needed if it.is_symlink())):
        if path not in shared and _within(path, shared) and not _within(path, hidden) and not path.is_socket():
            # What is unpacked in a temporary folder, such as a program, needs its neighbours too.
            mounts[Path(*path.parts[:3]) if path.is_relative_to("/tmp") else path] = "read"
    for path in _existing(job.scratch, *isolation.writable):
        mounts[path] = "write"
    mounts |= dict.fromkeys(_existing(*isolation.read_only), "read")
    mounts |= {path: "empty" for path in hidden if not _within(path, [Path("/dev"), Path("/proc")])}
    # A folder comes before what lies in it, so the most specific rule holds.
    for path, how in sorted(mounts.items()):
        if how != "empty":
            words += ["--bind" if how == "write" else "--ro-bind", str(path), str(path)]
        else:
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return [*words, "--setenv", "TMPDIR", "/tmp", "--chdir", str(job.cwd)]


def _needed(job: Job) -> Iterator[Path]:
    """Yield what must stay readable even if it lies in a folder that is emptied."""
    yield from (job.cwd, Path(os.path.expanduser("~")), Path("/etc/resolv.conf"))
    yield from (job.cwd / folder for folder in os.get_exec_path(job.env))
    program = shutil.which(job.command[0], path=job.env.get("PATH"))
    yield from (job.cwd / word for word in [program or "", *job.command])


def _sockets() -> Iterator[Path]:
    """Yield the path of every socket that is in use, since an ssh-agent may listen anywhere."""
    with suppress(FileNotFoundError):
        for row in Path("/proc/net/unix").read_bytes().splitlines()[1:]:
            path = Path(os.fsdecode(row.split(maxsplit=7)[-1]))
            with suppress(OSError):
                if path.is_absolute() and path.is_socket():
                    yield path


def _within(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _existing(*paths: Path) -> list[Path]:
    return [path.resolve() for path in paths if os.path.exists(path)]


def _unavailable(why: str) -> Ending:
    message = f"--isolate cannot be honoured, so the agent was not started: {why}."
    return Ending(stop=Failure(code="sandbox.unavailable", party="operator", message=message))
