"""The parts of `scan` that are its own: which draft is meant, and what the run comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ledger import runtimes
from ledger.commands import read
from ledger.core.format import layout, limits
from ledger.core.format.errors import UsageError
from ledger.core.format.result import Result
from ledger.core.format.runtime import AgentSpec
from ledger.core.verifier.problems import Problem
from ledger.drafts.draft import read_draft
from ledger.query import case_rows, gate
from ledger.query.case_rows import CaseRow
from ledger.query.casebook import SEVERITIES
from ledger.recording.results import FreezeResult, RunResult
from ledger.storage import apart, corpus_location, files, sparse, starter_files
from ledger.storage.place import Place
from ledger.storage.record_store import RecordStore

GATE_EXIT = 4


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


@dataclass(frozen=True)
class Gate:
    fail_on: str | None
    min_severity: str

    @classmethod
    def of(cls, fail_on: str | None, min_severity: str | None) -> "Gate":
        if min_severity is not None and fail_on is None:
            raise UsageError("usage", "--min-severity does nothing without --fail-on. Add that, or leave it out.")
        return cls(
            None if fail_on is None else case_rows.one_of(fail_on, gate.GATES, "--fail-on"),
            case_rows.one_of(SEVERITIES[0] if min_severity is None else min_severity, SEVERITIES, "--min-severity"),
        )


def require_one_ledger(place: Place) -> None:
    """A ledger among the code is found first, so a pull request could bring its own draft and decisions to the gate."""
    if not (place.checkout or place.prefix) and (name := apart.passed_over(place.git)):
        raise UsageError(
            "ledger.ambiguous",
            f"There is a ledger among the code, and one on the branch {name}. The gate cannot tell which is "
            f"yours. Remove {layout.PRIORS}/ and {layout.RECEIPTS}/ from the code, or remove that branch.",
        )


def find_draft(root: Path, given: str | None) -> Path:
    """Take a draft's path, or the name of one in `priors/`. With neither, there must be only one to choose."""
    drafts = sorted(path for suffix in ("toml", "json") for path in (root / layout.PRIORS).glob(f"[!.]*.{suffix}"))
    if given is not None:
        path = corpus_location.given(root, given)
        near = [*drafts, *(root / f"{given}.{suffix}" for suffix in ("toml", "json"))]
        return path if path.is_file() else next((it for it in near if it.stem == given and it.is_file()), path)
    example = root / starter_files.DRAFT_PATH
    if example in drafts and not (frozen := {it.record.name for it in RecordStore(root).priors()}) & {example.stem}:
        # Whoever has a draft or a prior of their own does not mean the example.
        drafts = [path for path in drafts if path != example] or ([] if frozen else drafts)
    if len(drafts) != 1:
        names = ", ".join(f"{layout.PRIORS}/{path.name}" for path in drafts[:10])
        why = f"There are several: {names}." if drafts else f"{layout.PRIORS}/ holds none of yours."
        raise UsageError("draft.unnamed", f"Name the draft. {why}")
    return drafts[0]


def agent_of(draft: Path, flags: AgentSpec, command: list[str], base_url: str | None) -> AgentSpec | None:
    """Return the run's agent, so that a wrong call is refused before anything is frozen."""
    if not draft.is_file():  # the freeze says best what is wrong with it
        return None
    settings = read_draft(files.read_input(draft, limits.DRAFT_BYTES, "draft"), str(draft)).settings
    return runtimes.resolve(settings.agent, flags, command, base_url)


def assess(
    root: Path, prior: FreezeResult, result: RunResult, trials: Sequence[RunResult] | None, limit: Gate
) -> Scanned:
    sparse.fetch(root)  # or the gate would not see the cases that a sparse partial clone hides
    with read.reading(root) as (_, reading):
        book, found = reading.cases, reading.verification
        run, version = reading.run(result.run), book.versions.get(prior.sha256)
        if run is None or version is None:  # then no case of this run would count, and the gate must not pass
            return Scanned(prior, result, trials, "failed", found.problems, limit.fail_on)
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
            limit.fail_on,
            gate.failing(cases, counted, limit.fail_on, limit.min_severity),
            cases=[case_rows.row(case) for case in cases if case.id in named],
            **lists,
        )
