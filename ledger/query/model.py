"""Priors, runs, receipts and findings, as a `Reading` gives them.

Nothing here is escaped, and every text but the ledger's own is somebody's claim.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from ledger.core import gaps
from ledger.core.format import layout
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Condition, Source
from ledger.core.format.receipt import Finding, Gap, Outcome
from ledger.core.format.records import Kind, Prior, Receipt, Record, Start
from ledger.core.trials.wording import GAP_TEXT
from ledger.core.verifier import reviews
from ledger.core.verifier.entries import Closing, Entry, Order, Run
from ledger.core.verifier.problems import Notice, Problem, in_order
from ledger.core.verifier.reviews import Reviewed
from ledger.query import rediscovery
from ledger.query.casebook import CaseView
from ledger.query.cases.model import Decision, case_id
from ledger.query.claims import Claim, Place, locate, read_claim
from ledger.query.rediscovery import Reference

if TYPE_CHECKING:
    from ledger.query.reading import Reading


# What a receipt's outcome rests on.
Basis = Literal["recomputed", "attested", "sealed", "unchecked", "invalid"]

_NO_TEXT = "This version has no text for this code."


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
    """A judgment or a trial."""

    def __init__(self, reading: "Reading", run: Run) -> None:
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
    def model(self) -> str | None:
        """The model that its runtime reported, or else the one that the operator named last."""
        if self.sealed:
            return None
        records = [receipt.record for receipt in self.receipts[:1]]
        reported = (name for it in records for name in (it.runtime.model if it.runtime else None, it.named_model))
        plan = self.start.agent
        return next(filter(None, (*reported, self.start.named_model, plan.spec.model if plan else None)), None)


class ReceiptView:
    def __init__(self, run: RunView, closing: Closing) -> None:
        self.run = run
        self._closing = closing
        self.entry: Entry = closing.entry
        self.outcome: Outcome = closing.outcome
        self.sealed: bool = run.sealed or run.reading.is_sealed(closing.entry)

    @cached_property
    def record(self) -> Receipt:
        """Of a trial, `record.trial` is the report."""
        return self.run.reading.record(self.entry, Receipt)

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
    def findings(self) -> list["FindingView"]:
        return [FindingView(self, finding) for finding in self.record.findings]

    @cached_property
    def gaps(self) -> list[Gap]:
        """All that is not established, in the ledger's own words: nothing checks the recorded ones."""
        texts = gaps.TEXT | GAP_TEXT if self.run.kind == "trial" else gaps.TEXT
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
        if self.sealed:
            return None
        reading = self.run.reading
        later = reading.disclosures.get(self.entry.sha256, ()) if self.entry.kept else ()
        owners = [(self.entry, self.record), *((entry, reading.record(entry, Record)) for entry in later)]
        return next((data for owner in owners if (data := reading.audit.evidence(*owner, name)) is not None), None)


_OF_EVERY_FINDING = ("classification", "consequence")


class FindingView:
    """`admitted` is only the receipt's word: show `state`. A sealed finding's claim is empty."""

    def __init__(self, receipt: ReceiptView, finding: Finding) -> None:
        self.receipt = receipt
        self.record = finding
        self.id: str = finding.id
        self.admitted: bool = finding.admitted
        self.sealed: bool = receipt.sealed
        self.claim: Claim = read_claim(None if self.sealed else finding.claim)
        self.path: str | None = None if self.sealed else finding.path
        self.line: int | None = None if self.sealed else finding.line
        self._reading = receipt.run.reading
        self._key = (receipt.entry.sha256, finding.id)

    @property
    def state(self) -> Literal["admitted", "rejected", "invalid"]:
        return "invalid" if self.receipt.run.invalid else "admitted" if self.admitted else "rejected"

    @cached_property
    def place(self) -> Place | None:
        """Where the quote lies. None unless the frozen file is at hand and holds it exactly once."""
        prior = self.receipt.run.prior
        frozen = prior.frozen if prior else None
        return locate(frozen, self.path, self.claim.quote) if frozen and self.path else None

    @property
    def repository_path(self) -> str | None:
        """The cited file's path from the top of its repository, as far as the ledger knows that."""
        version = self._reading.cases.versions.get(self.receipt.run.prior_sha256)
        return version.from_top(self.path) if version and self.path else None

    @property
    def cited(self) -> Condition | None:
        """The known condition that the claim names."""
        prior = self.receipt.run.prior
        return next((it for it in (prior.conditions if prior else ()) if it.id == self.claim.known_condition_id), None)

    @property
    def gaps(self) -> list[Gap]:
        """Its own. Of a rejected finding, that is whether it is true."""
        found = self.receipt.gaps_by_finding.get(self.id, [])
        rejected = Gap(code="rejected_claims", text=gaps.TEXT["rejected_claims"], finding=self.id)
        return found if self.admitted else [rejected, *found]

    @cached_property
    def trials(self) -> list[RunView]:
        return [RunView(self._reading, run) for run in self._reading.trials.get(self._key, ())]

    @property
    def probes(self) -> list[str]:
        """`contradicted` or `possibly_known`, if a trial's probe spoke against the classification."""
        reports = (it.record.trial for trial in self.trials for it in trial.receipts if it.basis != "invalid")
        return sorted({report.probe for report in reports if report and report.probe})

    @property
    def reviews(self) -> list[Reviewed]:
        """The valid ones. Show `reviews.CAVEAT` with them."""
        return [] if self.sealed else self._reading.valid_reviews.get(self._key, [])

    @property
    def disputed(self) -> bool:
        return reviews.disputed(self.reviews)

    @property
    def overlaps(self) -> list[Reference]:
        """What a finding that was filed as new rediscovers."""
        prior = self.receipt.run.prior
        if not (self.admitted and self.claim.novelty == "NEW" and self.path and prior and prior.frozen):
            return []
        earlier = rediscovery.earlier(self._reading.cases.derived, case_id(*self._key))
        return [*rediscovery.sites(self.path, self.claim.quote, prior.frozen), *earlier]

    @property
    def case(self) -> CaseView | None:
        """None if it was rejected, or its run does not verify. The first call derives every case."""
        return self._reading.cases.of(*self._key) if self.admitted else None

    @property
    def inherited(self) -> Decision | None:
        """The decision on its case that stood when it was reported."""
        return self.case.inherited.get(case_id(*self._key)) if self._reading.has_decisions and self.case else None
