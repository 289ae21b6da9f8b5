"""What a scan reports: its runs, its cases, what it read, and its exit code."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.cases.quotes import Tokens, still_at
from ledger.cases.rows import CaseRow
from ledger.core.format import layout
from ledger.core.format.base import Result
from ledger.core.format.prior import Frozen, Manifest, Unavailable
from ledger.core.format.runtime import AgentSpec, Lines
from ledger.core.verify.problems import Problem
from ledger.coverage.files import stored
from ledger.coverage.reads import Reads, examinations, holds, of_run, seen_by
from ledger.drafts.change import MEDIA
from ledger.options import ScanOptions
from ledger.runs import subjects
from ledger.runs.results import FreezeResult, RunResult
from ledger.runs.series import in_doubt
from ledger.scan import gate
from ledger.scan.freeze import placed
from ledger.scan.parts import Parts, same_agent
from ledger.store import copies, sparse
from ledger.store.reading import RunView, open_reading
from ledger.store.records import OpenPrior
from ledger.store.writer import Writer

if TYPE_CHECKING:
    from ledger.challenges.challenge import Challenge

GATE_EXIT = 4


@dataclass(frozen=True)
class FilesRead(Result):
    """How many of the prior's `files` this scan examined. For a scan in parts, earlier runs count too.

    `diff` says that the prompt held the diff of a change.
    """

    files: int
    examined: int
    partly: int
    unknown: int
    diff: bool = False


@dataclass(frozen=True)
class Scanned(Result):
    """The lists hold ids of cases, as `gate.Tally` describes them, and `cases` the rows of all that they name.

    `failing` are those that trip the gate. `verification` and `problems` are those of `verify`. If a change touched
    nothing in the corpus, there is no `prior` and no `result`. `trials` is null if those that were asked for could
    not be made. `unexamined` are the files that the agent should have examined and did not, and `base` is the run
    that a scanner made on the base, if it had to. Of a scan in `parts`, `result` is the first run that did not
    succeed, or else the last, if there was any. `challenges` is null if those that were asked for could not be made.
    `in_doubt` are the runs whose model may have seen only some of its prompt.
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
    unexamined: list[str] = field(default_factory=list)
    base: RunResult | None = None
    parts: Parts | None = None
    read: FilesRead | None = None
    challenges: "Sequence[Challenge] | None" = ()
    in_doubt: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        """True only where the command would exit 0."""
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        """A run that did not succeed comes before the gate, which it can never pass."""
        ran = self.result.exit_code if self.result is not None else 0
        tried = 3 if self.trials is None else max((trial.exit_code for trial in self.trials), default=0)
        unsure = 3 if self.fail_on and (self.unexamined or self.doubts or (self.parts and self.parts.elsewhere)) else 0
        if self.parts and not self.parts.plan:
            ran = 3 if self.parts.left or self.parts.failed else 0
        # A dispute is no failure of the scan. A challenge that was asked for and did not take place is.
        if self.challenges is None or any(it.outcome != "admitted" for it in self.challenges):
            tried = 3
        return ran or int(self.verification == "failed") or (GATE_EXIT if self.failing else unsure or tried)

    @property
    def doubts(self) -> list[Problem]:
        """The unmade checks that a gate rests on: a decision may be missing, or this run unchecked."""
        own = layout.run_folder(self.result.run) if self.result is not None else layout.RECEIPTS
        rested_on = ("history.", "record.unknown_format", "keys.")
        return [
            it
            for it in self.problems
            if it.code.startswith(rested_on) or ((it.path or "").startswith(own) and it.code != "evidence.sealed")
        ]

    def to_json(self) -> dict[str, Any]:
        """All that `run --json` prints, and the rest beside it."""
        own = super().to_json()
        own["base"] = None if self.base is None else {"run": self.base.run, "outcome": self.base.outcome}
        return (own.pop("result") or {"run": None, "outcome": None}) | own


def assess(
    writer: Writer,
    prior: FreezeResult,
    results: list[RunResult],
    trials: Sequence[RunResult] | None,
    options: ScanOptions,
    spec: AgentSpec | None,
    command: list[str],
) -> Scanned:
    result = next((it for it in results if not it), results[-1] if results else None)
    scanner = bool(spec and spec.kind == "sarif")
    sparse.fetch(writer.repo.root)  # or the gate would not see the cases that a sparse partial clone hides
    with open_reading(writer.repo.home) as (_, reading):
        book, found = Casebook.of_ledger(reading), reading.verification
        runs, version = [reading.run(it.run) for it in results], book.versions.get(prior.sha256)
        if None in runs or version is None:  # then no case of this run would count, and the gate must not pass
            return Scanned(prior, result, trials, "failed", found.problems, options.fail_on)
        opened, cases = writer.store.open_prior(writer.store.find_prior(prior.sha256)), gate.concerned(book, version)
        own = [scan for scan in book.scans if result is not None and scan.receipt == result.sha256]
        if tools := {scan.tool for scan in own}:
            # Its summary counts what this scanner found. Any other open case still counts for a gate on those.
            cases = [it for it in cases if it.latest.tool in tools or options.fail_on == "open"]
        elif not scanner:
            cases = [it for it in cases if not it.latest.tool or options.fail_on == "open"]
        counted = _compared(writer, book, version, opened, options).tally(cases)
        lists = counted.to_json()
        failed = {version.in_corpus(path) or path for scan in own for path in scan.failed_on}
        named = {id for ids in lists.values() for id in ids}
        unexamined = _unexamined(writer, result if scanner else None, failed, opened.frozen.manifest, options)
        if result and options.fail_on and not (scanner or options.parts):
            unexamined += _unread(writer, book, result, opened.frozen)
        return Scanned(
            prior,
            result,
            trials,
            found.result,
            found.problems,
            options.fail_on,
            gate.failing(cases, counted, options.fail_on, options.least_severity),
            cases=_rows(writer, [case for case in cases if case.id in named], version, opened, options),
            unexamined=unexamined,
            in_doubt=[it.run for it in results if in_doubt(it)],
            read=_read(
                book,
                version,
                None if options.parts else runs[0],
                spec,
                writer.masker(prior=opened).mask_command(command),
            ),
            **lists,
        )


def _rows(
    writer: Writer, cases: list[CaseView], version: CodeVersion, prior: OpenPrior, options: ScanOptions
) -> list[CaseRow]:
    """The ledger holds no text of a file that a scanner is silent on, so only the scan can see its code unchanged."""
    read = cache(lambda: copies.reader(writer.repo, prior, copies.folder_of(writer.repo, prior, options.corpus)))

    @cache
    def text(path: str) -> Tokens:
        with suppress(KeyError, Unavailable):
            return Tokens(read()(prior.frozen.files[path]).decode(errors="replace"))
        return Tokens("")

    def row(case: CaseView) -> CaseRow:
        found, last = rows.row(case), case.latest
        if found.gone_because != "not_reported" or not (last.quote and last.path and found.path):
            return found
        old = case.book.text(case.book.versions[last.version].files[last.path])
        line = old and still_at(old, last.quote, text(version.in_corpus(found.repository_path or "") or found.path))
        return replace(found, line=line, current=True, edited=False) if line else found

    return [*map(row, cases)]


def _read(
    book: Casebook, version: CodeVersion, run: RunView | None, spec: AgentSpec | None, command: list[str]
) -> FilesRead | None:
    """What `run` read, or else what this agent has read in all its runs."""
    if version.prior.sealed:
        return None

    def own(it: RunView) -> bool:
        return bool(it.prior and it.prior.name == version.name and spec and same_agent(it.start, spec, command))

    reads, counts = Reads(of_run(book, run) if run else examinations(book, own)), Counter[str]()
    for file in version.manifest.files:
        path, ids = version.from_top(file.path), [file.sha256]
        if seen := {what == "unknown" for _, what in reads.at(path, ids)}:
            whole = reads.covers(path, ids, 1, partial(stored, book, file))
            counts["examined" if whole else "partly" if False in seen else "unknown"] += 1
    diff = bool(version.manifest.diff) and not (spec and spec.kind == "sarif")
    return FilesRead(len(version.files), counts["examined"], counts["partly"], counts["unknown"], diff)


def _compared(
    writer: Writer, book: Casebook, version: CodeVersion, prior: OpenPrior, options: ScanOptions
) -> gate.Comparison:
    folder = copies.folder_of(writer.repo, prior, options.corpus)
    here = folder and placed(book, folder, version.name, prior.frozen.settings.corpus, options.base, None)
    if not (here and here.code and (base := here.of_base)) or version.prior.sealed:
        return gate.Comparison(book, version, gate.previous(book, version))
    git = here.code.git

    @cache
    def base_text(path: str) -> str:
        found = git.blobs(list(git.files(base.commit, path).values())[:1])
        return b"".join(filter(None, found)).decode(errors="replace")

    earlier = [it for it in base.earlier if it is not version and it not in version.pushes]
    nearest = book.derived.lineage.newest(earlier)
    return gate.Comparison(
        book, version, nearest, base_text, lambda path: all(base.differs(it, path) for it in nearest)
    )


def _unexamined(
    writer: Writer, result: RunResult | None, failed: Iterable[str], manifest: Manifest, options: ScanOptions
) -> list[str]:
    """`result` is a scanner's."""
    if result is not None:
        receipt = writer.store.whole(subjects.receipt_of(writer, result.run))
        left = [it.path for it in manifest.not_covered if it.reason in ("too_large", "name", "repository", "sparse")]
        return sorted({*failed, *(receipt.runtime.failed_on if receipt.runtime else ()), *filter(_may_be_code, left)})
    if manifest.diff and options.fail_on:  # the freeze has refused every such file that the change altered
        return []
    # A file with a NUL in it may be code in disguise, if other files of its kind are text.
    kinds = {os.path.splitext(file.path)[1] for file in manifest.files} - {""}
    return [
        it.path
        for it in manifest.not_covered
        if it.reason in ("not_utf8", "too_large", "name", "repository", "sparse")
        or (it.reason == "binary" and os.path.splitext(it.path)[1] in kinds)
        if _may_be_code(it.path)
    ]


def _unread(writer: Writer, book: Casebook, result: RunResult, frozen: Frozen) -> list[str]:
    """The files that a model is not known to have seen whole. Of a change, the diff in its prompt is enough."""
    if frozen.manifest.diff and not in_doubt(result):
        return []
    start = writer.store.whole(writer.store.find_run(result.run))
    seen = seen_by(start, writer.store.whole(subjects.receipt_of(writer, result.run)), frozen, {}, "")
    whole, lines = set(seen.whole), defaultdict[str, list[Lines]](list)
    for it in seen.lines:
        lines[it.path].append(it)
    return [
        file.path
        for file in frozen.manifest.files
        if file.size and file.path not in whole and not holds(lines[file.path], 1, partial(stored, book, file))
    ]


def _may_be_code(path: str) -> bool:
    return os.path.splitext(path)[1].lower() not in MEDIA
