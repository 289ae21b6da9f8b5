"""Spreading work that only reads over all cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")


R = TypeVar("R")


PARALLEL_FROM = 500


_work: Callable[[int], Any]  # what a worker process does with the number of a share


def on_all_cores(work: Callable[[Sequence[T]], R], items: Sequence[T], share: int, stack: ExitStack) -> Iterator[R]:
    """Start `work` on each `share` of the items, and return its results in order. `stack` ends the workers."""
    starts = range(0, len(items), share)

    def one(start: int) -> R:
        return work(items[start : start + share])

    # Workers are forked, since starting afresh would import the caller's script. Threads and macOS make that unsafe.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and threading.active_count() == 1 else 1
    if cores == 1 or len(items) < PARALLEL_FROM:
        return map(one, starts)
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(min(cores, len(starts)), get_context("fork"), _start, (one, os.getpid()))
    stack.callback(pool.shutdown, cancel_futures=True)
    return pool.map(_do, starts)


def _start(work: Callable[[int], Any], parent: int) -> None:
    import signal

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent takes Ctrl-C, and ends the pool
    # A worker whose parent was killed would wait for ever, and hold its caller's pipes open.
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(1))
    signal.setitimer(signal.ITIMER_REAL, 1, 1)


def _do(start: int) -> Any:
    return _work(start)
