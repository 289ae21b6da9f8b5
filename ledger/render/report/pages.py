"""The report's files, one at a time. The same ledger and options always give the same bytes."""

import base64
import json
import re
import shlex
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence, Sized
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from importlib import resources
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ledger import __version__, wording
from ledger.cases import rows
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.model import UNRESOLVED
from ledger.core.format import layout, limits
from ledger.core.verify import reviews
from ledger.core.verify.entries import Entry
from ledger.core.verify.reviews import CAVEAT
from ledger.core.verify.tree import Unreadable
from ledger.coverage import files as coverage
from ledger.options import Progress
from ledger.render import facts, words
from ledger.render import studies as study_words
from ledger.render.report import backlog, changes, timeline, treemap
from ledger.render.report.timeline import PAGE, Item
from ledger.render.terminal import verdict
from ledger.render.text import inert
from ledger.store.parallel import on_all_cores
from ledger.store.reading import PriorView, Reading, RunView
from ledger.studies.results import all_studies, percents
from ledger.views import cases, groups, show
from ledger.views.cases import Event
from ledger.views.finding import findings_of, tested
from ledger.views.show import Link, RunDetail
from ledger.wording import abridged, clip, count, short

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

File = tuple[str, bytes]

COPIED_BYTES = 1 * limits.MIB
# So many of the newest entries always have whole pages, with their records copied.
WHOLE = 400

_SHARD = 2 * PAGE
_PLOTTED = 40
_CARDS = 20  # a run with more findings lists them, and leaves each to its case's page
_REPORTS = 20  # of a case's story, at each end


class Origin(NamedTuple):
    """Where a reader gets the ledger. `url` is None if its repository has no public address."""

    url: str | None = None
    commit: str | None = None
    folder: str = ""


class _Shard(NamedTuple):
    """`marks` are each item's outcome and name, for the chart. `newest` are the items of the first page."""

    files: list[File]
    marks: list[tuple[str, str]]
    newest: list[Item]


def build(reading: Reading, title: str | None, origin: Origin, progress: Progress | None = None) -> Iterator[File]:
    """Yield each file's path in the report, and its bytes."""
    yield ".nojekyll", b""
    yield "raw/.gitattributes", b"* -text -filter -ident -working-tree-encoding\n"
    for name in ("report.css", "report.js", "cases.js"):
        yield f"assets/{name}", (resources.files(__package__) / "assets" / name).read_bytes()
    written = set()
    with ExitStack() as stack:
        for file in _Site(reading, title, origin).files(stack, progress):
            if file[0] not in written:  # two workers may copy one record
                written.add(file[0])
                yield file


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(count=count, when=words.when, clip=clip, abridged=abridged)
    environment.filters.update(short=short, tally=verdict.tally)
    environment.filters.update(run_page=timeline.run_page, prior_page=timeline.prior_page, number="{:,}".format)
    environment.globals.update(words=words, facts=facts, blocks=timeline.blocks, caveat=CAVEAT, version=__version__)
    environment.filters.update(percents=percents)
    environment.globals.update(study_words=study_words)
    environment.filters.update(quoted=shlex.quote)
    environment.filters.update(case_page=timeline.case_page, plain=words.plain, note=words.note, gaps=words.gaps)
    environment.filters.update(rule_text=_rule_text)
    environment.globals.update(wording=wording)
    return environment


def _rule_text(text: str) -> Markup:
    """A scanner describes a rule in Markdown. It gets no link, image or HTML, and its headings stay small."""
    plain = re.sub(r"!?\[([^\[\]\n]{0,200})\]\(([^()\s]{0,400})\)", r"\1 (\2)", inert(abridged(text)))
    html = _markdown().render(plain)
    return Markup(re.sub(r"(</?)h[1-6]>", r"\1h4>", re.sub(r'<code class="[^"]*">', "<code>", html)))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["heading", "fence", "list", "backticks", "emphasis", "escape", "newline"])


def _visible(value: Any) -> Any:
    """Escaping stops markup. This stops the characters that reorder or hide text, in every value of every template."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


class _Site:
    def __init__(self, reading: Reading, title: str | None, origin: Origin) -> None:
        self._reading = reading
        self._copied: set[str] = set()
        self._runs = {run.start: run for run in reading.audit.counted_runs()}
        self._outcomes: dict[str, Counter[str]] = {}
        for run in reading.runs():
            self._outcomes.setdefault(run.prior_sha256, Counter())[run.outcome] += 1
        self._cases = rows.by_urgency(Casebook.of_ledger(reading))
        self._lines = list(backlog.lines(self._cases, groups.reporters(Casebook.of_ledger(reading))))
        self._environment = _environment()
        self._environment.globals.update(
            title=title or "Evidence ledger",
            heading=title or "What was reported about this code",
            origin=origin,
            lost_reviews=bool(reading.lost_reviews),
            found=reading.verification,
            banner=words.banner(reading.verification.result, reading.verification.problems, words.plain),
            priors=reading.priors,
            copied=self._copied,
            raw=_raw,
            has_run=lambda id: reading.run(id) is not None,
        )

    def _page(self, path: str, template: str, **values: Any) -> File:
        text = self._environment.get_template(template).render(root="../" * path.count("/"), **values)
        return path, text.encode()

    def files(self, stack: ExitStack, progress: Progress | None) -> Iterator[File]:
        reading = self._reading
        entries = reading.in_order([*self._runs, *(prior.entry for prior in reading.priors.values())])[::-1]
        pages = _pages(entries)
        of_cases = on_all_cores(self._case_pages, list(enumerate(self._cases)), PAGE, stack)
        yield from chain.from_iterable(of_cases)
        stack.close()
        chart, outcomes, newest = timeline.Chart(len(self._runs)), Counter[str](), list[Item]()
        for shard in on_all_cores(partial(self._shard, pages), list(enumerate(entries)), _SHARD, stack):
            yield from shard.files
            newest = newest or shard.newest
            for outcome, name in shard.marks:
                chart.add(outcome, name)
                outcomes[outcome] += 1
            if progress:
                progress(outcomes.total(), len(entries))
        found, policy = reading.verification, reading.audit.policy
        shown = [*found.heads, *(item.entry.sha256 for item in reviews.valid(reading.audit))]
        book = Casebook.of_ledger(reading)
        examined = coverage.coverage(book, book.scope)
        yield "search/cases.js", _script("cases", self._lines)
        yield self._page(
            "index.html",
            "index.html",
            items=newest,
            page=1,
            pages=pages,
            shards=-(-len(entries) // _SHARD),
            chart=chart,
            studies=all_studies(reading),
            cases=self._lines[:PAGE],
            evidences=Counter(it.evidence for it in self._lines if it.status in UNRESOLVED),
            examined=examined,
            tiles=treemap.tiles(examined),
            case_pages=_pages(self._cases),
            statuses=Counter(case.status for case in self._cases),
            projects=list(cases.levels(book, _PLOTTED)),
            outcomes=self._outcomes,
            totals=sum(self._outcomes.values(), Counter[str]()),
            labels=outcomes,
            trials=Counter({name[6:]: number for name, number in outcomes.items() if name.startswith("trial-")}),
            challenges=Counter(found.challenges),
            pins=dict.fromkeys([*policy.pins, *(shown if found.result != "failed" else ())]),
            policy=policy,
            problems=_some_of_each(found.problems),
            notices=_some_of_each(found.notices),
        )

    def _case_pages(self, numbered: Sequence[tuple[int, CaseView]]) -> list[File]:
        """Make one page of the list of cases, and those cases' own pages."""
        first, files = numbered[0][0], []
        if (page := first // PAGE + 1) > 1:
            listed = {"cases": self._lines[first : first + PAGE], "page": page, "pages": _pages(self._cases)}
            files.append(self._page(f"cases/{page}.html", "cases.html", **listed))
        for _, case in numbered:
            shown = cases.shown(case)
            values = {"shown": shown, "tested": tested(case), "story": _story(shown.story)}
            files.append(
                self._page(timeline.case_page(case.id), "case.html", run=self._reading.run(shown.claimed_run), **values)
            )
        return files

    def _shard(self, pages: int, numbered: Sequence[tuple[int, Entry]]) -> _Shard:
        """Make the pages of some priors and runs, their part of the timeline and their data for the search."""
        items: list[Item] = []
        files = [file for number, entry in numbered for file in self._entry(entry, items, whole=number < WHOLE)]
        begin = numbered[0][0]
        files.append((f"search/{begin // _SHARD}.js", _script(str(begin // _SHARD), items)))
        for at in range(0 if begin else PAGE, len(items), PAGE):
            page, listed = (begin + at) // PAGE + 1, items[at : at + PAGE]
            files.append(self._page(f"timeline/{page}.html", "timeline.html", items=listed, page=page, pages=pages))
        return _Shard(files, [(item.outcome, item.name) for item in items], [] if begin else items[:PAGE])

    def _entry(self, entry: Entry, items: list[Item], *, whole: bool) -> Iterator[File]:
        """Yield the page of a prior or a run, and add its item to `items`."""
        if entry not in self._runs:
            prior = self._reading.priors[entry.sha256]
            changed = changes.of(prior)
            items.append(timeline.of_prior(prior, changed))
            yield from self._prior(prior, changed)
            return
        run = RunView(self._reading, self._runs[entry])
        items.append(item := timeline.of_run(run))
        many = any(len(receipt.record.findings) > _CARDS for receipt in run.receipts)
        if not (whole or many) and _is_plain(run):
            yield from self._copy(
                replace(show.link(self._reading, run.receipts[0].entry, run.receipts[0].record), evidence=[])
            )
            yield self._page(
                item.href,
                "brief.html",
                run=run,
                receipt=run.receipts[0],
                findings=findings_of(run.receipts[0]),
                item=item,
            )
            return
        detail = show.detail(run, only="" if many else None)
        for link in _links(detail):
            yield from self._copy(link)
        yield self._page(item.href, "run.html", run=detail, listed=item.findings if many else [])

    def _prior(self, prior: PriorView, changed: list[changes.Changes]) -> Iterator[File]:
        id = prior.entry.sha256
        yield from self._copy(link := show.link(self._reading, prior.entry))
        yield self._page(
            timeline.prior_page(id),
            "prior.html",
            prior=prior,
            link=link,
            changes=changed,
            settings={name: value for name, value in changes.settings(prior).items() if value},
            successors=[it for it in self._reading.priors.values() if id in it.record.predecessors],
            problems=self._reading.audit.problems.of(prior.entry),
            counts=self._outcomes.get(id, Counter()),
        )

    def _copy(self, link: Link) -> Iterator[File]:
        """Copy a record, its signature and its smaller evidence."""
        name = _raw(link.sha256, ".json")
        if self._copied >= {name, *(_raw(it.sha256, ".txt") for it in link.evidence if it.size <= COPIED_BYTES)}:
            return
        audit = self._reading.audit
        if self._reading.withdrawn and self._reading.withdrawn.may_repeat(audit.entries[link.sha256]):
            return
        if (data := audit.file(link.path, link.sha256)) is None:
            raise Unreadable(f"{link.path} changed while it was being read")
        self._copied.add(name)
        yield name, data
        yield name + layout.SIGNATURE, audit.tree.read(link.path + layout.SIGNATURE, limits.SIGNATURE_BYTES)
        for item in link.evidence:
            if (name := _raw(item.sha256, ".txt")) not in self._copied and item.size <= COPIED_BYTES:
                data = audit.file(item.path, item.sha256)
                if data is not None and len(data) <= COPIED_BYTES:
                    self._copied.add(name)
                    yield name, data


def _pages(items: Sized) -> int:
    return max(-(-len(items) // PAGE), 1)


def _is_plain(run: RunView) -> bool:
    """Tell whether a brief page would hide no problem, no second receipt and no later record."""
    if run.kind != "judgment" or run.problems or run.lost_reviews or run.set_aside or len(run.receipts) != 1:
        return False
    return not any(
        it.trials or it.challenges or it.reviews or it.inherited or it.elsewhere for it in findings_of(run.receipts[0])
    )


def _story(events: list[Event]) -> list[Event | int]:
    """Put a count in place of each stretch of reports in the middle of a long story."""
    story: list[Event | int] = []
    for at, event in enumerate(events):
        if event.kind != "reported" or not _REPORTS <= at < len(events) - _REPORTS:
            story.append(event)
        elif isinstance(last := story[-1], int):
            story[-1] = last + 1
        else:
            story.append(1)
    return story


def _raw(sha256: str, suffix: str) -> str:
    """Name a copy by its hash. Evidence is always `.txt`: its own name could have a server send it as HTML."""
    return f"raw/{sha256[:2]}/{sha256}{suffix}"


def _links(run: RunDetail) -> Iterator[Link]:
    yield from run.chain
    for receipt in run.receipts:
        yield from receipt.approvals
        for finding in receipt.findings:
            yield from (review.record for review in finding.reviews)
            yield from (link for trial in (*finding.trials, *finding.challenges) for link in _links(trial))


def _script(name: str, items: Sequence[object]) -> bytes:
    """A page opened from a folder may not fetch, so the data is a script: JSON, deflated, in base64."""
    data = zlib.compress(json.dumps(items, separators=(",", ":"), ensure_ascii=False).encode(), 3)
    return b'ledgerShard("%b", "%b");\n' % (name.encode(), base64.b64encode(data))


def _some_of_each(items: list[Any], most: int = 10) -> list[tuple[list[Any], int]]:
    """Group problems by code: the first of each, and how many more there are."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(item.code, []).append(item)
    return [(group[:most], max(len(group) - most, 0)) for group in groups.values()]
