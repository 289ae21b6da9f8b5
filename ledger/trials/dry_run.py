"""`trial --dry-run`: running a prior's commands on the original, to see whether a trial could give a verdict."""

import os
from dataclasses import dataclass
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.base import Result
from ledger.core.format.patterns import joined
from ledger.core.format.prior import CorpusFile, Frozen
from ledger.core.format.trial import Command, Ended, Reason
from ledger.core.protocols.trials import languages, observers, paths, plan, results
from ledger.core.protocols.trials.plan import Planned, frozen_tasks, in_corpus
from ledger.core.protocols.trials.results import CommandOutcome
from ledger.core.protocols.trials.tasks import Exit, Task
from ledger.core.protocols.versions import NEWEST_TRIAL, TRIALS
from ledger.drafts import content
from ledger.options import Setup
from ledger.sandboxes import base
from ledger.sandboxes.setup import settings_for
from ledger.store import copies
from ledger.store.copies import FrozenCode
from ledger.store.records import RecordStore
from ledger.store.repository import Repository
from ledger.trials import suites
from ledger.trials.diagnosis import Diagnosis, diagnose


@dataclass(frozen=True)
class TriedCommand(Result):
    """How one command ended. `passing` and `failing` are None if it wrote no report."""

    command: Command
    argv: list[str]
    ended: Ended
    exit_code: int | None
    in_setup: bool
    passing: int | None
    failing: list[str] | None


@dataclass(frozen=True)
class DryRun(Result):
    """`reason` is why every trial would be inconclusive. `cwd` is where the commands start in the copy."""

    ready: bool
    reason: Reason | None
    cwd: str
    files: int
    support: int
    commands: list[TriedCommand]
    diagnosis: Diagnosis | None

    def __bool__(self) -> bool:
        return self.ready

    @property
    def exit_code(self) -> int:
        return 0 if self.ready else 3


def dry_run(repo: Repository, reference: str, setup: Setup, key: Path | None) -> DryRun:
    """`reference` is a frozen prior or a draft. Nothing is signed or recorded."""
    code = _code(repo, reference, setup.corpus)
    frozen = code.frozen
    options = settings_for(
        setup, repo.code.root, frozen.settings, own=True, key=key, checkout=code.checkout, files=paths.files(frozen)
    )
    sandbox, files, tasks = base.create(setup.sandbox, options), code.load(), frozen_tasks(frozen)
    # The largest file of code stands for the one that a finding would quote.
    main = max(frozen.manifest.files, key=lambda it: (bool(languages.of(it.path)), not _is_test(frozen, it), it.size))
    if not tasks and (suite := suites.find(files, joined(frozen.layout.corpus, main.path), options.toolchain)):
        tasks = {"suite": Task("suite", suite.argv, suite.timeout, {}, suite.cwd, report=suite.report)}
    if not tasks:
        message = f"{reference} has no [verification] table, and no tests were found in the project."
        raise UsageError("trial.nothing_to_run", message)
    plain, imports = tasks, paths.imports(frozen, main.path)
    tasks = {command: observers.observed(task, imports=imports) for command, task in plain.items()}
    sandbox.check()
    exits = list(sandbox.run(files, list(tasks.values())))
    seen = {command: CommandOutcome([end]) for command, end in zip(tasks, exits, strict=True)}
    given = frozen.settings.verification
    pairs = {command: (outcome, outcome) for command, outcome in seen.items()}
    reason = results.broken_set_up(pairs, TRIALS[NEWEST_TRIAL], report=bool(given and given.report))
    first = next(iter(seen.values()))
    if reason is None and (first.not_collected if given else not (first.passing or first.passed)):
        reason = "not_collected"
    tried = [
        TriedCommand(
            command,
            task.argv,
            end.ended,
            end.code,
            end.in_setup,
            len(seen[command].passing) if seen[command].reported else None,
            sorted(seen[command].failing) if seen[command].reported else None,
        )
        for (command, task), end in zip(tasks.items(), exits, strict=True)
    ]
    planned = [Planned(command, "original", None, task) for command, task in tasks.items()]
    diagnosis = diagnose(reason, list(zip(planned, exits, strict=True)))
    counts = len(frozen.manifest.files), len(frozen.manifest.support)
    return DryRun(reason is None, reason, frozen.layout.cwd or ".", *counts, tried, diagnosis)


def _is_test(frozen: Frozen, file: CorpusFile) -> bool:
    return paths.is_test(frozen.settings, frozen.layout.corpus, joined(frozen.layout.corpus, file.path))


def _code(repo: Repository, reference: str, corpus: Path | None) -> copies.FrozenCode:
    draft = copies.draft(repo.home, reference)
    if os.path.isfile(draft) and not os.path.exists(f"{draft}{layout.SIGNATURE}"):
        prepared = content.prepare(draft, corpus, None, root=repo.code.root)
        return copies.FrozenCode(prepared.frozen, prepared.folder)
    store = RecordStore(repo.root)
    return copies.of_prior(repo, store.open_prior(store.find_prior(reference)), corpus)


def check_probes(root: Path, code: FrozenCode, setup: Setup, key: Path | None = None) -> None:
    """Raise `UsageError` unless every probe says yes to its positive example, and no to its negative one."""
    frozen = code.frozen
    examples = [
        (condition.id, task)
        for condition in frozen.conditions
        if condition.probe
        for task in plan.example_tasks(condition.probe)
    ]
    box = base.create(
        setup.sandbox,
        settings_for(
            setup, root, frozen.settings, own=True, key=key, checkout=code.checkout, files=paths.files(frozen)
        ),
    )
    try:
        box.check()
        exits = list(box.run(code.load(), [in_corpus(task, frozen) for _, task in examples]))
    except base.SandboxError as error:
        raise UsageError(error.code, f"The probes could not be tried, so nothing was frozen. {error}") from None
    wrong = [
        f"The probe of {id} must exit {wanted} on its {task.name} example, but {_described(end)}"
        for (id, task), end in zip(examples, exits, strict=True)
        for wanted, answer in [(10, "yes") if task.name == "positive" else (0, "no")]
        if results.probe_answer(end.ended, end.code) != answer
    ]
    if wrong:
        raise UsageError("probe.indistinct", "\n".join([*wrong, "Mend the probe or its examples, and freeze again."]))


def _described(end: Exit) -> str:
    what = {
        "exit": f"it exited {end.code}",
        "signal": "a signal ended it",
        "timeout": "it ran out of time",
        "output_limit": "it wrote without end",
        "not_started": "it could not be started (a program outside the system folders needs --toolchain)",
    }[end.ended]
    last = end.output.decode(errors="replace").strip().rpartition("\n")[2][:200]
    return f"{what}: {last}" if last else f"{what}."
