"""Running the verifier over a ledger on a disk, on all cores if it is large."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ledger.core.format import layout
from ledger.core.format.sources import History, MemoryTree, Tree
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.folder import Shared, Verdict
from ledger.core.verifier.problems import Problems, unchecked
from ledger.query import parallel
from ledger.storage import files, history, sparse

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

        if index is None or index.path is None:
            return _examined(root, history.load(root), policy, afresh)
        from ledger.query import remembered

        verdicts = remembered.Verdicts(index, spread)
        audit = _examined(root, history.load(root, partial(remembered.commits, index)), policy, verdicts)
        verdicts.keep(audit)
        return audit


def _examined(root: Path, past: History, policy: Policy, check_folders: checks.CheckFolders) -> Audit:
    """What a sparse checkout hides is checked from git's copy, so that nothing can fail or pass by being hidden."""
    tree = files.DiskTree(root)
    hidden = sparse.hidden(root) if past.state != "absent" else {}
    if not hidden:
        return checks.examine(tree, past, policy, check_folders)
    message = (
        f"A sparse checkout hides {len(hidden):,} of the ledger's files. "
        "Run `git sparse-checkout add priors receipts` in the ledger's folder, or `git sparse-checkout disable`."
    )
    problems = [unchecked(None, "history.sparse", message)]
    if (rest := sparse.read(root, hidden)) is not None:
        return checks.examine(sparse.Joined(tree, rest, hidden), past, policy, check_folders).with_problems(problems)
    message = "The hidden files cannot be read from git, as in a partial clone, so a deleted run would not show."
    problems.append(unchecked(None, "history.unreadable", message))
    audit = checks.examine(tree, past, policy, check_folders)
    if all(problem.state != "failed" for problem in audit.problems.all()):
        return audit.with_problems(problems)
    # A hidden file may be the cause of a failure, or not. So no record is judged, and none is shown.
    problems.append(unchecked(None, "ledger.no_runs", "No run can be checked without the hidden files."))
    return replace(checks.examine(MemoryTree({}), past, policy), problems=Problems(problems))


def _counting(items: Iterable[T], total: int, progress: checks.Progress | None) -> Iterator[T]:
    for number, item in enumerate(items, 1):
        if progress:
            progress(number, total)
        yield item
