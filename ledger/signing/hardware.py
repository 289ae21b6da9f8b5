"""Signing with a hardware (`sk-`) key that no ssh-agent holds. OpenSSH knows how to talk to the device."""

import os
import shutil
import subprocess
from pathlib import Path

from ledger.core.format import sshsig
from ledger.signing.sshagent import SIGN_SECONDS


class DeviceError(Exception):
    """`ssh-keygen` gave no signature. The text completes a sentence."""


def program() -> str | None:
    return shutil.which("ssh-keygen")


def sign(path: Path, public: str, message: bytes, *, may_ask: bool) -> bytes:
    """Return a checked signature file. OpenSSH asks for a passphrase or a PIN itself, if it `may_ask`."""
    # Left to itself, it would wait on an ssh-agent that has just failed to answer.
    env = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
    try:
        done = subprocess.run(
            [program() or "ssh-keygen", "-Y", "sign", "-n", sshsig.NAMESPACE, "-f", path],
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
    except sshsig.SignatureError:
        raise DeviceError("ssh-keygen's signature is wrong") from None
    return done.stdout
