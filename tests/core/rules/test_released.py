"""A released version never changes. If a test here fails, the code is wrong, and not the hash.

Each hash covers all that `verify` compares, over inputs that are made the same way on every Python. Those of version 1
were taken from the first release's own code.
"""

import itertools
import json
import random
from dataclasses import replace
from types import SimpleNamespace as Stub

import pytest

from ledger.core import gaps, rules
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.prior import Site, Uncovered
from tests.core.rules.answers import ABSENT, CONDITIONS, FILES, answer, finding, frozen

EXTRA = {"type": "object", "required": ["cwe"], "properties": {"cwe": {"type": "string", "pattern": r"^\d+$"}}}
VALUES = [
    *(ABSENT, None, True, 0.9, [], {}, "", " \u200b", "...", "High", "nine out of ten", "Read the code."),
    *("高", "已复现"),
    *("NEW", "CHANGES_KNOWN", "C-8", "C-9", "./till.py", "lib\\round.go", "rec\u0327us/cafe\u0301.txt", "/c/till.py"),
    *("cents", "count.exe\r\n", "count.exe\n", "high", "Your reasons, as a sentence.", {"cwe": "79"}, {"cwe": "x"}),
    *([text] for text in ("", "None", "None. I ran no test.", "None at present.", "N/A - plain", "Impact", "特になし")),
    *({"before_exact": old, "after_exact": new} for old in ("cents = 0", "x") for new in ("", "x", "y" * 8193)),
    [{"path": "close.cmd", "exact_bytes": "exit 0", "after_exact": None}],
    {"command": "python t.py", "files": [{"path": "t.py", "text": "import till"}]},
]
PIECES = [
    *(answer(), answer(finding()), answer(finding())[:-9], '{"findings":[],"findings":[]}', "{findings: []}", "[]"),
    *("<think>", "</think>", "<thinking>", "`</think>`", "```json\n", "\n```", "Here it is:", "Done.", '{"a": 1}'),
    *("<|channel|>analysis<|message|>", "<|end|>", "<|channel|>final<|message|>", "[THINK]", "[/THINK]", "\ufeff", "}"),
]


def digest(rows):
    return sha256("\n".join(json.dumps(row) for row in rows).encode())


def answers():
    for field, value in itertools.product([*finding(), "extra", "severity", "related", "reproducer", "x"], VALUES):
        yield answer(finding(**{field: value})).encode()
    draw = random.Random(1).random  # the one method whose sequence Python promises to keep
    for _ in range(600):
        text = "".join(PIECES[int(draw() * len(PIECES))] for _ in range(1 + int(draw() * 4)))
        yield text.encode("utf-16" if draw() < 0.1 else "utf-8")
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


RELEASED = [
    (judgments, 1, "f16e835eccb339b5e80f60c51769a8befd540726cbcf43aea1f5914cffaaacf8"),
    (prompts, 1, "306d484caefa5fd2c080a3ae81087c0e95032e31fa3e43706f0e1fcf240e3e77"),
    (open_points, 1, "4d836394e5ca531ebd9b24ed3648ec32b79ffec45b9caf84f544cc83d820f638"),
    (judgments, 2, "037998fee77651950f46cb53144c6ac5f8b3024cb27f1622cd8b6d70b11618e7"),
    (prompts, 2, "ad9997f57ad373196595e38285283217722612b3a49203e733b3b4decf2109bf"),
    (prompts_with_all_that_is_new, 2, "ba599b4f8a3e3f864ccb2cc1e9507d77c441787b7f73c34598237693fda5048d"),
]


@pytest.mark.parametrize(("behaviour", "version", "expected"), RELEASED)
def test_a_released_version_never_changes(behaviour, version, expected):
    assert digest(behaviour(version)) == expected
