"""`verify --replay`: running the recorded trials again, in the reader's sandbox. Nothing is recorded."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.records import Receipt
from ledger.core.format.trial import TrialReport
from ledger.core.trials.task import File
from ledger.core.trials.v1 import results
from ledger.core.trials.v1.planning import Case
from ledger.core.verifier import trials
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry
from ledger.core.verifier.problems import Found, failed, unchecked
from ledger.sandboxes import base
from ledger.sandboxes.selection import Setup, corpus_files
from ledger.storage import corpus_location
from ledger.storage.place import Place
from ledger.storage.record_store import RecordStore

log = logging.getLogger("ledger")

SECONDS = 600.0  # the repository chooses the time limit, and must not be able to hold a reader for days


def replay_trials(audit: Audit, root: Path, sandbox: str, toolchain: Sequence[Path]) -> Iterator[Found]:
    """Yield a problem for each trial that ends otherwise here, or cannot be run."""
    setup = Setup(base.named(sandbox), toolchain)
    corpus = lru_cache(maxsize=1)(lambda prior: _corpus(root, prior))
    recorded = [(run, item) for run in audit.counted_runs() for item in run.closings if item.trial_result]
    agreed = 0
    for run, closing in sorted(recorded, key=lambda item: item[0].prior):
        case = trials.open_case(audit, run) if closing.recomputed else None
        report = audit.record(closing.entry, Receipt).trial
        if case is None or report is None:
            message = "This trial was not replayed: it is sealed, or does not verify."
            yield unchecked(closing.entry, "replay.unavailable", message)
            continue
        options = setup.options(root, case.frozen, own=False)
        try:
            again = _run(base.create(sandbox, options), case, corpus(run.prior), report.run)
        except LedgerError as error:
            yield unchecked(closing.entry, "replay.unavailable", f"This trial was not replayed. {error}")
        else:
            differences = list(_compare(closing.entry, report, again))
            agreed += not differences
            yield from differences
    log.warning("Replay (%s): %d of %d recorded trials ended the same.", sandbox, agreed, len(recorded))


def _corpus(root: Path, id: str) -> dict[str, File]:
    store, place = RecordStore(root), None
    prior = store.open_prior(store.find_prior(id))
    with suppress(UsageError):  # a ledger that came as an archive has no history to look in
        place = Place.of(root)
    written = prior.frozen.settings.corpus
    folder = (root / written).resolve() if written else None
    # The path is the repository's word, so it may not lead to the reader's other files.
    inside = folder is not None and folder.is_relative_to(place.top if place else root)
    return corpus_files(prior.frozen, corpus_location.reader(place, prior, folder if inside else None))


def _run(sandbox: base.Sandbox, case: Case, corpus: Mapping[str, File], run: str) -> TrialReport:
    isolation = sandbox.check()
    tasks = [replace(step.task, timeout=min(step.task.timeout, SECONDS)) for step in case.steps]
    return results.report(case, run, list(sandbox.run(corpus, tasks)), isolation)


def _compare(entry: Entry, recorded: TrialReport, again: TrialReport) -> Iterator[Found]:
    pairs: list[tuple[str, str, str]] = [("The result", recorded.result, again.result)]
    pairs += [
        (f"The probe of {then.condition}", then.answer, now.answer)
        for then, now in zip(recorded.probes, again.probes, strict=True)
    ]
    different = [(what, then, now) for what, then, now in pairs if then != now]
    for what, then, now in different:
        message = f"{what} was recorded as {then}, and is {now} here."
        if "inconclusive" not in (then, now):
            yield failed(entry, "replay.differs", message)
        else:
            hint = " Tools outside the system folders need --toolchain." if now == "inconclusive" else ""
            yield unchecked(entry, "replay.inconclusive", message + hint)
