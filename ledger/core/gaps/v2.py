"""Version 2 adds codes to those of version 1: the decoder's own, and those that the start and the prior give."""

from ledger.core.conclusion import Conclusion
from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding, Outcome
from ledger.core.format.records import Prior, Start
from ledger.core.gaps import v1


def of_answer(outcome: Outcome, findings: list[Finding], frozen: Frozen) -> list[v1.Key]:
    return v1.of_answer(outcome, findings, frozen) + _of_claims(findings)


def _of_claims(findings: list[Finding]) -> list[v1.Key]:
    keys: list[v1.Key] = []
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


def of_run(prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool) -> list[v1.Key]:
    applies = {
        "blind_run": frozen.settings.framing == "directed",
        "first_try": start.corrects is not None,
    }
    keys = v1.of_run(prior, frozen, start, found, sessions=sessions) + _of_claims(found.findings)
    added = {*found.decoded.gaps, *(code for code in applies if applies[code])}
    return keys + [(code, None) for code in sorted(added) if (code, None) not in keys]
