"""`scan`: freeze the code if it has changed, run an agent on it, try its findings, and judge the cases."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ledger.cases import rows
from ledger.cases.casebook import Casebook
from ledger.cases.rows import CaseRow
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.base import Result
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.versions import NEWEST_RULES, RULES
from ledger.core.verify.problems import Problem
from ledger.drafts.draft import read_draft
from ledger.options import FreezeOptions, ScanOptions, StrPath, TrialOptions
from ledger.runs import agent
from ledger.runs.results import FreezeResult, RunResult
from ledger.scan import gate
from ledger.scan.freeze import freeze
from ledger.store import branch, copies, files, sparse, starter_files
from ledger.store.reading import open_reading
from ledger.store.records import RecordStore
from ledger.store.repository import Repository
from ledger.store.writer import Writer

GATE_EXIT = 4

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Scanned(Result):
    """The lists hold ids of cases, as `gate.Tally` describes them, and `cases` the rows of all that they name.

    `failing` are those that trip the gate. `verification` and `problems` are those of `verify`. If a change touched
    nothing in the corpus, there is no `prior` and no `result`. `trials` is null if those that were asked for could
    not be made.
    """

    prior: FreezeResult | None = None
    result: RunResult | None = None
    trials: Sequence[RunResult] | None = ()
    verification: str | None = None
    problems: list[Problem] = field(default_factory=list)
    fail_on: str | None = None
    failing: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    open: list[str] = field(default_factory=list)
    reopened: list[str] = field(default_factory=list)
    dismissed: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    cases: list[CaseRow] = field(default_factory=list)

    def __bool__(self) -> bool:
        """True only where the command would exit 0."""
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        """A run that did not succeed comes before the gate, which it can never pass."""
        ran = self.result.exit_code if self.result is not None else 0
        tried = 3 if self.trials is None else max((trial.exit_code for trial in self.trials), default=0)
        return ran or int(self.verification == "failed") or (GATE_EXIT if self.failing else tried)

    def to_json(self) -> dict[str, Any]:
        """All that `run --json` prints, and the rest beside it."""
        fields = super().to_json()
        return (fields.pop("result") or {"run": None, "outcome": None}) | fields


def scan(writer: Writer, draft: StrPath | None, command: list[str], options: ScanOptions) -> Scanned:
    path = find_draft(writer.repo.root, draft)
    spec, trying = _checked(writer, path, command, options)
    try:
        # The run's start is stamped, which dates its prior too.
        freezing = FreezeOptions.of(options, timestamp=None)
        prior = freeze(writer, path, freezing, complete=options.fail_on is not None, scanning=spec)
    except UsageError as error:
        # A change to nothing in the corpus can bring no new case. Whether one is open is another question.
        if error.code != "corpus.unchanged" or options.fail_on == "open":
            raise
        log.warning("%s", error.message)
        return Scanned(fail_on=options.fail_on)
    result = agent.execute(writer, prior.sha256, command, options)
    return _assess(writer.repo.root, prior, result, _tried(writer, result, trying) if trying else (), options)


def _tried(writer: Writer, result: RunResult, options: TrialOptions) -> Sequence[RunResult] | None:
    from ledger.trials.trial import try_findings

    if not any(finding.admitted for finding in result.receipt.findings):
        return ()
    try:
        return list(try_findings(writer, result.run, None, options))
    except UsageError as error:  # the run is recorded, so this is no wrong call
        log.warning("No trial was made. %s [%s]", error.message, error.code)
        return None


def _require_one_ledger(repo: Repository) -> None:
    """A ledger among the code is found first, so a pull request could bring its own draft and decisions to the gate."""
    if not (repo.checkout or repo.prefix) and (name := branch.passed_over(repo.git)):
        raise UsageError(
            "ledger.ambiguous",
            f"There is a ledger among the code, and one on the branch {name}. The gate cannot tell which is "
            f"yours. Remove {layout.PRIORS}/ and {layout.RECEIPTS}/ from the code, or remove that branch.",
        )


def find_draft(root: Path, given: StrPath | None) -> Path:
    """Take a draft's path, or the name of one in `priors/`. With neither, there must be only one to choose."""
    drafts = sorted(path for suffix in ("toml", "json") for path in (root / layout.PRIORS).glob(f"[!.]*.{suffix}"))
    if given is not None:
        path = copies.given(root, given)
        near = [*drafts, *(root / f"{given}.{suffix}" for suffix in ("toml", "json"))]
        return (
            path if path.is_file() else next((it for it in near if it.stem == os.fspath(given) and it.is_file()), path)
        )
    example = root / starter_files.DRAFT_PATH
    if example in drafts and not (frozen := {it.record.name for it in RecordStore(root).priors()}) & {example.stem}:
        # Whoever has a draft or a prior of their own does not mean the example.
        drafts = [path for path in drafts if path != example] or ([] if frozen else drafts)
    if len(drafts) != 1:
        names = ", ".join(f"{layout.PRIORS}/{path.name}" for path in drafts[:10])
        why = f"There are several: {names}." if drafts else f"{layout.PRIORS}/ holds none of yours."
        raise UsageError("draft.unnamed", f"Name the draft. {why}")
    return drafts[0]


def _checked(
    writer: Writer, path: Path, command: list[str], options: ScanOptions
) -> tuple[AgentSpec | None, TrialOptions | None]:
    """Hold the options to the draft, so that a wrong call is refused before anything is frozen."""
    if options.fail_on:
        _require_one_ledger(writer.repo)
    if not path.is_file():  # the freeze says best what is wrong with it
        return None, None
    draft = read_draft(files.read_input(path, limits.DRAFT_BYTES, "draft"), str(path))
    rules = draft.rules or NEWEST_RULES
    settings = draft.settings.model_copy(update={"presentation": "inline"}) if draft.auto else draft.settings
    spec = agent.Launch.of(settings, rules, command, options).spec
    if not options.trial:
        return spec, None
    from ledger.trials.trial import after_run

    return spec, after_run(writer, draft.settings, draft.conditions, options, RULES[rules].optional_fields)


def _assess(
    root: Path, prior: FreezeResult, result: RunResult, trials: Sequence[RunResult] | None, options: ScanOptions
) -> Scanned:
    sparse.fetch(root)  # or the gate would not see the cases that a sparse partial clone hides
    with open_reading(root) as (_, reading):
        book, found = Casebook.of_ledger(reading), reading.verification
        run, version = reading.run(result.run), book.versions.get(prior.sha256)
        if run is None or version is None:  # then no case of this run would count, and the gate must not pass
            return Scanned(prior, result, trials, "failed", found.problems, options.fail_on)
        cases = gate.concerned(book, version)
        counted = gate.tally(book, version, cases)
        lists = counted.to_json()
        named = {id for ids in lists.values() for id in ids}
        return Scanned(
            prior,
            result,
            trials,
            found.result,
            found.problems,
            options.fail_on,
            gate.failing(cases, counted, options.fail_on, options.least_severity),
            cases=[rows.row(case) for case in cases if case.id in named],
            **lists,
        )
