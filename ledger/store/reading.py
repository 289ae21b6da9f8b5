"""The one reader of a whole ledger: its verified priors, runs, receipts and findings.

Only the work tree is consulted, never the vault, so what is sealed stays sealed on the machine that sealed it. Nothing
here is escaped, and every text but the ledger's own is somebody's claim.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from ledger import wording
from ledger.core.errors import CheckFailed, LedgerError, UsageError
from ledger.core.format import layout, limits, records
from ledger.core.format.base import Record
from ledger.core.format.prior import Condition, Frozen, Source
from ledger.core.format.receipt import Finding, Gap, Outcome
from ledger.core.format.records import Approval, Disclosure, Kind, Prior, Receipt, Reveal, Start
from ledger.core.verify import links, reviews
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.entries import Entry, Order, RunEntry, RunReceipt
from ledger.core.verify.problems import Notice, Problem, in_order
from ledger.core.verify.reviews import Reviewed
from ledger.core.verify.tree import Unreadable
from ledger.options import Progress, StrPath, Trust
from ledger.store.audit import examine_indexed
from ledger.store.claims import Claim, QuotedText, locate, read_claim
from ledger.store.index.snapshot import Verified
from ledger.store.index.tables import Index, Rows
from ledger.store.locate import is_url, located
from ledger.store.policy import read_policy
from ledger.store.repository import Home
from ledger.store.withdrawn import Withdrawn
from ledger.wording import GAP_TEXT

R = TypeVar("R", bound=Record)

T = TypeVar("T")
_HELD_RUNS = 64
_NOTES = 2000


# What a receipt's outcome rests on.
Basis = Literal["recomputed", "attested", "sealed", "unchecked", "invalid"]

_NO_TEXT = "This version has no text for this code."


_OF_EVERY_FINDING = ("classification", "consequence")


def not_found(unknown: UsageError, result: str) -> LedgerError:
    """`result` is the verifier's. What was deleted or spoilt must not look like a slip of the keyboard."""
    if result != "failed":
        return unknown
    return CheckFailed(unknown.code, f"{unknown.message} This ledger FAILS verification: see `ledger verify`.")


@dataclass(frozen=True, eq=False)
class PriorView:
    reading: "Reading" = field(repr=False)
    entry: Entry
    record: Prior
    sealed: bool
    superseded: bool

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def conditions(self) -> list[Condition]:
        return [] if self.sealed else self.record.known_conditions or []

    @property
    def source(self) -> Source | None:
        return None if self.sealed else self.record.source

    @property
    def code_commit(self) -> str | None:
        """The commit of its code that the project's maintainers have: the last before the ledger's own."""
        return (self.source.code_commit or self.source.commit) if self.source else None

    @property
    def frozen(self) -> Frozen | None:
        """Its manifest, settings and files. None if it is sealed or damaged."""
        return None if self.sealed else self.reading.audit.frozen(self.entry.sha256)


class RunView:
    """A judgment, a trial or a challenge."""

    def __init__(self, reading: "Reading", run: RunEntry) -> None:
        self.reading = reading
        self._run = run
        self.id: str = run.id
        self.kind: Kind = run.kind
        self.entry: Entry = run.start
        self.prior_sha256: str = run.prior
        self.order: Order = reading.audit.order.get(run.id, "unknown")
        self.superseded: bool = run.superseded
        self.corrects: str | None = run.corrects
        self.sealed: bool = reading.is_sealed(run.start)

    @property
    def prior(self) -> PriorView | None:
        """None if the prior is missing or not counted, which is one of the ledger's problems."""
        return self.reading.priors.get(self.prior_sha256)

    @cached_property
    def start(self) -> Start:
        return self.reading.record(self.entry, Start)

    @cached_property
    def receipts(self) -> list["ReceiptView"]:
        """The receipts that stand: none if the run is open, several if they conflict."""
        return [ReceiptView(self, closing) for closing in self._run.closings]

    @cached_property
    def set_aside(self) -> list["ReceiptView"]:
        """The receipts that gave the run up as abandoned, beside those that stand."""
        standing = self._run.closings
        return [ReceiptView(self, it) for it in self._run.receipts if it.entry.counted and it not in standing]

    @property
    def outcome(self) -> str:
        """The receipt's outcome, or `open`, or `conflict`, or `invalid` whatever its receipts say."""
        closings = self._run.closings
        if self.invalid:
            return "invalid"
        return "open" if not closings else "conflict" if len(closings) > 1 else closings[0].outcome

    @cached_property
    def problems(self) -> list[Problem]:
        """Those of its own files and of its prior, failures first."""
        found = {*self.reading.audit.problems_of(self._run)}
        found.update(self.reading.problems_by_folder.get(layout.run_folder(self.id), ()))
        return in_order(found)

    @property
    def lost_reviews(self) -> list[Notice]:
        """Reviews of its findings that are damaged or gone. They may have refuted one."""
        return self.reading.lost_reviews.get(self.id, [])

    @property
    def invalid(self) -> bool:
        """A check of this run failed, so nothing that its records say can be relied on."""
        return any(problem.state == "failed" for problem in self.problems)

    @property
    def chain(self) -> list[Entry]:
        """The prior, the start, every receipt, an overridden one too, and their disclosures."""
        prior = [self.prior.entry] if self.prior else []
        receipts = [closing.entry for closing in self._run.receipts]
        later = [entry for receipt in receipts for entry in self.reading.disclosures.get(receipt.sha256, ())]
        return [*prior, self.entry, *receipts, *(entry for entry in later if entry.counted)]

    @property
    def agent(self) -> str:
        """The scanner's name, or the model's, or else the program or the command that played the agent."""
        plan, runtime = self.start.agent, next((it.record.runtime for it in self.receipts), None)
        if self.sealed or (runtime and runtime.tools):
            return "sealed" if self.sealed or not runtime else ", ".join(runtime.tools)
        program = plan.kind if plan and plan.kind not in ("command", "sarif") else None
        return self.model or program or wording.program(plan.command if plan else [])

    @property
    def model(self) -> str | None:
        """The model that its runtime reported, or else the one that the operator named last."""
        if self.sealed:
            return None
        records = [receipt.record for receipt in self.receipts[:1]]
        reported = (name for it in records for name in (it.runtime.model if it.runtime else None, it.named_model))
        plan = self.start.agent
        return next(filter(None, (*reported, self.start.named_model, plan.spec.model if plan else None)), None)


class Reading:
    """Records are read again as they are asked for, and only those of the last few runs are held."""

    def __init__(self, found: Verified | Audit, index: Index | None = None, key: str | None = None) -> None:
        """`key` stays the same only while the ledger, its history and the reader's policy do."""
        self.audit, self.verification, self.kinds = found if isinstance(found, Verified) else Verified.of(found)
        self.index = index or Index()
        self.home: Home | None = None
        self.withdrawn = Withdrawn(self.audit)
        self._key = key
        self._noted: dict[str, Any] = {}
        self.run = lru_cache(maxsize=_HELD_RUNS)(self._run)
        self._derived: dict[object, Any] = {}
        self._revealed = {id for _, reveal in self.audit.kept(Reveal) for id in reveal.records}

    def runs(self, kind: Kind | None = "judgment", *, newest_first: bool = False) -> Iterator[RunView]:
        """Yield the counted runs, ancestors first, and otherwise in the order that they claim. None is every kind."""
        for id in reversed(list(self.kinds)) if newest_first else self.kinds:
            if kind in (None, self.kinds[id]) and (run := self.run(id)):
                yield run

    def _run(self, id: str) -> RunView | None:
        return RunView(self, self.audit.runs[id]) if id in self.kinds else None

    def derived(self, make: Callable[["Reading"], T]) -> T:
        """Return what `make` derives from this reading. It is made once."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(T, self._derived[make])

    @cached_property
    def priors(self) -> dict[str, PriorView]:
        """Every version of every lineage by hash: by name, and then oldest first."""
        found = {}
        for summary in self.verification.priors:
            entry = self.audit.entries[summary.sha256]
            record = self.record(entry, Prior)
            found[entry.sha256] = PriorView(self, entry, record, self.is_sealed(entry), summary.superseded)
        return found

    def cached(self, table: str, keys: Iterable[str], compute: Callable[[str], Any]) -> Mapping[str, Any]:
        """Return `compute(key)` for each key. The values are plain JSON, and each must follow from its key alone.

        A receipt's hash does not say whether it has been disclosed, so a key that holds such a one is never cached.
        """
        known, keys = self.index.table(table), list(keys)
        fresh = {key: compute(key) for id in self.disclosures for key in keys if id in key}
        new = {key: compute(key) for key in keys if key not in known and key not in fresh}
        self.index.write(Rows(table, new))
        return known | new | fresh

    def noted(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return a little JSON that takes a pass over the whole ledger. The index keeps it until the ledger changes.

        Whatever else it depends on must be part of its `name`.
        """
        if (key := f"{self._key} {name}") in self._notes:
            return self._notes[key]
        value = compute()
        if self._key and len(self._notes) < _NOTES:
            self._notes[key] = self._noted[key] = value
        return value

    @cached_property
    def _notes(self) -> dict[str, Any]:
        kept = self.index.table("notes") if self._key else {}
        return {key: value for key, value in kept.items() if key.startswith(f"{self._key} ")}

    def close(self) -> None:
        if self._noted:
            self.index.write(Rows("notes", self._notes, alone=True))

    @cached_property
    def disclosures(self) -> dict[str, list[Entry]]:
        """By the hash of the receipt that each opens."""
        found: dict[str, list[Entry]] = {}
        for entry in self.audit.others:
            if isinstance(entry.kept, Disclosure):
                found.setdefault(entry.kept.subject, []).append(entry)
        return found

    def is_sealed(self, entry: Entry) -> bool:
        """Material that lies in the work tree without a reveal, as after a crash, was never published."""
        return entry.seal != "none" and not (entry.seal == "revealed" and entry.sha256 in self._revealed)

    def record(self, entry: Entry, model: type[R]) -> R:
        """Return the whole record, or the published one if it is sealed."""
        if entry.seal == "revealed" and self.is_sealed(entry):
            if (data := self.audit.file(entry.path, entry.sha256)) is None:
                raise Unreadable(f"{entry.path} changed while it was being read")
            return model.model_validate(records.load(data))
        return self.withdrawn.removed_from(entry, self.audit.record(entry, model))

    def in_order(self, entries: list[Entry]) -> list[Entry]:
        """Sort ancestors first, and otherwise by the time that each record claims."""
        return links.in_order(entries, self.audit.entries)

    @cached_property
    def trials(self) -> dict[tuple[str, str], list[str]]:
        """The ids of the trials of each finding, by its receipt and its id."""

        def subjects() -> list[list[str]]:
            return [[plan.subject, plan.finding, run.id] for run in self.runs("trial") if (plan := run.start.trial)]

        found: dict[tuple[str, str], list[str]] = {}
        for receipt, finding, id in self.noted("trials", subjects):
            found.setdefault((receipt, finding), []).append(id)
        return found

    @cached_property
    def challenges(self) -> dict[tuple[str, str], list[str]]:
        """The same for challenges."""

        def subjects() -> list[list[str]]:
            return [[it.subject, it.finding, run.id] for run in self.runs("challenge") if (it := run.start.challenge)]

        found: dict[tuple[str, str], list[str]] = {}
        for receipt, finding, id in self.noted("challenges", subjects):
            found.setdefault((receipt, finding), []).append(id)
        return found

    @cached_property
    def valid_reviews(self) -> dict[tuple[str, str], list[Reviewed]]:
        found: dict[tuple[str, str], list[Reviewed]] = {}
        for item in reviews.valid(self.audit):
            found.setdefault((item.review.subject, item.review.finding), []).append(item)
        return found

    @cached_property
    def approvals(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry, approval in self.audit.kept(Approval):
            if all(problem.state != "failed" for problem in self.audit.problems.of(entry)):
                found.setdefault(approval.subject, []).append(entry)
        return found

    @cached_property
    def lost_reviews(self) -> dict[str, list[Notice]]:
        """The reviews that are damaged or gone, by the run that each seems to be of."""
        found: dict[str, dict[str, Notice]] = {}
        items: list[Notice | Problem] = [*self.verification.notices, *self.verification.problems]
        for item in items:
            if item.path and item.path.endswith("/review.json"):
                text = item.message
                with suppress(Unreadable):
                    if item.code == "review.invalid":
                        text += self.audit.tree.read(item.path, limits.DRAFT_BYTES).decode(errors="replace")
                if run := layout.RUN_ID.search(text):
                    found.setdefault(run[0], {}).setdefault(item.path, Notice(item.code, item.path, item.message))
        return {run: list(notices.values()) for run, notices in found.items()}

    @cached_property
    def tested(self) -> set[tuple[str, str]]:
        """The receipt and the id of each finding that has a trial, a challenge or a review."""
        return {*self.trials, *self.challenges, *self.valid_reviews}

    @cached_property
    def problems_by_folder(self) -> dict[str, list[Problem]]:
        """A record that was refused has no entry, so its problems are found by the run's folder."""
        found: dict[str, list[Problem]] = {}
        for problem in self.verification.problems:
            found.setdefault("/".join((problem.path or "").split("/")[:5]), []).append(problem)
        return found


class ReceiptView:
    def __init__(self, run: RunView, closing: RunReceipt) -> None:
        self.run = run
        self._closing = closing
        self.entry: Entry = closing.entry
        self.outcome: Outcome = closing.outcome
        self.sealed: bool = run.sealed or run.reading.is_sealed(closing.entry)

    @cached_property
    def record(self) -> Receipt:
        """Of a trial, `record.trial` is the report."""
        return self.run.reading.record(self.entry, Receipt)

    @cached_property
    def frozen(self) -> Frozen | None:
        """The code that its findings quote."""
        frozen = self.run.prior.frozen if self.run.prior else None
        return frozen and frozen.with_masked(self.record.masked_files)

    @property
    def basis(self) -> Basis:
        if self.run.invalid:
            return "invalid"
        if self.sealed:
            return "sealed"
        if not self._closing.recomputed:
            return "unchecked"
        return "attested" if self._closing.attested else "recomputed"

    @property
    def stamped(self) -> str | None:
        """The time by which it existed, if a timestamp verified against the reader's roots."""
        return self.run.reading.audit.times.get(self.entry.sha256)

    @cached_property
    def findings(self) -> list["RecordedFinding"]:
        return [RecordedFinding(self, finding) for finding in self.record.findings]

    def finding(self, id: str) -> "RecordedFinding":
        return self._by_id[id]

    @cached_property
    def _by_id(self) -> dict[str, "RecordedFinding"]:
        return {finding.id: finding for finding in reversed(self.findings)}

    @cached_property
    def gaps(self) -> list[Gap]:
        """All that is not established, in the ledger's own words: nothing checks the recorded ones."""
        texts = wording.GAPS | GAP_TEXT if self.run.kind == "trial" else wording.GAPS
        # A receipt that was not recomputed may leave out what holds of every finding.
        always = [(code, it.id) for it in self.record.findings if it.admitted for code in _OF_EVERY_FINDING]
        keys = dict.fromkeys([*((gap.code, gap.finding) for gap in self.record.not_established), *always])
        return [Gap(code=code, text=texts.get(code, _NO_TEXT), finding=finding) for code, finding in keys]

    @cached_property
    def gaps_by_finding(self) -> dict[str | None, list[Gap]]:
        """Under None are those of the run as a whole."""
        found: dict[str | None, list[Gap]] = {None: []}
        for gap in self.gaps:
            found.setdefault(gap.finding, []).append(gap)
        return found

    @property
    def approvals(self) -> list[Entry]:
        """Of a trial: the approvals of its patch."""
        return self.run.reading.approvals.get(self.entry.sha256, [])

    def evidence(self, name: str) -> bytes | None:
        """Return a file that the receipt or its disclosure binds, if it is published and intact."""
        reading = self.run.reading
        if self.sealed or reading.withdrawn.may_repeat(self.entry):
            return None
        later = reading.disclosures.get(self.entry.sha256, ()) if self.entry.kept else ()
        owners = [(self.entry, self.record), *((entry, reading.record(entry, Record)) for entry in later)]
        return next((data for owner in owners if (data := reading.audit.evidence(*owner, name)) is not None), None)


class RecordedFinding:
    """`admitted` is only the receipt's word: show `state`. A sealed finding's claim is empty."""

    def __init__(self, receipt: ReceiptView, finding: Finding) -> None:
        self.receipt = receipt
        self.record = finding
        self.id: str = finding.id
        self.admitted: bool = finding.admitted
        self.sealed: bool = receipt.sealed
        self.claim: Claim = read_claim(None if self.sealed else finding.claim)
        self.withdrawn: bool = finding.claim is None and receipt.run.reading.withdrawn.may_repeat(receipt.entry)
        self.path: str | None = None if self.sealed else finding.path
        self.line: int | None = None if self.sealed else finding.line
        self.reading = receipt.run.reading
        self.key = (receipt.entry.sha256, finding.id)

    @property
    def state(self) -> Literal["admitted", "rejected", "invalid"]:
        return "invalid" if self.receipt.run.invalid else "admitted" if self.admitted else "rejected"

    @cached_property
    def place(self) -> QuotedText | None:
        """Where the quote lies. None unless the frozen file is at hand and holds it exactly once."""
        frozen = self.receipt.frozen
        return locate(frozen, self.path, self.claim.quote) if frozen and self.path else None

    @property
    def cited(self) -> Condition | None:
        """The known condition that the claim names."""
        prior = self.receipt.run.prior
        return next((it for it in (prior.conditions if prior else ()) if it.id == self.claim.known_condition_id), None)

    @property
    def gaps(self) -> list[Gap]:
        """Its own. Of a rejected finding, that is whether it is true."""
        found = self.receipt.gaps_by_finding.get(self.id, [])
        rejected = Gap(code="rejected_claims", text=wording.GAPS["rejected_claims"], finding=self.id)
        return found if self.admitted else [rejected, *found]

    @cached_property
    def trials(self) -> list[RunView]:
        return list(filter(None, map(self.reading.run, self.reading.trials.get(self.key, ()))))

    @cached_property
    def results(self) -> dict[str, str | None]:
        """Map each of its trials that is no retest to its result, oldest first."""
        own = (it for it in self.trials if it.start.trial and not it.start.trial.retest)
        reports = {it.id: it.receipts[0].record.trial if len(it.receipts) == 1 else None for it in own}
        return {id: report.result if report else None for id, report in reports.items()}

    @cached_property
    def deciding(self) -> str | None:
        """The id of its newest trial with a verdict, or else with a result."""
        ended = [id for id, result in self.results.items() if result]
        return max(reversed(ended), key=lambda id: self.results[id] != "inconclusive", default=None)

    @cached_property
    def challenges(self) -> list[RunView]:
        return list(filter(None, map(self.reading.run, self.reading.challenges.get(self.key, ()))))

    @property
    def probes(self) -> list[str]:
        """`contradicted` or `possibly_known`, if a trial's probe spoke against the classification."""
        reports = (it.record.trial for trial in self.trials for it in trial.receipts if it.basis != "invalid")
        return sorted({report.probe for report in reports if report and report.probe})

    @property
    def reviews(self) -> list[Reviewed]:
        """The valid ones. Show `reviews.CAVEAT` with them."""
        return [] if self.sealed else self.reading.valid_reviews.get(self.key, [])

    @property
    def disputed(self) -> bool:
        return reviews.disputed(self.reviews)


def read(root: Path, policy: Policy | None = None, progress: Progress | None = None, *, kept: bool = True) -> Reading:
    """Verify the ledger in `root`, which the index makes quick. A ledger that is not `kept` needs none."""
    index = Index.of(root) if kept else Index()
    found, key = examine_indexed(root, policy or Policy(), progress, index)
    return Reading(found, index, key)


@contextmanager
def open_reading(
    source: StrPath | Home = ".", trust: Trust | None = None, progress: Progress | None = None
) -> Iterator[tuple[Path, Reading]]:
    """Find the ledger that a reader names, and yield its folder and what it holds."""
    policy, kept = read_policy(trust or Trust()), isinstance(source, Home) or not is_url(os.fspath(source))
    with nullcontext(source) if isinstance(source, Home) else located(source) as home:
        try:
            with closing(read(home.root, policy, progress, kept=kept)) as reading:
                reading.home = home
                yield home.root, reading
        except Unreadable as error:
            raise LedgerError("file.changed", f"{error}. Try again when nothing else is changing the ledger.") from None
