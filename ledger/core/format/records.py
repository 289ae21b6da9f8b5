"""The signed records of format 1. `docs/format.md` is the reference.

Released models never change, because a ledger written by a release must verify in every later one.
"""

from typing import Annotated, Any, Final, Literal

from pydantic import Field, StringConstraints

from ledger.core.format import limits, strictjson
from ledger.core.format.base import Count, FindingId, GitId, Instant, Model, PublicKey, RunId, Seconds, Sha256, Text
from ledger.core.format.prior import Condition, ConditionId, Remap, Settings, SourceManifest
from ledger.core.format.receipt import Execution, Failure, Finding, Gap, NotRetained, Outcome, Session, Violation
from ledger.core.format.runtime import AgentPlan, RuntimeReport
from ledger.core.format.trial import TrialPlan, TrialReport

CONTEXT: Final = "urn:evidence-ledger:context:1"
FORMAT: Final = 1

Kind = Literal["judgment", "trial"]
Verdict = Literal["upheld", "refuted", "reclassified", "undecided"]


class Evidence(Model):
    """A file in the record's own folder."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,79}$")]
    sha256: Sha256
    size: Count


class Record(Model):
    """The fields of every record."""

    context: Literal["urn:evidence-ledger:context:1"] = Field(alias="@context")
    type: str
    format: Annotated[int, Field(ge=FORMAT, le=FORMAT)]
    ledger: Sha256 | None
    signer: PublicKey
    created: Instant
    parents: list[Sha256]
    sealed: Sha256 | None
    evidence: list[Evidence]
    corpus_files: list[Sha256]

    def names(self) -> list[str]:
        """Return the hashes of the records that this one names, parents aside."""
        return []


class Genesis(Record):
    type: Literal["Genesis"]
    nonce: Sha256
    root_keys: Annotated[list[PublicKey], Field(min_length=1)]
    run_keys: list[PublicKey]


class RemovedKey(Model):
    """A removed key's records count only if they are among `accepted` or their ancestors."""

    key: PublicKey
    accepted: list[Sha256]


class KeyChange(Record):
    type: Literal["KeyChange"]
    previous: Annotated[list[Sha256], Field(min_length=1)]
    root_keys: Annotated[list[PublicKey], Field(min_length=1)]
    run_keys: list[PublicKey]
    removed: list[RemovedKey]

    def names(self) -> list[str]:
        return [*self.previous, *(head for removed in self.removed for head in removed.accepted)]


class Prior(Record):
    """`known_conditions` and `settings` are null in a sealed prior."""

    type: Literal["Prior"]
    name: Text
    predecessors: list[Sha256]
    remaps: list[Remap]
    rules: int
    prompt_builder: int
    draft_sha256: Sha256
    corpus_sha256: Sha256
    prompt_sha256: Sha256
    known_conditions: list[Condition] | None
    settings: Settings | None
    source_manifest: SourceManifest | None
    extra: dict[str, Any]

    def names(self) -> list[str]:
        return self.predecessors


class Start(Record):
    """`agent` is null if the operator's script drives the agent, in a trial, and in a sealed start."""

    type: Literal["Start"]
    run: RunId
    kind: Kind
    prior_sha256: Sha256
    prior_commit: GitId | None
    superseded_by: list[Sha256]
    timeout: Seconds | None
    sessions: list[Session]
    agent: AgentPlan | None
    trial: TrialPlan | None

    def names(self) -> list[str]:
        return [self.prior_sha256, *([self.trial.subject] if self.trial else [])]


class Receipt(Record):
    """`violations` holds them all: those of the answer as a whole, then those of each finding."""

    type: Literal["Receipt"]
    run: RunId
    kind: Kind
    outcome: Outcome
    failure: Failure | None
    prior_sha256: Sha256
    prior_commit: GitId | None
    corpus_sha256: Sha256
    prompt_sha256: Sha256
    response_sha256: Sha256 | None
    sessions: list[Session]
    execution: Execution
    runtime: RuntimeReport | None
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]
    trial: TrialReport | None
    not_retained: list[NotRetained]
    not_established: Annotated[list[Gap], Field(min_length=1)]

    def names(self) -> list[str]:
        return [self.prior_sha256]


class Review(Record):
    """Anyone may sign one. It has no parents and is never a parent. `subject` is a receipt."""

    type: Literal["Review"]
    subject: Sha256
    run: RunId
    finding: FindingId
    verdict: Verdict
    because: Text
    reclassified_as: ConditionId | None

    def names(self) -> list[str]:
        return [self.subject]


class Approval(Record):
    """`subject` is the receipt of the trial that proposed the patch."""

    type: Literal["Approval"]
    subject: Sha256
    patch_sha256: Sha256

    def names(self) -> list[str]:
        return [self.subject]


class Reveal(Record):
    """`records` are the sealed records whose material this publishes."""

    type: Literal["Reveal"]
    prior_sha256: Sha256
    records: Annotated[list[Sha256], Field(min_length=1)]

    def names(self) -> list[str]:
        return [self.prior_sha256, *self.records]


class Withdrawal(Record):
    """`path` is relative to the ledger's folder."""

    type: Literal["Withdrawal"]
    path: Text
    file_sha256: Sha256
    because: Text


class Timestamp(Record):
    """Its evidence, `token.tsr`, is an RFC 3161 response over the bytes of the record `subject`."""

    type: Literal["Timestamp"]
    subject: Sha256
    authority: str

    def names(self) -> list[str]:
        return [self.subject]


TYPES: Final[dict[str, type[Record]]] = {
    model.__name__: model
    for model in (Genesis, KeyChange, Prior, Start, Receipt, Review, Approval, Reveal, Withdrawal, Timestamp)
}


class UnknownRecord(ValueError):
    """A format or type that this version does not know. That is unverified, which is not the same as invalid."""


def load(data: bytes) -> dict[str, Any]:
    """Parse a record's bytes as far as every format agrees: an object that names its signer. Raises `ValueError`."""
    fields = strictjson.loads(data, limits.RECORD_DEPTH)
    if not isinstance(fields, dict) or not isinstance(fields.get("signer"), str):
        raise ValueError("it is not a JSON object with a signer")
    return fields


def validate(fields: dict[str, Any]) -> Record:
    """Turn loaded fields into a record. Raises `UnknownRecord`, or another `ValueError` if they are malformed."""
    kind, version = fields.get("type"), fields.get("format")
    if type(version) is not int or type(kind) is not str:
        raise ValueError("it has no type or no format")
    if version != FORMAT:
        raise UnknownRecord(f"format {version}")
    if kind not in TYPES:
        raise UnknownRecord(f"type {kind[:40]!r}")
    return TYPES[kind].model_validate(fields)


def parse(data: bytes) -> Record:
    return validate(load(data))


def encode(record: Record) -> bytes:
    """Return the bytes to sign. What people look for comes first, and lists of hashes last."""
    fields = record.to_json()
    for name in ("parents", "sealed", "evidence", "corpus_files"):
        fields[name] = fields.pop(name)
    return strictjson.dumps(fields)
