"""Comparing the frozen code with its commit, and with a checkout that the reader brings."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.core.format.errors import LedgerError
from ledger.core.format.prior import Manifest, Settings
from ledger.core.format.receipt import Gap
from ledger.core.format.records import Prior
from ledger.core.verifier import source
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.entries import Entry
from ledger.core.verifier.problems import Found, failed, notice, unchecked
from ledger.core.verifier.summary import Verification, summarise
from ledger.storage import checkout, corpus
from ledger.storage.git import Git

if TYPE_CHECKING:
    from ledger.query.index import Index


def with_commits(audit: Audit, root: Path, index: "Index") -> Audit:
    """Add what `verify` finds in the priors' commits. A prior that matched has no problem, with its commit or not."""
    problems, matched = source.check(audit, checkout.commits(Git(root)), index.table("matched"))
    index.update("matched", dict.fromkeys(matched, True))
    return audit.with_problems(problems) if problems else audit


def summarise_with_code(audit: Audit, root: Path, against: Path | None) -> Verification:
    problems, commit = source.check(audit, checkout.commits(*(Git(it) for it in (root, against) if it)))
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
    repository = checkout.Checkout.around(top, fetching=False)
    own = checkout.Checkout.around(root, fetching=False)

    @cache
    def scan(
        folder: Path, include: tuple[str, ...], exclude: tuple[str, ...], only: tuple[str, ...] | None
    ) -> Manifest:
        settings = Settings(include=list(include), exclude=list(exclude))
        return corpus.scan(
            folder, settings, None, top=top if repository else None, only=None if only is None else [*only]
        )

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
                    yield corpus.describe_change(
                        frozen.manifest, scan(folder, *patterns, tuple(frozen.files) if listed else None)
                    )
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
