"""Daytona's hosted sandboxes, through SDK 2.x. Each command gets a machine of its own."""

import contextlib
import io
import math
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ledger.core.format.base import sha256
from ledger.core.format.receipt import Session
from ledger.core.format.trial import Isolation
from ledger.core.protocols.trials.tasks import Exit, File, Task, exited
from ledger.sandboxes.base import ENDLESS_OUTPUT, KEPT_OUTPUT, Sandbox, SandboxError, staged, unavailable
from ledger.wording import install

ARCHIVE = "/tmp/ledger-trial.tar"
FOLDER = "/tmp/ledger-trial"
_SLACK = 300  # seconds for everything but the command
_MISSING = 44
_PREPARE = (
    f'echo "$1  {ARCHIVE}" | sha256sum -c - && mkdir {FOLDER} && cd {FOLDER} && tar -xf {ARCHIVE} && rm {ARCHIVE} '
    f'&& cd "./$3" || exit 1; command -v -- "$2" || exit {_MISSING}'
)
_TAKE = (
    'IFS=; [ -d "./$1" ] && set -- "$1/*.xml" "$2"; '
    'for file in ./$1; do [ -f "$file" ] && cat "$file" && rm -f "$file" && echo && echo "$2"; done; true'
)
_END_OF_FILE = "-- the end of a file --"
_CHANGED = f"[ -e {ARCHIVE} ] && find . -type f -cnewer {ARCHIVE}; touch {ARCHIVE}; sleep 0.02; true"


class Daytona(Sandbox):
    def check(self) -> Isolation:
        if not self.options.image:
            raise unavailable("Daytona needs an image with the tools. Set `image` in [verification], or give --image.")
        if os.environ.get("DAYTONA_API_URL") and not os.environ.get("DAYTONA_V2_API_URL", "").strip():
            raise unavailable(
                "DAYTONA_API_URL is set, but the SDK ignores it and would send the corpus to Daytona's cloud. "
                "Set DAYTONA_V2_API_URL, or unset DAYTONA_API_URL."
            )
        if not (os.environ.get("DAYTONA_API_KEY") or os.environ.get("DAYTONA_JWT_TOKEN")):
            raise unavailable("Daytona needs a credential. Set DAYTONA_API_KEY.")
        try:
            import daytona.v2  # noqa: F401
        except ImportError:
            raise unavailable(f"Daytona's SDK 2.x is missing. To get it, {install('daytona')}.") from None
        return Isolation(
            sandbox="daytona",
            network="blocked",
            files="remote",
            separate=True,
            memory_mib=self.options.memory_mib,
            runtime=self.options.image,
        )

    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        import daytona
        from daytona.v2 import SandboxEventsConfig

        try:
            config = daytona.DaytonaConfig(
                otel_enabled=False, events=SandboxEventsConfig(enabled=False), max_response_bytes=ENDLESS_OUTPUT
            )
            with daytona.Daytona(config) as client:
                for task in tasks:
                    with self._machine(client.v2, task.timeout) as machine:
                        end = _execute(machine, _archive({**files, **task.overlay}, task.cwd), task)
                    yield end
        except daytona.DaytonaError as error:
            raise SandboxError("sandbox.failed", f"Daytona failed: {str(error)[:500]}") from None

    @contextlib.contextmanager
    def _machine(self, client: Any, timeout: float) -> Iterator[Any]:
        from daytona import DaytonaError
        from daytona.v2 import Resources

        try:
            machine = client.create(
                self.options.image,
                network_policy={"block_all": True},
                resources=Resources(memory_max_mib=self.options.memory_mib),
                # Should this process die, the service deletes the machine itself.
                lifecycle_policy={"timeout_seconds": math.ceil(timeout) + _SLACK, "on_timeout": "delete"},
                wait_seconds=_SLACK,
            )
        except DaytonaError as error:
            if half_made := getattr(error, "sandbox_id", None):
                self.sessions.append(Session(role="sandbox", id=half_made, source="api"))
                _delete(client, half_made)
            raise
        self.sessions.append(Session(role="sandbox", id=machine.id, source="api"))
        try:
            policy = machine.get_network_policy().applied
            if (
                not policy
                or not policy.block_all
                or policy.allow_cidrs
                or policy.allow_domains
                or policy.outbound_proxy
            ):
                message = "Daytona does not confirm that the sandbox's network is blocked, so nothing was sent to it."
                raise SandboxError("sandbox.not_isolated", message)
            yield machine
        finally:
            _delete(client, machine.id)


def _delete(client: Any, machine: str) -> None:
    from daytona import DaytonaError, DaytonaNotFoundError

    try:
        client.delete(machine)  # returns once the service reports it destroyed
    except DaytonaNotFoundError:
        pass
    except DaytonaError as error:
        message = (
            f"Daytona did not confirm the deletion of sandbox {machine}, so delete it yourself: {str(error)[:300]}"
        )
        raise SandboxError("sandbox.not_deleted", message) from None


def _archive(files: Mapping[str, File], cwd: str) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        if cwd:
            entry = tarfile.TarInfo(cwd)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for path, file in sorted(files.items(), key=lambda item: item[1].link):
            entry = tarfile.TarInfo(path)
            if file.link:
                entry.type, entry.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                entry.size, entry.mode = len(file.data), 0o755 if file.executable else 0o644
            archive.addfile(entry, io.BytesIO(file.data))
    return buffer.getvalue()


def _execute(machine: Any, archive: bytes, task: Task) -> Exit:
    machine.fs.write_bytes(ARCHIVE, archive)
    program = (task.setup or task.argv)[0]
    ready = machine.process.run(argv=["sh", "-c", _PREPARE, "sh", sha256(archive), program, task.cwd], timeout=_SLACK)
    if ready.exit_code == _MISSING:
        return Exit("not_started", output=f"{program}: not in the image\n".encode(), in_setup=bool(task.setup))
    if ready.exit_code != 0:
        message = f"The copy did not arrive intact, or the image lacks sh, tar or sha256sum: {ready.output[:300]}"
        raise SandboxError("sandbox.failed", message)

    return staged(task, _Copy(machine, task))


@dataclass(frozen=True)
class _Copy:
    machine: Any
    task: Task

    def execute(self, argv: list[str]) -> Exit:
        return _command(self.machine, argv, f"{FOLDER}/{self.task.cwd}".rstrip("/"), self.task)

    def _shell(self, folder: str, script: str, *words: str) -> str:
        cwd = f"{FOLDER}/{folder}".rstrip("/")
        return str(self.machine.process.run(argv=["sh", "-c", script, "sh", *words], cwd=cwd, timeout=_SLACK).output)

    def take(self, folder: str, pattern: str) -> list[bytes]:
        texts = self._shell(folder, _TAKE, pattern, _END_OF_FILE).split(f"\n{_END_OF_FILE}\n")
        return [text.encode(errors="replace") for text in texts[:-1]]

    def changed(self) -> list[str]:
        return [line.removeprefix("./") for line in self._shell("", _CHANGED).splitlines()]


def _command(machine: Any, argv: list[str], cwd: str, task: Task) -> Exit:
    if task.env or task.setup:  # `env` also answers 127 for a program that the setup did not build
        argv = ["env", *(f"{name}={value}" for name, value in task.variables(FOLDER).items()), *argv]
    done = machine.process.run(argv=argv, cwd=cwd, execution_timeout=task.timeout, timeout=task.timeout + 30)
    output = done.output.encode(errors="replace")
    output, cut = output[:KEPT_OUTPUT], len(output) > KEPT_OUTPUT
    match done.reason:
        case "exited" if done.exit_code is not None:
            return exited(done.exit_code, output, cut)
        case "signaled":
            return Exit("signal", None, output, cut)
        case "timed_out":
            return Exit("timeout", None, output, cut)
        case "failed":
            return Exit("not_started", None, output, cut)
    raise SandboxError("sandbox.failed", f"Daytona does not say how the command ended ({done.reason}).")
