"""The checks, in the order in which `docs/verifying.md` lists them. Each reports all that it finds."""

from collections.abc import Callable

from ledger.core.format import layout
from ledger.core.format.sources import History, Tree
from ledger.core.verifier import history, links, priors, reviews, runs, trials
from ledger.core.verifier import policy as reader_policy
from ledger.core.verifier.intake import Intake
from ledger.core.verifier.state import Audit, Policy

# Called with the number of records read so far, and their total.
Progress = Callable[[int, int], None]


def examine(tree: Tree, past: History, policy: Policy, progress: Progress | None = None) -> Audit:
    audit = Audit(tree, policy)
    intake = Intake(audit, past.algorithm)

    # 1. There are only regular files.
    for path, what in tree.irregular.items():
        audit.problems.fail(path, "file.link", f"This is {what}. A ledger holds only regular files.")

    # 2. There is one first record, and root keys signed the key changes, which do not fork.
    intake.take_keys()

    # 3. Each record is signed by a listed key, well-formed and in its place, and its evidence has its hashes.
    # 4. Each prior's prompt follows from its content.
    # 5. Each receipt answers its start, and its outcome, findings and gaps follow from the raw answer.
    for top, taken in intake.folders():
        (priors.check if top == layout.PRIORS else runs.check)(audit, taken)
        if progress:
            progress(len(audit.entries), len(intake.paths))

    # 6. A removed key's records count only as far as they were accepted.
    links.discount_removed(audit)

    # 7. Every link resolves, and each successor keeps what was known.
    links.check(audit)
    links.check_known_priors(audit)
    priors.check_lineages(audit)

    # 8. No bound file is missing, unless it is sealed or withdrawn, and no file is unbound.
    intake.bindings.settle()

    # 9. Each run has one receipt.
    runs.check_closed(audit)

    # 10. Each trial's result follows from its recorded exits, and reviews and approvals name what exists.
    trials.check(audit)
    reviews.check(audit)

    # 11. Every record that history holds is still here.
    history.check(audit, past, intake.refused_blobs)

    # 12. Timestamps verify, and the reader's pins, signers and requirements are met.
    reader_policy.check_timestamps(audit)
    reader_policy.check_pins(audit)
    reader_policy.check_signers(audit)
    reader_policy.check_requirements(audit)

    # 13. Each receipt was recomputed, or the reason why not is reported.
    runs.check_accounted(audit)
    return audit
