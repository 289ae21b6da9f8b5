"""What cases are derived from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, Protocol, get_args

from ledger.cases.quotes import Quote, Tokens
from ledger.core.format.base import sha256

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

    `parents` are the newest versions of the same project that the ledger held then, pull requests aside.
    """

    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def parents(self) -> tuple["Version", ...]: ...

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


class Occurrence(NamedTuple):
    """An admitted finding. `quote` is None if it is sealed or its file is not at hand, and `path` too if it is sealed.

    `order` is its place in the ledger. `cites` is the case that the finding's known condition was learnt from. `code`
    stands for the quoted text where there is no `quote`.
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


@dataclass(frozen=True)
class Correction:
    """A triage's word that two findings, by id, are one case, or that `one` is to be taken out of `other`'s."""

    kind: Literal["same_as", "split"]
    one: str
    other: str


@dataclass(frozen=True)
class CaseDecision:
    """A triage, a counting review or a retest, about the case of the finding `subject` as it was in `versions`.

    `replaces` are the records of the decisions that its signer had before them.
    """

    record: str
    kind: Literal["triage", "review", "retest"]
    subject: str
    versions: tuple[str, ...]
    status: Status
    order: int
    replaces: tuple[str, ...] = ()
