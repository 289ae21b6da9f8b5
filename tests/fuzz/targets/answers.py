"""Unwrapping and the finding rules."""

import contextlib
import json

from jsonschema import Draft202012Validator

from ledger.core.protocols.rules.judge import judge
from ledger.core.protocols.rules.schema import answer_schema
from tests.core.protocols.rules.answers import FILES, answer, finding, frozen, judged
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import offsets, survives_a_record

EXTRA = {
    "type": "object",
    "properties": {
        "cwe": {"type": "string", "pattern": r"^CWE-\d+$"},
        "score": {"type": "number", "multipleOf": 0.5, "maximum": 10},
        "tags": {"type": "array", "uniqueItems": True, "items": {"$ref": "#/$defs/tag"}},
    },
    "$defs": {"tag": {"anyOf": [{"enum": ["money", 1]}, {"type": ["array", "object"]}]}},
}
LENIENT, STRICT = frozen(), frozen(wrapping="strict")
PRIORS = [LENIENT, STRICT, frozen(extra_schema=EXTRA), frozen(limits={"findings": 2, "repair_bytes": 12})]
SHAPE = Draft202012Validator(answer_schema(1, {}))


def check(prior, raw):
    found = judged(raw, prior)  # with and without explanations, which may differ only in their messages
    survives_a_record(*found.violations, *found.findings)
    for item in found.findings:
        if item.admitted:
            data = FILES[item.path]
            (at,) = offsets(data, item.claim["exact_bytes"].encode())
            assert item.line == data[:at].count(b"\n") + 1
    if found.outcome != "rejected":
        document = {"schema": "judgment_response/v1", "findings": [item.claim for item in found.findings]}
        assert (found.outcome == "admitted") == bool(found.findings)
        assert SHAPE.is_valid(document)
        assert document in _objects_in(raw), "the content was mended"
        assert found.unwrapped or json.loads(raw) == document, "a wrapping was removed in silence"
        if prior is STRICT:
            assert not found.unwrapped and found == judge(raw, LENIENT)
    return found.outcome


def _objects_in(raw):
    """Yield every object that the standard library can read at any offset."""
    for codec in ("utf-8", "utf-16-le", "utf-16-be"):
        text = raw.decode(codec, "replace")
        for at in (at for at, char in enumerate(text) if char == "{"):
            with contextlib.suppress(ValueError, RecursionError):
                yield json.JSONDecoder().raw_decode(text, at)[0]


def seeds():
    one, none = answer(finding()), answer()
    for text in (one, none):
        for wrapping in (
            "{}",
            "\ufeff{}",
            "```json\n{}\n```\n",
            'Here it is, with {{"a": [1]}} aside:\n~~~\n{}\n~~~\nDone.',
            '<think>Perhaps {{"findings": [</think>\n{}',
            "so far</thinking>{}",
            "{0}\n{0}",
        ):
            yield 0, wrapping.format(text)
        yield from ((0, text.encode(codec)) for codec in ("utf-16", "utf-16-be"))
        yield from ((1, text), (0, text[:-9]), (0, text.replace("{", '{"schema": 1, ', 1)))
    near_misses = {
        "till.py": ["cents", "2 |     cents = 0", "line[\u201ccents\u201d]", "count.exe"],
        "close.cmd": ["@echo off\ncount.exe", "exit 0\r\n"],
        ".\\lib\\round.go": ["    if n < 5 {", "return 10"],
        "rec\u0327us/cafe\u0301.txt": ["the\u0301 vert", 'print("a\n")', "menu"],
        "round.go": ["return 0"],
    }
    for path, quotes in near_misses.items():
        yield from ((0, answer(finding(path=path, exact_bytes=quote))) for quote in quotes)
    repair = {"before_exact": "cents = 0", "after_exact": "cents = None"}
    yield 3, answer(finding(repair=repair), finding(novelty="NEW", known_condition_id=None))
    yield 0, answer(finding(confidence_basis="High (0.9)", not_established=["N/A"], novelty="CHANGES_KNOWN"))
    yield 2, answer(finding(extra={"cwe": "CWE-20", "score": 7.5, "tags": ["money", [1], {"a": 1}]}))


REACHES = {"admitted", "no_findings", "rejected"}
TARGETS = {"answers": Target(check, seeds, PRIORS, REACHES, ["core/protocols/rules/[jusw]*.py", "runs/hints.py"])}
