"""Fetching single records, with the operator's sealed material, for commands that sign or must start quickly.

Each comes through the verifier's own loader, so its signature, form and place are checked. Whatever depends on the
whole ledger, such as which run is the latest or whether a record counts, is asked of `reading`.
"""

import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from ledger.core.errors import UsageError, suggestion
from ledger.core.format import corpus, layout, limits, sealing
from ledger.core.format.base import Record, sha256
from ledger.core.format.prior import CorpusFile, Frozen, Unavailable
from ledger.core.format.records import Disclosure, Genesis, KeyChange, Prior, Receipt, Start
from ledger.core.protocols import disclosure, versions
from ledger.core.protocols.conclusion import with_results
from ledger.core.protocols.prompt import build
from ledger.core.verify import entries
from ledger.core.verify.entries import Loaded
from ledger.core.verify.prior import open_prior
from ledger.store import files, history
from ledger.store.git import Git
from ledger.store.vault import Vault

R = TypeVar("R", bound=Record)

log = logging.getLogger("ledger")

_MEND = "Run `ledger verify` to see what is wrong, and `ledger recover` to restore it."


def load_record(path: str, data: bytes | None, signature: bytes | None) -> Loaded | None:
    """Where a record of an unknown format belongs cannot be told, so it is taken wherever it lies."""
    try:
        item = entries.load(path, data or b"", signature)
    except entries.Invalid:
        return None
    return item if item.record is None or layout.place(item.record, item.entry.sha256) == path else None


def on_disk(root: Path, path: str) -> tuple[bytes | None, bytes | None]:
    """Return a record's bytes and its signature's."""
    signature = files.read_or_none(root / (path + layout.SIGNATURE), limits.SIGNATURE_BYTES)
    return files.read_or_none(root / path), signature


def committed(git: Git, blobs: Mapping[str, str]) -> Iterator[Loaded]:
    """Yield the records, of unknown types too, among `blobs`, which maps paths to git's ids."""
    paths = [path for path in blobs if path + layout.SIGNATURE in blobs and not layout.is_draft(path)]
    contents = git.blobs([blobs[name] for path in paths for name in (path, path + layout.SIGNATURE)])
    for path, data, signature in zip(paths, contents, contents, strict=True):
        if item := load_record(path, data, signature):
            yield item


def _founding(root: Path, path: str) -> bool:
    return history.load(root).founding(path)


def resolve_keys(root: Path, ledger: str, found: Iterable[Loaded]) -> entries.Keys:
    """Work out who may sign, from records among which is the ledger's first."""
    records = {item.entry.sha256: item.record for item in found}
    genesis = records[ledger]
    assert isinstance(genesis, Genesis)
    changes = {id: it for id, it in records.items() if isinstance(it, KeyChange) and it.ledger == ledger}
    return entries.resolve_keys(ledger, genesis, changes, partial(_founding, root))


@dataclass(frozen=True)
class Signed(Generic[R]):
    """A record as it is published."""

    record: R
    sha256: str
    path: str
    data: bytes


@dataclass(frozen=True)
class OpenPrior:
    """A prior with its content, which for a sealed one comes from the vault."""

    signed: Signed[Prior]
    whole: Prior
    frozen: Frozen
    stored_prompt: Callable[[], bytes]

    @cached_property
    def prompt(self) -> bytes:
        own = self.frozen.part or self.frozen.challenged
        if not own and any(item.name == layout.PROMPT for item in self.whole.evidence):
            return self.stored_prompt()
        try:
            prompt = build(self.frozen)
        except Unavailable as error:
            message = f"The frozen copy of {error.args[0]} is missing or altered. {_MEND}"
            raise UsageError("evidence.missing", message) from None
        if not own and sha256(prompt) != self.whole.prompt_sha256:
            raise UsageError("prior.damaged", f"{self.signed.path} names a prompt that its content does not give.")
        return prompt

    @property
    def sealed(self) -> bool:
        return self.signed.record.sealed is not None


Accepted = Callable[[Signed[Any]], bool]


class RecordStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._loaded: dict[str, Signed[Record]] = {}

    def signed(self, path: str) -> Signed[Record] | None:
        if path not in self._loaded:
            data, signature = on_disk(self.root, path)
            if (item := load_record(path, data, signature)) is None:
                return None
            if item.record is None:
                raise UsageError(
                    "record.unknown_format", f"{path}: its {item.unknown} is new. Upgrade evidence-ledger."
                )
            self._loaded[path] = Signed(item.record, item.entry.sha256, path, data or b"")
        return self._loaded[path]

    def _glob(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def read_keys(self) -> entries.Keys:
        found = [item for path in self._glob(f"{layout.KEYS}/*/*.json") if (item := self.signed(path))]
        firsts = [(item.sha256, item.record) for item in found if isinstance(item.record, Genesis)]
        if len(firsts) != 1:
            code, what = (
                ("genesis.multiple", "several first records") if firsts else ("genesis.missing", "no first record")
            )
            raise UsageError(code, f"The ledger in {self.root} has {what}. If it is new, run `ledger init`. {_MEND}")
        ((id, genesis),) = firsts
        changes = {it.sha256: it.record for it in found if isinstance(it.record, KeyChange) and it.record.ledger == id}
        return entries.resolve_keys(id, genesis, changes, partial(_founding, self.root))

    @cached_property
    def keys(self) -> entries.Keys:
        return self.read_keys()

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.keys.ledger)

    def record(self, path: str, model: type[R]) -> Signed[R] | None:
        """Return the record at `path`, if one of this ledger's keys signed it."""
        item = self.signed(path)
        if item and isinstance(record := item.record, model) and record.ledger == self.keys.ledger:  # noqa: SIM102
            if self.keys.ever_listed(record.signer):
                return Signed(record, item.sha256, path, item.data)
        return None

    def file(self, path: str, id: str) -> bytes | None:
        """Return the file with this hash, from the work tree or the vault."""
        for folder in (self.root, self.vault.folder):
            if (data := files.read_or_none(folder / path)) is not None and sha256(data) == id:
                return data
        return None

    def whole(self, item: Signed[R]) -> R:
        """Open a sealed record."""
        if item.record.sealed is None:
            return item.record
        with suppress(ValueError):
            opening = self.file(layout.beside(item.path, layout.OPENING), item.record.sealed)
            return sealing.unseal(item.record, opening or b"")
        raise UsageError(
            "evidence.sealed",
            f"{item.path} is sealed, and its material is not in {self.vault.folder}. "
            "Copy that folder from the machine that sealed it, or set LEDGER_SEALED_DIR.",
        )

    def evidence(self, path: str, whole: Record, name: str) -> bytes:
        item = next((item for item in whole.evidence if item.name == name), None)
        data = self.file(layout.beside(path, name), item.sha256) if item else None
        if data is None:
            raise UsageError("evidence.missing", f"{layout.beside(path, name)} is missing or altered. {_MEND}")
        return data

    def corpus_file(self, file: CorpusFile) -> bytes:
        if (data := self.file(layout.corpus_path(file.sha256), file.sha256)) is None:
            raise Unavailable(file.path)
        return data

    def priors(self, name: str | None = None) -> list[Signed[Prior]]:
        """List the versions of one name, or of all. A damaged one is an error: an older one must not stand in."""
        found = []
        for path in self._glob(f"{layout.lineage_folder(name) if name else layout.PRIORS + '/*'}/*/*/prior.json"):
            if (item := self.record(path, Prior)) is None:
                raise UsageError("prior.damaged", f"{path} is not a valid prior of this ledger. {_MEND}")
            if name in (None, item.record.name):
                found.append(item)
        return found

    def prior_by_hash(self, prefix: str) -> list[Signed[Prior]]:
        paths = self._glob(f"{layout.PRIORS}/*/*/{prefix[:12]}*/prior.json")
        return [item for path in paths if (item := self.record(path, Prior)) and item.sha256.startswith(prefix)]

    def find_prior(self, reference: str, accepted: Accepted | None = None) -> Signed[Prior]:
        """Take a name (its newest version), a hash or its start, or the path of a prior or of its draft.

        `accepted` stands in for the method of that name, where the caller has a quicker way.
        """
        accepted = accepted or self.accepted
        found = self._named(reference, accepted) if reference else []
        if not found and re.fullmatch(r"[0-9a-fA-F]{6,64}", reference):
            found = self.prior_by_hash(reference.lower())
        found = found or self._prior_by_path(reference, accepted)
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(
                "prior.ambiguous",
                f'"{reference}" could be any of {", ".join(item.sha256[:12] for item in found)}. '
                "Name one by its hash, or freeze the draft again to join them.",
            )
        names = sorted({item.record.name for item in newest(self.priors())})
        advice = suggestion(reference, names) or (f" Frozen so far: {', '.join(names[:20])}." if names else "")
        raise UsageError("prior.unknown", f'No prior "{reference}" is frozen.{advice} `ledger freeze DRAFT` makes one.')

    def _named(self, name: str, accepted: Accepted) -> list[Signed[Prior]]:
        """Return the newest versions that count, or if none does, the newest, for the caller to refuse."""
        every = versions = self.priors(prior_name(name))
        while void := {item.sha256 for item in newest(versions) if not accepted(item)}:
            versions = [item for item in versions if item.sha256 not in void]
        return newest(versions) or newest(every)

    def _prior_by_path(self, reference: str, accepted: Accepted) -> list[Signed[Prior]]:
        for path in (Path(reference), self.root / reference):
            with suppress(OSError, ValueError):
                path = (path / "prior.json" if path.is_dir() else path).resolve(strict=True)
                if path.name == "prior.json" and os.path.exists(f"{path}{layout.SIGNATURE}"):
                    item = self.record(path.relative_to(self.root).as_posix(), Prior)
                    return [item] if item else []
                found = self._named(path.stem, accepted)
                if len(found) == 1 and self.whole(found[0]).draft_sha256 != sha256(path.read_bytes()):
                    log.warning("%s has changed since it was frozen. The frozen version is used.", reference)
                return found
        return []

    def open_prior(self, item: Signed[Prior]) -> OpenPrior:
        whole = self.whole(item)
        if not versions.supports(whole.rules, whole.prompt_builder):
            raise UsageError("record.unknown_format", f"{item.path}: its rules are new. Upgrade evidence-ledger.")
        if (manifest := corpus.read_manifest(whole, item.path, self.file)) is None:
            raise UsageError("evidence.missing", f"The manifest of {item.path} is missing or altered. {_MEND}")
        try:
            frozen = open_prior(whole, item.path, manifest, self.file, self.corpus_file)
        except ValueError as error:
            raise UsageError("prior.damaged", f"{item.path} is malformed: {entries.reason(error)}.") from None
        return OpenPrior(item, whole, frozen, lambda: self.evidence(item.path, whole, layout.PROMPT))

    def run_ids(self) -> list[str]:
        folders = self.root.glob(f"{layout.RECEIPTS}/[0-9]*/*/*/*-*")
        return sorted(folder.name for folder in folders if layout.RUN_ID.fullmatch(folder.name))

    def find_run(self, reference: str) -> Signed[Start]:
        """Take any of the names that `naming.find_run` takes. Only a whole id spares reading the ledger."""
        if (item := layout.RUN_ID.fullmatch(reference) and self.record(layout.start_path(reference), Start)) is None:
            from ledger.store import naming, reading

            item = self.record(layout.start_path(naming.find_run(reading.read(self.root), reference).id), Start)
        if item is None:
            raise UsageError("run.unknown", f'There is no run "{reference}". `ledger log` lists the runs.')
        return item

    def prior_names(self) -> list[str]:
        """List the names that no shell would interpret. Nothing is verified."""
        texts = (
            files.read_or_none(self.root / path) or b"" for path in self._glob(f"{layout.PRIORS}/*/*/*/prior.json")
        )
        found = (re.search(r'^  "name": "(\w[\w.+-]*)",$', it.decode(errors="replace"), re.MULTILINE) for it in texts)
        return sorted({match[1] for match in found if match})

    def accepted(self, item: Signed[Any]) -> bool:
        """Tell whether a record counts. If its key was removed, that takes a pass over the work tree."""
        return item.record.signer not in self.keys.removed or item.sha256 not in self._void

    @cached_property
    def _void(self) -> set[str]:
        from ledger.store.reading import read

        return {id for id, entry in read(self.root).audit.entries.items() if not entry.counted}

    def dated(self, model: type[R]) -> list[Signed[R]]:
        """List the records of a type that is filed by date: approvals, reveals, withdrawals or timestamps."""
        paths = self._glob(f"{layout.RECEIPTS}/[0-9]*/*/*/*/{model.__name__.lower()}.json")
        return [item for path in paths if (item := self.record(path, model))]

    def receipts(self, run: str) -> list[Signed[Receipt]]:
        paths = self._glob(f"{layout.run_folder(run)}/*/receipt.json")
        return [item for path in paths if (item := self.record(path, Receipt))]


def prior_name(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def newest(versions: list[Signed[Prior]]) -> list[Signed[Prior]]:
    """A pull request's prior is no version of the name: it is found only by its hash."""
    superseded = {id for item in versions for id in item.record.predecessors}
    return [item for item in versions if item.sha256 not in superseded and not item.record.base]


def disclosures_of(store: RecordStore, run: str) -> list[Signed[Disclosure]]:
    paths = sorted(store.root.glob(f"{layout.run_folder(run)}/*/disclosure.json"))
    return [item for path in paths if (item := store.record(path.relative_to(store.root).as_posix(), Disclosure))]


def whole_receipt(store: RecordStore, item: Signed[Receipt]) -> Receipt:
    """Open a receipt if it is sealed, fill in what has been disclosed, and derive a scanner's findings."""
    receipt = store.whole(item)
    found = [it for it in disclosures_of(store, receipt.run) if it.record.subject == item.sha256]
    if not (receipt.results or (found and disclosure.withheld(receipt))):
        return receipt
    prior, start = store.open_prior(store.find_prior(receipt.prior_sha256)), store.whole(store.find_run(receipt.run))
    if receipt.results:
        return with_results(receipt, start.agent, prior.frozen, store.evidence(item.path, receipt, layout.TRACE))
    record = store.whole(found[0])
    evidence = {file.name: store.evidence(found[0].path, record, file.name) for file in record.evidence}
    try:
        return disclosure.restore(prior.whole, prior.frozen, start, receipt, evidence)
    except (ValueError, Unavailable):
        message = f"{found[0].path} does not open its receipt. Run `ledger verify`."
        raise UsageError("evidence.missing", message) from None
