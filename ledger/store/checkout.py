"""The git repository that a corpus lies in: which code it is, and what has changed in it."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format.base import sha256
from ledger.core.format.prior import Manifest, Settings, Source
from ledger.core.verify.source import Commits, altered, left_out, spellings
from ledger.core.verify.tree import Unreadable
from ledger.store import history
from ledger.store.git import Git, GitError, TreeEntry, decode, encode

# A few trees can nest each other into billions of paths.
_MOST_PATHS = 2_000_000
_CI_BRANCH = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")
_CI_COMMIT = ("GITHUB_SHA", "CI_COMMIT_SHA")
_URL = re.compile(r"(?P<scheme>https?|ssh|git)://(?:[^/]*@)?(?P<host>[^/@?#]+)/(?P<path>[^@?#]*)(?:[?#].*)?")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):(?!//|:)/?(?P<path>[^@?#]+)")


@dataclass(frozen=True)
class Checkout:
    """`git` runs in the corpus folder, and `prefix` leads there from the top: "" or "a/b/"."""

    git: Git
    prefix: str
    head: str | None

    @classmethod
    def around(cls, folder: Path, *, fetching: bool = True) -> "Checkout | None":
        git = Git(folder, fetching=fetching)
        _, out, _ = git.attempt("rev-parse", "--is-inside-work-tree", "--show-prefix", "--verify", "--quiet", "HEAD")
        inside, prefix, head, *_ = [*decode(out).split("\n"), "", ""]
        return cls(git, prefix, head or None) if inside == "true" else None

    def entries(self, commit: str | None) -> dict[str, TreeEntry]:
        """Return all that the folder holds in `commit`."""
        found = self.git.entries(commit, self.prefix or ".")
        return {path.removeprefix(self.prefix): entry for path, entry in found.items()}

    def files(self, commit: str | None) -> dict[str, str]:
        """Map the folder's regular files in `commit` to their blob ids."""
        return {path: entry.id for path, entry in self.entries(commit).items() if entry.regular}

    def holds(self, path: str, entry: TreeEntry | None) -> bool:
        """Tell whether a file or a link in the work tree is still this entry."""
        file = self.git.folder / path
        if entry is None or entry.link != file.is_symlink():
            return False
        if entry.link:
            return self.git.text("hash-object", "--stdin", data=os.fsencode(os.readlink(file))) == entry.id
        return file.is_file() and self.git.text("hash-object", "--", path) == entry.id

    def source(
        self, manifest: Manifest, settings: Settings, blobs: dict[str, tuple[str, ...]], *, whole: bool
    ) -> Source:
        """`whole` says that the corpus stands for the folder, so that a file which it lacks is a difference.

        `blobs` gives the hashes of files that were just read, by git's id, so that git need not unpack those.
        """
        try:
            committed = self.files(self.head)
            differs = (whole and bool(left_out(manifest, settings, committed))) or any(
                altered(manifest, committed, commits(self.git, hashed=blobs))
            )
        except (GitError, Unreadable):
            differs = True
        return Source(origin=self.origin(), commit=self.head, folder=self.prefix[:-1] or ".", differs=differs)

    def before(self, folders: list[str]) -> str | None:
        """Return the newest commit that changed anything outside these folders, unless that is the head itself."""
        paths = [":(top)", *(f":(top,exclude,literal){folder}" for folder in folders)]
        walk = ("rev-list", "-1", "--first-parent", self.head or "HEAD", "--", *paths)
        commit = decode(self.git.attempt(*walk, env={"GIT_LITERAL_PATHSPECS": "0"})[1]).strip()
        return commit if commit and commit != self.head else None

    def origin(self) -> str | None:
        _, out, _ = self.git.attempt("config", "-z", "--get-regexp", r"^remote\..*\.url$")
        urls = dict(line.partition("\n")[::2] for line in reversed(decode(out).split("\0")[:-1]))
        return public_url(urls.get("remote.origin.url") or (next(iter(urls.values())) if len(urls) == 1 else ""))

    def ref(self) -> str | None:
        """Name the branch. CI checks a commit out by its id, and says in a variable which branch that is."""
        if name := self.git.branch():
            return name if name.isprintable() else None
        names = (os.environ.get(it) for it in _CI_BRANCH) if self.head in map(os.environ.get, _CI_COMMIT) else ()
        return next((name for name in names if name and name.isprintable()), None)

    def branch_named(self, reference: str) -> str | None:
        """Return the branch that a reference such as `origin/main` means, here or at a remote."""
        full = decode(
            self.git.attempt("rev-parse", "--verify", "-q", "--symbolic-full-name", "--end-of-options", reference)[1]
        )
        found = re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)\n", full)
        return found[1] if found and found[1].isprintable() else None

    def is_main_line(self, ref: str | None) -> bool:
        default = ref and self.branch_named("refs/remotes/origin/HEAD")
        return ref == default if default else ref in ("main", "master", "trunk")

    @contextmanager
    def at(self, commit: str) -> Iterator[Path]:
        """Yield the folder as it is in another commit, in a work tree that git is not told of."""
        with tempfile.TemporaryDirectory(prefix="ledger-base-") as name:
            top, common = Path(name).resolve(), self.git.common_dir().resolve()
            (top / ".git").mkdir()
            (top / ".git" / "commondir").write_bytes(os.fsencode(common) + b"\n")
            (top / ".git" / "HEAD").write_text("ref: refs/heads/.invalid\n")
            if (common / "reftable").is_dir():
                (top / ".git" / "reftable").mkdir()
            git = Git(top, fetching=True)
            git.run("update-ref", "--no-deref", "HEAD", commit)
            git.fetch_objects([entry.id for entry in git.entries(commit).values() if entry.regular or entry.link])
            git.run(
                "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, config=["core.sparseCheckout=false"]
            )
            (top / self.prefix).mkdir(parents=True, exist_ok=True)
            yield top / self.prefix

    def fork_point(self, reference: str) -> str:
        """Return the commit that a pull request into `reference` is compared with."""
        if (commit := self.git.resolve(reference)) is None:
            raise UsageError("git.unknown_ref", f"--base {reference}: git knows no such commit. Fetch it first.")
        if (base := self.git.merge_base(commit, self.head or commit)) is None:
            raise UsageError(
                "git.no_merge_base",
                f"--base {reference} shares no commit with HEAD here. In a shallow clone: `git fetch --unshallow`.",
            )
        return base

    def touched(self, base: str) -> set[str]:
        """List the paths that may differ between `base` and the work tree."""
        # The change itself could tell git, in .gitmodules, to ignore a submodule.
        options = ("--name-only", "-z", "--no-renames", "--relative", "--ignore-submodules=untracked")
        changed = self.git.text("diff-index", *options, base)
        new = self.git.text("ls-files", "-z", "--others", "--exclude-standard")  # which `include` may name
        return {path.rstrip("/") for path in f"{changed}{new}".split("\0")[:-1]}


def commits(*repositories: Git, hashed: dict[str, tuple[str, ...]] | None = None) -> Commits:
    """Read commits from the first repository that has them. Each blob is hashed once."""
    known = dict(hashed or {})
    holder = repositories[0]

    def files(commit: str, folder: str) -> dict[str, str]:
        nonlocal holder
        prefix = "" if folder == "." else f"{folder}/"
        for holder in repositories:
            with suppress(RecordingError):  # git itself may be missing
                found = islice(history.files(holder, commit, folder), _MOST_PATHS + 1)
                if len(listed := {path.removeprefix(prefix): id for path, id in found}) <= _MOST_PATHS:
                    return listed
        raise Unreadable(commit)

    def read(ids: list[str]) -> Iterator[bytes | None]:
        try:
            yield from holder.blobs(ids)
        except GitError as error:
            raise Unreadable(error.stderr) from None

    def hashes(ids: list[str]) -> Iterator[tuple[str, ...]]:
        new = list(dict.fromkeys(id for id in ids if id not in known))
        for id, data in zip(new, read(new), strict=True):
            known[id] = () if data is None else tuple(map(sha256, spellings(data)))
        return map(known.__getitem__, ids)

    return Commits(files, hashes, read)


def public_url(url: str) -> str | None:
    """Return a remote's address without its user, password or query. A path on this machine has none."""
    found = _URL.fullmatch(url) or _SCP.fullmatch(url)
    if found is None or not url.isprintable():
        return None
    return f"{found.groupdict().get('scheme', 'ssh')}://{found['host']}/{found['path']}"


def diff(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    """Let git compare exactly these texts, in a repository of their own, where no setting of the user's applies."""
    stream = bytearray()
    for version in (before, after):
        stream += b"commit refs/heads/diff\ncommitter <> 0 +0000\ndata 0\ndeleteall\n"
        for path, data in version.items():
            stream += b'M 644 inline "%s"\ndata %d\n%s\n' % (encode(path).replace(b'"', b'\\"'), len(data), data)
    env = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIFF_OPTS": "-u3"}
    with tempfile.TemporaryDirectory(prefix="ledger-diff-") as folder:
        git = Git(Path(folder))
        git.run("init", "--quiet", "--template=", "--object-format=sha1", env=env)
        git.run("fast-import", "--quiet", data=bytes(stream), env=env)
        options = ("-p", "-M", "--text", "--no-commit-id", "refs/heads/diff")
        return git.run("diff-tree", *options, env=env, config=["core.quotePath=false"]).decode(errors="replace")
