"""Answers as they really arrive, and the published Run 004."""

import json
from dataclasses import replace

import pytest

from ledger.core.format.base import sha256
from ledger.core.protocols.prompt import check_framing
from ledger.drafts.draft import read_draft, read_source_manifest
from tests.core.protocols.rules.answers import frozen, judged
from tests.project import ROOT

SHARED = ROOT.parent / "shared"
CASES = SHARED / "answers" / "cases.jsonl"
TOPICS = {"truncation": "truncated", "each line": "lines 2, 5, 8"}

pytestmark = pytest.mark.skipif(not CASES.exists(), reason="shared material is absent")


def cases():
    for name, versions in (("cases.jsonl", (1, 2)), ("cases-2.jsonl", (2,))):
        for line in CASES.with_name(name).read_bytes().splitlines() if CASES.exists() else [b'{"name": "absent"}']:
            case = json.loads(line)
            yield from (pytest.param(case, version, id=f"{case['name']}-{version}") for version in versions)


@pytest.fixture(scope="module")
def stock():
    corpus = CASES.parent / "corpus"
    files = {path.relative_to(corpus).as_posix(): path.read_bytes() for path in corpus.rglob("*") if path.is_file()}
    return frozen(files, read_draft((CASES.parent / "stock.toml").read_bytes(), "stock.toml").conditions)


@pytest.mark.parametrize(("case", "version"), list(cases()))
def test_case(case, version, stock):
    judgment = judged(case["answer"].encode(case.get("encoding", "utf-8")), replace(stock, rules=version))
    assert judgment.outcome == case["outcome"]
    assert [violation.code for violation in judgment.violations] == case["codes"]
    if "line" in case:
        assert judgment.findings[0].line == case["line"]
    if "admitted" in case:
        assert [finding.admitted for finding in judgment.findings] == case["admitted"]
    if topic := case.get("message_names"):
        assert TOPICS.get(topic, topic) in judgment.violations[0].message


def test_run_004_is_structurally_sound():
    folder = SHARED / "run-004"
    draft = read_draft((folder / "PRIOR_KNOWLEDGE_RUN_004.json").read_bytes(), "prior.json")
    manifest, raw = (folder / "manifest.json").read_bytes(), (folder / "response.json").read_bytes()
    assert draft.manifest_sha256 == sha256(manifest)
    assert [file.path for file in read_source_manifest(manifest, "manifest.json").files] == ["forms.mjs", "release.mjs"]
    stand_in = "// A stand-in that holds the quote once.\n" + json.loads(raw)["findings"][0]["exact_bytes"]
    prior = frozen({"forms.mjs": stand_in.encode()}, draft.conditions)
    check_framing(prior)
    judgment = judged(raw, prior)
    assert (judgment.outcome, judgment.unwrapped, judgment.findings[0].line) == ("admitted", [], 2)
