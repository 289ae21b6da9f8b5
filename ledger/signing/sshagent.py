"""A client for the two ssh-agent requests that signing needs: list the keys, and sign."""

import os
import socket

from ledger.core.format.sshsig import KEY_TYPE, string

LIST_SECONDS = 10.0
SIGN_SECONDS = 120.0  # the agent may be waiting for its owner to confirm

_LIST, _LISTED, _SIGN, _SIGNED = 11, 12, 13, 14
_REPLY_BYTES = 256 * 1024


class AgentError(Exception):
    """The agent is absent, refuses, or answers nonsense. The text completes a sentence."""


def address() -> str:
    return os.environ.get("SSH_AUTH_SOCK", "")


def holds(agent: str, blob: bytes) -> bool:
    """Tell whether the agent lists the key whose wire form is `blob`."""
    return string(blob) in _ask(agent, bytes([_LIST]), _LISTED, LIST_SECONDS)


def sign(agent: str, blob: bytes, data: bytes) -> bytes:
    """Return the agent's 64-byte Ed25519 signature, unchecked."""
    reply = _ask(agent, bytes([_SIGN]) + string(blob) + string(data) + bytes(4), _SIGNED, SIGN_SECONDS)
    if reply != string(string(KEY_TYPE.encode()) + string(reply[-64:])):
        raise AgentError("ssh-agent did not answer with an Ed25519 signature")
    return reply[-64:]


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
