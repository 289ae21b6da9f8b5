"""`ledger bundle`: taking one finding out of a ledger. It needs no key, and records nothing."""

import logging
import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ledger.bundles import text
from ledger.cases import evidence
from ledger.cases.casebook import Casebook
from ledger.core.errors import CheckFailed, LedgerError, UsageError
from ledger.core.format import layout, limits, records
from ledger.core.format.base import Result, sha256
from ledger.core.format.records import Receipt
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.bundles import archive, checks, readme, subject
from ledger.core.verify.bundles.archive import FOLDER, LINKS, VERSION, Attempts, BundleIndex
from ledger.core.verify.bundles.subject import Subject
from ledger.core.verify.entries import Entry
from ledger.core.verify.links import parents_of
from ledger.core.verify.problems import Problem
from ledger.options import Progress, StrPath
from ledger.store import naming
from ledger.store.files import destination
from ledger.store.reading import Reading, RecordedFinding, RunView, open_reading
from ledger.store.records import RecordStore, Signed


@dataclass(frozen=True)
class Contents(Result):
    """What a bundle holds beside its finding.

    `files` are the corpus files whose text it holds, and `listed_files` counts all whose names and hashes it gives.
    `evidence` names what the agent and the commands printed. `other_records` show that a removed key was accepted.
    """

    other_findings: list[str]
    files: list[str]
    listed_files: int
    known_conditions: int
    evidence: list[str]
    other_records: int
    sealed: bool


@dataclass(frozen=True)
class Bundled(Result):
    """`result` and `problems` are what `verify` says of the bundle. `trial` is the included trial's result."""

    path: str
    size: int
    sha256: str
    run: str
    finding: str
    trial: str | None
    result: Literal["verified", "incomplete"]
    problems: list[Problem]
    discloses: Contents


def contents(members: dict[str, bytes], found: Subject, sealed: bool) -> Contents:
    manifest = found.frozen.manifest
    dated = [name.rpartition("/")[2] for name in members if name.startswith(f"{FOLDER}{layout.RECEIPTS}/2")]
    return Contents(
        other_findings=[item.id for item in found.receipt.findings if item.id != found.finding.id],
        files=[file.path for file in manifest.files if FOLDER + layout.corpus_path(file.sha256) in members],
        listed_files=len(manifest.files) + len(manifest.support) + len(manifest.not_covered),
        known_conditions=len(found.frozen.conditions),
        evidence=sorted({name for name in dated if name.endswith(".txt")}),
        other_records=sum(name.startswith(LINKS) for name in members),
        sealed=sealed,
    )


def bundle(
    source: StrPath, run: str, finding: str | None, out: StrPath, *, unseal: bool, progress: Progress | None
) -> Bundled:
    with open_reading(source, None, progress) as (root, reading):
        data, opened, sealed = _made(root, reading, run, finding, unseal)
        with destination(out, root) as stream:
            stream.write(data)
    problems, found = opened.audit.problems.all(), opened.subject
    assert found
    return Bundled(
        path=os.fspath(out),
        size=len(data),
        sha256=sha256(data),
        run=found.receipt.run,
        finding=found.finding.id,
        trial=found.report.result if found.report else None,
        result="incomplete" if problems else "verified",
        problems=problems,
        discloses=contents(archive.read(data), found, sealed),
    )


def as_text(source: StrPath, run: str, finding: str | None, *, unseal: bool) -> str:
    with open_reading(source) as (root, reading):
        found = _made(root, reading, run, finding, unseal)[1].subject
    assert found
    return text.report(found)


def _made(
    root: Path, reading: Reading, run: str, finding: str | None, unseal: bool
) -> tuple[bytes, checks.Opened, bool]:
    view, tried = _choose(reading, run, finding)
    runs = [reading.audit.runs[it.id] for it in (view.receipt.run, tried, *view.challenges) if it]
    core = subject.core(reading.audit, runs)
    sealed = any(entry.seal == "sealed" for entry in core)
    if sealed and not unseal:
        raise UsageError(
            "bundle.sealed",
            f"Run {runs[0].id} is sealed, and a bundle holds its prior and its answer in the open. "
            "Add --unseal to write it all the same. The ledger stays sealed.",
        )
    listed = BundleIndex(
        bundle=VERSION,
        receipt=view.receipt.entry.sha256,
        finding=view.id,
        trial=tried.receipts[0].entry.sha256 if tried else None,
        attempts=_attempts(reading, view),
    )
    return *_pack(_gather(root, reading.audit, listed, core), listed), sealed


def _choose(reading: Reading, reference: str, finding: str | None) -> tuple[RecordedFinding, RunView | None]:
    """Of a case, take the finding that its evidence rests on, and of its trials the newest with a verdict."""
    if reference.strip().lower().startswith("c-"):
        if finding is not None:
            raise UsageError("usage", f"A case needs no finding after it. Leave out {finding}, or name its run.")
        claimed = Casebook.of_ledger(reading).find(reference).claimed
        reference, finding = claimed.run, claimed.finding
    run, named = naming.find_run(reading, reference), None
    if plan := run.start.trial:
        named, run, finding = run, naming.find_run(reading, plan.run), finding or plan.finding
    elif about := run.start.challenge:
        run, finding = naming.find_run(reading, about.run), finding or about.finding
    if len(run.receipts) != 1 or run.invalid or run.prior is None:
        raise _unsound(f"Run {run.id} has no one receipt that verifies.")
    admitted = [item for item in run.receipts[0].findings if item.admitted]
    if finding is None and len(admitted) != 1:
        has = ", ".join(item.id for item in admitted[:20]) or "none"
        raise UsageError("finding.unknown", f"Name one admitted finding. Run {run.id} has: {has}.")
    id = admitted[0].id if finding is None else naming.find_finding(run, finding)
    if (view := next((item for item in admitted if item.id == id), None)) is None:
        raise UsageError("finding.not_admitted", f"{id} broke a rule, so it cannot be bundled. See `ledger show`.")
    if reading.withdrawn.may_repeat(view.receipt.entry):
        raise _unsound(f"A file of run {run.id} was withdrawn, and a bundle would repeat what it held.")
    if not (view.claim.quote or view.sealed or view.record.claim is None):
        raise UsageError("finding.unquoted", f"{id} quotes no code, so there is nothing for a bundle to show.")
    results, newest = view.results, view.deciding
    if named and not results.get(named.id):
        raise UsageError("bundle.trial", f"{named.id} is no trial of {id} with a result. Name the run: {run.id}.")
    if named and newest and results[newest] not in ("demonstrated", results[named.id]):
        message = f"The trial {newest} ended {results[newest]}, and a bundle may not pass over that."
        raise UsageError("bundle.trial", f"{message} Name the run: {run.id}.")
    return view, named or (reading.run(newest) if newest else None)


def _attempts(reading: Reading, view: RecordedFinding) -> Attempts:
    priors = [run.prior for run in reading.audit.counted_runs() if run.kind == "judgment"]
    results = list(view.results.values())
    case, own = Casebook.of_ledger(reading).of(*view.key), {it.record for it in evidence.of([view]).disputes}
    if case and case.status in ("dismissed", "wont_fix", "fixed", "gone"):
        logging.getLogger("ledger").warning("Its case %s is %s, and the bundle does not say so.", case.id, case.status)
    same = case and any((it.receipt, it.finding) == view.key for it in case.claims)
    return Attempts(
        other_disputes=len({it.record for it in case.evidence.disputes} - own) if case and same else 0,
        runs=priors.count(view.receipt.run.prior_sha256),
        ledger_runs=len(priors),
        trials=len(results),
        demonstrated=results.count("demonstrated"),
    )


def _gather(root: Path, audit: Audit, listed: BundleIndex, core: list[Entry]) -> dict[str, bytes]:
    """Read the records and their files, sealed ones from the vault. What is missing is for the verifier to judge."""
    store, held = RecordStore(root), dict[str, bytes]()

    def take(entries: list[Entry]) -> dict[str, str]:
        bound: dict[str, str] = {}
        for entry in entries:
            for path in (entry.path, entry.path + layout.SIGNATURE):
                held[path] = audit.tree.read(path, limits.FILE_BYTES)
            if entry.type != "unknown":
                signed = Signed(records.parse(held[entry.path]), entry.sha256, entry.path, held[entry.path])
                frozen = store.open_prior(signed).frozen if entry.type == "Prior" else None  # type: ignore[arg-type]
                bound |= subject.files_of(entry, store.whole(signed), signed.record.sealed, frozen)
        return bound

    bound = take(core)
    attached = subject.attached(audit, listed, core, bound)
    # The vault may still hold a file that was withdrawn.
    withdrawn = {it.kept.path for it in attached if isinstance(it.kept, records.Withdrawal)}
    for path, id in (bound | take(attached)).items():
        if path not in withdrawn and (data := store.file(path, id)) is not None:
            held[path] = data
    links = {checks.link_name(it.sha256): audit.file(it.path, it.sha256) for it in _links(audit, [*core, *attached])}
    return {FOLDER + path: data for path, data in held.items()} | {name: it for name, it in links.items() if it}


def _links(audit: Audit, held: list[Entry]) -> set[Entry]:
    """Return the records on a shortest way from a removed key's accepted heads down to each that it signed."""
    found = set()
    for key, heads in (audit.keys.removed if audit.keys else {}).items():
        child: dict[str, str | None] = dict.fromkeys(heads)
        todo = deque(heads)
        while todo:
            id = todo.popleft()
            for parent in parents_of(audit, id):
                if parent not in child:
                    child[parent] = id
                    todo.append(parent)
        for entry in held:
            above = (
                child.get(entry.sha256)
                if entry.signer == key and records.TABLE[entry.type].signers == "listed"
                else None
            )
            while above:
                found.add(audit.entries[above])
                above = child[above]
    return found.difference(held)


def _pack(held: dict[str, bytes], listed: BundleIndex) -> tuple[bytes, checks.Opened]:
    """Nothing is handed out that `verify` would fail."""
    audit = checks.examine_records(held, Policy())
    _require_sound(audit)
    try:
        if (entry := audit.entries.get(listed.receipt)) and (receipt := audit.record(entry, Receipt)).results:
            listed = listed.model_copy(
                update={"result": next(it for it in receipt.findings if it.id == listed.finding)}
            )
        found = subject.open_subject(audit, listed)
        if clash := checks.clashing(readme.reproducer(found)):
            raise archive.BadArchive("bundle.unsafe", f"The reproducer's file {clash} has a name that a bundle needs.")
        data = checks.assemble(held, listed, found)
    except (subject.IndexMismatch, subject.NotRecomputed):
        why = "".join(f" {problem.message}" for problem in audit.problems.all()[:1])
        raise _unsound(f"The finding or its trial cannot be recomputed, so nobody could check a bundle.{why}") from None
    except archive.BadArchive as error:
        cure = "Narrow the corpus, and run again." if error.code == "bundle.too_large" else "Try it under another name."
        raise UsageError(error.code, f"{str(error).partition('. ')[0].removesuffix('.')}. {cure}") from None
    opened = checks.examine(data, Policy())
    _require_sound(opened.audit)
    return data, opened


def _require_sound(audit: Audit) -> None:
    for problem in audit.problems.all():
        if problem.state == "failed":
            raise _unsound(f"The finding's records fail ({problem.code}, {problem.path}): {problem.message}")


def _unsound(why: str) -> LedgerError:
    return CheckFailed("bundle.unsound", f"{why} No bundle was written. See `ledger verify`.")
