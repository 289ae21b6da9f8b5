"""Writing the page that checks a bundle in a browser."""

import os
from dataclasses import dataclass
from pathlib import Path

from ledger.arguments import StrPath
from ledger.core.format.base import sha256
from ledger.core.format.result import Result
from ledger.render import checker
from ledger.storage.destination import destination
from ledger.storage.place import find_root


@dataclass(frozen=True)
class CheckerWritten(Result):
    """Every copy of one version of the page has the same `sha256`."""

    path: str
    sha256: str
    size: int


def write_checker(out: StrPath = "checker.html") -> CheckerWritten:
    """Write the page that checks a bundle in a browser. It needs no ledger and no key."""
    page = checker.page()
    with destination(out, find_root(Path.cwd())) as stream:
        stream.write(page)
    return CheckerWritten(os.fspath(out), sha256(page), len(page))
