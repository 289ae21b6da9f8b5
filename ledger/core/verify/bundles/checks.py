"""Verifying a bundle: its records as a ledger's are verified, and then that it holds what they give and no more."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from ledger.core.format import layout, records, sshsig
from ledger.core.format.base import Record, Result, sha256
from ledger.core.format.challenge import ChallengeReport
from ledger.core.format.receipt import Gap
from ledger.core.format.records import ancestry
from ledger.core.verify import checks, summary
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.bundles import archive, readme, subject
from ledger.core.verify.bundles.archive import FOLDER, INDEX, LINKS, PATCH, README, Attempts, BundleIndex
from ledger.core.verify.bundles.subject import Subject
from ledger.core.verify.entries import Entry, reason
from ledger.core.verify.links import check_accounted
from ledger.core.verify.problems import Found, Problem, Problems, failed, unchecked
from ledger.core.verify.summary import Verification
from ledger.core.verify.tree import History, MemoryTree

# These speak of records that a bundle leaves out. Which files belong in it is judged here, and more strictly.
_OF_A_WHOLE_LEDGER = ("file.unbound", "history.", "link.dangling", "reveal.missing", "study.")


Match = Literal["same_file", "line_ends", "repaired", "quote_present", "quote_absent", "file_absent"]

_AS_OF_A_LEDGER = ("classification", "signer_identity", "agent_identity", "independent_time")


class Opened(NamedTuple):
    """Paths in `audit`'s problems are names of members. `subject` is None unless its records were recomputed."""

    audit: Audit
    subject: Subject | None


def examine(data: bytes, policy: Policy) -> Opened:
    try:
        return examine_members(archive.read(data), policy)
    except archive.BadArchive as error:
        return _refused(policy, failed(None, error.code, str(error)))


def examine_members(members: Mapping[str, bytes], policy: Policy) -> Opened:
    """Each stage needs the one before, so the first that fails is the last."""
    members = archive.as_written(members)
    if INDEX not in members:
        message = f"This archive has no {INDEX}, so it is no bundle. Ask for the file as it was written."
        return _refused(policy, failed(None, "bundle.malformed", message))
    try:
        listed = archive.parse_index(members[INDEX])
    except archive.LaterVersion:
        message = "A later release made this bundle, so it was not checked. Upgrade evidence-ledger."
        return _refused(policy, unchecked(INDEX, "record.unknown_format", message))
    except ValueError as error:
        return _refused(policy, failed(INDEX, "bundle.malformed", f"The index is malformed: {reason(error)}."))
    audit = examine_records(members, policy)
    if any(problem.state == "failed" for problem in audit.problems.all()):
        return Opened(audit, None)
    try:
        found = subject.open_subject(audit, listed)
    except subject.IndexMismatch as error:
        return Opened(audit.with_problems([failed(INDEX, "bundle.mismatch", f"The index is wrong: {error}.")]), None)
    except subject.NotRecomputed:
        message = "The finding or its trial was not recomputed, so the README and the files beside it were not checked."
        return Opened(audit.with_problems([unchecked(README, "bundle.unchecked", message)]), None)
    return Opened(audit.with_problems([*_check_top(members, found), *_check_rest(members, audit, found)]), found)


def examine_records(members: Mapping[str, bytes], policy: Policy) -> Audit:
    folders = tuple(f"{FOLDER}{folder}/" for folder in layout.FOLDERS)
    tree = MemoryTree({name.removeprefix(FOLDER): data for name, data in members.items() if name.startswith(folders)})
    links = _links(members)
    whole = checks.examine(tree, History("absent"), policy, absent=links)
    found = [it for it in whole.problems.found if not it.item.code.startswith(_OF_A_WHOLE_LEDGER)]
    found = [it for it in found if not (it.item.code == "evidence.missing" and subject.is_left_out(it.item.path))]
    for name in {name for name in members if name.startswith(LINKS)}.difference(map(link_name, links)):
        found.append(
            failed(name.removeprefix(FOLDER), "evidence.altered", "This is not the record that its name gives.")
        )
    audit = replace(whole, problems=Problems(found))
    found += check_accounted(audit)
    return replace(audit, problems=Problems(map(_in_bundle, found)))


def _refused(policy: Policy, problem: Found) -> Opened:
    return Opened(replace(examine_records({}, policy), problems=Problems([problem])), None)


def _in_bundle(found: Found) -> Found:
    """Only the sender put a review here, so a bad one fails. Nobody here can run `ledger recover`."""
    item = found.item
    path, message = item.path and FOLDER + item.path, item.message
    if "`ledger recover`" in message:
        message = message.partition(". ")[0] + "."
    if item.code == "review.invalid":
        return Found(None, Problem(item.code, "failed", path, message.removesuffix(" The review is ignored.")))
    return Found(found.owner, replace(item, path=path, message=message))


def _links(members: Mapping[str, bytes]) -> dict[str, tuple[str, ...]]:
    """Return the parents of each link. A link needs no signature: a root key's record fixes it by its hash."""
    found = {}
    for name, data in members.items():
        if name.startswith(LINKS) and name == link_name(id := sha256(data)):
            with suppress(ValueError):
                parents = records.load(data).get("parents")
                found[id] = tuple(it for it in parents if type(it) is str) if type(parents) is list else ()
    return found


def link_name(id: str) -> str:
    return f"{LINKS}{id}.json"


def _check_top(members: Mapping[str, bytes], found: Subject) -> Iterator[Found]:
    summary, brought = readme.summary(found), readme.reproducer(found)
    if clash := clashing(brought):
        yield failed(clash, "bundle.mismatch", "A file of the reproducer has a name that the bundle needs for itself.")
    expected = brought | summary
    for name in sorted({*expected, *(name for name in members if not name.startswith(FOLDER))}):
        if name not in expected:
            yield failed(name, "file.unbound", "The signed records do not give this file.")
        elif members.get(name) != expected[name]:
            what = "was edited: it is not what the signed records give" if name in members else "is missing"
            yield failed(name, "bundle.mismatch", f"This file {what}.")


def clashing(brought: Mapping[str, bytes]) -> str | None:
    taken = (README.lower(), PATCH, FOLDER.removesuffix("/"))
    return next((name for name in brought if name.encode().lower().decode().partition("/")[0] in taken), None)


def _check_rest(members: Mapping[str, bytes], audit: Audit, found: Subject) -> Iterator[Found]:
    bound = _bound(audit, found.core)
    attached = subject.attached(audit, found.index, found.core, bound)
    entries = [*found.core, *attached]
    paths = {*bound, *_bound(audit, attached), *(it.path + end for it in entries for end in ("", layout.SIGNATURE))}
    links = _links(members)
    accepted = [head for heads in (audit.keys.removed.values() if audit.keys else ()) for head in heads]
    reached = ancestry(accepted, lambda id: audit.entries[id].parents if id in audit.entries else links.get(id, ()))
    expected = {INDEX, *(FOLDER + path for path in paths), *map(link_name, reached & links.keys())}
    for name in members:
        if name.startswith(FOLDER) and name not in expected:
            yield failed(name, "file.unbound", "This file is no part of the finding's records.")


def _bound(audit: Audit, entries: list[Entry]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        if entry.type != "unknown":
            sealed = records.parse(audit.file(entry.path, entry.sha256) or b"").sealed
            found |= subject.files_of(entry, audit.record(entry, Record), sealed, audit.frozen(entry.sha256))
    return found


def assemble(held: Mapping[str, bytes], listed: BundleIndex, found: Subject) -> bytes:
    """Return the archive. `held` are the members below the bundle's folder, but for the index."""
    brought = readme.reproducer(found)
    members = (
        readme.summary(found)
        | brought
        | {INDEX: archive.encode_index(listed)}
        | {name: held[name] for name in sorted(held)}
    )
    return archive.write(members, executable=brought)


@dataclass(frozen=True)
class Covered(Result):
    """The one finding that a bundle covers. `path` is from the top of the project, and `trial` is a trial's result."""

    run: str
    finding: str
    receipt: str
    project: str | None
    commit: str | None
    path: str
    line: int | None
    condition: str
    trial: str | None
    attempts: Attempts
    evidence: str
    challenges: list[ChallengeReport]
    reviews: list["BundledReview"]


@dataclass(frozen=True)
class BundledReview(Result):
    verdict: str
    part: str | None
    because: str
    signer: str
    standing: str
    counts: bool


@dataclass(frozen=True)
class Against(Result):
    """How the reader's own file compares. `line` is where the quote first occurs in it."""

    match: Match
    path: str
    line: int | None


@dataclass(frozen=True)
class BundleVerification(Verification):
    """`bundle` is None if the result is `failed`, or the finding was not recomputed. `replay` is a trial's result."""

    bundle: Covered | None = None
    against: Against | None = None
    replay: str | None = None


def compare(found: Subject, data: bytes | None) -> Against:
    """`data` is the reader's copy of the cited file."""
    if data is None:
        return Against("file_absent", found.path, None)
    data = found.frozen.files[str(found.finding.path)].presented(data) or data
    examined, claim = found.frozen.read(found.frozen.files[str(found.finding.path)]), found.trial.finding.claim
    texts = (
        data,
        examined,
        found.finding.claim["exact_bytes"].encode(),
        (claim["repair"] or {}).get("after_exact", "").encode(),
    )
    own, theirs, quote, repair = (it.replace(b"\r\n", b"\n") for it in texts)
    line = own.count(b"\n", 0, own.index(quote)) + 1 if quote in own else None
    change = found.trial.changes.get(str(found.finding.path))
    if own == theirs:
        return Against("same_file" if data == examined else "line_ends", found.path, line)
    if change and (own == change.after.replace(b"\r\n", b"\n") or (repair in own and repair not in theirs)):
        return Against("repaired", found.path, line)
    return Against("quote_present" if line else "quote_absent", found.path, line)


def summarise(opened: Opened, against: Against | None = None, replay: str | None = None) -> BundleVerification:
    whole = summary.summarise(opened.audit)
    found = opened.subject if whole.result != "failed" else None
    texts = {
        "other_runs": "Anything about other findings or runs. The count of attempts is the sender's word.",
        "prompt": bool(found and found.prior.known_cases)
        and "That the prompt is what the prior gives. It told of other cases, which a bundle leaves out.",
        "later_records": "That no later record, such as a refutation or the removal of a key, says otherwise.",
        "corpus_origin": not (against and against.match in ("same_file", "line_ends"))
        and f"That the examined file is the one that you have.{'' if against else ' Give --against with a checkout.'}",
        "execution": bool(found and found.report and replay != found.report.result)
        and "That the trial ran as recorded. The README's steps, or --replay, run it again.",
    }
    gaps = [Gap(code=code, text=text) for code, text in texts.items() if isinstance(text, str)]
    gaps += [gap for gap in whole.not_established if gap.code in _AS_OF_A_LEDGER]
    given: dict[str, Any] = {field.name: getattr(whole, field.name) for field in fields(whole)}
    given |= {"not_established": gaps, "bundle": found and _covered(found), "against": against, "replay": replay}
    return BundleVerification(**given)


def _covered(found: Subject) -> Covered:
    source = found.prior.source
    return Covered(
        run=found.receipt.run,
        finding=found.finding.id,
        receipt=found.index.receipt,
        project=source.origin if source else None,
        commit=found.commit,
        path=found.path,
        line=found.finding.line,
        condition=found.finding.claim["condition"],
        trial=found.report.result if found.report else None,
        attempts=found.index.attempts,
        evidence="disputed" if found.index.attempts.other_disputes else found.weighed(lambda it: it.counts).word,
        challenges=[it.report for it in found.challenges if it.report],
        reviews=[
            BundledReview(
                it.review.verdict,
                it.review.part,
                it.review.because,
                sshsig.fingerprint(it.review.signer),
                it.standing,
                it.counts,
            )
            for it in found.reviews
        ],
    )
