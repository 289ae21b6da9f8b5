"""The Agent Skill, which tells an interactive agent how to find, test and challenge through the ledger."""

import os
from importlib import resources
from pathlib import Path

from ledger.core.errors import RecordingError, UsageError
from ledger.options import StrPath
from ledger.store import files

NAME = "evidence-ledger"


def write_skill(out: StrPath) -> str:
    """Write the skill's folder into `out`, such as `.claude/skills`, and return the path of its `SKILL.md`."""
    folder = Path(out)
    path = (folder if folder.name == NAME else folder / NAME) / "SKILL.md"
    data = (resources.files(__package__) / "SKILL.md").read_bytes()
    if files.read_or_none(path) not in (None, data):
        raise UsageError("file.exists", f"{path} differs from this release's, and is left as it is. Remove it first.")
    try:
        files.replace(path, data)
    except OSError as error:
        raise RecordingError("export.unwritable", f"Cannot write {path}: {error.strerror}.") from error
    return os.fspath(path)
