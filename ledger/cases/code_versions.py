"""Priors as versions of the code: which belong to one project, which follows which, and what each covers."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

from ledger.core.errors import UsageError
from ledger.core.format.corpus import select
from ledger.core.format.prior import Manifest
from ledger.core.verify import links
from ledger.core.verify.entries import Entry
from ledger.store.reading import PriorView, Reading

_HELD = 16  # versions whose list of files is in memory
_REMOVED = re.compile(r"^rename from (.+)$|^diff --git a/(.+) b/\2\ndeleted file ", re.MULTILINE)
_CHANGED = re.compile(r"^diff --git .+$", re.MULTILINE)
_PRESENT = re.compile(r"^(?:\+\+\+ b/|rename to )([^\t\n]+)", re.MULTILINE)


class CodeVersion:
    """One prior's code, with paths from the top of its repository. A sealed prior has no files, and covers none."""

    def __init__(self, prior: PriorView, folder: str, files: Callable[["CodeVersion"], Mapping[str, str]]) -> None:
        self.prior = prior
        self.id: str = prior.entry.sha256
        self.name: str = prior.name
        self.folder = folder
        self.pull_request: bool = prior.record.base is not None
        self.project: str = self.id
        self.parents: tuple[CodeVersion, ...] = ()
        self.descendants: tuple[CodeVersion, ...] = ()
        self.pushes: tuple[CodeVersion, ...] = ()
        source = prior.source
        self.commit, self.ref = prior.code_commit, source.ref if source else None
        self.clean: bool = bool(source and not source.differs)
        self.knows_ancestors: bool = bool(source and source.ancestors is not None)
        self.main_line: bool = source.main_line if source and self.knows_ancestors else not self.pull_request
        self._settings = None if prior.sealed else prior.record.settings
        self._files = files
        self._same: dict[str, bool] = {}

    @property
    def files(self) -> Mapping[str, str]:
        return self._files(self)

    @property
    def manifest(self) -> Manifest:
        return frozen.manifest if (frozen := self.prior.frozen) else Manifest(files=[])

    def from_top(self, path: str) -> str:
        return self.folder + path

    def in_corpus(self, path: str) -> str | None:
        return path.removeprefix(self.folder) if path.startswith(self.folder) else None

    def covers(self, path: str) -> bool:
        inside = self.in_corpus(path)
        if inside is None and self._moved_from is not None and path.startswith(self._moved_from):
            inside = path.removeprefix(self._moved_from)
        return inside is not None and self._selects(inside)

    def chooses(self, path: str) -> bool:
        """Tell whether its draft takes in this path, whatever the file holds."""
        return bool((inside := self.in_corpus(path)) and self._chooses(inside))

    @cached_property
    def _selects(self) -> Callable[[str], bool]:
        settings, manifest, source = self._settings, self.manifest, self.prior.record.source_manifest
        if self.partial:
            # What an earlier push changed and this one does not, is again as the base has it.
            undone = {file.path for push in self._superseded() for file in push.manifest.files}
            return (undone | {renamed or deleted for renamed, deleted in _REMOVED.findall(manifest.diff)}).__contains__
        if settings is None or not manifest.files or (source and source.checked):
            return lambda path: False
        unseen = {item.path for item in manifest.not_covered}
        folders = tuple(f"{item.path}/" for item in manifest.not_covered if item.reason in ("repository", "link"))

        return lambda path: path not in unseen and not path.startswith(folders) and self._chooses(path)

    def _superseded(self) -> Iterator["CodeVersion"]:
        """A push that only removed code was shown all that was left, which it answers for while the removal stands."""
        earlier, changed = list(self.pushes), set(_CHANGED.findall(self.manifest.diff))
        for push in earlier:
            earlier += [it for it in push.pushes if it not in earlier]
            diff = push.manifest.diff
            if {file.path for file in push.manifest.files if file.size}.isdisjoint(_PRESENT.findall(diff)):
                yield from [push] * (push.partial and changed.isdisjoint(_CHANGED.findall(diff)))
            elif push in self.pushes:
                yield push

    @cached_property
    def partial(self) -> bool:
        """It holds only the files that a pull request changed."""
        return self.pull_request and bool(self.manifest.diff)

    def gained_lines(self, path: str) -> Mapping[str, int]:
        return self._gained.get(self.in_corpus(path) or "", {})

    @cached_property
    def _gained(self) -> dict[str, dict[str, int]]:
        found = {}
        for section in _CHANGED.split(self.manifest.diff) if self.pull_request else ():
            header, _, hunks = section.partition("\n@@")
            counts = Counter[str]()
            for line in hunks.split("\n"):
                counts[line[1:].strip()] += (line[:1] == "+") - (line[:1] == "-")
            for path in _PRESENT.findall(header):
                found[path] = {line: count for line, count in counts.items() if line and count}
        return found

    @cached_property
    def _chooses(self) -> Callable[[str], bool]:
        @cache
        def chooses(path: str) -> bool:
            try:
                return self._settings is not None and bool(select([path], self._settings))
            except UsageError:  # a pattern that no recorder would have frozen
                return False

        return chooses

    @cached_property
    def _unscanned(self) -> tuple[str, ...]:
        kept_out = ("untracked", "sparse", "repository", "link", "special", "too_large", "name")
        return tuple(f"{it.path.rstrip('/')}/" for it in self.manifest.not_covered if it.reason in kept_out)

    def _given(self, path: str) -> bool:
        inside = self.in_corpus(path)
        if self.partial or self.prior.record.format < 3:  # a scanner got only what a model would
            return path in self.files or self.covers(path)
        return self.covers(path) or bool(
            inside and self._chooses(inside) and not f"{inside}/".startswith(self._unscanned)
        )

    def scanned(self, path: str | None, like: object) -> bool:
        assert isinstance(like, CodeVersion)
        return self._given(path) if path and like._given(path) else self._scope == like._scope and not self.partial

    def depends_on(self, path: str) -> bool:
        """Tell whether a change to this file would make another version."""
        inside, inner = self.in_corpus(path), self.manifest.layout.corpus if self.manifest.layout else ""
        top = self.folder.removesuffix(f"{inner}/") if inner else self.folder
        return bool(inside and self._chooses(inside)) or path.removeprefix(top) in self._support

    @cached_property
    def _support(self) -> set[str]:
        return {file.path for file in self.manifest.support}

    @cached_property
    def _moved_from(self) -> str | None:
        """The folder that the corpus had until now, if it was moved, as by `git mv src lib`."""
        for parent in self.parents:
            apart = not (parent.folder.startswith(self.folder) or self.folder.startswith(parent.folder))
            if apart and parent.id in self.prior.record.predecessors and _alike(parent, self):
                return parent.folder
        return None

    def same_code(self, other: object) -> bool:
        assert isinstance(other, CodeVersion)
        if other.id not in self._same:
            self._same[other.id] = other is self or (other.project == self.project and self._same_code(other))
        return self._same[other.id]

    def _same_code(self, other: "CodeVersion") -> bool:
        ours, theirs = self.prior.record, other.prior.record
        if self.prior.sealed or other.prior.sealed:
            return False
        if ours.corpus_sha256 == theirs.corpus_sha256 and self.folder == other.folder:
            return True
        if self._scope == other._scope and not (self.partial or other.partial) and self._has_files_of(other):
            return True
        commits = {it.commit if it.clean else None for it in (self, other)}
        if len(commits) == 1 and None not in commits:
            return True
        # Priors that select different files have the same code if no version from the one to the other differs.
        if self.pull_request or other.pull_request or self._scope == other._scope or self.knows_ancestors:
            return False
        return self._leads_to(other) or other._leads_to(self)

    def _has_files_of(self, other: "CodeVersion") -> bool:
        """Manifests also differ by what they leave out, and by their version."""
        return self.commit == other.commit and self.files == other.files and self._support_hashes(other)

    def _support_hashes(self, other: "CodeVersion") -> bool:
        theirs = {file.path: file.sha256 for file in other.manifest.support}
        return all(theirs.get(file.path, file.sha256) == file.sha256 for file in self.manifest.support)

    @property
    def _scope(self) -> object:
        return self._settings and (self.folder, self._settings.include, self._settings.exclude)

    def _leads_to(self, earlier: "CodeVersion") -> bool:
        todo, seen = list(self.parents), set()
        while todo:
            if (version := todo.pop()) not in seen and self._holds(version) and version._holds(self):
                if version is earlier:
                    return True
                todo += version.parents
            seen.add(version)
        return False

    def _holds(self, other: "CodeVersion") -> bool:
        files = self.files
        return all(files[path] == id if path in files else not self.covers(path) for path, id in other.files.items())

    @cached_property
    def origin(self) -> str | None:
        return source.origin if (source := self.prior.source) else None

    @cached_property
    def top(self) -> str | None:
        """The way from the ledger's folder to the top of the code's repository, if the prior gives it."""
        if self._settings is None or self._settings.corpus is None:
            return None
        return posixpath.normpath(self._settings.corpus + "/.." * self.folder.count("/"))


class _Files:
    """Each version's files. Parsing every manifest would take long, so the index holds what changed in each."""

    def __init__(self) -> None:
        self._held: dict[CodeVersion, dict[str, str]] = {}
        self._steps: dict[CodeVersion, tuple[CodeVersion, Mapping[str, str | None]]] = {}

    def remember(self, reading: Reading, versions: list[CodeVersion]) -> None:
        sound = {it.id: it for it in versions if not (it.prior.sealed or reading.audit.problems.of(it.prior.entry))}
        pairs = {
            f"{old.id}:{old.folder}:{new.id}:{new.folder}": (old, new)
            for new in sound.values()
            for old in filter(None, map(sound.get, new.prior.record.predecessors[:1]))
        }
        changes = reading.cached("changed_files", pairs, lambda key: self._difference(*pairs[key]))
        self._steps = {new: (old, changes[key]) for key, (old, new) in pairs.items()}

    def _difference(self, old: CodeVersion, new: CodeVersion) -> dict[str, str | None]:
        before, after = self.of(old), self.of(new)
        return dict.fromkeys(before.keys() - after.keys()) | dict(after.items() - before.items())

    def of(self, version: CodeVersion) -> Mapping[str, str]:
        if version not in self._held:
            start, steps = version, []
            while start not in self._held and start in self._steps:
                start, step = self._steps[start]
                steps.append(step)
            files = dict(self._held.get(start) or ((start.from_top(it.path), it.sha256) for it in start.manifest.files))
            for step in reversed(steps):
                for path, id in step.items():
                    files.pop(path, None)
                    files.update({path: id} if id else {})
            if len(self._held) >= _HELD:
                del self._held[next(iter(self._held))]
            self._held[version] = files
        return self._held[version]


def arrange(reading: Reading, ordered: Iterable[Entry]) -> list[CodeVersion]:
    """Return the versions, parents first. `ordered` are the ledger's records, parents first."""
    files = _Files()
    folders = _folders(reading.priors.values())
    versions: list[CodeVersion] = []
    # Sets of versions, as bits: those that a record knew of, those before a version, and those of a main line.
    known: dict[str, int] = {}
    before: list[int] = []
    main_lines: dict[str, int] = {}
    latest: dict[tuple[str, str | None, str | None], CodeVersion] = {}
    by_id: dict[str, CodeVersion] = {}
    at_commit: dict[tuple[str, str | None], CodeVersion] = {}
    for entry in ordered:
        mask = links.merge(0, [known.get(id, 0) for id in entry.parents])
        if prior := reading.priors.get(entry.sha256):
            version, bit = CodeVersion(prior, folders[entry.sha256], files.of), 1 << len(versions)
            related = (it.project for it in reversed(latest.values()) if _related(it, version))
            version.project = next(related, version.id)
            latest.pop(key := (prior.name, version.origin, version.top), None)
            latest[key] = version
            rest, parents = mask & main_lines.get(version.project, 0), []
            while rest:
                parents.append(versions[newest := rest.bit_length() - 1])
                rest &= ~before[newest] & ~(1 << newest)
            # A pull request also has what its base had, even if the main line has lost that since.
            base = at_commit.get((version.project, prior.record.base))
            version.parents = tuple(reversed([*parents, *([base] if base and base not in parents else [])]))
            if (source := prior.source) and source.ancestors is not None:
                ancestors, version.descendants, version.pushes = (
                    tuple(by_id[id] for id in ids if id in by_id)
                    for ids in (source.ancestors, source.descendants, source.pushes)
                )
                # A prior that was sealed at the time could not be named: its commit was hidden.
                earlier = (by_id[id] for id in prior.record.predecessors if id in by_id)
                hidden = (it for it in earlier if it.prior.entry.seal == "revealed" and it.ref == version.ref)
                version.parents = tuple(dict.fromkeys((*ancestors, *version.pushes, *hidden)))
                version.project = next((it.project for it in (*version.parents, *version.descendants)), version.project)
            by_id[version.id] = version
            if not version.pull_request:
                main_lines[version.project] = main_lines.get(version.project, 0) | bit
                if (source := prior.record.source) and source.commit and not source.differs:
                    at_commit[version.project, source.commit] = version
            versions.append(version)
            before.append(mask)
            mask |= bit
        known[entry.sha256] = mask
    files.remember(reading, versions)
    return versions


def _folders(priors: Iterable[PriorView]) -> dict[str, str]:
    """Return each corpus's folder: "" or "a/b/". Without a source, another prior of the same corpus may tell it."""
    corpora = {it: it.record.settings.corpus if it.record.settings and not it.sealed else None for it in priors}
    told = {corpus: it.record.source.folder for it, corpus in corpora.items() if it.record.source and corpus}
    found = {}
    for prior, corpus in corpora.items():
        source = prior.source
        folder = source.folder if source else posixpath.normpath(told.get(corpus or "") or corpus or ".")
        found[prior.entry.sha256] = "" if folder.split("/")[0] in ("", ".", "..") else f"{folder}/"
    return found


def _related(old: CodeVersion, new: CodeVersion) -> bool:
    """Tell whether two priors froze one project: by its origin, else by where it lies, else by the prior's name."""
    named, placed = old.prior.name == new.prior.name, old.top is not None and old.top == new.top
    if old.prior.sealed or new.prior.sealed:
        return named and old.prior.sealed and new.prior.sealed
    if old.origin and new.origin:  # a fork, or a repository that was renamed, has another
        return old.origin == new.origin or ((named or placed) and (_alike(old, new) or (placed and new.pull_request)))
    return placed or (named and ((old.top is None and new.top is None) or _alike(old, new)))


def _alike(one: CodeVersion, other: CodeVersion) -> bool:
    """Tell whether at least half of the smaller corpus is in the other, unchanged."""
    ours, theirs = ({(file.path, file.sha256) for file in it.manifest.files if file.size} for it in (one, other))
    return 2 * len(ours & theirs) >= max(min(len(ours), len(theirs)), 1)
