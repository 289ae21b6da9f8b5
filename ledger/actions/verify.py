"""Loading a ledger and its history for the verifier. Nothing is written, and nothing in the repository is run."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast, get_args

from ledger.audit import verifier
from ledger.audit.state import Audit, Policy, Requirement
from ledger.audit.summary import Verification, summarise
from ledger.format import layout, limits
from ledger.format.errors import LedgerError, UsageError, suggestion
from ledger.store import files, history
from ledger.store.git import Git, GitError
from ledger.store.place import existing_folder, find_root, no_ledger

StrPath = str | os.PathLike[str]

_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")


def verify(
    source: StrPath = ".",
    *,
    folder: str | None = None,
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    require: Iterable[str] = (),
    timestamp_roots: StrPath | None = None,
    schemas: bool = False,
    replay: str | None = None,
    toolchain: Iterable[StrPath] = (),
    progress: verifier.Progress | None = None,
) -> Verification:
    """Verify the ledger in a folder, or at a git URL. `folder` picks one of several ledgers below `source`.

    `signers` and `reviewers` are files of public keys that the reader trusts. `replay` names a sandbox in which to
    run the recorded trials again; without it, nothing is executed.
    """
    policy = read_policy(pins, signers, reviewers, require, timestamp_roots, schemas)
    with located(source, folder) as root:
        audit = examine(root, policy, progress)
        if replay:
            from ledger.actions.replay import replay_trials

            replay_trials(audit, root, replay, [Path(path) for path in _several(toolchain)])
        return summarise(audit)


def examine(root: Path, policy: Policy | None = None, progress: verifier.Progress | None = None) -> Audit:
    return verifier.examine(files.DiskTree(root), history.load(root), policy or Policy(), progress)


def read_policy(
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    require: Iterable[str] = (),
    timestamp_roots: StrPath | None = None,
    schemas: bool = False,
) -> Policy:
    hashes = tuple(dict.fromkeys(pin.strip().lower().removeprefix("sha256:") for pin in _several(pins)))
    for pin in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", pin):
            raise UsageError("pin.malformed", f"--pin {pin}: give all 64 hex digits of a record's SHA-256.")
    required = frozenset(_several(require))
    for what in required - set(known := get_args(Requirement)):
        raise UsageError(
            "require.unknown", f"--require {what}: choose from {', '.join(known)}.{suggestion(what, known)}"
        )
    roots = None
    if timestamp_roots is not None:
        from ledger.audit import tokens

        data = files.read_input(timestamp_roots, limits.DRAFT_BYTES, "timestamp roots")
        roots = tokens.load_roots(data, os.fspath(timestamp_roots))
    trusted = _keys(signers) or None
    return Policy(hashes, trusted, _keys(reviewers), cast(frozenset[Requirement], required), roots, schemas)


def _several(values: Iterable[StrPath]) -> list[str]:
    """Take one string as one value, not as its letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]


def _keys(paths: Iterable[StrPath]) -> frozenset[str]:
    from ledger.format.keyfiles import read_public_keys

    return frozenset(
        key
        for path in _several(paths)
        for key in read_public_keys(files.read_input(path, limits.DRAFT_BYTES, "list of keys"), path)
    )


@contextmanager
def located(source: StrPath, folder: str | None = None) -> Iterator[Path]:
    """Yield the ledger's folder. A URL is cloned in full into a temporary one."""
    text = os.fspath(source)
    if os.path.isdir(text) or not _URL.match(text):
        start = existing_folder(Path(text, folder or ""))
        yield find_root(start) or _below(start)
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="ledger-verify-") as temporary:
        clone = _clone(text, Path(temporary).resolve())
        start = existing_folder(clone / (folder or ""))
        if not start.is_relative_to(clone):
            raise UsageError("folder.missing", f"{folder} is not a folder of that repository.")
        yield find_root(start) or _below(start, text)


def _below(start: Path, name: str | None = None) -> Path:
    """Find the one ledger that a repository tracks below `start`."""
    found = set()
    with suppress(LedgerError):
        for path in Git(start).text("ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0"):
            if match := re.fullmatch(rf"(.*/)?{layout.KEYS}/[^/]+/genesis\.json", path):
                found.add(match[1] or "./")
    roots = [start / path for path in found if (start / path).resolve() == start / path and ".." not in path.split("/")]
    if len(roots) > 1:
        raise UsageError(
            "ledger.ambiguous", f"There are ledgers in {', '.join(sorted(found)[:10])}. Pick one with --folder."
        )
    if not roots:
        raise UsageError("ledger.not_found", f"There is no ledger in {name}.") if name else no_ledger(start)
    return roots[0]


def _clone(url: str, parent: Path) -> Path:
    from ledger.actions.furniture import ATTRIBUTES

    clone = parent / "clone"
    try:
        Git(parent).run("clone", "--quiet", "--no-checkout", "--template=", "--", url, str(clone), network=True)
        # This file outranks the repository's attributes, so they cannot call on the reader's filters.
        files.replace(clone / ".git" / "info" / "attributes", ATTRIBUTES)
        if Git(clone).resolve("HEAD"):
            Git(clone).run("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
    except GitError as error:
        raise UsageError("clone.failed", f"Cannot clone that repository: {error.stderr}") from None
    return clone
