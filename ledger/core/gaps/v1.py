"""Version 1 of what a receipt leaves unestablished. `verify` derives these codes again, so they never change."""

from typing import Final

from ledger.core.conclusion import Conclusion
from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding, Outcome
from ledger.core.format.records import Prior, Start

Key = tuple[str, str | None]

OF_FAILED_TRIAL: Final[list[Key]] = [("no_result", None), ("attested_failure", None), ("independent_time", None)]

_BY_OUTCOME: Final = {"admitted": (), "rejected": ("rejected_claims",), "no_findings": ("absence_of_faults",)}


def of_answer(outcome: Outcome, findings: list[Finding], frozen: Frozen) -> list[Key]:
    keys: list[Key] = []
    for finding in findings:
        if finding.admitted:
            keys += [("classification", finding.id), ("consequence", finding.id)]
            if finding.claim["repair"] is not None:
                keys.append(("repair_works", finding.id))
    codes = [*_BY_OUTCOME.get(outcome, ("no_result",)), "completeness"]
    if frozen.manifest.not_covered:
        codes.append("not_covered")
    return keys + [(code, None) for code in codes]


def of_run(prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool) -> list[Key]:
    applies = {
        "attested_failure": found.failure is not None,
        "files_read": frozen.settings.presentation == "workspace",
        "prior_superseded": bool(start.superseded_by),
        "source_manifest": prior.source_manifest is not None and not prior.source_manifest.checked,
        "tool_use": not found.decoded.traced,
        "session": not sessions,
        "agent_identity": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    return of_answer(found.outcome, found.findings, frozen) + [(code, None) for code in applies if applies[code]]
