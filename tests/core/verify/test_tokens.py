"""RFC 3161 tokens: from a loopback authority that stands in for a public one, and from real ones."""

import hashlib
import itertools
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ledger.core.errors import RecordingError, UsageError
from ledger.core.verify import timestamps
from ledger.core.verify.timestamps import check_token, load_roots
from ledger.options import check_timestamp
from ledger.runs import stamp
from tests.loopback import refusing
from tests.project import ROOT
from tests.tsa import Authority

pytest.importorskip("rfc3161_client", reason="needs the timestamps extra")

REAL = ROOT.parent / "shared" / "timestamps"
real = pytest.mark.skipif(not REAL.is_dir(), reason="shared material is absent")


def roots_in(*paths):
    return load_roots(b"".join(path.read_bytes() for path in paths), "roots")


@pytest.fixture
def authority(tmp_path):
    with Authority(tmp_path / "tsa") as running:
        yield running


def test_a_requested_token_verifies_and_only_a_hash_was_sent(authority):
    token = stamp.request_token(authority.url, b"the record")
    check = check_token(token, b"the record", roots_in(authority.roots))
    assert check.state == "verified"
    assert abs((datetime.fromisoformat(check.time) - datetime.now(UTC)).total_seconds()) < 60
    (query,) = authority.queries
    assert hashlib.sha256(b"the record").digest() in query
    assert b"the record" not in query


def test_without_roots_a_token_gives_no_time(authority):
    check = check_token(authority.stamp(b"x"), b"x", None)
    assert (check.state, check.time) == ("unchecked", None)
    assert "--timestamp-roots" in check.reason


@pytest.mark.parametrize("name", ["Root", "Impostor"])
def test_a_root_that_comes_in_the_token_is_not_trusted_even_beside_the_real_one(authority, tmp_path, name):
    impostor = Authority(tmp_path / "impostor", name=name)
    impostor.roots.write_bytes(impostor.roots.read_bytes() + authority.roots.read_bytes())
    token = impostor.stamp(b"x")
    assert len(timestamps.read_token(token, b"x").certificates) == 3
    check = check_token(token, b"x", roots_in(authority.roots))
    assert (check.state, check.time) == ("unchecked", None)


def test_a_certificate_that_had_expired_when_it_stamped_does_not_count(tmp_path):
    expired = Authority(tmp_path, days=(-3, -2))
    assert check_token(expired.stamp(b"x"), b"x", roots_in(expired.roots)).state == "unchecked"


@pytest.mark.parametrize("with_extra", [True, False])
@pytest.mark.parametrize("with_roots", [True, False])
def test_damage_is_invalid_whatever_the_roots_and_the_extras(authority, with_roots, with_extra, monkeypatch):
    if not with_extra:
        monkeypatch.setitem(sys.modules, "rfc3161_client", None)
    token = authority.stamp(b"x")
    year = datetime.now(UTC).strftime("%Y").encode()
    cases = {
        "other bytes": authority.stamp(b"y"),
        "another time": token.replace(b"\x18\x0f" + year, b"\x18\x0f2001"),
        "signature is wrong": token[:-1] + bytes([token[-1] ^ 1]),
        "did not grant": bytes.fromhex("30053003020102"),
        "larger than": bytes(300_000),
    }
    malformed = [b"", b"<html>", token[:-9], token + b"\0", bytes.fromhex("30053003020100")]
    for why, damaged in [*cases.items(), *(("well-formed", item) for item in malformed)]:
        check = check_token(damaged, b"x", roots_in(authority.roots) if with_roots else None)
        assert (check.state, check.time) == ("invalid", None)
        assert why in check.reason


def test_no_changed_byte_crashes_the_check_or_moves_the_time(authority, capfd):
    token, roots = authority.stamp(b"x"), roots_in(authority.roots)
    times = {
        check_token(token[:at] + bytes([token[at] ^ 1 << at % 8]) + token[at + 1 :], b"x", roots).time
        for at in range(len(token))
    }
    assert times <= {None, check_token(token, b"x", roots).time}
    assert capfd.readouterr().err == ""


def test_certificates_in_either_order_verify(authority):
    from cryptography.hazmat.primitives.serialization import Encoding

    token = authority.stamp(b"x")
    first, second = sorted(
        (item.public_bytes(Encoding.DER) for item in timestamps.read_token(token, b"x").certificates), key=token.find
    )
    swapped = token.replace(first + second, second + first)
    assert swapped != token
    assert {check_token(item, b"x", roots_in(authority.roots)).state for item in (token, swapped)} == {"verified"}


def test_a_token_without_its_certificate_needs_the_reader_to_bring_it(authority):
    token = authority.stamp(b"x", ["-sha512"])
    assert check_token(token, b"x", roots_in(authority.roots)).state == "unchecked"
    assert check_token(token, b"x", roots_in(authority.roots, authority.folder / "signer.pem")).state == "verified"


def test_a_sha1_imprint_is_never_verified(authority):
    assert check_token(authority.stamp(b"x", ["-sha1", "-cert"]), b"x", roots_in(authority.roots)).state == "unchecked"


def test_roots_are_pem_or_der_and_a_broken_one_is_left_out(authority):
    import ssl

    pem = authority.roots.read_bytes()
    broken = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    for data in (ssl.PEM_cert_to_DER_cert(pem.decode()), b"# a bundle\n" + broken + pem.replace(b"\n", b"\r\n") + pem):
        assert load_roots(data, "roots") == roots_in(authority.roots)
    for data in (b"", b"hello", broken):
        with pytest.raises(UsageError, match=r"roots\.pem holds no readable certificate"):
            load_roots(data, "roots.pem")


def test_without_the_extra_nothing_is_verified_or_requested(authority, monkeypatch):
    token = authority.stamp(b"x")
    monkeypatch.setitem(sys.modules, "rfc3161_client", None)
    check = check_token(token, b"x", roots_in(authority.roots))
    assert check.state == "unchecked"
    assert "`timestamps`" in check.reason
    with pytest.raises(UsageError) as caught:
        stamp.request_token(authority.url, b"x")
    assert (caught.value.code, authority.queries) == ("timestamp.extra_missing", [])


def trickle():
    for _ in range(40):
        time.sleep(0.1)
        yield b"0"


@pytest.mark.parametrize(
    ("respond", "why"),
    [
        (lambda authority: (503, b"busy"), "HTTP 503"),
        (lambda authority: (302, b""), "redirects are not followed"),
        (lambda authority: (200, b"<html>"), "well-formed"),
        (lambda authority: (200, bytes.fromhex("30053003020102")), "rejected"),
        (lambda authority: (200, authority.stamp(b"other")), "other bytes"),
        (lambda authority: (200, authority.stamp(b"x")), "nonce"),
        (lambda authority: (200, authority.stamp(b"x", ["-sha256", "-cert", "-no_nonce"])), "nonce"),
        (lambda authority: (200, itertools.repeat(bytes(65536))), "larger than"),
    ],
)
def test_a_bad_reply_is_never_returned(authority, respond, why):
    authority.respond = lambda query: respond(authority)
    with pytest.raises(RecordingError, match=why) as caught:
        stamp.request_token(authority.url, b"x")
    assert caught.value.code == "timestamp.unavailable"


def test_the_timeout_covers_a_reply_that_trickles(authority):
    authority.respond = lambda query: (200, trickle())
    with pytest.raises(RecordingError, match=r"did not answer in 0\.4 s"):
        stamp.request_token(authority.url, b"x", timeout=0.4)


def test_an_authority_that_is_down_is_named_without_its_credentials():
    with refusing() as url, pytest.raises(RecordingError, match="cannot be reached") as caught:
        stamp.request_token(url.replace("://", "://me:hunter22@") + "/tsr?key=hunter33", b"x")
    assert f"{url}/tsr" in caught.value.message
    assert "hunter" not in caught.value.message


@pytest.mark.parametrize("url", ["", "tsa.invalid", "file:///x", "http://", "http://a:b/", "http://[", "http://a/\n"])
def test_what_is_not_an_http_url_is_refused(url):
    with pytest.raises(UsageError) as caught:
        check_timestamp(url)
    assert caught.value.code == "timestamp.bad_url"


@real
@pytest.mark.parametrize(
    ("name", "at"),
    [
        (
            "identrust/issue-104.tsr",
            "2025-03-11T08:52:08.000Z",
        ),  # its certificate has expired since, and the root is DER
        ("sigstage/response-sha256.tsr", "2025-05-09T11:58:55.000Z"),
        ("sigstage/response-sha384.tsr", "2025-05-09T11:58:55.000Z"),
        ("sigstage/response-sha512.tsr", "2025-05-09T11:58:56.000Z"),
        ("sigstage/response-no-embedded-cert.tsr", "2025-06-18T08:13:02.000Z"),
    ],
)
def test_real_responses(name, at, authority):
    token, roots = (REAL / name).read_bytes(), roots_in((REAL / name).with_name("ts_chain.pem"))
    assert check_token(token, b"hello", roots).time == at
    assert check_token(token, b"hello!", roots).state == "invalid"
    assert check_token(token, b"hello", roots_in(authority.roots)).state == "unchecked"


@real
def test_digicert_s_unsorted_response_verifies_under_certifi(monkeypatch):
    """Its message is unknown, so a stand-in hash gives the token's own imprint for it. All else is checked."""
    from types import SimpleNamespace

    import certifi
    from asn1crypto import tsp
    from rfc3161_client import verify

    token, roots = (REAL / "digicert/digicert.tsr").read_bytes(), roots_in(Path(certifi.where()))
    assert check_token(token, b"unknown", roots).reason == "it stamps other bytes"
    info = tsp.TimeStampResp.load(token)["time_stamp_token"]["content"]["encap_content_info"]["content"].parsed
    imprint = info["message_imprint"]["hashed_message"].native

    def new(name, data):
        return SimpleNamespace(digest=lambda: imprint) if data == b"unknown" else hashlib.new(name, data)

    stand_in = SimpleNamespace(
        new=new, sha256=lambda data: new("sha256", data), sha512=lambda data: new("sha512", data)
    )
    monkeypatch.setattr(timestamps, "hashlib", stand_in)
    monkeypatch.setattr(verify, "hashlib", stand_in)
    assert check_token(token, b"unknown", roots).state == "verified"
