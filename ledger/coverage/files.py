"""`ledger coverage`: the state of each file of one version of the code."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final, Literal, NamedTuple, get_args

from ledger.cases import scope as scopes
from ledger.cases.casebook import Casebook
from ledger.cases.code_versions import CodeVersion
from ledger.cases.scope import Scope
from ledger.cases.status import within
from ledger.core.errors import UsageError, suggestion
from ledger.core.format import layout, limits
from ledger.core.format.base import Result, sha256
from ledger.core.format.corpus import select
from ledger.core.format.prior import CorpusFile, Settings
from ledger.core.protocols.decoders import KINDS
from ledger.core.verify.problems import Problem
from ledger.coverage.reads import Examination, Reads, examinations
from ledger.store import corpus, files
from ledger.store.checkout import Checkout
from ledger.store.git import Git

State = Literal["examined", "partly", "stale", "unknown", "unexamined", "not_covered"]
STATES: Final = get_args(State)


@dataclass(frozen=True, slots=True)
class FileCoverage(Result):
    """`path` leads from the top of the repository. `runs` are those to which it owes its state, oldest first."""

    path: str
    state: State
    runs: list[str]
    size: int
    project: str | None


@dataclass(frozen=True, slots=True)
class Examiner(Result):
    agent: str
    created: str


@dataclass(frozen=True)
class Coverage(Result):
    """`result` and `problems` are those of `verify`. `runs` says who made each run that `files` name, and when."""

    result: str
    problems: list[Problem]
    of: Literal["models", "scanners"]
    commit: str | None
    counts: dict[str, int]
    files: list[FileCoverage]
    runs: dict[str, Examiner]


class _File(NamedTuple):
    """`ids` are its hashes, with and without credentials. It has none if no agent could be shown it."""

    path: str
    size: int
    ids: set[str]
    read: Callable[[], bytes]


def coverage(
    book: Casebook, scope: Scope, at: str | None = None, paths: Sequence[str] = (), agents: Sequence[str] = ()
) -> Coverage:
    found = _chosen(list(examinations(book)), agents)
    code, _ = scopes.checked_out(book.reading.home) or (None, None)
    commit = code and (code.head if at is None else code.git.resolve(at))
    rows: list[FileCoverage] = []
    projects = scope.at or {"": []}
    for project, nearest in projects.items():
        versions = [it for it in book.versions.values() if it.project == project and not it.prior.sealed]
        if code and commit and (project in scope.ancestries or not versions or _is_here(versions[-1], code)):
            listed = _in_git(code, commit if at else None, versions)
        else:
            listed = _as_frozen(book, nearest)
        reads = Reads(it for it in found if it.version.project == project)
        name = scope.names[project] if project and len(projects) > 1 else None
        wanted = (it for it in listed if not paths or any(within(path, it.path) for path in paths))
        rows += (FileCoverage(it.path, *_state(it, reads), it.size, name) for it in wanted)
    named, verdict = {run for row in rows for run in row.runs}, book.reading.verification
    return Coverage(
        verdict.result,
        verdict.problems,
        "scanners" if agents and ("sarif" in agents or any(it.kind == "sarif" for it in found)) else "models",
        commit or None,
        dict.fromkeys(STATES, 0) | Counter(row.state for row in rows),
        rows,
        {it.run: Examiner(it.name, it.created) for it in found if it.run in named},
    )


def _is_here(version: CodeVersion, code: Checkout) -> bool:
    return version.origin is not None and version.origin == code.origin()


def _chosen(found: list[Examination], agents: Sequence[str]) -> list[Examination]:
    if not agents:
        return [it for it in found if it.kind != "sarif"]
    known = {*KINDS, *(name.lower() for it in found for name in (it.name, it.model or it.name))}
    if unknown := [name for name in agents if name.lower() not in known]:
        message = f'No agent "{unknown[0]}" has examined anything.{suggestion(unknown[0], known)}'
        raise UsageError("agent.unknown_kind", f"{message} Give a kind, a model or a scanner's name.")
    wanted = {name.lower() for name in agents}
    chosen = [it for it in found if wanted & {it.kind, it.name.lower(), (it.model or "").lower()}]
    if len({it.kind == "sarif" for it in chosen}) > 1:
        raise UsageError("usage", "Models and scanners are counted apart. Give --agent for one or the other.")
    return chosen


def _state(file: _File, reads: Reads) -> tuple[State, list[str]]:
    def runs(found: Iterable[Examination]) -> list[str]:
        return list(dict.fromkeys(it.run for it in found))

    now = reads.at(file.path, file.ids)
    if seen := runs(it for it, what in now if what != "unknown"):
        return "examined" if reads.covers(file.path, file.ids, 1, file.read) else "partly", seen
    if not file.ids:
        return "not_covered", []
    if earlier := runs(it for _, it, what in reads.of_file.get(file.path, ()) if what != "unknown"):
        return "stale", earlier
    return "unknown" if now else "unexamined", runs(it for it, _ in now)


def _in_git(code: Checkout, commit: str | None, versions: list[CodeVersion]) -> Iterator[_File]:
    """Without a `commit`, take the files as they lie in the checkout, so that an edit shows before it is committed."""
    top = Path(code.git.text("rev-parse", "--show-toplevel"))
    git, drafts = Git(top), {it.name: it for it in versions}.values()
    entries = git.entries(commit) if commit else {}
    paths = sorted(select(list(entries if commit else git.tracked("--recurse-submodules")), Settings()))
    if not commit:  # a draft may name files that git does not track
        paths = sorted({*paths, *(path for it in drafts for path in it.files if os.path.isfile(top / path))})
    masked = {it.from_top(file.path): file for it in drafts for file in it.manifest.files if file.masked}

    def read(path: str) -> bytes:
        if commit:
            return next(iter(git.blobs([entries[path].id]))) or b""
        return files.read_or_none(top / path, limits.CORPUS_FILE_BYTES) or b""

    regular = [it for it in paths if entries[it].regular] if commit else [it for it in paths if _is_regular(top / it)]
    contents = git.blobs([entries[it].id for it in regular]) if commit else map(read, regular)
    found = {it: _File(it, 0, set(), bytes) for it in paths if commit or os.path.lexists(top / it)}
    for path, data in zip(regular, contents, strict=True):
        data, chosen = data or b"", not drafts or any(it.chooses(path) for it in drafts)
        shown = masked[path].presented(data) if path in masked else None
        presentable = any(path in it.files for it in drafts) or not corpus.objection(path, data, set())
        ids = {sha256(data), sha256(shown or data)} if chosen and presentable else set()
        found[path] = _File(path, len(data), ids, partial(read, path))
    return iter(found.values())


def _is_regular(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size <= limits.CORPUS_FILE_BYTES


def _as_frozen(book: Casebook, nearest: list[CodeVersion]) -> Iterator[_File]:
    found: dict[str, _File] = {}
    for version in reversed(nearest):
        for item in version.manifest.not_covered:
            path = version.from_top(item.path)
            found[path] = _File(path, 0, set(), bytes)
        for file in version.manifest.files:
            path = version.from_top(file.path)
            found[path] = _File(path, file.size, {file.sha256}, partial(stored, book, file))
    return (found[path] for path in sorted(found))


def stored(book: Casebook, file: CorpusFile) -> bytes:
    """A file that the ledger does not hold is taken to have a line for each byte, so that no guess makes it whole."""
    return book.reading.audit.file(layout.corpus_path(file.sha256), file.sha256) or b"\n" * file.size
