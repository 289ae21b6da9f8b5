"""Read a `judgment_corpus/v1` file: a list of corpus files that was fixed outside the ledger."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from ledger.core.format import limits
from ledger.core.format.base import Count, Model, Sha256
from ledger.core.format.prior import CorpusFile, CorpusPath
from ledger.core.format.trial import Verification
from ledger.core.rules.wording import shown
from ledger.drafts import document


@dataclass(frozen=True)
class SourceFiles:
    files: list[CorpusFile]
    verification: Verification | None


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
    fields = document.load(data, filename, "manifest", limits.FILE_BYTES)
    if fields.get("schema") != "judgment_corpus/v1":
        document.refuse("manifest.invalid", filename, ['its schema is not "judgment_corpus/v1". Is it the right file?'])
    manifest = document.validate(_Manifest, fields, filename, "manifest")
    paths = Counter(file.path for file in manifest.files)
    twice = [f"{shown(path)} is listed more than once. List it once." for path, number in paths.items() if number > 1]
    document.refuse("manifest.invalid", filename, twice)
    files = [CorpusFile(path=file.path, sha256=file.sha256, size=file.size_bytes) for file in manifest.files]
    given = manifest.verification
    if given is None:
        return SourceFiles(files, None)
    command = {"argv": given.argv, "timeout": given.timeout_ms / 1000}
    return SourceFiles(files, document.validate(Verification, command, filename, "manifest"))
