"""What the models refuse, and the small helpers of the format at their edges."""

import dataclasses
from types import SimpleNamespace as Stub

import pytest
from pydantic import TypeAdapter

from ledger.core.errors import LedgerError, UsageError, suggestion
from ledger.core.format import corpus, layout, limits, receipt, records, sealing, sshkeys, sshsig, strictjson
from ledger.core.format.base import Model, PublicKey, Result, added, sha256
from ledger.core.format.corpus import select
from ledger.core.format.prior import CorpusFile, Layout, Manifest, Settings, Source
from ledger.core.format.receipt import Failure, Session
from ledger.core.format.study import QUOTE_LINES, Arms, StudyLog, Success
from ledger.core.format.trial import Probe, VerificationSpec
from ledger.core.protocols.rules.schema import answer_schema
from ledger.core.verify.tree import MemoryTree
from ledger.store.keys.key_lists import read_public_keys
from tests import sigsum
from tests.core.format.examples import PRIOR, START

KEY = sshsig.public_key(bytes(32))
LOG = {"submit_keys": ["0" * 64], "tree_size": 0, "tree_root": "0" * 64}
EXAMPLES = {"positive": "y", "negative": "n"}


def site(lines):
    return {"site": {"path": "a", "exact_bytes": "x\n" * lines}}


@pytest.mark.parametrize(
    ("shape", "sound", "unsound"),
    [
        (VerificationSpec, {"argv": ["t"]}, [{"argv": argv} for argv in ([], [" "], ["t", "\0"])]),
        (VerificationSpec, {"argv": ["t"], "control": ["c"]}, [{"control": ["t"]}]),
        (
            VerificationSpec,
            {"argv": ["t"], "toolchain": [".venv", "$A"]},
            [{"toolchain": [it]} for it in ("~", "../a")],
        ),
        (VerificationSpec, {"argv": ["t"], "report": "a/r"}, [{"report": it} for it in ("~/r", "../r")]),
        (VerificationSpec, {"argv": ["t"], "env": {"A": "b"}}, [{"env": it} for it in ({"A=": "b"}, {"A": "\0"})]),
        (Probe, {"argv": ["{script}"], "script": "s"} | EXAMPLES, [{"script": None}, {"argv": ["p"]}]),
        (CorpusFile, {"path": "a", "sha256": "0" * 64, "size": 0}, [{"path": "a\0"}]),
        (Success, {"trial": "demonstrated"}, [{"trial": None}, {"review": "upheld"}]),
        (Success, site(QUOTE_LINES), [site(QUOTE_LINES + 1)]),
    ],
)
def test_what_a_model_refuses(shape, sound, unsound):
    shape.model_validate(sound)
    for changes in unsound:
        with pytest.raises(ValueError):
            shape.model_validate(sound | changes)


def test_a_study_has_distinct_arms_and_one_log():
    with pytest.raises(ValueError, match="the same name"):
        TypeAdapter(Arms).validate_python([{"name": "a"}] * 2)
    with pytest.raises(ValueError, match="exactly one log"):
        StudyLog(policy=f"log {'1' * 64}\n{sigsum.Tree().policy()}", **LOG)


def test_a_record_lists_only_keys_that_can_be_read():
    with pytest.raises(ValueError, match="cut short"):
        TypeAdapter(PublicKey).validate_python("ssh-rsa AAAAAAAA")


def test_an_added_field_keeps_its_default_and_is_refused_in_an_old_format():
    class Later(Model):
        one: int = added(1)

    assert Later().one == 1
    with pytest.raises(ValueError, match="format 1 cannot hold"):
        Later.model_validate({"one": 2}, context={"format": 1})


@pytest.mark.parametrize("changes", [{"format": "1"}, {"format": 99.0}, {"type": None}])
def test_a_record_with_no_format_or_type_is_malformed_and_not_unknown(changes):
    with pytest.raises(ValueError, match="no type or no format"):
        records.validate(PRIOR.to_json() | changes)


def test_a_type_is_unknown_in_a_format_before_its_own():
    with pytest.raises(records.UnknownRecord):
        records.validate({"type": "Triage", "format": 1})


def test_a_start_names_what_its_trial_tries():
    assert START.model_copy(update={"trial": Stub(subject="a", retest="b", challenge="c")}).names()[1:] == [*"abc"]


def test_a_sealed_start_hides_the_sessions_that_the_agent_named():
    sessions = [Session(role="judgment", id="hush", source="session_file")]
    assert sealing.seal(START.model_copy(update={"sessions": sessions}), "9" * 64)[0].sessions[0].id != "hush"


def test_a_refusal_is_no_failure():
    assert receipt.outcome_of(Failure(code="sandbox.unavailable", message="No.", party="operator")) == "refused"


def test_an_extra_schema_has_only_its_own_references_moved():
    here, moved = {"$ref": "#/a"}, {"$ref": "#/properties/findings/items/properties/extra/a"}
    kept = {"title": "#/a", "not": {"$ref": "other"}, "if": {"$ref": 1}, "properties": True, "const": here}
    extra = kept | {"$id": "x", "anyOf": [here], "items": here}
    embedded = answer_schema(1, extra)["properties"]["findings"]["items"]["properties"]["extra"]
    assert embedded == kept | {"anyOf": [moved], "items": moved}


def test_an_error_can_be_made_again_from_its_arguments():
    assert LedgerError(code="a.b", message="Why.").args == ("a.b", "Why.")


def test_a_suggestion_is_close():
    assert [suggestion(word, ["Review"]) for word in ("reveiw", "zzz")] == [' Did you mean "Review"?', ""]


def test_each_ancestor_is_visited_once():
    parents, asked = {"a": "bc", "b": "d", "c": "d", "d": ""}, []
    assert records.ancestry("a", lambda node: asked.append(node) or parents[node]) == set(parents)
    assert sorted(asked) == sorted(records.parents_first("a", parents.get)) == list(parents)


def test_the_layout_below_priors():
    assert layout.own_folder("priors/a/2026-01/0123456789ab/prior.json") == "priors/a/2026-01/0123456789ab"
    assert not layout.is_record("priors/prior.json") and not layout.is_draft("priors/README.md")


def test_a_source_gives_a_path_from_the_top():
    sources = [Source(origin=None, commit=None, folder=folder, differs=True) for folder in (".", "src")]
    assert [source.path("a") for source in sources] == ["a", "src/a"]


def test_a_result_is_plain_inside_a_mapping():
    shown = dataclasses.make_dataclass("Shown", ["held"], bases=(Result,))({"a": (1,)})
    assert shown.to_json() == {"held": {"a": [1]}}


def test_a_file_may_be_as_large_as_its_limit():
    assert MemoryTree({"a": b"xy"}).read("a", 2) == b"xy"


def test_a_manifest_has_a_line_for_each_file_and_is_cut_between_lines(monkeypatch):
    manifest = Manifest(files=[CorpusFile(path=name, sha256="0" * 64, size=0) for name in "abc"])
    manifest = manifest.model_copy(update={"layout": Layout(corpus="src", cwd="")})
    data = corpus.encode_manifest(manifest)
    assert strictjson.loads(data) == manifest.to_json() and b'\n    {"path": "b"' in data
    monkeypatch.setattr(corpus, "PART_BYTES", len(data))
    assert corpus.split_manifest(data) == [data]
    monkeypatch.setattr(corpus, "PART_BYTES", 1)
    assert corpus.split_manifest(data) == data.splitlines(keepends=True)


@pytest.mark.parametrize(("name", "id"), [("other.json", "a"), (layout.MANIFEST, "b")])
def test_a_manifest_that_the_prior_does_not_bind_is_not_read(name, id):
    prior = Stub(manifest_parts=[], corpus_sha256="a", evidence=[Stub(name=name, sha256=id)])
    assert corpus.read_manifest(prior, "p/prior.json", lambda *_: b"{}") is None


@pytest.mark.parametrize(("whole", "limit", "read"), [(b"xyxy", 4, b"xyxy"), (b"xyxy", 3, None), (b"other", 4, None)])
def test_the_parts_make_up_the_manifest_within_the_limit(monkeypatch, whole, limit, read):
    monkeypatch.setattr(limits, "FILE_BYTES", limit)
    prior = Stub(manifest_parts=["a", "a"], corpus_sha256=sha256(whole))
    assert corpus.read_manifest(prior, "p/prior.json", lambda *_: b"xy") == read


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({}, ["a.py", "b.js", "genesis.json"]),
        ({"include": ["*.py"]}, ["a.py"]),
        ({"exclude": ["*.js*"]}, ["a.py"]),
        ({"corpus": "./src", "support": ["/src/*.js*"]}, ["a.py"]),
    ],
)
def test_which_paths_are_chosen(settings, chosen):
    paths = ["a.py", "b.js", "genesis.json", "l/receipts/keys/0123456789ab/genesis.json", "l/priors/a.py"]
    assert select(paths, Settings(**settings)) == chosen


def test_a_pattern_that_cannot_be_read():
    with pytest.raises(UsageError, match=r"as in \.gitignore"):
        select(["a"], Settings(include=["!"]))


@pytest.mark.parametrize(
    ("text", "reason"),
    [('{} "open', "truncated"), ("[[x", "syntax"), ("[[],[],[],", "truncated"), ("[[[", "too_deep")],
)
def test_why_a_document_does_not_parse(text, reason):
    with pytest.raises(strictjson.JsonError) as caught:
        strictjson.loads(text.encode(), 2)
    assert caught.value.reason == reason


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("PuTTY-User-Key-File-3: ssh-ed25519", "is a private key"),
        ("-----BEGIN PUBLIC KEY-----", "one-line format"),
        (f"# {KEY}", "lists no key"),
        ("7", "line 1 is not"),
        ('[{"key": 7}]', "line 1 is not"),
        ("a\nb\nc", r"line 3 is not an OpenSSH public key\."),
        ("a\nb\nc\nd", "and so on"),
    ],
)
def test_a_file_that_gives_no_key(text, said):
    with pytest.raises(UsageError, match=said):
        read_public_keys(text.encode(), "keys")


@pytest.mark.parametrize("before", ["ssh-admin", 'me namespaces="*"'])
def test_a_principal_is_not_taken_for_a_key(before):
    assert read_public_keys(f"{before} {KEY}".encode(), "keys") == [KEY]


def test_only_a_key_type_begins_a_key():
    with pytest.raises(UsageError, match="is not an OpenSSH public key"):
        read_public_keys(b"me AAAA", "keys")


def hardware_key(application):
    kind = "sk-ssh-ed25519@openssh.com"
    return f"{kind} {sshkeys.encode(b''.join(map(sshkeys.string, (kind.encode(), bytes(32), application)))).decode()}"


def test_a_hardware_keys_application_may_reach_its_limit():
    assert sshkeys.parse(hardware_key(b"a" * 1024)).application == b"a" * 1024


def test_a_signature_of_another_algorithm_than_the_keys():
    key = hardware_key(b"ssh:")
    signature = sshsig.sign_with(b"x", key, lambda _: sshkeys.to_wire(KEY, bytes(64)))
    with pytest.raises(sshkeys.SignatureError, match="its algorithm is not"):
        sshsig.verify(b"x", signature, key)


def test_an_unknown_type_of_key_is_named_in_plain_characters():
    with pytest.raises(sshkeys.UnsupportedKey, match=r"^the key is of type a\?\?$"):
        sshkeys.parse("a\x1b\xe9 AAAA")
