import base64
import os
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.core.format import sshkeys, sshsig
from tests.store.keys.ssh import needs_openssh

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=50)
SEEDS = st.binary(min_size=32, max_size=32)
NO_AGENT = {"PATH": os.environ["PATH"]}


class Pair:
    def __init__(self, seed=None):
        self.private = Ed25519PrivateKey.from_private_bytes(seed) if seed else Ed25519PrivateKey.generate()
        self.key = sshsig.public_key(self.private.public_key().public_bytes_raw())

    def sign(self, message):
        return sshsig.sign(message, self.key, self.private.sign)


class OpenSSH(Pair):
    """The same key, in the hands of the real `ssh-keygen`."""

    def __init__(self, folder, seed=None):
        super().__init__(seed)
        self.folder = folder
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        (folder / "key").touch(mode=0o600)
        (folder / "key").write_bytes(self.private.private_bytes(*form))
        (folder / "signers").write_text(f"me {self.key}\n")

    def run(self, message, *arguments):
        return subprocess.run(
            ["ssh-keygen", *arguments], input=message, capture_output=True, cwd=self.folder, env=NO_AGENT
        )

    def signs(self, message, namespace="evidence-ledger", algorithm="sha512"):
        done = self.run(message, "-Y", "sign", "-f", "key", "-n", namespace, "-O", f"hashalg={algorithm}")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def accepts(self, message, signature):
        (self.folder / "sig").write_bytes(signature)
        arguments = "-Y", "verify", "-f", "signers", "-I", "me", "-n", "evidence-ledger", "-s", "sig"
        return self.run(message, *arguments).returncode == 0


def accepts(message, signature, key):
    try:
        sshsig.verify(message, signature, key)
    except sshkeys.SignatureError:
        return False
    return True


def armour(blob, width=70):
    text = base64.b64encode(blob)
    lines = [text[at : at + width] for at in range(0, len(text), width)]
    return b"\n".join([b"-----BEGIN SSH SIGNATURE-----", *lines, b"-----END SSH SIGNATURE-----\n"])


def blob_of(signature):
    return base64.b64decode(b"".join(signature.splitlines()[1:-1]))


def changed(data, at, mask):
    return data[:at] + bytes([data[at] ^ mask]) + data[at + 1 :]


@needs_openssh
@settings(SEEDED, max_examples=8)
@given(SEEDS, st.binary(max_size=200))
def test_openssh_agrees_in_both_directions(tmp_path_factory, seed, message):
    pair = OpenSSH(tmp_path_factory.mktemp("ssh"), seed)
    assert pair.accepts(message, pair.sign(message))
    assert not pair.accepts(message + b"\n", pair.sign(message))
    for algorithm in ("sha512", "sha256"):
        signature = pair.signs(message, algorithm=algorithm)
        assert accepts(message, signature, pair.key)
        assert not accepts(message + b"\n", signature, pair.key)


@needs_openssh
def test_another_namespace_is_refused(tmp_path):
    pair = OpenSSH(tmp_path)
    assert not accepts(b"m", pair.signs(b"m", namespace="git"), pair.key)


@needs_openssh
def test_every_spelling_that_we_accept_openssh_accepts(tmp_path):
    pair = OpenSSH(tmp_path)
    signature = pair.sign(b"m")
    for spelling in (armour(blob_of(signature), 64), armour(blob_of(signature), 999), signature[:-1]):
        assert accepts(b"m", spelling, pair.key) and pair.accepts(b"m", spelling)
    for spelling in (signature.replace(b"\n", b"\r\n"), b" " + signature, signature + b"x", signature * 2, b""):
        assert not accepts(b"m", spelling, pair.key)


@needs_openssh
def test_the_fingerprint_is_opensshs(tmp_path):
    pair = OpenSSH(tmp_path)
    assert pair.run(pair.key.encode(), "-l", "-f", "-").stdout.split()[1].decode() == sshsig.fingerprint(pair.key)


def test_every_changed_byte_fails():
    pair, message = Pair(), b'{"type": "Receipt"}\n'
    signature = pair.sign(message)
    blob = blob_of(signature)
    assert armour(blob) == signature and accepts(message, signature, pair.key)
    for mask in (0x01, 0x20, 0x80):
        assert not any(accepts(changed(message, at, mask), signature, pair.key) for at in range(len(message)))
        assert not any(accepts(message, changed(signature, at, mask), pair.key) for at in range(len(signature)))
        assert not any(accepts(message, armour(changed(blob, at, mask)), pair.key) for at in range(len(blob)))
    assert not any(accepts(message, armour(blob[:end]), pair.key) for end in range(len(blob)))
    assert not accepts(message, armour(blob + b"\0"), pair.key)


def test_a_signature_is_not_malleable():
    pair = Pair()
    blob = blob_of(pair.sign(b"m"))
    order = 2**252 + 27742317777372353535851937790883648493
    twin = blob[:-32] + (int.from_bytes(blob[-32:], "little") + order).to_bytes(32, "little")
    assert not accepts(b"m", armour(twin), pair.key)


def test_a_key_that_signs_everything_is_refused():
    identity = (1).to_bytes(32, "little")
    key = sshsig.public_key(identity)
    assert not accepts(b"m", sshsig.sign(b"m", key, lambda _: identity + bytes(32)), key)


@SEEDED
@given(SEEDS, SEEDS, st.binary(max_size=20), st.binary(max_size=20))
def test_a_signature_holds_only_for_its_key_and_message(seed, other_seed, message, other_message):
    pair = Pair(seed)
    signature = pair.sign(message)
    assert accepts(message, signature, pair.key)
    assert accepts(message, signature, Pair(other_seed).key) == (seed == other_seed)
    assert accepts(other_message, signature, pair.key) == (message == other_message)


@pytest.mark.parametrize("spell", ["", "ssh-rsa {}", "ssh-ed25519 {} me", "ssh-ed25519 {}AAAA", "ssh-ed25519 é{}"])
def test_a_key_has_one_spelling(spell):
    pair = Pair()
    assert not accepts(b"m", pair.sign(b"m"), spell.format(pair.key.split()[1]))
