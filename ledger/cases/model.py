"""What cases are derived from."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, Protocol, get_args

from ledger.cases.quotes import Quote, Tokens
from ledger.core.format.base import sha256
from ledger.core.protocols.rules.shape import SEVERITIES

Status = Literal["open", "accepted", "dismissed", "wont_fix", "fixed", "gone"]
STATUSES: Final = get_args(Status)
# An accepted case is one that somebody found to be real, so it still needs attention.
UNRESOLVED: Final = ("open", "accepted")

# Returns a file's text by its hash, if the ledger holds it.
Read = Callable[[str], Tokens | None]
# The diff of each pair of texts, by their hashes. Matching adds to it, and a caller may keep it to save time.
Diffs = dict[str, list[list[int]]]


def case_id(receipt: str, finding: str) -> str:
    """Every finding has an id, and a case goes by that of its first. So an id resolves however cases are joined."""
    return f"C-{sha256(f'{receipt}:{finding}'.encode())[:10]}"


class Version(Protocol):
    """The code that one prior froze. Its paths lead from the top of the repository.

    `parents` are the nearest earlier versions that its code descends from, and `descendants` those that were frozen
    earlier although they descend from it.
    """

    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def parents(self) -> tuple["Version", ...]: ...

    @property
    def descendants(self) -> tuple["Version", ...]: ...

    @property
    def main_line(self) -> bool: ...

    @property
    def project(self) -> str: ...

    @property
    def pull_request(self) -> bool: ...

    @property
    def files(self) -> Mapping[str, str]:
        """The hash of each file, by path."""

    def same_code(self, other: "Version") -> bool:
        """Two priors may freeze the same code, as when only the known conditions have changed."""

    def covers(self, path: str) -> bool:
        """Tell whether `files` would hold this path if there were such a file."""

    def gained_lines(self, path: str) -> Mapping[str, int]:
        """Say how many more of each line, stripped, a pull request's file has than its base's, where they differ."""

    def scanned(self, path: str | None, like: "Version") -> bool:
        """Tell whether a scanner was given this place, of which it had reported something in the version `like`."""


class Occurrence(NamedTuple):
    """An admitted finding. `quote` is None if it is sealed, has none, or its file is not at hand.

    `order` is its place in the ledger. `cites` is the case that it names, and `told` are all that its prompt told of.
    `code` stands for the quoted text where there is no `quote`. A scanner's has a `tool`, and a `key` if it has no
    quote.
    """

    id: str
    order: int
    run: str
    receipt: str
    finding: str
    version: str
    path: str | None
    quote: Quote | None
    rule: str | None = None
    cites: str | None = None
    code: str | None = None
    name: str | None = None
    severity: str | None = None
    tool: str | None = None
    key: str | None = None
    told: Collection[str] = ()

    @property
    def sealed(self) -> bool:
        return self.path is None and self.tool is None


class Scan(NamedTuple):
    """A scanner's completed run. `mode` is its subcommand, and `targets` the paths that its command was limited to."""

    receipt: str
    order: int
    version: str
    tool: str
    mode: str | None = None
    targets: tuple[str, ...] = ()
    failed_on: frozenset[str] = frozenset()
    command: tuple[str, ...] = ()


def rank(severity: str | None) -> int:
    """A missing severity counts as the highest."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else len(SEVERITIES)


def rank_of_level(level: str | None) -> int:
    """A scanner's level is no stated severity. But a gate needs a threshold, and has nothing else to go by."""
    return rank({"error": "high", "warning": "medium", "note": "low", "none": "low"}.get(level or ""))


@dataclass(frozen=True)
class Correction:
    """A triage's word that two findings, by id, are one case, or that `one` is to be taken out of `other`'s."""

    kind: Literal["same_as", "split"]
    one: str
    other: str


@dataclass(frozen=True)
class CaseDecision:
    """A triage, a counting review or a retest, about the case of the finding `subject` as it was in `versions`.

    `replaces` are the records of the decisions that its signer had before them. `claims` are findings that stand
    for those that were decided. Without any, it decided all that were made before it. A fix that is `ahead` was made
    after `versions`, in the quoted file.
    """

    record: str
    kind: Literal["triage", "review", "retest"]
    subject: str
    versions: tuple[str, ...]
    status: Status
    order: int
    replaces: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    ahead: bool = False


class RuleDecision(NamedTuple):
    """A standing triage of every case of a rule, in the files that `path` matches."""

    record: str
    rule: str
    path: str | None
    status: Status
    order: int
