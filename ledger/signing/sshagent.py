"""A client for the two ssh-agent requests that signing needs: list the keys, and sign."""

import os
import socket

from ledger.core.format import sshkeys
from ledger.core.format.sshkeys import string

LIST_SECONDS = 10.0
SIGN_SECONDS = 120.0  # the agent may be waiting for its owner to confirm

_LIST, _LISTED, _SIGN, _SIGNED = 11, 12, 13, 14
_RSA_SHA2_256 = 2  # without this flag, an RSA key signs with SHA-1
_REPLY_BYTES = 256 * 1024


class AgentError(Exception):
    """The agent is absent, refuses, or answers nonsense. The text completes a sentence."""


def address() -> str:
    return os.environ.get("SSH_AUTH_SOCK", "")


def holds(agent: str, blob: bytes) -> bool:
    """Tell whether the agent lists the key whose wire form is `blob`."""
    return string(blob) in _ask(agent, bytes([_LIST]), _LISTED, LIST_SECONDS)


def sign(agent: str, key: str, data: bytes) -> bytes:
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
