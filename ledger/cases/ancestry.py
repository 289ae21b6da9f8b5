"""The frozen versions nearest to a commit. This alone asks git, and a prior records the answer for other readers."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from ledger.cases.code_versions import CodeVersion
from ledger.cases.lineage import Lineage
from ledger.core.format import layout
from ledger.store.git import Git, GitError, decode


@dataclass(frozen=True)
class Ancestry:
    """`versions` are those of one project. `ref` is the commit's branch, if that is known.

    `checked_out` says that the work tree is meant, so that a scan of uncommitted changes on that branch counts too.
    """

    git: Git
    commit: str
    ref: str | None
    versions: Sequence[CodeVersion]
    lineage: Lineage
    checked_out: bool = True

    @cached_property
    def known(self) -> set[str]:
        """The versions' commits that this repository has."""
        asked = "".join(f"{id}\n" for id in {it.commit for it in self.versions if it.commit}).encode()
        lines = decode(self.git.attempt("cat-file", "--batch-check", data=asked)[1]).splitlines() if asked else []
        return {line.split()[0] for line in lines if " commit " in line}

    def _beyond(self, *options: str) -> set[str]:
        others = self.known - {self.commit}
        asked = "".join(f"{id}\n" for id in (*others, f"^{self.commit}")).encode()
        return set(self.git.text("rev-list", *options, "--stdin", data=asked).split()) & others if others else set()

    @cached_property
    def _before(self) -> set[str]:
        return self.known - self._beyond()

    @cached_property
    def _after(self) -> set[str]:
        return self._beyond("--ancestry-path") if self.known != self._before else set()

    @cached_property
    def _shallow(self) -> bool:
        return self.git.text("rev-parse", "--is-shallow-repository") == "true"

    def _precedes(self, version: CodeVersion) -> bool:
        same_ref = self.ref is not None and version.ref == self.ref
        if version.commit in self._before:
            # Changes that were never committed belong to the branch that they were made on.
            return version.clean or (self.checked_out and (same_ref or None in (version.ref, self.ref)))
        if version.commit in self._after:
            return False
        if version.commit in self.known:
            return same_ref  # it was amended or rebased since
        if version.pull_request:
            return same_ref
        # Git cannot tell, as in a shallow clone, or the prior is older than the record of branches.
        return not version.knows_ancestors or (self._shallow and (same_ref or version.main_line))

    @cached_property
    def earlier(self) -> list[CodeVersion]:
        found = [version for version in self.versions if self._precedes(version)]
        # With none that is a commit's code, as where a filter changes every checkout, the others have to do.
        return found or [it for it in self.versions if it.commit in self._before and not it.pull_request]

    @property
    def ancestors(self) -> list[CodeVersion]:
        """Those from which all that is known of this code's past can be reached."""
        below = self.lineage.of(parent for version in self.earlier for parent in version.parents)
        return [version for version in self.earlier if not self.lineage.holds(below, version.id)]

    @property
    def descendants(self) -> list[CodeVersion]:
        later = [version for version in self.versions if version.commit in self._after]
        bits = self.lineage.bits(later)
        return [version for version in later if not self.lineage.of(version.parents) & bits]

    @property
    def nearest(self) -> list[CodeVersion]:
        return self.lineage.newest([it for it in self.earlier if it.commit == self.commit] or self.earlier)

    def changed(self, version: CodeVersion) -> bool:
        """Tell whether anything that a version holds, or would hold, differs in this commit."""
        paths = self._changes(version.commit)
        return paths is None or any(map(version.depends_on, _but_the_ledger(paths)))

    def differs(self, version: CodeVersion, path: str) -> bool | None:
        """Tell whether one file has changed since a version. None if git cannot tell."""
        if not version.clean or (paths := self._changes(version.commit)) is None:
            return None
        if not self.checked_out:
            return path in paths
        _, now, _ = self.git.attempt("hash-object", "--", self.git.text("rev-parse", "--show-cdup") + path)
        return decode(now).strip() != self.git.files(version.commit, path).get(path)

    @cached_property
    def _changes(self) -> Callable[[str | None], set[str] | None]:
        @cache
        def since(commit: str | None) -> set[str] | None:
            with suppress(GitError):
                if commit in self.known:
                    return {path for _, path, _ in self.git.differences(str(commit), self.commit)}
            return None

        return since

    def behind(self, version: CodeVersion) -> int | None:
        """Count the commits since a version, unless they leave its code alone. None if git cannot tell."""
        if version.commit not in self.known:
            return None
        if version.commit == self.commit or not self.changed(version):
            return 0
        own = [f":(top,exclude,glob)**/{folder}/**" for folder in layout.FOLDERS]
        count = ("rev-list", "--count", self.commit, f"^{version.commit}", "--", ":(top)", *own)
        return max(int(self.git.text(*count, env={"GIT_LITERAL_PATHSPECS": "0"})), 1)


def _but_the_ledger(paths: Iterable[str]) -> list[str]:
    paths = list(paths)
    tops = {
        path.rpartition(f"{it}/")[0]
        for path in paths
        if path.endswith(".json.sig")
        for it in layout.FOLDERS
        if f"{it}/" in path
    }
    own = tuple(f"{top}{folder}/" for top in tops for folder in layout.FOLDERS)
    return [path for path in paths if not path.startswith(own)]
