"""`scan`: freeze the code if it has changed, run an agent on it, try its findings, and judge the cases."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.cases.quotes import Tokens, still_at
from ledger.cases.rows import CaseRow
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.base import Result
from ledger.core.format.prior import Manifest, Settings, Unavailable
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.versions import NEWEST_RULES, RULES
from ledger.core.verify.problems import Problem
from ledger.coverage.files import stored
from ledger.coverage.reads import Reads, examinations, of_run
from ledger.drafts import content
from ledger.drafts.change import MEDIA
from ledger.drafts.draft import Draft, read_draft
from ledger.options import AgentOptions, ChallengeOptions, FreezeOptions, Progress, ScanOptions, StrPath, TrialOptions
from ledger.runs import agent, subjects
from ledger.runs.results import FreezeResult, RunResult
from ledger.scan import baseline, gate, parts
from ledger.scan.freeze import freeze, placed
from ledger.scan.knowledge import reported_credentials
from ledger.scan.parts import Parts, same_agent
from ledger.store import branch, copies, files, sparse, starter_files
from ledger.store.checkout import Checkout
from ledger.store.reading import RunView, open_reading
from ledger.store.records import OpenPrior, RecordStore, prior_name
from ledger.store.repository import Home, Repository
from ledger.store.secrets.credentials import Search
from ledger.store.writer import Writer
from ledger.upkeep.recover import close_dead
from ledger.wording import count

if TYPE_CHECKING:
    from ledger.challenges.challenge import Challenge

GATE_EXIT = 4

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class FilesRead(Result):
    """How many of the prior's `files` this scan examined. For a scan in parts, earlier runs count too."""

    files: int
    examined: int
    partly: int
    unknown: int


@dataclass(frozen=True)
class Scanned(Result):
    """The lists hold ids of cases, as `gate.Tally` describes them, and `cases` the rows of all that they name.

    `failing` are those that trip the gate. `verification` and `problems` are those of `verify`. If a change touched
    nothing in the corpus, there is no `prior` and no `result`. `trials` is null if those that were asked for could
    not be made. `unexamined` are the files that the agent should have examined and did not, and `base` is the run
    that a scanner made on the base, if it had to. Of a scan in `parts`, `result` is the first run that did not
    succeed, or else the last, if there was any. `challenges` is null if those that were asked for could not be made.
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


def scan(
    writer: Writer, draft: StrPath | None, command: list[str], options: ScanOptions, progress: Progress | None = None
) -> Scanned:
    path = find_draft(writer.repo.home, draft)
    spec, trying = _checked(writer, path, command, options)
    base = None
    if spec and options.dry_run:
        return _planned(writer, path, spec, command, options)
    if options.parts:
        close_dead(writer)
    if spec and spec.kind == "sarif" and options.base is not None and not options.sealed:
        written = _draft(path).settings.corpus
        folder = content.corpus_folder(path, written, options.corpus, writer.repo.code.root).resolve()
        if folder.is_dir():
            base = baseline.scan_base(writer, path, folder, None if options.corpus else written, command, spec, options)
    try:
        # The run's start is stamped, which dates its prior too.
        freezing = FreezeOptions.of(options, timestamp=None)
        prior = freeze(
            writer, path, freezing, complete=options.fail_on is not None, scanning=spec, in_parts=options.parts
        )
    except UsageError as error:
        # A change to nothing in the corpus can bring no new case. Whether one is open is another question.
        if error.code != "corpus.unchanged" or options.fail_on == "open":
            raise
        log.warning("%s", error.message)
        return Scanned(fail_on=options.fail_on)
    if spec and options.parts:
        counted, results = parts.run(writer, prior.sha256, spec, command, options, progress)
    else:
        counted, results = None, [agent.execute(writer, prior.sha256, command, options)]
    tried = [_tried(writer, result, trying) for result in results] if trying else []
    trials = None if None in tried else [trial for each in tried for trial in each or ()]
    done = replace(_assess(writer, prior, results, trials, options, spec, command), base=base, parts=counted)
    if not (options.challenge and spec):
        return done
    challenges = _challenged(writer, path, done, spec, command, options)
    return replace(
        _assess(writer, prior, results, trials, options, spec, command), base=base, parts=counted, challenges=challenges
    )


def _planned(writer: Writer, path: Path, spec: AgentSpec, command: list[str], options: ScanOptions) -> Scanned:
    with open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        search = Search(
            (it.encode() for _, it in writer.secrets()), reported_credentials(book), reading.withdrawn.files
        )
        prepared = content.prepare(
            path,
            options.corpus,
            None,
            root=writer.repo.code.root,
            search=search,
            base=options.base,
            agent=spec,
            in_parts=True,
        )
        folder, masked = (
            code.prefix if (code := Checkout.around(prepared.folder)) else "",
            writer.masker().mask_command(command),
        )
        found = parts.pending(book, prepared.frozen, prior_name(path.stem), folder, spec, masked, options)
    return Scanned(parts=parts.listed(prepared.frozen, found))


def _challenger(
    draft: Draft, spec: AgentSpec, command: list[str], options: ScanOptions
) -> tuple[list[str], ChallengeOptions]:
    """The draft's `[challenger]` takes none of the settings that were given for the scan's own agent."""
    own = draft.settings.challenger
    if (own or spec).kind == "sarif":
        raise UsageError(
            "usage", "A scanner cannot challenge. Give the draft a [challenger] table, or leave --challenge out."
        )
    if own is None:
        return command, ChallengeOptions.of(options, agent=spec, sessions=())
    blank = {it.name: it.default for it in fields(AgentOptions)} | {"agent": own, "sessions": (), "in_corpus": False}
    if own.kind in (None, spec.kind):
        blank |= {"base_url": options.base_url, "agent": own.model_copy(update={"kind": spec.kind})}
    return command if own.kind in (None, spec.kind) else [], ChallengeOptions.of(options, **blank)


def _challenged(
    writer: Writer, path: Path, done: Scanned, spec: AgentSpec, command: list[str], options: ScanOptions
) -> "Sequence[Challenge] | None":
    from ledger.challenges.challenge import challenge

    new = {*done.new}
    cases = (it for it in done.cases if it.id in new and (it.line or it.sealed) and not it.challenged)
    if not (references := [f"{it.occurrences[-1].run}:{it.occurrences[-1].finding}" for it in cases]):
        return ()
    command, given = _challenger(_draft(path), spec, command, options)
    spent = (done.parts.cost if done.parts else done.result.cost if done.result is not None else 0) or 0
    try:
        if options.max_cost:
            given = ChallengeOptions.of(given, max_cost=options.max_cost - spent)
        made = challenge(writer, references, command, given)
    except UsageError as error:  # the scan is recorded, so this is no wrong call
        log.warning("No challenge was made. %s [%s]", error.message, error.code)
        return None
    if made.left:
        log.warning("%s not challenged. %s", count(len(made.left), "new case"), made.stopped)
    return made.challenges


def _draft(path: Path) -> Draft:
    return read_draft(files.read_input(path, limits.DRAFT_BYTES, "draft"), str(path))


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


def find_draft(home: Home, given: StrPath | None) -> Path:
    """Take a draft's path, or the name of one in `priors/`. With neither, there must be only one to choose."""
    return home.shown(_find_draft(home, given))


def _find_draft(home: Home, given: StrPath | None) -> Path:
    root = home.root
    drafts = sorted(path for suffix in ("toml", "json") for path in (root / layout.PRIORS).glob(f"[!.]*.{suffix}"))
    if given is not None:
        # A name comes before a file of that name, which a pull request could add.
        near = [*drafts, *(home.folder / f"{given}.{suffix}" for suffix in ("toml", "json"))]
        return next((it for it in near if it.stem == os.fspath(given) and it.is_file()), copies.draft(home, given))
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
    draft = _draft(path)
    rules = draft.rules or NEWEST_RULES
    settings = (
        draft.settings.model_copy(update={"presentation": "inline"}) if draft.auto or options.parts else draft.settings
    )
    spec = agent.Launch.of(settings, rules, command, options).spec
    if options.parts and spec.kind == "sarif":
        raise UsageError("usage", "A scanner reads the whole tree and no prompt, so it needs no --parts.")
    if options.challenge:
        agent.Launch.of(Settings(limits=settings.limits), rules, *_challenger(draft, spec, command, options))
    if not options.trial:
        return spec, None
    from ledger.trials.trial import after_run

    return spec, after_run(writer, draft.settings, draft.conditions, options, RULES[rules].optional_fields)


def _assess(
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
        return Scanned(
            prior,
            result,
            trials,
            found.result,
            found.problems,
            options.fail_on,
            gate.failing(cases, counted, options.fail_on, options.least_severity),
            cases=_rows(writer, [case for case in cases if case.id in named], version, opened, options),
            unexamined=_unexamined(writer, result if scanner else None, failed, opened.frozen.manifest, options),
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
    """What `run` read, or else what this agent has read in parts."""
    if version.prior.sealed:
        return None

    def own(it: RunView) -> bool:
        return bool(
            it.start.part
            and it.prior
            and it.prior.name == version.name
            and spec
            and same_agent(it.start, spec, command)
        )

    reads, counts = Reads(of_run(book, run) if run else examinations(book, own)), Counter[str]()
    for file in version.manifest.files:
        path, ids = version.from_top(file.path), [file.sha256]
        if seen := {what == "unknown" for _, what in reads.at(path, ids)}:
            whole = reads.covers(path, ids, 1, partial(stored, book, file))
            counts["examined" if whole else "partly" if False in seen else "unknown"] += 1
    return FilesRead(len(version.files), counts["examined"], counts["partly"], counts["unknown"])


def _compared(
    writer: Writer, book: Casebook, version: CodeVersion, prior: OpenPrior, options: ScanOptions
) -> gate.Comparison:
    folder = copies.folder_of(writer.repo, prior, options.corpus)
    here = folder and placed(book, folder, version.name, prior.frozen.settings.corpus, options.base, None)
    if not (here and here.code and (base := here.of_base)) or version.prior.sealed:
        return gate.Comparison(book, version, gate.previous(book, version))
    git = here.code.git

    def base_has(path: str, text: str) -> bool:
        return any(
            text.encode() in (data or b"") for data in git.blobs(list(git.files(base.commit, path).values())[:1])
        )

    earlier = [it for it in base.earlier if it is not version and it not in version.pushes]
    return gate.Comparison(book, version, book.derived.lineage.newest(earlier), base_has)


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


def _may_be_code(path: str) -> bool:
    return os.path.splitext(path)[1].lower() not in MEDIA
