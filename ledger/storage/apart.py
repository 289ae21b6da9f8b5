"""A ledger on a branch of its own, used from the code's checkout.

Its files lie in a work tree inside the checkout's git directory. That work tree shares the repository's objects and
references, and is not registered with git, so the branch can still be fetched into, or checked out elsewhere. Files
are written as they are, and no filter, hook or signing program of the repository's is run.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from ledger.core.format import layout
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.sources import blob_id
from ledger.storage import files, history, locks
from ledger.storage.commits import Committer
from ledger.storage.git import encode
from ledger.storage.place import CHECKOUT, Place

# It holds the branch's name, by which a clone tells the ledger's branch from copies of it.
MARKER = f"{layout.PRIORS}/.branch"

_PATIENCE = 5.0
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"


def folder(code: Place) -> Path:
    return code.state / "branch"


def find(top: Path, *, fetching: bool) -> Path | None:
    """Return the up-to-date folder of the ledger that the repository at `top` keeps on a branch, if it has one."""
    try:
        code = Place.of(top, fetching=fetching)
    except LedgerError:
        return None
    if (folder(code) / ".git" / CHECKOUT).exists() and (place := _placed(code)).head():
        refresh(place)
        return place.root
    names = branches(code)
    if len(names) > 1:
        raise UsageError(
            "ledger.ambiguous",
            f"There are ledgers on the branches {', '.join(names[:10])}. Pick one with `ledger init --branch NAME`.",
        )
    return attach(code, names[0]).root if names else None


def branches(code: Place) -> list[str]:
    """List the branches, here and at `origin`, that hold a ledger apart."""
    references = code.git.text("for-each-ref", "--format=%(refname)", _LOCAL, _REMOTE).splitlines()
    asked = encode("".join(f"{reference}:{layout.PRIORS}\n" for reference in references))
    kinds = code.git.attempt("cat-file", "--batch-check=%(objecttype)", data=asked)[1].splitlines()
    found = set()
    for reference, kind in zip(references, kinds, strict=False):
        name = reference.removeprefix(_LOCAL).removeprefix(_REMOTE)
        if kind == b"tree" and _marker_id(code, reference) == blob_id(marker(name), code.algorithm):
            found.add(name)
    return sorted(found)


def _marker_id(code: Place, reference: str) -> str:
    return code.git.attempt("rev-parse", "--verify", "--quiet", f"{reference}:{MARKER}")[1].decode().strip()


def marker(name: str) -> bytes:
    return encode(f"{name}\n")


def exists(code: Place, name: str) -> bool:
    return any(code.git.resolve(space + name) for space in (_LOCAL, _REMOTE))


def attach(code: Place, name: str) -> Place:
    """Make the branch's work tree, or turn it to this branch. The branch need not exist yet."""
    own = folder(code) / ".git"
    common = code.git.common_dir()
    _require_no_links(code)
    with files.disk_errors(), locks.exclusive(code.state / "branch.lock"):
        files.replace(own / "commondir", os.fsencode(os.path.relpath(common, own)) + b"\n")
        if reftable := (common / "reftable").is_dir():
            (own / "reftable").mkdir(exist_ok=True)
        if not (own / "HEAD").exists():  # git knows its own folder by this file
            files.replace(own / "HEAD", b"ref: refs/heads/" + (b".invalid\n" if reftable else marker(name)))
        Place.of(own.parent).git.run("symbolic-ref", "HEAD", _LOCAL + name)
        place = _placed(code)
    refresh(place)
    return place


def _require_no_links(code: Place) -> None:
    """A `.git` from an archive could send a write to any of the reader's files, and git follows a link to a reflog."""
    own, common = folder(code) / ".git", code.git.common_dir()
    if os.path.realpath(own) != str(own):
        raise UsageError("file.link", f"{own} leads through a link. Remove the link.")
    written = [own, common / "logs", common / "refs", common / "reftable"]
    for path in (code.state / "branch.lock", *written, *(path for top in written for path in top.rglob("*"))):
        if path.is_symlink():
            raise UsageError("file.link", f"{path} is a link, and the ledger's branch is written there. Use a clone.")


def _placed(code: Place) -> Place:
    """The way back to the code is noted anew, since a linked work tree can be moved."""
    note, way = folder(code) / ".git" / CHECKOUT, os.fsencode(os.path.relpath(code.top, folder(code)))
    if files.read_or_none(note) != way:
        _require_no_links(code)
        with files.disk_errors():
            files.replace(note, way)
    return Place.of(folder(code), fetching=code.git.fetching)


def refresh(place: Place) -> None:
    """Take in what `git fetch` has brought from `origin`, and make the files those of the branch."""
    name = place.git.text("symbolic-ref", "HEAD").removeprefix(_LOCAL)
    head, theirs = place.head(), place.git.resolve(_REMOTE + name)
    if head == place.checked_out and not _brings_news(place, head, theirs):
        return
    _require_no_links(place.code)
    if not place.git.fetching:  # it may be a stranger's
        for commit in filter(None, {head, theirs}):
            history.require_room(place.git, commit)
    with files.disk_errors():
        deadline = time.monotonic() + _PATIENCE
        while (handle := locks.acquire(place.state / "lock", wait=place.checked_out is None)) is None:
            if time.monotonic() > deadline:  # a recorder is at work, perhaps this very one
                return
            time.sleep(0.05)
        try:
            head = place.head()
            if theirs and _brings_news(place, head, theirs):
                merged = _merge(place, head, theirs)
                place.git.attempt("update-ref", "-m", f"ledger: Take in origin/{name}", "HEAD", merged, head or "")
            if head := place.head():
                _check_out(place, head)
        finally:
            os.close(handle)


def _brings_news(place: Place, head: str | None, theirs: str | None) -> bool:
    return theirs not in (None, head) and (head is None or not place.git.is_ancestor(str(theirs), head))


def _merge(place: Place, ours: str | None, theirs: str) -> str:
    """Records never conflict. A draft that both sides changed stays as it is here."""
    if ours is None or place.git.is_ancestor(ours, theirs):
        return theirs
    committer = Committer(place)
    edits = committer.lacking(ours, theirs)
    base = place.git.merge_base(ours, theirs)
    before, here, there = (place.committed(commit, layout.PRIORS) for commit in (base, ours, theirs))
    for path in filter(layout.is_draft, before.keys() | there.keys()):
        if here.get(path) == before.get(path):
            edits[path] = there.get(path)
    return committer.merge(ours, theirs, edits, "Merge the ledger's records from origin")


def _check_out(place: Place, commit: str) -> None:
    known = place.checked_out and place.git.resolve(place.checked_out)
    old, new = place.committed(known), place.committed(commit)
    wanted = []
    for path in (path for path in old.keys() | new.keys() if old.get(path) != new.get(path)):
        target = place.root / path
        if os.path.realpath(target) != f"{place.root}/{path}":  # it has ".." in it, or leads through a link
            continue
        data = files.read_or_none(target)
        if layout.is_draft(path) and data is not None and blob_id(data, place.algorithm) != old.get(path):
            continue  # the user's edit
        if path in new:
            wanted.append(path)
        else:
            target.unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs(target.parent)
    for path, data in zip(wanted, place.git.blobs([new[path] for path in wanted]), strict=True):
        files.replace(place.root / path, data or b"", scratch=place.git_dir)
    place.git.run("read-tree", commit)
    place.note_checked_out(commit)
