"""The corpus of a pull request: the files that changed since a base commit, and their diff."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ledger.core.format import limits
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import CorpusFile, Manifest, Settings
from ledger.core.format.selection import select
from ledger.storage import checkout, corpus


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
