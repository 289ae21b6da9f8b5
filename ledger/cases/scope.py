"""The code that a view answers for: the checked-out commit, another reference, or each project's main line."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ledger.cases.ancestry import Ancestry
from ledger.cases.code_versions import CodeVersion
from ledger.cases.lineage import Lineage
from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.base import Result
from ledger.store.branch import MARKER
from ledger.store.checkout import Checkout
from ledger.store.git import GitError
from ledger.store.repository import Home


@dataclass(frozen=True)
class Nearest(Result):
    """What a view answers for in one project. `asked` is a commit, or null for the project's main line.

    `prior_sha256`, `ref` and `commit` are those of the nearest frozen version, or null if there is none. `behind`
    counts the commits since then that change its code, if git can tell.
    """

    project: str
    asked: str | None
    prior_sha256: str | None
    ref: str | None
    commit: str | None
    behind: int | None


class Scope(NamedTuple):
    """`at` has the versions of each project, by its id, and `ancestries` what git said of them."""

    at: dict[str, list[CodeVersion]]
    names: dict[str, str]
    ancestries: dict[str, Ancestry]

    def described(self) -> list[Nearest]:
        found = []
        for project, versions in self.at.items():
            git, it = self.ancestries.get(project), versions[0] if versions else None
            nearest = (it.id, it.ref, it.commit, git.behind(it) if git else None) if it else (None, None, None, None)
            found.append(Nearest(self.names[project], git.commit if git else None, *nearest))
        return found


def checked_out(home: Home | None) -> tuple[Checkout, str | None] | None:
    """Return the checkout and its branch, unless that is the ledger's own."""
    with suppress(LedgerError):  # reading needs no git
        code = Checkout.around(home.folder, fetching=False) if home else None
        if home and code and code.head and not (home.root == home.folder and (home.root / MARKER).exists()):
            return code, code.ref()
    return None


def find(home: Home | None, versions: list[CodeVersion], lineage: Lineage, reference: str | None) -> Scope:
    projects: dict[str, list[CodeVersion]] = {}
    for version in versions:
        projects.setdefault(version.project, []).append(version)
    code, ref = checked_out(home) or (None, None)
    commit = code and code.head
    if reference is not None:
        commit, ref = code and code.git.resolve(reference), (code and code.branch_named(reference)) or reference
        if not commit and all(version.ref != ref for version in versions):
            raise UsageError(
                "git.unknown_ref", f"--at {reference}: neither git nor any prior knows it. Fetch it first."
            )
    scope = Scope({}, {}, {})
    for project, own in projects.items():
        scope.names[project] = own[-1].origin or own[-1].name
        git = Ancestry(code.git, commit, ref, own, lineage, reference is None) if code and commit else None
        if git and _knows(git):
            scope.at[project], scope.ancestries[project] = git.nearest, git
        else:  # this is not that project's code, or a shallow clone has none of the scanned commits
            named = [it for it in own if it.ref == ref and ref and (reference or (code and it.origin == code.origin()))]
            scope.at[project] = lineage.newest(named) or lineage.main_line(own)
    return scope


def _knows(git: Ancestry) -> bool:
    with suppress(GitError):  # the verifier reports a damaged history
        return bool(git.known and git.nearest is not None)
    return False
