"""Loading a ledger and its history for the verifier. Nothing is written, and nothing in the repository is run."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.arguments import StrPath, optional_path, several_paths
from ledger.commands.compare import summarise_with_code
from ledger.commands.locate import is_bundle, located
from ledger.commands.reader_policy import read_policy
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.sources import Unreadable
from ledger.core.verifier import checks
from ledger.core.verifier.audit import Audit, Policy
from ledger.core.verifier.summary import Verification
from ledger.query import examination
from ledger.storage.place import existing_folder

if TYPE_CHECKING:
    from ledger.query.index import Index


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
    setup, code = None, optional_path(corpus)
    if replay is not None:
        from ledger.sandboxes.selection import Setup

        setup = Setup(replay, several_paths(toolchain), base_url=base_url, model=model)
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
