"""`verify`: a ledger or a bundle, with no index. Nothing is written, and only a replay runs anything."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.prior import Manifest, Settings
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Prior
from ledger.core.verify import source as verify_source
from ledger.core.verify.audit import Audit
from ledger.core.verify.entries import Entry
from ledger.core.verify.problems import Found, failed, notice, unchecked
from ledger.core.verify.summary import Verification, summarise
from ledger.options import Progress, StrPath, VerifyOptions, taking
from ledger.store import checkout, corpus
from ledger.store.audit import examine
from ledger.store.git import Git
from ledger.store.locate import is_bundle, located
from ledger.store.policy import read_policy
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
    against = None if options.against is None else existing_folder(options.against)
    if is_bundle(source):
        from ledger.bundles import checking

        if options.folder or options.log_policy:
            raise UsageError("usage", "--folder and --log-policy are for a whole ledger. Leave them out for a bundle.")
        return checking.verify(source, policy, against, setup, code)
    with located(source, options.folder, links=False) as home:
        audit = examine(home.root, policy, progress)
        if setup:
            from ledger.trials.replay import replay_trials

            audit = audit.with_problems(replay_trials(audit, home, setup, code))
        return summarise_with_code(audit, home.root, against)


def summarise_with_code(audit: Audit, root: Path, against: Path | None) -> Verification:
    problems, commit = verify_source.check(audit, checkout.commits(*(Git(it) for it in (root, against) if it)))
    matched: list[str] = []
    if against:
        differences, matched = _against(audit, root, against)
        problems += differences
    found = summarise(audit.with_problems(problems))
    gaps = [_origin(gap, len({*commit, *matched}), len(found.priors)) for gap in found.not_established]
    return replace(found, compared={"commit": commit, "checkout": matched}, not_established=gaps)


def _origin(gap: Gap, matched: int, priors: int) -> Gap:
    if gap.code != "corpus_origin" or not matched:
        return gap
    text = (
        f"That the code is any project's real code. Priors that match a commit or checkout: {matched:,} of {priors:,}."
    )
    return gap.model_copy(update={"text": text})


def _against(audit: Audit, root: Path, top: Path) -> tuple[list[Found], list[str]]:
    """Each name must have a version whose corpus is in the checkout. A pull request's prior holds too few files."""
    own = checkout.Checkout.around(root, fetching=False)

    @cache
    def scan(
        folder: Path, include: tuple[str, ...], exclude: tuple[str, ...], only: tuple[str, ...] | None
    ) -> Manifest:
        settings = Settings(include=list(include), exclude=list(exclude))
        return corpus.scan(folder, settings, None, only=None if only is None else [*only])

    def differences(entry: Entry, prior: Prior) -> Iterator[str | None]:
        """The checkout may be the whole repository, or the corpus folder alone."""
        if (frozen := audit.frozen(entry.sha256)) is None:
            return
        settings = frozen.settings
        inside = prior.source.folder if prior.source else f"{own.prefix if own else ''}{settings.corpus or '.'}"
        listed = prior.base or (prior.source_manifest and prior.source_manifest.checked)
        for folder in (Path(os.path.realpath(top / inside.replace("\0", ""))), top):
            if folder.is_relative_to(top) and folder.is_dir():
                try:
                    patterns = tuple(settings.include), tuple(settings.exclude)
                    now = scan(folder, *patterns, tuple(frozen.files) if listed else None)
                    yield corpus.describe_change(frozen.manifest, now, folder)
                except LedgerError as error:
                    yield error.message

    lineages: dict[str, list[tuple[Entry, Prior]]] = {}
    for entry, prior in sorted(audit.kept(Prior), key=lambda item: item[0].created, reverse=True):
        lineages.setdefault(prior.name, []).append((entry, prior))
    problems, matched = [], []
    runs = Counter(run.prior for run in audit.counted_runs() if run.kind == "judgment")
    for versions in lineages.values():
        found = {entry.sha256: list(differences(entry, prior)) for entry, prior in versions}
        matched += [id for id, changes in found.items() if None in changes]
        whole = [entry for entry, prior in versions if not prior.base] or [entry for entry, _ in versions]
        if any(None in found[entry.sha256] for entry in whole):
            if others := sum(runs[id] for id, changes in found.items() if None not in changes):
                total = sum(runs[id] for id in found)
                message = f"Runs of this prior on code that was not matched with the checkout: {others:,} of {total:,}."
                problems.append(notice(whole[0].path, "source.other_version", message))
            continue
        if all(found[entry.sha256] for entry in whole):
            message = (
                f"The checkout is no version of this prior's corpus. Against the newest: {found[whole[0].sha256][0]}."
            )
            problems.append(failed(whole[0].path, "source.differs", message))
        else:
            message = "A version of this prior is sealed or lacks its manifest, and no other is the checkout's code."
            problems.append(unchecked(None, "source.not_compared", f"{whole[0].path}: {message}"))
    if not lineages:
        problems.append(unchecked(None, "source.not_compared", "There is no prior to compare with the checkout."))
    return problems, matched
