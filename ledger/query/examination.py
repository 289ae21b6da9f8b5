"""Running the verifier over a ledger on a disk, on all cores if it is large."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from ledger.core.format.sources import Tree
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.folder import Shared, Verdict
from ledger.storage import files, history

T = TypeVar("T")

PARALLEL_FROM = 500
_SHARE = 128
_work: Callable[[Sequence[str]], object]  # what a worker process does


def examine(root: Path, policy: Policy, progress: checks.Progress | None = None) -> Audit:
    with ExitStack() as stack:

        def check_folders(tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[Verdict]:
            verdicts = _spread(lambda share: list(checks.in_turn(tree, share, shared)), folders, stack)
            return _counting(verdicts, len(folders), progress)

        return checks.examine(files.DiskTree(root), history.load(root), policy, check_folders)


def _counting(items: Iterable[T], total: int, progress: checks.Progress | None) -> Iterator[T]:
    for number, item in enumerate(items, 1):
        if progress:
            progress(number, total)
        yield item


def _spread(work: Callable[[Sequence[str]], list[T]], folders: Sequence[str], stack: ExitStack) -> Iterator[T]:
    """Start `work` on shares of the folders, and return its results in order."""
    shares = [folders[at : at + _SHARE] for at in range(0, len(folders), _SHARE)]
    # Workers are forked, since starting afresh would import the caller's script. Threads and macOS make that unsafe.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and threading.active_count() == 1 else 1
    if cores == 1 or len(folders) < PARALLEL_FROM:
        return (item for share in shares for item in work(share))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(min(cores, len(shares)), get_context("fork"), _employ, (work,))
    stack.callback(pool.shutdown, cancel_futures=True)
    return (item for results in pool.map(_do, shares) for item in results)


def _employ(work: Callable[[Sequence[str]], object]) -> None:
    global _work
    _work = work


def _do(share: Sequence[str]) -> Any:
    return _work(share)
