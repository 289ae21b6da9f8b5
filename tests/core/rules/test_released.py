"""The released versions of the rules, the prompts and the gaps never change. See `tests/core/pins.py`.

The hashes of `judgments`, `prompts` and `open_points` for version 1 were taken from the first release's own code.
"""

import itertools
import random
from dataclasses import replace
from types import SimpleNamespace as Stub

import pytest

from ledger.core import gaps, rules
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Site, Uncovered
from ledger.core.rules.v1 import extra, text
from ledger.core.rules.v2 import correction, words
from ledger.core.rules.versions import word_lists
from tests.core.pins import digest, picker, spoiled
from tests.core.rules.answers import ABSENT, CONDITIONS, FILES, answer, finding, frozen

EXTRA = {"type": "object", "required": ["cwe"], "properties": {"cwe": {"type": "string", "pattern": r"^\d+$"}}}
VALUES = [
    *(ABSENT, None, True, 0.9, [], {}, "", " \u200b", "...", "High", "nine out of ten", "Read the code."),
    *("高", "已复现"),
    *("NEW", "CHANGES_KNOWN", "C-8", "C-9", "./till.py", "lib\\round.go", "rec\u0327us/cafe\u0301.txt", "/c/till.py"),
    *("cents", "count.exe\r\n", "count.exe\n", "high", "Your reasons, as a sentence.", {"cwe": "79"}, {"cwe": "x"}),
    *([word] for word in ("", "None", "None. I ran no test.", "None at present.", "N/A - plain", "Impact", "特になし")),
    *({"before_exact": old, "after_exact": new} for old in ("cents = 0", "x") for new in ("", "x", "y" * 8193)),
    [{"path": "close.cmd", "exact_bytes": "exit 0", "after_exact": None}],
    {"command": "python t.py", "files": [{"path": "t.py", "text": "import till"}]},
]
PIECES = [
    *(answer(), answer(finding()), answer(finding())[:-9], '{"findings":[],"findings":[]}', "{findings: []}", "[]"),
    *("<think>", "</think>", "<thinking>", "`</think>`", "```json\n", "\n```", "Here it is:", "Done.", '{"a": 1}'),
    *("<|channel|>analysis<|message|>", "<|end|>", "<|channel|>final<|message|>", "[THINK]", "[/THINK]", "\ufeff", "}"),
]


def answers():
    for field, value in itertools.product([*finding(), "extra", "severity", "related", "reproducer", "x"], VALUES):
        yield answer(finding(**{field: value})).encode()
    draw = random.Random(1).random  # the one method whose sequence Python promises to keep
    for _ in range(600):
        raw = "".join(PIECES[int(draw() * len(PIECES))] for _ in range(1 + int(draw() * 4)))
        yield raw.encode("utf-16" if draw() < 0.1 else "utf-8")
    yield from (b"", b"\xff", b"[" * 65, answer(schema="v2", more=1).encode(), answer(*[finding()] * 3).encode())


def judgments(version):
    for settings in ({}, {"wrapping": "strict", "extra_schema": EXTRA, "limits": {"findings": 2}}):
        prior = replace(frozen(**settings), rules=version)
        for raw in answers():
            found = rules.judge(raw, prior, explain=False)
            yield found.outcome, found.unwrapped, [(it.code, it.finding, it.field) for it in found.violations]
            yield [(it.id, it.admitted, it.path, it.line, it.claim) for it in found.findings]
            yield gaps.of_answer(found.outcome, found.findings, prior)


def prompts(version):
    many = {f"folder{number % 300}/{'n' * 60}{number}": b"" for number in range(1100)}
    corpora = ((FILES, "inline"), (FILES, "workspace"), (many, "workspace"))
    settings = (
        {},
        {"instructions": " Look at totals.\n", "wrapping": "strict", "extra_schema": EXTRA},
        {"instructions": "Find the Bugs."},
        {"withheld_words": ["maintainer"]},
    )
    for (files, presentation), conditions, more in itertools.product(corpora, ([], CONDITIONS), settings):
        prior = replace(frozen(files, conditions, presentation=presentation, **more), prompt_builder=version)
        yield sha256(rules.build_prompt(prior))
        try:
            rules.check_framing(prior)
        except UsageError as error:
            yield error.code


def open_points(version):
    repaired = finding(repair={"before_exact": "cents = 0", "after_exact": ""})
    findings = rules.judge(answer(finding(), repaired, finding(path="x")).encode(), frozen()).findings
    outcomes = ("admitted", "no_findings", "rejected", "failed", "refused", "abandoned")
    for outcome, *flags in itertools.product(outcomes, *[(False, True)] * 7):
        failed, workspace, uncovered, superseded, unchecked, traced, sessions = flags
        left_out = [Uncovered(path="a.png", reason="binary")] * uncovered
        content = frozen(not_covered=left_out, presentation="workspace" if workspace else "inline")
        prior = Stub(format=version, source_manifest=Stub(checked=not unchecked))
        start = Stub(format=version, agent=None, superseded_by=["0" * 64] * superseded)
        found = Stub(outcome=outcome, findings=findings, failure=failed or None, decoded=Stub(traced=traced))
        yield gaps.of_run(prior, content, start, found, sessions=sessions)
    yield gaps.OF_FAILED_TRIAL


def prompts_with_all_that_is_new(version):
    sites = [Site(path="till.py", exact_bytes=str(number)) for number in range(12)]
    decided = [CONDITIONS[1].model_copy(update={"status": "fixed", "because": "It is gone.", "sites": sites})]
    many = {f"folder{number % 3}/{'n' * 60}{number}": b"" for number in range(1100)}
    for files, presentation in ((FILES, "inline"), (FILES, "workspace"), (many, "workspace")):
        prior = frozen(files, decided, presentation=presentation, extra_schema=EXTRA, extra_required=True)
        manifest = prior.manifest.model_copy(update={"diff": "-a\n+b\n", "crlf": [*files][1:2]})
        yield sha256(rules.build_prompt(replace(prior, manifest=manifest, prompt_builder=version)))


def lists_of_words(version):
    yield word_lists()[f"words-{version}.json"]


def judged(raw, prior):
    found = rules.judge(raw.encode(), prior, explain=False)
    places = [(it.path, it.line, [place.to_json() for place in it.related]) for it in found.findings]
    return found.outcome, found.unwrapped, [(it.code, it.finding, it.field) for it in found.violations], places


def judgments_with_all_that_is_new(version):
    prior, pick = replace(frozen(), rules=version), picker(2)
    copy = "/tmp/ledger-20270102-030405-0123456789-89abcdef/corpus/"
    new = {"severity": "low", "rule": "R", "level": "note", "region": [0, 1], "unplaced": None}
    new["related"] = [{"path": f"{copy}till.py", "exact_bytes": "return cents", "after_exact": ""}]
    new["reproducer"] = {"command": ["sh", "t"], "files": [{"path": path, "text": ""} for path in ("./t", "d/e")]}
    claims = [
        finding(**it) for it in spoiled(new, None, 1, "", "...", "cents = 0", "return cents", "d", "a/.Git", "\0")
    ]
    phrases = ["None", "None.", "**N/A** -", "Nothing:", "not", "callers", "this time", "goes here", "<", "...", "なし"]
    phrases += [
        *words.IDIOMS[::6],
        *words.TEMPLATE[::3],
        *words.TURN_PHRASES[::4],
        "checked",
        "read",
        "but",
        "呼び出し",
    ]
    for _ in range(300):
        said = " ".join(pick(phrases[: pick([6, len(phrases)])]) for _ in range(pick([1, 2, 3, 6])))
        claims.append(finding(condition=said, confidence_basis=said, not_established=[said]))
    yield judged(answer(*claims), prior)
    for opens, closes in words.THINKING.items():
        yield [judged(f"{it}{answer(finding())}{closes} {answer()}", prior) for it in (opens, f"`{opens}`", "")]
    for raw in ("analysisSo {}assistantfinal", "<|channel|>commentary {}<|channel|>final <|constrain|>json<|message|>"):
        yield [judged(raw.replace("{}", answer(finding())) * times + answer(), prior) for times in (1, 2)]


def corrections(version):
    prior = replace(frozen(withheld_words=["presented"]), rules=version)
    for raw in (b"\xff", answer(finding(path="x"), *[{}] * 11).encode(), b"x" * (128 * 1024 + 1)):
        told = [it.model_copy(update={"message": it.code}) for it in rules.judge(raw, prior).violations]
        told.insert(0, told[0].model_copy(update={"message": "Not presented."}))
        yield sha256(correction.build(b"The prompt.\n", raw, told, prior.settings))


def open_points_with_all_that_is_new(version):
    edit = [{"path": "close.cmd", "exact_bytes": "exit 0", "after_exact": after} for after in ("", None)]
    repair = {"before_exact": "cents = 0", "after_exact": ""}
    claims = [{"related": edit[:1]}, {"related": edit[1:]}, {"related": edit[:1], "repair": repair}]
    claims += [{"severity": "low"}, {"reproducer": {"command": "true"}}, {"severity": "low", "path": "x"}]
    findings = rules.judge(answer(*(finding(**it) for it in claims)).encode(), replace(frozen(), rules=2)).findings
    yield gaps.of_answer("rejected", findings, frozen())
    # Any one of the first four brings in version 2.
    for *newer, directed, corrects, own in itertools.product(*[(1, version)] * 4, *[(False, True)] * 3):
        content = replace(frozen(framing="directed" if directed else "blind"), rules=newer[0])
        prior = Stub(format=newer[1], source_manifest=None)
        start = Stub(format=newer[2], agent=Stub(decoder=newer[3]), superseded_by=[], corrects=corrects or None)
        decoded = Stub(traced=False, gaps=["whole_prompt", "tool_use", "a"] * own)
        found = Stub(outcome="rejected", findings=findings, failure=None, decoded=decoded)
        yield gaps.of_run(prior, content, start, found, sessions=True)


def extra_schemas(_):
    """Libraries apply these, so this shows whether the installed versions still decide as the first did."""
    schemas = [{"type": it} for it in ("integer", "number", "boolean")] + [{"format": "email"}, {"const": 1}]
    schemas += [{"multipleOf": it} for it in (0.1, 0.01, 3)] + [{"enum": [0, [1], {"a": True}]}, {"uniqueItems": True}]
    schemas += [{"maxLength": 1}, {"exclusiveMaximum": 2**53}, {"contains": {"const": True}, "minContains": 2}]
    schemas += [{"pattern": it} for it in (r"^\w$", r"^.$", r"a$", r"\ba", r"[[:alpha:]]", r"[a-z&&[^a]]", "a{,1}")]
    schemas += [{"minLength": 1.0}, {"required": ["a", "a"]}, {"type": "text"}]
    values = [0, 1, 1.0, True, 0.3, 0.07, 1e308, 10**400, 2**53, "a", "a\n", "\r", "\xe9a", "e\u0301", "\U0001f600"]
    values += [[1], [True], [1, True], [1, 1.0], [[0], [False]], [True, True], {"a": 1}, {"a": True}]
    for schema in schemas:
        yield [extra.fault(schema, value) is None for value in values]


def characters(_):
    """Python has the tables of Unicode 3.2 beside its current ones, and this shows that no others are used."""
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x30000), *range(0xE0000, 0xE0200)]))
    yield text.fold(every), text.fold(every, digits=True), text.decomposed(every), [*filter(text.is_blank, every)]


RELEASED = [
    (judgments, 1, "f16e835eccb339b5e80f60c51769a8befd540726cbcf43aea1f5914cffaaacf8"),
    (prompts, 1, "306d484caefa5fd2c080a3ae81087c0e95032e31fa3e43706f0e1fcf240e3e77"),
    (open_points, 1, "4d836394e5ca531ebd9b24ed3648ec32b79ffec45b9caf84f544cc83d820f638"),
    (judgments, 2, "037998fee77651950f46cb53144c6ac5f8b3024cb27f1622cd8b6d70b11618e7"),
    (prompts, 2, "ad9997f57ad373196595e38285283217722612b3a49203e733b3b4decf2109bf"),
    (prompts_with_all_that_is_new, 2, "ba599b4f8a3e3f864ccb2cc1e9507d77c441787b7f73c34598237693fda5048d"),
    (lists_of_words, 1, "35120d66e88560dc57facda599f496c757e4818cda3ff3b4ab1073309bd0c9bb"),
    (lists_of_words, 2, "38c1227bb49c1438785e067d83c363a494959386d65b988a65660c95c56d4020"),
    (judgments_with_all_that_is_new, 2, "2e7196f9f14f2fbaf80e18c2ce2180fe08dd423cae8ad5fd23a517804d81ee88"),
    (corrections, 2, "46170e788219f7d1cbb74c82b5c037beaa006a6c878c59faec23866f51358a0d"),
    (open_points_with_all_that_is_new, 2, "4081b1767d63db810bcc4f9a948c3f521d5cc6914b510523060860c056285329"),
    (extra_schemas, 1, "379993570a37258a9703809c0075415a7f2acf0d2202c4f6771dff4f5d0b9ca2"),
    pytest.param(
        characters, 1, "692a723b1f6ad7b813901fbc3b94a21be8e37613ab0b2b1da070f68bfaa1df15", marks=pytest.mark.slow
    ),
]


@pytest.mark.parametrize(("behaviour", "version", "expected"), RELEASED)
def test_a_released_version_never_changes(behaviour, version, expected):
    assert digest(behaviour(version)) == expected
