"""The cases of a ledger, derived from its priors, findings, triages, reviews and retests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any, Final, NamedTuple, cast

from ledger.cases import code_versions, evidence, scanners, scope
from ledger.cases.code_versions import CodeVersion
from ledger.cases.matching import Group, match
from ledger.cases.model import (
    CaseDecision,
    Correction,
    Occurrence,
    RuleDecision,
    Scan,
    Status,
    case_id,
    rank,
    rank_of_level,
)
from ledger.cases.quotes import Quote, Tokens, code_of
from ledger.cases.scope import Scope
from ledger.cases.status import Cases, CaseState
from ledger.cases.tracking import Location
from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.records import Cited, Receipt, Start, Triage
from ledger.core.protocols.evidence import CLAIMED, Weighed
from ledger.core.verify import reviews
from ledger.core.verify.entries import Entry
from ledger.core.verify.reviews import Reviewed
from ledger.store.claims import QuotedText, read_claim
from ledger.store.index.tables import Rows
from ledger.store.reading import PriorView, Reading, ReceiptView, RecordedFinding, RunView, not_found

# A finding's order is its receipt's times this, plus its own number.
_PER_RECORD = 1_000_000
# The characters that may lie beside a scanner's region on its lines. A minified file is all one line.
_LINES = 500
_REVIEWED: Final[dict[str, Status]] = {"refuted": "dismissed", "upheld": "accepted"}
_DECISIVE: Final = ("behaviour", "expectation")
_RETESTED: Final[dict[str, Status]] = {"fixed": "fixed", "still_fails": "open"}


class Statement(NamedTuple):
    """The little of an admitted finding that lists of cases need. `path` is the corpus's own.

    `told_name` is the name that its prompt gave the case that it cites. `address` is where a scanner put a result that
    lies in no file of the corpus.
    """

    path: str | None
    line: int | None
    condition: str | None
    severity: str | None
    rule: str | None
    cites: str | None
    code: str | None
    tool: str | None
    key: str | None
    told_name: str | None
    address: str | None
    level: str | None


class Casebook:
    """Only admitted findings of runs that verify take part. Each sealed finding is a case until it is revealed."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.text, self._differs = lru_cache(maxsize=128)(self._text), cache(self._ask_git)
        audit = reading.audit
        ordered = reading.in_order([it for it in audit.entries.values() if it.counted and it.type != "Review"])
        self._order = {entry.sha256: at * _PER_RECORD for at, entry in enumerate(ordered)}
        versions = code_versions.arrange(reading, ordered)
        self.versions = {version.id: version for version in versions}
        self.statements: dict[str, Statement] = {}
        self.scans: list[Scan] = []
        self.commands: dict[str, list[str]] = {}  # of each scanner's receipt
        self._copies: dict[str, str] = {}  # the hash of the masked copy of a file that is not stored itself
        self.masked_copies: list[Any] = []  # the path, the hash and the masked ranges of each
        self.occurrences = {item.id: item for item in self._occurrences()}
        self.triages = {entry.sha256: triage for entry, triage in self._triages(ordered)}
        diffs = dict(known := reading.index.table("diffs"))
        matching = match(versions, self.occurrences.values(), list(self._corrections()), self.text, diffs)
        reading.index.write(Rows("diffs", {key: diffs[key] for key in diffs.keys() - known.keys()}))
        decisions = [*self._triaged(), *self._reviewed(), *self._retested()]
        self.derived = Cases(versions, matching, decisions, self.scans, self._by_rule(), set(self._demonstrated()))
        self._views = {group: CaseView(self, group) for group in matching.groups}

    @cached_property
    def scope(self) -> Scope:
        """The code that the ledger answers for unless it is asked about another: what is checked out."""
        return self.scope_at(None)

    def scope_at(self, reference: str | None) -> Scope:
        return scope.find(self.reading.home, list(self.versions.values()), self.derived.lineage, reference)

    def within(self, code: Scope) -> list["CaseView"]:
        """Return the cases of that code, as they stand there."""
        views = self if code is self.scope else (it.at(*code.at.get(it.project, ())) for it in self)
        return [case for case in views if not case.elsewhere]

    def has_changed(self, location: Location) -> bool | None:
        """Tell whether the checked-out file differs from the one in which a quote was seen, if git can tell."""
        return self._differs(self.versions[location.version.id], location.path)

    def _ask_git(self, version: CodeVersion, path: str) -> bool | None:
        return git.differs(version, path) if (git := self.scope.ancestries.get(version.project)) else None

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
        id = self._copies.get(id, id)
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
            if receipt.outcome in ("admitted", "rejected", "no_findings") and (basis := receipt.basis) != "invalid"
        }
        # A receipt that was recomputed has its files at hand, so what is read from it follows from its hash alone.
        whole = (id for id, (_, basis) in receipts.items() if basis == "recomputed")
        known = self.reading.cached("statements", whole, lambda id: self._statements(receipts[id][0], id))
        for hash, (run, basis) in receipts.items():
            version, order = self.versions[self.reading.audit.runs[run].prior], self._order[hash]
            scanner, findings = known[hash] if basis == "recomputed" else self._statements(run, hash)
            if scanner:
                self._note_scan(hash, version, *scanner, complete=basis == "recomputed")
            told = version.prior.record.known_cases
            for finding, span, *words in findings:
                it = self.statements[id := case_id(hash, finding)] = Statement(*words)
                path, quote = version.from_top(it.path) if it.path else None, Quote(*span) if span else None
                named = it.told_name or it.condition or (None if scanner else self._withdrawn_name(hash, finding))
                name = " ".join(named.casefold().split()) if named else None
                said = it.rule, it.cites, it.code, name, it.severity, it.tool, it.key, told
                yield Occurrence(id, order + int(finding[1:]), run, hash, finding, version.id, path, quote, *said)

    def _note_scan(
        self,
        receipt: str,
        version: CodeVersion,
        command: list[str],
        tools: list[str],
        failed_on: list[str],
        copies: dict[str, Any],
        *,
        complete: bool,
    ) -> None:
        self._copies |= {id: copy[1] for id, copy in copies.items()}
        self.masked_copies += copies.values()
        self.commands[receipt] = command
        failed = frozenset(it if it == "." else version.from_top(it) for it in failed_on)
        for tool in tools if complete else ():
            mode, targets = scanners.mode(command, tool, version), scanners.targets(command, version)
            self.scans.append(Scan(receipt, self._order[receipt], version.id, tool, mode, targets, failed, (*command,)))

    def _receipt(self, run: str, receipt: str) -> ReceiptView:
        view = self.reading.run(run)
        return next(it for it in (view.receipts if view else ()) if it.entry.sha256 == receipt)

    def _statements(self, run: str, receipt: str) -> list[Any]:
        view, found = self._receipt(run, receipt), []
        frozen, scanner = view.frozen, None if view.sealed else scanners.described(view)
        cases = {case.id: case.name for case in (frozen and frozen.cases) or ()}
        for finding in view.findings:
            if not finding.admitted or (view.record.results and finding.withdrawn and not finding.path):
                continue
            claim, place, cited = finding.claim, finding.place, finding.cited
            text = self.text(place.sha256) if place else None
            quote = text.quote(*_span(place, claim.region)) if text and place else None
            quoted = self._quoted(finding) if finding.withdrawn else claim.quote
            tool = scanners.tool_of(finding, scanner[1]) if scanner else None
            key = code = None
            if tool and not quoted:
                key, code = scanners.key_of(finding), scanners.code_of(finding, frozen)
            elif quoted and not quote:
                code = code_of(quoted)
            case = claim.known_condition_id if claim.known_condition_id in cases else None
            told = cases.get(case or "") if claim.novelty == "CONFIRMS_KNOWN" else None
            words = claim.condition[:200] or None, claim.severity or None, claim.rule or None
            cites = (case if told else None) or (cited.case if cited else None)
            address = None if finding.path else claim.path[:200] or None
            rest = cites, code, tool, key, told, address, claim.level or None
            found.append([finding.id, quote, finding.path, finding.line, *words, *rest])
        return [scanner, found]

    def _quoted(self, finding: RecordedFinding) -> str:
        """The hash of a withdrawn quote still keeps its case together."""
        record = self.reading.audit.record(finding.receipt.entry, Receipt)
        return read_claim(next(it.claim for it in record.findings if it.id == finding.id)).quote

    def _withdrawn_name(self, receipt: str, finding: str) -> str | None:
        """It is only ever compared, so that a decision still covers the same claim."""
        record = self.reading.audit.record(self.reading.audit.entries[receipt], Receipt)
        claim = next((it.claim for it in record.findings if it.id == finding), None)
        return read_claim(claim).condition[:200] if claim else None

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
                    about = tuple(case.replaces), tuple(case.claims), case.ahead
                    yield CaseDecision(id, "triage", _id(case), tuple(case.priors), status, self._order[id], *about)

    def _by_rule(self) -> Iterator[RuleDecision]:
        for id, triage in self.triages.items():
            if triage.rule and triage.status:
                yield RuleDecision(id, triage.rule, triage.path, triage.status, self._order[id])

    def _demonstrated(self) -> Iterator[str]:
        for run in self.reading.audit.counted_runs():
            shown = any(it.trial_result == "demonstrated" and it.recomputed for it in run.receipts)
            if shown and (plan := self.reading.record(run.start, Start).trial):
                yield case_id(plan.subject, plan.finding)

    def _reviewed(self) -> Iterator[CaseDecision]:
        for item in reviews.valid(self.reading.audit):
            subject = self.occurrences.get(case_id(item.review.subject, item.review.finding))
            # A real fault may well have a wrong consequence, filing or test.
            whole = item.review.part is None or (item.review.verdict == "refuted" and item.review.part in _DECISIVE)
            if subject and subject.path and item.counts and whole and (status := _REVIEWED.get(item.review.verdict)):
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
    """A case `at` some versions, or else in the code that is checked out, or else on the branch that has it."""

    def __init__(self, book: Casebook, group: Group, at: Sequence[CodeVersion] | None = None) -> None:
        self.book = book
        self.group = group
        self.id: str = group.id
        self.occurrences: list[Occurrence] = group.occurrences
        self.project: str = book.derived.project(group)
        self._at = at

    def at(self, *versions: CodeVersion) -> "CaseView":
        return CaseView(self.book, self.group, versions)

    @cached_property
    def _asked(self) -> tuple[Sequence[CodeVersion], CaseState]:
        versions = self.book.scope.at.get(self.project, ()) if self._at is None else self._at
        return versions, self._state(versions)

    def _state(self, versions: Sequence[CodeVersion]) -> CaseState:
        def is_so(location: Location) -> bool:
            return location.version in (self._at or ()) or self.book.has_changed(location) is False

        return self.book.derived.state(self.group, versions, is_so=is_so)

    @property
    def elsewhere(self) -> bool:
        """Only another branch has had it."""
        return not self._asked[1].known

    @cached_property
    def versions(self) -> Sequence[CodeVersion]:
        """Those in which it is judged."""
        if self.elsewhere and self._at is None:
            return [self.book.versions[it.id] for it in self.book.derived.last_reported(self.group)]
        return self._asked[0]

    @cached_property
    def state(self) -> CaseState:
        return self._asked[1] if self.versions is self._asked[0] else self._state(self.versions)

    @cached_property
    def tested(self) -> list[Occurrence]:
        """Those that have a trial or a review, or may have lost one. An export asks once for each finding."""
        known, lost = self.book.reading.tested, self.book.reading.lost_reviews
        return [it for it in self.occurrences if (it.receipt, it.finding) in known or it.run in lost]

    @cached_property
    def claims(self) -> list[Occurrence]:
        """The findings that make the latest one's claim. An earlier, different claim lends it no evidence."""
        last = self.latest
        names = {last.name, *(it.name for it in self.tested if it.name != last.name and self._is_renamed_dispute(it))}
        return [
            it for it in self.occurrences if it is last or (it.name and it.name in names) or (it.tool and last.tool)
        ]

    def _is_renamed_dispute(self, item: Occurrence) -> bool:
        """Another name for the same harm in the same code sheds no dispute, though it gains no evidence."""
        one, other = (self.book.finding(it).claim for it in (item, self.latest))
        same = one.why_it_matters and (one.why_it_matters, one.quote) == (other.why_it_matters, other.quote)
        return bool(same and evidence.of([self.book.finding(item)]).disputes)

    @cached_property
    def other_disputes(self) -> int:
        """Those of the case's other claims, which a reader should still hear of."""
        others = [it for it in self.tested if it not in self._weighed]
        return len({it.record for it in evidence.of(map(self.book.finding, others)).disputes}) if others else 0

    @cached_property
    def _weighed(self) -> list[Occurrence]:
        tested = {item.id for item in self.tested}
        return [item for item in self.claims if item.id in tested] if tested else []

    @cached_property
    def evidence(self) -> Weighed:
        return evidence.of(map(self.book.finding, self._weighed)) if self._weighed else CLAIMED

    @property
    def claimed(self) -> Occurrence:
        """The finding that speaks for the claim: the one that its evidence rests on, or else the latest."""
        tried = self.evidence.trial
        own = (
            it for it in self._weighed if tried and (it.receipt, it.finding) == (tried.plan.subject, tried.plan.finding)
        )
        return next(own, self._weighed[-1] if self._weighed else self.latest)

    @property
    def reviews(self) -> list[Reviewed]:
        """All that are valid, whether they count or not."""
        return [review for item in self._weighed for review in self.book.finding(item).reviews]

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
        reported = (self.book.versions[item.version] for item in self.occurrences)
        return all(version.pull_request for version in (*reported, *self.versions))

    @property
    def sealed(self) -> bool:
        return all(item.sealed for item in self.occurrences)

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
    def rank(self) -> int:
        """What a threshold is held against."""
        return rank(self.severity) if self.severity else rank_of_level(self.statement.level)

    @property
    def first_reported(self) -> str:
        return self.book.reading.audit.entries[self.occurrences[0].receipt].created

    @property
    def last_decision(self) -> CaseDecision | None:
        """The one that gives the status, or the last before the code went."""
        held = self.state.decisions if self.status != "gone" else []
        standing = [it for it, effect in self.state.effects.items() if effect != "replaced" and self.status == "gone"]
        return next(reversed(held or standing), None)

    @property
    def repository_path(self) -> str | None:
        return self.location.path if self.location else self.latest.path or self.statement.address

    @property
    def path(self) -> str | None:
        """Inside the corpus, as a finding gives it."""
        if (location := self.location) is None:
            return self.statement.path or self.statement.address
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
