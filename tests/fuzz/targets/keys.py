"""Signatures, lists of public keys, and private key files. OpenSSH and `cryptography` are the second opinions."""

import base64
import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from functools import cache, lru_cache
from pathlib import Path
from unittest import mock

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.core.errors import UsageError
from ledger.core.format import sshkeys, sshsig
from ledger.store.keys import key_lists, loading, signing_key
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import refusal

# The same key in every session, so that saved inputs keep their meaning. It guards nothing.
PRIVATE = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(b"fuzzing").digest())
KEY = sshsig.public_key(PRIVATE.public_key().public_bytes_raw())
MESSAGE, PASSPHRASE = b"a record\n", "open sesame"
SIGNATURE = sshsig.sign(MESSAGE, KEY, PRIVATE.sign)


@cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="ledger-fuzz-")


def _file(name, data):
    path = Path(_folder().name, name)
    path.touch(mode=0o600)
    path.write_bytes(data)
    return path


def _keygen(*arguments):
    if not (program := shutil.which("ssh-keygen")):
        pytest.skip("needs ssh-keygen")
    return subprocess.run([program, "-Y", *arguments], input=MESSAGE, capture_output=True, env={})


@lru_cache(maxsize=4096)
def _openssh_accepts(signature, key):
    signers, signed = _file("signers", f"me {key}\n".encode()), _file("signature", signature)
    return _keygen("verify", "-f", signers, "-I", "me", "-n", sshsig.NAMESPACE, "-s", signed).returncode == 0


def _armoured(label, blob):
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label, base64.encodebytes(blob), label)


def _bare(armoured):
    return base64.b64decode(armoured.split(b"-----")[2])


def _private(form, encryption=None, key=PRIVATE):
    return key.private_bytes(forms.Encoding.PEM, form, encryption or forms.NoEncryption())


def check_signature(mode, data):
    key = data.decode("utf-8", "surrogateescape") if mode == "key" else KEY
    signature = {"file": data, "blob": _armoured(b"SSH SIGNATURE", data), "key": SIGNATURE}[mode]
    try:
        sshsig.verify(MESSAGE, signature, key)
    except sshkeys.SignatureError:
        return "refused"
    assert key == KEY, "one key has two spellings"
    assert _openssh_accepts(signature, key)
    with pytest.raises(sshkeys.SignatureError):
        sshsig.verify(MESSAGE + b" ", signature, key)
    return "accepted"


def signature_seeds():
    key = _file("own", _private(forms.PrivateFormat.OpenSSH))
    for namespace, algorithm in ((sshsig.NAMESPACE, "sha256"), (sshsig.NAMESPACE, "sha512"), ("git", "sha512")):
        made = _keygen("sign", "-f", key, "-n", namespace, "-O", f"hashalg={algorithm}").stdout
        yield from ((0, made), (1, _bare(made)))
    yield from ((0, SIGNATURE.rstrip()), (0, SIGNATURE.replace(b"\n", b"\n\n", 2)), (2, KEY))


_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')  # quotes may hold any words
_RESTRICTED = re.compile(r'(?i)(^|[\s,])(@revoked|@?cert-authority|valid-(before|after)="")[\s,]')


def check_key_list(_, data):
    try:
        found = key_lists.read_public_keys(data, "signers")
    except UsageError as error:
        return refusal(error, "key")
    assert found and found == key_lists.read_public_keys("\n".join(found).encode(), "again")
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    lines = text.split("\n")
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        entries = [item for item in json.loads(text) if isinstance(item, dict)]
        lines = [str(item.get("key")) for item in entries if not item.get("expires_at")]
    for key in found:
        loaded = forms.load_ssh_public_key(key.encode())
        spelled = loaded.public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
        assert spelled == key or sshkeys.is_hardware(key)  # `cryptography` drops the application
        before = [line.partition(key.split()[1])[0] for line in lines if key.split()[1] in line]
        free = [it for it in before if not _RESTRICTED.search(_QUOTED.sub('""', it).partition("ssh-")[0])]
        free = [it for it in free if not re.fullmatch(r'\w+ namespaces="git" ssh-ed25519 ', it)]
        assert any(not it.lstrip().startswith("#") for it in free), "a key is trusted further than the file does"
    return "read"


def key_list_seeds():
    for line in (
        "{} a comment",
        "# {}",
        'a@example.invalid,!b namespaces="git,evidence-*,!file" {}\r\n',
        'me namespaces="git" {}',
        '"a b" valid-before="20200101" {}',
        "* cert-authority {}",
        "@revoked host {}",
        "ssh-rsa AAAAB3 old\n{}",
    ):
        yield 0, line.format(KEY)
    yield 0, KEY.encode("utf-16")
    yield from ((0, json.dumps([{"id": 1, "key": KEY, "expires_at": end}])) for end in (None, "2020-01-01"))


def check_private_key(label, data):
    data = _armoured(label, data) if label else data
    if _is_slow_to_unlock(data):
        return "passed over"
    path = _file("key", data)
    # With an empty environment there is no ssh-agent to reach, and CI rules out a prompt.
    with mock.patch.dict(os.environ, {loading.PASSPHRASE_VARIABLE: PASSPHRASE, "CI": "1"}, clear=True):
        public = None
        try:
            public = signing_key.public_key(path)
            signer = signing_key.load(path)
        except UsageError as error:
            assert public is None or sshsig.key_blob(public)
            return refusal(error, "key")
    assert signer.public_key == public
    if not sshkeys.is_hardware(public):  # there is no device to ask
        assert _openssh_accepts(signer.sign(MESSAGE), public)
    return "loaded"


def _is_slow_to_unlock(data):
    """A key file sets its own number of rounds, and a large one is no fault."""
    with contextlib.suppress(ValueError):
        (_, function, options), _ = sshkeys.strings(
            base64.b64decode(loading._body(data)).removeprefix(loading._MAGIC), 3
        )
        return function == b"bcrypt" and int.from_bytes(sshkeys.strings(options, 1)[1][:4], "big") > 1
    return False


def private_key_seeds():
    openssh, pkcs8 = forms.PrivateFormat.OpenSSH, forms.PrivateFormat.PKCS8
    plain, curve = _private(openssh), ec.generate_private_key(ec.SECP256R1())
    locked = _private(openssh, openssh.encryption_builder().kdf_rounds(1).build(PASSPHRASE.encode()))
    for text in (plain, locked, _private(openssh, key=curve)):
        yield from ((0, text), (1, _bare(text)))
    for text in (_private(pkcs8), _private(pkcs8, key=curve)):
        yield from ((0, text), (2, _bare(text)))
    yield from ((0, plain.replace(b"\n", b"\\n")), (0, plain.decode().encode("utf-16")), (0, f"{KEY} me\n"))


LABELS = [None, b"OPENSSH PRIVATE KEY", b"PRIVATE KEY"]
TARGETS = {
    "signatures": Target(
        check_signature, signature_seeds, ["file", "blob", "key"], {"accepted", "refused"}, ["core/format/sshsig.py"]
    ),
    "key_lists": Target(check_key_list, key_list_seeds, [None], {"read", "refused"}, ["store/keys/key_lists.py"]),
    "private_keys": Target(
        check_private_key, private_key_seeds, LABELS, {"loaded", "refused"}, ["store/keys/loading.py"]
    ),
}
