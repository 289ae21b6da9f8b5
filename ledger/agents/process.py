"""Run an agent's program so that nothing it started outlives the run."""

import contextlib
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ledger.agents.base import Ending, Job, timed_out
from ledger.agents.hiding import hider
from ledger.core.format.receipt import Failure

GRACE_SECONDS = 2.0  # from TERM to KILL
LINGER_SECONDS = 0.3  # for a child, such as `tee`, to pass on the last of the output
_CHUNK = 1 << 16

# Reads a process group's id, then waits for its input to end, which means that the recorder has died.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'


def run(command: list[str], job: Job) -> Ending:
    """Run `command` in a session of its own, with the prompt on stdin, and stream what it prints."""
    with contextlib.ExitStack() as stack:
        try:
            watchdog = stack.enter_context(_watchdog())
            agent = _start(command, job, watchdog)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            return Ending(stop=_not_started(command[0], error))
        stack.enter_context(agent)
        stack.callback(_signal_group, agent.pid, signal.SIGKILL)
        pipes = stack.enter_context(contextlib.closing(_Pipes(agent, job)))
        try:
            in_time = pipes.pump(job.timeout, until=lambda: pipes.exited)
            if in_time:
                pipes.pump(LINGER_SECONDS, until=pipes.drained)
        except BaseException:
            pipes.discard()
            raise
        finally:
            _terminate(agent.pid, pipes)
    if not in_time:
        return Ending(stop=timed_out(job.timeout))
    if agent.returncode < 0:
        number = -agent.returncode
        message = f"The agent was ended by signal {number} ({signal.strsignal(number)})."
        return Ending(signal=number, stop=Failure(code="agent.signal", party="agent", message=message))
    return Ending(exit_code=agent.returncode)


def _start(command: list[str], job: Job, watchdog: int) -> subprocess.Popen[bytes]:
    def start(hide: Callable[[], None] | None) -> subprocess.Popen[bytes]:
        def before() -> None:
            if hide:
                hide()
            # The child announces itself, so that there is no instant at which it runs unwatched.
            os.write(watchdog, b"%d\n" % os.getpid())

        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            command, bufsize=0, cwd=job.cwd, env=job.env, start_new_session=True, preexec_fn=before, **pipes
        )

    if job.hidden:
        if hide := hider(job.hidden):
            with contextlib.suppress(subprocess.SubprocessError):  # raised only for a failure of `before`
                return start(hide)
        job.exposed()
    return start(None)


class _Pipes:
    """The agent's three pipes, and a fourth that closes when it exits, so that nothing is polled."""

    def __init__(self, agent: subprocess.Popen[bytes], job: Job) -> None:
        assert agent.stdin and agent.stdout and agent.stderr
        self.exited = False
        self._stdin = agent.stdin
        self._unsent = memoryview(job.prompt)
        self._sinks = {agent.stdout.fileno(): job.output, agent.stderr.fileno(): job.stderr}
        self._selector = selectors.DefaultSelector()
        for descriptor in self._sinks:
            self._selector.register(descriptor, selectors.EVENT_READ, partial(self._read, descriptor))
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE, self._write)
        self._exit, announce = os.pipe()
        self._selector.register(self._exit, selectors.EVENT_READ, self._note_exit)
        threading.Thread(target=_await_exit, args=(agent, announce), daemon=True).start()

    def pump(self, seconds: float, until: Callable[[], bool]) -> bool:
        """Move bytes until the condition holds, and tell whether it did so in time."""
        deadline = time.monotonic() + seconds
        while not until():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            for key, _ in self._selector.select(min(left, 3600)):
                key.data()
        return True

    def drained(self) -> bool:
        return not self._sinks

    def discard(self) -> None:
        """Go on reading, so that the agent can shut down, but keep nothing."""
        self._sinks = dict.fromkeys(self._sinks, lambda _: None)

    def close(self) -> None:
        self._selector.close()
        os.close(self._exit)

    def _read(self, descriptor: int) -> None:
        if data := os.read(descriptor, _CHUNK):
            self._sinks[descriptor](data)
        else:
            self._selector.unregister(descriptor)
            del self._sinks[descriptor]

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:  # it may read the prompt from its file instead
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def _note_exit(self) -> None:
        self._selector.unregister(self._exit)
        self.exited = True


def _await_exit(agent: subprocess.Popen[bytes], announce: int) -> None:
    # Signals must reach the main thread, or it would sleep through them.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    agent.wait()
    os.close(announce)


def _terminate(group: int, pipes: _Pipes) -> None:
    """Ask what is left of the group to end, and give it a moment. The caller kills it afterwards."""
    if _signal_group(group, signal.SIGTERM):
        grace = LINGER_SECONDS if pipes.exited else GRACE_SECONDS
        pipes.pump(grace, until=lambda: pipes.exited and pipes.drained())


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        return False
    return True


@contextlib.contextmanager
def _watchdog() -> Iterator[int]:
    """Yield a pipe to a shell that kills the group written to it, should this process be killed first."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env={},
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        yield shell.stdin.fileno()
        # After an exception the pipe just closes, and the shell kills a group that was never handed over.
        shell.kill()


def _not_started(program: str, error: Exception) -> Failure:
    if isinstance(error, FileNotFoundError) and error.filename == program:
        hint = "Give the program and each argument as separate words, or use `sh -c`." if " " in program else ""
        message = f"The program {program!r} was not found. {hint or 'Check its name, its #! line and PATH.'}"
        return Failure(code="agent.not_found", party="operator", message=message)
    reason = error.strerror if isinstance(error, OSError) else error
    message = (
        f"The program {program!r} could not be started: {reason}. It must be executable; a script needs a #! line."
    )
    return Failure(code="agent.not_started", party="operator", message=message)
