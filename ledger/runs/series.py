"""A series of runs: several at once, and none after a failure that the rest would meet too."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from ledger.core.errors import LedgerError, RecordingError
from ledger.core.format.receipt import Failure
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult

T = TypeVar("T")
_RUNTIME_TROUBLE = ("runtime.unreachable", "runtime.http_error", "runtime.error", "runtime.config_mismatch")
_IN_A_ROW = 3
_LEAST_COST = 0.0001  # the smallest cap that a runtime is given


def would_recur(failure: Failure) -> bool:
    """What is not the agent's doing, such as a quota, would spoil every other run in the same way."""
    return failure.party in ("operator", "ledger") or failure.code in _RUNTIME_TROUBLE


def in_doubt(result: RunResult) -> bool:
    """Tell whether the model may have seen only some of its prompt."""
    return any(gap.code == "whole_prompt" for gap in result.receipt.not_established)


@dataclass
class Series:
    """`stopped` says why it ended early. `max_cost` is in US dollars, for all its runs."""

    jobs: int = 1
    max_cost: float | None = None
    spent: float = 0.0
    stopped: str | None = None
    _failures: int = 0
    _allowed: dict[int, float] = field(default_factory=dict)  # what each run under way may spend

    def run(
        self,
        tasks: Iterable[Callable[[float | None], T]],
        result_of: Callable[[T], RunResult],
        *,
        pass_signals: bool,
    ) -> Iterator[T]:
        """Each task is given the most that it may spend."""

        def numbered(number: int, task: Callable[[float | None], T]) -> tuple[int, T]:
            return number, task(self._allowed[number] or None)

        def waiting() -> Iterator[Callable[[], tuple[int, T]]]:
            for number, task in enumerate(tasks):
                with interrupts.allowed():  # a signal that came during a run ends the series here
                    if self.stopped:
                        return
                free = self.max_cost - self.spent - sum(self._allowed.values()) if self.max_cost else 0
                self._allowed[number] = free / (self.jobs - len(self._allowed))
                yield partial(numbered, number, task)

        with Interrupts(redeliver=pass_signals) as interrupts, closing(in_workers(waiting(), self.jobs)) as results:
            any_ended = False
            try:
                for number, done in results:
                    del self._allowed[number]
                    any_ended, self.stopped = True, self._note(result_of(done)) or self.stopped
                    yield done
            except Interrupted as interruption:
                self.stopped = interruption.failure.message
            except LedgerError as error:
                if not any_ended:
                    raise
                self.stopped = error.message

    def _note(self, result: RunResult) -> str | None:
        failure, cost = result.receipt.failure, result.cost
        self._failures = self._failures + 1 if failure or in_doubt(result) else 0
        self.spent += cost or 0
        if not failure and self._failures >= _IN_A_ROW:
            return f"The server's count of tokens does not show that run {result.run} got its whole prompt."
        if failure and (would_recur(failure) or self._failures >= _IN_A_ROW):
            return f"Run {result.run} ended in {failure.code}, and the rest might too: {failure.message}"
        if self.max_cost and cost is None and not (failure and failure.party == "runtime"):
            return f"The agent reported no cost for run {result.run}, so --max-cost cannot be kept."
        if self.max_cost and self.max_cost - self.spent - sum(self._allowed.values()) < max(cost or 0, _LEAST_COST):
            return f"${self.spent:.4f} of --max-cost is spent, and another run like the last might pass it."
        return "A receipt could not be published." if result.published is False else None


def in_workers(tasks: Iterable[Callable[[], T]], jobs: int) -> Generator[T, None, None]:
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
