"""Starting a ledger."""

import logging
import os
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.records import Genesis
from ledger.runs.results import Recorded
from ledger.store import files, starter_files
from ledger.store.branch import MARKER, attach, branches, exists, marker
from ledger.store.journal import Change, Journal
from ledger.store.keys import signing_key
from ledger.store.keys.signer import Signer
from ledger.store.records import RecordStore
from ledger.store.repository import Repository, existing_folder, first_record, holds_ledger
from ledger.store.writer import make

log = logging.getLogger("ledger")


def init_here(folder: Path, key: Path | None) -> Recorded:
    root = Path(os.path.realpath(folder))
    Repository.of(
        existing_folder(next(path for path in (root, *root.parents) if path.exists()))
    )  # before making folders
    with files.disk_errors():
        root.mkdir(parents=True, exist_ok=True)
    return _start(Repository.of(root), key, {})


def init_on_branch(folder: Path, key: Path | None, branch: str) -> Recorded:
    """Start a ledger on a new branch, or take up the one that the branch holds already, as in a fresh clone."""
    code = Repository.of(Repository.of(existing_folder(folder)).top, fetching=True)
    if code.git.attempt("check-ref-format", f"refs/heads/{branch}")[0] or branch == "HEAD" or branch[0] == "-":
        raise UsageError("usage", f'--branch: "{branch}" is not a name that git allows for a branch.')
    if holds_ledger(code.root):
        raise UsageError("ledger.exists", f"There is a ledger in {code.root} already.")
    known = branches(code.git)
    if branch not in known and (code.git.branch() == branch or exists(code, branch)):
        raise UsageError("ledger.occupied", f"The branch {branch} is in use. Give the ledger a new one.")
    if known and branch not in known:
        raise UsageError("ledger.exists", f"This repository has a ledger on the branch {known[0]} already.")
    repo = attach(code, branch)
    if (head := repo.head()) is None:
        return _start(repo, key, {MARKER: marker(branch)})
    ledger = RecordStore(repo.root).keys.ledger
    return Recorded(ledger, first_record(ledger), head)


def _start(repo: Repository, key: Path | None, more: dict[str, bytes]) -> Recorded:
    journal = Journal(repo)
    with journal.locked():
        repo.require_idle(UsageError)
        journal.flush(None)
        _require_vacant(repo)
        signer = _signer(repo, key)
        own = [signer.public_key]
        genesis = make(
            signer, Genesis, ledger=None, parents=[], nonce=os.urandom(32).hex(), root_keys=own, run_keys=own
        )
        journal.add(genesis.sha256, Change("Start an evidence ledger", _starter_files(repo) | more | genesis.files))
        commit = journal.flush(genesis.sha256)[-1][1]
    return Recorded(genesis.sha256, genesis.path, str(commit))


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
