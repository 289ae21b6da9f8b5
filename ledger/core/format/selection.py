"""Which of a folder's paths belong to a corpus."""

import re
from collections.abc import Collection

from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Settings

_FIRST_RECORD = re.compile(rf"(|.*/){layout.KEYS}/[0-9a-f]{{12}}/genesis\.json")


def select(paths: Collection[str], settings: Settings) -> list[str]:
    """Apply `include`, `exclude` and `support`, and leave out every ledger's folders, since each run changes them."""
    ledgers = {found[1] for path in paths if path.endswith("genesis.json") and (found := _FIRST_RECORD.fullmatch(path))}
    skipped = tuple(f"{ledger}{folder}/" for ledger in ledgers for folder in layout.FOLDERS)
    chosen = [path for path in paths if not path.startswith(skipped)]
    for patterns, wanted in ((settings.include, True), (settings.exclude, False)):
        if patterns:
            from pathspec import GitIgnoreSpec

            try:
                spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in patterns)
            except (ValueError, re.error) as error:
                message = f"include, exclude: {error}. Write patterns as in .gitignore."
                raise UsageError("draft.pattern", message) from None
            chosen = [path for path in chosen if spec.match_file(path) == wanted]
    if settings.support:
        from ledger.core.trials.v2.paths import joined, named

        folder = "/".join(part for part in (settings.corpus or "").split("/") if part not in ("", ".", ".."))
        chosen = [it for it in chosen if not named(settings.support, folder, joined(folder, it))]
    return chosen


def printable(path: str) -> str:
    """Spell a path as a manifest does, which cannot hold bytes that are not UTF-8."""
    return path.encode("utf-8", "replace").decode()
