import json
import tomllib

import pytest

from ledger.core.errors import UsageError
from ledger.core.format import limits, sshsig
from ledger.core.format.prior import Settings
from ledger.drafts.draft import read_draft, read_source_manifest

CONDITION = '[[known_conditions]]\nid = "K1"\nname = "静かな 👩‍🎨"\ndescription = """\nOne line.\nДругая."""\n'
TOML = f'corpus = "src"\n[limits]\ntimeout = 30\n{CONDITION}'
JSON = json.dumps(tomllib.loads(TOML), indent=2, ensure_ascii=False)
KEY = sshsig.public_key(bytes(range(32)))


def refusal(data, filename="d.toml", read=read_draft):
    with pytest.raises(UsageError) as caught:
        read(data.encode() if isinstance(data, str) else data, filename)
    assert caught.value.message.startswith(filename)
    return caught.value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "filename"), [(TOML, "d.toml"), (JSON, "d.JSON"), (JSON, "d")], ids=["toml", "json", "bare"]
)
def test_a_draft_reads_the_same_however_it_was_saved(text, filename, newline, encoding):
    draft = read_draft(text.replace("\n", newline).encode(encoding), filename)
    assert [(item.id, item.name, item.description) for item in draft.conditions] == [
        ("K1", "静かな 👩‍🎨", "One line.\nДругая.")
    ]
    assert draft.settings == Settings.model_validate({"corpus": "src", "limits": {"timeout": 30.0}})
    assert (draft.extra, draft.manifest_sha256) == ({}, None)


@pytest.mark.parametrize("text", [b"# Nothing is known yet.", b"{}", b'{"$schema": "draft.schema.json"}'])
def test_no_known_conditions(text):
    draft = read_draft(text, "d")
    assert (draft.conditions, draft.settings) == ([], Settings())


@pytest.mark.parametrize(
    ("text", "code", "named"),
    [
        ('corpsu = "src"', "unknown_key", 'corpsu is not a known key. Did you mean "corpus"?'),
        ('Corpus = "src"', "unknown_key", 'mean "corpus"'),
        ("[limits]\ntimout = 3", "unknown_key", 'limits.timout is not a known key. Did you mean "timeout"?'),
        ('[agent]\nmodle = "m"', "unknown_key", 'mean "model"'),
        (CONDITION.replace("description", "descripton"), "unknown_key", "known_conditions[1].descripton is not"),
        (CONDITION + 'sites = [{path = "a", exact_byte = "b"}]', "unknown_key", 'mean "exact_bytes"'),
        (CONDITION + 'probe = {agrv = ["a"]}', "unknown_key", 'mean "argv"'),
        (CONDITION + 'corpus = "src"', "unknown_key", "above the first [table]"),
        ("timeout = 3", "unknown_key", "belongs in [limits]"),
        (CONDITION + "zzz = 1", "unknown_key", "The keys here are id, name"),
        (CONDITION.replace("[[", "[").replace("]]", "]"), "invalid", "[[known_conditions]]"),
        (CONDITION.replace('"K1"', "1"), "invalid", "id is a number, and must be text in quotes"),
        (CONDITION.replace('"K1"', '"K1 "'), "invalid", "no space at either end"),
        (CONDITION.replace('"K1"', '" "'), "invalid", "id is blank"),
        (CONDITION.replace('id = "K1"', ""), "invalid", "id is missing"),
        (CONDITION + 'sites = [{path = "../a", exact_bytes = "b"}]', "invalid", "inside the corpus"),
        ('include = "*.py"', "invalid", "a list"),
        ('presentation = "Inline"', "invalid", "'inline', 'workspace' or 'auto'"),
        ("[limits]\nfindings = 1001", "invalid", "1000"),
        ("[limits]\ntimeout = nan", "invalid", "limits.timeout is nan"),
        (CONDITION + "extra = {seen = [2026-01-02]}", "invalid", "extra.seen[1] is a date or time"),
        (CONDITION + "extra = {at = 07:30:00}", "invalid", '"07:30:00"'),
        (CONDITION + "extra = {n = -inf}", "invalid", "finite"),
        (CONDITION + "extra = {n = 0x" + "f" * 5000 + "}", "invalid", "too large"),
        (CONDITION + "extra." + "a." * 70 + "a = 1", "invalid", "64 levels"),
        ('schema = "judgment_response/v1"', "invalid", "not a draft"),
        (CONDITION * 2, "duplicate_id", '2 known conditions have the id "K1"'),
        (CONDITION + 'superseded_by = "K2"', "superseded_by", "not in the draft"),
        (CONDITION + 'superseded_by = "K1"', "superseded_by", "back to itself"),
        ("corpus = src", "syntax", "line 1"),
        ("corpus = “src”", "syntax", "curly quotes"),
        ('corpus =\u00a0"src"', "syntax", "U+00A0"),
        ('corpus = "C:\\Users\\me"', "syntax", "forward slashes"),
        ("[known_conditions]\n[known_conditions]\n", "syntax", "double brackets"),
        (f"```toml\n{TOML}```", "syntax", "Markdown fence"),
        ("a = " + "[" * 5000, "syntax", "nested"),
        ('{"corpus": "a", "corpus": "b"}', "syntax", "duplicate key"),
        ('{\n// note\n"corpus": "a"}', "syntax", "no comments"),
        (b'\ncorpus = "caf\xe9"', "encoding", "line 2, is not UTF-8"),
        (b"\xef\xbb\xbf \r\n", "empty", "empty"),
        ('reviewers = ["ssh-dss AAAAB3NzaC1kc3M= me"]', "reviewer", "reviewers[1] is of type ssh-dss"),
        ('reviewers = ["ssh-rsa AAAAB3NzaC1yc2E me"]', "reviewer", "reviewers[1] is cut short"),
        ('reviewers = ["keys/me.pub"]', "reviewer", ".pub file"),
        (f'reviewers = ["{KEY} {KEY}"]', "reviewer", "not one"),
        (f'reviewers = ["{KEY[:-4]}"]', "reviewer", "cut short"),
        ("reviewers = [1]", "invalid", "reviewers[1] is a number"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_a_bad_draft_is_explained(text, code, named):
    error = refusal(text)
    assert error.code == f"draft.{code}"
    assert named in error.message


def test_files_that_are_not_drafts():
    assert "YAML" in refusal("corpus: src", "d.yaml").message
    assert refusal("[]", "d.json").code == "draft.invalid"
    assert refusal(b"#" * (limits.DRAFT_BYTES + 1)).code == "draft.too_large"


def test_every_fault_is_listed_up_to_ten():
    assert refusal("".join(f"k{number} = 1\n" for number in range(13))).message.splitlines()[10:] == ["And 3 more."]


def chain(*successors):
    conditions = [
        {"id": f"K{at}", "name": "n", "description": "d", "superseded_by": to} for at, to in enumerate(successors)
    ]
    return json.dumps({"known_conditions": conditions}).encode()


def test_successions_may_meet_but_not_circle():
    assert len(read_draft(chain("K1", "K3", "K1", None), "d").conditions) == 4
    assert refusal(chain("K1", "K2", "K1")).code == "draft.superseded_by"


def test_reviewers_are_spelled_as_records_spell_keys():
    text = json.dumps({"reviewers": [f" {KEY} me@laptop\n", f'me@example.org namespaces="git" {KEY}', KEY]})
    assert read_draft(text.encode(), "d").settings.reviewers == [KEY]


def test_a_private_key_is_not_repeated_in_the_message():
    error = refusal(json.dumps({"reviewers": ["-----BEGIN OPENSSH " + "PRIVATE KEY-----\nhush"]}))
    assert "private key" in error.message and "hush" not in error.message


@pytest.mark.parametrize("version", ["prior_knowledge/v1", "prior_knowledge/v2"])
def test_prior_knowledge_keeps_its_extra_keys_and_sets_nothing(version):
    rest = {"schema": version, "corpus": "Prose.", "what_the_agent_is_given": {"corpus_manifest_sha256": "AB" * 32}}
    condition = {"id": "K1", "name": "n", "description": "d", "why_listed": ["twice"], "sites": 3}
    draft = read_draft(json.dumps({**rest, "known_conditions": [condition]}).encode(), "p.json")
    assert (draft.extra, draft.settings, draft.manifest_sha256) == (rest, Settings(), "ab" * 32)
    assert draft.conditions[0].extra == {"why_listed": ["twice"], "sites": 3}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "known_conditions is missing"),
        ({"known_conditions": ["K1"]}, "must be a table"),
        ({"known_conditions": [], "what_the_agent_is_given": {"corpus_manifest_sha256": "PENDING"}}, "PENDING"),
    ],
)
def test_bad_prior_knowledge(fields, named):
    assert named in refusal(json.dumps({"schema": "prior_knowledge/v1", **fields})).message


FILE = {"path": "a/b.js", "sha256": "c" * 64, "size_bytes": 7}
MANIFEST = {"schema": "judgment_corpus/v1", "corpus_id": "x", "files": [FILE]}


def test_a_source_manifest():
    assert read_source_manifest(json.dumps(MANIFEST).encode(), "m.json").verification is None
    fields = {**MANIFEST, "verification": {"argv": ["node", "a/b.js"], "timeout_ms": 1500}}
    source = read_source_manifest(json.dumps(fields).encode("utf-16"), "m.json")
    assert [(file.path, file.sha256, file.size) for file in source.files] == [("a/b.js", "c" * 64, 7)]
    assert (source.verification.argv, source.verification.timeout) == (["node", "a/b.js"], 1.5)


@pytest.mark.parametrize(
    ("changes", "code", "named"),
    [
        ({"schema": "prior_knowledge/v1"}, "invalid", "judgment_corpus/v1"),
        ({"files": []}, "invalid", "files"),
        ({"files": [FILE, FILE]}, "invalid", "more than once"),
        ({"files": [{**FILE, "path": "../b.js"}]}, "invalid", "inside the corpus"),
        ({"files": [{**FILE, "sha256": "c"}]}, "invalid", "files[1].sha256"),
        ({"verification": {"argv": [""]}}, "invalid", "argv"),
        ({"verificaton": {}}, "unknown_key", 'mean "verification"'),
    ],
)
def test_a_bad_source_manifest(changes, code, named):
    error = refusal(json.dumps({**MANIFEST, **changes}), "m.json", read_source_manifest)
    assert error.code == f"manifest.{code}"
    assert named in error.message
