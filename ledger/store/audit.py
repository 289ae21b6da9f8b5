"""What a reader brings to a verification: pins, trusted keys and demands."""

from __future__ import annotations

import gc
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from ledger.core.errors import LedgerError, UsageError, suggestion
from ledger.core.format import layout, limits, sigsum
from ledger.core.format.prior import Manifest, Settings
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Prior
from ledger.core.verify import checks, source
from ledger.core.verify.audit import Audit, Policy, Requirement
from ledger.core.verify.entries import Entry
from ledger.core.verify.folder import FolderVerdict, Shared
from ledger.core.verify.problems import Found, Problems, failed, notice, unchecked
from ledger.core.verify.summary import Verification, summarise
from ledger.core.verify.tree import History, MemoryTree, Tree, Unreadable
from ledger.documents import decode, lines
from ledger.options import Progress, StrPath, Trust, VerifyOptions, several
from ledger.store import checkout, corpus, files, history, sparse
from ledger.store.git import Git
from ledger.store.index import Index

T = TypeVar("T")
R = TypeVar("R")

PARALLEL_FROM = 500
_work: Callable[[int], Any]  # what a worker process does with the number of a share

_SHARE = 128


def read_policy(trust: Trust) -> Policy:
    given = VerifyOptions.of(trust)
    hashes = tuple(dict.fromkeys(pin.strip().lower().removeprefix("sha256:") for pin in given.pins))
    for pin in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", pin):
            raise UsageError("pin.malformed", f"--pin {pin}: give all 64 hex digits of a record's SHA-256.")
    required = frozenset(given.require)
    for what in required - set(known := get_args(Requirement)):
        raise UsageError(
            "require.unknown", f"--require {what}: choose from {', '.join(known)}.{suggestion(what, known)}"
        )
    roots = None
    if given.timestamp_roots is not None:
        from ledger.core.verify import timestamps

        data = files.read_input(given.timestamp_roots, limits.DRAFT_BYTES, "timestamp roots")
        roots = timestamps.load_roots(data, os.fspath(given.timestamp_roots))
    logs = None
    if given.log_policy is not None:
        logs = read_log_policy(given.log_policy)
    trusted = _keys(given.signers) or None
    return Policy(
        hashes, trusted, _keys(given.reviewers), cast(frozenset[Requirement], required), roots, given.schemas, logs
    )


def _keys(paths: Iterable[StrPath]) -> frozenset[str]:
    from ledger.store.keys.key_lists import read_public_keys

    return frozenset(
        key
        for path in several(paths)
        for key in read_public_keys(files.read_input(path, limits.DRAFT_BYTES, "list of keys"), path)
    )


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


def examine_folder(root: Path, policy: Policy, progress: Progress | None = None, index: Index | None = None) -> Audit:
    """With an `index`, what has not changed since it was last examined is not checked again."""
    with ExitStack() as stack:
        if gc.isenabled():  # nearly all that is made here stays in use, so looking for cycles in it only costs time
            gc.disable()
            stack.callback(gc.enable)

        def spread(work: Callable[[Sequence[str]], list[T]], folders: Sequence[str]) -> Iterator[T]:
            shown = progress if len(folders) and not folders[0].startswith(layout.PRIORS) else None
            return _counting(chain.from_iterable(on_all_cores(work, folders, _SHARE, stack)), len(folders), shown)

        def afresh(tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[FolderVerdict]:
            return spread(lambda share: list(checks.in_turn(tree, share, shared)), folders)

        if index is None or index.path is None:
            return _examined(root, history.load(root), policy, afresh)
        from ledger.store.index import Verdicts, commits

        verdicts = Verdicts(index, spread)
        audit = _examined(root, history.load(root, partial(commits, index)), policy, verdicts)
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


def with_commits(audit: Audit, root: Path, index: Index) -> Audit:
    """Add what `verify` finds in the priors' commits. A prior that matched has no problem, with its commit or not."""
    problems, matched = source.check(audit, checkout.commits(Git(root)), index.table("matched"))
    index.update("matched", dict.fromkeys(matched, True))
    return audit.with_problems(problems) if problems else audit


def summarise_with_code(audit: Audit, root: Path, against: Path | None) -> Verification:
    problems, commit = source.check(audit, checkout.commits(*(Git(it) for it in (root, against) if it)))
    matched: list[str] = []
    if against:
        differences, matched = _against(audit, root, against)
        problems += differences
    found = summarise(audit.with_problems(problems))
    gaps = [_origin(gap, len({*commit, *matched}), len(found.priors)) for gap in found.not_established]
    return replace(found, compared={"commit": commit, "checkout": matched}, not_established=gaps)


def _origin(gap: Gap, matched: int, priors: int) -> Gap:
    if gap.code != "corpus_origin" or not matched:
        return gap
    text = (
        f"That the code is any project's real code. Priors that match a commit or checkout: {matched:,} of {priors:,}."
    )
    return gap.model_copy(update={"text": text})


def _against(audit: Audit, root: Path, top: Path) -> tuple[list[Found], list[str]]:
    """Each name must have a version whose corpus is in the checkout. A pull request's prior holds too few files."""
    repository = checkout.Checkout.around(top, fetching=False)
    own = checkout.Checkout.around(root, fetching=False)

    @cache
    def scan(
        folder: Path, include: tuple[str, ...], exclude: tuple[str, ...], only: tuple[str, ...] | None
    ) -> Manifest:
        settings = Settings(include=list(include), exclude=list(exclude))
        return corpus.scan(
            folder, settings, None, top=top if repository else None, only=None if only is None else [*only]
        )

    def differences(entry: Entry, prior: Prior) -> Iterator[str | None]:
        """The checkout may be the whole repository, or the corpus folder alone."""
        if (frozen := audit.frozen(entry.sha256)) is None:
            return
        settings = frozen.settings
        inside = prior.source.folder if prior.source else f"{own.prefix if own else ''}{settings.corpus or '.'}"
        listed = prior.base or (prior.source_manifest and prior.source_manifest.checked)
        for folder in (Path(os.path.realpath(top / inside.replace("\0", ""))), top):
            if folder.is_relative_to(top) and folder.is_dir():
                try:
                    patterns = tuple(settings.include), tuple(settings.exclude)
                    yield corpus.describe_change(
                        frozen.manifest, scan(folder, *patterns, tuple(frozen.files) if listed else None)
                    )
                except LedgerError as error:
                    yield error.message

    lineages: dict[str, list[tuple[Entry, Prior]]] = {}
    for entry, prior in sorted(audit.kept(Prior), key=lambda item: item[0].created, reverse=True):
        lineages.setdefault(prior.name, []).append((entry, prior))
    problems, matched = [], []
    runs = Counter(run.prior for run in audit.counted_runs() if run.kind == "judgment")
    for versions in lineages.values():
        found = {entry.sha256: list(differences(entry, prior)) for entry, prior in versions}
        matched += [id for id, changes in found.items() if None in changes]
        whole = [entry for entry, prior in versions if not prior.base] or [entry for entry, _ in versions]
        if any(None in found[entry.sha256] for entry in whole):
            if others := sum(runs[id] for id, changes in found.items() if None not in changes):
                total = sum(runs[id] for id in found)
                message = f"Runs of this prior on code that was not matched with the checkout: {others:,} of {total:,}."
                problems.append(notice(whole[0].path, "source.other_version", message))
            continue
        if all(found[entry.sha256] for entry in whole):
            message = (
                f"The checkout is no version of this prior's corpus. Against the newest: {found[whole[0].sha256][0]}."
            )
            problems.append(failed(whole[0].path, "source.differs", message))
        else:
            message = "A version of this prior is sealed or lacks its manifest, and no other is the checkout's code."
            problems.append(unchecked(None, "source.not_compared", f"{whole[0].path}: {message}"))
    if not lineages:
        problems.append(unchecked(None, "source.not_compared", "There is no prior to compare with the checkout."))
    return problems, matched


def read_log_policy(path: Path) -> sigsum.LogPolicy:
    try:
        data = files.read_input(path, sigsum.POLICY_BYTES, "log policy")
        if len(data) > sigsum.POLICY_BYTES:  # it has been cut, and may be shorter than the limit as text
            raise sigsum.BadPolicy(f"it is longer than {sigsum.POLICY_BYTES // limits.KIB} KiB")
        return sigsum.parse_policy("\n".join(lines(decode(data, "strict"))))
    except (sigsum.BadPolicy, UnicodeDecodeError) as error:
        why = error if isinstance(error, sigsum.BadPolicy) else "it is not UTF-8 text"
        raise UsageError("log.policy", f"{path} is not a Sigsum policy: {why}.") from None


def examine(
    root: Path, policy: Policy | None = None, progress: Progress | None = None, index: Index | None = None
) -> Audit:
    try:
        return examine_folder(root, policy or Policy(), progress, index)
    except Unreadable as error:
        raise LedgerError("ledger.changed", f"{error}. Try again when nothing is writing to the ledger.") from None
