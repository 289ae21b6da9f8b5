"""What an agent is handed: the prompt, the answer's schema and a throw-away copy of the frozen corpus."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from ledger.core.errors import UsageError
from ledger.core.format.patterns import joined
from ledger.core.format.prior import CorpusFile, Frozen, Unavailable
from ledger.core.format.receipt import Failure
from ledger.core.protocols.challenge import answer as challenge
from ledger.core.protocols.rules.schema import answer_schema
from ledger.store import copies, corpus, files
from ledger.store.records import OpenPrior
from ledger.store.repository import Repository
from ledger.store.spool import Spool

Read = Callable[[CorpusFile], bytes]
_SETTINGS = r"(?:^|/)\.[^/]+$|\.(?:toml|cfg|ini|jsonc?|ya?ml|xml|mod|sum|work|properties|config\.[cm]?[jt]s)$"


@dataclass(frozen=True)
class AgentInputs:
    prompt_file: Path
    schema_file: Path
    corpus_dir: Path
    session_file: Path
    schema: dict[str, Any]


class Copies:
    """The frozen code for a series of runs. A copy that its agent left as it was goes on to the next one."""

    def __init__(self, code: copies.FrozenCode) -> None:
        self._frozen = code.frozen
        alone = code.frozen.manifest.model_copy(update={"support": []})
        self._files = replace(code, frozen=replace(code.frozen, manifest=alone)).load()
        self._pool = tempfile.TemporaryDirectory(prefix="ledger-copies-", ignore_cleanup_errors=True)

    def read(self, file: CorpusFile) -> bytes:
        """Return a file with its credentials."""
        return self._files[joined(self._frozen.layout.corpus, file.path)].data

    def presented(self, file: CorpusFile) -> bytes:
        return file.presented(self.read(file)) or b""

    @contextmanager
    def lent(self, folder: Path) -> Iterator[None]:
        """Fill an empty folder. Renaming takes a copy from the pool, so that processes can share it."""
        for spare in Path(self._pool.name).iterdir():
            with suppress(OSError):
                spare.replace(folder)
                state = spare.name.partition("-")[0]
                break
        else:
            for file in self._frozen.manifest.files:
                corpus.write_copy(folder, file.path, self.presented(file), file.executable)
            state = _state(folder)
        yield
        with suppress(OSError):
            if _state(folder) == state:
                folder.rename(Path(self._pool.name, f"{state}-{folder.parent.name}"))


def _state(folder: Path) -> str:
    total, todo = 0, [os.fspath(folder)]
    for path in todo:
        with os.scandir(path) as entries:
            for entry in entries:
                total += (status := entry.stat(follow_symlinks=False)).st_ctime_ns + status.st_size
                todo += [entry.path] * entry.is_dir(follow_symlinks=False)
    return str(total)


def without_code(prior: OpenPrior, spool: Spool, inner: str = "") -> AgentInputs:
    """Write all but the copy, whose folder stays empty."""
    scratch = spool.scratch
    assert scratch is not None
    schema, copy = _schema_of(prior.frozen), scratch / "corpus" / inner
    inputs = AgentInputs(scratch / "prompt.txt", scratch / "schema.json", copy, spool.folder / "sessions", schema)
    scratch.mkdir(mode=0o700)
    copy.mkdir(parents=True)
    files.write(inputs.prompt_file, prior.prompt)
    files.write(inputs.schema_file, json.dumps(schema, indent=2).encode())
    files.write(inputs.session_file, b"")
    return inputs


def lay_out(
    repo: Repository, prior: OpenPrior, spool: Spool, folder: Path | None, *, scanner: bool = False
) -> AgentInputs | Failure:
    """Compare the corpus with the prior while copying it, or return why the run must be refused.

    A `scanner` gets the files with their credentials, those that no model can be shown, and the project's settings.
    """
    frozen = prior.frozen
    inputs = without_code(prior, spool, frozen.layout.corpus if scanner else "")
    copy, scratch = inputs.corpus_dir, inputs.prompt_file.parent
    # The agent may change both the copy and the original, so findings are judged against a third.
    with open(spool.folder / "corpus", "wb") as snapshot:

        def keep(entry: dict[str, Any], data: bytes) -> None:
            if file := frozen.files.get(entry["path"]):
                given = file.presented(data) if file.masked and not scanner else data
                corpus.write_copy(copy, file.path, given or b"", file.executable)
                snapshot.write(data)

        refusal = compare(repo, prior, folder, keep)
    if scanner and not refusal:
        refusal = _add_rest(copies.FrozenCode(frozen, folder, prior.whole.source, repo.code.git), scratch)
    return refusal or inputs


def _add_rest(code: copies.FrozenCode, scratch: Path) -> Failure | None:
    """Other code that the draft leaves out stays out, or the scanner would report on it."""
    manifest, inner = code.frozen.manifest, code.frozen.layout.corpus
    unseen = {joined(inner, item.path) for item in manifest.not_covered if item.reason != "untracked"}
    rest = [it for it in manifest.support if it.path in unseen or re.search(_SETTINGS, it.path)]
    try:
        found = replace(
            code, frozen=replace(code.frozen, manifest=manifest.model_copy(update={"files": [], "support": rest}))
        ).load()
    except UsageError as error:
        return Failure(code="corpus.changed", message=error.message, party="operator")
    top, links = scratch.resolve() / "corpus", {it.path for it in rest if it.link}
    for path in found.keys() - links:
        corpus.write_copy(top, path, found[path].data, found[path].executable)
    for path in links & found.keys():
        # Only a link to a file of the copy, so that none leads the scanner to the rest of this machine.
        target = ((top / path).parent / os.fsdecode(found[path].data)).resolve()
        if target.is_relative_to(top) and target.is_file():
            corpus.write_copy(top, path, target.read_bytes(), os.access(target, os.X_OK))
    return None


def lend_packages(checkout: Path | None, scratch: Path) -> None:
    """A scanner's settings may load plug-ins. Node.js looks for them above the copy, where they are not scanned."""
    if checkout and (checkout / "node_modules").is_dir():
        (scratch / "node_modules").symlink_to(checkout / "node_modules")


def compare(repo: Repository, prior: OpenPrior, folder: Path | None, keep: corpus.Keep) -> Failure | None:
    """Read the corpus into `keep`, and return why it is not the frozen one."""
    return _from_folder(prior, folder, keep) if folder else _from_ledger(prior.frozen, keep)


def _from_folder(prior: OpenPrior, folder: Path, keep: corpus.Keep) -> Failure | None:
    frozen, source = prior.frozen, prior.whole.source_manifest
    only = list(frozen.files) if source and source.checked else None
    among = frozen.files if frozen.manifest.diff else None
    try:
        found = corpus.scan(folder, frozen.settings, keep, only=only, among=among, also=frozen.files)
        change = corpus.describe_change(frozen.manifest, found, folder)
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


def originals(spool: Spool, frozen: Frozen, elsewhere: Read) -> Read:
    """Read the files, with their credentials, from the run's snapshot."""

    @cache
    def offsets() -> dict[str, int]:
        return dict(
            zip(frozen.files, accumulate((file.size for file in frozen.manifest.files), initial=0), strict=False)
        )

    def read(file: CorpusFile) -> bytes:
        with suppress(FileNotFoundError), open(spool.folder / "corpus", "rb") as snapshot:
            snapshot.seek(offsets()[file.path])
            if file.presented(data := snapshot.read(file.size)) is not None:
                return data
        return elsewhere(file)

    return read


def _schema_of(frozen: Frozen) -> dict[str, Any]:
    if frozen.challenged:
        return challenge.answer_schema()
    return answer_schema(frozen.rules, frozen.settings.extra_schema, frozen.settings.extra_required)
