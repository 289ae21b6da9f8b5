import base64
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format import sshsig
from ledger.store.keys import signing_key
from tests.store.keys.ssh import Agent, keygen, needs_openssh, protect, public, refusal

pytestmark = needs_openssh


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def key(tmp_path):
    return keygen(tmp_path / "key")


@pytest.fixture
def agent(monkeypatch):
    with Agent() as running:
        monkeypatch.setenv("SSH_AUTH_SOCK", running.socket)
        yield running


def signs_as(path, expected):
    signer = signing_key.load(path)
    sshsig.verify(b"record", signer.sign(b"record"), expected)
    return signer.public_key == expected == signing_key.public_key(path)


def test_a_generated_key_is_private_and_signs_exactly_as_ssh_keygen_does(tmp_path):
    path = signing_key.default_path()
    signer = signing_key.generate(path)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert public(path) == signer.public_key
    command = ["ssh-keygen", "-Y", "sign", "-O", "hashalg=sha256", "-n", "evidence-ledger", "-f", path]
    assert subprocess.run(command, input=b"record", capture_output=True, check=True).stdout == signer.sign(b"record")


def test_racing_generators_agree_on_one_key(tmp_path):
    path = tmp_path / "new" / "key"
    with ThreadPoolExecutor(8) as pool:
        made = {signer.public_key for signer in pool.map(signing_key.generate, [path] * 8)}
    assert made == {public(path)}
    assert sorted(os.listdir(path.parent)) == ["key", "key.pub"]


def test_generating_never_overwrites(tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path, code in ((tmp_path / "notes", "key.malformed"), (tmp_path / "notes" / "key", "key.not_created")):
        with pytest.raises(UsageError) as caught:
            signing_key.generate(path)
        assert caught.value.code == code
    assert (tmp_path / "notes").read_text() == "mine"


def test_the_flag_outranks_the_variable_which_outranks_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_KEY", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", "relative")
    assert signing_key.locate(None) == tmp_path / ".config/evidence-ledger/id_ed25519"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    assert signing_key.locate(None) == tmp_path / "xdg/evidence-ledger/id_ed25519"
    monkeypatch.setenv("LEDGER_KEY", "~/key")
    assert signing_key.locate(None) == tmp_path / "key"
    assert signing_key.locate(Path("other")) == Path("other")


@pytest.mark.parametrize(
    "mangle",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" ").strip(),
        lambda data: data.replace(b"\n", b"\\n"),
        lambda data: data.decode().encode("utf-16"),
    ],
)
@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_a_key_mangled_on_its_way_into_ci_still_signs(tmp_path, monkeypatch, mangle, passphrase):
    key = keygen(tmp_path / "key", passphrase=passphrase)
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", passphrase)
    key.write_bytes(mangle(key.read_bytes()))
    assert signs_as(key, public(key))


def test_a_damaged_key_is_refused_or_signs_as_itself(key):
    lines = key.read_bytes().splitlines()
    raw, refused = base64.b64decode(b"".join(lines[1:-1])), 0
    for at in range(len(raw)):
        for damaged in (raw[:at], raw[:at] + bytes([raw[at] ^ 0x40]) + raw[at + 1 :]):
            key.write_bytes(b"\n".join([lines[0], base64.b64encode(damaged), lines[-1]]))
            try:
                assert signs_as(key, public(key))
            except UsageError:
                refused += 1
    assert refused > len(raw)


def test_a_key_s_text_in_place_of_its_path_is_never_echoed(key, monkeypatch):
    text = key.read_text()
    seed = base64.b64encode(os.urandom(32)).decode()
    for value in (text, "".join(text.splitlines()[1:-1]), base64.b64encode(text.encode()).decode(), seed):
        monkeypatch.setenv("LEDGER_KEY", value)
        error = refusal(None)
        assert error.code == ("key.missing" if value == seed else "key.not_a_path")
        assert value[20:40] not in error.message


def test_other_kinds_of_key_are_named(tmp_path):
    short, signer = keygen(tmp_path / "rsa", "-b", "1024", kind="rsa", passphrase="not asked for"), tmp_path / "ca"
    subprocess.run(["ssh-keygen", "-q", "-s", keygen(signer), "-I", "me", f"{signer}.pub"], check=True)
    (tmp_path / "dsa.pub").write_text("ssh-dss AAAAB3NzaC1kc3M=\n")
    cases = {
        short: "an RSA key of 1024 bits",
        tmp_path / "rsa.pub": "an RSA key of 1024 bits",
        keygen(tmp_path / "old", "-b", "1024", "-m", "PEM", kind="rsa"): "an RSA key of 1024 bits",
        tmp_path / "dsa.pub": "ssh-dss",
        tmp_path / "ca-cert.pub": "ssh-ed25519-cert-v01@openssh.com",
    }
    for path, named in cases.items():
        error = refusal(path)
        assert error.code == "key.unsupported"
        assert named in error.message
        assert "ssh-keygen -t ed25519" in error.message


def test_what_is_no_key_at_all(tmp_path):
    (tmp_path / "empty").touch()
    codes = [refusal(path).code for path in (None, tmp_path, tmp_path / "empty")]
    assert codes == ["key.missing", "key.unreadable", "key.malformed"]


def test_pem_keys(tmp_path, monkeypatch):
    path, key = tmp_path / "key.pem", ed25519.Ed25519PrivateKey.generate()
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", "open sesame")
    for encryption in (pem.NoEncryption(), pem.BestAvailableEncryption(b"open sesame")):
        path.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption))
        assert signs_as(path, sshsig.public_key(key.public_key().public_bytes_raw()))
    other = ec.generate_private_key(ec.SECP256K1())
    path.write_bytes(other.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    assert refusal(path).code == "key.unsupported"


@pytest.mark.parametrize("cipher", ["aes256-ctr", "aes256-gcm@openssh.com"])
def test_a_missing_or_wrong_passphrase(tmp_path, monkeypatch, cipher):
    key = keygen(tmp_path / "key", "-Z", cipher, passphrase="open sesame")
    assert signing_key.public_key(key) == public(key)
    assert refusal(key).code == "key.locked"
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", "open barley")
    assert refusal(key).code == "key.wrong_passphrase"


def test_a_cipher_that_cannot_be_read_is_not_called_a_wrong_passphrase(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_KEY_PASSPHRASE", "open sesame")
    key = keygen(tmp_path / "key", "-Z", "3des-cbc", passphrase="open sesame")
    assert refusal(key).code == "key.unsupported"


@pytest.mark.parametrize("ci", ["", "true"])
def test_a_terminal_is_asked_for_the_passphrase_except_in_ci(key, ci):
    protect(key, "open sesame")
    ours, theirs = pty.openpty()
    script = "from ledger.store.keys import signing_key as keys; print(keys.load(None).public_key)"
    env = {**os.environ, "CI": ci, "LEDGER_KEY": str(key)}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.PIPE,
        env=env,
        start_new_session=True,
    ) as process:
        shown = b""
        while b"Passphrase for" not in shown and b"never when CI is set" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"open sesame\n")
        assert process.stdout.read().decode().strip() == ("" if ci else public(key))
    assert (b"Passphrase for" in shown) == (not ci)
    os.close(ours)
    os.close(theirs)


def test_ssh_agent_signs_for_a_protected_key_and_for_a_lone_public_one(key, agent):
    agent.add(key)
    protect(key, "never given")
    assert signs_as(key, public(key))
    key.unlink()
    assert signs_as(Path(f"{key}.pub"), public(key))


def test_a_public_key_falls_back_on_its_own_private_half_only(key, agent, tmp_path):
    assert signs_as(Path(f"{key}.pub"), public(key))
    keygen(tmp_path / "other").replace(key)
    error = refusal(Path(f"{key}.pub"))
    assert error.code == "key.not_in_agent"
    assert "does not hold it" in error.message


def test_an_agent_that_lists_the_key_but_will_not_sign_fails_the_load(key, agent):
    agent.add("-c", key)
    key.unlink()
    assert "ssh-agent refused" in refusal(Path(f"{key}.pub")).message


def test_an_agent_that_goes_away_is_a_recording_error(key, monkeypatch):
    with Agent() as agent:
        monkeypatch.setenv("SSH_AUTH_SOCK", agent.socket)
        agent.add(key)
        signer = signing_key.load(Path(f"{key}.pub"))
    with pytest.raises(RecordingError, match="cannot be reached") as caught:
        signer.sign(b"record")
    assert caught.value.code == "key.agent_failed"


def test_a_plain_key_loads_without_the_heavy_imports(key):
    script = (
        "import sys; from ledger.store.keys import signing_key as keys; keys.load(None).sign(b''); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "LEDGER_KEY": str(key)}).split()
    assert not {b"cryptography", b"socket", b"getpass"}.intersection(loaded)
