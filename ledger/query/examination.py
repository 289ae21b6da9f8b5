"""Running the verifier over a ledger on a disk, on all cores if it is large."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ledger.core.format import layout
from ledger.core.format.sources import Tree
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.folder import Shared, Verdict
from ledger.query import parallel
from ledger.storage import files, history

if TYPE_CHECKING:
    from ledger.query.index import Index

T = TypeVar("T")

_SHARE = 128


def examine(root: Path, policy: Policy, progress: checks.Progress | None = None, index: Index | None = None) -> Audit:
    """With an `index`, what has not changed since it was last examined is not checked again."""
    with ExitStack() as stack:
        if gc.isenabled():  # nearly all that is made here stays in use, so looking for cycles in it only costs time
            gc.disable()
            stack.callback(gc.enable)

        def spread(work: Callable[[Sequence[str]], list[T]], folders: Sequence[str]) -> Iterator[T]:
            shown = progress if len(folders) and not folders[0].startswith(layout.PRIORS) else None
            return _counting(chain.from_iterable(parallel.spread(work, folders, _SHARE, stack)), len(folders), shown)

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
