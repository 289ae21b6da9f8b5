"""The rules for an answer and for each of its findings."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final

from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding, Located, Violation
from ledger.core.rules.judgment import Judgment
from ledger.core.rules.v1 import rules as v1
from ledger.core.rules.v1 import shape as shape_1
from ledger.core.rules.v1.corpus import File, Paths
from ledger.core.rules.v1.rules import Fault
from ledger.core.rules.v1.unwrap import Unreadable
from ledger.core.rules.v2 import prose, shape
from ledger.core.rules.v2.unwrap import unwrap
from ledger.core.rules.wording import described, inert, shown

if TYPE_CHECKING:
    from ledger.core.rules.hints import Hints

# The copy that a run hands out is known by its name, so a record need not say where on a machine it lay.
HANDED_OUT: Final = re.compile(r"/ledger-[0-9]{8}-[0-9]{6}-[0-9a-f]{10}-[0-9a-f]{8}/corpus/")
_FILES_HELD: Final = 4

Span = tuple[str, int, int]  # path, start, end


def judge(raw: bytes, frozen: Frozen, explain: bool) -> Judgment:
    how: list[str] = []
    limits = frozen.settings.limits
    if len(raw) > limits.answer_bytes:
        return v1.judge(raw, frozen, explain)
    try:
        answer = unwrap(raw, frozen.settings.wrapping == "strict", how)
    except Unreadable as error:
        return Judgment("rejected", how, [Violation(code=error.code, message=error.message)], [])
    violations = [
        Violation(code=code, field=field, message=text) for code, field, text in v1._envelope(answer, limits.findings)
    ]
    claims = answer.get("findings") if type(answer) is dict else None
    findings = _Judge(frozen, explain).all(claims) if type(claims) is list and len(claims) <= limits.findings else []
    for finding in findings:
        violations += finding.violations
    return Judgment("rejected" if violations else "admitted" if findings else "no_findings", how, violations, findings)


class _Judge:
    """Judges the findings of one answer."""

    def __init__(self, frozen: Frozen, explain: bool) -> None:
        self._frozen = frozen
        self._explain = explain
        self._paths = Paths(frozen)
        self._held: dict[str, File] = {}

    def _file(self, path: str) -> File:
        """Hold the few files that were used last."""
        file = self._held.pop(path, None) or File(path, self._frozen.read(self._frozen.files[path]))
        self._held[path] = file
        if len(self._held) > _FILES_HELD:
            del self._held[next(iter(self._held))]
        return file

    @cached_property
    def _hints(self) -> "Hints":
        from ledger.core.rules.hints import Hints

        return Hints(self._frozen)

    def _resolve(self, path: Any) -> str | None:
        if type(path) is not str:
            return None
        if path.startswith("/") and (folder := HANDED_OUT.search(path)):
            path = path[folder.end() :]
        return self._paths.resolve(path)

    def all(self, claims: list[Any]) -> list[Finding]:
        paths = [self._resolve(claim.get("path")) if type(claim) is dict else None for claim in claims]
        # File by file, so that few are read twice.
        order = sorted(range(len(claims)), key=lambda index: paths[index] or "")
        judged = {index: self._one(f"F{index + 1}", claims[index], paths[index]) for index in order}
        return [judged[index] for index in range(len(claims))]

    def _one(self, name: str, claim: Any, path: str | None) -> Finding:
        line, related = None, []
        faults: list[Fault]
        if type(claim) is dict:
            faults = [("finding.shape", field, message) for field, message in self._shape(claim)]
            malformed = {field for _, field, _ in faults}
            # A rule is applied wherever the fields that it needs are sound.
            sound = {key: value for key, value in claim.items() if key not in malformed}
            spans: list[Span] = []
            if why := sound.get("unplaced"):
                # A scanner's result that has no place: say that, and not that its quote is missing.
                faults = [fault for fault in faults if fault[1] not in ("path", "exact_bytes")]
                faults.append(("finding.unplaced", "unplaced", f"It could not be placed in the corpus. {inert(why)}"))
            else:
                line = self._locate("", sound, path, spans, faults)
            faults += v1._novelty(sound, self._frozen)
            faults += _reasons(sound)
            faults += v1._repair(sound, self._frozen.settings.limits.repair_bytes)
            for at, place in enumerate(sound.get("related") or ()):
                found = self._resolve(place["path"])
                related.append(Located(path=found, line=self._locate(f"related[{at}].", place, found, spans, faults)))
                faults += _edit(f"related[{at}].after_exact", place, self._frozen.settings.limits.repair_bytes)
        else:
            faults = [("finding.shape", None, f"The finding is {described(claim)}, and must be an object.")]
        if faults and faults[0][0] == "finding.shape" and not shape_1.is_small(claim):
            claim = None
        violations = [Violation(code=code, finding=name, field=field, message=text) for code, field, text in faults]
        return Finding(
            id=name, admitted=not faults, violations=violations, path=path, line=line, claim=claim, related=related
        )

    def _shape(self, claim: dict[str, Any]) -> Iterator[tuple[str | None, str]]:
        settings = self._frozen.settings
        schema = settings.extra_schema
        yield from shape_1.faults({key: claim[key] for key in claim if key not in shape.OPTIONAL}, schema is not None)
        yield from shape.echoes(claim)
        yield from shape.optional(claim)
        if schema is None:
            return
        if "extra" not in claim:
            if settings.extra_required:
                yield "extra", "extra is missing, and the prior has extra_required = true. Add it."
        elif not shape_1.is_small(claim["extra"]):
            yield "extra", f"extra holds more than {shape_1.VALUES} JSON values, which is the limit. Shorten it."
        else:
            from ledger.core.rules.v1 import extra

            if message := extra.fault(schema, claim["extra"]):
                yield "extra", message

    def _locate(
        self, prefix: str, place: dict[str, Any], path: str | None, spans: list[Span], faults: list[Fault]
    ) -> int | None:
        """Return the line of a quote that occurs once. `spans` are the finding's earlier quotes, and gain this one."""
        if path is None:
            if "path" in place:
                hint = self._hints.path(place["path"]) if self._explain else ""
                message = f"{prefix}path {shown(place['path'], 160)} is not a file that was presented.{hint}"
                cure = "Give the path relative to the corpus, as the prompt does."
                faults.append(("path.not_in_corpus", f"{prefix}path", f"{message} {cure}"))
            return None
        if "exact_bytes" not in place:
            return None
        field, quote, file = f"{prefix}exact_bytes", place["exact_bytes"], self._file(path)
        found = file.find(data := quote.encode())
        if not found:
            hint = self._hints.absent(file, quote) if self._explain else ""
            message = f"{field} does not occur in {shown(path, 160)}.{hint} Copy the text byte for byte."
            faults.append(("quote.absent", field, message))
            return None
        if len(found) > 1:
            hint = self._hints.repeated(file, quote) if self._explain else ""
            message = f"{field} occurs more than once in {shown(path, 160)}.{hint} Quote more, so that it is unique."
            faults.append(("quote.repeated", field, message))
            return None
        start, end = found[0], found[0] + len(data)
        if any(other == path and start < to and since < end for other, since, to in spans):
            message = f"{field} overlaps another quote of this finding in {shown(path, 160)}."
            faults.append(("quote.overlaps", field, f"{message} Join the two, or shorten one."))
        spans.append((path, start, end))
        return file.line(start)


def _reasons(claim: dict[str, Any]) -> Iterator[Fault]:
    basis = claim.get("confidence_basis")
    if basis is not None and not (type(basis) is str and prose.gives_reasons(basis)):
        message = f"confidence_basis is {described(basis)}, which gives no reasons. A number, a rating or the template"
        cure = "is not one: say in a sentence what the finding rests on."
        yield "confidence.not_prose", "confidence_basis", f"{message} {cure}"
    limits = claim.get("not_established")
    if limits is None:
        return
    placeholder = next(filter(prose.is_placeholder, limits), None)
    if not limits or placeholder is not None:
        found = "is empty" if placeholder is None else f"holds {described(placeholder)}, which names no limit"
        message = f"not_established {found}. Have each entry name something that the finding leaves open."
        yield "limits.empty", "not_established", message


def _edit(field: str, place: dict[str, Any], most: int) -> Iterator[Fault]:
    if (after := place.get("after_exact")) is None:
        return
    if after == place["exact_bytes"]:
        yield "repair.no_change", field, f"{field} equals its exact_bytes. Give a replacement that differs, or null."
    if (size := len(after.encode())) > most:
        message = f"{field} is {size:,} bytes, and the limit is {most:,} (limits.repair_bytes)."
        yield "repair.too_large", field, f"{message} Give a smaller replacement, or null."
