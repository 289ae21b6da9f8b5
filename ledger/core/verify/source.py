"""A prior that says its corpus is a commit's files is held to that, where the commit is at hand."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from ledger.core.errors import UsageError
from ledger.core.format.corpus import printable, select
from ledger.core.format.prior import Manifest, Settings
from ledger.core.format.records import Prior
from ledger.core.verify.audit import Audit
from ledger.core.verify.problems import Found, failed, notice
from ledger.core.verify.tree import Unreadable


class Commits(NamedTuple):
    """`files` maps the regular files below a folder of a commit to git's ids. `hashes` hashes their `spellings`.

    All raise `Unreadable` for what the repository lacks.
    """

    files: Callable[[str, str], Mapping[str, str]]
    hashes: Callable[[list[str]], Iterable[tuple[str, ...]]]
    read: Callable[[list[str]], Iterable[bytes | None]]


def spellings(data: bytes) -> tuple[bytes, bytes]:
    """Return a committed file as git may check it out: as it is, and with CRLF line ends."""
    return data, data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def altered(manifest: Manifest, committed: Mapping[str, str], commits: Commits) -> Iterator[str]:
    """Yield the frozen files that the commit lacks, or holds with other bytes."""
    yield from (file.path for file in manifest.files if file.path not in committed)
    masked = [file for file in manifest.files if file.path in committed and file.masked]
    for file, data in zip(masked, commits.read([committed[file.path] for file in masked]), strict=True):
        if data is None or not any(map(file.presented, spellings(data))):
            yield file.path
    shared = [file for file in manifest.files if file.path in committed and not file.masked]
    hashes = commits.hashes([committed[file.path] for file in shared])
    yield from (file.path for file, ids in zip(shared, hashes, strict=True) if file.sha256 not in ids)


def left_out(manifest: Manifest, settings: Settings, committed: Mapping[str, str]) -> list[str]:
    """List the commit's files that the settings choose and the manifest does not mention."""
    listed = {*(file.path for file in manifest.files), *(item.path for item in manifest.not_covered)}
    return [path for path in map(printable, select(committed, settings)) if path not in listed]


def check(audit: Audit, commits: Commits, skip: Container[str] = ()) -> tuple[list[Found], list[str]]:
    """Return the problems, and the hashes of the priors that are their commit's code, but for those in `skip`."""
    problems, matched = [], []
    for entry, prior in audit.kept(Prior):
        source = None if entry.sha256 in skip else prior.source
        if not source or not source.commit or source.differs or not (frozen := audit.frozen(entry.sha256)):
            continue
        claim = f"It says that its corpus is that of commit {source.commit[:12]}, but"
        try:
            committed = commits.files(source.commit, source.folder)
            wrong = next(altered(frozen.manifest, committed, commits), None)
            # Only a pull request's prior may hold just the changed files. Since format 3, a scanner's holds them all.
            changes_only = prior.base and (prior.format < 3 or frozen.manifest.diff)
            whole = not changes_only and not (prior.source_manifest and prior.source_manifest.checked)
            omitted = left_out(frozen.manifest, frozen.settings, committed) if whole and not wrong else []
        except Unreadable:
            continue
        except UsageError:
            message = f"{claim} its patterns cannot be read, so it may leave out any file."
            problems.append(notice(entry.path, "source.left_out", message))
            continue
        if wrong:
            problems.append(failed(entry, "source.mismatch", f"{claim} {wrong} is not as that commit has it."))
        elif omitted and (frozen.settings.include or frozen.settings.exclude):
            # A library reads the patterns, and its next version must not fail an honest ledger.
            problems.append(notice(entry.path, "source.left_out", f"{claim} it seems to leave out {omitted[0]}."))
        elif omitted:
            problems.append(failed(entry, "source.mismatch", f"{claim} it leaves out {omitted[0]}."))
        else:
            matched.append(entry.sha256)
    return problems, matched
