"""Pushing the ledger's commits, and no others, to a remote. Nothing is forced, and the local branch never moves."""

import logging
import random
import time
from dataclasses import dataclass

from ledger.format import layout
from ledger.format.errors import RecordingError
from ledger.format.sources import Commit
from ledger.store import history, locks
from ledger.store.commits import Committer, Edits
from ledger.store.git import GitError
from ledger.store.place import Place

_ATTEMPTS = 40
_TIMEOUT = 120.0

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Remote:
    """Where to publish. `branch` defaults to the current branch's upstream, or its name.

    With `everything`, the user's own unpushed commits may go along.
    """

    name: str
    branch: str | None = None
    everything: bool = False


def publish(place: Place, remote: Remote) -> str:
    """Make the remote's branch hold every committed record, and return its commit."""
    try:
        with locks.exclusive(place.state / "publish.lock"):
            return _Publisher(place, remote).run()
    except RecordingError as error:
        raise RecordingError("publish.failed", f"Cannot publish to {remote.name}: {error.message}") from None


class _Publisher:
    def __init__(self, place: Place, remote: Remote) -> None:
        self.place, self.git, self.remote = place, place.git, remote
        self.committer = Committer(place)
        self.told = False

    def run(self) -> str:
        ref = self._ref()
        refusals = 0
        tip = self._fetch(ref)
        for attempt in range(_ATTEMPTS):
            commit = self._prepare(tip)
            if commit == tip:
                return commit
            push = ("push", "--quiet", "--no-follow-tags", "--", self.remote.name, f"{commit}:{ref}")
            status, _, err = self.git.attempt(*push, network=True, timeout=_TIMEOUT)
            if not status:
                return commit
            time.sleep(random.uniform(0, min(2.0, 0.1 * (attempt + 1))))
            before, tip = tip, self._fetch(ref)
            refusals += tip == before  # nobody else got in first, so the remote itself said no
            if refusals == 3:
                break
        raise GitError("push", err)

    def _ref(self) -> str:
        if self.remote.branch:
            ref = f"refs/heads/{self.remote.branch}"
            if self.git.attempt("check-ref-format", ref)[0]:
                raise RecordingError("publish.failed", f"{self.remote.branch} is not a branch name.")
            return ref
        status, out, _ = self.git.attempt("symbolic-ref", "--quiet", "HEAD")
        if status:
            raise RecordingError("publish.failed", "HEAD is detached. Name the remote's branch with --publish-branch.")
        ref = out.decode().strip()
        upstream = self.git.text("for-each-ref", "--format=%(upstream:remotename) %(upstream:remoteref)", ref).split()
        return upstream[1] if len(upstream) == 2 and upstream[0] == self.remote.name else ref

    def _fetch(self, ref: str) -> str | None:
        """Return the remote's commit at `ref`, with its objects at hand."""
        listing = self.git.text("ls-remote", "--", self.remote.name, ref, network=True, timeout=_TIMEOUT)
        tip = next((line.split()[0] for line in listing.splitlines() if line.split()[1] == ref), None)
        if tip and not self.git.resolve(tip):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
            self.git.run("fetch", *options, "--", self.remote.name, ref, network=True, timeout=_TIMEOUT)
        return tip

    def _prepare(self, tip: str | None) -> str:
        """Return what to push: HEAD, if it adds only our commits to theirs, or else our records on top of theirs."""
        head = self.place.head()
        if head is None:
            raise RecordingError("publish.failed", "the repository has no commit.")
        base = tip or self._fork_point(head)
        ahead = list(history.commits(self.git, head, *([f"^{base}"] if base else [])))
        foreign = [commit for commit in ahead if not self._is_ours(commit)]
        forward = base is None or not self.git.attempt("merge-base", "--is-ancestor", base, head)[0]
        if forward and (not foreign or self.remote.everything):
            self._tell(foreign, "Also pushing {} of your own")
            return head
        if base is None:
            raise RecordingError(
                "publish.failed",
                f"it has none of this branch, so {len(foreign)} commit(s) of your own would go along. "
                "Push the branch once yourself, or pass --publish-all.",
            )
        self._tell(foreign, "Publishing the records alone, and leaving {} of your own unpushed")
        return self._replay(base, head, ahead)

    def _fork_point(self, head: str) -> str | None:
        """For a branch that is new to the remote: the newest ancestor of HEAD that one of its branches holds."""
        listing = self.git.text("ls-remote", "--heads", "--", self.remote.name, network=True, timeout=_TIMEOUT)
        names = "".join(line.split()[0] + "\n" for line in listing.splitlines())
        known = self.git.text("cat-file", "--batch-check", data=names.encode()).splitlines()
        tips = [line.split()[0] for line in known if " commit " in line][:500]
        if not tips and "\trefs/heads/" in listing and (other := self._fetch(listing.split()[1])):
            tips = [other]
        return (self.git.attempt("merge-base", head, *tips)[1].decode().strip() or None) if tips else None

    def _is_ours(self, commit: Commit) -> bool:
        if len(commit.parents) > 1 or not any(path.endswith(layout.SIGNATURE) for path, _ in commit.files):
            return False
        changed = [path for _, path, _ in self.git.differences(commit.parents[0], commit.id)] if commit.parents else []
        folders = tuple(f"{folder}/" for folder in self.place.folders)
        paths = {*changed, *(path for path, _ in commit.files)}
        first = any(path.endswith("/genesis.json") for path in paths)  # it brings the example draft
        drafts = not first and any(layout.is_draft(path.removeprefix(self.place.prefix)) for path in paths)
        return not drafts and all(path.startswith(folders) for path in paths)

    def _replay(self, base: str, head: str, ahead: list[Commit]) -> str:
        """Commit what the remote lacks in the steps in which it was committed here, so that git's order survives."""
        lacking = self.committer.lacking(base, head)
        steps: list[Edits] = []
        for commit in ahead:
            paths = (path.removeprefix(self.place.prefix) for path, _ in commit.files)
            steps.append({path: lacking.pop(path) for path in paths if path in lacking})
        for edits in filter(None, [lacking, *steps]):
            first = next((path for path in edits if layout.is_record(path)), next(iter(edits)))
            base = str(self.committer.commit(base, edits, f"Publish {first}"))
        return base

    def _tell(self, foreign: list[Commit], text: str) -> None:
        if foreign and not self.told:
            log.warning("%s: %s.", self.remote.name, text.format(f"{len(foreign)} commit(s)"))
            self.told = True
