"""The corpus of a pull request: the files that changed since a base commit, and their diff."""

import logging
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.corpus import printable, select
from ledger.core.format.prior import CorpusFile, Manifest, Settings
from ledger.store import checkout, corpus
from ledger.store.git import TreeEntry
from ledger.store.secrets.credentials import Search

# Pictures, fonts, sound and video. Any other file may be code, whatever its bytes look like.
MEDIA = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".icns", ".ico", ".jpeg", ".jpg", ".png", ".psd", ".tif", ".tiff", ".webp"}
    | {".eot", ".otf", ".ttc", ".ttf", ".woff", ".woff2"}
    | {".aac", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav", ".avi", ".mkv", ".mov", ".mp4", ".webm"}
)
_NAMED = 10

# Hashes the corpus: those of its files that are among some paths, or all.
Scan = Callable[[Collection[str] | None], Manifest]
log = logging.getLogger("ledger")


@dataclass(frozen=True)
class PullRequest:
    """`touched` are the paths that may differ from the commit `base`. With `complete`, no code may go unexamined.

    `root` is the folder that holds the ledger's own files, which are no code.
    """

    code: checkout.Checkout
    base: str
    touched: set[str]
    root: Path | None
    complete: bool

    @classmethod
    def since(cls, reference: str, folder: Path, *, root: Path | None, complete: bool) -> "PullRequest":
        if (code := checkout.Checkout.around(folder)) is None:
            raise UsageError("git.no_repository", f"--base needs a corpus in a git work tree, and {folder} is in none.")
        base = code.fork_point(reference)
        if complete and code.git.attempt("diff", "--quiet", "--no-ext-diff", "HEAD", "--", ".")[0]:
            log.warning("Your files differ from HEAD. The gate judges the files, and says nothing about the commit.")
        return cls(code, base, code.touched(base), root, complete)

    def manifest(self, scan: Scan, settings: Settings, read: Callable[[CorpusFile], bytes], search: Search) -> Manifest:
        """Keep the files that do differ, and add the diff. It shows only what a corpus of the base could have."""
        found, entries, hidden = scan(self.touched), self.code.entries(self.base), self.code.git.hidden_files()
        chosen = [path for path in select({*entries, *hidden}, settings) if path in self.touched]
        reasons: dict[str, str] = {it.path: it.reason for it in found.not_covered if it.reason != "untracked"}
        reasons |= dict.fromkeys(self._in_other_ledgers(entries, settings), "in another ledger's folder")
        reasons |= {path: "outside the sparse checkout" for path in chosen if path in hidden}
        old = [path for path in chosen if path not in reasons and entries[path].regular]
        named = corpus.named(settings.include)
        before = {
            path: data
            for path, data in zip(old, self.code.git.blobs([entries[path].id for path in old]), strict=True)
            if data is not None and not corpus.objection(path, data, named)
        }
        for path, data in before.items():
            search.see(path, data)
        after = {file.path: read(file) for file in found.files}
        for path in chosen:
            if path not in before and not os.path.lexists(self.code.git.folder / path):
                reasons.setdefault(path, "removed, and was not presentable")
        unexamined = self._unexamined(reasons, entries)
        files = [file for file in found.files if before.get(file.path) != after[file.path]]
        quotable = any(file.size for file in files)
        removes = any(data and not after.get(path) for path, data in before.items())
        if unexamined and (self.complete or not (quotable or removes)):
            raise self._refusal(unexamined)
        if not (quotable or removes):
            raise UsageError(
                "corpus.unchanged",
                f"Since {self.base[:12]}, no text of the corpus has changed, so there is nothing to present.",
            )
        text = checkout.diff(before, after)
        if len(text.encode()) > limits.INLINE_CORPUS_BYTES:
            raise UsageError(
                "corpus.too_large",
                f"The diff since {self.base[:12]} is over {limits.INLINE_CORPUS_BYTES // limits.MIB} MiB. "
                "Narrow it with `exclude`, or leave out --base.",
            )
        # A finding must quote a file, and what a removal has broken may lie in any that is left.
        shown = found.model_copy(update={"files": files}) if quotable else scan(None)
        return shown.model_copy(update={"diff": text})

    def require_all_given(self, found: Manifest, settings: Settings) -> None:
        """A scanner gets the whole tree, but for links and for other ledgers' folders."""
        entries = self.code.entries(self.base)
        reasons = {it.path: "link" for it in found.not_covered if it.reason == "link" and it.path in self.touched}
        reasons |= dict.fromkeys(self._in_other_ledgers(entries, settings), "in another ledger's folder")
        if self.complete and (unexamined := self._unexamined(reasons, entries)):
            raise self._refusal(unexamined)

    def _unexamined(self, reasons: Mapping[str, str], entries: Mapping[str, TreeEntry]) -> list[str]:
        return [
            f"{printable(path)} ({reason})"
            for path, reason in sorted(reasons.items())
            if (reason == "repository" or os.path.splitext(path)[1].lower() not in MEDIA)
            and not self.code.holds(path, entries.get(path))
        ]

    def _in_other_ledgers(self, committed: Collection[str], settings: Settings) -> set[str]:
        """A corpus leaves out every ledger's folders, and one file is enough to make any folder look like that."""
        firsts = {path for path in (*committed, *self.touched) if path.endswith("/genesis.json")}
        own = {it for it in firsts if self.root and (self.code.git.folder / it).is_relative_to(self.root / layout.KEYS)}
        rest = self.touched - firsts
        return set(select(rest | own, settings)) - set(select(rest | firsts, settings)) if firsts - own else set()

    def _refusal(self, files: list[str]) -> UsageError:
        more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
        return UsageError(
            "corpus.unexamined",
            f"Since {self.base[:12]}, files have changed that may be code, and that no agent can be shown: "
            f"{', '.join(files[:_NAMED])}{more}. Make each a file of UTF-8 text, or add it to the draft's `exclude` "
            "to let it pass unexamined.",
        )


def require_same_folder(reference: str, written: Path, top: Path) -> None:
    """A change is sought where the corpus's path leads, so it must not have sent that path somewhere else."""
    path = Path(os.path.abspath(written))
    steps = [it for it in (path, *path.parents) if top in it.parents and (it.is_symlink() or (it / ".git").exists())]
    if not (steps and (code := checkout.Checkout.around(top)) and code.git.resolve(reference)):
        return
    base = code.fork_point(reference)
    for step in steps:
        name = step.relative_to(top).as_posix()
        was = (before := code.git.entries(base, name)).get(name)
        if before and not (was and (code.holds(name, was) if step.is_symlink() else not (was.regular or was.link))):
            raise UsageError(
                "corpus.unexamined",
                f"Since {base[:12]}, {printable(name)} has become a link or a repository that leads the corpus "
                "elsewhere, so the change cannot be told. Scan the whole corpus, without --base.",
            )
