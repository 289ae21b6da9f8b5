"""`ledger verify BUNDLE`: reading the archive, and holding it against the reader's own checkout. It writes no file."""

import os
from collections.abc import Iterator
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format.prior import SupportFile
from ledger.core.verify.audit import Audit, Policy
from ledger.core.verify.bundles import archive, checks
from ledger.core.verify.bundles.archive import FOLDER
from ledger.core.verify.bundles.checks import Against, BundleVerification
from ledger.core.verify.bundles.subject import Subject, joined
from ledger.core.verify.problems import Found, unchecked
from ledger.options import Setup, StrPath
from ledger.store import files


def load(path: StrPath, policy: Policy) -> checks.Opened:
    if not os.path.isdir(path):
        return checks.examine(files.read_input(path, archive.BYTES, "bundle"), policy)
    found: dict[str, Path] = {}
    for item in Path(path).rglob("*"):
        if item.is_symlink() or not (item.is_dir() or item.is_file()) or len(found) > archive.MEMBERS:
            raise UsageError(
                "bundle.unsafe", f"{item} is a link, a device or one file too many for an unpacked bundle."
            )
        found |= {item.relative_to(path).as_posix(): item} if item.is_file() else {}
    try:
        archive.admit((name, item.stat().st_size) for name, item in found.items())
    except archive.BadArchive as error:
        raise UsageError(error.code, str(error)) from None
    return checks.examine_members(
        {name: files.read_input(it, archive.BYTES, "file") for name, it in found.items()}, policy
    )


def verify(
    path: StrPath, policy: Policy, against: Path | None, setup: Setup | None, corpus: Path | None
) -> BundleVerification:
    """A replay takes its code from `corpus`, or else from `against`, or else from the current folder."""
    if corpus and not corpus.is_dir():
        raise UsageError("corpus.missing", f"--corpus {corpus} is not a folder. Give the top of your checkout.")
    audit, found = load(path, policy)
    if found is None or any(problem.state == "failed" for problem in audit.problems.all()):
        return checks.summarise(checks.Opened(audit, found))
    compared, again, problems = None, None, list[Found]()
    if against:
        folder = _corpus_folder(against, found)
        data = _read(folder, str(found.finding.path))
        compared = checks.compare(found, data)
        problems += _absences(compared, data)
    if setup:
        again, differences = _replay(audit, found, _corpus_folder(corpus or against or Path(), found), setup)
        problems += differences
    return checks.summarise(checks.Opened(audit.with_problems(problems), found), compared, again)


def _corpus_folder(given: Path, found: Subject) -> Path:
    """The reader may name the top of the project, or the corpus folder itself. The bundle cannot lead out of either."""
    top = Path(os.path.realpath(given))
    inside = Path(os.path.realpath(top / found.folder))
    return inside if inside.is_relative_to(top) and os.path.isdir(inside) else top


def _read(folder: Path, path: str) -> bytes | None:
    file = Path(os.path.realpath(folder / path))
    return files.read_or_none(file) if file.is_relative_to(folder) else None


def _absences(compared: Against, data: bytes | None) -> Iterator[Found]:
    if data is None:
        message = f"Your checkout has no file {compared.path}. It was moved or removed, or this is another project."
        yield unchecked(None, "against.file_absent", message)
    elif compared.match in ("quote_absent", "repaired"):
        why = "It already has the repair." if compared.match == "repaired" else "It has changed, or was never there."
        yield unchecked(None, "against.quote_absent", f"The examined code is not in your {compared.path}. {why}")


def _replay(audit: Audit, found: Subject, folder: Path, setup: Setup) -> tuple[str | None, list[Found]]:
    from ledger.trials import replay

    if found.report is None or found.index.trial is None:
        return None, [unchecked(None, "replay.unavailable", "This bundle holds no trial to replay.")]
    entry = audit.entries[found.index.trial]
    entry = entry._replace(path=FOLDER + entry.path)
    try:
        again = replay.on_checkout(found.trial, found.report.run, folder, setup)
    except LedgerError as error:
        return None, [unchecked(entry, "replay.unavailable", f"The trial was not replayed in {folder}. {error}")]
    differences = list(replay.compare(entry, found.report, again))
    if differences and (changed := _changed(found, folder)):
        # Other code may well end otherwise, and that is no fault of the record.
        why = f"Your code is not what was tried: {changed} differs, for one."
        differences = [unchecked(entry, "replay.inconclusive", f"{it.item.message} {why}") for it in differences]
    return again.result, differences


def _changed(found: Subject, folder: Path) -> str | None:
    inside = found.folder.removeprefix(found.top).strip("/")
    top = Path(os.path.normpath(folder / os.path.relpath(".", inside or ".")))
    for path, file in found.trial.files.items():
        linked = isinstance(file, SupportFile) and file.link
        if not linked and file.presented(_read(top, path)) is None:
            return joined(found.top, path)
    return None
