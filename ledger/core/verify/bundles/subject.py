"""What a bundle is about, opened from its records, and which records and files belong in it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ledger.core.format import corpus, layout
from ledger.core.format.base import Record
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Prior, Receipt, Review, Start, Withdrawal
from ledger.core.format.trial import TrialReport
from ledger.core.protocols.evidence import Answered, Tried, Weighed, weigh
from ledger.core.protocols.trials.plan import Trial
from ledger.core.verify import reviews, trials
from ledger.core.verify.audit import Audit
from ledger.core.verify.bundles.archive import BundleIndex, encode_index
from ledger.core.verify.entries import Entry, RunEntry
from ledger.core.verify.reviews import Reviewed

# Records that say something of the one that they name.
_ABOUT_ANOTHER = ("Timestamp", "Disclosure")


class IndexMismatch(ValueError):
    """The index does not fit the records."""


class NotRecomputed(ValueError):
    """A record that the index names was not recomputed, for a reason that the verifier has reported."""


@dataclass(frozen=True)
class Subject:
    """`trial` is the one that `report` came from, or else the finding as it would be tried."""

    index: BundleIndex
    prior: Prior
    frozen: Frozen
    receipt: Receipt
    finding: Finding
    trial: Trial
    report: TrialReport | None
    gaps: frozenset[str]
    reviews: list[Reviewed]
    core: list[Entry]
    tried: Tried | None
    challenges: list[Answered]
    agent: str

    @property
    def verdicts(self) -> list[str]:
        return [item.review.verdict for item in self.reviews]

    def weighed(self, counts: Callable[[Reviewed], bool]) -> Weighed:
        counted = [(it.entry.sha256, it.review) for it in self.reviews if counts(it)]
        return weigh([self.tried] if self.tried else [], self.challenges, counted)

    @cached_property
    def folder(self) -> str:
        """The corpus folder, from the top of the project. It is "" for the top itself."""
        if self.prior.source:
            return "" if self.prior.source.folder == "." else self.prior.source.folder
        if self.frozen.manifest.layout:
            return self.frozen.manifest.layout.corpus
        written = (self.frozen.settings.corpus or "").removeprefix("./").removesuffix("/")
        plain = not re.search(r"^~|[\\:\0]", written) and {"", ".", "..", ".git"}.isdisjoint(written.lower().split("/"))
        return written if plain else ""

    @cached_property
    def top(self) -> str:
        """The folder of the project that the top of a trial's copy stands for."""
        given = self.frozen.manifest.layout
        if not (self.trial.protocol.whole_project and given and given.corpus):
            return self.folder
        return self.folder.removesuffix(f"/{given.corpus}") if self.folder.endswith(f"/{given.corpus}") else ""

    @property
    def commit(self) -> str | None:
        source = self.prior.source
        return (source.code_commit or source.commit) if source else None

    @property
    def path(self) -> str:
        """The cited file, from the top of the project."""
        return joined(self.folder, str(self.finding.path))


def joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


def open_subject(audit: Audit, index: BundleIndex) -> Subject:
    """Raises `Mismatch` or `NotRecomputed`."""
    run, receipt = _closed(audit, index.receipt)
    finding = next((item for item in receipt.findings if item.id == index.finding and item.admitted), None)
    if finding is None:
        raise IndexMismatch(f"its receipt has no admitted finding {index.finding}")
    if (frozen := audit.frozen(run.prior)) is None:
        raise NotRecomputed
    if finding.claim["exact_bytes"] is None:
        raise IndexMismatch(f"its finding {index.finding} quotes no code")
    # To Python, -0.0 and false equal 0, so the spellings are compared.
    expected = index.model_copy(update={"result": finding if receipt.results and index.bundle > 1 else None})
    if encode_index(index) != encode_index(expected):
        raise IndexMismatch("its result is not the one that the scanner's log gives")
    frozen, shown = frozen.with_masked(receipt.masked_files), None
    runs, report, gaps = [run], None, {gap.code for gap in receipt.not_established if gap.finding is None}
    # Only its patch is used. A bundle of version 1 has that of the protocol that came with the rules.
    trial: Trial | None = Trial(min(frozen.rules, 2), frozen, finding)
    if index.trial:
        tried, closing = _closed(audit, index.trial)
        report, plan = closing.trial, audit.record(tried.start, Start).trial
        if report is None or plan is None or plan.retest or plan.subject != index.receipt:
            raise IndexMismatch("its trial is not a trial of that receipt that reached a result")
        if report.finding != finding.id:
            raise IndexMismatch("its trial is of another finding")
        runs, trial = [run, tried], trials.open_trial(audit, tried)
        gaps |= {gap.code for gap in closing.not_established}
        shown = Tried(tried.id, tried.start.created, index.trial, plan, report)
    if trial is None:
        raise NotRecomputed
    _check_attempts(index, report)
    said = [item for item in reviews.valid(audit) if is_review_of(item.review, index)]
    challenged = challenges_of(audit, index) if index.bundle > 1 else []
    answers = [_answer(audit, it) for it in challenged]
    prior, start = audit.record(audit.entries[run.prior], Prior), audit.record(run.start, Start)
    held = core(audit, [*runs, *challenged])
    return Subject(
        index,
        prior,
        frozen,
        receipt,
        finding,
        trial,
        report,
        frozenset(gaps),
        said,
        held,
        shown,
        answers,
        _agent(start, receipt),
    )


def challenges_of(audit: Audit, index: BundleIndex) -> list[RunEntry]:
    plans = ((run, audit.record(run.start, Start).challenge) for run in audit.counted_runs() if run.kind == "challenge")
    own = (run for run, plan in plans if plan and (plan.subject, plan.finding) == (index.receipt, index.finding))
    return sorted(own, key=lambda run: (run.start.created, run.id))


def _answer(audit: Audit, run: RunEntry) -> Answered:
    if not all(closing.recomputed for closing in run.closings):
        raise NotRecomputed
    plan = audit.record(run.start, Start).challenge
    assert plan is not None
    reports = ((it.entry.sha256, audit.record(it.entry, Receipt).challenge) for it in run.closings)
    receipt, report = next((it for it in reports if it[1]), (None, None))
    return Answered(run.id, run.start.created, receipt, plan, report)


def _agent(start: Start, receipt: Receipt) -> str:
    plan, runtime = start.agent, receipt.runtime
    named = (runtime and runtime.model, receipt.named_model, start.named_model, plan and plan.spec.model)
    model = next((it for it in named if isinstance(it, str) and it), "not named")
    kind = plan.kind if plan else "script"
    return f"the scanner {model}" if kind == "sarif" else f"an AI agent ({kind}; model {model})"


def _closed(audit: Audit, id: str) -> tuple[RunEntry, Receipt]:
    for run in audit.runs.values():
        for closing in run.receipts:
            if closing.entry.sha256 == id:
                if not (closing.recomputed and closing.entry.counted):
                    raise NotRecomputed
                return run, audit.record(closing.entry, Receipt)
    if any(entry.type == "unknown" for entry in audit.others):
        raise NotRecomputed
    raise IndexMismatch(f"it names the receipt {id}, which is not here")


def _check_attempts(index: BundleIndex, report: TrialReport | None) -> None:
    counts, shown = index.attempts, bool(report and report.result == "demonstrated")
    others = counts.trials - counts.demonstrated
    if not 1 <= counts.runs <= counts.ledger_runs or counts.demonstrated < shown or others < bool(report) - shown:
        raise IndexMismatch("it counts fewer attempts than the bundle holds")


def is_review_of(review: Review, index: BundleIndex) -> bool:
    return (review.subject, review.finding) == (index.receipt, index.finding)


def core(audit: Audit, runs: Iterable[RunEntry]) -> list[Entry]:
    """Return the key records, and the prior, the start and every receipt of each run."""
    found = [entry for entry in audit.others if entry.path.startswith(f"{layout.KEYS}/")]
    for run in runs:
        found += [audit.entries[run.prior], run.start, *(closing.entry for closing in run.receipts)]
    return list(dict.fromkeys(found))


def attached(audit: Audit, index: BundleIndex, held: Collection[Entry], bound: Mapping[str, str]) -> list[Entry]:
    """Return the records that speak of this finding, of a record in `held`, or of a file in `bound`."""
    ids = {entry.sha256 for entry in held}
    found = [item.entry for item in reviews.valid(audit) if is_review_of(item.review, index)]
    found += [entry for entry, it in audit.kept(Withdrawal) if bound.get(it.path) == it.file_sha256]
    return found + [it for it in audit.others if it.type in _ABOUT_ANOTHER and it.counted and ids.issuperset(it.names)]


def files_of(entry: Entry, whole: Record, sealed: str | None, frozen: Frozen | None) -> dict[str, str]:
    """Map each file that a record binds to its hash. `sealed` is the commitment in the published record."""
    opening = {layout.beside(entry.path, layout.OPENING): sealed} if sealed else {}
    # A prior may leave it to its predecessors to store what it shares with them.
    shared = corpus.stored(whole, frozen) if isinstance(whole, Prior) else ()
    bound = layout.bound_files(whole, entry.path) | opening | {layout.corpus_path(id): id for id in shared}
    return {path: id for path, id in bound.items() if not is_left_out(path)}


def is_left_out(path: str | None) -> bool:
    """A prior's known cases are other findings, which may be neither fixed nor meant for this reader."""
    return bool(path and path.startswith(layout.PRIORS) and path.endswith(f"/{layout.CASES}"))
