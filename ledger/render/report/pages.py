"""The report's files, one at a time. The same ledger and options always give the same bytes."""

import json
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ledger import __version__
from ledger.core.format import layout, limits, sshsig
from ledger.core.format.sources import Unreadable
from ledger.core.verifier.checks import Progress
from ledger.core.verifier.entries import Entry
from ledger.core.verifier.reviews import CAVEAT
from ledger.query import details, rows
from ledger.query.details import Link, RunDetail
from ledger.query.model import PriorView, Reading, RunView
from ledger.query.studies import all_studies, percents
from ledger.render import facts, words
from ledger.render import studies as study_words
from ledger.render.report import changes, timeline
from ledger.render.report.timeline import PAGE, Item
from ledger.render.terminal import verdict
from ledger.render.text import count, inert

File = tuple[str, bytes]

COPIED_BYTES = 1 * limits.MIB

_SHARD = 2000


def build(reading: Reading, title: str | None = None, progress: Progress | None = None) -> Iterator[File]:
    """Yield each file's path in the report, and its bytes."""
    yield ".nojekyll", b""
    yield "raw/.gitattributes", b"* -text -filter -ident -working-tree-encoding\n"
    for name in ("report.css", "report.js"):
        yield f"assets/{name}", (resources.files(__package__) / "assets" / name).read_bytes()
    yield from _Site(reading, title).files(progress)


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
    environment.filters.update(count=count, when=words.when, clip=words.clip, abridged=words.abridged)
    environment.filters.update(short=rows.short, tally=verdict.tally, fingerprint=sshsig.fingerprint)
    environment.filters.update(run_page=timeline.run_page, prior_page=timeline.prior_page, number="{:,}".format)
    environment.globals.update(words=words, facts=facts, blocks=timeline.blocks, caveat=CAVEAT, version=__version__)
    environment.filters.update(percents=percents)
    environment.globals.update(study_words=study_words)
    return environment


def _visible(value: Any) -> Any:
    """Escaping stops markup. This stops the characters that reorder or hide text, in every value of every template."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


class _Site:
    def __init__(self, reading: Reading, title: str | None) -> None:
        self._reading = reading
        self._copied: set[str] = set()
        self._runs = {run.start: run for run in reading.audit.counted_runs()}
        self._outcomes: dict[str, Counter[str]] = {}
        self._labels: Counter[str] = Counter()
        self._trials: Counter[str] = Counter()
        self._environment = _environment()
        self._environment.globals.update(
            title=title or "Evidence ledger",
            found=reading.verification,
            banner=words.banner(reading.verification.result, reading.verification.problems),
            priors=reading.priors,
            copied=self._copied,
            raw=_raw,
            has_run=lambda id: reading.run(id) is not None,
        )

    def _page(self, path: str, template: str, **values: Any) -> File:
        text = self._environment.get_template(template).render(root="../" * path.count("/"), **values)
        return path, text.encode()

    def files(self, progress: Progress | None) -> Iterator[File]:
        priors = self._reading.priors
        entries = self._reading.in_order([*self._runs, *(prior.entry for prior in priors.values())])[::-1]
        pages, shards = max(-(-len(entries) // PAGE), 1), -(-len(entries) // _SHARD)
        chart = timeline.Chart(len(self._runs))
        newest: list[Item] = []
        for shard, begin in enumerate(range(0, len(entries), _SHARD)):
            items: list[Item] = []
            for entry in entries[begin : begin + _SHARD]:
                yield from self._entry(entry, items)
                chart.add(items[-1])
                if progress:
                    progress(begin + len(items), len(entries))
            newest = newest or items[:PAGE]
            yield f"search/{shard}.js", _script(shard, items)
            for at in range(0 if begin else PAGE, len(items), PAGE):
                page = (begin + at) // PAGE + 1
                listed = items[at : at + PAGE]
                yield self._page(f"timeline/{page}.html", "timeline.html", items=listed, page=page, pages=pages)
        audit = self._reading.audit
        sound = self._reading.verification.result != "failed"
        yield self._page(
            "index.html",
            "index.html",
            items=newest,
            page=1,
            pages=pages,
            shards=shards,
            chart=chart,
            outcomes=self._outcomes,
            totals=sum(self._outcomes.values(), Counter[str]()),
            labels=self._labels,
            trials=self._trials,
            studies=all_studies(self._reading),
            pins=dict.fromkeys([*audit.policy.pins, *(self._reading.verification.heads if sound else ())]),
            policy=audit.policy,
            problems=_some_of_each(self._reading.verification.problems),
            notices=_some_of_each(self._reading.verification.notices),
        )

    def _entry(self, entry: Entry, items: list[Item]) -> Iterator[File]:
        """Yield the page of a prior or a run, and add its item to `items`."""
        if entry not in self._runs:
            prior = self._reading.priors[entry.sha256]
            changed = changes.of(prior)
            items.append(timeline.of_prior(prior, changed))
            yield from self._prior(prior, changed)
            return
        run = RunView(self._reading, self._runs[entry])
        items.append(timeline.of_run(run))
        self._labels.update(items[-1].outcomes)
        if run.kind == "judgment":
            self._outcomes.setdefault(run.prior_sha256, Counter())[run.outcome] += 1
        else:
            self._trials[items[-1].label] += 1
        detail = details.detail(run)
        for link in _links(detail):
            yield from self._copy(link)
        yield self._page(timeline.run_page(run.id), "run.html", run=detail)

    def _prior(self, prior: PriorView, changed: list[changes.Changes]) -> Iterator[File]:
        """A prior's runs descend from it, so newest first they have all been counted by now."""
        id = prior.entry.sha256
        yield from self._copy(link := details.link(self._reading, prior.entry))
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
        if (name := _raw(link.sha256, ".json")) in self._copied:
            return
        audit = self._reading.audit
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


def _raw(sha256: str, suffix: str) -> str:
    """Name a copy by its hash. Evidence is always `.txt`: its own name could have a server send it as HTML."""
    return f"raw/{sha256[:2]}/{sha256}{suffix}"


def _links(run: RunDetail) -> Iterator[Link]:
    yield from run.chain
    for receipt in run.receipts:
        yield from receipt.approvals
        for finding in receipt.findings:
            yield from (review.record for review in finding.reviews)
            yield from (link for trial in finding.trials for link in _links(trial))


def _script(number: int, items: list[Item]) -> bytes:
    """A page opened from a folder may not fetch, so the data is a script. Its one string holds only escaped ASCII."""
    data = json.dumps(json.dumps(items, separators=(",", ":"), ensure_ascii=False)).replace("<", "\\u003c")
    return f"ledgerShard({number}, JSON.parse({data}));\n".encode()


def _some_of_each(items: list[Any], most: int = 10) -> list[tuple[list[Any], int]]:
    """Group problems by code: the first of each, and how many more there are."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(item.code, []).append(item)
    return [(group[:most], max(len(group) - most, 0)) for group in groups.values()]
