import base64
import json

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from ledger.core.format.base import sha256
from tests.render.exports import ledgers
from tests.render.exports.ledgers import export, lines


def statements(text):
    return [json.loads(base64.b64decode(envelope["payload"])) for envelope in lines(text)]


def test_securesystemslib_verifies_every_envelope(made):
    dsse = pytest.importorskip("securesystemslib.dsse", reason="needs securesystemslib")
    from securesystemslib.exceptions import VerificationError
    from securesystemslib.signer import SSlibKey

    pem = made.project.cli("key", "show", "--pem", "--key", made.key).out
    envelopes = lines(export(made.project, "in-toto", "--key", made.key))
    [signer] = made.project.verify()["signers"]
    key = SSlibKey.from_crypto(load_pem_public_key(pem.encode()), signer["fingerprint"])
    assert len(envelopes) == len(made.runs) + 1  # the trial's too
    for fields in envelopes:
        envelope = dsse.Envelope.from_dict(fields)
        assert envelope.payload_type == "application/vnd.in-toto+json"
        assert envelope.verify([key], 1) == {key.keyid: key}
        envelope.payload += b" "
        with pytest.raises(VerificationError):
            envelope.verify([key], 1)


def test_each_statement_is_about_a_record_and_says_how_its_run_ended(made, tmp_path):
    project, sealed, opened = ledgers.troubled(made, tmp_path)
    found = {}
    for statement in statements(export(project, "in-toto", "--key", made.key)):
        assert statement["_type"] == "https://in-toto.io/Statement/v1"
        [subject] = statement["subject"]
        assert sha256((project.path / subject["name"]).read_bytes()) == subject["digest"]["sha256"]
        predicate = found[statement["predicate"]["run"]] = statement["predicate"]
        assert predicate["not_established"]
        assert predicate["verification"]["result"] == "incomplete"
        assert ledgers.SECRET not in json.dumps(statement)
    ends = {id: (predicate["outcome"], predicate["basis"]) for id, predicate in found.items()}
    assert ends[made.ids["failed"]] == ("failed", "attested")
    assert ends[made.ids["admitted"]] == ("admitted", "recomputed")
    assert (ends[sealed], ends[opened]) == (("admitted", "sealed"), ("open", "unchecked"))
    assert found[made.trial["run"]]["trial"] == {"run": made.ids["tried"], "finding": "F1", "result": "demonstrated"}


def test_a_run_brings_its_trials(made):
    for name, expected in (("tried", ["judgment", "trial"]), ("admitted", ["judgment"])):
        found = statements(export(made.project, "in-toto", made.ids[name], "--key", made.key))
        assert [statement["predicate"]["kind"] for statement in found] == expected


def test_nothing_is_signed_for_a_ledger_that_fails(made, tmp_path):
    out = tmp_path / "out.intoto.jsonl"
    reply = made.project.cli("export", "--format", "in-toto", "--key", made.key, "--pin", "0" * 64, "--out", out)
    assert (reply.status, reply.out, out.exists()) == (1, "", False)
    assert "FAILS verification" in reply.err
    assert "export.not_verified" in reply.err


def test_a_key_that_the_ledger_does_not_list_is_refused(made):
    reply = made.project.cli("export", "--format", "in-toto", "--key", made.outsider)
    assert (reply.status, reply.out) == (2, "")
    assert "key.not_listed" in reply.err
