"""Holding an answer to the rules, with nothing signed or recorded."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ledger.arguments import StrPath, raw_answer
from ledger.core import gaps, rules
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.errors import LedgerError, UsageError
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.drafts import content
from ledger.recording.results import CheckResult
from ledger.storage import corpus_location
from ledger.storage.place import Place, existing_folder, find_root
from ledger.storage.record_store import RecordStore


def check(
    answer: bytes | str,
    prior: StrPath,
    *,
    corpus: StrPath | None = None,
    manifest: StrPath | None = None,
    folder: StrPath = ".",
) -> CheckResult:
    """Judge a raw answer against a draft, or against a prior of the ledger at or above `folder`."""
    raw = raw_answer(answer)
    return judge(raw, _content(os.fspath(prior), corpus, manifest, existing_folder(folder)))


def judge(raw: bytes, frozen: Frozen) -> CheckResult:
    try:
        judged = rules.judge(raw, frozen)
    except Unavailable as error:
        message = f"The frozen bytes of {error.args[0]} are not at hand. Give their folder with --corpus."
        raise UsageError("corpus.unavailable", message) from None
    keys = [*gaps.of_answer(judged.outcome, judged.findings, frozen), ("not_recorded", None)]
    return CheckResult(
        judged.outcome, sha256(raw), judged.unwrapped, judged.violations, judged.findings, gaps.spell(keys)
    )


def _content(reference: str, corpus_path: StrPath | None, manifest_path: StrPath | None, folder: Path) -> Frozen:
    exists = os.path.exists(reference)
    root = find_root(folder) or (find_root(Path(reference).resolve().parent) if exists else None)
    corpus, manifest = (None if it is None else corpus_location.given(root, it) for it in (corpus_path, manifest_path))
    draft = corpus_location.given(root, reference)
    place = None
    with suppress(LedgerError):  # neither git nor a repository is needed
        place = Place.of(root or folder)
    if os.path.exists(draft) and not os.path.isdir(draft) and not os.path.exists(f"{draft}{layout.SIGNATURE}"):
        code = place.code if place else None
        start = code.root if code and root else root
        return content.prepare(draft, corpus, manifest, root=start, top=code.top if code else None).frozen
    if not os.path.exists(draft) and draft.suffix.lower() in (".toml", ".json"):
        raise UsageError("prior.unknown", f"There is no draft {reference}. Check the path, or name a frozen prior.")
    if root is None:
        raise UsageError("prior.unknown", f'"{reference}" is not a draft file, and there is no ledger here to look in.')
    if manifest:
        raise UsageError("usage", f"--manifest goes with a draft, and {reference} is not one. Leave it out.")
    store = RecordStore(root)
    prior = store.open_prior(store.find_prior(reference))
    corpus = corpus_location.folder_of(place, prior, corpus) if place else corpus
    return replace(prior.frozen, read=corpus_location.reader(place, prior, corpus))
