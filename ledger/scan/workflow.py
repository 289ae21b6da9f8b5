"""`scan`: freeze the code if it has changed, run an agent on it, try its findings, and judge the cases."""

import logging
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.cases.casebook import Casebook
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.prior import Settings
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.versions import NEWEST_RULES, RULES
from ledger.drafts import content
from ledger.drafts.draft import Draft, read_draft
from ledger.options import AgentOptions, ChallengeOptions, FreezeOptions, Progress, ScanOptions, StrPath, TrialOptions
from ledger.runs import agent
from ledger.runs.results import RunResult
from ledger.scan import baseline, parts, summary
from ledger.scan.freeze import freeze
from ledger.scan.knowledge import reported_credentials
from ledger.scan.summary import Scanned
from ledger.store import branch, copies, files, starter_files
from ledger.store.checkout import Checkout
from ledger.store.reading import open_reading
from ledger.store.records import RecordStore, prior_name
from ledger.store.repository import Home, Repository
from ledger.store.secrets.credentials import Search
from ledger.store.writer import Writer
from ledger.upkeep.recover import close_dead
from ledger.wording import count

if TYPE_CHECKING:
    from ledger.challenges.challenge import Challenge


log = logging.getLogger("ledger")


def scan(
    writer: Writer, draft: StrPath | None, command: list[str], options: ScanOptions, progress: Progress | None = None
) -> Scanned:
    path = find_draft(writer.repo.home, draft)
    spec, trying = _checked(writer, path, command, options)
    if spec and options.dry_run:
        return _planned(writer, path, spec, command, options)
    if options.parts:
        close_dead(writer)
    base = _base_scanned(writer, path, command, spec, options)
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
    assessed = partial(summary.assess, writer, prior, results, trials, options, spec, command)
    done = assessed()
    # What an upgraded scanner newly finds in old code is not the change's doing.
    if base is None and done.new and done.result and (runtime := done.result.receipt.runtime):
        base = _base_scanned(writer, path, command, spec, options, runtime.model)
        done = done if base is None else assessed()
    if options.challenge and spec:
        challenges = _challenged(writer, path, replace(done, parts=counted), spec, command, options)
        done = replace(assessed(), challenges=challenges)
    return replace(done, base=base, parts=counted)


def _base_scanned(
    writer: Writer,
    path: Path,
    command: list[str],
    spec: AgentSpec | None,
    options: ScanOptions,
    release: str | None = None,
) -> RunResult | None:
    if not spec or spec.kind != "sarif" or options.base is None or options.sealed:
        return None
    written = _draft(path).settings.corpus
    folder = content.corpus_folder(path, written, options.corpus, writer.repo.code.root).resolve()
    if not folder.is_dir():
        return None
    return baseline.scan_base(
        writer, path, folder, None if options.corpus else written, command, spec, options, release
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
