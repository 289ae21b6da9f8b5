"""The rules for an answer and for each of its findings."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final

from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding, Violation
from ledger.core.rules.judgment import Judgment
from ledger.core.rules.v1 import prose, shape
from ledger.core.rules.v1.corpus import File, Paths
from ledger.core.rules.v1.unwrap import Unreadable, unwrap
from ledger.core.rules.wording import described, listed, shown

if TYPE_CHECKING:
    from ledger.core.rules.hints import Hints

SCHEMA: Final = "judgment_response/v1"

Fault = tuple[str, str | None, str]  # code, field, message


def judge(raw: bytes, frozen: Frozen, explain: bool) -> Judgment:
    how: list[str] = []
    limits = frozen.settings.limits
    try:
        if len(raw) > limits.answer_bytes:
            message = f"The answer is over the limit of {limits.answer_bytes:,} bytes (limits.answer_bytes)."
            raise Unreadable("answer.too_large", f"{message} Have the agent print the answer alone, or report less.")
        answer = unwrap(raw, frozen.settings.wrapping == "strict", how)
    except Unreadable as error:
        return Judgment("rejected", how, [Violation(code=error.code, message=error.message)], [])
    violations = [
        Violation(code=code, field=field, message=text) for code, field, text in _envelope(answer, limits.findings)
    ]
    claims = answer.get("findings") if type(answer) is dict else None
    findings = _Judge(frozen, explain).all(claims) if type(claims) is list and len(claims) <= limits.findings else []
    for finding in findings:
        violations += finding.violations
    return Judgment("rejected" if violations else "admitted" if findings else "no_findings", how, violations, findings)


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


class _Judge:
    """Judges the findings of one answer."""

    def __init__(self, frozen: Frozen, explain: bool) -> None:
        self._frozen = frozen
        self._explain = explain
        self._file: File | None = None

    @cached_property
    def _hints(self) -> "Hints":
        from ledger.core.rules.hints import Hints

        return Hints(self._frozen)

    def all(self, claims: list[Any]) -> list[Finding]:
        resolver = Paths(self._frozen)
        cited = (claim.get("path") if type(claim) is dict else None for claim in claims)
        paths = [resolver.resolve(path) if type(path) is str else None for path in cited]
        # File by file, so that each is read once and only one is held.
        order = sorted(range(len(claims)), key=lambda index: paths[index] or "")
        judged = {index: self._one(f"F{index + 1}", claims[index], paths[index]) for index in order}
        return [judged[index] for index in range(len(claims))]

    def _one(self, name: str, claim: Any, path: str | None) -> Finding:
        line = None
        faults: list[Fault]
        if type(claim) is dict:
            faults = [("finding.shape", field, message) for field, message in self._shape(claim)]
            malformed = {field for _, field, _ in faults}
            # A rule is applied wherever the fields that it needs are sound.
            sound = {key: claim[key] for key in shape.FIELDS if key not in malformed} if malformed else claim
            if path is None:
                if "path" in sound:
                    faults.append(self._no_such_path(sound["path"]))
            elif "exact_bytes" in sound:
                line = self._locate(path, sound["exact_bytes"], faults)
            faults += _novelty(sound, self._frozen)
            faults += _reasons(sound)
            faults += _repair(sound, self._frozen.settings.limits.repair_bytes)
        else:
            faults = [("finding.shape", None, f"The finding is {described(claim)}, and must be an object.")]
        if faults and faults[0][0] == "finding.shape" and not shape.is_small(claim):
            claim = None
        violations = [Violation(code=code, finding=name, field=field, message=text) for code, field, text in faults]
        return Finding(id=name, admitted=not faults, violations=violations, path=path, line=line, claim=claim)

    def _shape(self, claim: dict[str, Any]) -> Iterator[tuple[str | None, str]]:
        schema = self._frozen.settings.extra_schema
        yield from shape.faults(claim, schema is not None)
        if schema is None or "extra" not in claim:
            return
        if not shape.is_small(claim["extra"]):
            yield "extra", f"extra holds more than {shape.VALUES} JSON values, which is the limit. Shorten it."
            return
        from ledger.core.rules.v1 import extra

        if message := extra.fault(schema, claim["extra"]):
            yield "extra", message

    def _no_such_path(self, path: str) -> Fault:
        hint = self._hints.path(path) if self._explain else ""
        message = f"path {shown(path, 160)} is not a file that was presented.{hint}"
        return "path.not_in_corpus", "path", f"{message} Give the path relative to the corpus, as the prompt does."

    def _locate(self, path: str, quote: str, faults: list[Fault]) -> int | None:
        if self._file is None or self._file.path != path:
            self._file = File(path, self._frozen.read(self._frozen.files[path]))
        file = self._file
        found = file.find(quote.encode())
        if len(found) == 1:
            return file.line(found[0])
        if found:
            hint = self._hints.repeated(file, quote) if self._explain else ""
            message = (
                f"exact_bytes occurs more than once in {shown(path, 160)}.{hint} Quote more, so that it is unique."
            )
            faults.append(("quote.repeated", "exact_bytes", message))
        else:
            hint = self._hints.absent(file, quote) if self._explain else ""
            message = f"exact_bytes does not occur in {shown(path, 160)}.{hint} Copy the text byte for byte."
            faults.append(("quote.absent", "exact_bytes", message))
        return None


def _novelty(claim: dict[str, Any], frozen: Frozen) -> Iterator[Fault]:
    field = "known_condition_id"
    if "novelty" not in claim or field not in claim:
        return
    novelty, cited = claim["novelty"], claim[field]
    if novelty == "NEW":
        if cited is not None:
            message = f"{field} is {described(cited)}, but NEW needs null. Use null, or another novelty."
            yield "novelty.new_cites_known", field, message
    elif cited not in frozen.condition_ids:
        ids = listed([condition.id for condition in frozen.conditions]) or "it has none"
        message = f"{field} is {described(cited)}, but {novelty} needs an id in the prior ({ids})."
        yield "novelty.unknown_reference", field, f"{message} If no known condition fits, use NEW and null."


def _reasons(claim: dict[str, Any]) -> Iterator[Fault]:
    basis = claim.get("confidence_basis")
    if basis is not None and not (type(basis) is str and prose.gives_reasons(basis)):
        message = f"confidence_basis is {described(basis)}, which gives no reasons. A number or a rating is not one:"
        yield "confidence.not_prose", "confidence_basis", f"{message} say in a sentence what the finding rests on."
    limits = claim.get("not_established")
    if limits is None:
        return
    placeholder = next(filter(prose.is_placeholder, limits), None)
    if not limits or placeholder is not None:
        found = "is empty" if placeholder is None else f"holds {described(placeholder)}, which names no limit"
        message = f"not_established {found}. Have each entry name something that the finding leaves open."
        yield "limits.empty", "not_established", message


def _repair(claim: dict[str, Any], most: int) -> Iterator[Fault]:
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
