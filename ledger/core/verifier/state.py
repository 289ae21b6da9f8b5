"""A ledger as verification has found it. The checks fill it in, and views read it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, TypeVar

from ledger.core.format import layout, limits, records, sealing, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.prior import CorpusFile, Manifest
from ledger.core.format.records import Prior, Record
from ledger.core.format.sources import Tree, Unreadable
from ledger.core.verifier.entries import Entry, Run
from ledger.core.verifier.keys import Keys
from ledger.core.verifier.problems import Problem, Problems

if TYPE_CHECKING:
    from ledger.core.verifier.tokens import Roots

R = TypeVar("R", bound=Record)

Requirement = Literal["separate-commit", "timestamp"]


@dataclass(frozen=True)
class Policy:
    """What the reader brings. None of it comes from the repository."""

    pins: tuple[str, ...] = ()
    signers: frozenset[str] | None = None
    reviewers: frozenset[str] = frozenset()
    require: frozenset[Requirement] = frozenset()
    timestamp_roots: "Roots | None" = None
    schemas: bool = False


class Audit:
    """`entries` holds every validly signed record by hash, `runs` every run by id, and `times` the earliest
    verified time by which each record existed."""

    def __init__(self, tree: Tree, policy: Policy) -> None:
        self.tree = tree
        self.policy = policy
        self.problems = Problems()
        self.keys: Keys | None = None
        self.entries: dict[str, Entry] = {}
        self.runs: dict[str, Run] = {}
        self.times: dict[str, str] = {}
        self.frozen = lru_cache(maxsize=16)(self._frozen)
        self._corpus_file = lru_cache(maxsize=32)(lambda id: self.file(layout.corpus_path(id), id))

    def kept(self, model: type[R]) -> Iterator[tuple[Entry, R]]:
        """Yield the counted records of any type but `Start` and `Receipt`."""
        for entry in self.entries.values():
            if isinstance(entry.kept, model) and entry.counted:
                yield entry, entry.kept

    def record(self, entry: Entry, model: type[R]) -> R:
        """Return the whole record: opened if it was revealed, and as published if it is still sealed."""
        record = entry.kept
        if record is None:
            record = records.parse(self._again(entry.path, entry.sha256))
            if entry.seal == "revealed":
                opening = self._again(layout.beside(entry.path, layout.OPENING), str(record.sealed))
                record = sealing.unseal(record, opening)
        if not isinstance(record, model):
            raise TypeError(f"{entry.path} is not a {model.__name__}")
        return record

    def _again(self, path: str, id: str) -> bytes:
        if (data := self.file(path, id)) is None:
            raise Unreadable(f"{path} changed while it was being read")
        return data

    def file(self, path: str, id: str) -> bytes | None:
        """Return the file at `path` if it has this hash."""
        try:
            data = self.tree.read(path, limits.FILE_BYTES)
        except Unreadable:
            return None
        return data if sha256(data) == id else None

    def evidence(self, entry: Entry, record: Record, name: str) -> bytes | None:
        """Return a record's evidence by name, if it is there and intact."""
        item = next((item for item in record.evidence if item.name == name), None)
        return self.file(layout.beside(entry.path, name), item.sha256) if item else None

    def _frozen(self, id: str) -> Frozen | None:
        """Return a prior's content, or None if it is sealed or its manifest is not at hand."""
        entry = self.entries.get(id)
        if entry is None or not isinstance(entry.kept, Prior):
            return None
        data = self.evidence(entry, entry.kept, layout.MANIFEST)
        try:
            return None if data is None else open_prior(entry.kept, data, self._read_corpus)
        except ValueError:
            return None

    def _read_corpus(self, file: CorpusFile) -> bytes:
        if (data := self._corpus_file(file.sha256)) is None:
            raise Unavailable(file.path)
        return data

    def counted_runs(self) -> list[Run]:
        return [run for run in self.runs.values() if run.start.counted]

    def problems_of(self, run: Run) -> list[Problem]:
        """Return the problems of a run's own records and of its prior."""
        entries = [self.entries.get(run.prior), run.start, *(closing.entry for closing in run.receipts)]
        return [problem for entry in entries if entry for problem in self.problems.of(entry)]


def open_prior(prior: Prior, manifest: bytes, read: Callable[[CorpusFile], bytes]) -> Frozen:
    """Raises `ValueError` if the prior is not whole, or the manifest is malformed."""
    if prior.known_conditions is None or prior.settings is None:
        raise ValueError("it has no known conditions or no settings")
    files = Manifest.model_validate(strictjson.loads(manifest))
    frozen = Frozen(prior.known_conditions, prior.settings, files, read, prior.rules, prior.prompt_builder)
    if len(frozen.files) != len(files.files) or len(frozen.condition_ids) != len(frozen.conditions):
        raise ValueError("it lists a path or a condition id twice")
    return frozen
