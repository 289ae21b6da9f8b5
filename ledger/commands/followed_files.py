"""The files that a scan stores beside a workspace prior, so that a reader can see what became of a case's code."""

from contextlib import suppress
from pathlib import Path

from ledger.commands import read
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.query.cases.quotes import Text, shared_lines
from ledger.query.cases.versions import RENAMED
from ledger.query.code_versions import CodeVersion


def choose(root: Path, name: str, frozen: Frozen) -> dict[str, bytes]:
    """Return, by hash, the new text of each file that holds a case of this prior. Its old text is published already."""
    chosen = {}
    with read.reading(root) as (_, reading):
        book = reading.cases
        found = (case.location for case in book if name in case.names)
        for path, id, version in {(it.path, it.sha256, book.versions[it.version.id]) for it in found if it}:
            with suppress(Unavailable):
                inside = version.in_corpus(path) or path
                for file in [frozen.files[inside]] if inside in frozen.files else []:
                    chosen[file.sha256] = frozen.read(file)
                if inside not in frozen.files and (old := book.text(id)):
                    chosen |= _renamed(old, version, frozen)
        return {id: data for id, data in chosen.items() if book.text(id) is None}


def _renamed(old: Text, version: CodeVersion, frozen: Frozen) -> dict[str, bytes]:
    size, known = len(old.text.encode()), version.files
    added = (file for file in frozen.manifest.files if version.from_top(file.path) not in known)
    texts = ((file.sha256, frozen.read(file)) for file in added if size <= 4 * file.size <= 16 * size)
    return {id: data for id, data in texts if shared_lines(old, Text(data.decode())) >= RENAMED}
