"""What `findings`, `show CASE` and the report say of cases."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Final, NamedTuple

from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.cases.model import STATUSES, UNRESOLVED, case_id, rank
from ledger.cases.rows import CaseRow, by_urgency, decision_row
from ledger.cases.scope import Nearest, Scope
from ledger.cases.triage import find
from ledger.core.errors import suggestion
from ledger.core.format.base import Result
from ledger.core.protocols.evidence import WORDS
from ledger.core.protocols.rules.shape import SEVERITIES
from ledger.core.verify.problems import Problem
from ledger.options import FindingsOptions, Progress, ShowOptions, StrPath, one_word, words
from ledger.store.reading import open_reading
from ledger.views import excerpts, filters, groups, show
from ledger.views.excerpts import Line
from ledger.views.finding import FindingView
from ledger.views.groups import CaseGroup
from ledger.views.show import FindingDetail
from ledger.wording import file_and_line

log = logging.getLogger("ledger")
_EFFECTS: Final = {
    "holds": "",
    "replaced": "; replaced since",
    "lapsed": "; lapsed, since the quoted code has changed",
    "reopened": "; but it was reported on later code, or the code came back",
    "other_claim": "; but another claim has been made since",
    "other_branch": "; but this branch does not have that fix",
    "opposed": "; opposed by another decision, so neither holds",
}


class Level(NamedTuple):
    """The cases that were open or accepted in one version. Without an `answered` run, that shows little."""

    version: CodeVersion
    unresolved: int
    answered: bool


def levels(book: Casebook, most: int) -> Iterator[tuple[str, list[Level]]]:
    """Yield each project, with up to `most` of its versions, evenly spaced. Decisions count as they are now."""
    answered = {run.prior_sha256 for run in book.reading.runs() if run.outcome in ("admitted", "no_findings")}
    for project, tips in book.scope.at.items():
        lineage, cases = book.derived.lineage.of(tips), [case for case in book if case.project == project]
        line: list[tuple[CodeVersion, bool]] = []
        for version in (it for it in book.versions.values() if book.derived.lineage.holds(lineage, it.id)):
            if not version.pull_request:
                earlier = line.pop()[1] if line and version.same_code(line[-1][0]) else False
                line.append((version, earlier or version.id in answered))
        found = []
        for version, scanned in line[:: -max(-(-len(line) // most), 1)][::-1]:
            states = (case.at(version).state for case in cases)
            found.append(Level(version, sum(it.known and it.status in UNRESOLVED for it in states), scanned))
        yield book.scope.names[project], found


@dataclass(frozen=True)
class Findings(Result):
    """`result` and `problems` are those of `verify`. `counts` gives the ledger's cases by status, listed or not.

    `unanswered` names each prior whose newest version no run has answered in full. `at` says which code this is about,
    and `elsewhere` counts the cases that only other branches have. With `--by`, `groups` counts the `cases`.
    """

    result: str
    problems: list[Problem]
    counts: dict[str, int]
    unanswered: list[str]
    cases: list[CaseRow]
    at: list[Nearest]
    elsewhere: int
    groups: list[CaseGroup] | None = None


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
    """`excerpt` is the code as it is now. `claimed` is the finding that its evidence rests on, or else `latest`."""

    result: str
    problems: list[Problem]
    case: CaseRow
    excerpt: list[Line]
    latest_run: str
    latest: FindingDetail
    story: list[Event]
    agent: str
    claimed_run: str
    claimed: FindingDetail

    @property
    def code_changed(self) -> bool:
        """Tell whether the code is worth showing beside that of the finding."""
        now, then = (
            [it.before + it.quoted + it.after for it in lines] for lines in (self.excerpt, self.claimed.excerpt)
        )
        return bool(now) and not (set(now) <= set(then) or set(then) <= set(now) if then else False)


@dataclass(frozen=True)
class CaseFilter:
    """A case passes if it meets one value of every field that is given. With no status, it must need attention."""

    statuses: frozenset[str] = frozenset()
    priors: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()
    severities: frozenset[str] = frozenset()
    min_severity: str = SEVERITIES[0]
    evidence: frozenset[str] = frozenset()
    rules: Sequence[str] = ()
    runs: frozenset[str] | None = None  # of the tools that are asked for
    tools: frozenset[str] = frozenset()
    since: str | None = None

    def passes(self, case: CaseView) -> bool:
        paths = filters.Filter(paths=self.paths)
        return (
            case.status in (self.statuses or UNRESOLVED)
            and (not self.priors or any(item.version in self.priors for item in case.occurrences))
            and (not self.paths or any(paths.cites(path or "") for path in (case.path, case.repository_path)))
            and (not self.severities or (case.severity or "none") in self.severities)
            and case.rank >= rank(self.min_severity)
            and (not self.evidence or case.evidence.word in self.evidence)
            and (not self.rules or any(_is_rule(case.statement.rule, wanted) for wanted in self.rules))
            and (
                self.runs is None
                or any(it.run in self.runs or (it.tool or "").lower() in self.tools for it in case.occurrences)
            )
            and (self.since is None or case.first_reported >= self.since)
        )


def _is_rule(rule: str | None, wanted: str) -> bool:
    return rule is not None and (rule == wanted or fnmatchcase(rule, wanted))


def _listed(book: Casebook, scope: Scope, wanted: CaseFilter, by: str | None) -> Findings:
    reading, cases = book.reading, book.within(scope)
    counts: dict[str, int] = {**dict.fromkeys(STATUSES, 0), **Counter[str](case.status for case in cases)}
    passing = by_urgency(filter(wanted.passes, cases))
    every = list(filter(replace(wanted, statuses=frozenset(STATUSES)).passes, cases)) if by else []
    counted = groups.grouped(book, by, passing, every, wanted.paths) if by else None
    listed = [rows.row(case) for case in passing]
    lineage = book.derived.lineage
    held = lineage.of(version for versions in scope.at.values() for version in versions)
    drafts: dict[tuple[str, str], list[CodeVersion]] = {}
    for version in (it for it in book.versions.values() if lineage.holds(held, it.id)):
        drafts.setdefault((version.project, version.name), []).append(version)
    newest = {version.id for versions in drafts.values() for version in lineage.newest(versions)}
    runs = (reading.run(run.id) for run in reading.audit.counted_runs() if run.prior in newest)
    whole = {run.prior_sha256 for run in runs if run and run.outcome in ("admitted", "no_findings") and not run.invalid}
    unanswered = sorted({reading.priors[id].name for id in newest - whole})
    found, elsewhere = reading.verification, len(book.derived.groups) - len(cases)
    return Findings(found.result, found.problems, counts, unanswered, listed, scope.described(), elsewhere, counted)


def shown(case: CaseView, context: int = excerpts.CONTEXT) -> ShownCase:
    found, place = case.book.reading.verification, case.place
    finding = FindingView.of(case.book.finding(case.claimed))
    claimed, run = show.finding_detail(finding, context), finding.receipt.run
    last = FindingView.of(case.book.finding(case.latest))
    excerpt = excerpts.excerpt(place, context) if place else []
    return ShownCase(
        found.result,
        found.problems,
        rows.row(case),
        excerpt,
        case.latest.run,
        claimed if case.latest is case.claimed else show.finding_detail(last, context),
        _story(case),
        case.claimed.tool or run.agent,
        run.id,
        claimed,
    )


def _story(case: CaseView) -> list[Event]:
    book, entries = case.book, case.book.reading.audit.entries
    events: list[tuple[int, Event]] = []
    for item in case.occurrences:
        said, version, decision = book.statements[item.id], book.versions[item.version], case.inherited.get(item.id)
        text = f"as {item.finding} of run {item.run}" + (
            f", at {file_and_line(said.path, said.line)}" if said.path else ""
        )
        text += ", in a pull request" * version.pull_request
        text += f"; it inherits {decision.status} from {decision.kind} {decision.record[:12]}" if decision else ""
        events.append(
            (item.order, Event(entries[item.receipt].created, "reported", text, item.run, None, item.finding))
        )
    for decision, effect in case.state.effects.items():
        it = decision_row(book, decision, effect)
        text = f"{it.status}, by {it.kind} {it.sha256[:12]} of {it.signer}{_EFFECTS[effect]}"
        events.append((decision.order, Event(it.created, it.kind, text, it.sha256, it.because)))
    for id, triage in book.triages.items():
        if (triage.same_as or triage.split) and any(
            book.of(it.subject, it.finding) is book.get(case.id) for it in triage.cited()
        ):
            ids = ", ".join(case_id(it.subject, it.finding) for it in triage.cases)
            for kind, cited, verb in (
                ("same_as", triage.same_as, "joined with"),
                ("split", triage.split, "taken out of"),
            ):
                if cited:
                    text = f"{case_id(cited.subject, cited.finding)} {verb} {ids}, by triage {id[:12]}"
                    events.append((book.order(id), Event(triage.created, kind, text, id, triage.because or None)))
    for changed, kind, location in book.derived.changes(case.group, case.versions):
        version = book.versions[changed.id]
        prior = version.prior
        commit = prior.code_commit
        text = f"to {location.path}:{location.quote.line}, " if location and kind == "moved" else ""
        text += f"in {prior.name}@{version.id[:6]}" + (f" (commit {commit[:12]})" if commit else "")
        events.append((book.order(version.id), Event(prior.entry.created, kind, text, version.id)))
    return [event for _, event in sorted(events, key=lambda pair: pair[0])]


def findings(source: StrPath, options: FindingsOptions, progress: Progress | None) -> Findings:
    wanted = CaseFilter(
        statuses=words(options.status, STATUSES, "--status") or frozenset(STATUSES if options.all else ()),
        paths=tuple(map(filters.plain_path, options.path)),
        severities=words(options.severity, (*SEVERITIES, "none"), "--severity"),
        min_severity=options.least_severity,
        evidence=words(options.evidence, WORDS, "--evidence"),
        rules=options.rule,
        tools=frozenset(name.lower() for name in options.tool),
        since=filters.instant(options.since, "--since", datetime.now(UTC)),
    )
    by = None if options.by is None else one_word(options.by, groups.KEYS, "--by")
    with open_reading(source, options, progress) as (_, reading):
        book = Casebook.of_ledger(reading)
        priors = frozenset(id for reference in options.prior for id in filters.priors(reading, reference))
        wanted = replace(wanted, priors=priors, runs=_runs_of(book, wanted.tools) if wanted.tools else None)
        rules = {it.rule for it in book.statements.values() if it.rule}
        for rule in (it for it in wanted.rules if not any(_is_rule(known, it) for known in rules)):
            log.warning('No case has ever had the rule "%s".%s', rule, suggestion(rule, rules))
        return _listed(book, book.scope if options.at is None else book.scope_at(options.at), wanted, by)


def _runs_of(book: Casebook, tools: frozenset[str]) -> frozenset[str]:
    names = {run: {it.lower() for it in said} for run, said in groups.reporters(book).items()}
    known = {scan.tool.lower() for scan in book.scans}.union(*names.values())
    for tool in sorted(tools - known):
        log.warning('No run was made by "%s".%s', tool, suggestion(tool, known))
    return frozenset(run for run, said in names.items() if said & tools)


def show_case(source: StrPath, case: str, options: ShowOptions, progress: Progress | None) -> ShownCase:
    with open_reading(source, options, progress) as (_, reading):
        return shown(find(Casebook.of_ledger(reading), case), options.context)
