"""Loading a ledger and its history for the verifier. Nothing is written, and nothing in the repository is run."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from ledger.arguments import StrPath, several
from ledger.commands.compare import summarise_with_code
from ledger.core.format import layout, limits
from ledger.core.format.errors import LedgerError, UsageError, suggestion
from ledger.core.format.sources import Unreadable
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy, Requirement
from ledger.core.verifier.summary import Verification
from ledger.query import examination
from ledger.storage import files, history
from ledger.storage.git import Git, GitError
from ledger.storage.place import existing_folder, find_root, no_ledger

if TYPE_CHECKING:
    from ledger.query.index import Index

_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_NOT_SEARCHED = (".git", ".venv", "node_modules")
_SEARCHED_FOLDERS = 20_000


def verify(
    source: StrPath = ".",
    *,
    folder: str | None = None,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    require: Iterable[str] = (),
    timestamp_roots: StrPath | None = None,
    log_policy: StrPath | None = None,
    schemas: bool = False,
    replay: str | None = None,
    toolchain: Iterable[StrPath] = (),
    corpus: StrPath | None = None,
    base_url: str | None = None,
    model: str | None = None,
    against: StrPath | None = None,
    progress: checks.Progress | None = None,
) -> Verification:
    """Verify the ledger in a folder, or at a git URL. `folder` picks one of several ledgers below `source`.

    `signers` and `reviewers` are files of public keys that the reader trusts. `replay` names a sandbox in which to
    run the recorded trials again; without it, nothing is executed. `corpus` is a folder with their code, and
    `base_url` and `model` are for the `trueforge` sandbox. `against` is a checkout that must hold the frozen code.

    If `source` is a bundle, the result is a `BundleVerification`, and only the cited file is compared with `against`.
    """
    policy = read_policy(pins, signers, reviewers, require, timestamp_roots, schemas, log_policy)
    checkout = None if against is None else existing_folder(against)
    setup, code = None, None if corpus is None else Path(corpus)
    if replay is not None:
        from ledger.sandboxes.selection import Setup

        setup = Setup(replay, [Path(it) for it in several(toolchain)], base_url=base_url, model=model)
    if is_bundle(source):
        from ledger.commands import verify_bundle

        if folder or log_policy:
            raise UsageError("usage", "--folder and --log-policy are for a whole ledger. Leave them out for a bundle.")
        return verify_bundle.verify(source, policy, checkout, setup, code)
    with located(source, folder) as root:
        audit = examine(root, policy, progress)
        if setup:
            from ledger.commands.replay import replay_trials

            audit = audit.with_problems(replay_trials(audit, root, setup, code))
        return summarise_with_code(audit, root, checkout)


def examine(
    root: Path, policy: Policy | None = None, progress: checks.Progress | None = None, index: "Index | None" = None
) -> Audit:
    try:
        return examination.examine(root, policy or Policy(), progress, index)
    except Unreadable as error:
        raise LedgerError("ledger.changed", f"{error}. Try again when nothing is writing to the ledger.") from None


def read_policy(
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    require: Iterable[str] = (),
    timestamp_roots: StrPath | None = None,
    schemas: bool = False,
    log_policy: StrPath | None = None,
) -> Policy:
    hashes = tuple(dict.fromkeys(pin.strip().lower().removeprefix("sha256:") for pin in several(pins)))
    for pin in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", pin):
            raise UsageError("pin.malformed", f"--pin {pin}: give all 64 hex digits of a record's SHA-256.")
    required = frozenset(several(require))
    for what in required - set(known := get_args(Requirement)):
        raise UsageError(
            "require.unknown", f"--require {what}: choose from {', '.join(known)}.{suggestion(what, known)}"
        )
    roots = None
    if timestamp_roots is not None:
        from ledger.core.verifier import tokens

        data = files.read_input(timestamp_roots, limits.DRAFT_BYTES, "timestamp roots")
        roots = tokens.load_roots(data, os.fspath(timestamp_roots))
    logs = None
    if log_policy is not None:
        from ledger.drafts.plan import read_log_policy

        logs = read_log_policy(Path(log_policy))
    trusted = _keys(signers) or None
    return Policy(hashes, trusted, _keys(reviewers), cast(frozenset[Requirement], required), roots, schemas, logs)


def _keys(paths: Iterable[StrPath]) -> frozenset[str]:
    from ledger.core.format.keyfiles import read_public_keys

    return frozenset(
        key
        for path in several(paths)
        for key in read_public_keys(files.read_input(path, limits.DRAFT_BYTES, "list of keys"), path)
    )


def is_bundle(source: StrPath) -> bool:
    """Tell whether a path is meant as a bundle: it is no folder, and is named as a ZIP file or begins as one."""
    text = os.fspath(source)
    if is_url(text) or os.path.isdir(text):
        return False
    return text.lower().endswith(".zip") or (os.path.isfile(text) and files.read_input(text, 3, "bundle") == b"PK\3\4")


def is_url(source: str) -> bool:
    return bool(_URL.match(source)) and not os.path.isdir(source)


@contextmanager
def located(source: StrPath, folder: str | None = None) -> Iterator[Path]:
    """Yield the ledger's folder. A URL is cloned in full into a temporary one."""
    text = os.fspath(source)
    if not is_url(text):
        start = existing_folder(Path(text, folder or ""))
        if (root := find_root(start) or _below(start)) is None:
            raise no_ledger(start)
        yield root
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="ledger-verify-") as temporary:
        clone = _clone(text, Path(temporary).resolve())
        start = Path(os.path.realpath(clone / (folder or "")))
        if not (start.is_relative_to(clone) and os.path.isdir(start)):
            raise UsageError("folder.missing", f"{folder} is not a folder of that repository. Check --folder.")
        if (root := find_root(start) or _below(start)) is None:
            raise UsageError(
                "ledger.not_found",
                "No ledger was found on that repository's default branch. Name its folder with --folder, or clone "
                "another branch and verify the clone.",
            )
        yield root


def _below(start: Path) -> Path | None:
    """Find the one ledger below `start`, without git, which an archive lacks. Enter no link or other repository."""
    found: list[Path] = []
    folders = [start]
    for folder in folders:
        if len(folders) > _SEARCHED_FOLDERS:  # a second ledger might lie in the rest
            return None
        with suppress(OSError), os.scandir(folder) as listing:
            for path in (Path(entry) for entry in listing if entry.is_dir(follow_symlinks=False)):
                if path.name in _NOT_SEARCHED or os.path.lexists(path / ".git"):
                    continue
                (found if os.path.lexists(path / layout.KEYS) else folders).append(path)
    if len(found) > 1:
        names = ", ".join(sorted(path.relative_to(start).as_posix() for path in found)[:10])
        raise UsageError("ledger.ambiguous", f"There are ledgers in {names}. Pick one with --folder.")
    return found[0] if found else None


def _clone(url: str, parent: Path) -> Path:
    from ledger.storage.starter_files import ATTRIBUTES

    clone = parent / "clone"
    # With a file:// URL, git serves from the other repository, which must not fetch from a third.
    options: dict[str, Any] = {"network": True, "env": {"GIT_NO_LAZY_FETCH": "1"}}
    try:
        Git(parent).run("clone", "--quiet", "--no-checkout", "--template=", "--", url, str(clone), **options)
        # This file outranks the repository's attributes, so they cannot call on the reader's filters.
        files.replace(clone / ".git" / "info" / "attributes", ATTRIBUTES)
        if head := Git(clone).resolve("HEAD"):
            history.require_room(Git(clone), head)
            Git(clone).run("read-tree", "--reset", "-u", "--no-recurse-submodules", head)
    except GitError as error:
        raise UsageError("clone.failed", f"Cannot clone that repository: {error.stderr}") from None
    return clone
