"""Each triage decides something, about findings that exist. Whether it is right is the operator's word."""

from collections.abc import Iterator
from functools import lru_cache

from ledger.core.format.records import Receipt, Triage
from ledger.core.verifier.audit import Audit
from ledger.core.verifier.problems import Found, failed


def check(audit: Audit) -> Iterator[Found]:
    @lru_cache(maxsize=64)
    def admitted(id: str) -> frozenset[str]:
        findings = audit.record(audit.entries[id], Receipt).findings if kind(id) == "Receipt" else []
        return frozenset(finding.id for finding in findings if finding.admitted)

    def kind(id: str) -> str:
        """A record that is missing, or of a later format, is reported as that."""
        return audit.entries[id].type if id in audit.entries else "unknown"

    for entry, triage in audit.kept(Triage):
        if not (triage.status or triage.same_as or triage.split):
            yield failed(entry, "triage.invalid", "It has no status, no same_as and no split.")
        elif any(kind(it.subject) != "unknown" and it.finding not in admitted(it.subject) for it in triage.cited()):
            yield failed(entry, "triage.invalid", "It names a finding that no receipt admitted.")
        elif any(kind(id) not in ("Prior", "unknown") for case in triage.cases for id in case.priors):
            yield failed(entry, "triage.invalid", "What it names as a prior is not a prior.")
