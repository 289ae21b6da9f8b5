"""A maintainer's answer to a bundle: signing it with no clone, and adding it to the ledger that sent the bundle."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ledger.bundles import checking
from ledger.cases.review import check_words, masked_because
from ledger.core.errors import CheckFailed, LedgerError, UsageError
from ledger.core.format import layout, limits, sshsig, strictjson
from ledger.core.format.base import Model, Result
from ledger.core.format.challenge import PARTS
from ledger.core.format.records import Review
from ledger.core.verify import entries, reviews
from ledger.core.verify.audit import Policy
from ledger.documents import decode
from ledger.options import StrPath, Trust, finding_id, one_word, optional_path, several
from ledger.store import files
from ledger.store.audit import examine
from ledger.store.files import destination
from ledger.store.journal import Change, Journal
from ledger.store.keys import signing_key
from ledger.store.keys.signer import Signer
from ledger.store.policy import read_policy
from ledger.store.repository import Repository
from ledger.store.secrets.masking import Masker
from ledger.store.writer import make

_REPLY_BYTES = limits.MIB


class _ReplyFile(Model):
    """The review's file and its signature as strings, so that a mail program or a formatter cannot change a byte."""

    record: str
    signature: str


@dataclass(frozen=True)
class Replied(Result):
    """`sha256` is the review's, and `path` is the reply's file or, after an import, the review's place in the ledger.

    `standing` and `commit` are None until it is imported. `commit` stays so if the ledger had the review already.
    """

    sha256: str
    path: str
    run: str
    finding: str
    verdict: str
    because: str
    fingerprint: str
    standing: str | None = None
    commit: str | None = None


def review_bundle(
    bundle: StrPath,
    verdict: str,
    because: str,
    out: StrPath,
    *,
    finding: str | None = None,
    reclassified_as: str | None = None,
    part: str | None = None,
    key: StrPath | None = None,
) -> Replied:
    """Sign a verdict on a bundle's finding, and write it to `out` for the sender to import. It needs no ledger."""
    check_words(verdict, because)
    audit, found = checking.load(bundle, Policy())
    failures = [problem for problem in audit.problems.all() if problem.state == "failed"]
    if failures or found is None or audit.keys is None:
        error = CheckFailed if failures else LedgerError
        raise error("bundle.unsound", f"Nothing was signed, since `ledger verify {bundle}` does not pass.")
    if finding is not None and finding_id(finding) != found.finding.id:
        raise UsageError("finding.unknown", f"This bundle is about {found.finding.id}. Leave out {finding}.")
    if os.path.exists(out) and os.path.samefile(out, bundle):
        raise UsageError("usage", "--out names the bundle itself. Give the reply a name of its own, as reply.json.")
    signer = _signer(key)
    fields = {
        "subject": found.index.receipt,
        "run": found.receipt.run,
        "finding": found.finding.id,
        "verdict": verdict,
        "because": masked_because(because, Masker(os.environ, {})),
        "reclassified_as": reclassified_as,
        "part": part and one_word(part, PARTS, "--part"),
    }
    if refusal := reviews.objection(audit, Review.model_construct(signer=signer.public_key, **fields)):  # type: ignore[arg-type]
        raise UsageError(*refusal)
    new = make(signer, Review, ledger=audit.keys.ledger, parents=[], **fields)  # type: ignore[arg-type]
    reply = _ReplyFile(record=new.data.decode(), signature=new.files[new.path + layout.SIGNATURE].decode())
    with destination(out, None) as stream:
        stream.write(strictjson.dumps(reply.to_json()))
    return _replied(new.record, new.sha256, os.fspath(out))


def _signer(key: StrPath | None) -> Signer:
    """A maintainer has seldom made a key for the ledger, so the message names the one that they have."""
    path = optional_path(key)
    if key is None and not signing_key.locate(path).exists():
        message = "Give the SSH key that your code host lists for you, as in --key ~/.ssh/id_ed25519."
        raise UsageError("key.missing", message)
    return signing_key.load(path)


def import_reply(repo: Repository, reply: StrPath, reviewers: Iterable[StrPath]) -> Replied:
    """The review is committed as it was signed, so this needs no key."""
    policy = read_policy(Trust(reviewers=[*map(Path, several(reviewers))]))
    item, review, data, signature = _read(reply)
    if policy.reviewers and review.signer not in policy.reviewers:
        raise _refused("reply.untrusted", f"--reviewer does not list its key, {sshsig.fingerprint(review.signer)}.")
    journal, id = Journal(repo), item.sha256
    with journal.locked():
        repo.require_idle(UsageError)
        audit = examine(repo.root, policy)
        if audit.keys is None or review.ledger != audit.keys.ledger:
            raise _refused("reply.foreign", "It answers a bundle of another ledger.")
        if refusal := reviews.objection(audit, review):
            cure = " Keep the file, and import it after `ledger reveal`." * (refusal[0] == "review.sealed")
            raise UsageError(refusal[0], refusal[1] + cure)
        path = layout.place(review, id)
        if id not in audit.entries:
            message = f"Import a review of {review.finding} of run {review.run}: {review.verdict}"
            change = Change(message, {path + layout.SIGNATURE: signature, path: data}, base=repo.head())
            journal.add(audit.keys.ledger, change)
        commits = journal.flush(audit.keys.ledger)
    commit = None if id in audit.entries else str(commits[-1][1])
    return _replied(review, id, path, reviews.standing(audit, review), commit)


def _read(path: StrPath) -> tuple[entries.Entry, Review, bytes, bytes]:
    raw = files.read_input(path, _REPLY_BYTES, "reply")
    try:
        reply = _ReplyFile.model_validate(strictjson.loads(decode(raw, "strict").encode()))
    except ValueError:
        message = f"{os.fspath(path)} is not a reply. Give the file that `ledger review BUNDLE --out` wrote, as it was."
        raise UsageError("reply.malformed", message) from None
    data, signature = reply.record.encode(), reply.signature.encode()
    try:
        item = entries.load("", data, signature if len(signature) <= limits.SIGNATURE_BYTES else b"")
    except entries.Invalid as error:
        raise _refused("reply.invalid", str(error)) from None
    review = item.record
    if not isinstance(review, Review) or review.parents or review.sealed or layout.bound_files(review, ""):
        raise _refused("reply.invalid", "What it holds is no review that this release can read.")
    return item.entry, review, data, signature


def _refused(code: str, why: str) -> LedgerError:
    return CheckFailed(code, f"The reply was not imported. {why}")


def _replied(review: Review, id: str, path: str, standing: str | None = None, commit: str | None = None) -> Replied:
    key = sshsig.fingerprint(review.signer)
    return Replied(id, path, review.run, review.finding, review.verdict, review.because, key, standing, commit)
