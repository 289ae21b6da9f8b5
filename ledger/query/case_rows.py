"""What `ledger findings`, `ledger show CASE` and `ledger scan` say of cases."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from ledger.core.format import sshsig
from ledger.core.format.errors import UsageError, suggestion
from ledger.core.format.records import Review
from ledger.core.format.result import Result
from ledger.core.verifier.problems import Problem
from ledger.query import details, excerpts, filters
from ledger.query.casebook import SEVERITIES, Casebook, CaseView, rank
from ledger.query.cases.model import STATUSES, UNRESOLVED, Decision, Occurrence, Status, case_id
from ledger.query.cases.status import Effect
from ledger.query.details import FindingDetail
from ledger.query.excerpts import Line

_SPELLINGS: Final = {"wontfix": "wont_fix", "won't_fix": "wont_fix"}


@dataclass(frozen=True, slots=True)
class OccurrenceRow(Result):
    """`path` and `line` are those of that run. `inherited` is the status of a decision that stood before it."""

    run: str
    finding: str
    prior_sha256: str
    path: str | None
    line: int | None
    inherited: Status | None


@dataclass(frozen=True, slots=True)
class DecisionRow(Result):
    """A `triage`, a counting `review` or a `retest`. Its `effect` says whether it still holds, or why not."""

    kind: str
    status: Status
    because: str | None
    effect: Effect
    signer: str
    created: str
    sha256: str
    path: str


@dataclass(frozen=True, slots=True)
class CaseRow(Result):
    """`path` is inside the corpus, and `line` is null once the quote has gone.

    Both are of the newest code if `current`, and otherwise of the last in which the ledger could see the quote.
    `edited` says that the quote has changed since it was last reported, and `pull_request` that only pull requests
    have had the case. `condition` is the agent's latest name for it.
    """

    id: str
    status: Status
    path: str | None
    line: int | None
    repository_path: str | None
    current: bool
    edited: bool
    severity: str | None
    rule: str | None
    condition: str | None
    priors: list[str]
    pull_request: bool
    sealed: bool
    occurrences: list[OccurrenceRow]
    decisions: list[DecisionRow]


@dataclass(frozen=True)
class Findings(Result):
    """`result` and `problems` are those of `verify`. `counts` gives the ledger's cases by status, listed or not.

    `unanswered` names each prior whose newest version no run has answered in full.
    """

    result: str
    problems: list[Problem]
    counts: dict[str, int]
    unanswered: list[str]
    cases: list[CaseRow]


@dataclass(frozen=True, slots=True)
class Event(Result):
    """One step of a case's story. `record` is the id of a run, or the hash of a record."""

    created: str
    kind: str
    text: str
    record: str
    because: str | None = None
    finding: str | None = None


@dataclass(frozen=True)
class ShownCase(Result):
    """`excerpt` is the code as it is now, and `latest` the case's latest finding."""

    result: str
    problems: list[Problem]
    case: CaseRow
    excerpt: list[Line]
    latest_run: str
    latest: FindingDetail
    story: list[Event]


def row(case: CaseView) -> CaseRow:
    standing, location, reported = case.standing, case.location, case.latest.quote
    return CaseRow(
        id=case.id,
        status=case.status,
        path=case.path,
        line=case.line,
        repository_path=case.repository_path,
        current=standing.current,
        edited=bool(location and reported and location.quote.code != reported.code),
        severity=case.severity,
        rule=case.said.rule,
        condition=case.said.condition,
        priors=case.names,
        pull_request=case.pull_request,
        sealed=case.sealed,
        occurrences=[_occurrence(case, item) for item in case.occurrences],
        decisions=[decision_row(case.book, decision, effect) for decision, effect in standing.effects.items()],
    )


def _occurrence(case: CaseView, item: Occurrence) -> OccurrenceRow:
    said, decision = case.book.said[item.id], case.inherited.get(item.id)
    return OccurrenceRow(
        item.run, item.finding, item.version, said.path, said.line, decision.status if decision else None
    )


def decision_row(book: Casebook, decision: Decision, effect: Effect = "holds") -> DecisionRow:
    entry = book.reading.audit.entries[decision.record]
    record = book.triages.get(decision.record) or (entry.kept if isinstance(entry.kept, Review) else None)
    because, signer = record.because if record else None, sshsig.fingerprint(entry.signer)
    return DecisionRow(decision.kind, decision.status, because, effect, signer, entry.created, entry.sha256, entry.path)


def choose(words: Iterable[str], choices: Iterable[str], flag: str) -> frozenset[str]:
    """Read the values of an option as people type them: in any case, with hyphens, or several with commas."""
    parts = (part.strip().lower().replace("-", "_").replace(" ", "_") for word in words for part in word.split(","))
    wanted, known = frozenset(_SPELLINGS.get(part, part) for part in parts), list(choices)
    for word in sorted(wanted - set(known)):
        raise UsageError("usage", f'{flag} "{word}" is none of {", ".join(known)}.{suggestion(word, known)}')
    return wanted


def one_of(word: str, choices: Iterable[str], flag: str) -> str:
    if len(wanted := choose([word], choices, flag)) > 1:
        raise UsageError("usage", f"{flag} takes one value.")
    return min(wanted)


@dataclass(frozen=True)
class CaseFilter:
    """A case passes if it meets one value of every field that is given. With no status, it must need attention."""

    statuses: frozenset[str] = frozenset()
    priors: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()
    severities: frozenset[str] = frozenset()
    min_severity: str = SEVERITIES[0]

    def passes(self, case: CaseView) -> bool:
        paths = filters.Filter(paths=self.paths)
        return (
            (case.status in self.statuses if self.statuses else _needs_attention(case))
            and (not self.priors or any(item.version in self.priors for item in case.occurrences))
            and (not self.paths or any(paths.cites(path or "") for path in (case.path, case.repository_path)))
            and (not self.severities or (case.severity or "none") in self.severities)
            and rank(case.severity) >= rank(self.min_severity)
        )


def _needs_attention(case: CaseView) -> bool:
    """Nothing tells of a pull request that was given up, so its cases are listed until the main line moves on."""
    return case.status in UNRESOLVED and (not case.pull_request or case.book.derived.pending(case.group) is not None)


def by_urgency(cases: Iterable[CaseView]) -> list[CaseView]:
    return sorted(cases, key=lambda it: (STATUSES.index(it.status), -rank(it.severity), it.path or "", it.line or 0))


def findings(book: Casebook, wanted: CaseFilter) -> Findings:
    reading, counts = book.reading, Counter(case.status for case in book)
    rows = [row(case) for case in by_urgency(filter(wanted.passes, book))]
    newest = {id for id, it in book.versions.items() if not (it.pull_request or it.prior.superseded)}
    runs = (reading.run(run.id) for run in reading.audit.counted_runs() if run.prior in newest)
    whole = {run.prior_sha256 for run in runs if run and run.outcome in ("admitted", "no_findings") and not run.invalid}
    unanswered = sorted({reading.priors[id].name for id in newest - whole})
    found = reading.verification
    return Findings(found.result, found.problems, {status: counts[status] for status in STATUSES}, unanswered, rows)


def shown(case: CaseView, context: int = excerpts.CONTEXT) -> ShownCase:
    found, place = case.book.reading.verification, case.place
    latest = details.finding_detail(case.book.finding(case.latest), context)
    excerpt = excerpts.excerpt(place, context) if place else []
    return ShownCase(found.result, found.problems, row(case), excerpt, case.latest.run, latest, _story(case))


def _story(case: CaseView) -> list[Event]:
    book, entries = case.book, case.book.reading.audit.entries
    events: list[tuple[int, Event]] = []
    for item in case.occurrences:
        said, version, decision = book.said[item.id], book.versions[item.version], case.inherited.get(item.id)
        text = f"as {item.finding} of run {item.run}" + (f", at {said.path}:{said.line}" if said.path else "")
        text += ", in a pull request" * version.pull_request
        text += f"; it inherits {decision.status} from {decision.kind} {decision.record[:12]}" if decision else ""
        events.append(
            (item.order, Event(entries[item.receipt].created, "reported", text, item.run, None, item.finding))
        )
    for decision, effect in case.standing.effects.items():
        it = decision_row(book, decision, effect)
        text = f"{it.status}, by {it.kind} {it.sha256[:12]} of {it.signer}{_EFFECTS[effect]}"
        events.append((decision.order, Event(it.created, it.kind, text, it.sha256, it.because)))
    for id, triage in book.triages.items():
        if any(book.of(it.subject, it.finding) is book.get(case.id) for it in triage.cited()):
            ids = ", ".join(case_id(it.subject, it.finding) for it in triage.cases)
            for kind, cited, words in (
                ("same_as", triage.same_as, "joined with"),
                ("split", triage.split, "taken out of"),
            ):
                if cited:
                    text = f"{case_id(cited.subject, cited.finding)} {words} {ids}, by triage {id[:12]}"
                    events.append((book.order(id), Event(triage.created, kind, text, id, triage.because or None)))
    for changed, kind, location in book.derived.changes(case.group):
        version = book.versions[changed.id]
        prior = version.prior
        commit = prior.code_commit
        text = f"to {location.path}:{location.quote.line}, " if location and kind == "moved" else ""
        text += f"in {prior.name}@{version.id[:6]}" + (f" (commit {commit[:12]})" if commit else "")
        events.append((book.order(version.id), Event(prior.entry.created, kind, text, version.id)))
    return [event for _, event in sorted(events, key=lambda pair: pair[0])]


_EFFECTS: Final = {
    "holds": "",
    "replaced": "; replaced since",
    "lapsed": "; lapsed, since the quoted code has changed",
    "reopened": "; but it was reported on later code",
    "opposed": "; opposed by another decision, so neither holds",
}
