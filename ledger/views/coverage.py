"""`ledger coverage`."""

from collections import defaultdict
from collections.abc import Sequence

from ledger.cases.casebook import Casebook
from ledger.core.errors import UsageError
from ledger.coverage import files
from ledger.options import CoverageOptions, Progress, StrPath
from ledger.store.reading import open_reading
from ledger.views import filters


def coverage(source: StrPath, options: CoverageOptions, progress: Progress | None) -> files.Coverage:
    with open_reading(source, options, progress) as (_, reading):
        book = Casebook.of_ledger(reading)
        paths = [filters.plain_path(path) for path in options.path]
        found = files.coverage(book, book.scope_at(options.at), options.at, paths, options.agent)
    if paths and not found.files:
        raise UsageError("usage", f"--path {paths[0]} names no file. Give it from the top of the repository.")
    return found


def by_folder(found: Sequence[files.FileCoverage], most: int) -> dict[str, list[files.FileCoverage]]:
    """Group files into about `most` folders, by opening the largest first. A name that ends in "/" has all below it."""
    folders: dict[str, list[files.FileCoverage]] = {}
    for file in found:
        folders.setdefault(f"{file.project}: " if file.project else "", []).append(file)
    closed = dict.fromkeys(folders, 0)  # how many parts of a path its name takes up
    while closed:
        name = max(closed, key=lambda it: len(folders[it]))
        depth, inner = closed.pop(name), defaultdict(list)
        for file in folders[name]:
            parts = file.path.split("/")
            inner[f"{name}{parts[depth]}/" if len(parts) > depth + 1 else f"{name}*"].append(file)
        if not depth or len(folders) + len(inner) <= most + 1:
            del folders[name]
            folders |= inner
            closed |= {it: depth + 1 for it in inner if it.endswith("/")}
    return dict(sorted(folders.items()))
