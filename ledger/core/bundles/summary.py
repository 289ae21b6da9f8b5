"""What `ledger verify` says of a bundle."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from ledger.core.bundles.index import Attempts
from ledger.core.bundles.subject import Subject
from ledger.core.bundles.verifier import Opened
from ledger.core.format.receipt import Gap
from ledger.core.format.result import Result
from ledger.core.verifier import summary
from ledger.core.verifier.summary import Verification

Match = Literal["same_file", "quote_present", "quote_absent", "file_absent"]

_AS_OF_A_LEDGER = ("classification", "signer_identity", "agent_identity", "independent_time")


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
    if (at := data.find(found.finding.claim["exact_bytes"].encode())) < 0:
        return Against("quote_absent", found.path, None)
    same = data == found.frozen.read(found.frozen.files[str(found.finding.path)])
    return Against("same_file" if same else "quote_present", found.path, data.count(b"\n", 0, at) + 1)


def summarise(opened: Opened, against: Against | None = None, replay: str | None = None) -> BundleVerification:
    whole = summary.summarise(opened.audit)
    found = opened.subject if whole.result != "failed" else None
    texts = {
        "other_runs": "Anything about other findings or runs. The count of attempts is the sender's word.",
        "later_records": "That no later record, such as a refutation or the removal of a key, says otherwise.",
        "corpus_origin": not (against and against.match == "same_file")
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
    )
