"""Real recorders in forked processes, and ways to kill them. A fork has imported everything, so it starts at once."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

from ledger.store import files
from tests.project import GOOD, Project, Reply

_WRITES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "subprocess.Popen"}


class Fork:
    """Calls `function` in a process group of its own. `wait` gives what it returned, or None if it was killed."""

    def __init__(self, function):
        reader, writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                os.close(reader)
                try:
                    message = {"value": function()}
                except BaseException:
                    message = {"error": traceback.format_exc()}
                with open(writer, "w") as pipe:
                    json.dump(message, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        self._reader = reader

    def kill(self, number=signal.SIGKILL, *, group=False):
        try:
            (os.killpg if group else os.kill)(self.pid, number)
        except (ProcessLookupError, PermissionError):  # it has no group yet
            os.kill(self.pid, number)

    def wait(self):
        with open(self._reader) as pipe:
            text = pipe.read()
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        message = json.loads(text) if self.status == 0 else {}
        assert "error" not in message, message["error"]
        return message.get("value")


class Command(Fork):
    """A command line in a fork. `before` runs there first."""

    def __init__(self, project, *args, before=lambda: None, env=None):
        def command():
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
            before()
            return vars(project.cli(*args, env=env))

        super().__init__(command)

    def wait(self):
        reply = super().wait()
        return reply and Reply(**reply)


def at_step(number, act):
    """Call `act` at this process's nth step: before each write and each program, within each, and as each starts."""
    pid, left = os.getpid(), [number]
    whole_write, start, raw_write = files.write, subprocess.Popen.__init__, os.write

    def due():
        left[0] -= 1
        return left[0] == -1 and os.getpid() == pid

    def audit(event, args):
        writes = event == "open" and isinstance(args[0], str | Path) and args[2] & (os.O_WRONLY | os.O_RDWR)
        if (event in _WRITES or (writes and args[0] != os.devnull and "__pycache__" not in str(args[0]))) and due():
            act()

    def torn(path, data, **options):
        if due():
            whole_write(path, data[: len(data) // 2])
            act()
        whole_write(path, data, **options)

    def started(*args, **options):
        start(*args, **options)
        if due():
            act()

    def streamed(handle, data):
        if due():
            act()
        return raw_write(handle, data)

    files.write, subprocess.Popen.__init__, os.write = torn, started, streamed
    sys.addaudithook(audit)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed_at(step, project, *args):
    """Tell whether the command had that many steps, and so was killed."""
    command = Command(project, *args, before=lambda: at_step(step, die))
    reply = command.wait()
    assert reply is None or reply.status in (0, 1), reply
    assert reply or command.status == -signal.SIGKILL
    return reply is None


def copy_of(project, name="copy"):
    target = project.path.parent / name
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(project.path, target, symlinks=True, ignore=shutil.ignore_patterns("*.sample"))
    return Project(target)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def alive(pid):
    """A zombie is not. Slim Linux images have no `ps`."""
    if sys.platform == "linux":
        try:
            state = Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].strip()
        except (FileNotFoundError, ProcessLookupError):
            return False
    else:
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Agent:
    """A shell agent that notes each launch outside the repository, runs a script, and answers."""

    def __init__(self, project, text=GOOD):
        self.folder = project.path.parent / f"agent-{os.urandom(4).hex()}"
        self.folder.mkdir()
        (self.folder / "answer").write_text(text)
        (self.folder / "launches").touch()

    def command(self, script=":", after=":"):
        identity = 'git() { command git -c user.name=Test -c user.email=test@example.invalid "$@" >&2; }'
        whole = f'echo "$LEDGER_RUN_ID" >> "$0/launches"; {identity}; {script}; cat "$0/answer"; {after}'
        return ["--", "sh", "-ec", whole, str(self.folder)]

    def waiting(self, script=":"):
        """The same, but it holds its answer back until `release`."""
        return self.command(f'{script}; touch "$0/ready"; until [ -e "$0/go" ] || [ ! -d "$0" ]; do sleep 0.05; done')

    def ready(self):
        until((self.folder / "ready").exists)
        return self.launches[-1]

    def release(self):
        (self.folder / "go").touch()

    @property
    def launches(self):
        return (self.folder / "launches").read_text().split()


def receipts(project):
    """Every receipt in the work tree, each with its folder."""
    paths = sorted(project.path.glob("receipts/**/receipt.json"))
    return [json.loads(path.read_bytes()) | {"folder": path.parent} for path in paths]


def outcomes(project):
    return sorted(receipt["outcome"] for receipt in receipts(project))


def spooled(project, run, name="output"):
    path = project.path / ".git/evidence-ledger/runs" / run / name
    return path.read_bytes() if path.exists() else b""


def assert_whole(project, launched=(), allowed=("ledger.no_runs",)):
    """It verifies, all is committed, and each launch has one receipt."""
    assert project.codes() <= set(allowed)
    assert project.git("status", "--porcelain", "--", "priors", "receipts") == ""
    closed = [receipt["run"] for receipt in receipts(project)]
    assert all(closed.count(run) == 1 for run in launched)


def assert_clone_verifies(project, runs, *options, inside="."):
    clone = project.clone(f"clone-{os.urandom(4).hex()}", *options)
    found = Project(clone.path / inside).verify()
    assert (found["result"], found["problems"], sum(found["runs"].values())) == ("verified", [], runs)
    return clone
