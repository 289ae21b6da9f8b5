"""ECDSA, RSA and hardware keys, with real OpenSSH as the second opinion. The authenticator is a stand-in."""

import base64
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format import limits, records, sshkeys, sshsig
from ledger.core.format.sshkeys import string
from ledger.store.keys import signer, signing_key
from ledger.store.keys.key_lists import read_public_keys
from tests.core.format.test_sshsig import accepts, armour, blob_of, changed
from tests.project import DRAFT
from tests.store.keys import authenticator
from tests.store.keys.ssh import Agent, keygen, needs_openssh, protect, public, refusal

pytestmark = [pytest.mark.slow, needs_openssh]

SOFTWARE = ["ecdsa 256", "ecdsa 384", "ecdsa 521", "rsa 2048"]
HARDWARE = ["ed25519-sk", "ecdsa-sk"]
KINDS = SOFTWARE + HARDWARE


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    return authenticator.build(tmp_path_factory.mktemp("device"))


@pytest.fixture
def make(request, tmp_path, monkeypatch):
    def make(kind, *options, name="key"):
        kind, _, bits = kind.partition(" ")
        if not bits:
            device = request.getfixturevalue("device")
            device.unplugged.unlink(missing_ok=True)
            monkeypatch.setenv("SSH_SK_PROVIDER", str(device.provider))
        return keygen(tmp_path / name, *(["-b", bits] if bits else []), *options, kind=kind)

    return make


@pytest.fixture
def in_agent(request, monkeypatch):
    """Load a key into a real ssh-agent."""

    def load(path):
        provider = request.getfixturevalue("device").provider if sshkeys.is_hardware(public(path)) else None
        agent = Agent(provider).__enter__()
        request.addfinalizer(agent.__exit__)
        agent.add(*(["-S", provider] if provider else []), path)
        monkeypatch.setenv("SSH_AUTH_SOCK", agent.socket)

    return load


def openssh_signs(path, message, *options, namespace="evidence-ledger"):
    command = ["ssh-keygen", "-Y", "sign", "-n", namespace, "-f", path, *options]
    return subprocess.run(command, input=message, capture_output=True, check=True).stdout


def openssh_accepts(folder, message, signature, key):
    (folder / "signers").write_text(f"me {key}\n")
    (folder / "sig").write_bytes(signature)
    command = ["ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "me", "-n", "evidence-ledger", "-s", "sig"]
    return subprocess.run(command, input=message, capture_output=True, cwd=folder).returncode == 0


def signs_as(path, key):
    signer = signing_key.load(path)
    signature = signer.sign(b"m")
    both = accepts(b"m", signature, key) and openssh_accepts(path.parent, b"m", signature, key)
    return both and signer.public_key == signing_key.public_key(path) == key


def spell(kind, *fields):
    return f"{kind} {base64.b64encode(b''.join(map(string, [kind.encode(), *fields]))).decode()}"


def number(value):
    return value.to_bytes(value.bit_length() // 8 + 1, "big")


@pytest.mark.parametrize("kind", KINDS)
def test_openssh_agrees_in_both_directions(make, kind):
    path, other = make(kind), make(kind, name="other")
    assert signs_as(path, key := public(path))
    for algorithm in ("sha256", "sha512"):
        signature = openssh_signs(path, b"m", "-O", f"hashalg={algorithm}")
        assert accepts(b"m", signature, key)
        assert not accepts(b"m\n", signature, key) and not accepts(b"m", signature, public(other))
    assert not accepts(b"m", openssh_signs(path, b"m", namespace="git"), key)
    assert subprocess.check_output(["ssh-keygen", "-lf", path], text=True).split()[1] == sshsig.fingerprint(key)
    assert read_public_keys(Path(f"{path}.pub").read_bytes(), "key.pub") == [key]


@pytest.mark.parametrize("kind", KINDS)
def test_every_changed_byte_fails(make, kind):
    key = public(path := make(kind))
    blob = blob_of(openssh_signs(path, b"m"))
    assert accepts(b"m", armour(blob), key)
    for mask in (0x01, 0x80):
        assert not any(accepts(b"m", armour(changed(blob, at, mask)), key) for at in range(len(blob)))
    assert not any(accepts(b"m", armour(blob[:end]), key) for end in range(len(blob)))
    assert not accepts(b"m", armour(blob + b"\0"), key)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_may_follow_a_signature_or_its_value(make, kind):
    key = public(path := make(kind))
    wire = sshkeys.strings(blob_of(openssh_signs(path, b"m", "-O", "hashalg=sha256"))[10:], 5)[0][4]
    (name, value), rest = sshkeys.strings(wire, 2)
    for spelling in (
        wire,
        wire + b"\0",
        string(name) + string(value + b"\0") + rest,
        string(name) + string(b"") + rest,
    ):
        signature = sshsig.sign_with(b"m", key, lambda _, spelling=spelling: spelling)
        assert accepts(b"m", signature, key) == openssh_accepts(path.parent, b"m", signature, key) == (spelling == wire)


def test_rsa_with_sha_1_is_refused_and_a_signature_without_its_leading_zero_is_not(make, tmp_path):
    key = public(path := make("rsa 2048"))
    private = serialization.load_ssh_private_key(path.read_bytes(), None)

    def both(message, name, hash, trim=b""):
        def sign(data):
            return string(name) + string(private.sign(data, padding.PKCS1v15(), hash).lstrip(trim))

        signature = sshsig.sign_with(message, key, sign)
        return {accepts(message, signature, key), openssh_accepts(tmp_path, message, signature, key)}

    assert both(b"m", b"rsa-sha2-512", hashes.SHA512()) == {True}
    assert both(b"m", b"ssh-rsa", hashes.SHA1()) == both(b"m", b"rsa-sha2-512", hashes.SHA256()) == {False}
    signer = signing_key.load(path)
    short = next(it for n in range(9999) if blob_of(signer.sign(it := b"%d" % n))[-256] == 0)
    assert both(short, b"rsa-sha2-256", hashes.SHA256(), b"\0") == {True}


def test_keys_that_are_weak_or_have_a_second_spelling_are_refused():
    n, e = number(2**2047 + 1), number(65537)
    point = ec.generate_private_key(ec.SECP256R1()).public_key()
    whole, short = (
        point.public_bytes(serialization.Encoding.X962, form)
        for form in (serialization.PublicFormat.UncompressedPoint, serialization.PublicFormat.CompressedPoint)
    )
    ecdsa, hardware = "ecdsa-sha2-nistp256", "sk-ssh-ed25519@openssh.com"
    for key in (spell("ssh-rsa", e, n), spell(ecdsa, b"nistp256", whole), spell(hardware, bytes(32), b"ssh:")):
        sshkeys.parse(key)
    for key in (
        *(spell("ssh-rsa", e, number(bad)) for bad in (2**2046 + 1, 2**16384 + 1, 2**2047)),
        *(spell("ssh-rsa", number(bad), n) for bad in (1, 4, 2**64 + 1)),
        spell("ssh-rsa", b"\0" + e, n),
        spell("ssh-rsa", e, n[1:]),
        spell("ssh-rsa", e, n, b""),
        spell(ecdsa, b"nistp256", short),
        spell(ecdsa, b"nistp384", whole),
        spell(ecdsa, b"nistp256", changed(whole, 64, 1)),
        "ecdsa-sha2-nistp256 " + spell("ecdsa-sha2-nistp384", b"nistp256", whole).split()[1],
        *(spell(hardware, bytes(32), *bad) for bad in ([], [b"ssh:\0"], [b"s" * 1025])),
        spell(hardware, bytes(31), b"ssh:"),
    ):
        with pytest.raises(sshkeys.SignatureError):
            sshkeys.parse(key)


def test_a_reader_loads_the_signature_of_the_largest_key():
    key = spell("ssh-rsa", number(2**64 - 1), number(2**16384 - 1))
    assert len(sshsig.sign(b"m", key, lambda _: bytes(2048))) < limits.SIGNATURE_BYTES


@pytest.mark.parametrize("kind", KINDS)
def test_ssh_agent_signs_for_a_protected_key_and_for_a_lone_public_one(make, in_agent, kind):
    in_agent(path := make(kind))
    protect(path, "never given")
    assert signs_as(path, public(path))
    path.unlink()
    assert signs_as(Path(f"{path}.pub"), public(path))


def test_an_agent_that_answers_with_sha_1_is_refused(make, in_agent, monkeypatch):
    in_agent(path := make("rsa 2048"))
    path.unlink()
    monkeypatch.setattr(signer, "_RSA_SHA2_256", 0)  # as if it ignored the flag
    assert "did not sign with rsa-sha2-256" in refusal(Path(f"{path}.pub")).message


@pytest.mark.parametrize("form", ["RFC4716", "PEM", "PKCS8"])  # the first gives OpenSSH's own
@pytest.mark.parametrize("kind", ["ecdsa 384", "rsa 2048"])
def test_each_form_of_file_with_and_without_a_passphrase(make, in_agent, monkeypatch, kind, form):
    key = public(path := make(kind, "-m", form))
    assert signs_as(path, key) and signs_as(Path(f"{path}.pub"), key)
    plain = shutil.copy(path, path.with_name("plain"))
    shutil.copy(f"{path}.pub", f"{plain}.pub")
    protect(path, "open sesame", "-m", form)
    assert refusal(path).code == "key.locked"
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", "open barley")
    assert refusal(path).code == "key.wrong_passphrase"
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", "open sesame")
    assert signs_as(path, key)
    monkeypatch.delenv("LEDGER_KEY_PASSPHRASE")
    in_agent(plain)
    assert signs_as(path, key)


@pytest.mark.parametrize("kind", ["ecdsa 256", "rsa 2048"])
def test_a_damaged_key_is_refused_or_signs_as_itself(make, kind):
    key = public(path := make(kind))
    lines = path.read_bytes().splitlines()
    raw = base64.b64decode(b"".join(lines[1:-1]))
    for at in range(len(raw)):
        for damaged in (raw[:at], changed(raw, at, 0x01), changed(raw, at, 0x80)):
            path.write_bytes(b"\n".join([lines[0], base64.b64encode(damaged), lines[-1]]))
            try:
                signer = signing_key.load(path)
            except UsageError:
                continue
            assert accepts(b"m", signer.sign(b"m"), key)


@pytest.mark.parametrize("options", [["-O", "application=ssh:ledger"], ["-O", "no-touch-required"]])
def test_a_hardware_key_s_options(make, options):
    path = make("ed25519-sk", *options)
    assert signs_as(path, public(path))


@pytest.mark.parametrize("agent", [False, True])
def test_a_hardware_key_is_asked_once_for_each_signature(make, in_agent, device, caplog, agent):
    path = make("ecdsa-sk")
    if agent:
        in_agent(path)
    before = device.signatures()
    signer = signing_key.load(path)
    signer.sign(b"m")
    assert device.signatures() == before + 1
    assert "Touch your security key" in caplog.text
    device.unplugged.touch()
    with pytest.raises(RecordingError, match="Plug in the device") as caught:
        signer.sign(b"m")
    assert caught.value.code == ("key.agent_failed" if agent else "key.device_failed")


def test_a_hardware_key_that_nothing_can_use_is_refused_at_once(make, monkeypatch):
    protect(path := make("ed25519-sk"), "open sesame")
    assert refusal(path).code == "key.locked"
    monkeypatch.setenv("PATH", "")
    assert refusal(path).code == "key.not_in_agent"


def test_openssh_asks_on_a_terminal_for_a_hardware_key_s_passphrase(make):
    protect(path := make("ed25519-sk"), "open sesame")
    ours, theirs = pty.openpty()
    script = "import os, ledger.store.keys.signing_key as it; os.login_tty(os.dup(0)); it.load(None).sign(b'm')"
    env = {**os.environ, "CI": "", "DISPLAY": "", "WAYLAND_DISPLAY": "", "LEDGER_KEY": str(path)}
    with subprocess.Popen([sys.executable, "-c", script], stdin=theirs, env=env) as process:
        shown = b""
        while b"Enter passphrase" not in shown and b"Traceback" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"open sesame\n")
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0


def stored(project):
    paths = sorted(project.path.glob("*/**/*.json.sig"))
    return [json.loads(path.with_suffix("").read_bytes()) for path in paths]


@pytest.mark.parametrize("kind", ["ecdsa 521", "rsa 3072", *HARDWARE])
def test_a_whole_ledger(repo, make, monkeypatch, kind):
    monkeypatch.setenv("LEDGER_KEY", str(path := make(kind)))
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    assert repo.run()["outcome"] == "admitted"
    assert repo.verify("--signer", f"{path}.pub", "--schemas")["result"] == "verified"
    assert [(it["format"], it["signer"]) for it in stored(repo)] == [(3, public(path))] * 4
    assert repo.cli("key", "show", "--public").out.strip() == public(path)


def test_a_run_whose_device_was_pulled_out_is_recovered(repo, make, device, monkeypatch):
    monkeypatch.setenv("LEDGER_KEY", str(make("ed25519-sk")))
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    agent = ["sh", "-c", 'touch "$0"; exec "$@"', device.unplugged, *repo.says()]
    for _ in ("at the receipt", "at the start"):
        assert repo.json("run", "review", "--", *agent)["error"]["code"] == "key.device_failed"
    device.unplugged.unlink()
    repo.ok("recover")
    assert repo.codes() == set()
    assert [it["outcome"] for it in stored(repo) if it["type"] == "Receipt"] == ["admitted"]


def test_format_1_cannot_name_such_a_key(project, make):
    key = public(path := make("ecdsa 256"))
    project.write("other.toml", f'reviewers = ["{key} a comment"]\n{DRAFT}')
    project.ok("freeze", "other.toml")
    run = project.run(prior="other")["run"]
    project.ok("review", run, "F1", "--verdict", "upheld", "--because", "It is so.", "--key", path)
    project.ok("key", "add", key)
    project.run("[]", "--key", path)
    project.ok("key", "remove", key)
    assert project.codes() == set()
    naming = [it for it in stored(project) if key in json.dumps(it)]
    assert {it["type"] for it in naming} == {"Prior", "Review", "KeyChange", "Start", "Receipt"}
    for fields in naming:
        with pytest.raises(ValueError, match="format 1 cannot hold this"):
            records.validate(fields | {"format": 1})
        # It fits the schema's pattern, and whatever shows a record takes its keys' fingerprints.
        with pytest.raises(ValueError, match="cut short"):
            records.parse(json.dumps(fields).replace(key, key[:-4]).encode())


@pytest.mark.parametrize("agent", [False, True])
@pytest.mark.parametrize("kind", SOFTWARE)
def test_securesystemslib_verifies_the_in_toto_export(repo, make, in_agent, monkeypatch, kind, agent):
    dsse = pytest.importorskip("securesystemslib.dsse", reason="needs securesystemslib")
    from securesystemslib.signer import SSlibKey

    path = make(kind)
    if agent:
        in_agent(path)
        path.unlink()
    monkeypatch.setenv("LEDGER_KEY", f"{path}.pub")
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    repo.run()
    pem = serialization.load_pem_public_key(repo.cli("key", "show", "--pem").out.encode())
    scheme = "rsa-pkcs1v15-sha256" if isinstance(pem, rsa.RSAPublicKey) else None
    key = SSlibKey.from_crypto(pem, sshsig.fingerprint(public(path)), scheme)
    assert dsse.Envelope.from_dict(repo.cli("export", "--format", "in-toto").json).verify([key], 1)


def test_a_hardware_key_has_no_pem_and_signs_no_in_toto(project, make):
    project.ok("key", "add", public(path := make("ecdsa-sk")))
    for command in (["export", "--format", "in-toto"], ["key", "show", "--pem"]):
        reply = project.cli(*command, "--key", path)
        assert (reply.status, reply.out) == (2, "") and "key.unsupported" in reply.err
