"""Which of a folder's paths belong to a corpus, and its manifest's bytes.

A large manifest is stored in parts, so that two versions of a corpus share nearly all of them.
"""

import json
import re
from collections.abc import Callable, Collection

from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.prior import Frozen, Manifest, Settings
from ledger.core.format.records import Prior

PART_BYTES = 12 * limits.KIB


_FIRST_RECORD = re.compile(rf"(|.*/){layout.KEYS}/[0-9a-f]{{12}}/genesis\.json")


def encode_manifest(manifest: Manifest) -> bytes:
    """Write the manifest one file a line, which diffs well and is quick at 200,000 files."""
    line = json.JSONEncoder(ensure_ascii=False).encode

    def written(value: object) -> str:
        if isinstance(value, list):
            return "[" + ",".join(f"\n    {line(item)}" for item in value) + "\n  ]"
        return line(value)

    fields = [f'  "{key}": {written(value)}' for key, value in manifest.to_json().items()]
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode()


def split_manifest(data: bytes) -> list[bytes]:
    """Cut between lines. Where depends on the paths and not on their positions, so an edit moves no distant cut."""
    lines = data.splitlines(keepends=True)
    ranks = [sha256(line.partition(b'"sha256"')[0]) for line in lines]
    parts, todo = [], [(0, len(lines))]
    while todo:
        first, end = todo.pop()
        if end - first == 1 or sum(map(len, lines[first:end])) <= PART_BYTES:
            parts.append(b"".join(lines[first:end]))
        else:
            cut = min(range(first + 1, end), key=ranks.__getitem__)
            todo += [(cut, end), (first, cut)]
    return parts


def read_manifest(prior: Prior, path: str, file: Callable[[str, str], bytes | None]) -> bytes | None:
    """Return the manifest of the whole prior at `path`, or None unless all of it is at hand and has its hash.

    `file` takes a path and a SHA-256, and returns the file only if it has that hash.
    """
    if not prior.manifest_parts:
        bound = any((item.name, item.sha256) == (layout.MANIFEST, prior.corpus_sha256) for item in prior.evidence)
        return file(layout.beside(path, layout.MANIFEST), prior.corpus_sha256) if bound else None
    data = bytearray()
    for id in prior.manifest_parts:
        if (part := file(layout.corpus_path(id), id)) is None or len(data) + len(part) > limits.FILE_BYTES:
            return None
        data += part
    return bytes(data) if sha256(bytes(data)) == prior.corpus_sha256 else None


def stored(prior: Prior, frozen: Frozen | None) -> set[str]:
    """Return the hashes of all that a prior needs of the shared store: its manifest's parts, and an inline corpus."""
    files = frozen.manifest.files if frozen and frozen.settings.presentation == "inline" else []
    return {*prior.manifest_parts, *(file.sha256 for file in files)}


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
        from ledger.core.format.patterns import joined, named

        folder = "/".join(part for part in (settings.corpus or "").split("/") if part not in ("", ".", ".."))
        chosen = [it for it in chosen if not named(settings.support, folder, joined(folder, it))]
    return chosen


def printable(path: str) -> str:
    """Spell a path as a manifest does, which cannot hold bytes that are not UTF-8."""
    return path.encode("utf-8", "replace").decode()
