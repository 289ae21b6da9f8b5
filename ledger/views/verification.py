"""`verify`: a ledger or a bundle, with no index. Nothing is written, and only a replay runs anything."""

from ledger.core.errors import UsageError
from ledger.core.verify.summary import Verification
from ledger.options import Progress, StrPath, VerifyOptions, taking
from ledger.store.audit import examine, read_policy, summarise_with_code
from ledger.store.locate import is_bundle, located
from ledger.store.repository import existing_folder


@taking(VerifyOptions)
def verify(source: StrPath = ".", *, progress: Progress | None = None, options: VerifyOptions) -> Verification:
    """Verify the ledger in a folder, or at a git URL. `folder` picks one of several ledgers below `source`.

    `signers` and `reviewers` are files of public keys that the reader trusts. `replay` names a sandbox in which to
    run the recorded trials again; without it, nothing is executed. `corpus` is a folder with their code, and
    `base_url` and `model` are for the `trueforge` sandbox. `against` is a checkout that must hold the frozen code.

    If `source` is a bundle, the result is a `BundleVerification`, and only the cited file is compared with `against`.
    """
    policy, setup, code = read_policy(options), options.setup, options.corpus
    checkout = None if options.against is None else existing_folder(options.against)
    if is_bundle(source):
        from ledger.bundles import checking

        if options.folder or options.log_policy:
            raise UsageError("usage", "--folder and --log-policy are for a whole ledger. Leave them out for a bundle.")
        return checking.verify(source, policy, checkout, setup, code)
    with located(source, options.folder) as root:
        audit = examine(root, policy, progress)
        if setup:
            from ledger.trials.replay import replay_trials

            audit = audit.with_problems(replay_trials(audit, root, setup, code))
        return summarise_with_code(audit, root, checkout)
