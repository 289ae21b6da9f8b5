"""The rules for a challenger's answer, and its JSON Schema."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final, get_args

from ledger.core.format.challenge import PARTS, Challenged, PartName, PartQuote, PartVerdict
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding, Violation
from ledger.core.format.records import Receipt
from ledger.core.protocols import versions
from ledger.core.protocols.rules import judge, prose, schema, shape
from ledger.core.protocols.rules.judge import Fault, HintSource, Judgment
from ledger.core.protocols.rules.unwrap import UnreadableAnswer
from ledger.core.quoting import described, listed

SCHEMA: Final = "challenge_response/v1"
QUOTES: Final = 10
# The path by which the command of a reproducer is quoted.
REPRODUCER: Final = "reproducer"
_KEYS: Final = ("schema", *PARTS, "counter_test", "repair", "reproducer", "not_established")
_OPTIONAL: Final = ("counter_test", "repair", "reproducer")
# Whatever the prior's rules, a challenge's prose is held to these.
_RULES: Final = versions.RULES[3]


@dataclass(frozen=True)
class Answer(Judgment):
    """`given` is the answer if it broke no rule. `cited` are the files that were read to judge it."""

    given: dict[str, Any] | None = None
    quotes: dict[PartName, list[PartQuote]] = field(default_factory=dict)
    cited: list[str] = field(default_factory=list)


def judged(raw: bytes, frozen: Frozen, hints: HintSource | None = None) -> Answer:
    """Without `frozen.challenged`, the rules that depend on the finding are left out."""
    how: list[str] = []
    try:
        given = judge.document(raw, frozen, how, _RULES, "behaviour")
    except UnreadableAnswer as error:
        return Answer("rejected", how, [Violation(code=error.code, message=error.message)], [])
    rules = _Rules(frozen, hints)
    faults = list(_envelope(given)) or list(rules.faults(given))
    violations = [Violation(code=code, field=name, message=text) for code, name, text in faults]
    outcome: Any = "rejected" if faults else "admitted"
    return Answer(outcome, how, violations, [], None if faults else given, rules.quotes, sorted(rules.cited))


def _envelope(given: Any) -> Iterator[Fault]:
    if type(given) is not dict or given.get("schema") != SCHEMA:
        yield "answer.shape", "schema", f'The answer must be an object whose schema is "{SCHEMA}".'
        return
    if missing := [key for key in _KEYS if key not in given and key not in _OPTIONAL]:
        yield "answer.shape", missing[0], f"The answer lacks {listed(missing)}."
    if unknown := [key for key in given if key not in _KEYS]:
        yield (
            "answer.shape",
            None,
            f"A challenge may not have {listed(unknown, 3)}. Use the keys that the prompt lists.",
        )
    for name in (name for name in PARTS if name in given):
        part = given[name]
        if type(part) is not dict or part.keys() != {"verdict", "because", "quotes"}:
            yield "challenge.shape", name, f'{name} must be an object with just "verdict", "because" and "quotes".'
        elif part["verdict"] not in (verdicts := get_args(PartVerdict)):
            yield (
                "challenge.shape",
                name,
                f"{name}.verdict is {described(part['verdict'])}, and must be {listed(verdicts)}.",
            )
        elif type(quotes := part["quotes"]) is not list or len(quotes) > QUOTES or any(map(shape.place_fault, quotes)):
            yield (
                "challenge.shape",
                name,
                f'{name}.quotes must list at most {QUOTES} objects of "path" and "exact_bytes".',
            )
    if type(limits := given.get("not_established", [])) is not list or any(type(it) is not str for it in limits):
        yield "challenge.shape", "not_established", "not_established must be a list of strings."
    if (test := given.get("counter_test")) is not None:
        if type(test) is not dict or test.get("refutes") not in PARTS or type(test.get("command")) is not str:
            yield (
                "challenge.shape",
                "counter_test",
                'counter_test must have "refutes", which names a part, and a "command".',
            )
        elif why := shape.OPTIONAL["reproducer"]({key: it for key, it in test.items() if key != "refutes"}):
            yield "challenge.shape", "counter_test", f"counter_test{why}"
    if given.get("reproducer") is not None and (why := shape.OPTIONAL["reproducer"](given["reproducer"])):
        yield "challenge.shape", "reproducer", f"reproducer{why}"
    if not (repair := shape.FIELDS["repair"])[0](given.get("repair")):
        yield "challenge.shape", "repair", f"repair must be {repair[1]}."


class _Rules:
    def __init__(self, frozen: Frozen, hints: HintSource | None) -> None:
        self._frozen, self._about = frozen, frozen.challenged
        self._quoting = judge.Quoting(frozen, _RULES, hints)
        self.quotes: dict[PartName, list[PartQuote]] = {}
        self.cited: set[str] = set()

    def faults(self, given: dict[str, Any]) -> Iterator[Fault]:
        failing = [name for name in PARTS if given[name]["verdict"] == "fails"]
        refuted = (given.get("counter_test") or {}).get("refutes")
        for name in PARTS:
            part = given[name]
            if type(part["because"]) is not str or not prose.gives_reasons(part["because"], _RULES):
                message = (
                    f"{name}.because is {described(part['because'])}, which gives no reasons. Say why in a sentence."
                )
                yield "confidence.not_prose", f"{name}.because", message
            yield from self._placed(name, part["quotes"])
            if name in failing and not part["quotes"] and name != refuted:
                message = f'{name} fails with no quote and no counter-test. Give one, or say "cannot_tell".'
                yield "challenge.unsupported", name, message
            if part["verdict"] == "moot" and not (failing or self._lacks(name)):
                message = f"{name} is moot, but no other part fails, and the finding has this part. Give a verdict."
                yield "challenge.moot", name, message
        if refuted and refuted not in failing:
            message = f'The counter-test refutes {refuted}, whose verdict is not "fails". Make them agree.'
            yield "challenge.counter_test", "counter_test", message
        yield from judge.reasons({"not_established": given["not_established"]}, _RULES)
        yield from self._written(given.get("repair"), given.get("reproducer"))

    def _lacks(self, name: PartName) -> bool:
        about = self._about
        if name == "test":
            return about is None or not (about.claim.get("reproducer") or about.trial)
        return name == "classification" and not self._frozen.conditions

    def _placed(self, name: PartName, quotes: list[dict[str, str]]) -> Iterator[Fault]:
        faults: list[Fault] = []
        own = _reproducer_texts(self._about) if name == "test" and self._about else {}
        for at, quote in enumerate(quotes):
            prefix, text, line = f"{name}.quotes[{at}].", quote["exact_bytes"], None
            path = self._quoting.resolve(quote["path"])
            held = own.get(quote["path"].removeprefix("./"))
            if held is not None and (text in held or path is None):
                if held.find(text) < 0 or held.find(text) != held.rfind(text):
                    code = "quote.repeated" if text in held else "quote.absent"
                    faults.append((code, f"{prefix}exact_bytes", f"{prefix}exact_bytes is not in the reproducer once."))
                path = None
            elif path or name != "test" or self._about:
                line = self._quoting.locate(prefix, quote, path, [], faults)
                self.cited.update(filter(None, [path]))
            self.quotes.setdefault(name, []).append(PartQuote(path=path or quote["path"], line=line, exact_bytes=text))
        yield from faults

    def _written(self, repair: dict[str, str] | None, reproducer: Any) -> Iterator[Fault]:
        if not (self._about and (repair or reproducer)):
            return
        claim = self._about.claim
        if claim.get("reproducer"):
            yield (
                "challenge.has_reproducer",
                "reproducer",
                "The finding has a reproducer. Set repair and reproducer to null.",
            )
        elif not (reproducer and (repair or claim.get("repair"))):
            yield "challenge.shape", "reproducer", "A trial needs a repair and a reproducer. Give both, or neither."
        elif repair:
            faults: list[Fault] = list(
                judge.repair_faults({"repair": repair}, self._frozen.settings.limits.repair_bytes)
            )
            spans: list[judge.Span] = []
            self._quoting.locate("", claim, claim["path"], spans, [])
            found: list[Fault] = []
            self._quoting.locate("", {"exact_bytes": repair["before_exact"]}, claim["path"], spans, found)
            field = "repair.before_exact"
            found = [(code, field, text.replace("exact_bytes", field, 1)) for code, _, text in found]
            # Here the two quotes must overlap.
            apart = (
                "repair.out_of_scope",
                "repair.before_exact",
                "repair.before_exact must overlap the finding's quote.",
            )
            yield from faults + [it for it in found or [apart] if it[0] != "quote.overlaps"]


def _reproducer_texts(about: Challenged) -> dict[str, str]:
    given: dict[str, Any] = about.claim.get("reproducer") or {"command": about.trial.command if about.trial else ""}
    command = given["command"] if type(given["command"]) is str else " ".join(given["command"])
    return {REPRODUCER: command} | {it["path"].removeprefix("./"): it["text"] for it in given.get("files") or ()}


def amended(finding: Finding, challenge: Receipt) -> Finding:
    """Give a finding the repair and the reproducer that its challenger wrote."""
    assert challenge.challenge
    repair, claim = challenge.challenge.repair, finding.claim | {"reproducer": challenge.challenge.reproducer}
    if repair is None:
        return finding.model_copy(update={"claim": claim})
    claim |= {"exact_bytes": repair["before_exact"], "repair": repair, "related": None}
    return finding.model_copy(update={"claim": claim, "related": []})


def answer_schema() -> dict[str, Any]:
    def or_null(value: dict[str, Any]) -> dict[str, Any]:
        return {"anyOf": [value, {"type": "null"}]}

    text, closed = schema.text, schema.closed
    quote = closed({"path": text("A file of the corpus."), "exact_bytes": text("Text that occurs in it exactly once.")})
    part = {
        "verdict": {"type": "string", "enum": list(get_args(PartVerdict))},
        "because": text("Reasons, as a sentence."),
        "quotes": {"type": "array", "items": quote},
    }
    files = {"type": "array", "items": closed({"path": text("Relative to the corpus."), "text": {"type": "string"}})}
    test = {"command": text("A shell command."), "files": files}
    fields = {
        "schema": {"type": "string", "enum": [SCHEMA]},
        **{str(name): closed(part) for name in PARTS},
        "counter_test": or_null(closed({"refutes": {"type": "string", "enum": list(PARTS)}, **test})),
        "repair": or_null(closed({"before_exact": text("It overlaps the quote."), "after_exact": {"type": "string"}})),
        "reproducer": or_null(closed(test)),
        "not_established": schema.texts("What the challenge leaves open. No placeholders."),
    }
    return {"$schema": schema.DIALECT, "title": "Challenge", **json.loads(json.dumps(closed(fields)))}
