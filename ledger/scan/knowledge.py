"""What the ledger already knows that a new prior needs: its ancestors, its known cases, and files to follow or mask."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ledger.cases.ancestry import Ancestry
from ledger.cases.casebook import Casebook, CaseView
from ledger.cases.code_versions import CodeVersion
from ledger.cases.quotes import Tokens, shared_lines
from ledger.cases.tracking import RENAMED
from ledger.core.format import layout, limits
from ledger.core.format.prior import Frozen, KnownCase, Unavailable
from ledger.core.format.records import Receipt
from ledger.store.checkout import Checkout
from ledger.store.secrets.credentials import Credentials, assigned, shaped
from ledger.wording import clip

KNOWN_CASES_BYTES = 32 * limits.KIB
_QUOTE, _REASON = 400, 400


@dataclass(frozen=True)
class Placement:
    """Where some code stands among the frozen versions. `corpus` is its folder as a prior records it."""

    book: Casebook
    code: Checkout | None
    name: str
    corpus: str | None
    ref: str | None
    base: str | None = None
    base_ref: str | None = None

    @cached_property
    def _versions(self) -> list[CodeVersion]:
        origin = self.code and self.code.origin()
        depth = self.code.prefix.count("/") if self.code else 0
        top = self.corpus and posixpath.normpath(self.corpus + "/.." * depth)
        open_ = [it for it in self.book.versions.values() if not it.prior.sealed]
        akin = {
            it.project
            for it in open_
            if (
                it.origin == origin
                if it.origin and origin
                else it.top == top
                if it.top and top
                else it.name == self.name
            )
            or (it.top is not None and it.top == top and self._shares_history(it))
        }
        return [it for it in open_ if it.project in akin]

    def _shares_history(self, version: CodeVersion) -> bool:
        """A fork, or a repository that was renamed, has another origin."""
        return bool(self.code and version.commit and version.commit in self._known)

    @cached_property
    def _known(self) -> set[str]:
        assert self.code
        return Ancestry(self.code.git, "", None, list(self.book.versions.values()), self.book.derived.lineage).known

    def _ancestry(self, commit: str | None, ref: str | None, *, checked_out: bool) -> Ancestry | None:
        lineage = self.book.derived.lineage
        return (
            Ancestry(self.code.git, commit, ref, self._versions, lineage, checked_out) if self.code and commit else None
        )

    @cached_property
    def head(self) -> Ancestry | None:
        return self._ancestry(self.code.head if self.code else None, self.ref, checked_out=True)

    @cached_property
    def of_base(self) -> Ancestry | None:
        return self._ancestry(self.base, self.base_ref, checked_out=False)

    @property
    def nearest(self) -> list[CodeVersion]:
        return self.head.nearest if self.head else self.book.derived.lineage.main_line(self._versions)

    def source_fields(self) -> dict[str, Any]:
        if not (self.head and self.code):
            return {}
        lineage, ancestors, pushes = self.book.derived.lineage, self.head.ancestors, []
        if self.of_base:
            on_base = lineage.of(self.of_base.earlier)
            pushes = [it for it in ancestors if it.pull_request and not lineage.holds(on_base, it.id)]
            ancestors = [*self.of_base.ancestors, *(it for it in ancestors if it not in pushes)]
        named = {"ancestors": ancestors, "descendants": self.head.descendants, "pushes": pushes}
        ids = {name: list(dict.fromkeys(it.id for it in versions)) for name, versions in named.items()}
        return {"ref": self.ref, "main_line": not self.base and self.code.is_main_line(self.ref), **ids}

    def _cases(self) -> Iterator[tuple[CaseView, str]]:
        """Yield the cases of models in the nearest code, each with its path in this corpus."""
        nearest, folder = self.nearest, self.code.prefix if self.code else None
        for case in self.book if nearest else ():
            if not case.occurrences[-1].tool and not case.sealed and case.project == nearest[0].project:
                view = case.at(*nearest)
                path = view.repository_path or ""
                if not view.elsewhere and path.startswith(folder or ""):
                    yield view, (view.path or path) if folder is None else path.removeprefix(folder)

    def known_cases(self, frozen: Frozen) -> list[KnownCase]:
        """Those that were decided come first, since they are the ones that a new claim must not hide behind."""
        lying = [it for it in self._cases() if it[1] in frozen.files and it[0].place and it[0].statement.condition]
        found, room = [], KNOWN_CASES_BYTES
        for case, path in sorted(lying, key=lambda it: it[0].status == "open"):
            place = case.place
            assert place
            reasons = (self.book.triages[it.record].because for it in case.state.decisions if it.kind == "triage")
            known = KnownCase(
                id=case.id,
                name=_masked(str(case.statement.condition)),
                path=path,
                exact_bytes=_masked(place.text[place.start : place.end])[:_QUOTE],
                status=case.status,
                because=clip(next(reasons, ""), _REASON) or None,
            )
            if (room := room - len(known.model_dump_json().encode())) < 0:
                break
            found.append(known)
        return found

    def followed_files(self, frozen: Frozen) -> dict[str, bytes]:
        """Return, by hash, the new text of each file that holds a model's case. Its old text is published already."""
        chosen, book = {}, self.book
        found = (case.location for case in book if self.name in case.names and not case.occurrences[-1].tool)
        for path, id, version in {(it.path, it.sha256, book.versions[it.version.id]) for it in found if it}:
            with suppress(Unavailable):
                inside = version.in_corpus(path) or path
                for file in [frozen.files[inside]] if inside in frozen.files else []:
                    chosen[file.sha256] = frozen.read(file)
                if inside not in frozen.files and (old := book.text(id)):
                    chosen |= _renamed(old, version, frozen)
        return {id: data for id, data in chosen.items() if book.text(id) is None}


def _masked(text: str) -> str:
    """An older prior may have stored a file with its credentials."""
    data = text.encode()
    return Credentials(shaped(data) | assigned(data)).mask(data).decode(errors="replace")


def _renamed(old: Tokens, version: CodeVersion, frozen: Frozen) -> dict[str, bytes]:
    size, known = len(old.text.encode()), version.files
    added = (file for file in frozen.manifest.files if version.from_top(file.path) not in known)
    texts = ((file.sha256, frozen.read(file)) for file in added if size <= 4 * file.size <= 16 * size)
    return {id: data for id, data in texts if shared_lines(old, Tokens(data.decode())) >= RENAMED}


def reported_credentials(book: Casebook) -> dict[str, set[bytes]]:
    """Return the placeholders of the credentials that scanners have found, by the names of their files."""
    found: dict[str, set[bytes]] = {}
    for path, id, spans in book.masked_copies:
        data = book.reading.audit.file(layout.corpus_path(id), id) or b""
        found.setdefault(posixpath.basename(path), set()).update(data[start:end] for start, end in spans)
    return found


def is_scanned(book: Casebook, base: Ancestry, command: Sequence[str], name: str, release: str | None) -> bool:
    """Tell whether this scanner, in that release if one is given, has completed on the base's code under that draft."""

    def is_release(receipt: str) -> bool:
        runtime = book.reading.record(book.reading.audit.entries[receipt], Receipt).runtime
        return bool(runtime and runtime.model == release)

    versions = {it.id for it in base.earlier if it.clean and not it.partial and it.name == name}
    scans = (it for it in reversed(book.scans) if it.version in versions and book.commands[it.receipt] == command)
    found = book.derived.lineage.newest(
        book.versions[it.version] for it in scans if not release or is_release(it.receipt)
    )
    return any(not base.changed(version) for version in found)
