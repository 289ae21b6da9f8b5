"""What every view and export reads: an audited ledger, one run at a time.

Only the work tree is consulted, never the vault, so what is sealed stays sealed on the machine that sealed it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from ledger.core.format import limits, records
from ledger.core.format.records import Approval, Disclosure, Kind, Prior, Record, Reveal, Start
from ledger.core.format.sources import Unreadable
from ledger.core.verifier import graph, reviews
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry, Run
from ledger.core.verifier.problems import Notice, Problem
from ledger.core.verifier.reviews import Reviewed
from ledger.core.verifier.summary import Verification, summarise
from ledger.query.casebook import Casebook
from ledger.query.index import Index
from ledger.query.model import PriorView, RunView
from ledger.storage.record_store import RUN_ID

R = TypeVar("R", bound=Record)


class Reading:
    """Records are read again as they are asked for, so hold on to few `RunView`s at a time."""

    def __init__(self, audit: Audit, index: Index | None = None) -> None:
        self.audit = audit
        self.index = index or Index()
        self.verification: Verification = summarise(audit)
        self._revealed = {id for _, reveal in audit.kept(Reveal) for id in reveal.records}

    def runs(self, kind: Kind | None = "judgment", *, newest_first: bool = False) -> Iterator[RunView]:
        """Yield the counted runs, ancestors first, and otherwise in the order that they claim. None is every kind."""
        for run in reversed(self._ordered) if newest_first else self._ordered:
            if kind in (None, run.kind):
                yield RunView(self, run)

    def run(self, id: str) -> RunView | None:
        run = self.audit.runs.get(id)
        return RunView(self, run) if run and run.start.counted else None

    @cached_property
    def priors(self) -> dict[str, PriorView]:
        """Every version of every lineage by hash: by name, and then oldest first."""
        found = {}
        for summary in self.verification.priors:
            entry = self.audit.entries[summary.sha256]
            record = self.record(entry, Prior)
            found[entry.sha256] = PriorView(self, entry, record, self.is_sealed(entry), summary.superseded)
        return found

    def remembered(self, kind: str, keys: Iterable[str], compute: Callable[[str], Any]) -> Mapping[str, Any]:
        """Return `compute(key)` for each key. The values are plain JSON, and each must follow from its key alone.

        A receipt's hash does not say whether it has been disclosed, so a key that holds such a one is never remembered.
        """
        known, keys = self.index.table(kind), list(keys)
        fresh = {key: compute(key) for id in self.disclosures for key in keys if id in key}
        self.index.update(kind, {key: compute(key) for key in keys if key not in known and key not in fresh})
        return {**known, **fresh} if fresh else known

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
        return self.audit.record(entry, model)

    def in_order(self, entries: list[Entry]) -> list[Entry]:
        """Sort ancestors first, and otherwise by the time that each record claims."""
        return graph.in_order(entries, self.audit.entries)

    @cached_property
    def _ordered(self) -> list[Run]:
        runs = {run.start: run for run in self.audit.counted_runs()}
        return [runs[entry] for entry in self.in_order(list(runs))]

    @cached_property
    def trials(self) -> dict[tuple[str, str], list[Run]]:
        found: dict[tuple[str, str], list[Run]] = {}
        for run in self._ordered:
            if run.kind == "trial" and (plan := self.record(run.start, Start).trial):
                found.setdefault((plan.subject, plan.finding), []).append(run)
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
    def cases(self) -> Casebook:
        return Casebook(self)

    @cached_property
    def has_decisions(self) -> bool:
        retests = (it.trial_result for run in self.audit.runs.values() if run.kind == "trial" for it in run.receipts)
        return any(entry.type in ("Triage", "Review") for entry in self.audit.others) or "fixed" in retests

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
                if run := RUN_ID.search(text):
                    found.setdefault(run[0], {}).setdefault(item.path, Notice(item.code, item.path, item.message))
        return {run: list(notices.values()) for run, notices in found.items()}

    @cached_property
    def tested(self) -> set[tuple[str, str]]:
        """The receipt and the id of each finding that has a trial or a review."""
        return {*self.trials, *self.valid_reviews}

    @cached_property
    def problems_by_folder(self) -> dict[str, list[Problem]]:
        """A record that was refused has no entry, so its problems are found by the run's folder."""
        found: dict[str, list[Problem]] = {}
        for problem in self.verification.problems:
            found.setdefault("/".join((problem.path or "").split("/")[:5]), []).append(problem)
        return found
