"""A ledger's folder, and the git repository around it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout
from ledger.store import files
from ledger.store.git import Git, decode

# In the git directory of a ledger that has a branch of its own: the way to a checkout of the code.
CHECKOUT = "evidence-ledger/checkout"
# In the private folder that all of the code's work trees share: that ledger's work tree.
BRANCH = "branch"

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def existing_folder(path: str | os.PathLike[str]) -> Path:
    if not os.path.isdir(path):
        raise UsageError("folder.missing", f"{os.fspath(path)} is not a folder. Check the path.")
    return Path(path).resolve()


def is_link_to_branch(path: Path) -> bool:
    return os.path.islink(path) and Path(os.readlink(path)).match(f"evidence-ledger/{BRANCH}/{path.name}")


def holds_ledger(folder: Path) -> bool:
    if any(is_link_to_branch(folder / name) for name in layout.FOLDERS):
        return False
    return os.path.lexists(folder / layout.KEYS) or all(os.path.lexists(folder / name) for name in layout.FOLDERS)


def checkout_of(root: Path) -> Path | None:
    """Anywhere else, such a note came with a stranger's `.git`, and would put another ledger in place of this one."""
    way = files.read_or_none(root / ".git" / CHECKOUT) if root.match(f"evidence-ledger/{BRANCH}") else None
    return None if way is None else Path(os.path.realpath(root / os.fsdecode(way.replace(b"\0", b""))))


def first_record(ledger: str) -> str:
    """Return the path of a ledger's first record. The first 12 digits of its id are enough."""
    return f"{layout.KEYS}/{ledger[:12]}/genesis.json"


def no_ledger(folder: Path) -> UsageError:
    if (folder / "HEAD").is_file() and (folder / "objects").is_dir():
        return UsageError("ledger.not_found", f"{folder} is a bare repository. Clone it, or give {folder.as_uri()}.")
    return UsageError(
        "ledger.not_found",
        f"There is no ledger in {folder} or above it. Make one with `ledger init`, or name its folder with -C. "
        "If it lies on a branch of its own, fetch that branch.",
    )


class Home(NamedTuple):
    """A ledger's files lie in `root`, and its user works in `folder`. They differ if it has a branch of its own."""

    root: Path
    folder: Path

    def repository(self, *, fetching: bool = False) -> "Repository":
        repo = Repository.of(self.root, fetching=fetching)
        return (
            repo if self.root == self.folder else replace(repo, checkout=Repository.of(self.folder, fetching=fetching))
        )

    def shown(self, path: Path) -> Path:
        """Spell a path below `root` as the user knows it: through the links in their checkout."""
        linked = self.folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return linked if os.path.realpath(linked) == os.path.realpath(path) else path


@dataclass(frozen=True)
class Repository:
    """A ledger's folder in a git work tree. `git` runs at the top; `prefix` leads from there: "" or "a/b/".

    A ledger on a branch of its own has a work tree of its own, and `checkout` is then the code's.
    """

    root: Path
    top: Path
    prefix: str
    git_dir: Path
    algorithm: str
    shallow: bool
    git: Git
    checkout: "Repository | None" = None

    @classmethod
    def of(cls, root: Path, *, fetching: bool = False) -> "Repository":
        """`fetching` is for recording in the user's own clone. A stranger's must not start what it names."""
        questions = "--is-inside-work-tree --is-shallow-repository --show-object-format --absolute-git-dir"
        status, out, err = Git(root).attempt("rev-parse", *questions.split(), "--show-toplevel", "--show-prefix")
        answers = decode(out).split("\n")
        if status or len(answers) != 7 or answers[0] != "true":
            raise UsageError(
                "git.no_repository",
                f"{root} is not in a git work tree. Run `git init` there, or use a clone. {err}".strip(),
            )
        _, shallow, algorithm, git_dir, top, prefix, _ = answers
        git = Git(Path(top), fetching=fetching)
        return cls(root, Path(top), prefix, Path(git_dir), algorithm, shallow == "true", git)

    @property
    def code(self) -> "Repository":
        """The folder that a draft's `corpus` starts from."""
        return self.checkout or self

    @property
    def home(self) -> Home:
        return Home(self.root, self.code.root)

    @property
    def common_dir(self) -> Path:
        """The git directory that all work trees of the repository share."""
        way = files.read_or_none(self.git_dir / "commondir")
        return Path(os.path.realpath(self.git_dir / os.fsdecode(way.rstrip(b"\r\n")))) if way else self.git_dir

    @property
    def state(self) -> Path:
        """This work tree's private folder: the lock, what is in flight, and caches."""
        return self.git_dir / "evidence-ledger"

    @property
    def checked_out(self) -> str | None:
        """For a ledger on a branch of its own: the commit whose files its work tree was last given."""
        return (files.read_or_none(self.state / "checked-out") or b"").decode(errors="replace") or None

    def note_checked_out(self, commit: str) -> None:
        files.replace(self.state / "checked-out", commit.encode())

    @property
    def folders(self) -> list[str]:
        return [self.prefix + folder for folder in layout.FOLDERS]

    def head(self) -> str | None:
        return self.git.resolve("HEAD")

    def detached(self) -> bool:
        if self._reftable:
            return self.git.branch() is None
        return not (files.read_or_none(self.git_dir / "HEAD") or b"ref:").startswith(b"ref:")

    @property
    def _reftable(self) -> bool:
        """Then references are not files, and only git can tell of them."""
        return (self.git_dir / "reftable").is_dir()

    def at(self, prefix: str) -> "Repository":
        """Return another folder of the same work tree."""
        return replace(self, root=self.top / prefix, prefix=prefix)

    def locate(self, ledger: str, paths: Iterable[str]) -> "Repository | None":
        """Tell where a ledger lies among the paths of a commit or of the index. This folder comes first."""
        first = first_record(ledger)
        found = [path.removesuffix(first) for path in paths if f"/{path}".endswith(f"/{first}")]
        return self if self.prefix in found else self.at(found[0]) if found else None

    def committed(self, commit: str | None, *paths: str) -> dict[str, str]:
        """Map the ledger's files in `commit`, at or below `paths`, to their blob ids."""
        found = self.git.files(commit, *(self.prefix + path for path in paths or layout.FOLDERS))
        return {path.removeprefix(self.prefix): id for path, id in found.items()}

    def differences(self, old: str, new: str) -> list[tuple[str, str, str]]:
        """`Git.differences` for the ledger's own files."""
        found = [
            (s, path.removeprefix(self.prefix), id) for s, path, id in self.git.differences(old, new, *self.folders)
        ]
        return [item for item in found if not layout.is_draft(item[1])]

    def require_idle(self, error: type[LedgerError]) -> None:
        """Refuse during a merge, a rebase or the like. That is a wrong call only if nothing is in flight yet."""
        for marker, operation in _OPERATIONS.items():
            in_table = marker in ("CHERRY_PICK_HEAD", "REVERT_HEAD") and self._reftable
            if self.git.resolve(marker) if in_table else (self.git_dir / marker).exists():
                raise error("git.busy", f"A git {operation} is under way. Finish it or abort it first.")
