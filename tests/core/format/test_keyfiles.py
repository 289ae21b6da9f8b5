import json
import subprocess

import pytest

from ledger.core.errors import UsageError
from ledger.core.format import sshsig
from ledger.store.keys import signing_key
from ledger.store.keys.key_lists import read_public_keys
from tests.store.keys.ssh import needs_openssh

A, B = (sshsig.public_key(bytes([byte]) * 32) for byte in (1, 2))
DSA = "ssh-dss AAAAB3NzaC1kc3M="

# What stands before a key in allowed_signers, and whether it may then sign records.
PREFIXES = {
    "me@example.org": True,
    '"me@example.org,my name"': True,
    '* namespaces="git,evidence-ledger"': True,
    '* NAMESPACES="evidence-*"': True,
    '* namespaces="*,!git"': True,
    '* namespaces="git"': False,
    '* namespaces=""': False,
    '* namespaces="*,!evidence-ledge?"': False,
    '* namespaces="evidence-ledge[r]"': False,
    '* namespaces="Evidence-Ledger"': False,
    "* namespaces=evidence-ledger": False,
    "* cert-authority": False,
    '* namespaces="evidence-ledger",valid-before="20200101"': False,
    '* valid-after="29990101"': False,
    "* some-future-option": False,
    "!me@example.org": False,
    "cert-authority": False,
    'namespaces="git"': False,
    "verify-required": False,
    "@revoked *": False,
    "# me@example.org": False,
}


@pytest.mark.parametrize(("prefix", "allowed"), PREFIXES.items())
def test_restrictions_never_widen_trust(prefix, allowed):
    assert read_public_keys(f"{prefix} {A} a comment\n{B}\n".encode(), "signers") == [A, B][not allowed :]


@needs_openssh
def test_ssh_keygen_reads_those_lines_the_same_way(tmp_path):
    signer = signing_key.generate(tmp_path / "key")
    (tmp_path / "sig").write_bytes(signer.sign(b"record"))
    command = ["ssh-keygen", "-Y", "verify", "-n", "evidence-ledger", "-f", "list", "-I", "me@example.org", "-s", "sig"]
    for prefix, allowed in PREFIXES.items():
        (tmp_path / "list").write_text(f"{prefix} {signer.public_key}\n")
        status = subprocess.run(command, cwd=tmp_path, input=b"record", capture_output=True).returncode
        assert (status == 0) == allowed, prefix


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_code_host_s_list_with_other_types_and_repeats(encoding):
    assert read_public_keys(f'{A} Al "the" Gérard\r\n{DSA}\r\n\r\n{B}\r\n{A}'.encode(encoding), "al.keys") == [A, B]


def test_a_code_host_s_json_without_keys_that_expire():
    listing = [{"key": DSA}, {"key": A, "expires_at": None}, {"key": B, "expires_at": "2020-01-01T00:00:00Z"}]
    assert read_public_keys(json.dumps(listing, indent=1).encode(), "keys.json") == [A]
    with pytest.raises(UsageError, match="line 4 is not an OpenSSH public key, so none of the list was used"):
        read_public_keys(json.dumps([*listing, 7]).encode(), "keys.json")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "lists no key"),
        ("Not Found", "line 1 is not an OpenSSH public key"),
        (DSA, "line 1 is of type ssh-dss"),
        (f"{DSA} was {A}", "line 1 holds a second key"),
        ("ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAAAAQs=", "line 1 is an RSA key of 4 bits"),
        (f"\n{A[:-4]}", "line 2 is damaged"),
        (f'* namespaces="git" {A}', "does not allow the namespace evidence-ledger"),
        (f"* cert-authority {A}", "cert-authority"),
        ("---- BEGIN SSH2 PUBLIC KEY ----", "ssh-keygen -i"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n", "is a private key"),
    ],
)
def test_a_file_with_no_usable_key_says_why(text, why):
    with pytest.raises(UsageError, match=f"^signers .*{why}|^signers {why}"):
        read_public_keys(text.encode(), "signers")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_no_key_is_lost_to_a_kind_of_line_end(end):
    assert read_public_keys(f"{A} one{end}# A comment{end}{B} two{end}".encode(), "signers") == [A, B]
