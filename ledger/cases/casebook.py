"""The cases of a ledger, derived from its priors, findings, triages, reviews and retests."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Final, NamedTuple, cast

from ledger.cases import code_versions
from ledger.cases.code_versions import CodeVersion
from ledger.cases.matching import Group, match
from ledger.cases.model import CaseDecision, Correction, Occurrence, Status, case_id
from ledger.cases.quotes import Quote, Tokens, code_of
from ledger.cases.status import Cases, CaseState
from ledger.cases.tracking import Location
from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.records import Cited, Triage
from ledger.core.protocols.rules.shape import SEVERITIES
from ledger.core.verify import reviews
from ledger.core.verify.entries import Entry
from ledger.store.claims import QuotedText
from ledger.store.index.tables import Rows
from ledger.store.reading import PriorView, Reading, ReceiptView, RecordedFinding, RunView, not_found

# A finding's order is its receipt's times this, plus its own number.
_PER_RECORD = 1_000_000
# The characters that may lie beside a scanner's region on its lines. A minified file is all one line.
_LINES = 500
_REVIEWED: Final[dict[str, Status]] = {"refuted": "dismissed", "upheld": "accepted"}
_RETESTED: Final[dict[str, Status]] = {"fixed": "fixed", "still_fails": "open"}


def rank(severity: str | None) -> int:
    """A missing severity counts as the highest."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else len(SEVERITIES)


class Statement(NamedTuple):
    """The little of an admitted finding that lists of cases need. `path` is the corpus's own."""

    path: str | None
    line: int | None
    condition: str | None
    severity: str | None
    rule: str | None
    cites: str | None
    code: str | None


class Casebook:
    """Only admitted findings of runs that verify take part. Each sealed finding is a case until it is revealed."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.text = lru_cache(maxsize=128)(self._text)
        audit = reading.audit
        ordered = reading.in_order([it for it in audit.entries.values() if it.counted and it.type != "Review"])
        self._order = {entry.sha256: at * _PER_RECORD for at, entry in enumerate(ordered)}
        versions = code_versions.arrange(reading, ordered)
        self.versions = {version.id: version for version in versions}
        self.statements: dict[str, Statement] = {}
        self.occurrences = {item.id: item for item in self._occurrences()}
        self.triages = {entry.sha256: triage for entry, triage in self._triages(ordered)}
        diffs = dict(known := reading.index.table("diffs"))
        matching = match(versions, self.occurrences.values(), list(self._corrections()), self.text, diffs)
        reading.index.write(Rows("diffs", {key: diffs[key] for key in diffs.keys() - known.keys()}))
        self.derived = Cases(versions, matching, [*self._triaged(), *self._reviewed(), *self._retested()])
        self._views = {group: CaseView(self, group) for group in matching.groups}

    @staticmethod
    def of_ledger(reading: Reading) -> "Casebook":
        return reading.derived(Casebook)

    def __iter__(self) -> Iterator["CaseView"]:
        """Yield the cases in the order in which they were first reported."""
        return iter(self._views.values())

    def get(self, id: str) -> "CaseView | None":
        """Take the id of any finding of the case."""
        group = self.derived.by_id.get(id)
        return self._views[group] if group else None

    def of(self, receipt: str, finding: str) -> "CaseView | None":
        return self.get(case_id(receipt, finding))

    def find(self, reference: str) -> "CaseView":
        """Take an id that a case has or ever had, or the start of one, with or without its `C-`."""
        text = f"C-{reference.strip().lower().removeprefix('c-')}"
        ids = [text] if text in self.occurrences else [id for id in self.occurrences if id.startswith(text)]
        # A short start is first taken for that of an id that is shown, since every finding has an id too.
        shown = [id for id in ids if self.derived.by_id[id].id == id]
        found = list(dict.fromkeys(self._views[self.derived.by_id[id]] for id in shown or ids if len(text) >= 6))
        if len(found) > 1:
            listed = ", ".join(sorted(case.id for case in found)[:5])
            raise UsageError("case.ambiguous", f'"{reference}" could be any of {listed}. Give more of the id.')
        if not found:
            error = UsageError("case.unknown", f'There is no case "{reference}". `ledger findings --all` lists them.')
            raise not_found(error, self.reading.verification.result)
        return found[0]

    def order(self, record: str) -> int:
        return self._order[record]

    def finding(self, item: Occurrence) -> RecordedFinding:
        return self._receipt(item.run, item.receipt).finding(item.finding)

    def _text(self, id: str) -> Tokens | None:
        data = self.reading.audit.file(layout.corpus_path(id), id)
        try:
            return None if data is None else Tokens(data.decode())
        except UnicodeDecodeError:
            return None

    def _runs(self, kind: str) -> Iterator[RunView]:
        """In no order, which saves sorting the ledger twice."""
        return (RunView(self.reading, run) for run in self.reading.audit.counted_runs() if run.kind == kind)

    def _occurrences(self) -> Iterator[Occurrence]:
        runs = (run for run in self._runs("judgment") if run.prior_sha256 in self.versions)
        receipts = {
            receipt.entry.sha256: (run.id, basis)
            for run in runs
            for receipt in run.receipts
            if receipt.outcome in ("admitted", "rejected") and (basis := receipt.basis) != "invalid"
        }
        # A receipt that was recomputed has its files at hand, so what is read from it follows from its hash alone.
        whole = (id for id, (_, basis) in receipts.items() if basis == "recomputed")
        known = self.reading.cached("statements", whole, lambda id: self._statements(receipts[id][0], id))
        for hash, (run, basis) in receipts.items():
            version, order = self.versions[self.reading.audit.runs[run].prior], self._order[hash]
            for finding, path, line, span, *words in (
                known[hash] if basis == "recomputed" else self._statements(run, hash)
            ):
                stated = self.statements[id := case_id(hash, finding)] = Statement(path, line, *words)
                place = path and version.from_top(path), span and Quote(*span)
                yield Occurrence(id, order + int(finding[1:]), run, hash, finding, version.id, *place, *stated[-3:])

    def _receipt(self, run: str, receipt: str) -> ReceiptView:
        view = self.reading.run(run)
        return next(it for it in (view.receipts if view else ()) if it.entry.sha256 == receipt)

    def _statements(self, run: str, receipt: str) -> list[Any]:
        found = []
        for finding in self._receipt(run, receipt).findings:
            if finding.admitted:
                claim, place, cited = finding.claim, finding.place, finding.cited
                text = self.text(place.sha256) if place else None
                quote = text.quote(*_span(place, claim.region)) if text and place else None
                words = claim.condition[:200] or None, claim.severity or None, claim.rule or None, cited and cited.case
                code = code_of(claim.quote) if claim.quote and not quote else None
                found.append([finding.id, finding.path, finding.line, quote, *words, code])
        return found

    def _triages(self, ordered: Iterable[Entry]) -> Iterator[tuple[Entry, Triage]]:
        for entry in ordered:
            if entry.type == "Triage" and all(it.state != "failed" for it in self.reading.audit.problems.of(entry)):
                yield entry, self.reading.record(entry, Triage)

    def _corrections(self) -> Iterator[Correction]:
        for triage in self.triages.values():
            for case in triage.cases:
                if triage.split:
                    yield Correction("split", _id(triage.split), _id(case))
                if triage.same_as:
                    yield Correction("same_as", _id(case), _id(triage.same_as))

    def _triaged(self) -> Iterator[CaseDecision]:
        for id, triage in self.triages.items():
            for case in triage.cases:
                if status := triage.status:
                    priors, replaces = tuple(case.priors), tuple(case.replaces)
                    yield CaseDecision(id, "triage", _id(case), priors, status, self._order[id], replaces)

    def _reviewed(self) -> Iterator[CaseDecision]:
        for item in reviews.valid(self.reading.audit):
            subject = self.occurrences.get(case_id(item.review.subject, item.review.finding))
            if subject and subject.path and item.counts and (status := _REVIEWED.get(item.review.verdict)):
                yield CaseDecision(item.entry.sha256, "review", subject.id, (subject.version,), status, subject.order)

    def _retested(self) -> Iterator[CaseDecision]:
        for run in self._runs("trial"):
            for receipt in run.receipts:
                report, id = receipt.record.trial, receipt.entry.sha256
                status = _RETESTED.get(report.result) if report else None
                if status and receipt.basis == "recomputed" and (plan := run.start.trial):
                    subject = case_id(plan.subject, plan.finding)
                    yield CaseDecision(id, "retest", subject, (run.prior_sha256,), status, self._order[id])


def _span(place: QuotedText, region: tuple[int, int] | None) -> tuple[int, int]:
    """A scanner's quote is widened until it is unique, and its region may be one word. Take the region's lines."""
    if region is None:
        return place.start, place.end
    text, first, last = place.text, place.start + region[0], place.start + max(region[0], region[1] - 1)
    start, end = text.rfind("\n", 0, first) + 1, text.find("\n", last) + 1 or len(text)
    if end - start > _LINES + last - first:
        return first, last + 1
    return (start, end) if start < end else (place.start, place.end)


def _id(cited: Cited) -> str:
    return case_id(cited.subject, cited.finding)


class CaseView:
    """A case in the newest code of its project, or `at` one version."""

    def __init__(self, book: Casebook, group: Group, at: CodeVersion | None = None) -> None:
        self.book = book
        self.group = group
        self.id: str = group.id
        self.occurrences: list[Occurrence] = group.occurrences
        self._at = at

    def at(self, version: CodeVersion) -> "CaseView":
        return CaseView(self.book, self.group, version)

    @cached_property
    def state(self) -> CaseState:
        return self.book.derived.state(self.group, [self._at] if self._at else None)

    @cached_property
    def tested(self) -> list[Occurrence]:
        """Those that have a trial or a review, or may have lost one. An export asks once for each finding."""
        known, lost = self.book.reading.tested, self.book.reading.lost_reviews
        return [it for it in self.occurrences if (it.receipt, it.finding) in known or it.run in lost]

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def location(self) -> Location | None:
        return self.state.location

    @property
    def latest(self) -> Occurrence:
        return self.state.occurrences[-1]

    @property
    def statement(self) -> Statement:
        return self.book.statements[self.latest.id]

    @property
    def pull_request(self) -> bool:
        """Only pull requests have had it."""
        return self.book.derived.in_pull_request(self.group)

    @property
    def sealed(self) -> bool:
        return all(item.path is None for item in self.occurrences)

    @cached_property
    def severity(self) -> str | None:
        """The highest that was given on the code last reported on, so that running again cannot lower it."""
        book, last = self.book, self.book.versions[self.latest.version]
        found = self.statement.severity
        for item in reversed(self.state.occurrences):
            given = book.statements[item.id].severity
            if rank(given) > rank(found) and last.same_code(book.versions[item.version]):
                found = given
        return found

    @property
    def repository_path(self) -> str | None:
        return self.location.path if self.location else self.latest.path

    @property
    def path(self) -> str | None:
        """Inside the corpus, as a finding gives it."""
        if (location := self.location) is None:
            return self.statement.path
        own = self.book.versions[self.latest.version].in_corpus(location.path)
        return own or cast(CodeVersion, location.version).in_corpus(location.path)

    @property
    def line(self) -> int | None:
        if self.location:
            return self.location.quote.line
        return None if self.latest.quote else self.statement.line

    @property
    def place(self) -> QuotedText | None:
        """The quote in the text in which it was last seen."""
        if (location := self.location) is None or (text := self.book.text(location.sha256)) is None:
            return None
        return QuotedText(
            self.path or location.path, location.sha256, text.text, location.quote.start, location.quote.end
        )

    def quoted(self, text: str) -> tuple[PriorView, QuotedText | None]:
        """Return the prior in which the case was last seen, and its place there: that of `text`, if it is unchanged."""
        version = self.book.versions[self.location.version.id if self.location else self.latest.version]
        if (place := self.place) is None:
            return version.prior, None
        place = replace(place, path=version.in_corpus(self.repository_path or "") or place.path)
        start = place.text.find(text, max(place.start - len(text) + 1, 0), place.end + len(text) - 1)
        return version.prior, replace(place, start=start, end=start + len(text)) if start >= 0 else place

    @cached_property
    def inherited(self) -> dict[str, CaseDecision]:
        """By the id of a finding: the decision that stood when it was reported."""
        return self.book.derived.inherited(self.group)

    @cached_property
    def names(self) -> list[str]:
        """Of the priors under which it was reported."""
        return list(dict.fromkeys(self.book.versions[item.version].prior.name for item in self.occurrences))

    @property
    def priors(self) -> list[PriorView]:
        """The newest versions of those priors, newest first."""
        found = (version.prior for version in reversed(self.book.versions.values()) if not version.pull_request)
        return [prior for prior in found if prior.name in self.names and not prior.superseded]
