"""Running the verifier over a ledger on a disk: on all cores if it is large, and for a view with the index."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from ledger.core.errors import LedgerError
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.verify import checks, source
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.folder import FolderVerdict, Shared
from ledger.core.verify.problems import Problems, unchecked
from ledger.core.verify.tree import History, Listing, MemoryTree, Tree, Unreadable
from ledger.options import Progress
from ledger.store import checkout, files, history, sparse
from ledger.store.git import Git
from ledger.store.index import snapshot
from ledger.store.index.commits import commits
from ledger.store.index.digests import Digests
from ledger.store.index.snapshot import Verified
from ledger.store.index.tables import Index, Rows
from ledger.store.index.verdicts import Verdicts
from ledger.store.parallel import on_all_cores

_SHARE = 128

T = TypeVar("T")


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
        return checks.examine(sparse.SparseTree(tree, rest, hidden), past, policy, check_folders).with_problems(
            problems
        )
    message = "The hidden files cannot be read from git, as in a partial clone, so a deleted run would not show."
    problems.append(unchecked(None, "history.unreadable", message))
    audit = checks.examine(tree, past, policy, check_folders)
    if all(problem.state != "failed" for problem in audit.problems.all()):
        return audit.with_problems(problems)
    # A hidden file may be the cause of a failure, or not. So no record is judged, and none is shown.
    problems.append(unchecked(None, "ledger.no_runs", "No run can be checked without the hidden files."))
    return replace(checks.examine(MemoryTree({}), past, policy), problems=Problems(problems))


def _counting(items: Iterable[T], total: int, progress: Progress | None) -> Iterator[T]:
    for number, item in enumerate(items, 1):
        if progress:
            progress(number, total)
        yield item


def examine(root: Path, policy: Policy | None = None, progress: Progress | None = None) -> Audit:
    """Check everything afresh."""

    def afresh(tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[FolderVerdict]:
        return spread(lambda share: list(checks.in_turn(tree, share, shared)), folders)

    with _working(progress) as spread:
        return _examined(root, history.load(root), policy or Policy(), afresh)


def examine_indexed(root: Path, policy: Policy, progress: Progress | None, index: Index) -> tuple[Verified, str | None]:
    """Check only what has changed. Also return a key that stays the same only while all that was checked does."""
    past = history.load(root, partial(commits, index))
    if index.path is None or (past.state != "absent" and sparse.hidden(root)):
        return _with_commits(Verified.of(examine(root, policy, progress)), root, index), None
    with _working(None):
        tree, units = files.DiskTree(root), Digests(index, root)
        outline = units.outline()
        digests = units.of([*outline.files, *outline.folders], all=True)
        key = _key(outline, digests, past, policy)
        kept = index.table("snapshot").get(key or "")

    def again() -> Audit:
        nonlocal key
        with _working(progress) as spread:
            verdicts = Verdicts(index, digests, spread)
            audit = checks.examine(tree, past, policy, verdicts)
            shared = [*outline.files, layout.KEYS]
            verdicts.steady &= units.of(shared) == {unit: digests.get(unit) for unit in shared}
            verdicts.keep(audit)
        unreadable = any(it.code.endswith(".unreadable") for it in audit.problems.all())  # which may pass
        key = key if verdicts.steady and not unreadable else None
        return audit

    if kept:
        found = snapshot.decode(kept, tree, outline, past, policy, again)
    else:
        found = Verified.of(again())
        index.write(Rows("snapshot", {key: snapshot.encode(found)} if key else {}, alone=True))
    compared = _with_commits(found, root, index)
    return compared, key if compared is found else None


def _key(outline: Listing, digests: Mapping[str, str | None], past: History, policy: Policy) -> str | None:
    # A reader's certificates and log policy are not told apart, so with those the passes over the whole are repeated.
    if outline.irregular or None in digests.values() or policy.timestamp_roots or policy.log_policy:
        return None
    asked = policy.pins, policy.signers and sorted(policy.signers), sorted(policy.reviewers), sorted(policy.require)
    if (identity := past.identity()) is None or layout.KEYS not in digests:
        return None
    return sha256(" ".join([identity, repr(asked), *sorted(map(str, digests.values()))]).encode("utf-8", "replace"))


def _with_commits(found: Verified, root: Path, index: Index) -> Verified:
    """Add what `verify` finds in the priors' commits. A prior that matched has no problem, with its commit or not."""
    problems, matched = source.check(found.audit, checkout.commits(Git(root)), index.table("matched"))
    index.write(Rows("matched", dict.fromkeys(matched, True)))
    return Verified.of(found.audit.with_problems(problems)) if problems else found


@contextmanager
def _working(progress: Progress | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a function that spreads the work on some folders over all cores."""
    with ExitStack() as stack:
        if gc.isenabled():  # nearly all that is made here stays in use, so looking for cycles in it only costs time
            gc.disable()
            stack.callback(gc.enable)

        def spread(work: Callable[[Sequence[str]], list[T]], folders: Sequence[str]) -> Iterator[T]:
            shown = progress if len(folders) and not folders[0].startswith(layout.PRIORS) else None
            return _counting(chain.from_iterable(on_all_cores(work, folders, _SHARE, stack)), len(folders), shown)

        try:
            yield spread
        except Unreadable as error:
            raise LedgerError("ledger.changed", f"{error}. Try again when nothing is writing to the ledger.") from None
