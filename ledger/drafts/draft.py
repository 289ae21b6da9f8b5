"""A draft: the file that a user edits and `freeze` turns into a prior."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from ledger import documents
from ledger.core.errors import UsageError, suggestion
from ledger.core.format import limits
from ledger.core.format.base import Count, Model, Sha256
from ledger.core.format.prior import Condition, CorpusFile, CorpusPath, Settings
from ledger.core.format.trial import VerificationSpec
from ledger.core.quoting import described, shown

PRIOR_KNOWLEDGE = ("prior_knowledge/v1", "prior_knowledge/v2")


class DraftFile(Settings):
    """A draft prior: the known conditions, and every setting that decides an outcome."""

    editor_schema: str | None = Field(default=None, alias="$schema", description="For editors. It is ignored.")
    # A prior says which of the two "auto" came to.
    presentation: Literal["inline", "workspace", "auto"] = "inline"  # type: ignore[assignment]
    rules: Literal[1, 2, 3] | None = Field(default=None, description="The version of the rules. Left out, the newest.")
    known_conditions: list[Condition] = []


@dataclass(frozen=True)
class Draft:
    """`extra` and `manifest_sha256` come only from a `prior_knowledge` file.

    With `auto`, the corpus's size decides the presentation, and `settings` says "workspace" until it is known.
    """

    conditions: list[Condition]
    settings: Settings
    extra: dict[str, Any]
    manifest_sha256: str | None
    auto: bool = False
    rules: int | None = None


def read_draft(data: bytes, filename: str) -> Draft:
    """Raise `UsageError`, with a `draft.*` code, for anything that could not be frozen."""
    fields = documents.load(data, filename, "draft")
    extra: dict[str, Any] = {}
    if "schema" in fields:
        fields, extra = _prior_knowledge(fields, filename)
    if isinstance(fields.get("reviewers"), list):
        fields["reviewers"] = _reviewers(fields["reviewers"], filename)
    # TOML puts a key under the table above it, and this one is as much about trials as about the corpus.
    if isinstance(table := fields.get("verification"), dict) and "support" in table and "support" not in fields:
        fields["support"] = table.pop("support")
    file = documents.validate(DraftFile, fields, filename, "draft")
    documents.refuse("draft.duplicate_id", filename, [*_duplicates(file.known_conditions)])
    documents.refuse("draft.superseded_by", filename, [*_successions(file.known_conditions)])
    if file.extra_schema is not None:
        _check_extra_schema(file.extra_schema, filename)
    auto = file.presentation == "auto"
    chosen: dict[str, Any] = {name: getattr(file, name) for name in Settings.model_fields}
    chosen["presentation"] = "workspace" if auto else file.presentation
    settings = Settings(**chosen)
    return Draft(file.known_conditions, settings, extra, _manifest_hash(extra, filename), auto, file.rules)


def _prior_knowledge(fields: dict[str, Any], filename: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split such a file into a draft and the rest. None of its keys is a setting: its `corpus` is prose."""
    if fields["schema"] not in PRIOR_KNOWLEDGE:
        message = f"{filename}: schema is {described(fields['schema'])}, so this is not a draft. A draft has no schema"
        raise UsageError("draft.invalid", f"{message} key, or one that is {' or '.join(PRIOR_KNOWLEDGE)}.")
    if "known_conditions" not in fields:
        raise UsageError("draft.invalid", f"{filename}: known_conditions is missing. Add it, even if as an empty list.")
    conditions = fields.pop("known_conditions")
    if isinstance(conditions, list):
        conditions = [_kept(item) if isinstance(item, dict) else item for item in conditions]
    return {"known_conditions": conditions}, fields


def _kept(condition: dict[str, Any]) -> dict[str, Any]:
    own: dict[str, Any] = {key: condition.pop(key) for key in ("id", "name", "description") if key in condition}
    return {**own, "extra": condition}


def _manifest_hash(extra: dict[str, Any], filename: str) -> str | None:
    given = extra.get("what_the_agent_is_given")
    value = given.get("corpus_manifest_sha256") if isinstance(given, dict) else None
    if value is None:
        return None
    if not (isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{64}", value)):
        message = f"{filename}: what_the_agent_is_given.corpus_manifest_sha256 is {described(value)}"
        raise UsageError("draft.invalid", f"{message}, and must be a SHA-256 in 64 hexadecimal digits.")
    return value.lower()


def _reviewers(entries: list[Any], filename: str) -> list[Any]:
    """Spell each key as records do, without the comment or the principal that came with it."""
    keys = []
    for at, entry in enumerate(entries):
        key = entry
        if isinstance(entry, str):
            found = re.findall(r"(?<!\S)((?:ssh|ecdsa|sk)-\S+)\s+(AAAA\S+)", entry)
            if why := _key_fault(entry, found):
                raise UsageError("draft.reviewer", f"{filename}: {documents.spelled(('reviewers', at))} {why}")
            key = " ".join(found[0])
        if key not in keys:
            keys.append(key)
    return keys


def _key_fault(entry: str, found: list[tuple[str, str]]) -> str | None:
    from ledger.core.format import sshkeys

    if "PRIVATE KEY" in entry:
        return "is a private key. Take it out of the draft, and give the line in its .pub file."
    if len(found) != 1:
        return 'is not one OpenSSH public key. Give the line in the .pub file, such as "ssh-ed25519 AAAA...".'
    try:
        sshkeys.parse(" ".join(found[0]))
    except sshkeys.UnsupportedKey as error:
        return f"is {error.what}. The ledger takes {sshkeys.SUPPORTED}."
    except sshkeys.SignatureError:
        return "is cut short or altered. Copy the line in the .pub file again."
    return None


def _check_extra_schema(schema: dict[str, Any], filename: str) -> None:
    from ledger.core.protocols.rules import extra

    try:
        extra.validator(schema)
    except extra.Unusable as error:
        why = str(error) if str(error).endswith("?") else f"{error}."
        raise UsageError("draft.extra_schema", f"{filename}: extra_schema cannot be used: {why}") from None


def _duplicates(conditions: list[Condition]) -> Iterator[str]:
    for name, number in Counter(condition.id for condition in conditions).items():
        if number > 1:
            yield f"{number} known conditions have the id {shown(name)}. Give each its own."


def _successions(conditions: list[Condition]) -> Iterator[str]:
    successors = {condition.id: condition.superseded_by for condition in conditions}
    reached_from: dict[str, str] = {}
    for name, successor in successors.items():
        if successor is not None and successor not in successors:
            hint = suggestion(successor, successors.keys() - {name}) or " Add that condition."
            yield f"condition {shown(name)} is superseded by {shown(successor)}, which is not in the draft.{hint}"
            return
        step: str | None = name
        while step is not None and step not in reached_from:
            reached_from[step] = name
            step = successors.get(step)
        if step is not None and reached_from[step] == name:
            yield f"superseded_by leads from {shown(step)} back to itself. Point it to the newer condition only."


@dataclass(frozen=True)
class SourceFiles:
    files: list[CorpusFile]
    verification: VerificationSpec | None


class _File(Model):
    path: CorpusPath
    sha256: Sha256
    size_bytes: Count


class _Verification(Model):
    argv: Annotated[list[str], Field(min_length=1)]
    timeout_ms: Annotated[int, Field(gt=0, le=10**10)] = 60_000


class _Manifest(Model):
    format: Literal["judgment_corpus/v1"] = Field(alias="schema")
    corpus_id: str = ""
    files: Annotated[list[_File], Field(min_length=1, max_length=limits.CORPUS_FILES)]
    verification: _Verification | None = None


def read_source_manifest(data: bytes, filename: str) -> SourceFiles:
    """Raise `UsageError`, with a `manifest.*` code, if this is not such a file."""
    fields = documents.load(data, filename, "manifest", limits.FILE_BYTES)
    if fields.get("schema") != "judgment_corpus/v1":
        documents.refuse(
            "manifest.invalid", filename, ['its schema is not "judgment_corpus/v1". Is it the right file?']
        )
    manifest = documents.validate(_Manifest, fields, filename, "manifest")
    paths = Counter(file.path for file in manifest.files)
    twice = [f"{shown(path)} is listed more than once. List it once." for path, number in paths.items() if number > 1]
    documents.refuse("manifest.invalid", filename, twice)
    files = [CorpusFile(path=file.path, sha256=file.sha256, size=file.size_bytes) for file in manifest.files]
    given = manifest.verification
    if given is None:
        return SourceFiles(files, None)
    command = {"argv": given.argv, "timeout": given.timeout_ms / 1000}
    return SourceFiles(files, documents.validate(VerificationSpec, command, filename, "manifest"))
