"""The Python verifier gives each conformance vector its expected result."""

import gzip
import json
import re

import pytest

from ledger.core.format import strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition, CorpusFile, Frozen, Manifest, Settings
from ledger.core.protocols.rules import judge
from ledger.core.verify.audit import Policy
from ledger.core.verify.bundles import archive, checks
from tests import vectors
from tests.vectors import answers, generate

BUNDLES = vectors.read_bundles()
PRIOR, ANSWERS = vectors.read_answers()


def check(vector):
    found = checks.summarise(checks.examine(vector["zip"], Policy()))
    codes = {problem.code for problem in found.problems}
    assert found.result == vector["result"], (vector["name"], found.problems)
    assert vector["code"] in codes or not (codes or vector["code"]), (vector["name"], found.problems)
    assert found.bundle is None or found.result != "failed"
    assert not vector.get("evidence") or found.bundle.evidence == vector["evidence"]


@pytest.fixture(scope="module")
def newest():
    return vectors.read_bundles(name="bundles-2")


@pytest.mark.parametrize("vector", BUNDLES, ids=lambda vector: vector["name"])
def test_a_bundle(vector):
    check(vector)


def test_bundles_with_each_evidence_word_and_their_faults(newest):
    named = {it["name"] for it in newest if it.get("evidence")}
    chosen = [it for it in newest if it["name"] in named or it.get("base") in named]
    assert {it.get("evidence") for it in chosen} >= {"claimed", "reproduced", "withstood", "disputed"}
    for vector in chosen:
        check(vector)


@pytest.mark.parametrize("zero", [-0.0, False])
def test_an_index_cannot_spell_a_scanners_result_otherwise(newest, zero):
    members = archive.read(next(it["zip"] for it in newest if it["name"] == "scanner"))
    index = strictjson.loads(members[archive.INDEX])
    assert index["result"]["claim"]["region"][0] == 0
    index["result"]["claim"]["region"][0] = zero
    found = checks.summarise(checks.examine_members(members | {archive.INDEX: strictjson.dumps(index)}, Policy()))
    assert [it.code for it in found.problems] == ["bundle.mismatch"]


@pytest.mark.slow
def test_every_bundle_of_version_2(newest):
    for vector in newest:
        check(vector)


@pytest.mark.parametrize("vector", ANSWERS, ids=lambda vector: vector["name"])
def test_an_answer(vector):
    files = {path: text.encode() for path, text in PRIOR["files"].items()}
    manifest = Manifest(files=[CorpusFile(path=path, sha256=sha256(it), size=len(it)) for path, it in files.items()])
    conditions = [Condition(**fields) for fields in PRIOR["known_conditions"]]
    for version in vector["rules"] + [3] * (2 in vector["rules"]):
        frozen = Frozen(conditions, Settings(**vector["settings"]), manifest, lambda file: files[file.path], version)
        found = judge.judge(vector["raw"], frozen)
        codes = [violation.code for violation in found.violations]
        assert (found.outcome, codes, found.unwrapped) == (vector["outcome"], vector["codes"], vector["unwrapped"])


def test_there_are_a_hundred_faults_and_every_name_is_its_own():
    assert sum(vector["code"] is not None for vector in BUNDLES) >= 100
    for listed in (BUNDLES, ANSWERS):
        assert len({vector["name"] for vector in listed}) == len(listed)


@pytest.mark.parametrize("name", ["bundles", "bundles-2"])
def test_the_files_hold_no_private_key_and_no_folder_of_a_machine(name):
    text = gzip.decompress((vectors.FOLDER / f"{name}.jsonl.gz").read_bytes()).decode()
    members = json.dumps([json.loads(line).get("members") for line in text.splitlines()])
    assert not re.search("PRIVATE KEY|/tmp/tmp|/home/|/root/|/opt/(?!tf/uploads)", members)  # the relay's own


def test_the_answers_are_those_of_the_generator():
    assert (vectors.FOLDER / "answers.jsonl").read_bytes() == answers.generate()


@pytest.mark.slow
def test_the_generator_makes_the_same_vectors_with_new_keys(tmp_path, newest):
    fresh = vectors.read_bundles(generate.bundles(tmp_path))
    assert [(it["name"], it["code"]) for it in fresh] == [(it["name"], it["code"]) for it in newest]
    for vector in fresh:
        check(vector)
