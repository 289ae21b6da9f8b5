"""Holding an answer to the rules, with nothing signed or recorded."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ledger import wording
from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.prior import Frozen, Unavailable
from ledger.core.format.receipt import GapKey
from ledger.core.protocols import gaps
from ledger.core.protocols.challenge import answer as challenge
from ledger.core.protocols.rules import judge as rules_judge
from ledger.drafts import content
from ledger.options import StrPath, raw_answer
from ledger.runs.hints import Hints
from ledger.runs.results import CheckResult
from ledger.store import copies
from ledger.store.locate import find
from ledger.store.records import RecordStore
from ledger.store.repository import Repository, existing_folder
from ledger.store.secrets.credentials import Credentials, shaped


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
        masked = Credentials(shaped(raw)).mask(raw) if frozen.rules > 2 else raw  # as a run would record it
        challenges = frozen.challenged or (challenge.SCHEMA.encode() in raw and rules_judge.SCHEMA.encode() not in raw)
        judged = (challenge.judged if challenges else rules_judge.judge)(masked, frozen, Hints(frozen))
    except Unavailable as error:
        message = f"The frozen bytes of {error.args[0]} are not at hand. Give their folder with --corpus."
        raise UsageError("corpus.unavailable", message) from None
    keys: list[GapKey] = (
        [("challenge_right", None)] if challenges else gaps.of_answer(judged.outcome, judged.findings, frozen)
    )
    keys = [*keys, ("not_recorded", None)]
    return CheckResult(
        judged.outcome, sha256(raw), judged.unwrapped, judged.violations, judged.findings, wording.spell(keys)
    )


def _content(reference: str, corpus_path: StrPath | None, manifest_path: StrPath | None, folder: Path) -> Frozen:
    exists = os.path.exists(reference)
    home = find(folder) or (find(Path(reference).resolve().parent) if exists else None)
    root, start = home or (None, None)
    corpus, manifest = (None if it is None else copies.given(start, it) for it in (corpus_path, manifest_path))
    draft = copies.draft(home, reference) if home else Path(reference)
    repo = None
    with suppress(LedgerError):  # neither git nor a repository is needed
        repo = home.repository() if home else Repository.of(folder)
    if os.path.exists(draft) and not os.path.isdir(draft) and not os.path.exists(f"{draft}{layout.SIGNATURE}"):
        return content.prepare(draft, corpus, manifest, root=start).frozen
    if not os.path.exists(draft) and draft.suffix.lower() in (".toml", ".json"):
        raise UsageError("prior.unknown", f"There is no draft {reference}. Check the path, or name a frozen prior.")
    if root is None:
        raise UsageError("prior.unknown", f'"{reference}" is not a draft file, and there is no ledger here to look in.')
    if manifest:
        raise UsageError("usage", f"--manifest goes with a draft, and {reference} is not one. Leave it out.")
    store = RecordStore(root)
    prior = store.open_prior(store.find_prior(reference))
    corpus = copies.folder_of(repo, prior, corpus) if repo else corpus
    return replace(prior.frozen, read=copies.reader(repo, prior, corpus))
