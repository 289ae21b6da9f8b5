"""The corpus of a pull request: the files that changed since a base commit, and their diff."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ledger.core.format import limits
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import CorpusFile, Manifest, Settings, Uncovered
from ledger.core.format.selection import select
from ledger.storage import checkout, corpus
from ledger.storage.files import read_or_none


@dataclass(frozen=True)
class Change:
    """`touched` are the paths that may differ from the commit `base`."""

    code: checkout.Checkout
    base: str
    touched: set[str]

    @classmethod
    def since(cls, reference: str, folder: Path) -> "Change":
        if (code := checkout.Checkout.around(folder)) is None:
            raise UsageError("git.no_repository", f"--base needs a corpus in a git work tree, and {folder} is in none.")
        base = code.fork_point(reference)
        return cls(code, base, code.touched(base))

    def narrow(self, found: Manifest, settings: Settings, read: Callable[[CorpusFile], bytes]) -> Manifest:
        """Keep the files that do differ, and add the diff. It shows only what a corpus of the base could have."""
        committed = self.code.files(self.base)
        hidden = {item.path for item in found.not_covered}
        paths = [path for path in select(committed, settings) if path in self.touched and path not in hidden]
        blobs = self.code.git.blobs([committed[path] for path in paths])
        named = corpus.named(settings.include)
        before = {
            path: data
            for path, data in zip(paths, blobs, strict=True)
            if data is not None and not corpus.objection(path, data, named)
        }
        after = {file.path: read(file) for file in found.files}
        files = [file for file in found.files if before.get(file.path) != after[file.path]]
        if not any(file.size for file in files):
            if item := next(self._unread(found, committed, named), None):
                raise UsageError(
                    "corpus.empty",
                    f"Since {self.base[:12]}, {item.path} has changed, but it cannot be presented ({item.reason}), and "
                    "there is nothing else to present. Save it as UTF-8 text, or add it to `exclude`.",
                )
            raise UsageError(
                "corpus.unchanged",
                f"Since {self.base[:12]}, no text was added to the corpus or changed in it, so there is nothing to "
                f"present (changed files that are not covered: {len(hidden):,}).",
            )
        text = checkout.diff(before, after)
        if len(text.encode()) > limits.INLINE_CORPUS_BYTES:
            raise UsageError(
                "corpus.too_large",
                f"The diff since {self.base[:12]} is over {limits.INLINE_CORPUS_BYTES // limits.MIB} MiB. "
                "Narrow it with `exclude`, or leave out --base.",
            )
        return found.model_copy(update={"files": files, "diff": text})

    def _unread(self, found: Manifest, committed: Mapping[str, str], named: set[str]) -> Iterator[Uncovered]:
        """Yield the changed files that may be code and that no agent will see. A picture, say, is not among them."""
        known = [item.path for item in found.not_covered if item.path in committed]
        before = dict(zip(known, self.code.git.blobs([committed[path] for path in known]), strict=True))
        for item in found.not_covered:
            old = before.get(item.path)
            if old is not None and old == read_or_none(self.code.git.folder / item.path):
                continue
            was_text = old is not None and not corpus.objection(item.path, old, named)
            if was_text or item.reason in ("not_utf8", "too_large", "name"):
                yield item
