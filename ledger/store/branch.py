"""A ledger on a branch of its own, used from the code's checkout.

Its files lie in one work tree inside the repository's git directory, which every checkout shares and reaches through
the links `priors` and `receipts`. So neither `git clean` nor removing a checkout loses anything, and no branch of the
code can change a draft. That work tree shares the repository's objects and references, and is not registered with git,
so the branch can still be fetched into, or checked out elsewhere. Files are written as they are, and no filter, hook or
signing program of the repository's is run. A record leaves the disk only if the branch's history still holds it.
"""

import logging
import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ledger.core.errors import LedgerError, RecordingError, UsageError
from ledger.core.format import layout
from ledger.core.verify.tree import blob_id
from ledger.store import files, history
from ledger.store.commits import Committer
from ledger.store.git import Git, GitError, TreeEntry, encode
from ledger.store.repository import BRANCH, CHECKOUT, Home, Repository, checkout_of, is_link_to_branch

log = logging.getLogger("ledger")

# It holds the branch's name, by which a clone tells the ledger's branch from copies of it.
MARKER = f"{layout.PRIORS}/.branch"

DEFAULT = "ledger"
_PATIENCE = 5.0
# Only the links are ignored, and no folder of the project's own that has such a name.
_IGNORED = b"# evidence-ledger's links\n/priors\n!/priors/\n/receipts\n!/receipts/\n"
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"


def folder(code: Repository) -> Path:
    return code.common_dir / "evidence-ledger" / BRANCH


def find(top: Path, *, fetching: bool, links: bool = True) -> Home | None:
    """Bring up to date the ledger that the repository at `top` keeps on a branch, if it has one."""
    try:
        code = Repository.of(top, fetching=fetching)
    except GitError:
        raise
    except LedgerError:
        return None
    repo = _placed(code) if _is_attached(code) else None
    if repo is None or not repo.head():
        names, last = branches(code.git), repo and repo.checked_out
        if repo and last:  # its branch was deleted or renamed
            names = [it for it in names if it != name_of(repo) and code.git.is_ancestor(last, _LOCAL + it)]
        if len(names) > 1:
            message = f"There are ledgers on the branches {', '.join(names[:10])}."
            raise UsageError("ledger.ambiguous", f"{message} Pick one with `ledger init --branch NAME`.")
        if names:
            repo = attach(code, names[0])
        elif not (repo and last):
            return None
    refresh(repo)
    if links:
        link(repo)
    return repo.home


def name_of(repo: Repository) -> str:
    return repo.git.text("symbolic-ref", "HEAD").removeprefix(_LOCAL)


def link(repo: Repository) -> None:
    """Show the ledger's folders in the checkout, unless the code has its own of those names."""
    code = repo.code
    with suppress(OSError):  # a checkout may be read-only, and Windows may allow no links
        for name in layout.FOLDERS:
            path, target = code.top / name, repo.root / name
            if is_link_to_branch(path) and os.path.realpath(path) == str(target):
                continue
            if os.path.lexists(path) and not _give_way(path, repo):
                continue
            _require_no_links(code)
            exclude = code.common_dir / "info" / "exclude"
            if _IGNORED not in (patterns := files.read_or_none(exclude) or b""):
                files.replace(exclude, patterns + b"\n" + _IGNORED)
            path.symlink_to(os.path.relpath(target, code.top), target_is_directory=True)


def _give_way(path: Path, repo: Repository) -> bool:
    """Remove a link that leads astray, or move into the ledger the drafts that were written while there was none."""
    if repo.code.git.text("ls-files", "--", f":(icase){path.name}", env={"GIT_LITERAL_PATHSPECS": "0"}):
        return False
    if is_link_to_branch(path):
        path.unlink()
        return True
    if path.name != layout.PRIORS or path.is_symlink() or not path.is_dir():
        return False
    drafts = list(path.iterdir())
    if not all(it.suffix in (".toml", ".json") and it.is_file() and not it.is_symlink() for it in drafts):
        return False
    for draft in drafts:
        files.keep_displaced(repo.state, target := repo.root / path.name / draft.name, draft.read_bytes())
        files.replace(target, draft.read_bytes(), sync=True)
        draft.unlink()
    path.rmdir()
    return True


def passed_over(git: Git) -> str | None:
    """Name the branch whose ledger goes unused if there is one among the code."""
    names = branches(git)
    return names[0] if names and git.branch() not in names else None


def instead_of(top: Path, *, fetching: bool) -> Home | None:
    """`top` holds a ledger among the code, which a pull request may have brought. Only its successor comes first."""
    with suppress(LedgerError):  # reading needs no git
        if name := passed_over(Git(top)):
            code = Repository.of(top)
            firsts = [path.relative_to(top) for path in top.glob(f"{layout.KEYS}/*/genesis.json")]
            if _is_attached(code) and firsts and all((folder(code) / path).exists() for path in firsts):
                return find(top, fetching=fetching, links=False)
            _warn(
                f"This uses the ledger among the code, and not the one on the branch {name}. To use that one, remove "
                "priors/ and receipts/ from the code."
            )
    return None


@cache  # a command may look for its ledger more than once
def _warn(message: str) -> None:
    log.warning("%s", message)


def branches(git: Git) -> list[str]:
    """List the branches, here and at `origin`, that hold a ledger of their own."""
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
    _require_no_links(code)
    left = _placed(code).head() if _is_attached(code) else None
    with files.disk_errors(), files.locked(own.parents[1] / "branch.lock"):
        files.replace(own / "commondir", _way_to_common(code))
        if reftable := (code.common_dir / "reftable").is_dir():
            (own / "reftable").mkdir(exist_ok=True)
        if not (own / "HEAD").exists():  # git knows its own folder by this file
            files.replace(own / "HEAD", b"ref: refs/heads/" + (b".invalid\n" if reftable else marker(name)))
        Repository.of(own.parent).git.run("symbolic-ref", "HEAD", _LOCAL + name)
        repo = _placed(code)
    refresh(repo, left)
    return repo


def _way_to_common(code: Repository) -> bytes:
    return os.fsencode(os.path.relpath(code.common_dir, folder(code) / ".git")) + b"\n"


def _is_attached(code: Repository) -> bool:
    """A work tree from an archive could name any repository of the reader's as its own."""
    own = folder(code) / ".git"
    return (own / CHECKOUT).exists() and files.read_or_none(own / "commondir") == _way_to_common(code)


def _require_no_links(code: Repository) -> None:
    """A `.git` from an archive could send a write to any of the reader's files, and git follows a link to a reflog."""
    own, common = folder(code) / ".git", code.common_dir
    if os.path.realpath(own) != str(own):
        raise UsageError("file.link", f"{own} leads through a link. Remove the link.")
    written = [own, common / "logs", common / "refs", common / "reftable"]
    inside = [*(path for top in written for path in top.rglob("*")), *common.glob("objects/*")]
    for path in (own.parents[1] / "branch.lock", common / "objects", common / "info", *written, *inside):
        if path.is_symlink():
            raise UsageError("file.link", f"{path} is a link, and the ledger's branch is written there. Use a clone.")


def _placed(code: Repository) -> Repository:
    """A command that starts inside the ledger's work tree needs a way to some checkout of the code."""
    if not os.path.lexists((checkout_of(folder(code)) or folder(code) / "none") / ".git"):
        _require_no_links(code)
        with files.disk_errors():
            files.replace(folder(code) / ".git" / CHECKOUT, os.fsencode(os.path.relpath(code.top, folder(code))))
    return replace(Repository.of(folder(code), fetching=code.git.fetching), checkout=code)


def restore(repo: Repository) -> str | None:
    """Bring back a branch that was deleted, and return its name. If git has pruned its commits, the files are left."""
    if repo.head() or not repo.checked_out:
        return None
    if commit := repo.git.resolve(repo.checked_out):
        repo.git.run("update-ref", "-m", "ledger: Bring the branch back", "HEAD", commit, "")
    else:
        # A draft that no open prior has published may be that of a sealed one.
        paths = files.DiskTree(repo.root).files
        frozen = {(repo.root / path).read_bytes() for path in paths if path.endswith(f"/{layout.DRAFT}")}
        ours = [
            MARKER,
            *(path for path in paths if layout.is_draft(path) and (repo.root / path).read_bytes() in frozen),
        ]
        ids = repo.git.text("hash-object", "-w", "--no-filters", "--", *ours).split()
        commit = str(Committer(repo).commit(None, dict(zip(ours, ids, strict=True)), "Bring the branch back"))
        repo.git.run("update-ref", "HEAD", commit, "")
    refresh(repo)
    return name_of(repo)


def refresh(repo: Repository, left: str | None = None) -> None:
    """Take in what `git fetch` has brought from `origin`, and make the files those of the branch.

    `left` is the head of another branch, from which the work tree has just been turned.
    """
    name = name_of(repo)
    head, theirs, last = repo.head(), repo.git.resolve(_REMOTE + name), repo.checked_out
    if head is None and last and not (left or (theirs and repo.git.is_ancestor(last, theirs))):
        _warn(f"The branch {name} was deleted. Its records are still here, and `ledger recover` brings it back.")
        return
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
                _check_out(repo, head, left)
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


def _check_out(repo: Repository, commit: str, left: str | None) -> None:
    known = repo.checked_out and repo.git.resolve(repo.checked_out)
    old, new = _entries(repo, known), _entries(repo, commit)
    changed = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    changed = [path for path in changed if not _is_edited(repo, path, old.get(path))]
    if known and not any(repo.git.is_ancestor(known, it) for it in (commit, left) if it):
        changed = [path for path in changed if path in new]  # the branch was reset, and this may be the only copy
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
