"""Pushing the ledger's commits, and no others, to a remote. Nothing is forced, and the local branch never moves."""

import logging
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ledger.core.errors import RecordingError
from ledger.core.format import layout
from ledger.options import Remote
from ledger.store import files
from ledger.store.commits import Committer, Edits
from ledger.store.git import FETCH, GitError
from ledger.store.repository import Repository
from ledger.store.secrets.names import URL_CREDENTIALS
from ledger.wording import count

# A lost race means that another writer got through. Of 8 writers, one loses 40 in a row often enough to be seen.
_ATTEMPTS = 200
_TIMEOUT = 120.0
_LEAVING = "Publishing the records alone, and leaving {} of your own unpushed"

log = logging.getLogger("ledger")


@dataclass
class _Step:
    """A commit that the remote lacks, with the new blob id of every path that it adds, changes or deletes."""

    parents: int
    paths: dict[str, str]


def publish(repo: Repository, remote: Remote, commit: str | None = None, *, quiet: bool = False) -> str:
    """Make the remote's branch hold every record of `commit`, or of HEAD, and return the branch's commit.

    `quiet` leaves out the notice that the user's own commits stay behind.
    """
    with _failing(remote), files.disk_errors(), files.locked(repo.state / "publish.lock"):
        head = commit or repo.head()
        if head is None:
            deleted = "the ledger's branch was deleted. `ledger recover` brings it back."
            raise RecordingError("publish.failed", deleted if repo.checkout else "the repository has no commit.")
        return _Publisher(repo, pinned(repo, remote), head, quiet).run()


def pinned(repo: Repository, remote: Remote) -> Remote:
    """Name the branch now, so that a receipt follows its start whatever is checked out by then."""
    if remote.branch or (branch := repo.git.branch()) is None:
        return remote
    ref = f"refs/heads/{branch}"
    upstream = repo.git.text("for-each-ref", "--format=%(upstream:remotename) %(upstream:remoteref)", ref).split()
    if len(upstream) == 2 and upstream[0] == remote.name:
        ref = upstream[1]
    return replace(remote, branch=ref.removeprefix("refs/heads/"))


@contextmanager
def _failing(remote: Remote) -> Iterator[None]:
    try:
        yield
    except RecordingError as error:
        raise RecordingError("publish.failed", _shown(f"Cannot publish to {remote.name}: {error.message}")) from None


def _shown(text: str) -> str:
    return re.sub(URL_CREDENTIALS, "://", text)


class _Publisher:
    def __init__(self, repo: Repository, remote: Remote, head: str, quiet: bool) -> None:
        # A remote's address may be a path from the code's checkout.
        self.repo, self.git, self.remote, self.head = repo, repo.code.git, remote, head
        self.committer = Committer(repo)
        self.said: set[str] = {_LEAVING} if quiet else set()

    def run(self) -> str:
        ref = self._ref()
        refusals = 0
        began = time.monotonic()
        tip = self._fetch(ref)
        for attempt in range(_ATTEMPTS):
            commit = self._prepare(tip)
            if commit == tip:
                return commit
            options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
            push = ("push", *options, "--", self.remote.name, f"{commit}:{ref}")
            status, _, err = self.git.attempt(*push, network=True, timeout=_TIMEOUT)
            if not status:
                return commit
            # Waiting in proportion to a try's length thins out the race on a slow network or a busy machine.
            time.sleep(random.uniform(0, min(10.0, (time.monotonic() - began) * 2 ** min(attempt, 4))))
            began = time.monotonic()
            before, tip = tip, self._fetch(ref)
            # If nobody else got in first, or is getting in, then the remote itself said no.
            refusals = refusals + 1 if tip == before else 0
            if refusals >= (8 if "cannot lock ref" in err else 2):
                break
        raise GitError("push", err)

    def _ref(self) -> str:
        if not self.remote.branch:
            raise RecordingError("publish.failed", "HEAD is detached. Name the remote's branch with --publish-branch.")
        ref = f"refs/heads/{self.remote.branch}"
        if self.git.attempt("check-ref-format", ref)[0]:
            raise RecordingError("publish.failed", f"{self.remote.branch} is not a branch name.")
        return ref

    def _fetch(self, ref: str) -> str | None:
        """Return the remote's commit at `ref`, with its objects at hand."""
        listing = self.git.text("ls-remote", "--", self.remote.name, ref, network=True, timeout=_TIMEOUT)
        tip = next((line.split()[0] for line in listing.splitlines() if line.split()[1] == ref), None)
        if tip and not self.git.resolve(tip):
            self.git.run("fetch", *FETCH, "--", self.remote.name, ref, network=True, timeout=_TIMEOUT)
        return tip

    def _prepare(self, tip: str | None) -> str:
        """Return what to push: HEAD, if it adds only our commits to theirs, or else our records on top of theirs."""
        head = self.head
        base = tip or self._fork_point(head)
        ahead = self._ahead(base)
        # All that is on a ledger's own branch is the ledger's.
        foreign = [commit for commit in ahead if not (self.repo.checkout or self._is_ours(commit))]
        forward = base is None or self.git.is_ancestor(base, head)
        if forward and (not foreign or self.remote.everything):
            self._tell(foreign, "Also pushing {} of your own")
            return head
        if base is None:
            raise RecordingError(
                "publish.failed",
                f"it has none of this branch, so {count(len(foreign), 'commit')} of your own would go along. "
                "Push the branch once yourself, or pass --publish-all.",
            )
        self._tell(foreign, _LEAVING)
        return self._replay(base, head, ahead)

    def _fork_point(self, head: str) -> str | None:
        """For a branch that is new to the remote: the newest ancestor of HEAD that one of its branches holds."""
        listing = self.git.text("ls-remote", "--heads", "--", self.remote.name, network=True, timeout=_TIMEOUT)
        names = "".join(line.split()[0] + "\n" for line in listing.splitlines())
        known = self.git.text("cat-file", "--batch-check", data=names.encode()).splitlines()
        tips = [line.split()[0] for line in known if " commit " in line][:500]
        if default := self._fetch("HEAD"):
            tips.append(default)
        if not tips and "\trefs/heads/" in listing and (other := self._fetch(listing.split()[1])):
            tips = [other]
        return self.git.merge_base(head, *tips) if tips else None

    def _ahead(self, base: str | None) -> list[_Step]:
        ids = self.git.run("rev-list", "--topo-order", "--reverse", self.head, *([f"^{base}"] if base else []), "--")
        compare = ("diff-tree", "--stdin", "-r", "--root", "--always", "--parents", "--no-renames", "-z")
        words = iter(self.git.text(*compare, "--ignore-submodules=none", data=ids).split("\0")[:-1])
        steps: list[_Step] = []
        for word in words:
            if word.startswith(":"):
                steps[-1].paths[next(words)] = word.split(" ")[3]
            else:
                steps.append(_Step(word.count(" "), {}))
        return steps

    def _is_ours(self, commit: _Step) -> bool:
        paths = commit.paths
        if commit.parents > 1 or not any(path.endswith(layout.SIGNATURE) for path in paths):
            return False
        folders = tuple(f"{folder}/" for folder in self.repo.folders)
        first = any(path.endswith("/genesis.json") for path in paths)  # it brings the example draft
        own = {path.removeprefix(self.repo.prefix): id for path, id in paths.items()}
        drafts = {id for path, id in own.items() if layout.is_draft(path)}
        # A freeze brings its draft, whose bytes the prior publishes anyway.
        frozen = {id for path, id in own.items() if path.endswith(f"/{layout.DRAFT}") and not layout.is_draft(path)}
        return (first or drafts <= frozen) and all(path.startswith(folders) for path in paths)

    def _replay(self, base: str, head: str, ahead: list[_Step]) -> str:
        """Commit what the remote lacks in the steps in which it was committed here, so that git's order survives."""
        lacking = self.committer.lacking(base, head)
        steps: list[Edits] = []
        for commit in ahead:
            paths = (path.removeprefix(self.repo.prefix) for path in commit.paths)
            steps.append({path: lacking.pop(path) for path in paths if path in lacking})
        for edits in filter(None, [lacking, *steps]):
            first = next((path for path in edits if layout.is_record(path)), next(iter(edits)))
            base = str(self.committer.commit(base, edits, f"Publish {first}"))
        return base

    def _tell(self, foreign: list[_Step], text: str) -> None:
        if foreign and text not in self.said:
            log.warning("%s: %s.", _shown(self.remote.name), text.format(count(len(foreign), "commit")))
            self.said.add(text)
