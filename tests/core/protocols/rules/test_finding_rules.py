import dataclasses
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.core.errors import UsageError
from ledger.core.format.prior import Unavailable
from ledger.core.protocols.prompt import build, check_framing
from ledger.core.protocols.rules.judge import judge
from ledger.core.protocols.versions import NEWEST_PROMPT, NEWEST_RULES, supports
from ledger.drafts.draft import read_draft
from ledger.runs.hints import Hints
from tests.core.protocols.rules.answers import ABSENT, FILES, answer, codes, faults, finding, frozen, judged
from tests.project import ROOT


def test_a_sound_answer():
    second = finding(path="close.cmd", exact_bytes="exit 0", novelty="NEW", known_condition_id=None)
    judgment = judged(answer(finding(), second))
    assert (judgment.outcome, judgment.unwrapped, judgment.violations) == ("admitted", [], [])
    assert [item.to_json() for item in judgment.findings] == [
        {"id": "F1", "admitted": True, "violations": [], "path": "till.py", "line": 2, "claim": finding()},
        {"id": "F2", "admitted": True, "violations": [], "path": "close.cmd", "line": 3, "claim": second},
    ]


def test_an_empty_list_is_its_own_outcome():
    assert judged(answer()).outcome == "no_findings"


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"schema": ABSENT}, "schema"),
        ({"schema": "judgment_response/v2"}, "schema"),
        ({"findings": ABSENT}, "findings"),
        ({"findings": None}, "findings"),
        ({"findings": finding()}, "findings"),
        ({"summary": "fine"}, None),
    ],
)
def test_answer_shape(changes, field):
    judgment = judged(answer(**changes))
    assert [(item.code, item.finding, item.field) for item in judgment.violations] == [("answer.shape", None, field)]


def test_every_violation_is_reported_in_order():
    repair = {"before_exact": "x", "after_exact": "x"}
    bad = finding(evidence=1, exact_bytes="?", novelty="NEW", confidence_basis="9", not_established=[], repair=repair)
    judgment = judged(answer(bad, finding(), finding(path="gone"), note=1))
    assert [(item.finding, item.code, item.field) for item in judgment.violations] == [
        (None, "answer.shape", None),
        ("F1", "finding.shape", "evidence"),
        ("F1", "quote.absent", "exact_bytes"),
        ("F1", "novelty.new_cites_known", "known_condition_id"),
        ("F1", "confidence.not_prose", "confidence_basis"),
        ("F1", "limits.empty", "not_established"),
        ("F1", "repair.out_of_scope", "repair.before_exact"),
        ("F1", "repair.no_change", "repair.after_exact"),
        ("F3", "path.not_in_corpus", "path"),
    ]
    assert [(item.admitted, item.path, item.line) for item in judgment.findings] == [
        (False, "till.py", None),
        (True, "till.py", 2),
        (False, None, None),
    ]


def test_limit_on_bytes():
    raw = answer(finding(condition="é")).encode()
    assert codes(raw, frozen(limits={"answer_bytes": len(raw)})) == []
    assert codes(raw + b" ", frozen(limits={"answer_bytes": len(raw)})) == ["answer.too_large"]
    assert codes(b"  ", frozen(limits={"answer_bytes": 1})) == ["answer.too_large"]


def test_limit_on_findings():
    prior = frozen(limits={"findings": 2})
    assert len(judged(answer(finding(), finding()), prior).findings) == 2
    assert codes(answer(finding(), finding()), prior) == []
    over = judged(answer(finding(), finding(), 3), prior)
    assert ([(item.code, item.field) for item in over.violations], over.findings) == (
        [("answer.too_large", "findings")],
        [],
    )


@pytest.mark.parametrize("field", finding())
@pytest.mark.parametrize("value", [ABSENT, True, {}, [1]], ids=["absent", "true", "object", "list"])
def test_a_malformed_field_gives_one_violation(field, value):
    assert faults(**{field: value}) == [("finding.shape", field)]


@pytest.mark.parametrize("field", ["condition", "path", "exact_bytes", "why_it_matters", "confidence_basis", "novelty"])
@pytest.mark.parametrize("value", [None, "", " \t\r\n", "\u00a0\u3000\u200b\ufeff\u3164\0"])
def test_blank_text(field, value):
    assert faults(**{field: value}) == [("finding.shape", field)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("evidence", []),
        ("evidence", "Seen."),
        ("evidence", ["Seen.", " "]),
        ("not_established", "Whether it runs."),
        ("not_established", None),
        ("not_established", ["Whether it runs.", None]),
        ("novelty", "new"),
        ("known_condition_id", 7),
        ("repair", "cents = 1"),
        ("repair", {"before_exact": "cents = 0"}),
        ("repair", {"before_exact": "cents = 0", "after_exact": None}),
        ("repair", {"before_exact": 0, "after_exact": ""}),
        ("repair", {"before_exact": "cents = 0", "after_exact": "", "why": ""}),
        ("extra", {}),
    ],
)
def test_wrong_types(field, value):
    assert faults(**{field: value}) == [("finding.shape", field)]


def test_unknown_fields_give_one_violation():
    assert faults(correct=True, **{"\x1b[2J" * 500: 1}) == [("finding.shape", None)]


@pytest.mark.parametrize("claim", [None, 3, "text", [finding()]])
def test_a_finding_is_an_object(claim):
    judgment = judged(answer(claim))
    assert [(item.code, item.field) for item in judgment.violations] == [("finding.shape", None)]
    assert (judgment.findings[0].claim, judgment.findings[0].path) == (claim, None)


def test_a_large_claim_is_kept_only_if_well_formed():
    def kept(claim):
        return judged(answer(claim)).findings[0].claim

    assert kept([0] * 199) == [0] * 199
    assert kept([0] * 200) is None
    assert kept({"a": [0] * 198}) is not None
    assert kept({"a": [0] * 199}) is None
    long = finding(evidence=["Seen."] * 300, exact_bytes="not there")
    assert kept(long) == long


@pytest.mark.parametrize(
    ("given", "resolved"),
    [
        ("./till.py", "till.py"),
        (".\\till.py", "till.py"),
        ("lib\\round.go", "lib/round.go"),
        ("./rec\u0327us\\cafe\u0301.txt", "re\u00e7us/caf\u00e9.txt"),
        ("Till.py", None),
        ("/till.py", None),
        ("../till.py", None),
        ("lib/../till.py", None),
        ("round.go", None),
        ("lib", None),
        ("till.py ", None),
        ("recus/caf\u00e9.txt", None),
    ],
)
def test_paths(given, resolved):
    item = judged(answer(finding(path=given))).findings[0]
    assert item.path == resolved
    assert ("path.not_in_corpus" in [violation.code for violation in item.violations]) == (resolved is None)


def resolve(path, *names):
    return judged(answer(finding(path=path)), frozen(dict.fromkeys(names, b"cents = 0"))).findings[0].path


def test_a_path_resolves_only_when_unambiguous():
    composed, mixed, apart = "\u00e9\u00e9", "\u00e9e\u0301", "e\u0301e\u0301"
    assert resolve(composed, apart) == apart
    assert resolve(composed, composed, apart) == composed
    assert resolve(mixed, composed, apart) is None
    assert resolve("a\\b", "a/b", "a\\b") == "a\\b"
    assert resolve("./a\\b", "a/b", "a\\b") == "a\\b"
    assert resolve("\U0001f600e\u0301", "\U0001f600\u00e9") == "\U0001f600\u00e9"


def test_limits_of_normalisation():
    assert resolve("a" * 1022 + "e\u0301", "a" * 1022 + "\u00e9")
    assert not resolve("a" * 1023 + "e\u0301", "a" * 1023 + "\u00e9")
    assert not resolve("K", "\u212a")
    # Balinese came after Unicode 3.2.
    assert not resolve(unicodedata.normalize("NFD", "\u1b06"), "\u1b06")
    assert not resolve("a\u1dc0\u0316", "a\u0316\u1dc0")


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("aé\n", max_size=12), st.text("aé\n", min_size=1, max_size=4).filter(str.strip))
def test_quotes_are_counted_as_a_naive_search_counts_them(text, quote):
    starts = [at for at in range(len(text)) if text[at : at + len(quote)] == quote]
    item = judged(answer(finding(exact_bytes=quote)), frozen({"till.py": text.encode()})).findings[0]
    expected = {0: ["quote.absent"], 1: []}.get(len(starts), ["quote.repeated"])
    assert [violation.code for violation in item.violations] == expected
    assert item.line == (len(text[: starts[0]].split("\n")) if len(starts) == 1 else None)


def test_overlapping_occurrences_count():
    assert faults(frozen({"till.py": b"abab"}), exact_bytes="aba") == []
    assert faults(frozen({"till.py": b"ababa"}), exact_bytes="aba") == [("quote.repeated", "exact_bytes")]


@pytest.mark.parametrize("lines", [0, 65535, 65536, 65537, 200_000])
def test_lines_in_a_long_file(lines):
    prior = frozen({"till.py": b"\n" * lines + b"cents = 0\n\n"})
    assert judged(answer(finding()), prior).findings[0].line == lines + 1


@pytest.mark.parametrize(
    ("novelty", "cited", "code"),
    [
        ("NEW", None, None),
        ("NEW", "C-7", "novelty.new_cites_known"),
        ("NEW", "", "novelty.new_cites_known"),
        ("CONFIRMS_KNOWN", "C-7", None),
        ("CHANGES_KNOWN", "C-8", None),
        ("CONFIRMS_KNOWN", None, "novelty.unknown_reference"),
        ("CONFIRMS_KNOWN", "c-7", "novelty.unknown_reference"),
        ("CHANGES_KNOWN", "C-9", "novelty.unknown_reference"),
    ],
)
def test_novelty(novelty, cited, code):
    assert faults(novelty=novelty, known_condition_id=cited) == ([(code, "known_condition_id")] if code else [])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("cents = 0", "", []),
        ("cents = 0", "é" * 4096, []),
        ("cents = 0", "é" * 4096 + "x", [("repair.too_large", "repair.after_exact")]),
        ("cents = 0", "cents = 0", [("repair.no_change", "repair.after_exact")]),
        ("cents = 0\n", "x", [("repair.out_of_scope", "repair.before_exact")]),
        ("cents", "cents = 0", [("repair.out_of_scope", "repair.before_exact")]),
    ],
    ids=["deletes", "at-limit", "over-limit", "same", "wider", "narrower"],
)
def test_repair(before, after, expected):
    assert faults(repair={"before_exact": before, "after_exact": after}) == expected


def test_the_repair_limit_is_the_priors():
    repair = {"before_exact": "cents = 0", "after_exact": "abc"}
    assert faults(frozen(limits={"repair_bytes": 3}), repair=repair) == []
    assert faults(frozen(limits={"repair_bytes": 2}), repair=repair) == [("repair.too_large", "repair.after_exact")]


def test_a_repair_is_not_held_against_a_malformed_quote():
    repair = {"before_exact": "a", "after_exact": "b"}
    assert faults(exact_bytes=None, repair=repair) == [("finding.shape", "exact_bytes")]


def test_without_explanations_only_cited_files_are_read_and_each_once():
    reads = []
    prior = frozen(read=lambda file: reads.append(file.path) or FILES[file.path])
    claims = [finding(exact_bytes="exit 0"), finding(path="lib/round.go"), finding(path="./till.py"), finding(path="x")]
    judge(answer(*claims).encode(), prior)
    assert sorted(reads) == ["lib/round.go", "till.py"]


def test_an_unavailable_file_matters_only_if_cited():
    def read(file):
        if file.path != "till.py":
            raise Unavailable(file.path)
        return FILES[file.path]

    assert faults(frozen(read=read), exact_bytes="exit 0") == [("quote.absent", "exact_bytes")]
    for hints in (Hints(frozen(read=read)), None):
        with pytest.raises(Unavailable):
            judge(answer(finding(path="close.cmd")).encode(), frozen(read=read), hints)


def test_an_unknown_version_is_never_guessed_at():
    assert supports(NEWEST_RULES, NEWEST_PROMPT) and supports(1, 1)
    assert not supports(NEWEST_RULES + 1, 1) and not supports(1, NEWEST_PROMPT + 1)
    for call, field in [
        (lambda prior: judge(b"", prior), "rules"),
        (build, "prompt_builder"),
        (check_framing, "prompt_builder"),
    ]:
        with pytest.raises(UsageError, match="Upgrade") as caught:
            call(dataclasses.replace(frozen(), **{field: 99}))
        assert caught.value.code == "prior.unsupported"


def test_the_documented_example_is_admitted():
    page = (ROOT / "docs/reference/answers.md").read_text(encoding="utf-8")
    example = page.split("```json\n")[1].split("```")[0]
    assert judged(example, frozen(wrapping="strict")).outcome == "admitted"
    drafts = [read_draft(part.split("```")[0].encode(), "d.toml") for part in page.split("```toml\n")[1:]]
    assert any(draft.settings.extra_schema for draft in drafts)
