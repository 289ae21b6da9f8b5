"""Doing several runs at once. Each has a process of its own, since only a main thread can end its agent on a signal."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from ledger.core.format.errors import LedgerError, RecordingError
from ledger.recording.interrupts import Interrupted, Interrupts

T = TypeVar("T")


def results(tasks: Iterable[Callable[[], T]], jobs: int) -> Generator[T, None, None]:
    """Yield what the tasks return, as they end. After an error none is begun, and those under way may finish."""
    if jobs == 1:
        yield from (task() for task in tasks)
        return
    waiting = iter(tasks)
    running: dict[Any, BaseProcess] = {}
    error: BaseException | None = None
    try:
        while True:
            try:
                while len(running) < jobs and not error and (task := next(waiting, None)):
                    running.update([_start(task)])
                if not running:
                    break
                with Interrupts.waiting(earlier=not isinstance(error, Interrupted)):
                    pipe = wait(running)[0]
            except Interrupted as interruption:
                error = interruption
                for process in running.values():
                    process.terminate()  # each then ends its agent, and writes its receipt
                continue
            outcome = _collect(pipe, running.pop(pipe))
            if isinstance(outcome, BaseException):
                error = error or outcome
            else:
                yield outcome
    finally:
        for process in running.values():
            process.terminate()
            process.join()
    if error:
        raise error


def _start(task: Callable[[], Any]) -> tuple[Any, BaseProcess]:
    context = multiprocessing.get_context("fork")  # the child inherits the unlocked key
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(task, theirs))
    process.start()
    theirs.close()
    return ours, process


def _work(task: Callable[[], Any], pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        outcome = task()
    except (LedgerError, Interrupted) as error:
        outcome = error
    with suppress(BrokenPipeError):
        pipe.send(outcome)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _collect(pipe: Any, process: BaseProcess) -> Any:
    try:
        return pipe.recv()
    except EOFError:
        return RecordingError("study.worker_died", "A recorder died. Run the same command again to go on.")
    finally:
        pipe.close()
        process.join()
