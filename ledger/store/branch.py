"""A ledger on a branch of its own, used from the code's checkout.

Its files lie in a work tree inside the checkout's git directory. That work tree shares the repository's objects and
references, and is not registered with git, so the branch can still be fetched into, or checked out elsewhere. Files
are written as they are, and no filter, hook or signing program of the repository's is run.
"""

import logging
import os
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from ledger.core.errors import LedgerError, RecordingError, UsageError
from ledger.core.format import layout
from ledger.core.verify.tree import blob_id
from ledger.store import files, history
from ledger.store.commits import Committer
from ledger.store.git import Git, GitError, TreeEntry, encode
from ledger.store.repository import BRANCH, CHECKOUT, Repository

log = logging.getLogger("ledger")

# It holds the branch's name, by which a clone tells the ledger's branch from copies of it.
MARKER = f"{layout.PRIORS}/.branch"

_PATIENCE = 5.0
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"


def folder(code: Repository) -> Path:
    return code.state / BRANCH


def find(top: Path, *, fetching: bool) -> Path | None:
    """Return the up-to-date folder of the ledger that the repository at `top` keeps on a branch, if it has one."""
    try:
        code = Repository.of(top, fetching=fetching)
    except GitError:
        raise
    except LedgerError:
        return None
    if _is_attached(code) and (repo := _placed(code)).head():
        refresh(repo)
        return repo.root
    names = branches(code.git)
    if len(names) > 1:
        raise UsageError(
            "ledger.ambiguous",
            f"There are ledgers on the branches {', '.join(names[:10])}. Pick one with `ledger init --branch NAME`.",
        )
    return attach(code, names[0]).root if names else None


def passed_over(git: Git) -> str | None:
    """Name the branch whose ledger goes unused if there is one among the code."""
    names = branches(git)
    return names[0] if names and git.branch() not in names else None


@cache  # a command may look for its ledger more than once
def warn_if_passed_over(top: Path) -> None:
    """`top` holds a ledger among the code. That one is used, and a pull request may have brought it."""
    with suppress(LedgerError):  # reading needs no git
        if name := passed_over(Git(top)):
            log.warning(
                "This uses the ledger among the code, and not the one on the branch %s. To use that one, remove "
                "priors/ and receipts/ from the code.",
                name,
            )


def branches(git: Git) -> list[str]:
    """List the branches, here and at `origin`, that hold a ledger apart."""
    references = git.text("for-each-ref", "--format=%(refname)", _LOCAL, _REMOTE).splitlines()
    asked = encode("".join(f"{reference}:{layout.PRIORS}\n" for reference in references))
    # The folder is asked for, since a partial clone lacks the file. Most branches share a few versions of it.
    answers = git.attempt("cat-file", "--batch-check=%(objecttype) %(objectname)", data=asked)[1].splitlines()
    marker_in = cache(partial(_marker_id, git))
    found = set()
    for reference, answer in zip(references, answers, strict=False):
        name = reference.removeprefix(_LOCAL).removeprefix(_REMOTE)
        kind, _, tree = answer.decode(errors="replace").partition(" ")
        if kind == "tree" and marker_in(tree) == blob_id(marker(name), "sha256" if len(tree) == 64 else "sha1"):
            found.add(name)
    return sorted(found)


def _marker_id(git: Git, priors: str) -> str:
    return git.attempt("rev-parse", "--verify", "--quiet", f"{priors}:{Path(MARKER).name}")[1].decode().strip()


def marker(name: str) -> bytes:
    return encode(f"{name}\n")


def exists(code: Repository, name: str) -> bool:
    return any(code.git.resolve(space + name) for space in (_LOCAL, _REMOTE))


def attach(code: Repository, name: str) -> Repository:
    """Make the branch's work tree, or turn it to this branch. The branch need not exist yet."""
    own = folder(code) / ".git"
    common = code.git.common_dir()
    _require_no_links(code)
    with files.disk_errors(), files.locked(code.state / "branch.lock"):
        files.replace(own / "commondir", _way_to_common(code))
        if reftable := (common / "reftable").is_dir():
            (own / "reftable").mkdir(exist_ok=True)
        if not (own / "HEAD").exists():  # git knows its own folder by this file
            files.replace(own / "HEAD", b"ref: refs/heads/" + (b".invalid\n" if reftable else marker(name)))
        Repository.of(own.parent).git.run("symbolic-ref", "HEAD", _LOCAL + name)
        repo = _placed(code)
    refresh(repo)
    return repo


def _way_to_common(code: Repository) -> bytes:
    return os.fsencode(os.path.relpath(code.git.common_dir(), folder(code) / ".git")) + b"\n"


def _is_attached(code: Repository) -> bool:
    """A work tree from an archive could name any repository of the reader's as its own."""
    own = folder(code) / ".git"
    return (own / CHECKOUT).exists() and files.read_or_none(own / "commondir") == _way_to_common(code)


def _require_no_links(code: Repository) -> None:
    """A `.git` from an archive could send a write to any of the reader's files, and git follows a link to a reflog."""
    own, common = folder(code) / ".git", code.git.common_dir()
    if os.path.realpath(own) != str(own):
        raise UsageError("file.link", f"{own} leads through a link. Remove the link.")
    written = [own, common / "logs", common / "refs", common / "reftable"]
    inside = [*(path for top in written for path in top.rglob("*")), *common.glob("objects/*")]
    for path in (code.state / "branch.lock", common / "objects", *written, *inside):
        if path.is_symlink():
            raise UsageError("file.link", f"{path} is a link, and the ledger's branch is written there. Use a clone.")


def _placed(code: Repository) -> Repository:
    """The way back to the code is noted anew, since a linked work tree can be moved."""
    note, way = folder(code) / ".git" / CHECKOUT, os.fsencode(os.path.relpath(code.top, folder(code)))
    if files.read_or_none(note) != way:
        _require_no_links(code)
        with files.disk_errors():
            files.replace(note, way)
    return Repository.of(folder(code), fetching=code.git.fetching)


def refresh(repo: Repository) -> None:
    """Take in what `git fetch` has brought from `origin`, and make the files those of the branch."""
    name = repo.git.text("symbolic-ref", "HEAD").removeprefix(_LOCAL)
    head, theirs = repo.head(), repo.git.resolve(_REMOTE + name)
    if head == repo.checked_out and not _brings_news(repo, head, theirs):
        return
    _require_no_links(repo.code)
    if not repo.git.fetching:  # it may be a stranger's
        for commit in filter(None, {head, theirs}):
            history.require_room(repo.git, commit)
    with files.disk_errors():
        deadline = time.monotonic() + _PATIENCE
        while (handle := files.acquire_lock(repo.state / "lock", wait=repo.checked_out is None)) is None:
            if time.monotonic() > deadline:
                message = f"A recorder is at work, so the newest commits of the branch {name} could not be taken in."
                if not repo.git.fetching:
                    raise RecordingError("git.busy", f"{message} Try again.")
                log.warning(message)  # records can be added to any state of the ledger
                return
            time.sleep(0.05)
        try:
            while theirs and _brings_news(repo, head := repo.head(), theirs):
                words = ("-m", f"ledger: Take in origin/{name}", "HEAD", _merge(repo, head, theirs), head or "")
                status, _, err = repo.git.attempt("update-ref", *words, config=["core.filesRefLockTimeout=1000"])
                if not status:
                    break
                if repo.head() == head:  # otherwise another work tree was first
                    raise GitError("update-ref", f"What origin/{name} has could not be taken in: {err}")
            if head := repo.head():
                _check_out(repo, head)
        finally:
            os.close(handle)


def _brings_news(repo: Repository, head: str | None, theirs: str | None) -> bool:
    return theirs not in (None, head) and (head is None or not repo.git.is_ancestor(str(theirs), head))


def _merge(repo: Repository, ours: str | None, theirs: str) -> str:
    """Records never conflict. A draft that both sides changed stays as it is here."""
    if ours is None or repo.git.is_ancestor(ours, theirs):
        return theirs
    committer = Committer(repo)
    edits = committer.lacking(ours, theirs)
    base = repo.git.merge_base(ours, theirs)
    before, here, there = (repo.committed(commit, layout.PRIORS) for commit in (base, ours, theirs))
    for path in filter(layout.is_draft, before.keys() | there.keys()):
        if here.get(path) == before.get(path):
            edits[path] = there.get(path)
    return committer.merge(ours, theirs, edits, "Merge the ledger's records from origin")


def _check_out(repo: Repository, commit: str) -> None:
    known = repo.checked_out and repo.git.resolve(repo.checked_out)
    old, new = _entries(repo, known), _entries(repo, commit)
    changed = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    changed = [path for path in changed if not _is_edited(repo, path, old.get(path))]
    for path in changed:
        if (path not in new or new[path].link) and _is_inside(repo, path):
            (repo.root / path).unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs((repo.root / path).parent)
    wanted = [path for path in changed if path in new and _is_inside(repo, path)]
    for path, data in zip(wanted, repo.git.blobs([new[path].id for path in wanted]), strict=True):
        if new[path].link:  # `verify` must find one, and it must lead nowhere
            (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
            (repo.root / path).symlink_to(os.devnull)
        else:
            files.replace(repo.root / path, data or b"", scratch=repo.git_dir)
    repo.git.run("read-tree", commit)
    repo.note_checked_out(commit)


def _entries(repo: Repository, commit: str | None) -> dict[str, TreeEntry]:
    return {path: it for path, it in repo.git.entries(commit, *layout.FOLDERS).items() if it.regular or it.link}


def _is_edited(repo: Repository, path: str, before: TreeEntry | None) -> bool:
    data = files.read_or_none(repo.root / path) if layout.is_draft(path) else None
    return data is not None and (before is None or blob_id(data, repo.algorithm) != before.id)


def _is_inside(repo: Repository, path: str) -> bool:
    """Tell whether a path has no ".." in it, and leads through no link."""
    above, _, name = f"{repo.root}/{path}".rpartition("/")
    return name not in (".", "..") and os.path.realpath(above) == above
