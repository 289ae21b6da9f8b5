"""Making commits that hold only the ledger's files, without the user's index."""

import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO, cast

from ledger.core.errors import RecordingError
from ledger.core.format import layout, records
from ledger.store.git import GitError, decode, encode
from ledger.store.repository import Repository

# A blob id for each path, relative to the ledger's folder, or None to remove it.
Edits = dict[str, str | None]

# Git leaves loose objects to the page cache by default, and the spool is deleted once they are written.
DURABLE = ("core.fsync=committed,reference",)

_FALLBACK_IDENTITY = {"user.name": "evidence-ledger", "user.email": "evidence-ledger@localhost.invalid"}


class Moved(RecordingError):
    """The ledger lies at `repo`, and a second copy of it must not be planted."""

    def __init__(self, repo: Repository) -> None:
        super().__init__("ledger.moved", f"On that branch the ledger lies in {repo.prefix or './'}. Use it there.")
        self.repo = repo


class Committer:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.git = repo.git

    def _config(self) -> dict[str, str]:
        _, out, _ = self.git.attempt("config", "-z", "--get-regexp", r"^(user\.name|user\.email|commit\.gpgsign)$")
        pairs = (line.partition("\n") for line in decode(out).split("\0")[:-1])
        return {name: value if has_value else "true" for name, has_value, value in pairs}

    def commit(self, parent: str | None, edits: Edits, message: str) -> str | None:
        """Return a commit on top of `parent`, or `parent` if it has these edits already. No ref moves."""
        tree = self._tree(parent, {self.repo.prefix + path: id for path, id in edits.items()})
        if tree is None:
            return parent
        config = self._config()
        sign = config.get("commit.gpgsign", "").lower() not in ("", "false", "no", "off", "0")
        identity = [f"{name}={value}" for name, value in _FALLBACK_IDENTITY.items() if not config.get(name)]
        arguments = [*(["-p", parent] if parent else []), *(["-S"] if sign else []), "-m", message, tree]
        try:
            return self.git.text("commit-tree", *arguments, config=[*identity, *DURABLE], terminal=sign)
        except GitError as error:
            if not sign or error.code == "disk.full":
                raise
            raise RecordingError(
                "git.signing_failed",
                f"commit.gpgsign is set, and git could not sign the commit: {error.stderr}\n"
                "Mend git's signing key, or turn commit.gpgsign off.",
            ) from None

    def merge(self, ours: str, theirs: str, edits: Edits, message: str) -> str:
        """Return an unsigned commit with two parents: `ours` with these edits."""
        tree = self._tree(ours, {self.repo.prefix + path: id for path, id in edits.items()}) or f"{ours}^{{tree}}"
        identity = [f"{name}={value}" for name, value in _FALLBACK_IDENTITY.items()]
        arguments = ("--no-gpg-sign", "-p", ours, "-p", theirs, "-m", message, tree)
        return self.git.text("commit-tree", *arguments, config=[*identity, *DURABLE])

    def _tree(self, parent: str | None, edits: Mapping[str, str | None]) -> str | None:
        """Write only the folders on the way to each edit, so that the cost does not grow with the ledger."""
        folders = {""}
        for path in edits:
            while (path := path.rpartition("/")[0]) not in folders:
                folders.add(path)
        listing = self._list(parent, sorted(folders))
        changed = False
        for path, id in edits.items():
            changed |= _set(listing, path, id and f"100644 blob {id}")
        if not changed:
            return None
        with self.git.spawn("mktree", "-z", "--missing", "--batch", stdin=subprocess.PIPE, config=DURABLE) as process:
            into, out = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
            for folder in sorted(folders, key=len, reverse=True):
                if folder and not listing[folder]:
                    _set(listing, folder, None)
                    continue
                with suppress(BrokenPipeError):
                    into.write(encode("".join(f"{meta}\t{name}\0" for name, meta in listing[folder].items()) + "\0"))
                    into.flush()
                if not (tree := out.readline().decode().strip()):
                    raise GitError("mktree", decode(process.communicate()[1]))
                if folder:
                    _set(listing, folder, f"040000 tree {tree}")
        return tree

    def _list(self, commit: str | None, folders: list[str]) -> dict[str, dict[str, str]]:
        listing: dict[str, dict[str, str]] = defaultdict(dict)
        for at in range(0, len(folders) if commit else 0, 500):
            paths = [f"{folder or '.'}/" for folder in folders[at : at + 500]]
            for line in self.git.text("ls-tree", "-t", "-z", str(commit), "--", *paths).split("\0")[:-1]:
                meta, _, path = line.partition("\t")
                _set(listing, path, meta)
        return listing

    def lacking(self, target: str | None, source: str) -> Edits:
        """Return the edits that give `target` every record of `source`, and honour the withdrawals of both.

        Raises `Moved` if `target` holds the ledger in another folder.
        """
        differences = self._differences(target, source)
        edits: Edits = {path: id for status, path, id in differences if status == "A"}
        withdrawals = [(status, id) for status, path, id in differences if path.endswith("/withdrawal.json")]
        for path in self._withdrawn(id for status, id in withdrawals if status == "D"):
            edits.pop(path, None)
        gone = {path for status, path, _ in differences if status == "D"}
        edits.update((path, None) for path in self._withdrawn(id for s, id in withdrawals if s == "A") if path in gone)
        return edits

    def _withdrawn(self, ids: Iterable[str]) -> list[str]:
        paths = []
        for data in self.git.blobs(list(ids)):
            with suppress(ValueError):  # `verify` reports it
                record = records.parse(data or b"")
                if isinstance(record, records.Withdrawal):
                    paths.append(record.path)
        return paths

    def _differences(self, target: str | None, source: str) -> list[tuple[str, str, str]]:
        repo = self.repo
        differences = repo.differences(target, source) if target else _compare({}, repo.committed(source))
        firsts = {status: path.split("/")[-2] for status, path, _ in differences if _is_first(path)}
        if "A" in firsts:
            if moved := repo.locate(firsts["A"], self.git.files(target)):
                raise Moved(moved)
            if any(map(_is_first, repo.committed(target, layout.KEYS))):
                message = "That branch holds another ledger in this folder. Use another branch."
                raise RecordingError("ledger.other", message)
        elif "D" in firsts and (before := repo.locate(firsts["D"], self.git.files(source))):
            return _compare(repo.committed(target), before.committed(source))
        return differences


def _is_first(path: str) -> bool:
    return path.startswith(f"{layout.KEYS}/") and path.endswith("/genesis.json")


def _compare(old: dict[str, str], new: dict[str, str]) -> list[tuple[str, str, str]]:
    added = [("A", path, id) for path, id in new.items() if path not in old]
    deleted = [("D", path, id) for path, id in old.items() if path not in new]
    return [item for item in added + deleted if not layout.is_draft(item[1])]


def _set(listing: dict[str, dict[str, str]], path: str, meta: str | None) -> bool:
    folder, _, name = path.rpartition("/")
    before = listing[folder].pop(name, None)
    if meta:
        listing[folder][name] = meta
    return before != meta
