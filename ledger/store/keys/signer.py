"""What signs: a key in memory, ssh-agent, or a hardware device."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ledger.core.errors import UsageError
from ledger.core.format import sshkeys, sshsig
from ledger.core.format.sshkeys import string

LIST_SECONDS = 10.0
SIGN_SECONDS = 120.0  # the agent may be waiting for its owner to confirm

_LIST, _LISTED, _SIGN, _SIGNED = 11, 12, 13, 14
_RSA_SHA2_256 = 2  # without this flag, an RSA key signs with SHA-1
_REPLY_BYTES = 256 * 1024


# These bytes are not a record, so signing them grants nothing.
TEST_MESSAGE = b"evidence-ledger: can this key sign?"


class AgentError(Exception):
    """The agent is absent, refuses, or answers nonsense. The text completes a sentence."""


def agent_address() -> str:
    return os.environ.get("SSH_AUTH_SOCK", "")


def agent_holds(agent: str, blob: bytes) -> bool:
    """Tell whether the agent lists the key whose wire form is `blob`."""
    return string(blob) in _ask(agent, bytes([_LIST]), _LISTED, LIST_SECONDS)


def sign_with_agent(agent: str, key: str, data: bytes) -> bytes:
    """Return the agent's signature in wire form, checked."""
    parsed = sshkeys.parse(key)
    rsa = parsed.type == sshkeys.RSA
    flags = (_RSA_SHA2_256 if rsa else 0).to_bytes(4, "big")
    reply = _ask(agent, bytes([_SIGN]) + string(parsed.blob) + string(data) + flags, _SIGNED, SIGN_SECONDS)
    signature = reply[4:]
    if reply != string(signature):
        raise AgentError("ssh-agent's reply is malformed")
    if rsa and not signature.startswith(string(b"rsa-sha2-256")):
        raise AgentError("ssh-agent did not sign with rsa-sha2-256, and may be too old to")
    try:
        sshkeys.verify(key, signature, data)
    except sshkeys.SignatureError:
        raise AgentError("ssh-agent's signature is wrong") from None
    return signature


def _ask(agent: str, request: bytes, expected: int, seconds: float) -> bytes:
    import socket

    if not agent or not hasattr(socket, "AF_UNIX"):
        raise AgentError("no ssh-agent is running (SSH_AUTH_SOCK is not set)")
    # One connection a request: a run may last hours, and its children must not inherit a way to sign.
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            connection.connect(agent)
            connection.sendall(string(request))
            with connection.makefile("rb") as stream:
                size = int.from_bytes(stream.read(4), "big")
                reply = stream.read(min(size, _REPLY_BYTES))
    except OSError as error:
        raise AgentError(f"ssh-agent cannot be reached ({error.strerror or error})") from None
    if not reply or len(reply) != size:
        raise AgentError("ssh-agent's reply is malformed")
    if reply[0] != expected:
        raise AgentError("ssh-agent refused")
    return reply[1:]


class DeviceError(Exception):
    """`ssh-keygen` gave no signature. The text completes a sentence."""


def device_program() -> str | None:
    return shutil.which("ssh-keygen")


def sign_with_device(path: Path, public: str, message: bytes, *, may_ask: bool) -> bytes:
    """Return a checked signature file. OpenSSH asks for a passphrase or a PIN itself, if it `may_ask`."""
    # Left to itself, it would wait on an ssh-agent that has just failed to answer.
    env = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
    try:
        done = subprocess.run(
            [device_program() or "ssh-keygen", "-Y", "sign", "-n", sshsig.NAMESPACE, "-f", path],
            input=message,
            capture_output=True,
            env=env if may_ask else env | {"SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=not may_ask,  # with no terminal, it cannot wait for an answer
            timeout=SIGN_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise DeviceError(f"the device gave no answer in {SIGN_SECONDS:.0f} seconds") from None
    except OSError as error:
        raise DeviceError(f"ssh-keygen cannot be run ({error.strerror})") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["no reason given"]
        raise DeviceError(f"ssh-keygen failed ({said[-1][:200]})")
    try:
        sshsig.verify(message, done.stdout, public)
    except sshkeys.SignatureError:
        raise DeviceError("ssh-keygen's signature is wrong") from None
    return done.stdout


class Signer:
    """A key that can sign. `public_key` is spelled as records spell it.

    `sign_raw` gives a bare signature (see `sshkeys.to_wire`), for formats such as DSSE that frame their own message.
    """

    def __init__(self, public_key: str, sign_raw: Callable[[bytes], bytes]) -> None:
        self.public_key = public_key
        self.sign_raw = sign_raw

    def sign(self, message: bytes) -> bytes:
        """Return the signature file. Raises `RecordingError` if ssh-agent or the device no longer signs."""
        return sshsig.sign(message, self.public_key, self.sign_raw)

    def __repr__(self) -> str:
        return f"Signer({sshsig.fingerprint(self.public_key)})"


class HardwareSigner(Signer):
    """Each signature may cost a touch, so none is made for a trial."""

    def __init__(self, public_key: str, sign: Callable[[bytes], bytes]) -> None:
        super().__init__(public_key, lambda _: refuse_bare_signature())
        self._sign = sign

    def sign(self, message: bytes) -> bytes:
        import logging

        # ssh-agent waits in silence.
        logging.getLogger("ledger").warning("Touch your security key to sign, if it asks.")
        return self._sign(message)


def refuse_bare_signature() -> NoReturn:
    raise UsageError(
        "key.unsupported",
        "A hardware (sk-) key adds its own fields to what it signs, so no in-toto verifier could check it. "
        "List another kind of key with `ledger key add`, and give that one with --key.",
    )
