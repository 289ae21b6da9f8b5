"""What the rules make of an answer."""

from dataclasses import dataclass
from typing import Literal

from ledger.core.format.receipt import Finding, Violation


@dataclass(frozen=True)
class Judgment:
    """`violations` holds them all: those of the answer as a whole, then those of each finding."""

    outcome: Literal["admitted", "no_findings", "rejected"]
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]
