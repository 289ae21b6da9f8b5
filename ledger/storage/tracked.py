"""What git holds already, and so is no secret of the ledger's to keep."""

import re
from collections.abc import Container
from pathlib import Path

from ledger.storage.git import Git, decode
from ledger.storage.place import Place


def is_object_id(place: Place, text: bytes) -> bool:
    """Tell whether this is the id of a commit, or of another object of the repository, or the start of one."""
    return bool(re.fullmatch(rb"[0-9a-f]{7,64}", text)) and not place.git.attempt("cat-file", "-e", text.decode())[0]


def holds(place: Place, folder: Path | None, paths: Container[str], text: bytes) -> bool:
    """Tell whether one of `paths`, below `folder`, holds `text` as the ledger's own repository tracks it."""
    if folder is None or not folder.is_dir() or b"\0" in text:
        return False
    git, line = Git(folder), max(text.split(b"\n"), key=len)
    status, out, _ = git.attempt("grep", "--cached", "--no-full-name", "--no-color", "-lzF", "-f", "-", data=line)
    if status or git.common_dir().resolve() != place.git.common_dir().resolve():  # another repository may be private
        return False
    found = (path for path in decode(out).split("\0") if path in paths)
    return any(text in git.attempt("cat-file", "blob", f":0:./{path}")[1] for path in found)
