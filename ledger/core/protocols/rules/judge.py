"""The rules for an answer and for each of its findings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final, Literal, Protocol

from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding, Located, Violation
from ledger.core.protocols import versions
from ledger.core.protocols.rules import prose, shape
from ledger.core.protocols.rules.quotes import HANDED_OUT, Paths, QuotedFile
from ledger.core.protocols.rules.unwrap import UnreadableAnswer, unwrap
from ledger.core.quoting import described, inert, listed, shown

_FILES_HELD: Final = 4

Span = tuple[str, int, int]  # path, start, end


SCHEMA: Final = "judgment_response/v1"

Fault = tuple[str, str | None, str]  # code, field, message


@dataclass(frozen=True)
class Judgment:
    """`violations` holds them all: those of the answer as a whole, then those of each finding."""

    outcome: Literal["admitted", "no_findings", "rejected"]
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]


class HintSource(Protocol):
    """Names the near miss behind a wrong path or quote, for a message. No judgment depends on it."""

    def path(self, path: str) -> str: ...

    def absent(self, file: QuotedFile, quote: str) -> str: ...

    def repeated(self, file: QuotedFile, quote: str) -> str: ...


def judge(raw: bytes, frozen: Frozen, hints: HintSource | None = None) -> Judgment:
    """Apply the prior's rules to a raw answer. Raises `Unavailable` if a cited file cannot be read."""
    how: list[str] = []
    limits, rules = frozen.settings.limits, versions.row(versions.RULES, frozen.rules)
    try:
        answer = document(raw, frozen, how, rules)
    except UnreadableAnswer as error:
        return Judgment("rejected", how, [Violation(code=error.code, message=error.message)], [])
    violations = [
        Violation(code=code, field=field, message=text) for code, field, text in _envelope(answer, limits.findings)
    ]
    claims = answer.get("findings") if type(answer) is dict else None
    listed = claims if type(claims) is list and len(claims) <= limits.findings else []
    findings = _Judge(frozen, rules, hints).all(listed)
    for finding in findings:
        violations += finding.violations
    return Judgment("rejected" if violations else "admitted" if findings else "no_findings", how, violations, findings)


def document(raw: bytes, frozen: Frozen, how: list[str], rules: versions.Rules, key: str = "findings") -> Any:
    """Return the one JSON document in a raw answer, or raise `UnreadableAnswer`."""
    if len(raw) > (most := frozen.settings.limits.answer_bytes):
        message = f"The answer is over the limit of {most:,} bytes (limits.answer_bytes)."
        raise UnreadableAnswer("answer.too_large", f"{message} Have the agent print the answer alone, or report less.")
    return unwrap(raw, frozen.settings.wrapping == "strict", how, rules, key)


class Quoting:
    """Finds quotes in the corpus."""

    def __init__(self, frozen: Frozen, rules: versions.Rules, hints: HintSource | None) -> None:
        self._frozen = frozen
        self._rules = rules
        self._hints = hints
        self._paths = Paths(frozen.files)
        self._held: dict[str, QuotedFile] = {}

    def _file(self, path: str) -> QuotedFile:
        """Hold the few files that were used last."""
        file = self._held.pop(path, None) or QuotedFile(path, self._frozen.read(self._frozen.files[path]))
        self._held[path] = file
        if len(self._held) > _FILES_HELD:
            del self._held[next(iter(self._held))]
        return file

    def resolve(self, path: Any) -> str | None:
        if type(path) is not str:
            return None
        if self._rules.handed_out_paths and path.startswith("/") and (folder := HANDED_OUT.search(path)):
            path = path[folder.end() :]
        return self._paths.resolve(path)

    def locate(
        self, prefix: str, place: dict[str, Any], path: str | None, spans: list[Span], faults: list[Fault]
    ) -> int | None:
        """Return the line of a quote that occurs once. `spans` are the finding's earlier quotes, and gain this one."""
        if path is None:
            if "path" in place:
                hint = self._hints.path(place["path"]) if self._hints else ""
                message = f"{prefix}path {shown(place['path'], 160)} is not a file that was presented.{hint}"
                cure = "Give the path relative to the corpus, as the prompt does."
                faults.append(("path.not_in_corpus", f"{prefix}path", f"{message} {cure}"))
            return None
        if "exact_bytes" not in place:
            return None
        field, quote, file = f"{prefix}exact_bytes", place["exact_bytes"], self._file(path)
        found = file.find(data := quote.encode())
        if not found:
            hint = self._hints.absent(file, quote) if self._hints else ""
            message = f"{field} does not occur in {shown(path, 160)}.{hint} Copy the text byte for byte."
            faults.append(("quote.absent", field, message))
            return None
        if len(found) > 1:
            hint = self._hints.repeated(file, quote) if self._hints else ""
            message = f"{field} occurs more than once in {shown(path, 160)}.{hint} Quote more, so that it is unique."
            faults.append(("quote.repeated", field, message))
            return None
        start, end = found[0], found[0] + len(data)
        if any(other == path and start < to and since < end for other, since, to in spans):
            message = f"{field} overlaps another quote of this finding in {shown(path, 160)}."
            faults.append(("quote.overlaps", field, f"{message} Join the two, or shorten one."))
        spans.append((path, start, end))
        return file.line(start)


class _Judge(Quoting):
    """Judges the findings of one answer."""

    def all(self, claims: list[Any]) -> list[Finding]:
        paths = [self.resolve(claim.get("path")) if type(claim) is dict else None for claim in claims]
        # File by file, so that few are read twice.
        order = sorted(range(len(claims)), key=lambda index: paths[index] or "")
        judged = {index: self._one(f"F{index + 1}", claims[index], paths[index]) for index in order}
        return [judged[index] for index in range(len(claims))]

    def _one(self, name: str, claim: Any, path: str | None) -> Finding:
        line, related, expected = None, [], None
        faults: list[Fault]
        if type(claim) is dict:
            faults = [("finding.shape", field, message) for field, message in self._shape(claim)]
            malformed = {field for _, field, _ in faults}
            # A rule is applied wherever the fields that it needs are sound.
            known = claim if self._rules.optional_fields else claim.keys() & shape.FIELDS
            sound = {key: claim[key] for key in known if key not in malformed}
            spans: list[Span] = []
            if why := sound.get("unplaced"):
                # A scanner's result that has no place: say that, and not that its quote is missing.
                faults = [fault for fault in faults if fault[1] not in ("path", "exact_bytes")]
                faults.append(("finding.unplaced", "unplaced", f"It could not be placed in the corpus. {inert(why)}"))
            else:
                line = self.locate("", sound, path, spans, faults)
            faults += _novelty(sound, self._frozen)
            faults += reasons(sound, self._rules)
            faults += repair_faults(sound, self._frozen.settings.limits.repair_bytes)
            for at, place in enumerate(sound.get("related") or ()):
                found = self.resolve(place["path"])
                related.append(Located(path=found, line=self.locate(f"related[{at}].", place, found, spans, faults)))
                faults += _edit(f"related[{at}].after_exact", place, self._frozen.settings.limits.repair_bytes)
            if self._rules.expectation and (source := sound.get("expected")):
                found = self.resolve(source["path"])
                expected = Located(path=found, line=self.locate("expected.", source, found, [], faults))
        else:
            faults = [("finding.shape", None, f"The finding is {described(claim)}, and must be an object.")]
        if faults and faults[0][0] == "finding.shape" and not shape.is_small(claim):
            claim = None
        violations = [Violation(code=code, finding=name, field=field, message=text) for code, field, text in faults]
        return Finding(
            id=name,
            admitted=not faults,
            violations=violations,
            path=path,
            line=line,
            claim=claim,
            related=related,
            expected=expected,
        )

    def _shape(self, claim: dict[str, Any]) -> Iterator[tuple[str | None, str]]:
        settings = self._frozen.settings
        schema = settings.extra_schema
        yield from shape.faults(claim, schema is not None, self._rules)
        if schema is None:
            return
        if "extra" not in claim:
            if settings.extra_required and self._rules.optional_fields:
                yield "extra", "extra is missing, and the prior has extra_required = true. Add it."
        elif not shape.is_small(claim["extra"]):
            yield "extra", f"extra holds more than {shape.VALUES} JSON values, which is the limit. Shorten it."
        else:
            from ledger.core.protocols.rules import extra

            if message := extra.fault(schema, claim["extra"]):
                yield "extra", message


def reasons(claim: dict[str, Any], rules: versions.Rules) -> Iterator[Fault]:
    basis = claim.get("confidence_basis")
    if basis is not None and not (type(basis) is str and prose.gives_reasons(basis, rules)):
        message = f"confidence_basis is {described(basis)}, which gives no reasons. A number, a rating or the template"
        cure = "is not one: say in a sentence what the finding rests on."
        yield "confidence.not_prose", "confidence_basis", f"{message} {cure}"
    limits = claim.get("not_established")
    if limits is None:
        return
    placeholder = next((text for text in limits if prose.is_placeholder(text, rules)), None)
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


def _envelope(answer: Any, most: int) -> Iterator[Fault]:
    if type(answer) is not dict:
        message = f'The answer is {described(answer)}, and must be an object with the keys "schema" and "findings".'
        yield "answer.shape", None, message
        return
    if answer.get("schema") != SCHEMA:
        yield "answer.shape", "schema", f'The answer\'s schema is {_given(answer, "schema")}, and must be "{SCHEMA}".'
    if type(answer.get("findings")) is not list:
        message = f"The answer's findings is {_given(answer, 'findings')}, and must be a list, even if an empty one."
        yield "answer.shape", "findings", message
    elif len(answer["findings"]) > most:
        message = f"The answer has {len(answer['findings']):,} findings, and the limit is {most:,} (limits.findings)."
        yield "answer.too_large", "findings", f"{message} Ask for fewer, or split the corpus."
    if unknown := [key for key in answer if key not in ("schema", "findings")]:
        message = f'An answer may not have {listed(unknown, 3)}. Give only "schema" and "findings".'
        yield "answer.shape", None, f"{message} If this is a runtime's own envelope, record it with --agent."


def _given(answer: dict[str, Any], key: str) -> str:
    return described(answer[key]) if key in answer else "missing"


def _novelty(claim: dict[str, Any], frozen: Frozen) -> Iterator[Fault]:
    field = "known_condition_id"
    if "novelty" not in claim or field not in claim:
        return
    novelty, cited = claim["novelty"], claim[field]
    if novelty == "NEW":
        if cited is not None:
            message = f"{field} is {described(cited)}, but NEW needs null. Use null, or another novelty."
            yield "novelty.new_cites_known", field, message
    elif cited not in frozen.condition_ids and cited not in frozen.case_ids:
        ids = listed([*(condition.id for condition in frozen.conditions), *frozen.case_ids]) or "it has none"
        message = f"{field} is {described(cited)}, but {novelty} needs an id in the prior ({ids})."
        yield "novelty.unknown_reference", field, f"{message} If no known condition fits, use NEW and null."


def repair_faults(claim: dict[str, Any], most: int) -> Iterator[Fault]:
    repair = claim.get("repair")
    if repair is None:
        return
    before, after = repair["before_exact"], repair["after_exact"]
    if before != claim.get("exact_bytes", before):
        message = "repair.before_exact differs from exact_bytes. Make them equal: a repair replaces just the quote."
        yield "repair.out_of_scope", "repair.before_exact", message
    if after == before:
        message = "repair.after_exact equals before_exact. Give a replacement that differs, or set repair to null."
        yield "repair.no_change", "repair.after_exact", message
    if (size := len(after.encode())) > most:
        message = f"repair.after_exact is {size:,} bytes, and the limit is {most:,} (limits.repair_bytes)."
        yield "repair.too_large", "repair.after_exact", f"{message} Give a smaller repair, or set repair to null."
