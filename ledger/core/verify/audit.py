"""A ledger as verification has found it. Checks and views read it, and nothing changes it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeVar

from ledger.core.format import layout
from ledger.core.format.base import Record
from ledger.core.format.prior import Frozen
from ledger.core.format.records import Receipt, Start
from ledger.core.protocols.conclusion import with_results
from ledger.core.verify.entries import Entry, Keys, Order, RunEntry
from ledger.core.verify.prior import Priors
from ledger.core.verify.problems import Found, Problem, Problems
from ledger.core.verify.record import read_again, read_bound
from ledger.core.verify.tree import Tree

if TYPE_CHECKING:
    from ledger.core.format.sigsum import LogPolicy
    from ledger.core.verify.timestamps import Roots

R = TypeVar("R", bound=Record)

_HELD = 8  # receipts of scanners, whose findings take long to derive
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
    log_policy: "LogPolicy | None" = None


@dataclass(frozen=True)
class Audit:
    """`entries` holds every validly signed record by hash, and `runs` every run by id. `others` are the entries that
    are neither starts nor receipts. `order` gives git's order of each run, where it is known, and `times` the
    earliest verified time by which each record existed."""

    tree: Tree
    policy: Policy
    keys: Keys | None
    priors: Priors
    entries: Mapping[str, Entry]
    others: list[Entry]
    runs: Mapping[str, RunEntry]
    problems: Problems
    order: Mapping[str, Order] = field(default_factory=dict)
    times: dict[str, str] = field(default_factory=dict)
    _derived: dict[str, Receipt] = field(default_factory=dict)

    def with_problems(self, found: Iterable[Found]) -> "Audit":
        return replace(self, problems=Problems([*self.problems.found, *found]))

    def with_recomputed(self, receipts: Collection[str]) -> "Audit":
        """Mark the receipts, given by hash, that a check over the whole ledger has derived again."""
        if not receipts:
            return self
        return replace(self, runs={id: marked(run, receipts) for id, run in self.runs.items()})

    def kept(self, model: type[R]) -> Iterator[tuple[Entry, R]]:
        """Yield the counted records of any type but `Start` and `Receipt`."""
        for entry in self.others:
            if isinstance(entry.kept, model) and entry.counted:
                yield entry, entry.kept

    def record(self, entry: Entry, model: type[R]) -> R:
        """Return the whole record: opened if it was revealed, and as published if it is still sealed."""
        record = self._derived.get(entry.sha256) or entry.kept or read_again(self.tree, entry)
        if isinstance(record, Receipt) and record.results and not record.findings:
            record = self._with_results(entry, record)
        if not isinstance(record, model):
            raise TypeError(f"{entry.path} is not a {model.__name__}")
        return record

    def _with_results(self, entry: Entry, receipt: Receipt) -> Receipt:
        run = self.runs.get(receipt.run)
        plan = self.record(run.start, Start).agent if run else None
        log = self.evidence(entry, receipt, layout.TRACE)
        if len(self._derived) >= _HELD:
            del self._derived[next(iter(self._derived))]
        self._derived[entry.sha256] = with_results(receipt, plan, self.frozen(receipt.prior_sha256), log)
        return self._derived[entry.sha256]

    def file(self, path: str, id: str) -> bytes | None:
        """Return the file at `path` if it has this hash."""
        data = read_bound(self.tree, path, id)
        return data if isinstance(data, bytes) else None

    def evidence(self, entry: Entry, record: Record, name: str) -> bytes | None:
        """Return a record's evidence by name, if it is there and intact."""
        item = next((item for item in record.evidence if item.name == name), None)
        return self.file(layout.beside(entry.path, name), item.sha256) if item else None

    def frozen(self, id: str) -> Frozen | None:
        """Return a prior's content, or None if it is sealed or its manifest is not at hand."""
        return self.priors.frozen(id)

    def counted_runs(self) -> list[RunEntry]:
        return [run for run in self.runs.values() if run.start.counted]

    def problems_of(self, run: RunEntry) -> list[Problem]:
        """Return the problems of a run's own records and of its prior."""
        entries = [self.entries.get(run.prior), run.start, *(closing.entry for closing in run.receipts)]
        return [problem for entry in entries if entry for problem in self.problems.of(entry)]


def marked(run: RunEntry, recomputed: Collection[str]) -> RunEntry:
    closings = (it._replace(recomputed=True) if it.entry.sha256 in recomputed else it for it in run.receipts)
    return run._replace(receipts=tuple(closings))
