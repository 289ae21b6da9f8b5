"""What version 2 of the rules and of the prompt adds. The examples are model-written and model-labelled."""

import json
from dataclasses import replace

import pytest
from jsonschema import Draft202012Validator

from ledger.core.errors import UsageError
from ledger.core.format.prior import Condition, Site
from ledger.core.protocols import gaps, prompt
from ledger.core.protocols.prompt import build
from ledger.core.protocols.rules import prose, schema, words
from ledger.core.protocols.versions import RULES
from tests.core.protocols.rules import answers, test_prose_rules
from tests.core.protocols.rules.answers import FILES, answer, finding, judged
from tests.core.protocols.rules.test_prose_rules import each
from tests.project import ROOT
from tests.write_schemas import word_lists

GOOD, DRAFT = answer(finding()), answer()


def schema_of(prior):
    return schema.answer_schema(prior.rules, prior.settings.extra_schema, prior.settings.extra_required)


COPY = "/private/tmp/ledger-20270102-030405-0123456789-89abcdef/corpus"
EXTRA = {"type": "object", "required": ["cwe"], "properties": {"cwe": {"type": "integer"}}}


def frozen(*args, **settings):
    return replace(answers.frozen(*args, **settings), rules=2, prompt_builder=2)


def faults(prior=None, **changes):
    return answers.faults(prior or frozen(), **changes)


def place(quote, path="till.py", after=None):
    return {"path": path, "exact_bytes": quote, "after_exact": after}


ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        *words.THINKING.items(),
        (ANALYSIS, FINAL),
        (ANALYSIS, "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>"),
        ("<|channel|>commentary<|message|>", FINAL),
        ("analysisWe need to answer.", "assistantfinal"),
    ],
)
def test_a_draft_in_thinking_never_stands_for_the_answer(opens, closes):
    for output in (f"{opens} {DRAFT} hm {closes}{GOOD}", f"{DRAFT} hm {closes}\n```json\n{GOOD}\n```"):
        found = judged(output, frozen())
        assert (found.outcome, found.unwrapped[0]) == ("admitted", "think")
    for output in (f"{opens} {DRAFT} hm", f"{opens} {DRAFT} hm {closes}It is fine.", f"{opens}{DRAFT} {closes}{{"):
        assert answers.codes(output, frozen()) == ["answer.not_json"]
    assert answers.codes(f"{opens}hm{closes}{GOOD}", frozen(wrapping="strict")) == ["answer.not_json"]


def test_marks_that_are_content_or_only_mentioned():
    quoted = answer(finding(evidence=[f"It parses {ANALYSIS} and {FINAL} and [/THINK]."]))
    for output in (f"Here: {quoted}", f"I skip `[THINK]` and `{ANALYSIS}`. {GOOD}", f"{GOOD}<|end|>"):
        assert judged(output, frozen()).outcome == "admitted"


def test_two_final_channels_are_two_answers():
    assert answers.codes(f"{FINAL}{GOOD}{FINAL}{DRAFT}", frozen()) == ["answer.ambiguous"]


HONEST = each("""
None, except that the callers were not read. | None. I haven't tested it on Windows. | N/A - but the config may differ
Nothing (assuming the cache is on) | **None**, other than the size of real input. | None; I could not run the code.
None. I only read the diff. | Nothing was verified. | Not checked | Not covered by a test | Exceptions
""")
EMPTY = each("""
None so far. | Nothing to speak of | Nothing worth mentioning. | No problems | Everything was verified. | All clear!
Looks good | None to my knowledge | Nothing left to verify | None that I could find. | Intentionally left blank
None. The code does not handle it. | **None**. It is plain. | None, but nothing. | Alles gut | Rien pour le moment
Something that this finding leaves open. | <what the finding leaves open>
""")


def test_limits():
    assert [text for text in (*HONEST, *test_prose_rules.LIMITS) if prose.is_placeholder(text, RULES[2])] == []
    assert [
        text for text in (*EMPTY, *test_prose_rules.PLACEHOLDERS, "") if not prose.is_placeholder(text, RULES[2])
    ] == []


@pytest.mark.parametrize("echo", ["...", "…", "<...>", "string", "What follows from the condition.", "<evidence here>"])
def test_an_echo_of_the_template(echo):
    found = faults(condition=echo, why_it_matters=echo, evidence=[echo], confidence_basis=echo, not_established=[echo])
    assert [code for code, _ in found] == ["finding.shape"] * 3 + ["confidence.not_prose", "limits.empty"]


def test_each_description_in_the_schema_is_known_as_an_echo():
    fields = schema_of(frozen())["properties"]["findings"]["items"]["properties"]
    for name in ("condition", "why_it_matters", "evidence", "confidence_basis", "not_established"):
        assert prose.is_echo(fields[name]["description"])


def test_code_is_no_echo():
    prior = frozen({"till.py": b"def f(): ...\n"})
    assert faults(prior, exact_bytes="...", condition="<script>", evidence=["def f():", "...", "}"]) == []


def test_a_path_below_the_folder_that_was_handed_out():
    found = judged(answer(finding(path=f"{COPY}/till.py", related=[place("exit", f"{COPY}/close.cmd")])), frozen())
    assert (found.outcome, found.findings[0].path, found.findings[0].related[0].path) == (
        "admitted",
        "till.py",
        "close.cmd",
    )
    for path in ("/home/me/corpus/till.py", f"{COPY}/../corpus/till.py", f"x{COPY}/till.py", f"{COPY}//till.py"):
        assert faults(path=path) == [("path.not_in_corpus", "path")]


@pytest.mark.parametrize("quote", ['print("é")', 'x = 1\nprint("é")'])
def test_a_near_miss_in_a_notebook_gets_a_hint(quote):
    notebook = json.dumps({"source": ["x = 1\n", 'print("é")']}, indent=1).encode()
    (violation,) = judged(answer(finding(path="a.ipynb", exact_bytes=quote)), frozen({"a.ipynb": notebook})).violations
    assert violation.code == "quote.absent" and "notebook" in violation.message


def test_the_new_fields():
    fields = {
        "severity": "critical",
        "related": [place("return cents", after="return cents or None"), place("exit 0", "./close.cmd")],
        "reproducer": {"command": "python t/t.py", "files": [{"path": "t/t.py", "text": ""}]},
    }
    prior = frozen()
    found = judged(answer(finding(**fields)), prior)
    assert [(it.path, it.line) for it in found.findings[0].related] == [("till.py", 5), ("close.cmd", 3)]
    assert {"repair_works", "severity", "reproducer"} < {
        code for code, _ in gaps.of_answer("admitted", found.findings, prior)
    }
    assert Draft202012Validator(schema_of(prior)).is_valid(json.loads(answer(finding(**fields))))
    assert faults(**dict.fromkeys(fields)) == faults(related=[], reproducer={"command": ["make", "test"]}) == []
    assert answers.faults(**fields) == [("finding.shape", None)]


@pytest.mark.parametrize(
    ("related", "expected"),
    [
        ([place("x", "nowhere.py")], ("path.not_in_corpus", "related[0].path")),
        ([place("return"), place("absent")], ("quote.absent", "related[1].exact_bytes")),
        ([place("cents")], ("quote.repeated", "related[0].exact_bytes")),
        ([place("= 0\n")], ("quote.overlaps", "related[0].exact_bytes")),
        ([place("return"), place("n cents")], ("quote.overlaps", "related[1].exact_bytes")),
        ([place("return", after="return")], ("repair.no_change", "related[0].after_exact")),
        ([place("return", after="x" * 8193)], ("repair.too_large", "related[0].after_exact")),
        ([place("return"), place(" cents\n")], None),
    ],
)
def test_related_places(related, expected):
    assert faults(related=related) == ([expected] if expected else [])


def files(*paths, text=""):
    return {"command": "true", "files": [{"path": path, "text": text} for path in paths]}


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("severity", ["High", "", 3, ["low"], {}]),
        (
            "related",
            [{}, "x", [None], [place("")], [place("a", after=1)], [place("a") | {"line": 1}], [place("a")] * 21],
        ),
        ("reproducer", ["make", {}, {"command": ""}, {"command": []}, {"command": "a\0"}, {"command": "..."}]),
        ("reproducer", [files(path) for path in ("../x", "/x", "a//b", ".GIT/config", "a\\b", "a\n", "", "x" * 256)]),
        ("reproducer", [files("a", "./a"), files("a", "a/b"), files("a/b", "a"), files("a", text="x" * 300_000)]),
        ("rule", ["", 1]),
        ("level", ["fatal"]),
    ],
)
def test_a_new_field_of_the_wrong_shape(field, values):
    assert [faults(**{field: value}) for value in values] == [[("finding.shape", field)]] * len(values)


def test_extra_required():
    prior = frozen(extra_schema=EXTRA, extra_required=True)
    prompt.check_framing(prior)
    assert faults(prior) == faults(prior, extra={}) == [("finding.shape", "extra")]
    assert faults(prior, extra={"cwe": 79}) == faults(frozen(extra_schema=EXTRA)) == []
    assert not Draft202012Validator(schema_of(prior)).is_valid(json.loads(GOOD))
    assert b"a finding without this field is rejected" in prompt.build(prior)


@pytest.mark.parametrize(
    "prior",
    [
        frozen(extra_required=True),
        answers.frozen(framing="directed"),
        answers.frozen(extra_schema=EXTRA, extra_required=True),
        answers.frozen(limits={"corrections": 1}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(prior):
    with pytest.raises(UsageError) as raised:
        prompt.check_framing(prior)
    assert raised.value.code == "draft.invalid"


def test_framing():
    instructions = "Look for security vulnerabilities"
    with pytest.raises(UsageError, match='framing = "directed"'):
        prompt.check_framing(frozen(instructions=instructions))
    prompt.check_framing(frozen(instructions=instructions, framing="directed"))
    decided = [Condition(id="D", name="n", description="d", status="dismissed", because="Not a bug.")]
    prompt.check_framing(frozen(FILES, decided, withheld_words=["error", "flaw", "fault", "mistake", "issue", "wrong"]))


def test_the_prompt_tells_what_was_decided_and_where():
    sites = [Site(path="till.py", exact_bytes="cents = 0")]
    plain = Condition(id="A", name="n", description="d", sites=sites)
    decided = plain.model_copy(update={"id": "B", "status": "dismissed", "because": "Baskets are never empty."})
    lines = prompt.build(frozen(FILES, [plain, decided])).decode().splitlines()
    first, second = (json.loads(line) for line in lines if line.startswith('{"id"'))
    assert first.keys() == {"id", "name", "description"}
    assert (second["status"], second["because"], second["sites"]) == (
        "dismissed",
        decided.because,
        [sites[0].to_json()],
    )
    assert b'"dismissed"' not in prompt.build(frozen(FILES, [plain]))


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_the_prompt_marks_crlf_files_and_shows_a_change(presentation):
    prior, diff = frozen(presentation=presentation), "--- a/till.py\n+++ b/till.py\n@@ -1 +1 @@\n-a\n+b\n"
    assert b"# Change" not in build(prior)
    manifest = prior.manifest.model_copy(update={"diff": diff, "crlf": ["close.cmd"]})
    prompt = build(replace(prior, manifest=manifest)).decode()
    assert prompt.count('" CRLF\n') == prompt.count('"close.cmd" CRLF\n') == 1
    assert prompt.index("# Corpus") < prompt.index(diff) < prompt.index("# Answer")


def test_a_correction_keeps_a_blind_run_blind():
    prior, raw = frozen(withheld_words=["byte"]), answer(finding(exact_bytes="absent", confidence_basis="9")).encode()
    told = prompt.correction(b"PROMPT", raw, judged(raw, prior).violations, prior.settings)
    assert told.startswith(b"PROMPT\n# Correction") and raw in told
    assert b"quote.absent" in told and b"byte for byte" not in told and b"gives no reasons" in told


def test_the_word_lists_in_schemas_are_the_ones_that_judge():
    written = {path.name: json.loads(path.read_bytes()) for path in (ROOT / "schemas").glob("words-*.json")}
    assert written == word_lists(), "run python tests/write_schemas.py"
