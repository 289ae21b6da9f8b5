"""The signed records, the one table of their types, and their hash-linked graph. See `docs/spec/format.md`.

A model reads every format. What a released format may hold never changes: a later field is declared with `added`, and
a later value with `since`.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Final, Literal, NamedTuple, TypeVar

from pydantic import Field

from ledger.core.format import limits, strictjson
from ledger.core.format.base import (
    CONTEXT,
    FORMAT,
    SEALED_TEXT,
    FindingId,
    GitId,
    Model,
    PublicKey,
    Record,
    RunId,
    Seconds,
    Sha256,
    Text,
    added,
    since,
)
from ledger.core.format.challenge import ChallengePlan, ChallengeReport, PartName
from ledger.core.format.prior import Condition, ConditionId, CorpusFile, Remap, Settings, Source, SourceManifest
from ledger.core.format.receipt import (
    Corrected,
    Execution,
    Failure,
    Finding,
    Gap,
    NotRetained,
    Outcome,
    Session,
    Violation,
)
from ledger.core.format.runtime import AgentPlan, Lines, RuntimeReport
from ledger.core.format.study import LogProof, LogRange, Slot, Study, StudyClose
from ledger.core.format.trial import TrialPlan, TrialReport

TriageStatus = Literal["open", "accepted", "dismissed", "wont_fix", "fixed"]


class Cited(Model):
    """One admitted finding of the receipt `subject`."""

    subject: Sha256
    finding: FindingId


class TriagedCase(Cited):
    """The case of that finding, as it stood in the code of `priors`.

    `replaces` are the triages, reviews and retests of the case that the signer had before them. `claims` are the
    ids of the first findings of the claims that were decided. `ahead` says that a fix is not in `priors`, since the
    signer's text of the quoted file had changed after them.
    """

    priors: list[Sha256]
    replaces: list[Sha256]
    claims: list[Text] = added([], 3)
    ahead: bool = added(False, 3)


R = TypeVar("R", bound=Record)

ModelName = Annotated[Text, Field(max_length=256)]
Kind = Literal["judgment", "trial", "challenge"]
_Kind = Annotated[Kind, since(3, lambda kind: kind == "challenge")]
Verdict = Literal["upheld", "refuted", "reclassified", "undecided"]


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
    """A `successor` is signed by its own root key, and no earlier key vouches for it."""

    type: Literal["KeyChange"]
    previous: Annotated[list[Sha256], Field(min_length=1)]
    root_keys: Annotated[list[PublicKey], Field(min_length=1)]
    run_keys: list[PublicKey]
    removed: list[RemovedKey]
    successor: bool = added(False, 3)

    def names(self) -> list[str]:
        return [*self.previous, *(head for removed in self.removed for head in removed.accepted)]


class Prior(Record):
    """`known_conditions` and `settings` are null in a sealed prior.

    A prior with a `base` is a pull request into that commit. It has no predecessor and no successor.
    `known_cases` are the ids of the cases that its prompt tells of.
    """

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
    source: Source | None = added(None)
    base: GitId | None = added(None)
    manifest_parts: list[Sha256] = added([])
    known_cases: list[Text] = added([], 3)

    def names(self) -> list[str]:
        return self.predecessors

    def concealed_fields(self) -> dict[str, Any]:
        return {
            "known_conditions": None,
            "settings": None,
            "source_manifest": None,
            "extra": {},
            "source": None,
            "manifest_parts": [],
            "known_cases": [],
        }


def _concealed_sessions(sessions: list[Session]) -> list[Session]:
    """Hide the ids that came from the agent's side, since it could have put anything in them."""
    return [it if it.source in ("flag", "api") else it.model_copy(update={"id": SEALED_TEXT}) for it in sessions]


class Start(Record):
    """`agent` is null if the operator's script drives the agent, in a trial, and in a sealed start.

    `named_model` is the one that such a script says it will ask. `gaps` is the version of the list of what the
    receipt leaves unestablished; in a trial, that list belongs to the trial protocol. A run of one `part` of the
    prior's plan, counted from 1, and a `challenge` have a `prompt_sha256` of their own.
    """

    type: Literal["Start"]
    run: RunId
    kind: _Kind
    prior_sha256: Sha256
    prior_commit: GitId | None
    superseded_by: list[Sha256]
    timeout: Seconds | None
    sessions: list[Session]
    agent: AgentPlan | None
    trial: TrialPlan | None
    named_model: ModelName | None = added(None)
    corrects: Corrected | None = added(None)
    slot: Slot | None = added(None)
    gaps: int | None = added(None, 3)
    part: int | None = added(None, 3, ge=1)
    challenge: ChallengePlan | None = added(None, 3)
    prompt_sha256: Sha256 | None = added(None, 3)

    def names(self) -> list[str]:
        study = [self.slot.study_sha256] if self.slot else []
        tried = (self.trial.subject, self.trial.retest, self.trial.challenge) if self.trial else ()
        challenged = (self.challenge.subject, self.challenge.trial) if self.challenge else ()
        return [self.prior_sha256, *filter(None, (*tried, *challenged)), *study]

    def concealed_fields(self) -> dict[str, Any]:
        return {
            "agent": None,
            "named_model": None,
            "sessions": _concealed_sessions(self.sessions),
            "trial": self.trial and self.trial.concealed(),
            "challenge": self.challenge and self.challenge.concealed(),
        }


class Receipt(Record):
    """`violations` holds them all: those of the answer as a whole, then those of each finding.

    `named_model` is one that the operator gave with the answer. `checks` counts the answers that were tried first.
    A scanner's findings are derived from its log, and only counted here, as `results`. `masked_files` are the copies
    of cited files in which the credentials that it reported were masked. `served` are the lines that the ledger
    itself gave to an agent that it did not launch, and `prompt_unread` says that it did not ask for all of its prompt.
    """

    type: Literal["Receipt"]
    run: RunId
    kind: _Kind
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
    named_model: ModelName | None = added(None)
    checks: int = added(0, ge=0)
    results: int = added(0, 3, ge=0, le=limits.RESULTS)
    masked_files: list[CorpusFile] = added([], 3)
    served: list[Lines] = added([], 3)
    prompt_unread: bool = added(False, 3)
    challenge: ChallengeReport | None = added(None, 3)
    corrects: Corrected | None = added(None)

    def names(self) -> list[str]:
        return [self.prior_sha256]

    def concealed_fields(self) -> dict[str, Any]:
        def codes(violations: list[Violation]) -> list[Violation]:
            return [item.model_copy(update={"message": SEALED_TEXT, "field": None}) for item in violations]

        return {
            "failure": self.failure and self.failure.model_copy(update={"message": SEALED_TEXT}),
            "sessions": _concealed_sessions(self.sessions),
            "runtime": None,
            "masked_files": [],
            "served": [],
            "named_model": None,
            "violations": codes(self.violations),
            "findings": [
                item.model_copy(
                    update={"violations": codes(item.violations), "related": [], "expected": None}
                    | dict.fromkeys(("path", "line", "claim"))
                )
                for item in self.findings
            ],
            "trial": self.trial and self.trial.concealed(),
            "challenge": self.challenge and self.challenge.concealed(),
            "not_retained": [
                item.model_copy(update={"name": SEALED_TEXT, "sha256": None}) for item in self.not_retained
            ],
        }


class Review(Record):
    """Anyone may sign one. It has no parents and is never a parent. `subject` is a receipt.

    With a `part`, the verdict is on that part of the finding alone.
    """

    type: Literal["Review"]
    subject: Sha256
    run: RunId
    finding: FindingId
    verdict: Verdict
    because: Text
    reclassified_as: ConditionId | None
    part: PartName | None = added(None, 3)

    def names(self) -> list[str]:
        return [self.subject]


class Approval(Record):
    """`subject` is the receipt of the trial that proposed the patch."""

    type: Literal["Approval"]
    subject: Sha256
    patch_sha256: Sha256

    def names(self) -> list[str]:
        return [self.subject]


class Triage(Record):
    """The operator's word on cases: a `status`, that they are the `same_as` another, or that `split` is not of them.

    With a `rule`, it names no case, and gives a status to all of that rule's, now and later, that lie in `path`.
    """

    type: Literal["Triage"]
    cases: Annotated[list[TriagedCase], since(3, lambda cases: not cases)]
    status: TriageStatus | None
    because: str
    same_as: Cited | None
    split: Cited | None
    rule: Text | None = added(None, 3)
    path: Text | None = added(None, 3)

    def cited(self) -> list[Cited]:
        return [*self.cases, *filter(None, (self.same_as, self.split))]

    def names(self) -> list[str]:
        priors = (id for case in self.cases for id in case.priors)
        return list(dict.fromkeys([*(item.subject for item in self.cited()), *priors]))

    def concealed_fields(self) -> dict[str, Any]:
        return {"because": SEALED_TEXT}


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


class Disclosure(Record):
    """Its evidence and corpus files are those that the receipt `subject` withheld for holding a secret."""

    type: Literal["Disclosure"]
    run: RunId
    subject: Sha256

    def names(self) -> list[str]:
        return [self.subject]


class Timestamp(Record):
    """Its evidence, `token.tsr`, is an RFC 3161 response over the bytes of the record `subject`."""

    type: Literal["Timestamp"]
    subject: Sha256
    authority: str

    def names(self) -> list[str]:
        return [self.subject]


class RecordType(NamedTuple):
    """`filed` says under what `layout.place` puts it, and `since` which format brought it.

    `signers` is "root" for the ledger's root keys, "listed" for any of its keys, or "anyone".
    """

    model: type[Record]
    filed: Literal["keys", "lineage", "run", "below_run", "date"]
    signers: Literal["root", "listed", "anyone"]
    sealable: bool
    since: int = 1


TABLE: Final = {
    row.model.__name__: row
    for row in (
        RecordType(Genesis, "keys", "root", sealable=False),
        RecordType(KeyChange, "keys", "root", sealable=False),
        RecordType(Prior, "lineage", "listed", sealable=True),
        RecordType(Start, "run", "listed", sealable=True),
        RecordType(Receipt, "below_run", "listed", sealable=True),
        RecordType(Review, "date", "anyone", sealable=False),
        RecordType(Approval, "date", "listed", sealable=True),
        RecordType(Triage, "date", "listed", sealable=True, since=2),
        RecordType(Reveal, "date", "listed", sealable=False),
        RecordType(Withdrawal, "date", "listed", sealable=False),
        RecordType(Disclosure, "below_run", "listed", sealable=True, since=2),
        RecordType(Timestamp, "date", "listed", sealable=False),
        RecordType(Study, "date", "listed", sealable=True, since=2),
        RecordType(StudyClose, "date", "listed", sealable=True, since=2),
        RecordType(LogProof, "date", "listed", sealable=False, since=2),
        RecordType(LogRange, "date", "listed", sealable=False, since=2),
    )
}
TYPES: Final = {name: row.model for name, row in TABLE.items()}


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
    if not 1 <= version <= FORMAT:
        raise UnknownRecord(f"format {version}")
    if kind not in TABLE or version < TABLE[kind].since:
        raise UnknownRecord(f"type {kind[:40]!r}")
    return TYPES[kind].model_validate(fields, context={"format": version})


def build(model: type[R], fields: dict[str, Any]) -> R:
    return model.model_validate({"@context": CONTEXT, "type": model.__name__, "format": FORMAT, **fields})


def parse(data: bytes) -> Record:
    return validate(load(data))


def encode(record: Record) -> bytes:
    """Return the bytes to sign. What people look for comes first, and lists of hashes last."""
    fields = record.to_json()
    for name in ("parents", "sealed", "evidence", "corpus_files"):
        fields[name] = fields.pop(name)
    return strictjson.dumps(fields)


def ancestry(roots: Iterable[str], parents: Callable[[str], Iterable[str]]) -> set[str]:
    """Return `roots` and all that they descend from."""
    seen = set(roots)
    todo = list(seen)
    while todo:
        for parent in parents(todo.pop()):
            if parent not in seen:
                seen.add(parent)
                todo.append(parent)
    return seen


def parents_first(nodes: Iterable[str], parents: Callable[[str], Iterable[str]]) -> list[str]:
    """Order `nodes` and their ancestors so that each comes after its parents. No recursion: chains are long."""
    order: list[str] = []
    seen: set[str] = set()
    todo = [(node, False) for node in nodes]
    while todo:
        node, ready = todo.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            todo.append((node, True))
            todo.extend((parent, False) for parent in parents(node))
    return order
