"""What an agent is handed: the prompt, the answer's schema and a throw-away copy of the frozen corpus."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from ledger.core.errors import UsageError
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Unavailable
from ledger.core.format.receipt import Failure
from ledger.core.protocols.rules.schema import schema_of
from ledger.store import corpus, files
from ledger.store.records import OpenPrior
from ledger.store.repository import Repository
from ledger.store.spool import Spool

Read = Callable[[CorpusFile], bytes]


@dataclass(frozen=True)
class AgentInputs:
    prompt_file: Path
    schema_file: Path
    corpus_dir: Path
    session_file: Path
    schema: dict[str, Any]


def lay_out(repo: Repository, prior: OpenPrior, spool: Spool, folder: Path | None) -> AgentInputs | Failure:
    """Compare the corpus with the prior while copying it, or return why the run must be refused."""
    scratch = spool.scratch
    assert scratch is not None
    schema = schema_of(prior.frozen)
    inputs = AgentInputs(
        scratch / "prompt.txt", scratch / "schema.json", scratch / "corpus", spool.folder / "sessions", schema
    )
    scratch.mkdir(mode=0o700)
    inputs.corpus_dir.mkdir()
    files.write(inputs.prompt_file, prior.prompt)
    files.write(inputs.schema_file, json.dumps(schema, indent=2).encode())
    files.write(inputs.session_file, b"")
    frozen = prior.frozen
    # The agent may change both the copy and the original, so findings are judged against a third.
    with open(spool.folder / "corpus", "wb") as snapshot:

        def keep(entry: dict[str, Any], data: bytes) -> None:
            if file := frozen.files.get(entry["path"]):
                corpus.write_copy(inputs.corpus_dir, file.path, data, file.executable)
                snapshot.write(data)

        refusal = compare(repo, prior, folder, keep)
    return refusal or inputs


def compare(repo: Repository, prior: OpenPrior, folder: Path | None, keep: corpus.Keep) -> Failure | None:
    """Read the corpus into `keep`, and return why it is not the frozen one."""
    return _from_folder(repo, prior, folder, keep) if folder else _from_ledger(prior.frozen, keep)


def _from_folder(repo: Repository, prior: OpenPrior, folder: Path, keep: corpus.Keep) -> Failure | None:
    frozen, source = prior.frozen, prior.whole.source_manifest
    only = list(frozen.files) if source and source.checked else None
    among = frozen.files if prior.whole.base else None
    try:
        found = corpus.scan(folder, frozen.settings, keep, top=repo.code.top, only=only, among=among)
        change = corpus.describe_change(frozen.manifest, found)
    except UsageError as error:
        change = error.message
    if change is None:
        return None
    message = f"The corpus is not the one that was frozen ({change}). Put it back, or freeze the draft again."
    return Failure(code="corpus.changed", message=message, party="operator")


def _from_ledger(frozen: Frozen, keep: corpus.Keep) -> Failure | None:
    """The corpus lay outside the repository, on another machine. An inline one is stored whole."""
    try:
        for file in frozen.manifest.files:
            keep({"path": file.path}, frozen.read(file))
    except Unavailable:
        message = "The corpus lies outside the repository, and the ledger does not hold all of it. Give --corpus."
        return Failure(code="corpus.unavailable", message=message, party="operator")
    return None


def frozen_reader(spool: Spool, frozen: Frozen, elsewhere: Read) -> Read:
    """Read frozen bytes from the run's snapshot."""

    @cache
    def offsets() -> dict[str, int]:
        return dict(
            zip(frozen.files, accumulate((file.size for file in frozen.manifest.files), initial=0), strict=False)
        )

    def read(file: CorpusFile) -> bytes:
        with suppress(FileNotFoundError), open(spool.folder / "corpus", "rb") as snapshot:
            snapshot.seek(offsets()[file.path])
            if sha256(data := snapshot.read(file.size)) == file.sha256:
                return data
        return elsewhere(file)

    return read
