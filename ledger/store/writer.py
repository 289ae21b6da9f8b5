"""Signing records and committing them."""

import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format import layout, limits, records, sealing, sshsig
from ledger.core.format.base import Record, sha256
from ledger.store import copies, heads
from ledger.store.git import Git, decode
from ledger.store.journal import Change, Journal
from ledger.store.keys import signing_key
from ledger.store.keys.signer import Signer
from ledger.store.records import OpenPrior, RecordStore, Signed
from ledger.store.repository import Repository
from ledger.store.secrets import checkout_files
from ledger.store.secrets.masking import Masker

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class New(Signed[R]):
    """A record that is signed but not committed. `files` are all that it publishes, the record itself last."""

    whole: R
    files: dict[str, bytes]
    sealed_files: dict[str, bytes]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def valid_text(text: str) -> str:
    """Replace what an undecodable argument left in a string."""
    return text.encode("utf-8", "replace").decode()


def make(
    signer: Signer,
    model: type[R],
    *,
    ledger: str | None,
    parents: list[str],
    evidence: Mapping[str, bytes] | None = None,
    corpus: Mapping[str, bytes] | None = None,
    sealed: bool = False,
    created: str | None = None,
    **fields: Any,
) -> New[R]:
    """Build and sign a record. `evidence` goes by name, and `corpus` files by hash."""
    evidence, corpus = evidence or {}, corpus or {}
    whole = records.build(
        model,
        {
            "ledger": ledger,
            "signer": signer.public_key,
            "created": created or now(),
            "parents": parents,
            "sealed": None,
            "evidence": [{"name": name, "sha256": sha256(data), "size": len(data)} for name, data in evidence.items()],
            "corpus_files": sorted(corpus),
            **fields,
        },
    )
    record, opening = sealing.seal(whole, os.urandom(32).hex()) if sealed else (whole, b"")
    data = records.encode(record)
    id = sha256(data)
    path = layout.place(record, id)
    material = {layout.corpus_path(hash): content for hash, content in corpus.items()}
    material.update((layout.beside(path, name), content) for name, content in evidence.items())
    if sealed:
        material[layout.beside(path, layout.OPENING)] = opening
    signed = {path + layout.SIGNATURE: signer.sign(data), path: data}
    for name, content in (material | signed).items():
        if len(content) > limits.FILE_BYTES:
            raise RecordingError("file.too_large", f"{name} would pass the limit of {limits.FILE_BYTES:,} bytes.")
    return New(record, id, path, data, whole, signed if sealed else material | signed, material if sealed else {})


class Writer:
    """One key, writing to one ledger. The key is checked here, before anything is written.

    Only a review may be signed by an `outsider`.
    """

    def __init__(
        self, repo: Repository, key: Path | None, *, outsider: bool = False, signer: Signer | None = None
    ) -> None:
        self.repo = repo
        self.key = key
        self.pass_signals = True  # whether a signal that ended a run goes on to the caller, after the receipt
        self.store = RecordStore(repo.root)
        self._secrets: dict[Path | None, list[tuple[str, str]]] = {}
        self.journal = Journal(repo)
        self.ledger = self.store.keys.ledger
        self.signer = signer or signing_key.load(key)
        if not outsider and self.signer.public_key not in self.store.keys.current:
            raise UsageError(
                "key.not_listed",
                f"This ledger does not list the key {sshsig.fingerprint(self.signer.public_key)}. Give one that it "
                "lists with --key or LEDGER_KEY, or have a root key's holder run `ledger key add`. If every root key "
                "is lost, `ledger init --successor` goes on under yours.",
            )

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Hold the lock, with all that was pending committed. Sign and commit within one such block."""
        with self.journal.locked():
            self.repo.require_idle(UsageError)
            if self.journal.flush(self.ledger):
                self.store.keys = self.store.read_keys()
            yield

    def _committed(self, commit: str | None) -> heads.Committed:
        """Refuse unless HEAD is whole, and has the key records that the work tree has."""
        commit, known = commit or self.repo.head(), self.store.keys
        found = heads.find(self.repo, commit, self.ledger, known.current, known.tips) if commit else None
        if not found or not found.heads:
            raise UsageError("ledger.not_committed", "This branch has not committed the ledger. Run `ledger recover`.")
        if not all(map(found.holds, known.tips)) or not all(self.store.signed(path) for path in found.keys):
            raise heads.lacking(f"{layout.KEYS} is not as it was committed.")
        return found

    def heads(self, commit: str | None = None) -> list[str]:
        return self._committed(commit).heads

    def sign(self, model: type[R], *, parents: list[str] | None = None, **fields: Any) -> New[R]:
        """Sign a record of this ledger, as `make` does. Its parents are the heads, unless they are given."""
        committed = self._committed(None) if parents is None else None
        new = make(
            self.signer, model, ledger=self.ledger, parents=committed.heads if committed else parents or [], **fields
        )
        if committed and (absent := [id for id in new.whole.names() if not committed.holds(id)]):
            raise heads.lacking(f"The record {absent[0][:12]} is in the work tree, and not committed.")
        if new.sealed_files:
            self.store.vault.keep(new.sealed_files, self.repo.code.top)
        return new

    def commit(self, change: Change) -> str:
        """Journal a change, and commit it. If that fails, the next command does it."""
        with self.journal.locked():
            self.journal.add(self.ledger, change)
            done = self.journal.flush(self.ledger)
            commit = str(done[-1][1])
            if parent := self.journal.parents.pop(commit, None):
                heads.note_own(self.repo, parent, commit, change.files, self.store.keys)
            return commit

    def record(self, message: str, new: New[Any]) -> str:
        """Commit one record with its evidence."""
        return self.commit(Change(message, new.files, base=self.repo.head()))

    def accepted(self, item: Signed[Any]) -> bool:
        """Tell whether a record counts: a removed key's does only if it was accepted."""
        accepted = self.store.keys.removed.get(item.record.signer)
        if accepted is None:
            return True
        # The answer takes a pass over the ledger, and cannot change while the accepted heads stay the same.
        memo = self.repo.state / "accepted" / sha256(" ".join([item.sha256, *accepted]).encode())
        if not memo.exists():
            nodes = heads.graph(self.repo, self.ledger, self.repo.committed(self.repo.head()))
            if item.sha256 not in heads.below(nodes, accepted):
                return False
            memo.mkdir(parents=True, exist_ok=True)
        return True

    def masker(
        self,
        folders: Mapping[Path, str] | None = None,
        *,
        prior: OpenPrior | None = None,
        corpus: tuple[Path | None, Container[str]] = (None, ()),
        fingerprints: Sequence[Any] = (),
    ) -> Masker:
        """What the prior's prompt or a tracked file of its corpus holds is no secret. In a freeze, give `corpus`."""
        code = self.repo.code

        def in_git(text: bytes) -> bool:
            where = (copies.folder_of(self.repo, prior), prior.frozen.files) if prior else corpus
            return is_object_id(code, text) or holds(code, *where, text)

        known = {self.repo.code.top: "<repository>", self.repo.root: "<ledger>", **(folders or {})}
        labels = {str(path): label for path, label in known.items()}
        folder = copies.folder_of(self.repo, prior) if prior else corpus[0]
        values = partial(self.secrets, folder if folder and not folder.is_relative_to(code.top) else None)
        public = prior.prompt if prior else b""
        return Masker(os.environ, labels, values=values, fingerprints=fingerprints, public=public, in_git=in_git)

    def secrets(self, elsewhere: Path | None = None) -> list[tuple[str, str]]:
        """Return the text of the key, and the secrets in the checkout's files and in those of a corpus `elsewhere`."""
        if elsewhere not in self._secrets:
            keys = map(checkout_files.text_of_key, {signing_key.locate(self.key), *signing_key.ways_to_sign(self.key)})
            folders = [it for it in (self.repo.code.top, elsewhere) if it and it.is_dir()]
            self._secrets[elsewhere] = [*chain(*keys, *map(checkout_files.secrets_in, folders))]
        return self._secrets[elsewhere]


def is_object_id(repo: Repository, text: bytes) -> bool:
    """Tell whether this is the id of a commit, or of another object of the repository, or the start of one."""
    return bool(re.fullmatch(rb"[0-9a-f]{7,64}", text)) and not repo.git.attempt("cat-file", "-e", text.decode())[0]


def holds(repo: Repository, folder: Path | None, paths: Container[str], text: bytes) -> bool:
    """Tell whether one of `paths`, below `folder`, holds `text` as the ledger's own repository tracks it."""
    if folder is None or not folder.is_dir() or b"\0" in text:
        return False
    git, line = Git(folder), max(text.split(b"\n"), key=len)
    status, out, _ = git.attempt("grep", "--cached", "--no-full-name", "--no-color", "-lzF", "-f", "-", data=line)
    if status or git.common_dir().resolve() != repo.git.common_dir().resolve():  # another repository may be private
        return False
    found = (path for path in decode(out).split("\0") if path in paths)
    return any(text in git.attempt("cat-file", "blob", f":0:./{path}")[1] for path in found)
