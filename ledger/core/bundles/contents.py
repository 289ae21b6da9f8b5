"""What `ledger bundle` says of the bundle that it wrote."""

from dataclasses import dataclass
from typing import Literal

from ledger.core.bundles.index import FOLDER, LINKS
from ledger.core.bundles.subject import Subject
from ledger.core.format import layout
from ledger.core.format.result import Result
from ledger.core.verifier.problems import Problem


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
