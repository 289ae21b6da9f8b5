"""Running the verifier over a ledger on a disk, on all cores if it is large."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ledger.core.format import layout
from ledger.core.format.sources import Tree
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.folder import Shared, Verdict
from ledger.storage import files, history

if TYPE_CHECKING:
    from ledger.query.index import Index

T = TypeVar("T")

PARALLEL_FROM = 500
_SHARE = 128
_work: Callable[[Sequence[str]], object]  # what a worker process does


def examine(root: Path, policy: Policy, progress: checks.Progress | None = None, index: Index | None = None) -> Audit:
    """With an `index`, what has not changed since it was last examined is not checked again."""
    with ExitStack() as stack:
        if gc.isenabled():  # nearly all that is made here stays in use, so looking for cycles in it only costs time
            gc.disable()
            stack.callback(gc.enable)

        def spread(work: Callable[[Sequence[str]], list[T]], folders: Sequence[str]) -> Iterator[T]:
            shown = progress if len(folders) and not folders[0].startswith(layout.PRIORS) else None
            return _counting(_spread(work, folders, stack), len(folders), shown)

        def afresh(tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[Verdict]:
            return spread(lambda share: list(checks.in_turn(tree, share, shared)), folders)

        tree = files.DiskTree(root)
        if index is None or index.path is None:
            return checks.examine(tree, history.load(root), policy, afresh)
        from ledger.query import remembered

        verdicts = remembered.Verdicts(index, spread)
        audit = checks.examine(tree, history.load(root, partial(remembered.commits, index)), policy, verdicts)
        verdicts.keep(audit)
        return audit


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
