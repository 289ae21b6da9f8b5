"""Drafts and source manifests: either a clear refusal, or something that can be frozen and used."""

import json
import tomllib
from pathlib import PurePosixPath

from ledger import agents
from ledger.core.errors import UsageError
from ledger.core.format import sshsig
from ledger.core.protocols import lineage, prompt
from ledger.core.protocols.rules import judge, schema
from ledger.drafts.draft import read_draft, read_source_manifest
from ledger.scan import freeze
from tests.core.protocols.rules.answers import answer, finding, frozen
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import refusal, survives_a_record
from tests.fuzz.targets.answers import EXTRA
from tests.project import DRAFT
from tests.scan import gate

FULL = f"""\
corpus = "src"
include = ["*.py"]
exclude = ["vendor/"]
instructions = '''Read the till.'''
withheld_words = ["flaw"]
presentation = "workspace"
wrapping = "strict"
reviewers = ["{sshsig.public_key(bytes(range(32)))} a comment"]
limits = {{ timeout = 1.5e2, findings = 1_0, answer_bytes = 0xffff }}
extra_schema = {{ type = "object", required = ["cwe"] }}

[agent]
kind = "claude"
allowed_tools = ["Read"]
max_turns = 3

[[known_conditions]]
id = "C-7"
name = "empty sum"
description = "A sum over nothing is zero."
superseded_by = "C-8"
sites = [{{ path = "till.py", exact_bytes = "cents = 0" }}]

[[known_conditions]]
id = "C-8"
name = "lost status"
description = "An exit status is thrown away."
extra = {{ since = "2020-01-01", weight = 2.0 }}
"""
_EXTRAS = [{"cwe": "CWE-1", "score": 1e308, "tags": [1, 1.0, True, [], {}]}, "text", 10**400, 0.1, [[1], [True]], None]
ANSWER = answer(*(finding(extra=extra) for extra in _EXTRAS)).encode()


def check_draft(filename, data):
    try:
        draft = read_draft(data, filename)
    except UsageError as error:
        return refusal(error, "draft")
    survives_a_record(draft.settings, *draft.conditions)
    prior = frozen(conditions=draft.conditions, **draft.settings.to_json())
    assert len(prior.condition_ids) == len(draft.conditions)
    assert all(item.superseded_by in {None, *prior.condition_ids} - {item.id} for item in draft.conditions)
    assert prompt.build(prior).decode()
    json.dumps(schema.answer_schema(2, draft.settings.extra_schema), allow_nan=False)
    survives_a_record(*judge.judge(ANSWER, prior).violations)
    lineage.check_lineage(draft.conditions, {"0" * 64: draft.conditions}, [])  # it may succeed itself
    try:
        prompt.check_framing(prior)
        freeze.check_sites(prior, [])
        if draft.settings.agent:
            agents.check_spec(draft.settings.agent, draft.settings.presentation)
    except UsageError as error:
        return refusal(error, "prompt", "draft", "agent")
    return "read"


def draft_seeds():
    for text in (DRAFT, FULL, gate.draft(probe=gate.PROBE)):
        yield from ((0, text), (1, json.dumps(tomllib.loads(text))))
    yield from ((0, DRAFT.replace("\n", "\r\n").encode("utf-16")), (2, "corpus: src"), (0, "corpus = 2020-01-01"))
    keywords = {"if": {"minimum": 1}, "then": {"const": 2}, "not": {"contains": {"maxLength": 3}, "minContains": 2}}
    keywords |= {"dependentRequired": {"cwe": ["score"]}, "oneOf": [True, {"prefixItems": [False]}]}
    yield from ((1, json.dumps({"extra_schema": schema})) for schema in (EXTRA, keywords))
    known = [{"id": "K1", "name": "gap", "description": "A row is lost.", "seen": [1]}]
    given = {"corpus_manifest_sha256": "aB" * 32}
    yield 1, json.dumps({"schema": "prior_knowledge/v2", "known_conditions": known, "what_the_agent_is_given": given})


def check_manifest(filename, data):
    try:
        source = read_source_manifest(data, filename)
    except UsageError as error:
        return refusal(error, "manifest")
    survives_a_record(source.verification, *source.files)
    paths = [PurePosixPath(file.path) for file in source.files]
    assert 0 < len(set(paths)) == len(paths)
    assert not any(path.is_absolute() or {"..", ".git"} & set(path.parts) for path in paths)
    return "read"


def manifest_seeds():
    files = [{"path": path, "sha256": "ab" * 32, "size_bytes": 3} for path in ("a.py", "lib/b.py")]
    fields = {"schema": "judgment_corpus/v1", "corpus_id": "till", "files": files}
    yield 1, json.dumps(fields)
    yield 1, json.dumps(fields | {"verification": {"argv": ["sh", "check.sh"], "timeout_ms": 500}})
    yield 0, 'schema = "judgment_corpus/v1"\nfiles = []\n'


NAMES, REACHES = ["file.toml", "file.json", "file.yaml"], {"read", "refused"}
TARGETS = {
    "drafts": Target(check_draft, draft_seeds, NAMES, REACHES, ["drafts/d*.py", "core/protocols/rules/extra.py"]),
    "manifests": Target(check_manifest, manifest_seeds, NAMES, REACHES, ["drafts/draft.py", "core/format/prior.py"]),
}
