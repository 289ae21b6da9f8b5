"""`scan --parts`: one run for each part of the plan that this agent has not examined as it now is."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ledger.cases.casebook import Casebook
from ledger.core.errors import UsageError
from ledger.core.format.base import Result
from ledger.core.format.prior import CorpusPart, Frozen
from ledger.core.format.records import Start
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols import prompt
from ledger.coverage.reads import Examination, Reads, of_run, seen_by
from ledger.options import Progress, RunOptions, ScanOptions
from ledger.runs import agent, priors
from ledger.runs.agent_inputs import Copies
from ledger.runs.attempt import Assignment
from ledger.runs.results import RunResult
from ledger.runs.series import Series, in_doubt
from ledger.store import copies, corpus
from ledger.store.reading import RunView, open_reading
from ledger.store.records import RecordStore
from ledger.store.writer import Writer

log = logging.getLogger("ledger")
_BYTES_PER_TOKEN = 3.5


@dataclass(frozen=True)
class PlannedPart(Result):
    """`lines` are the first and the last, if it is a piece of one file. `tokens` is an estimate for its prompt."""

    number: int
    files: list[str]
    lines: list[int] | None
    bytes: int
    tokens: int
    examined: bool


@dataclass(frozen=True)
class Parts(Result):
    """Of the `planned` parts, of this shard if there is one, `done` are examined now, by these `runs` or earlier ones.

    `elsewhere` counts the parts of other shards that are not examined. `plan` is given only in a dry run.
    """

    planned: int
    done: int
    failed: int
    left: int
    elsewhere: int = 0
    runs: list[str] = field(default_factory=list)
    cost: float | None = None
    stopped: str | None = None
    plan: list[PlannedPart] = field(default_factory=list)


class Pending(NamedTuple):
    """The numbers of the shard's parts, and of those to be run, in order. Other shards have `elsewhere` to run."""

    own: list[int]
    todo: list[int]
    elsewhere: int


def pending(
    book: Casebook, frozen: Frozen, name: str, folder: str, spec: AgentSpec, command: list[str], options: ScanOptions
) -> Pending:
    """`folder` leads from the top of the repository to the corpus. Changed parts come first, and failed ones last."""

    def alike(start: Start, then: Frozen) -> bool:
        asked = {(it.settings.instructions, it.manifest.diff) for it in (then, frozen)}
        return len(asked) == 1 and same_agent(start, spec, command)

    found, failed = list[Examination](), set[str]()
    for run, start, then, examination in _earlier(book, name, folder, options.sealed):
        if alike(start, then):
            found += examination()
            if run.outcome in ("failed", "rejected") and start.part:
                failed.add(then.manifest.parts[start.part - 1].first)
    reads = Reads(found)

    def examined(part: CorpusPart) -> bool:
        first, last = (part.lines.first, part.lines.last) if part.lines else (1, None)
        files = frozen.files_of(part)
        return all(reads.covers(folder + it.path, [it.sha256], first, last or partial(frozen.read, it)) for it in files)

    def urgency(number: int) -> tuple[bool, bool]:
        part = plan[number - 1]
        known = ((folder + it.path, it.sha256) for it in frozen.files_of(part))
        return part.first in failed, not any(path in reads.of_file and not reads.at(path, [id]) for path, id in known)

    plan, (shard, shards) = frozen.manifest.parts, options.share
    own = list(range(shard, len(plan) + 1, shards))
    open_ = {number for number, part in enumerate(plan, 1) if not examined(part)}
    todo = sorted((number for number in own if options.again or number in open_), key=urgency)
    return Pending(own, todo, len(open_.difference(own)))


def same_agent(start: Start, spec: AgentSpec, command: list[str]) -> bool:
    if not (plan := start.agent) or (plan.kind, plan.spec.model) != (spec.kind, spec.model):
        return False
    if not command:  # a server has no command at all
        return plan.standard_command or not plan.command
    added = command[0].startswith("-")  # to a program's own command
    return (plan.command[-len(command) :] if added else plan.command) == command


def _earlier(
    book: Casebook, name: str, folder: str, sealed: bool
) -> Iterator[tuple[RunView, Start, Frozen, Callable[[], Iterable[Examination]]]]:
    """Yield the runs under this name. A `sealed` scan also goes on from the sealed runs that this machine can open."""
    store = RecordStore(book.reading.home.root) if sealed and book.reading.home else None

    @cache
    def opened(store: RecordStore, id: str) -> tuple[Frozen, dict[str, str]]:
        frozen = store.open_prior(store.find_prior(id)).frozen
        return frozen, {folder + file.path: file.sha256 for file in frozen.manifest.files}

    for run in book.reading.runs():
        if not (run.prior and run.prior.name == name and (version := book.versions.get(run.prior_sha256))):
            continue
        if not run.sealed and run.prior.frozen:
            yield run, run.start, run.prior.frozen, partial(of_run, book, run)
        elif store:
            try:
                start, (frozen, files) = store.whole(store.find_run(run.id)), opened(store, run.prior_sha256)
                standing = [it.entry.sha256 for it in run.receipts if run.outcome in ("admitted", "no_findings")]
                receipts = [store.whole(it) for it in store.receipts(run.id) if it.sha256 in standing]
            except UsageError:
                continue
            seen = (seen_by(start, it, frozen, files, folder) for it in receipts)
            found = [Examination(run.id, run.entry.created, version, "sealed", "sealed", None, it) for it in seen]
            yield run, start, frozen, found.copy


def listed(frozen: Frozen, found: Pending) -> Parts:
    plan, todo = [], set(found.todo)
    for number in found.own:
        part = frozen.manifest.parts[number - 1]
        size, lines = len(prompt.build(replace(frozen, part=part))), part.lines and [part.lines.first, part.lines.last]
        paths = [file.path for file in frozen.files_of(part)]
        plan.append(PlannedPart(number, paths, lines or None, size, round(size / _BYTES_PER_TOKEN), number not in todo))
    return Parts(len(plan), len(plan) - len(todo), 0, len(todo), found.elsewhere, plan=plan)


def run(
    writer: Writer, id: str, spec: AgentSpec, command: list[str], options: ScanOptions, progress: Progress | None
) -> tuple[Parts, list[RunResult]]:
    prior = priors.open_for_run(writer, id)
    lender = Copies(copies.of_prior(writer.repo, prior, options.corpus))
    frozen = replace(prior.frozen, read=lender.presented)
    with open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        masked = writer.masker(prior=prior).mask_command(command)
        found = pending(book, frozen, prior.whole.name, book.versions[id].folder, spec, masked, options)
    todo = found.todo[: options.max_parts]
    _require_no_secret(writer, frozen, todo, options.corpus or copies.folder_of(writer.repo, prior))

    def one(number: int, budget: float | None) -> RunResult:
        narrowed = replace(prior, frozen=replace(frozen, part=frozen.manifest.parts[number - 1]))
        return agent.execute(
            writer, Assignment(narrowed, lender, number), command, RunOptions.of(options, max_cost=budget)
        )

    series, results = Series(options.jobs, options.max_cost), list[RunResult]()
    for result in series.run((partial(one, it) for it in todo), lambda it: it, pass_signals=writer.pass_signals):
        results.append(result)
        if progress:
            progress(len(results), len(todo))
    failed, left = sum(not it or in_doubt(it) for it in results), len(found.todo) - len(results)
    stopped = (series.stopped or "--max-parts is reached.") if left else None
    counts = len(found.own), len(found.own) - failed - left, failed, left, found.elsewhere
    return Parts(*counts, [it.run for it in results], series.spent or None, stopped), results


def _require_no_secret(writer: Writer, frozen: Frozen, todo: list[int], folder: Path | None) -> None:
    masker, named = writer.masker(corpus=(folder, frozen.files)), corpus.named(frozen.settings.include)
    for file in (it for number in todo for it in frozen.files_of(frozen.manifest.parts[number - 1])):
        if file.path not in named and (names := masker.secret_names(frozen.read(file))):
            message = f"{file.path} holds the value of {names[0]}, and a part's files are published."
            raise UsageError("corpus.secret", f"{message} Add it to `exclude`, or to `include` if that is no secret.")
