"""Where every quote lies in each version of the code.

Only what the ledger holds is used, never the code's own history, which a reader may lack. Where a file's text is not
held, its quotes stay where they were last seen: nothing is called gone on a guess.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ledger.cases.model import Diffs, Read, Version
from ledger.cases.quotes import FileDiff, Quote, Tokens, shared_lines

RENAMED = 0.5  # the share of lines that git, too, asks of a renamed file
_NOTHING = Tokens("")


class Location(NamedTuple):
    """`version` is the last in which the quote was seen."""

    path: str
    sha256: str
    quote: Quote
    version: Version


@dataclass(eq=False)
class Track:
    """One quote through all versions. `last` is where it was last seen. It has had all `paths` and `texts`."""

    last: Location
    paths: list[str] = field(default_factory=list)
    lost: bool = False
    texts: dict[str, Quote] = field(default_factory=dict)


class TrackedFile(NamedTuple):
    """The quotes in one file, as last seen in `version`. Versions share `quotes`, so it is never changed.

    `beginnings` holds the offset of each quote that has just gone but for its first line. `sought` counts the tracks
    of this path that have been looked for in this text.
    """

    sha256: str
    version: Version
    quotes: Mapping[Track, Quote]
    beginnings: Mapping[Track, int] = {}
    sought: int = 0


class Tracker:
    """Enter the versions parents first, and `add` the quotes of each before entering the next."""

    def __init__(self, read: Read, diffs: Diffs) -> None:
        self.read, self._diffs = read, diffs
        self._change = lru_cache(maxsize=256)(self._compare)
        self._by_path: dict[tuple[str, str], list[Track]] = {}
        # By version: the files that hold quotes. A path has two if merged branches left its text in doubt.
        self._files: dict[str, dict[str, list[TrackedFile]]] = {}

    def enter(self, version: Version) -> None:
        self._files[version.id] = {}
        placed: set[Track] = set()
        for parent in reversed(version.parents):
            for path, files in self._files[parent.id].items():
                for file in files:
                    if len(version.parents) > 1:
                        file = file._replace(quotes={t: q for t, q in file.quotes.items() if t not in placed})
                    for there, found in self._advance(path, file, version):
                        self._put(version, there, found)
                        placed.update(found.quotes if len(version.parents) > 1 else ())
        for project, path in [key for key in self._by_path if key[0] == version.project and key[1] in version.files]:
            self._recognise(version, path, self._by_path[project, path])

    def add(self, version: Version, path: str, quotes: list[Quote]) -> list[Track]:
        id = version.files[path]
        tracks = [Track(Location(path, id, quote, version)) for quote in quotes]
        self._arrive(version, path, dict(zip(tracks, quotes, strict=True)))
        return tracks

    def file(self, version: Version, path: str) -> TrackedFile | None:
        """Return the quotes that are known to lie in this version's own text of a file."""
        id = version.files.get(path)
        return next((file for file in self._files[version.id].get(path, ()) if file.sha256 == id), None)

    def locate(self, track: Track, version: str) -> Location | None:
        for path in track.paths:
            for file in self._files.get(version, {}).get(path, ()):
                if track in file.quotes:
                    return Location(path, file.sha256, file.quotes[track], file.version)
        return None

    def holders(self) -> dict[tuple[str, str], list[str]]:
        """Return, for each text of a file that holds quotes, the ids of the versions in which it was seen."""
        found: dict[tuple[str, str], list[str]] = {}
        for id, paths in self._files.items():
            for path, files in paths.items():
                for file in files:
                    if file.version.id == id:
                        found.setdefault((path, file.sha256), []).append(id)
        return found

    def _put(self, version: Version, path: str, new: TrackedFile) -> None:
        files = self._files[version.id].setdefault(path, [])
        for at, old in enumerate(files):
            if old.sha256 == new.sha256:
                quotes, beginnings = {**old.quotes, **new.quotes}, {**old.beginnings, **new.beginnings}
                files[at] = TrackedFile(new.sha256, new.version, quotes, beginnings, max(old.sought, new.sought))
                return
        files.append(new)

    def _arrive(self, version: Version, path: str, quotes: Mapping[Track, Quote], sought: int = 0) -> None:
        self._put(version, path, self._seen(version, path, quotes)._replace(sought=sought))

    def _seen(self, version: Version, path: str, quotes: Mapping[Track, Quote]) -> TrackedFile:
        id = version.files[path]
        for track, quote in quotes.items():
            track.texts[id] = quote
            if not version.pull_request or track.last.version.pull_request:
                track.last, track.lost = Location(path, id, quote, version), False
            if path not in track.paths:
                track.paths.append(path)
                self._by_path.setdefault((version.project, path), []).append(track)
        return TrackedFile(id, version, quotes)

    def _compare(self, old: str | None, new: str) -> FileDiff | None:
        before, after = self.read(old) if old else _NOTHING, self.read(new)
        if before is None or after is None:
            return None
        change = FileDiff(before, after, self._diffs.get(key := f"{old}:{new}"))
        self._diffs[key] = change.blocks
        return change

    def _advance(self, path: str, file: TrackedFile, version: Version) -> Iterator[tuple[str, TrackedFile]]:
        if version.files.get(path) == file.sha256:
            yield path, file._replace(version=version)
            return
        if not file.quotes:
            return
        if path not in version.files and not version.covers(path):
            yield path, file
            return
        there = path if path in version.files else self._renamed(path, file, version)
        if there and version.files[there] == file.sha256:
            yield there, self._seen(version, there, file.quotes)
            return
        text, change = self.read(file.sha256), self._change(file.sha256, version.files[there]) if there else None
        if text is None or (change is None and (there or not self._deleted(file, version))):
            yield path, file
            return
        followed = {track: change.follow(quote) if change else None for track, quote in file.quotes.items()}
        lost = {track: file.quotes[track] for track, quote in followed.items() if quote is None}
        for track, other, quote in list(self._moved(text, lost, there, file.version, version)):
            del lost[track]
            yield other, self._seen(version, other, {track: quote})
        for track, quote in lost.items() if not version.pull_request else ():
            track.last, track.lost = Location(path, file.sha256, quote, file.version), True
        if there and change:
            beginnings = {track: at for track, quote in lost.items() if (at := change.beginning(quote)) is not None}
            found = {track: quote for track, quote in followed.items() if quote}
            yield there, self._seen(version, there, found)._replace(beginnings=beginnings)

    def _renamed(self, path: str, file: TrackedFile, version: Version) -> str | None:
        """Return the new file that is most like one that is missing. Between equals, the same name decides."""
        text, name, scores = self.read(file.sha256), path.rpartition("/")[2], []
        added = _added(file.version, version)
        for other in [other for other in added if version.files[other] == file.sha256] or added:
            if version.files[other] == file.sha256:
                score = 1.0
            else:
                score = shared_lines(text, new) if text and (new := self.read(version.files[other])) else 0
            if score >= RENAMED:
                scores.append((score, other.rpartition("/")[2] == name, other))
        scores.sort(reverse=True)
        return scores[0][2] if scores and (len(scores) == 1 or scores[0][:2] != scores[1][:2]) else None

    def _deleted(self, file: TrackedFile, version: Version) -> bool:
        """A new file whose text is not held could be the missing one under another name."""
        return all(self.read(version.files[new]) for new in _added(file.version, version))

    def _moved(
        self, text: Tokens, lost: dict[Track, Quote], searched: str | None, old: Version, new: Version
    ) -> Iterator[tuple[Track, str, Quote]]:
        """Yield each lost quote that exactly one other file gained, and in one place."""
        found: dict[Track, list[tuple[str, Quote]]] = {track: [] for track in lost}
        for path, id in new.files.items() if lost else ():
            before = old.files.get(path)
            if (
                path != searched
                and before != id
                and (before or old.covers(path))
                and (change := self._change(before, id))
            ):
                for track, quote in lost.items():
                    found[track] += [(path, it._replace(code=quote.code)) for it in change.arrivals(text, quote)]
        yield from ((track, *places[0]) for track, places in found.items() if len(places) == 1)

    def _recognise(self, version: Version, path: str, tracks: list[Track]) -> None:
        """Look for quotes that no parent had: those that had gone, and those of other branches and of pull requests."""
        file, id, found = self.file(version, path), version.files[path], {}
        if file and file.sought == len(tracks):
            return
        taken = set(file.quotes.values() if file else ())
        for track in tracks[file.sought if file else 0 :]:
            if self.locate(track, version.id) is None:
                last = track.last
                change = self._change(last.sha256, id) if id not in track.texts else None
                quote = change.recognise(last.quote) if change else track.texts.get(id)
                # Of two copies one may have gone, and the other is then no sign that it is back.
                if quote and not (track.lost and quote in taken):
                    found[track] = quote
        self._arrive(version, path, found, len(tracks))


def _added(old: Version, new: Version) -> list[str]:
    return sorted(new.files.keys() - old.files.keys())
