"""What a receipt leaves unestablished. `verify` derives these codes again."""

from typing import Final

from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding, GapKey, Outcome
from ledger.core.format.records import Prior, Start
from ledger.core.protocols import versions
from ledger.core.protocols.conclusion import Conclusion

OF_FAILED_TRIAL: Final[list[GapKey]] = [("no_result", None), ("attested_failure", None), ("independent_time", None)]

_BY_OUTCOME: Final = {"admitted": (), "rejected": ("rejected_claims",), "no_findings": ("absence_of_faults",)}


def version_of(prior: Prior, start: Start) -> int:
    """Formats 1 and 2 named no version, and took that of their newest part. Neither has a later one than 2."""
    return start.gaps or min(max(start.format, prior.format, prior.rules, start.agent.decoder if start.agent else 1), 2)


def of_answer(outcome: Outcome, findings: list[Finding], frozen: Frozen) -> list[GapKey]:
    """What a check leaves open, which has no run."""
    return _of_outcome(outcome, findings, frozen) + _of_optional_fields(findings)


def of_run(
    prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool, exposed: bool = False
) -> list[GapKey]:
    switches = versions.GAPS[version_of(prior, start)]
    applies = {
        "attested_failure": found.failure is not None,
        "files_read": frozen.lists_only,
        "other_parts": frozen.part is not None,
        "fresh_session": frozen.challenged is not None and start.agent is None,
        "prior_superseded": bool(start.superseded_by),
        "source_manifest": prior.source_manifest is not None and not prior.source_manifest.checked,
        "tool_use": not found.decoded.traced,
        "session": not sessions,
        "agent_identity": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    keys = _of_outcome(found.outcome, found.findings, frozen) + [(code, None) for code in applies if applies[code]]
    if switches.optional_fields:
        keys += _of_optional_fields(found.findings)
    if switches.circumstances:
        more = {
            "blind_run": frozen.settings.framing == "directed" and not frozen.challenged,
            "first_try": start.corrects is not None,
        }
        added = {*found.decoded.gaps, *(code for code in more if more[code])}
        keys += [(code, None) for code in sorted(added) if (code, None) not in keys]
    if switches.results_together and found.results:
        keys = [("classification", None), ("consequence", None), *keys]
    if switches.key_exposure and exposed:
        keys.append(("key_exposed", None))
    return keys


def _of_outcome(outcome: Outcome, findings: list[Finding], frozen: Frozen) -> list[GapKey]:
    keys: list[GapKey] = []
    for finding in findings:
        if finding.admitted:
            keys += [("classification", finding.id), ("consequence", finding.id)]
            if finding.claim["repair"] is not None:
                keys.append(("repair_works", finding.id))
    if frozen.challenged:
        return [("challenge_right" if outcome == "admitted" else "no_result", None)]
    codes = [*_BY_OUTCOME.get(outcome, ("no_result",)), "completeness"]
    if frozen.manifest.not_covered:
        codes.append("not_covered")
    return keys + [(code, None) for code in codes]


def _of_optional_fields(findings: list[Finding]) -> list[GapKey]:
    keys: list[GapKey] = []
    for finding in findings:
        if finding.admitted:
            claim = finding.claim
            edits = any(place.get("after_exact") is not None for place in claim.get("related") or ())
            applies = {
                "repair_works": edits and claim["repair"] is None,
                "severity": claim.get("severity") is not None,
                "reproducer": claim.get("reproducer") is not None,
            }
            keys += [(code, finding.id) for code in applies if applies[code]]
    return keys
