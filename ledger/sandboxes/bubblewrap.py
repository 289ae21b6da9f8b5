"""The default sandbox: Linux namespaces through `bwrap`, with nothing bound but what a command needs."""

import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ledger.core.format import limits
from ledger.core.format.trial import Isolation
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.sandboxes import local
from ledger.sandboxes.base import Sandbox, SandboxError, staged, unavailable
from ledger.store.files import read_or_none

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Not all of /etc: it holds host keys and tokens.
_CONFIG = (
    "/etc/alternatives",
    "/etc/ld.so.*",
    "/etc/java-*",
    "/etc/python3*",
    "/etc/ssl/openssl.cnf",
    "/etc/maven/m2.conf",
    "/etc/maven/logging",
)
# What tools keep beside their programs and packages.
_CREDENTIALS = (
    "credentials*",
    "config.toml",
    ".env",
    ".*rc",
    "etc/npmrc",
    "pip.conf",
    "conf/settings.xml",
    "cache/vcs",
)
_MADE_UP = {
    "passwd": "trial:x:1000:1000::/tmp:/bin/sh\n",
    "group": "trial:x:1000:\n",
    "hosts": "127.0.0.1 localhost trial\n::1 localhost\n",
}
_RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
_APPARMOR = (
    "AppArmor keeps it from making user namespaces, as on Ubuntu 24.04. Allow it with: echo 'profile bwrap "
    "/usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap."
)
_NAMESPACES = (
    "It needs user namespaces, which containers and AppArmor often forbid. For Docker, add `--security-opt "
    "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)
_LINKS = 1000  # bwrap takes at most 9,000 arguments
_OTHERS = "Or choose --sandbox daytona, --sandbox trueforge, or --sandbox none, which isolates nothing."


class Bubblewrap(Sandbox):
    local = True

    def check(self) -> Isolation:
        if sys.platform != "linux":
            raise unavailable(f"The default sandbox, bubblewrap, needs Linux. {_OTHERS}")
        program = shutil.which("bwrap")
        if not program:
            raise unavailable(f"bubblewrap is not installed. Run `sudo apt install bubblewrap`, or the like. {_OTHERS}")
        self._program = program
        try:
            version = subprocess.run([program, "--version"], capture_output=True, timeout=30, check=False).stdout
            found = re.search(rb"(\d+)\.(\d+)[.\d]*", version)
            self._recent = bool(found and (int(found[1]), int(found[2])) >= (0, 8))
            end = self._run({}, Task("check", ["true"], 30, {}))
            if end.code != 0:
                raise unavailable(f"`true` did not succeed in it: {_first_line(end)}.")
        except (OSError, subprocess.SubprocessError, SandboxError) as error:
            why = error if isinstance(error, SandboxError) else "It could not be started."
            hint = _APPARMOR if (read_or_none(Path(_RESTRICTION)) or b"").strip() == b"1" else _NAMESPACES
            raise unavailable(f"bubblewrap does not work here. {why} {hint} {_OTHERS}") from None
        return Isolation(
            sandbox="bubblewrap",
            network="blocked",
            files="system",
            separate=True,
            memory_mib=self.options.memory_mib,
            toolchain_folders=len(self.options.toolchain),
            runtime=f"bubblewrap {found[0].decode()}" if found else None,
        )

    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        local.warmed(self.options, partial(self._run, files))
        for task in tasks:
            yield self._run(files, task)

    def _run(self, files: Mapping[str, File], task: Task) -> Exit:
        with local.copy_for(task, files, self.options) as copy:
            words = [*self._arguments(copy), "--chdir", f"/corpus/{task.cwd}".rstrip("/")]
            # These are the prior's word, so they must not reach the loader that starts bwrap.
            for name, value in local.environment(self.options, task, copy, Path("/corpus")).items():
                words += ["--setenv", name, value]
            return staged(task, local.Copy(copy, files, partial(self._execute, task, words)))

    def _execute(self, task: Task, words: list[str], command: list[str]) -> Exit:
        with tempfile.TemporaryFile() as status:
            argv = [self._program, "--json-status-fd", str(status.fileno()), *words, "--", *command]
            # bwrap itself gets the cleared environment: with --clearenv alone, /proc/1/environ still shows ours.
            path = local.search_path(self.options.toolchain, f"{local.SYSTEM_PATH}:/opt/ledger")
            env = {"PATH": path, "HOME": "/tmp", "LANG": "C.UTF-8"}
            try:
                end = local.execute(argv, task.timeout, env, pass_fds=[status.fileno()], before=self._limit())
            except OSError as error:
                raise SandboxError("sandbox.failed", f"bwrap could not be started: {error.strerror}.") from None
            status.seek(0)
            ran = b'"exit-code"' in status.read()
        # bwrap exits 1 for its own errors, as a failed test does. Only a command that ran has an exit code here.
        if end.ended != "exit" or ran:
            return end
        if end.output.startswith(b"bwrap: execvp "):
            return Exit("not_started", output=end.output)
        raise SandboxError("sandbox.failed", f"The sandbox could not be set up: {_first_line(end)}.")

    def _arguments(self, copy: Path) -> list[str]:
        size = ["--size", str(self.options.memory_mib * limits.MIB)] if self._recent else []
        words = ["--unshare-all", "--unshare-user", *(["--disable-userns"] if self._recent else [])]
        words += ["--uid", "1000", "--gid", "1000", "--hostname", "trial", "--cap-drop", "ALL"]
        words += ["--new-session", "--die-with-parent", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        words += [*size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev", *size, "--tmpfs", "/tmp"]
        for folder in _SYSTEM:
            link = os.path.islink(folder)
            words += ["--symlink", os.readlink(folder), folder] if link else ["--ro-bind-try", folder, folder]
        for pattern in _CONFIG:
            for path in sorted(glob.glob(pattern)):
                words += ["--ro-bind-try", path, path]
        for name, text in _MADE_UP.items():
            (copy.parent / name).write_text(text)
            words += ["--ro-bind", str(copy.parent / name), f"/etc/{name}"]
        # Container images often keep the project, and so its key, in /usr/src/app.
        for private in sorted(self.options.private, reverse=True):
            if len(private.parts) > 3 and any(private.is_relative_to(top) for top in _SYSTEM) and private.exists():
                words += (
                    [*size, "--tmpfs", str(private)] if private.is_dir() else ["--ro-bind", os.devnull, str(private)]
                )
        for toolchain in self.options.toolchain:
            words += ["--ro-bind", str(toolchain), str(toolchain)]  # in place: such folders rarely survive a move
            for secret in (it for pattern in _CREDENTIALS for it in toolchain.glob(pattern) if not it.is_symlink()):
                words += ["--tmpfs", str(secret)] if secret.is_dir() else ["--ro-bind", os.devnull, str(secret)]
        words += [
            "--ro-bind",
            str(copy.parent / "bin"),
            "/opt/ledger",
            "--bind-try",
            str(copy.parent / "cache"),
            "/cache",
        ]
        return [*words, *self._checkout_links(copy), "--bind", str(copy), "/corpus", "--remount-ro", "/"]

    def _checkout_links(self, copy: Path) -> list[str]:
        """Make the checkout's paths lead into the copy, for tools that have them written down."""
        place, tools = self.options.checkout, self.options.toolchain
        if not place or not tools or len(place.parts) < 2:
            return []
        if any(
            place.is_relative_to(taken) for taken in (*_SYSTEM, *map(str, tools), "/corpus", "/etc", "/proc", "/dev")
        ):
            return []
        names = [it for it in sorted(os.listdir(copy)) if not any(tool.is_relative_to(place / it) for tool in tools)]
        return [word for name in names[:_LINKS] for word in ("--symlink", f"/corpus/{name}", str(place / name))]

    def _limit(self) -> Callable[[], None]:
        import resource

        size = self.options.memory_mib * limits.MIB

        def limit() -> None:
            # Not RLIMIT_AS: Node.js, Go and the JVM reserve far more address space than they use.
            for which, most in ((resource.RLIMIT_DATA, size), (resource.RLIMIT_FSIZE, size), (resource.RLIMIT_CORE, 0)):
                hard = resource.getrlimit(which)[1]
                value = most if hard == resource.RLIM_INFINITY else min(most, hard)
                resource.setrlimit(which, (value, value))

        return limit


def _first_line(end: Exit) -> str:
    return end.output.decode(errors="replace").strip().partition("\n")[0][:300].rstrip(".") or end.ended
