"""Answers, each with what the specification says of it. Nothing here is computed by the rules."""

import base64
import json

from tests.project import QUOTE, SOURCE, answer, finding

PRIOR = {
    "files": {"till.py": SOURCE, "lib/caf\u00e9.py": "x = 'aaa'\r\ny = 2\r\n"},
    "known_conditions": [{"id": "K1", "name": "swallowed error", "description": "An exception is dropped."}],
}
GOOD = answer(finding())
SHAPE, NOT_JSON = ["finding.shape"], ["answer.not_json"]
RATING, EMPTY = ["confidence.not_prose"], ["limits.empty"]
SCHEMA = {"extra_schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}
STRICT = {"wrapping": "strict"}


def one(**changes):
    return answer(finding(**changes))


def repaired(after, before=QUOTE):
    return one(repair={"before_exact": before, "after_exact": after})


def basis(text):
    return one(confidence_basis=text)


def limit(text):
    return one(not_established=[text])


def related(quote="amount = 0", path="till.py", after=None):
    return one(related=[{"path": path, "exact_bytes": quote, "after_exact": after}])


def reproducer(path):
    return one(reproducer={"command": "sh t.sh", "files": [{"path": path, "text": "exit 1\n"}]})


# A name, the answer, the codes, and perhaps the words of `unwrapped` and the prior's settings.
BOTH = [
    ("sound", GOOD, []),
    ("no findings", answer(), []),
    ("over the limit", GOOD, ["answer.too_large"], [], {"limits": {"answer_bytes": 100}}),
    ("too many findings", answer(finding(), finding()), ["answer.too_large"], [], {"limits": {"findings": 1}}),
    ("65 levels", '{"findings":' + "[" * 64 + "]" * 64 + "}", ["answer.too_large"]),
    ("white space", " \r\n\t", ["answer.empty"]),
    ("a mark alone", "\ufeff", ["answer.empty"]),
    ("not UTF-8", b"\xe9" + GOOD.encode(), NOT_JSON),
    ("prose alone", "I found nothing.", NOT_JSON),
    ("cut off", GOOD[:-2], NOT_JSON),
    ("cut off after a mark", "\ufeff" + GOOD[:-2], NOT_JSON, ["bom"]),
    ("trailing comma", GOOD[:-1] + ",}", NOT_JSON),
    ("half a pair", GOOD.replace("A price", "\\ud800"), NOT_JSON),
    ("infinite number", GOOD.replace("null", "1e999"), NOT_JSON),
    ("single quotes", "{'schema': 'judgment_response/v1', 'findings': []}", NOT_JSON),
    ("a key twice", GOOD[:-1] + ', "\\u0066indings": []}', ["answer.duplicate_key"]),
    ("two answers", f"{GOOD}\n{GOOD}", ["answer.ambiguous"]),
    ("1,001 pieces", '{"a":1} ' * 1000 + GOOD, ["answer.ambiguous"]),
    ("1,000 pieces", '{"a":1} ' * 999 + GOOD, [], ["prose"]),
    ("byte-order mark", "\ufeff" + GOOD, [], ["bom"]),
    ("UTF-16 with a mark", GOOD.encode("utf-16"), [], ["utf16"]),
    ("UTF-16 without one", GOOD.encode("utf-16-be"), [], ["utf16"]),
    ("fence", f"```json\n{GOOD}\n```\n", [], ["fence"]),
    ("fence in capitals", f"~~~~ JSON\n{GOOD}\n~~~~", [], ["fence"]),
    ("fence and prose", f"Here:\n```\n{GOOD}\n```\nDone.", [], ["fence", "prose"]),
    ("more announced", f"{GOOD}\nCorrected:\n```json", NOT_JSON),
    ("capitals announce nothing", f"{GOOD}\n```JSON", [], ["prose"]),
    ("runs on", GOOD + "]", NOT_JSON),
    ("a mark in the prose", f"{GOOD} or {{findings: none}}", NOT_JSON),
    ("thinking", f"<think>{answer()}</think>{GOOD}", [], ["think"]),
    ("a closing tag alone", f"{answer()}</thinking>\n{GOOD}", [], ["think"]),
    ("thinking without end", f"<think>{GOOD}", NOT_JSON, ["think"]),
    ("a tag that is mentioned", f"I use no `<think>` tag.\n{GOOD}", [], ["prose"]),
    ("strict and bare", GOOD + "\n", [], [], STRICT),
    ("strict and fenced", f"```json\n{GOOD}\n```", NOT_JSON, [], STRICT),
    ("strict and a mark", "\ufeff" + GOOD, NOT_JSON, [], STRICT),
    ("a list", "[]", ["answer.shape"]),
    ("another schema", GOOD.replace("/v1", "/v0"), ["answer.shape"]),
    ("no list", '{"schema": "judgment_response/v1", "findings": {}}', ["answer.shape"]),
    ("another key", GOOD[:-1] + ', "__proto__": 1}', ["answer.shape"]),
    ("no object", answer("text"), SHAPE),
    ("a missing field", GOOD.replace(', "repair": null', ""), SHAPE),
    ("an unknown field", one(constructor=1), SHAPE),
    ("blank", one(condition="\u200b\u2800\u3164"), SHAPE),
    ("no evidence", one(evidence=[]), SHAPE),
    ("unknown novelty", one(novelty="new"), SHAPE),
    ("true for a basis", basis(True), SHAPE),
    ("half a repair", one(repair={"after_exact": ""}), SHAPE),
    ("unasked extra", one(extra=None), SHAPE),
    ("extra fits", one(extra={"n": 6.0}), [], [], SCHEMA),
    ("extra does not fit", one(extra={"n": "6"}), SHAPE, [], SCHEMA),
    ("extra of 201 values", one(extra={"m": [0] * 199}), SHAPE, [], SCHEMA),
    ("no such file", one(path="Till.py"), ["path.not_in_corpus"]),
    ("dot and backslash", one(path=".\\till.py"), []),
    ("decomposed path", one(path="lib/cafe\u0301.py", exact_bytes="y = 2"), []),
    ("absent quote", one(exact_bytes="except KeyError"), ["quote.absent"]),
    ("other line ends", one(path="lib/caf\u00e9.py", exact_bytes="'\ny = 2"), ["quote.absent"]),
    ("repeated quote", one(exact_bytes="amount"), ["quote.repeated"]),
    ("overlapping occurrences", one(path="lib/caf\u00e9.py", exact_bytes="aa"), ["quote.repeated"]),
    ("new with an id", one(novelty="NEW"), ["novelty.new_cites_known"]),
    ("unknown id", one(known_condition_id="K9"), ["novelty.unknown_reference"]),
    ("known with no id", one(known_condition_id=None), ["novelty.unknown_reference"]),
    ("a number", basis(0.9), RATING),
    ("a rating", basis("Very high confidence (9/10)"), RATING),
    ("a wide rating", basis("\uff28\uff29\uff27\uff28 confidence"), RATING),
    ("a rating with accents", basis("Confiance tr\u00e8s \u00e9lev\u00e9e"), RATING),
    ("a rating without spaces", basis("\u78ba\u4fe1\u5ea6\u306f\u9ad8\u3044\u3067\u3059"), RATING),
    ("reasons without spaces", basis("\u4f8b\u5916\u88ab\u5ffd\u7565"), []),
    ("one word", basis("Inspection"), RATING),
    ("two words", basis("By inspection"), []),
    ("reasons after 1,000 characters", basis("high " * 200 + "the handler is empty"), RATING),
    ("no limits", one(not_established=[]), EMPTY),
    ("a blank limit", limit(" "), EMPTY),
    ("a placeholder", limit("N/A"), EMPTY),
    ("an aside", limit("None at this time"), EMPTY),
    ("an excuse", limit("None. The code is plain."), EMPTY),
    ("a short limit", limit("The time limit"), []),
    ("a repair", repaired(""), []),
    ("repair of other bytes", repaired("x", "pass"), ["repair.out_of_scope"]),
    ("repair without change", repaired(QUOTE), ["repair.no_change"]),
    ("repair over the limit", repaired("\u00e9" * 3), ["repair.too_large"], [], {"limits": {"repair_bytes": 5}}),
]
HANDED_OUT = "/work/ledger-20270101-000000-0123456789-01234567/corpus/till.py"
CHANNELS = f"<|channel|>analysis<|message|>{answer()}<|end|><|channel|>final<|message|>{GOOD}"
ONLY = {
    1: [
        ("severity is unknown", one(severity="high"), SHAPE),
        ("an absolute path", one(path=HANDED_OUT), ["path.not_in_corpus"]),
        ("other thinking", f"[THINK]{answer()}[/THINK]{GOOD}", ["answer.ambiguous"]),
        ("an echo", one(condition="..."), []),
        ("an excuse that concedes", limit("None: however, the callers were not checked."), EMPTY),
    ],
    2: [
        ("severity", one(severity="high", related=None, reproducer=None), []),
        ("unknown severity", one(severity="grave"), SHAPE),
        ("an absolute path", one(path=HANDED_OUT), []),
        ("another absolute path", one(path="/work/corpus/till.py"), ["path.not_in_corpus"]),
        ("other thinking", f"[THINK]{answer()}[/THINK]{GOOD}", [], ["think"]),
        ("channels", CHANNELS, [], ["think"]),
        ("an echo", one(condition="..."), SHAPE),
        ("an excuse that concedes", limit("None: however, the callers were not checked."), []),
        ("an idiom", limit("Nothing comes to mind"), EMPTY),
        ("related", related(after="amount = 1"), []),
        ("related elsewhere", related(path="none.py"), ["path.not_in_corpus"]),
        ("related absent", related("amount = 7"), ["quote.absent"]),
        ("related overlaps", related("ValueError"), ["quote.overlaps"]),
        ("related without change", related(after="amount = 0"), ["repair.no_change"]),
        ("reproducer", reproducer("./t.sh"), []),
        ("reproducer outside", reproducer("../t.sh"), SHAPE),
        ("extra required", GOOD, SHAPE, [], SCHEMA | {"extra_required": True}),
    ],
}


def _vector(rules, name, raw, codes, unwrapped=(), settings=None):
    outcome = "rejected" if codes else "no_findings" if raw == answer() else "admitted"
    given = {"answer": raw} if isinstance(raw, str) else {"base64": base64.b64encode(raw).decode()}
    expected = {"outcome": outcome, "codes": codes, "unwrapped": list(unwrapped)}
    return {"name": name, "rules": rules, "settings": settings or {}, **expected, **given}


def generate():
    vectors = [_vector([1, 2], *row) for row in BOTH]
    vectors += [_vector([rules], f"{name}, in rules {rules}", *rest) for rules in ONLY for name, *rest in ONLY[rules]]
    return "".join(json.dumps(line) + "\n" for line in (PRIOR, *vectors)).encode()
