"""Starting a ledger, or a successor to one whose keys are lost."""

import logging
import os
import posixpath
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.records import Genesis, KeyChange, RemovedKey
from ledger.runs.results import Recorded
from ledger.store import branch, files, locate, starter_files
from ledger.store.commits import Committer, Edits
from ledger.store.journal import Change, Journal
from ledger.store.keys import signing_key
from ledger.store.keys.signer import Signer
from ledger.store.records import RecordStore
from ledger.store.repository import (
    Home,
    Repository,
    existing_folder,
    first_record,
    holds_ledger,
    is_link_to_branch,
    no_ledger,
)
from ledger.store.writer import Writer, make

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Started(Recorded):
    """`branch` is null for a ledger among the code. `succeeds` names the ledger that this one goes on from."""

    branch: str | None = None
    succeeds: str | None = None


def init(folder: Path, key: Path | None, name: str | None, *, here: bool, successor: bool) -> Started:
    """`name` is that of the branch. A repository with no commit is taken to be for the ledger alone."""
    if here and (name is not None or successor):
        raise UsageError("usage", "--here goes with neither --branch nor --successor.")
    if here:
        return _among_the_code(folder, key)
    code = Repository.of(Repository.of(start := existing_folder(folder)).top, fetching=True)
    if name is not None and (
        code.git.attempt("check-ref-format", f"refs/heads/{name}")[0] or name == "HEAD" or name[0] == "-"
    ):
        raise UsageError("usage", f'--branch: "{name}" is not a name that git allows for a branch.')
    known = branch.branches(code.git)
    if name in known and not successor and not holds_ledger(code.root):  # as in a fresh clone
        branch.link(repo := branch.attach(code, name))
        keys = RecordStore(repo.root).keys
        return Started(keys.identity, first_record(keys.ledger), str(repo.head()), name)
    old = locate.find(start, fetching=True)
    if old is None and name is None and not successor and not code.head():
        return _among_the_code(folder, key)
    if name is None and old:
        name = next(it for n in count(2) if not branch.exists(code, it := f"{branch.DEFAULT}-{n}"))
    elif code.git.branch() == (name := name or branch.DEFAULT) or branch.exists(code, name):
        message = f"The branch {name} is in use. Give the ledger a new one with --branch NAME."
        raise UsageError("ledger.occupied", message)
    else:
        successor |= bool(old and not _is_listed(old, key))  # nothing else could be meant
    if old and not successor:
        where = "on a branch of its own" if old.root != old.folder else f"in {old.folder}"
        cure = "" if _is_listed(old, key) else " If its keys are lost, `ledger init --successor` goes on from it."
        raise UsageError("ledger.exists", f"This repository has a ledger {where} already.{cure}")
    if old:
        return _succeed(old.repository(fetching=True), code, key, name)
    if successor:
        raise no_ledger(start)
    signer = _signer(code, key)  # before the branch's work tree is made
    started = _start(repo := branch.attach(code, name), signer, name)
    branch.link(repo)
    return started


def _is_listed(home: Home, key: Path | None) -> bool:
    path = signing_key.locate(key)
    return path.exists() and signing_key.public_key(key) in RecordStore(home.root).keys.current


def _succeed(old: Repository, code: Repository, key: Path | None, name: str) -> Started:
    """The new branch's first commit holds the old records and the change of keys, which counts only there."""
    writer = Writer(old, key, outsider=True, signer=_signer(code, key))
    own, keys = writer.signer.public_key, writer.store.keys
    if own in keys.roots:
        raise UsageError("usage", "Your key is a root key of this ledger, so `ledger key` can change its keys.")
    with writer.recording():
        heads = writer.heads()
        removed = dict.fromkeys(keys.current, heads) | keys.removed
        new = writer.sign(
            KeyChange,
            previous=sorted(keys.tips),
            root_keys=[own],
            run_keys=[own],
            removed=[RemovedKey(key=it, accepted=sorted(set(removed[it]))) for it in sorted(removed.keys() - {own})],
            successor=True,
        )
        contents = new.files | {branch.MARKER: branch.marker(name)} | ({} if old.checkout else _drafts(old))
        edits: Edits = dict(old.committed(old.head()))
        for path, data in contents.items():
            edits[path] = code.git.text("hash-object", "-w", "--no-filters", "--stdin", data=data)
        commit = str(Committer(code).commit(None, edits, f"Start a successor to ledger {keys.identity[:12]}"))
        code.git.run("update-ref", f"refs/heads/{name}", commit, "")
    branch.link(branch.attach(code, name))
    if not old.checkout:
        log.warning(
            "The successor holds every record. Remove %spriors and %sreceipts from the code.", *[old.prefix] * 2
        )
    else:  # a clone never picks a successor by itself, or whoever can push a branch could take the ledger over
        log.warning("A clone that has the old branch too must choose this one: `ledger init --branch %s`.", name)
    return Started(new.sha256, new.path, commit, name, keys.identity)


def _drafts(old: Repository) -> dict[str, bytes]:
    """On a branch, a draft's `corpus` starts at the top of the checkout."""

    def from_top(found: re.Match[bytes]) -> bytes:
        return found[1] + posixpath.normpath(posixpath.join(old.prefix.encode(), found[2]))

    paths = filter(layout.is_draft, files.DiskTree(old.root).files)
    texts = {path: files.read_or_none(old.root / path) or b"" for path in paths}
    return {
        path: re.sub(rb"""(?m)^(\s*"?corpus"?\s*[=:]\s*["'])([^"']*)""", from_top, it) for path, it in texts.items()
    }


def _among_the_code(folder: Path, key: Path | None) -> Started:
    root = Path(os.path.realpath(folder))
    Repository.of(
        existing_folder(next(path for path in (root, *root.parents) if path.exists()))
    )  # before making folders
    with files.disk_errors():
        root.mkdir(parents=True, exist_ok=True)
    if any(is_link_to_branch(root / name) for name in layout.FOLDERS):
        raise UsageError("ledger.exists", "This repository has a ledger on a branch of its own already.")
    return _start(Repository.of(root), key, None)


def _start(repo: Repository, key: Signer | Path | None, name: str | None) -> Started:
    more = {branch.MARKER: branch.marker(name)} if name else {}
    journal = Journal(repo)
    with journal.locked():
        repo.require_idle(UsageError)
        journal.flush(None)
        _require_vacant(repo)
        signer = key if isinstance(key, Signer) else _signer(repo, key)
        own = [signer.public_key]
        genesis = make(
            signer, Genesis, ledger=None, parents=[], nonce=os.urandom(32).hex(), root_keys=own, run_keys=own
        )
        journal.add(genesis.sha256, Change("Start an evidence ledger", _starter_files(repo) | more | genesis.files))
        commit = journal.flush(genesis.sha256)[-1][1]
    return Started(genesis.sha256, genesis.path, str(commit), name)


def _starter_files(repo: Repository) -> dict[str, bytes]:
    """Keep what the user has there. The attributes go last in their file, where they win."""
    found = {}
    for path, data in (starter_files.FILES | {starter_files.DRAFT_PATH: starter_files.draft(repo.prefix)}).items():
        existing = files.read_or_none(repo.root / path)
        if existing is None:
            found[path] = data
        elif data == starter_files.ATTRIBUTES:
            found[path] = existing if existing.endswith(data) else existing + b"\n" + data
    return found


def _require_vacant(repo: Repository) -> None:
    tree = files.DiskTree(repo.root)
    if any(path.startswith(f"{layout.KEYS}/") for path in tree.files):
        raise UsageError("ledger.exists", f"There is a ledger in {repo.root} already.")
    head = repo.head()
    if head and repo.git.text("rev-list", "-1", "--full-history", head, "--", repo.prefix + layout.KEYS):
        raise UsageError(
            "ledger.exists",
            f"Git history holds a ledger in {repo.root}, and a new one in its place would never verify. "
            "Restore it with `ledger recover`, or start the new one in another folder.",
        )
    for path in sorted({*tree.files, *tree.irregular} - layout.STARTER_FILES):
        if not (layout.is_draft(path) or layout.is_litter(path)):
            raise UsageError(
                "ledger.occupied",
                f"{path} is in the way: the ledger needs priors/ and receipts/ to itself. "
                "Start it in a folder of its own, with `ledger init DIR`.",
            )


def _signer(repo: Repository, key: Path | None) -> Signer:
    path = signing_key.locate(key)
    inside = path.resolve().is_relative_to(repo.code.top)
    if path != signing_key.default_path() or path.exists():
        signer = signing_key.load(key)
        if inside and path.suffix != ".pub":
            log.warning("The key %s lies inside the repository. Move it out, so that it is never committed.", path)
        return signer
    if inside:
        raise UsageError(
            "key.in_repository",
            f"A new key would be made at {path}, inside the repository. Give a key that lies outside it with --key.",
        )
    signer = signing_key.generate(path)
    log.warning("Made a signing key at %s. Keep a copy: without it, nothing can be added to this ledger.", path)
    return signer
