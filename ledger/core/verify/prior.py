"""One prior: its prompt follows from its content. `Priors` opens the priors for the checks of their runs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from ledger.core.errors import UsageError
from ledger.core.format import corpus, layout, limits, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, KnownCase, KnownCases, Manifest, Unavailable
from ledger.core.format.records import Prior
from ledger.core.protocols import prompt, versions
from ledger.core.verify.entries import Entry, reason
from ledger.core.verify.problems import Found, failed, unchecked
from ledger.core.verify.record import read_bound
from ledger.core.verify.tree import Tree


class Priors:
    """`entries` are the valid priors by hash. `stored` are the paths of the corpus files."""

    def __init__(self, tree: Tree, stored: Collection[str], entries: Mapping[str, Entry]) -> None:
        self._tree = tree
        self._stored = stored
        self.entries = entries
        self._intact: dict[str, bool] = {}
        self._last: tuple[str, Frozen | None] = "", None
        self.frozen = lru_cache(maxsize=16)(self._frozen)
        self.corpus_file = lru_cache(maxsize=32)(lambda id: self._file(layout.corpus_path(id), id))

    def _frozen(self, id: str) -> Frozen | None:
        """Return a prior's content, or None if it is sealed or its manifest is not at hand."""
        entry = self.entries.get(id)
        if entry is None or not isinstance(prior := entry.kept, Prior):
            return None
        try:
            return self.open(entry, prior)
        except ValueError:
            return None

    def open(self, entry: Entry, prior: Prior) -> Frozen | None:
        """Raises `ValueError` if the prior or its manifest is malformed."""
        if self._last[0] != entry.sha256:
            data = corpus.read_manifest(prior, entry.path, self._file)
            if data is None and prior.manifest_parts and not self._absent(prior.manifest_parts):
                raise ValueError("its manifest's parts do not make up the manifest that it names")
            self._last = (
                entry.sha256,
                None if data is None else open_prior(prior, entry.path, data, self._file, self.read),
            )
        return self._last[1]

    def lacking(self, entry: Entry, prior: Prior) -> list[str]:
        """Return the shared files that a prior leaves to earlier records to bind, and that are not here intact."""
        try:
            frozen = self.open(entry, prior)
        except ValueError:
            return []
        return self._absent(corpus.stored(prior, frozen).difference(prior.corpus_files))

    def _absent(self, ids: Collection[str]) -> list[str]:
        for id in ids:
            if id not in self._intact:
                self._intact[id] = self.corpus_file(id) is not None
        return sorted(id for id in ids if not self._intact[id])

    def _file(self, path: str, id: str) -> bytes | None:
        listed = path in self._stored or not path.startswith(layout.CORPUS)  # else a link may lead to it
        data = listed and read_bound(self._tree, path, id)
        return data if isinstance(data, bytes) else None

    def read(self, file: CorpusFile) -> bytes:
        if (data := self.corpus_file(file.sha256)) is None:
            raise Unavailable(file.path)
        return data


def open_prior(
    prior: Prior,
    path: str,
    manifest: bytes,
    file: Callable[[str, str], bytes | None],
    read: Callable[[CorpusFile], bytes],
) -> Frozen:
    """Raises `ValueError` if the prior is not whole, or the manifest is malformed."""
    if prior.known_conditions is None or prior.settings is None:
        raise ValueError("it has no known conditions or no settings")
    files = Manifest.model_validate(strictjson.loads(manifest))
    cases = _cases(prior, path, file) if prior.known_cases else []
    parts = prior.known_conditions, prior.settings, files, read, prior.rules, prior.prompt_builder
    frozen = Frozen(*parts, prior.known_cases, cases)
    if len(frozen.files) != len(files.files) or len(frozen.condition_ids) != len(frozen.conditions):
        raise ValueError("it lists a path or a condition id twice")
    return frozen


def _cases(prior: Prior, path: str, file: Callable[[str, str], bytes | None]) -> list[KnownCase] | None:
    item = next((item for item in prior.evidence if item.name == layout.CASES), None)
    if item is None or not versions.PROMPTS.get(prior.prompt_builder, versions.Prompt()).shows_cases:
        raise ValueError("it names known cases, and its prompt does not give them")
    if (data := file(layout.beside(path, item.name), item.sha256)) is None:
        return None
    cases = KnownCases.model_validate(strictjson.loads(data)).cases
    if [case.id for case in cases] != prior.known_cases:
        raise ValueError("its known cases are not those that it names")
    return cases


def check(entry: Entry, prior: Prior, priors: Priors) -> Iterator[Found]:
    if not versions.supports(prior.rules, prior.prompt_builder):
        message = "Its rules or its prompt builder are unknown to this version. Upgrade evidence-ledger."
        yield unchecked(entry, "record.unknown_format", message)
    elif entry.seal == "sealed":
        return
    elif name := _misbound(prior):
        yield failed(entry, "prior.mismatch", f"It gives one hash for {name}, and binds another file or none.")
    else:
        try:
            frozen = priors.open(entry, prior)
        except ValueError as error:
            yield failed(entry, "record.malformed", f"This prior is signed, but malformed: {reason(error)}.")
        else:
            if frozen and (objection := _objection(prior, frozen)):
                yield failed(entry, *objection)


def _misbound(prior: Prior) -> str | None:
    """Name the evidence that is not what the prior's own fields say. The draft may be left out."""
    bound = {layout.DRAFT: prior.draft_sha256} | {item.name: item.sha256 for item in prior.evidence}
    if prior.format > 1:  # its prompt is built again, and need not be stored
        bound.setdefault(layout.PROMPT, prior.prompt_sha256)
    source = prior.source_manifest
    expected = {
        layout.MANIFEST: None if prior.manifest_parts else prior.corpus_sha256,
        layout.PROMPT: prior.prompt_sha256,
        layout.DRAFT: prior.draft_sha256,
        layout.SOURCE_MANIFEST: source.sha256 if source and source.checked else None,
    }
    return next((name for name, id in expected.items() if bound.get(name) != id), None)


def _objection(prior: Prior, frozen: Frozen) -> tuple[str, str] | None:
    if not frozen.manifest.files:
        return "prior.mismatch", "Its corpus is empty."
    stored = frozen.manifest.files if frozen.settings.presentation == "inline" else []
    own, needed = set(prior.corpus_files), corpus.stored(prior, frozen)
    if not (own <= needed | {file.sha256 for file in frozen.manifest.files} if prior.format > 1 else own == needed):
        return "prior.mismatch", "The corpus files that it stores are not those of its manifest."
    # One large file under many paths would otherwise make a prompt that fills the reader's memory.
    if sum(file.size for file in stored) > limits.FILE_BYTES:
        return "prior.mismatch", "Its corpus is too large for any prompt."

    def read(file: CorpusFile) -> bytes:
        if len(data := frozen.read(file)) != file.size:
            raise UsageError("prior.mismatch", "Its manifest gives a wrong size for a file.")
        return data

    try:
        prompt.check_framing(frozen)
        with suppress(Unavailable):  # a stored file is missing or altered, which is reported as that
            if sha256(prompt.build(replace(frozen, read=read))) != prior.prompt_sha256:
                return "prompt.mismatch", "Its prompt is not the one that its conditions, settings and corpus give."
    except UsageError as error:
        return error.code, error.message
    return None
