"""What the sandboxes on this machine share: a throw-away copy and a bounded process."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ledger.core.format import limits
from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.tasks import Exit, File, Task, exited
from ledger.sandboxes.base import ENDLESS_OUTPUT, KEPT_OUTPUT, SandboxError, SandboxSettings, progress
from ledger.store.files import read_or_none

_TICK = 0.05
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
WARM = "warm"
CACHE = "{cache}"


@contextlib.contextmanager
def copy_for(task: Task, files: Mapping[str, File], options: SandboxSettings) -> Iterator[Path]:
    """Yield a folder that holds the task's files, inside a private one that is removed afterwards."""
    top, scratch = None, options.scratch
    try:
        try:
            if scratch:
                scratch.mkdir(mode=0o700, exist_ok=True)
            top = Path(tempfile.mkdtemp(prefix="ledger-trial-", dir=scratch)).resolve()
            _write(top / "corpus", task.cwd, {**tool_links(options, files), **options.lent, **files, **task.overlay})
            _fit_out(top, task, options)
        except (OSError, ValueError) as error:  # a link's target may hold a NUL
            message = f"The corpus could not be copied to the temporary folder: {getattr(error, 'strerror', error)}."
            raise SandboxError("sandbox.failed", message) from None
        yield top / "corpus"
    finally:
        if top:
            _remove(top)


def _write(copy: Path, cwd: str, files: Mapping[str, File]) -> None:
    # Every folder is made before any link, so that nothing is written through one.
    for folder in {cwd, *(path.rpartition("/")[0] for path in files)}:
        (copy / folder).mkdir(parents=True, exist_ok=True)
    for path, file in files.items():
        if file.link:
            os.symlink(file.data, os.fsencode(copy / path))
            continue
        with (copy / path).open("xb") as stream:  # two names that this file system folds into one must not pass
            stream.write(file.data)
        (copy / path).chmod(0o755 if file.executable else 0o644)


def _fit_out(top: Path, task: Task, options: SandboxSettings) -> None:
    """Many a command says `python`, which many a system lacks."""
    (top / "bin").mkdir()
    if python := shutil.which("python3", path=search_path(options.toolchain, SYSTEM_PATH)):
        (top / "bin/python").symlink_to(python)
    if options.cache and task.name == WARM:
        (top / "cache").symlink_to(options.cache.path)
    elif options.cache:
        shutil.copytree(options.cache.path, top / "cache", symlinks=True)


class Copy:
    """A folder of this machine, and what runs a command in it."""

    def __init__(self, top: Path, given: Iterable[str], execute: Callable[[list[str]], Exit]) -> None:
        self._top, self.execute = top, execute
        self._states: dict[str, object] = dict.fromkeys(given)

    def take(self, folder: str, pattern: str) -> list[bytes]:
        """A command made these paths, so no link on the way to one is followed."""
        found, room = [], junit.REPORT_BYTES
        with contextlib.suppress(OSError, ValueError):
            start = self._top / folder
            for path in sorted([*start.glob(f"{pattern}/*.xml")] or start.glob(pattern)):
                if os.path.realpath(path) == str(path) and path.is_file():
                    found.append(data := read_or_none(path, room) or b"")
                    room -= len(data)
                    path.unlink()
        return found

    def changed(self) -> list[str]:
        """No command can set a file's ctime, so writing it back as it was shows too."""
        before, self._states = self._states, {path: self._state(path) for path in self._states}
        if not any(before.values()):
            time.sleep(0.011)  # the clock of a file's times may tick no faster
        return [path for path, state in self._states.items() if state != before[path]]

    def _state(self, path: str) -> object:
        with contextlib.suppress(OSError):
            status = os.lstat(f"{self._top}/{path}")
            return status.st_ino, status.st_ctime_ns, status.st_size
        return None


def warmed(options: SandboxSettings, run: Callable[[Task], Exit]) -> None:
    """Fill the build cache, the first time. If that fails, the trial's own commands will show why."""
    while options.cache and options.cache.warm:
        progress.info("Building the project once, for the cache")
        run(options.cache.warm.pop())


def _remove(top: Path) -> None:
    try:
        shutil.rmtree(top)
    except (OSError, RecursionError):
        # A command may leave folders that are unreadable or very deep. Neither program follows links.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, top], capture_output=True, check=False)


def execute(
    argv: Sequence[str],
    timeout: float,
    env: Mapping[str, str],
    cwd: Path | None = None,
    pass_fds: Sequence[int] = (),
    before: Callable[[], None] | None = None,
) -> Exit:
    """Run a process group until its leader ends or a limit is passed. Raises `OSError` if it cannot start."""
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        env=env,
        pass_fds=pass_fds,
        start_new_session=True,
        preexec_fn=before,
    ) as process:
        try:
            return _watch(process, time.monotonic() + timeout)
        finally:
            _kill(process)


def _watch(process: subprocess.Popen[bytes], deadline: float) -> Exit:
    assert process.stdout
    pipe, kept, total = process.stdout.fileno(), bytearray(), 0
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    try:
        while total <= ENDLESS_OUTPUT:
            if over := process.poll() is not None:
                _kill(process)  # what it left in the background would hold the pipe open
            elif time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, 0)
            if poller.poll(0 if over else _TICK * 1000):
                data = os.read(pipe, 1 << 16)
                kept += data[: KEPT_OUTPUT - len(kept)]
                total += len(data)
                if data:
                    continue
            elif not over:
                continue
            return exited(process.wait(max(deadline - time.monotonic(), 0)), bytes(kept), total > len(kept))
    except subprocess.TimeoutExpired:
        return Exit("timeout", None, bytes(kept), total > len(kept))
    return Exit("output_limit", None, bytes(kept), True)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def search_path(toolchain: Sequence[Path], rest: str) -> str:
    folders = (next((it for it in (folder / "bin", folder / ".bin") if it.is_dir()), folder) for folder in toolchain)
    return os.pathsep.join([*map(str, folders), rest])


_SITE = "lib*/*/site-packages"
# Tools write here, and a toolchain is read-only.
_CACHES = (".cache", ".vite")


def tool_links(options: SandboxSettings, files: Mapping[str, File]) -> dict[str, File]:
    """Return links that put a `.venv` or a `node_modules` at its usual place in the copy."""
    links: dict[str, File] = {}
    for folder in options.toolchain if options.checkout else ():
        inside = folder.is_relative_to(str(options.checkout)) and folder != options.checkout
        if not inside and folder.name != "node_modules":
            continue
        place = folder.relative_to(str(options.checkout)).as_posix() if inside else folder.name
        if not any(f"{path}/".startswith(f"{place}/") or place.startswith(f"{path}/") for path in (*files, *links)):
            names = [name for name in os.listdir(folder) if not name.startswith(_CACHES)]
            links |= {f"{place}/{name}": File(os.fsencode(folder / name), link=True) for name in names}
    return links


def environment(options: SandboxSettings, task: Task, copy: Path, seen_at: Path) -> dict[str, str]:
    """Return the task's variables, with the copy on `PYTHONPATH` wherever an editable install has the checkout."""
    folders = dict.fromkeys(
        str(seen_at / folder.relative_to(top))
        for tools in options.toolchain
        if options.checkout
        for folder in _editable(tools)
        # A reader's clone may borrow the environment of another checkout.
        if (top := next((it for it in (options.checkout, tools.parent) if folder.is_relative_to(it)), None))
        and not folder.is_relative_to(tools)
        and (copy / folder.relative_to(top)).is_dir()
    )
    env = {name: value.replace(CACHE, str(seen_at.parent / "cache")) for name, value in options.env.items()}
    env |= task.variables(str(seen_at))
    path = os.pathsep.join(filter(None, (env.get("PYTHONPATH"), *folders)))
    return env | {"PYTHONPATH": path} if path else env


def _editable(environment: Path) -> Iterator[Path]:
    """Yield the folders that a virtual environment imports from: those in `.pth` files, and those of import hooks."""
    for file in sorted(environment.glob(f"{_SITE}/*.pth")):
        yield from (Path(os.path.realpath(line)) for line in _text(file).splitlines() if line.startswith("/"))
    for file in sorted(environment.glob(f"{_SITE}/_*editable*.py")):
        for module, target in re.findall(r"""['"]([\w.]+)['"][:,] ['"](/[^'"]+)['"]""", _text(file)):
            parents = Path(os.path.realpath(target.removesuffix("/__init__.py"))).parents
            yield from parents[module.count(".") :][:1]


def _text(file: Path) -> str:
    return os.fsdecode(read_or_none(file, limits.MIB) or b"")
