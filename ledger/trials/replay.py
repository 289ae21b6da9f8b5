"""Running recorded trials again, in the reader's sandbox. Nothing is recorded."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.challenge import CLAIM, Challenged, CounterTest
from ledger.core.format.prior import Frozen
from ledger.core.format.records import Prior, Receipt, Start
from ledger.core.format.trial import TrialReport
from ledger.core.protocols.challenge.result import CounterTrial
from ledger.core.protocols.trials import examination
from ledger.core.protocols.trials.plan import Execute, Mismatch, Trial
from ledger.core.protocols.trials.tasks import File
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry, RunEntry
from ledger.core.verify.problems import Found, failed, unchecked
from ledger.core.verify.trials import open_trial
from ledger.options import Setup
from ledger.sandboxes import base
from ledger.sandboxes.setup import settings_for
from ledger.store import copies, corpus, files, support
from ledger.store.repository import Home, Repository

log = logging.getLogger("ledger")

SECONDS = 900.0  # the repository chooses the time limit, and must not be able to hold a reader for days


def replay_trials(audit: Audit, home: Home, setup: Setup, given: Path | None = None) -> Iterator[Found]:
    """Yield a problem for each trial or counter-test that ends otherwise here, or cannot be run.

    `given` is a folder with the code.
    """
    if given and not given.is_dir():
        raise UsageError("corpus.missing", f"--corpus {given} is not a folder.")
    repo, root = None, home.folder
    with suppress(UsageError):  # a ledger that came as an archive has no history to look in
        repo = Repository.of(root)
    code = cache(lambda id: _code(audit, id, root, repo, given))
    loaded = lru_cache(maxsize=1)(lambda id: code(id).load())
    recorded = [
        (run, item) for run in audit.counted_runs() if run.kind == "trial" for item in run.closings if item.trial_result
    ]
    agreed = 0
    for run, closing in sorted(recorded, key=lambda item: item[0].prior):
        trial = open_trial(audit, run) if closing.recomputed else None
        report = audit.record(closing.entry, Receipt).trial
        if trial is None or report is None:
            message = "This trial was not replayed: it is sealed, or does not verify."
            yield unchecked(closing.entry, "replay.unavailable", message)
            continue
        options = settings_for(
            setup, root, trial.frozen.settings, own=False, checkout=_checkout(trial, code(run.prior)), files=trial.files
        )
        try:
            again = run_again(base.create(setup.sandbox, options), trial, loaded(run.prior), report.run)
        except LedgerError as error:
            yield unchecked(closing.entry, "replay.unavailable", f"This trial was not replayed. {error}")
        else:
            differences = list(compare(closing.entry, report, again))
            agreed += not differences
            yield from differences
    log.warning("Replay (%s): %d of %d recorded trials ended the same.", setup.sandbox, agreed, len(recorded))
    for run in sorted((it for it in audit.counted_runs() if it.kind == "challenge"), key=lambda it: it.prior):
        for closing in run.closings:
            said = audit.record(closing.entry, Receipt).challenge
            if closing.entry.seal == "sealed" or not (said and (test := said.counter_test) and test.steps):
                continue
            try:
                now = _support(audit, run, test, code(run.prior), loaded(run.prior), setup, root)
            except (LedgerError, ValueError) as error:
                yield unchecked(closing.entry, "replay.unavailable", f"This counter-test was not replayed. {error}")
            else:
                yield from _differences(closing.entry, [("The counter-test", test.support, now)])


def _support(
    audit: Audit,
    run: RunEntry,
    test: CounterTest,
    code: copies.FrozenCode,
    copy: Mapping[str, File],
    setup: Setup,
    root: Path,
) -> str:
    told = Challenged.model_validate_json(audit.evidence(run.start, audit.record(run.start, Start), CLAIM) or b"")
    frozen = replace(copies.reading_from(copy, code.frozen), challenged=told)
    trial = CounterTrial(frozen, {"command": test.command, "files": test.files})
    options = settings_for(setup, root, frozen.settings, own=False, checkout=code.checkout, files=trial.files)
    (sandbox := base.create(setup.sandbox, options)).check()
    return trial.support(examination.Steps(trial, _executor(sandbox, trial, copy)))


def on_checkout(trial: Trial, run: str, folder: Path, setup: Setup) -> TrialReport:
    """Try the same finding with the same commands on the corpus in `folder`, as it is now.

    Raises `UsageError` unless each quote still occurs there once. `run` is the id of the run that made the finding.
    """
    settings, folder = trial.frozen.settings, folder.resolve()
    manifest = corpus.scan(folder, settings, None)
    if trial.protocol.whole_project:
        manifest = support.added(manifest, folder, settings, None, always=trial.frozen.rules > 2)
    frozen = replace(trial.frozen, manifest=manifest, read=lambda file: files.read_or_none(folder / file.path) or b"")
    code = copies.FrozenCode(frozen, folder)
    copy = code.load()
    frozen = copies.reading_from(copy, frozen)
    _require_quotes(trial, frozen)
    again = examination.trial(trial.version, frozen, trial.finding, trial.reproducer, trial.attached, trial.suite)
    options = settings_for(
        setup, folder, frozen.settings, own=False, checkout=_checkout(trial, code), files=again.files
    )
    try:
        return run_again(base.create(setup.sandbox, options), again, copy, run)
    except Mismatch as error:
        raise UsageError("replay.unavailable", str(error)) from None


def _checkout(trial: Trial, code: copies.FrozenCode) -> Path | None:
    return code.checkout if trial.protocol.whole_project else None


def _require_quotes(trial: Trial, frozen: Frozen) -> None:
    finding = trial.finding
    quoted = [finding.claim, *(finding.claim.get("related") or ())]
    for path, claim in zip((finding.path, *(it.path for it in finding.related)), quoted, strict=True):
        file = frozen.files.get(path or "")
        if file is None or frozen.read(file).count(claim["exact_bytes"].encode()) != 1:
            raise UsageError("replay.unavailable", f"The quote does not occur exactly once in {path} there.")


def _code(audit: Audit, id: str, root: Path, repo: Repository | None, given: Path | None) -> copies.FrozenCode:
    frozen, source = audit.frozen(id), audit.record(audit.entries[id], Prior).source
    assert frozen is not None
    start, top = (repo.code.root, repo.code.top) if repo else (root, root)
    written = frozen.settings.corpus
    code = copies.FrozenCode(
        frozen, (start / written).resolve() if written else None, source, repo.git if repo else None
    )
    if given:
        return replace(code, folder=copies.corpus_folder(given, frozen, source))
    # The path is the repository's word, so it may not lead to the reader's other files.
    return code if code.checkout and code.checkout.is_relative_to(top) else replace(code, folder=None)


def run_again(sandbox: base.Sandbox, trial: Trial, copy: Mapping[str, File], run: str) -> TrialReport:
    isolation = sandbox.check()
    ran = trial.conduct(_executor(sandbox, trial, copy))
    return trial.report(run, [end for _, end in ran], isolation)


def _executor(sandbox: base.Sandbox, trial: Trial, copy: Mapping[str, File]) -> Execute:
    steps = [replace(step, task=replace(step.task, timeout=min(step.task.timeout, SECONDS))) for step in trial.steps]
    return sandbox.executor(copy, steps, copies.credentials_in(copy, trial.frozen))


def compare(entry: Entry, recorded: TrialReport, again: TrialReport) -> Iterator[Found]:
    pairs: list[tuple[str, str, str]] = [("The result", recorded.result, again.result)]
    if again.suite in ("cannot_run", "partial") and recorded.suite in {"passed", "partial", "broken"} - {again.suite}:
        message = "The project's own tests do not all run here as they did. Install their dependencies."
        yield unchecked(entry, "replay.inconclusive", message)
        pairs = [] if recorded.suite == "broken" else pairs
    pairs += [
        (f"The probe of {then.condition}", then.answer, now.answer)
        for then, now in zip(recorded.probes, again.probes, strict=True)
    ]
    yield from _differences(entry, pairs)


def _differences(entry: Entry, pairs: list[tuple[str, str, str]]) -> Iterator[Found]:
    for what, then, now in (it for it in pairs if it[1] != it[2]):
        message = f"{what} was recorded as {then}, and is {now} here."
        if "inconclusive" not in (then, now):
            yield failed(entry, "replay.differs", message)
        else:
            hint = " Tools outside the system folders need --toolchain." if now == "inconclusive" else ""
            yield unchecked(entry, "replay.inconclusive", message + hint)
