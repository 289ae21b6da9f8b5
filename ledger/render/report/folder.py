"""Writing a report into a folder that may hold other people's files.

The folder's `.ledger-report` lists what was written, as `sha256sum` would. A file is replaced or removed only if
it is listed there and still has that hash.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ledger.core.errors import LedgerError, UsageError
from ledger.core.format import layout
from ledger.core.format.base import Result, sha256
from ledger.core.verify.problems import Problem
from ledger.options import StrPath
from ledger.store import files
from ledger.store.corpus import REPORT_LISTING

_STAGE = ".ledger-report.tmp"
# A listing may come with a cloned repository, so it can name only what a report could hold.
_LINE = re.compile(
    r"([0-9a-f]{64})  "
    r"(\.nojekyll|index\.html|raw/\.gitattributes|"
    r"(?:assets|cases?|prior|raw|run|search|timeline)(?:/[0-9a-z][0-9a-z.-]*){1,2})"
)


@dataclass(frozen=True)
class Reported(Result):
    """`result` and `problems` are those of `verify`. `index` is the first page, as a path from the current folder."""

    result: str
    problems: list[Problem]
    index: str
    runs: int
    files: int


class Folder:
    def __init__(self, out: StrPath) -> None:
        """Refuse an unfit folder, before any long work."""
        self._name = os.fspath(out)
        self.path = Path(os.path.realpath(out))
        for folder in (self.path, *self.path.parents):
            name = folder.name.lower()
            if name == ".git" or (name in layout.FOLDERS and os.path.lexists(folder.parent / layout.KEYS)):
                raise self._refusal("report.inside_ledger", f"it lies in {folder}, where a report does not belong")
            if os.path.lexists(folder) and not os.path.isdir(folder):
                raise self._refusal("report.occupied", f"{folder} is not a folder")
        with self._errors():
            names = os.listdir(self.path) if self.path.exists() else []
        # A branch for GitHub Pages has a few files of its own.
        others = sorted(name for name in names if name[0] != "." and name != "CNAME" and not layout.is_litter(name))
        if others and REPORT_LISTING not in names:
            raise self._refusal("report.occupied", f"it holds {others[0]}, and is not an earlier report")

    def write(self, pages: Iterable[tuple[str, bytes]]) -> int:
        """Make every page first, so that a failure leaves an earlier report whole. Return the number of files."""
        stage, existed = self.path / _STAGE, self.path.exists()
        try:
            with self._errors():
                shutil.rmtree(stage, ignore_errors=True)
                stage.mkdir(parents=True)
                new = self._stage(stage, pages)
                self._install(stage, new)
                return len(new)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    self.path.rmdir()

    def _stage(self, stage: Path, pages: Iterable[tuple[str, bytes]]) -> dict[str, str]:
        new, made = {}, {""}
        for name, data in pages:
            if (folder := name.rpartition("/")[0]) not in made:
                os.makedirs(f"{stage}/{folder}", exist_ok=True)
                made.add(folder)
            with open(f"{stage}/{name}", "wb") as file:
                file.write(data)
            new[name] = sha256(data)
        return new

    def _install(self, stage: Path, new: dict[str, str]) -> None:
        listed = self._listed()
        present = self._present({*new, *(name for name, _ in listed)})
        for name, id in present.items():
            if id != new.get(name) and (name, id) not in listed:
                raise self._refusal("report.occupied", f"{name} was changed, or is not the report's, and would be lost")
        # Should this be cut short, the next attempt must know the files of both reports as its own.
        self._list({*present.items(), *new.items()}, stage)
        for top in sorted(os.listdir(stage), key=lambda name: name == "index.html"):
            if not os.path.lexists(self.path / top):
                os.rename(stage / top, self.path / top)
                continue
            for name in new:
                if name.partition("/")[0] == top and present.get(name) != new[name]:
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(stage / name, self.path / name)
        for name in present.keys() - new.keys():
            (self.path / name).unlink()
        self._list(new.items(), stage)

    def _present(self, names: set[str]) -> dict[str, str]:
        """Hash those of the named files that exist. No link is followed."""
        folders = {name[: found.start()] for name in names for found in re.finditer("/", name)}
        for folder in sorted(folders):
            if (path := self.path / folder).is_symlink() or (path.exists() and not path.is_dir()):
                raise self._refusal("report.occupied", f"{folder} is a link or a file, where the report has a folder")
        present = {}
        for name in sorted(names):
            if os.path.lexists(place := f"{self.path}/{name}"):
                data = files.read_or_none(place, 1 << 31)
                present[name] = "" if data is None else sha256(data)
        return present

    def _listed(self) -> set[tuple[str, str]]:
        text = (files.read_or_none(self.path / REPORT_LISTING, 1 << 31) or b"").decode(errors="replace")
        return {(found[2], found[1]) for line in text.splitlines() if (found := _LINE.fullmatch(line))}

    def _list(self, listing: Iterable[tuple[str, str]], stage: Path) -> None:
        text = "".join(f"{id}  {name}\n" for name, id in sorted(listing))
        files.replace(self.path / REPORT_LISTING, text.encode(), scratch=stage)

    def _refusal(self, code: str, why: str) -> UsageError:
        return UsageError(code, f"--out {self._name}: {why}. Nothing was written. Name a new or empty folder.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"Cannot write the report to {self._name}: {error.strerror}. Mend that, or name another folder."
            raise LedgerError("report.unwritable", message) from None
