"""What each run examined, from its evidence alone. A failed run examines nothing, whatever its agent says."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ledger.cases.casebook import Casebook
from ledger.cases.code_versions import CodeVersion
from ledger.core.format.runtime import Lines
from ledger.core.protocols.parts import count_lines
from ledger.core.protocols.versions import DECODERS
from ledger.store.reading import ReceiptView, RunView

Extent = Literal["examined", "partly", "unknown"]


class Examination(NamedTuple):
    """One run's. Its paths lead from the top of the repository. It may have read the rest if that is `unknown`."""

    run: str
    created: str
    version: CodeVersion
    kind: str
    name: str
    command: list[str]
    model: str | None
    whole: Sequence[str]
    lines: Sequence[Lines]
    unknown: Sequence[str]


def examinations(book: Casebook, wanted: Callable[[RunView], bool] = lambda run: True) -> Iterator[Examination]:
    """Yield them oldest first."""
    for run in book.reading.runs():
        if run.outcome in ("admitted", "no_findings") and run.prior_sha256 in book.versions and wanted(run):
            yield from of_run(book, run)


def of_run(book: Casebook, run: RunView) -> Iterator[Examination]:
    if run.outcome not in ("admitted", "no_findings") or (receipt := run.receipts[0]).basis != "recomputed":
        return
    version, plan = book.versions[run.prior_sha256], run.start.agent
    kind, command = (plan.kind, [] if plan.standard_command else plan.command) if plan else ("command", [])
    about = run.id, run.entry.created, version, kind
    if kind == "sarif":
        for scan in (it for it in book.scans if it.receipt == receipt.entry.sha256):
            given = [path for path in version.files if book.derived.examined(scan, path, version)]
            yield Examination(*about, scan.tool, command, None, given, [], [])
        return
    yield Examination(
        *about, run.agent, command, plan.spec.model if plan else run.model, *_of_model(run, receipt, version)
    )


def _of_model(run: RunView, receipt: ReceiptView, version: CodeVersion) -> tuple[list[str], list[Lines], list[str]]:
    record, frozen, plan = receipt.record, receipt.frozen, run.start.agent
    assert frozen is not None
    part = frozen.manifest.parts[run.start.part - 1] if run.start.part else None
    shown = frozen.files_of(part) if part else [] if frozen.lists_only else frozen.manifest.files
    prompted = [version.from_top(file.path) for file in shown]
    lines = [*record.served, *(record.runtime.reads if record.runtime else ())]
    unknown: list[str] = []
    if record.prompt_unread or any(gap.code == "whole_prompt" for gap in record.not_established):
        unknown, prompted = prompted, []
    elif part and part.lines:
        lines, prompted = [part.lines, *lines], []
    traced = plan and plan.kind in ("claude", "gemini") and DECODERS[plan.decoder].lists_reads
    if frozen.lists_only and not (record.served or (traced and record.runtime and not record.runtime.unseen_reads)):
        unknown = list(version.files)
    return prompted, [it.model_copy(update={"path": version.from_top(it.path)}) for it in lines], unknown


def holds(read: Iterable[Lines], first: int, last: int | Callable[[], bytes]) -> bool:
    """Tell whether these reads leave out no line from `first` to `last`, or to the end of a file's bytes."""
    whole = [it for it in read if not it.shortened]
    if any(it.first == 1 and it.last >= it.total for it in whole):
        return True
    for it in sorted(whole, key=lambda it: it.first):
        first = max(first, it.last + 1) if it.first <= first else first
    return bool(whole) and first > (last if isinstance(last, int) else count_lines(last()))


class Reads:
    """The reads of some runs, by each file's path and hash."""

    def __init__(self, found: Iterable[Examination]) -> None:
        self.of_file: dict[str, list[tuple[str, Examination, Lines | Extent]]] = {}
        for it in found:
            files = it.version.files
            seen: list[tuple[str, Lines | Extent]] = [(lines.path, lines) for lines in it.lines]
            seen += [(path, "examined") for path in it.whole]
            seen += [(path, "unknown") for path in it.unknown]
            for path, what in seen:
                if path in files:
                    self.of_file.setdefault(path, []).append((files[path], it, what))

    def at(self, path: str, ids: Collection[str]) -> list[tuple[Examination, Lines | Extent]]:
        return [(it, what) for id, it, what in self.of_file.get(path, ()) if id in ids]

    def covers(self, path: str, ids: Collection[str], first: int, last: int | Callable[[], bytes]) -> bool:
        found = [what for _, what in self.at(path, ids)]
        return "examined" in found or holds((it for it in found if isinstance(it, Lines)), first, last)
