"""Tokens by other kinds of key than ECDSA. `openssl ts` stands in for an authority."""

import pytest
from asn1crypto import tsp
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ledger.core.verify import timestamps
from tests.tsa import Authority, certificate

USAGE = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])


@pytest.fixture
def authority(tmp_path):
    authority, signer = Authority(tmp_path), rsa.generate_private_key(65537, 2048)
    (tmp_path / "signer.pem").write_bytes(certificate("RSA", signer, "RSA", signer, USAGE, (-1, 1)))
    (tmp_path / "signer.key").write_bytes(signer.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return authority


def with_signer(token, **fields):
    response = tsp.TimeStampResp.load(token)
    for name, value in fields.items():
        response["time_stamp_token"]["content"]["signer_infos"][0][name] = value
    return response.dump()


def test_an_rsa_signature_is_checked(authority):
    token = authority.stamp(b"x")
    assert timestamps.read_token(token, b"x").signer.subject.rfc4514_string() == "CN=RSA"
    with pytest.raises(timestamps.BadToken, match="signature is wrong"):
        timestamps.read_token(with_signer(token, signature=bytes(256)), b"x")


def test_what_cannot_be_checked_is_neither_sound_nor_damaged(authority):
    padded = with_signer(authority.stamp(b"x"), signature_algorithm={"algorithm": "rsassa_pss"})
    bare, issuer = authority.stamp(b"x", ["-sha256"]), ec.generate_private_key(ec.SECP256R1())
    real = x509.load_pem_x509_certificate((authority.folder / "signer.pem").read_bytes())
    public = ed25519.Ed25519PrivateKey.generate().public_key()
    dates = real.not_valid_before_utc, real.not_valid_after_utc
    builder = x509.CertificateBuilder(real.issuer, real.subject, public, real.serial_number, *dates)
    edwards = builder.sign(issuer, real.signature_hash_algorithm)
    for token, known, why in [
        (padded, [], "neither ECDSA nor RSA"),
        (bare, [edwards], "neither ECDSA nor RSA"),
        (bare, [], "neither in the token nor among the roots"),
        (authority.stamp(b"x", ["-sha1", "-cert"]), [], "a hash other than"),
    ]:
        with pytest.raises(timestamps.Unsupported, match=why):
            timestamps.read_token(token, b"x", known)


def test_a_token_may_be_as_large_as_the_limit(authority, monkeypatch):
    monkeypatch.setattr(timestamps, "TOKEN_BYTES", len(token := authority.stamp(b"x")))
    assert timestamps.read_token(token, b"x").certificates


def test_only_a_panic_is_taken_for_damage_among_what_is_no_error():
    for raised, passed_on in (
        (type("PanicException", (BaseException,), {}), timestamps.BadToken),
        (GeneratorExit,) * 2,
    ):
        with pytest.raises(passed_on), timestamps.parsing():
            raise raised
