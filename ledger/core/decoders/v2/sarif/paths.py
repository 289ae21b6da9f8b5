"""From the address in a result to a file of the corpus."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Final

from ledger.core.decoders.v2.sarif.values import Json, at, items, nth, number, text
from ledger.core.format.frozen import Frozen
from ledger.core.rules.v1.corpus import Paths
from ledger.core.rules.v2.rules import HANDED_OUT

_BASES: Final = 16
_FOLDERS: Final = 64
_CHARACTERS: Final = 4096
# In a kept trace, the folder that holds the copy is masked.
_COPY: Final = re.compile(f"{HANDED_OUT.pattern}|<scratch>/corpus/")
_ESCAPES: Final = re.compile("(?:%[0-9A-Fa-f]{2})+")
_ABSOLUTE: Final = re.compile(r"[/\\]|<scratch>/|[A-Za-z][A-Za-z0-9+.-]*:[/\\]")


def address(run: Json, location: Any) -> str:
    """Join an artifact's address to its bases. One that is not defined stands for the folder that was scanned."""
    if not text(location, "uri"):
        location = at(nth(items(run, "artifacts"), number(location, "index")), "location")
    uri = text(location, "uri")[:_CHARACTERS]
    for _ in range(_BASES):
        location = at(run, "originalUriBaseIds", text(location, "uriBaseId"))
        if not uri or _ABSOLUTE.match(uri) or not (base := text(location, "uri")):
            break
        uri = f"{base[:_CHARACTERS].removesuffix('/')}/{uri}"
    return uri[:_CHARACTERS]


def _spellings(uri: str) -> list[str]:
    """Producers write both percent-encoding and raw names, in which a percent sign is itself."""
    return [_without_dots(name.replace("\\", "/")) for name in dict.fromkeys((_unquoted(uri), uri))]


def _unquoted(uri: str) -> str:
    # The core may not import urllib.
    return _ESCAPES.sub(lambda found: bytes.fromhex(found[0].replace("%", "")).decode("utf-8", "replace"), uri)


def _without_dots(path: str) -> str:
    parts: list[str] = []
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] not in ("", ".."):
            parts.pop()
        elif part != ".":
            parts.append(part)
    return "/".join(parts)


class Locator:
    """Places the addresses of one run of a log. `elsewhere` says that they lie in a folder other than the copy."""

    def __init__(self, frozen: Frozen, addresses: Iterable[str]) -> None:
        self._paths, self._files = Paths(frozen), frozen.files
        self._folder = _without_dots(frozen.settings.corpus or "").rstrip("/")
        absolute = [uri for uri in dict.fromkeys(addresses) if _ABSOLUTE.match(uri)]
        self._root = None if any(map(_COPY.search, absolute)) else self._likeliest_root(absolute)
        self.elsewhere = self._root is not None

    def _likeliest_root(self, addresses: list[str]) -> str | None:
        """One folder for them all, so that a stray file is not taken for its namesake in the corpus."""
        votes = Counter(root for uri in addresses for root in set(self._roots(uri)))
        return min(votes, key=lambda root: (-votes[root], len(root), root), default=None)

    def _roots(self, uri: str) -> Iterator[str]:
        for name in _spellings(uri):
            for slash in [*re.finditer("/", name)][-_FOLDERS:]:
                if name[slash.end() :] in self._files:
                    yield name[: slash.end()]

    def file(self, uri: str) -> str | None:
        return next(filter(None, map(self._paths.resolve, self._inside(uri))), None)

    def _inside(self, uri: str) -> Iterator[str]:
        for name in _spellings(uri):
            if not _ABSOLUTE.match(uri):
                yield name
                if self._folder:  # it ran at the top of the repository
                    yield name.removeprefix(f"{self._folder}/")
            elif copy := _COPY.search(name):
                yield name[copy.end() :]
            elif self._root is not None and name.startswith(self._root):
                yield name[len(self._root) :]
