"""The checks, in their order. `docs/spec/checks.md` specifies them.

Each check is a function that returns all the problems that it finds. None changes what it reads, and none takes back
another's problem.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from ledger.core.format import layout
from ledger.core.verify import challenges, folder, history, links, reviews, studies, trials
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.entries import Entry, RunEntry
from ledger.core.verify.folder import FolderVerdict, Shared
from ledger.core.verify.policy import check_pins, check_requirements, check_signers, check_successors, check_timestamps
from ledger.core.verify.prior import Priors
from ledger.core.verify.problems import Found, Problems
from ledger.core.verify.tree import History, Listing, Tree

# Gives the verdicts of folders, in their order. A caller may spread this work over processes, or remember it.
CheckFolders = Callable[[Tree, Sequence[str], Shared], Iterable[FolderVerdict]]

_AT_ONCE = 128


def in_turn(tree: Tree, folders: Sequence[str], shared: Shared) -> Iterator[FolderVerdict]:
    for at in range(0, len(folders), _AT_ONCE):
        yield from folder.check(tree, [tree.listing(name) for name in folders[at : at + _AT_ONCE]], shared)


def examine(
    tree: Tree,
    past: History,
    policy: Policy,
    check_folders: CheckFolders = in_turn,
    *,
    absent: links.Parents | None = None,
) -> Audit:
    """`absent` gives the parents of records that a bundle leaves out, as far as their bytes are known."""
    outline = tree.outline()
    loose, folders = frozenset(outline.files), sorted(outline.folders)
    keys = tree.listing(layout.KEYS) if layout.KEYS in outline.folders else Listing([], {}, [])

    # 1. There are only regular files.
    # 2. There is one first record, and root keys signed the key changes, which do not fork.
    context, problems = folder.find_keys(tree, keys, past, schemas=policy.schemas)
    shared = Shared(context, Priors(tree, loose, {}))
    verdicts = folder.check(tree, [keys, outline], shared)

    # 3. Each record is signed by a listed key, well-formed and in its place, and its evidence has its hashes.
    # 4. Each prior's prompt follows from its content.
    verdicts += check_folders(tree, [name for name in folders if name.startswith(layout.PRIORS)], shared)
    priors = {entry.sha256: entry for verdict in verdicts for entry in verdict.entries if entry.type == "Prior"}
    shared = Shared(context, Priors(tree, loose, priors))

    # 5. Each receipt answers its start, and its outcome, findings and gaps follow from the raw answer.
    rest = [name for name in folders if name.startswith(layout.RECEIPTS) and name != layout.KEYS]
    pending = check_folders(tree, rest, shared)
    scan = history.scan(past, [entry.blob for entry in priors.values()])
    whole = _joined(chain(verdicts, pending))

    # 6. A removed key's records count only as far as they were accepted.
    audit = _counted(tree, policy, shared, whole, problems, absent)

    # 7. Every link resolves, and each successor keeps what was known.
    problems = [*links.check_links(audit), *links.check_known_priors(audit), *links.check_lineages(audit)]

    # 8. No bound file is missing, unless it is sealed or withdrawn, and no file is unbound.
    problems += links.check_bindings(audit, loose, whole.stored, whole.missing, whole.unbound)

    # 9. Each run has one receipt, and a correction follows a rejected run, as often as the prior allows.
    problems += [*links.check_closed(audit), *links.check_corrections(audit)]

    # 10. Each trial's result follows from its recorded exits, and reviews, approvals and triages name what exists.
    of_trials, recomputed = trials.check(audit)
    audit = audit.with_recomputed(recomputed)
    problems += [*of_trials, *trials.check_approvals(audit), *reviews.check(audit), *links.check_triages(audit)]
    #     Each challenger was shown the finding that it names.
    problems += challenges.check(audit)
    #     Each study is closed, its slots are filled once, and its log holds no other run.
    problems += studies.check(audit)

    # 11. Every record that history holds is still here.
    of_history, order = history.check(audit.with_problems(problems), past, scan, whole.refused)

    # 12. Timestamps verify, and the reader's pins, signers and requirements are met.
    of_timestamps, times = check_timestamps(audit)
    audit = replace(audit, order=order, times=times)
    problems += [*of_history, *of_timestamps, *check_pins(audit), *check_successors(audit), *check_signers(audit)]
    problems += check_requirements(audit)

    # 13. Each receipt was recomputed, or the reason why not is reported.
    audit = audit.with_problems(problems)
    return audit.with_problems(links.check_accounted(audit))


def _joined(verdicts: Iterable[FolderVerdict]) -> FolderVerdict:
    whole = FolderVerdict([], [], [], [], [], [], [])
    for verdict in verdicts:
        for joined, part in zip(whole, verdict, strict=True):
            joined += part  # type: ignore[operator]
    return whole


def _counted(
    tree: Tree,
    policy: Policy,
    shared: Shared,
    whole: FolderVerdict,
    problems: list[Found],
    absent: links.Parents | None,
) -> Audit:
    """Put the folders together. A record that is not counted says nothing, so it cannot fail the ledger either."""
    entries = {entry.sha256: entry for entry in whole.entries}
    void = links.discounted(entries, shared.context.keys, absent)
    entries.update({id: entries[id]._replace(counted=False) for id in void})

    runs = {run.id: as_counted(run, entries, void) if void else run for run in whole.runs}
    others = [entry for entry in entries.values() if entry.type not in ("Start", "Receipt")]
    found = Problems(item for item in (*problems, *whole.problems) if item.owner not in void)
    return Audit(tree, policy, shared.context.keys, shared.priors, entries, others, runs, found)


def as_counted(run: RunEntry, entries: Mapping[str, Entry], void: Container[str]) -> RunEntry:
    """Give a run its `entries` as they are marked, once it is known which records are `void`."""
    receipts = [it._replace(entry=entries[it.entry.sha256]) for it in run.receipts]
    if run.prior in void:
        receipts = [it._replace(recomputed=False) for it in receipts]
    return run._replace(start=entries[run.start.sha256], receipts=tuple(receipts))
