"""`trial --dry-run`: running a prior's commands on the original, to see whether a trial could give a verdict."""

import os
from dataclasses import dataclass
from pathlib import Path

from ledger.commands.diagnosis import Diagnosis, diagnose
from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.result import Result
from ledger.core.format.trial import Command, Ended, Reason
from ledger.core.trials.base import Planned
from ledger.core.trials.v2 import paths, results
from ledger.core.trials.v2.outcomes import Outcome
from ledger.core.trials.v2.trial import frozen_tasks
from ledger.drafts import content
from ledger.sandboxes import base
from ledger.sandboxes.selection import Setup
from ledger.storage import copies, corpus_location
from ledger.storage.place import Place
from ledger.storage.record_store import RecordStore


@dataclass(frozen=True)
class Tried(Result):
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
    commands: list[Tried]
    diagnosis: Diagnosis | None

    def __bool__(self) -> bool:
        return self.ready

    @property
    def exit_code(self) -> int:
        return 0 if self.ready else 3


def dry_run(place: Place, reference: str, setup: Setup, corpus: Path | None, key: Path | None) -> DryRun:
    """`reference` is a frozen prior or a draft. Nothing is signed or recorded."""
    code = _code(place, reference, corpus)
    frozen = code.frozen
    if not (tasks := frozen_tasks(frozen)):
        raise UsageError("trial.nothing_to_run", f"{reference} has no [verification] table, so there is no set-up.")
    options = setup.options(place.code.root, frozen, own=True, key=key, checkout=code.checkout, rules=frozen.rules)
    sandbox = base.create(setup.sandbox, options)
    files = code.load()
    sandbox.check()
    exits = list(sandbox.run(files, list(tasks.values())))
    seen = {command: Outcome([end]) for command, end in zip(tasks, exits, strict=True)}
    pairs = {command: (outcome, outcome) for command, outcome in seen.items()}
    reason = results.broken_set_up(pairs, report=tasks["verification"].report is not None)
    if reason is None and seen["verification"].not_collected:
        reason = "not_collected"
    tried = [
        Tried(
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
    diagnosis = diagnose(reason, [Planned(command, "original", None, task) for command, task in tasks.items()], exits)
    counts = len(frozen.manifest.files), len(frozen.manifest.support)
    return DryRun(reason is None, reason, paths.layout(frozen).cwd or ".", *counts, tried, diagnosis)


def _code(place: Place, reference: str, corpus: Path | None) -> copies.Code:
    draft = corpus_location.given(place.root, reference)
    if os.path.isfile(draft) and not os.path.exists(f"{draft}{layout.SIGNATURE}"):
        prepared = content.prepare(draft, corpus, None, root=place.code.root, top=place.code.top)
        return copies.Code(prepared.frozen, prepared.folder)
    store = RecordStore(place.root)
    return copies.of_prior(place, store.open_prior(store.find_prior(reference)), corpus)
