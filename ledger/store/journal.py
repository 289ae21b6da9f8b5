"""The write-ahead journal: every change is put here whole, and then committed.

Applying a change can be repeated, so a kill or an error at any step leaves work that the next command finishes:

1. write the blobs, the trees and the commit, which nothing names yet;
2. write the files into the work tree;
3. add them to the index. This comes before step 4, since a commit that the index lacks is undone by the user's next;
4. move HEAD, unless someone else has moved it meanwhile;
5. update the run's spool, and drop the change.
"""

import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ledger.core.errors import RecordingError
from ledger.core.format import layout, limits
from ledger.store import files
from ledger.store.commits import DURABLE, Committer, Edits, Moved
from ledger.store.git import GitError, encode
from ledger.store.repository import Repository, first_record
from ledger.store.spool import Spool

_PATIENCE = 3.0  # seconds to wait for another git's lock
_SYNCED_FILES = 64  # a larger change is a freeze or a restore, which can be made again


@dataclass
class Change:
    """`base` is a commit that holds the change's ancestors. If HEAD lacks any, they are brought along."""

    message: str
    files: dict[str, bytes] = field(default_factory=dict)
    removes: list[str] = field(default_factory=list)
    base: str | None = None
    opens: str | None = None
    closes: str | None = None


class Journal:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self._folder = repo.state / "pending"
        self._committer = Committer(repo)
        self.closed: dict[str, str] = {}  # the commit of each run whose receipt this journal has committed
        self.parents: dict[str, str] = {}  # of each commit that it made of a change's own files alone

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other recorders in this work tree out. Holding it again is allowed."""
        git = self.repo.git
        if git.held:
            yield
            return
        with files.disk_errors(), files.locked(self.repo.state / "lock") as handle:
            git.held = (handle,)
            try:
                yield
            finally:
                git.held = ()

    def add(self, ledger: str, change: Change) -> None:
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            for number, data in enumerate(change.files.values()):
                files.write(draft / str(number), data, sync=len(change.files) <= _SYNCED_FILES)
            note = vars(change) | {"files": list(change.files), "ledger": ledger, "prefix": self.repo.prefix}
            files.write(draft / "change.json", json.dumps(note).encode(), sync=True)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            raise
        last = max((int(name) for name in os.listdir(self._folder) if name.isdigit()), default=0)
        draft.rename(self._folder / f"{last + 1:09}")

    def pending(self, ledger: str | None) -> list[tuple[Path, dict[str, Any]]]:
        """List this ledger's changes, oldest first. Without its id, list those made in this folder."""
        key, value = ("ledger", ledger) if ledger else ("prefix", self.repo.prefix)
        found = []
        for name in sorted(os.listdir(self._folder)) if self._folder.is_dir() else ():
            # Without the lock, a change may go at any moment.
            note = _note(self._folder / name) if name.isdigit() else None
            if note and note[key] == value:
                found.append((self._folder / name, note))
        return found

    def flush(self, ledger: str | None) -> list[tuple[str, str | None]]:
        """Apply every pending change. Return the message and the commit of each."""
        done = []
        for folder, note in self.pending(ledger):
            try:
                try:
                    commit = self._apply(folder, note)
                except Moved as moved:
                    commit = Journal(moved.repo)._apply(folder, note)
            except RecordingError as error:
                kept = f'\nNothing is lost: "{note["message"]}" is kept, and `ledger recover` will commit it.'
                # Git does not always say why it could not write.
                if error.code == "git.failed" and shutil.disk_usage(self.repo.git_dir).free < 64 * limits.KIB:
                    raise RecordingError("disk.full", f"{error.message}\nFree some space.{kept}") from None
                raise RecordingError(error.code, error.message + kept) from None
            self._retire(folder, note, str(commit))
            done.append((note["message"], commit))
        return done

    def _retire(self, folder: Path, note: dict[str, Any], commit: str) -> None:
        if note["opens"] and (spool := Spool(self.repo, note["opens"])).folder.is_dir():
            spool.mark_committed(commit)
            folder.rename(spool.folder / "start")  # in case git prunes that commit before the run ends
            return
        if note["closes"]:
            Spool(self.repo, note["closes"]).remove()
            self.closed[note["closes"]] = commit
        (folder / "change.json").unlink()
        shutil.rmtree(folder)

    def _apply(self, folder: Path, note: dict[str, Any]) -> str | None:
        repo, git = self.repo, self.repo.git
        sources = _sources(folder, note)
        own: Edits = self._store(sources) | dict.fromkeys(note["removes"])
        for _ in range(20):
            repo.require_idle(RecordingError)
            self._require_here(note["ledger"])
            head = repo.head()
            carried = self._carried(head, note)
            edits = carried | own
            commit = self._committer.commit(head, edits, note["message"])
            wanted = {path: id for path, id in carried.items() if id and path not in own}
            brought = {path: data or b"" for path, data in zip(wanted, git.blobs(list(wanted.values())), strict=True)}
            self._put(brought | {path: source.read_bytes() for path, source in sources.items()}, folder)
            for path in (path for path, id in edits.items() if id is None):
                self._inside(path).unlink(missing_ok=True)
            self._stage(edits)
            if commit == head or self._advance(head, str(commit), note["message"]):
                if head and commit and not carried and not note["removes"]:
                    self.parents[commit] = head
                if repo.checkout and commit and repo.checked_out == head:
                    repo.note_checked_out(commit)
                return commit
        raise RecordingError("git.busy", "HEAD keeps moving. Wait until other git commands have ended.")

    def _store(self, sources: dict[str, Path]) -> Edits:
        ids = self.repo.git.text(
            *("hash-object", "-w", "--no-filters", "--stdin-paths"),
            data=b"".join(os.fsencode(source) + b"\n" for source in sources.values()),
            config=DURABLE if len(sources) <= _SYNCED_FILES else (),
        )
        return dict(zip(sources, ids.split(), strict=True))

    def _require_here(self, ledger: str) -> None:
        """Follow a `git mv` of the ledger, which the index shows whether it is committed or not."""
        repo = self.repo
        if not (repo.root / first_record(ledger)).exists():
            found = repo.locate(ledger, repo.git.tracked())
            if found and found is not repo:
                raise Moved(found)

    def _carried(self, head: str | None, note: dict[str, Any]) -> Edits:
        base = note["base"]
        if not base or base == head:
            return {}
        if not self.repo.git.resolve(base):  # git has pruned it, so only the spool's copy of the start is left
            kept = Spool(self.repo, note["closes"]).folder / "start" if note["closes"] else None
            start = kept and _note(kept)
            return self._store(_sources(kept, start)) if kept and start else {}
        try:
            return self._committer.lacking(head, base)
        except Moved:  # the index has it here, so the move is not committed yet
            if (self.repo.root / first_record(note["ledger"])).exists():
                return {}
            raise

    def _inside(self, path: str) -> Path:
        target = self.repo.root / path
        if not path.startswith(layout.FOLDERS) or os.path.realpath(target.parent) != str(target.parent):
            raise RecordingError("file.link", f"{path} leads through a link. Remove the link.")
        return target

    def _put(self, contents: dict[str, bytes], scratch: Path) -> None:
        """Make each new folder appear whole, so that no reader, and no kill, finds half a record."""
        folders: dict[Path, dict[str, bytes]] = defaultdict(dict)
        for path, data in contents.items():
            target = self._inside(path)
            if not (layout.is_draft(path) and os.path.lexists(target)):  # the user may have edited it since
                folders[target.parent][target.name] = data
        for folder, members in folders.items():
            if len(members) == 1 or folder.exists() or not _put_folder(folder, members, scratch / "folder"):
                for name, data in members.items():
                    files.replace(folder / name, data, scratch=scratch)

    def _stage(self, edits: Edits) -> None:
        absent = "0 " + "0" * (64 if self.repo.algorithm == "sha256" else 40)
        lines = (f"{f'100644 {id}' if id else absent}\t{self.repo.prefix}{path}\0" for path, id in edits.items())
        # From a file, not a pipe: if the recorder dies, git must not act on half a list.
        listing = self.repo.state / "index-info"
        files.write(listing, encode("".join(lines)))
        for _ in _patiently():
            with open(listing, "rb") as stdin:
                status, _out, err = self.repo.git.attempt("update-index", "-z", "--index-info", stdin=stdin)
            if not status:
                return
            if ".lock" not in err or "File exists" not in err:
                raise GitError("update-index", err)
        raise RecordingError(
            "git.index_locked",
            f"Another git holds {self.repo.git_dir / 'index.lock'}. Let it end, or delete that file if none runs.",
        )

    def _advance(self, head: str | None, commit: str, message: str) -> bool:
        for _ in _patiently():
            status, _out, err = self.repo.git.attempt(
                "update-ref", "-m", f"ledger: {message}", "HEAD", commit, head or "", config=DURABLE
            )
            if not status:
                return True
            if self.repo.head() != head:
                return False
            if "File exists" not in err:
                break
        raise GitError("update-ref", err)

    def sweep(self) -> None:
        """Delete what a kill left of a change that was never whole, or was already applied."""
        with suppress(FileNotFoundError):
            for folder in self._folder.iterdir():
                if folder.name == "draft" or not (folder / "change.json").exists():
                    shutil.rmtree(folder)


def _note(folder: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((folder / "change.json").read_bytes()))
    except FileNotFoundError:
        return None


def _sources(folder: Path, note: dict[str, Any]) -> dict[str, Path]:
    return {path: folder / str(number) for number, path in enumerate(note["files"])}


def _put_folder(folder: Path, members: dict[str, bytes], draft: Path) -> bool:
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for name, data in members.items():
        files.write(draft / name, data)
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.rename(folder)
    except OSError:  # the git directory is on another file system
        return False
    return True


def _patiently() -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE
    yield
    while time.monotonic() < deadline:
        time.sleep(0.1)
        yield
