"""What each run examined, from its evidence alone. A failed run examines nothing, whatever its agent says."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ledger.cases.casebook import Casebook
from ledger.cases.code_versions import CodeVersion
from ledger.core.format.prior import Frozen
from ledger.core.format.records import Receipt, Start
from ledger.core.format.runtime import Lines
from ledger.core.protocols.parts import count_lines
from ledger.core.protocols.versions import DECODERS
from ledger.store.reading import RunView

Extent = Literal["examined", "partly", "unknown"]


class Seen(NamedTuple):
    """What one run got to see. `files` are the hashes of all that it was about, and it may have read the `unknown`."""

    files: Mapping[str, str]
    whole: Sequence[str]
    lines: Sequence[Lines] = ()
    unknown: Sequence[str] = ()


class Examination(NamedTuple):
    """One run's. Its paths lead from the top of the repository."""

    run: str
    created: str
    version: CodeVersion
    kind: str
    name: str
    model: str | None
    seen: Seen


def examinations(book: Casebook, wanted: Callable[[RunView], bool] = lambda run: True) -> Iterator[Examination]:
    """Yield them oldest first."""
    for run in book.reading.runs():
        if run.outcome in ("admitted", "no_findings") and run.prior_sha256 in book.versions and wanted(run):
            yield from of_run(book, run)


def of_run(book: Casebook, run: RunView) -> Iterator[Examination]:
    if run.outcome not in ("admitted", "no_findings") or (receipt := run.receipts[0]).basis != "recomputed":
        return
    version, plan = book.versions[run.prior_sha256], run.start.agent
    about = run.id, run.entry.created, version, plan.kind if plan else "command"
    if plan and plan.kind == "sarif":
        for scan in (it for it in book.scans if it.receipt == receipt.entry.sha256):
            given = [path for path in version.files if book.derived.examined(scan, path, version)]
            yield Examination(*about, scan.tool, None, Seen(version.files, given))
    elif frozen := receipt.frozen:
        seen = seen_by(run.start, receipt.record, frozen, version.files, version.folder)
        yield Examination(*about, run.agent, plan.spec.model if plan else run.model, seen)


def seen_by(start: Start, receipt: Receipt, frozen: Frozen, files: Mapping[str, str], folder: str) -> Seen:
    """`frozen` is the whole prior, and `folder` leads from the top of the repository to its corpus."""
    plan, runtime = start.agent, receipt.runtime
    part = frozen.manifest.parts[start.part - 1] if start.part else None
    shown = frozen.files_of(part) if part else [] if frozen.lists_only else frozen.manifest.files
    prompted = [folder + file.path for file in shown]
    lines = [*receipt.served, *(runtime.reads if runtime else ())]
    unknown: list[str] = []
    if receipt.prompt_unread or any(gap.code == "whole_prompt" for gap in receipt.not_established):
        unknown, prompted = prompted, []
    elif part and part.lines:
        lines, prompted = [part.lines, *lines], []
    # A run on a part was not asked about the rest, which must go on showing as not yet examined.
    traced = plan and plan.kind in ("claude", "gemini") and DECODERS[plan.decoder].lists_reads
    if frozen.lists_only and not (part or receipt.served or (traced and runtime and not runtime.unseen_reads)):
        unknown = list(files)
    return Seen(files, prompted, [it.model_copy(update={"path": folder + it.path}) for it in lines], unknown)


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
            files = it.seen.files
            seen: list[tuple[str, Lines | Extent]] = [(lines.path, lines) for lines in it.seen.lines]
            seen += [(path, "examined") for path in it.seen.whole]
            seen += [(path, "unknown") for path in it.seen.unknown]
            for path, what in seen:
                if path in files:
                    self.of_file.setdefault(path, []).append((files[path], it, what))

    def at(self, path: str, ids: Collection[str]) -> list[tuple[Examination, Lines | Extent]]:
        return [(it, what) for id, it, what in self.of_file.get(path, ()) if id in ids]

    def covers(self, path: str, ids: Collection[str], first: int, last: int | Callable[[], bytes]) -> bool:
        found = [what for _, what in self.at(path, ids)]
        return "examined" in found or holds((it for it in found if isinstance(it, Lines)), first, last)
