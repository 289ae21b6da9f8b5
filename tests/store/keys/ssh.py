"""Real OpenSSH keys, and a real ssh-agent of the test's own."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ledger import UsageError
from ledger.store.keys import signing_key

_PROGRAMS = ("ssh-keygen", "ssh-agent", "ssh-add")
needs_openssh = pytest.mark.skipif(not all(map(shutil.which, _PROGRAMS)), reason="needs OpenSSH")


def keygen(path, *options, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-a", "1", "-t", kind, "-N", passphrase, "-f", path, *options], check=True)
    return path


def protect(path, passphrase, *options):
    command = ["ssh-keygen", "-p", "-a", "1", "-P", "", "-N", passphrase, "-f", path, *options]
    subprocess.run(command, check=True, capture_output=True)


def public(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


def refusal(path):
    with pytest.raises(UsageError) as caught:
        signing_key.load(path)
    return caught.value


class Agent:
    """`provider` is a library for hardware keys that the agent may load."""

    def __init__(self, provider=None):
        self._options = ["-P", provider] if provider else []

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path is limited to about 100 bytes
        self.socket = f"{self._folder.name}/agent"
        # With no program to ask, the agent refuses every key that needs confirming.
        env = {"SSH_ASKPASS": shutil.which("false"), "SSH_ASKPASS_REQUIRE": "force"}
        self._process = subprocess.Popen(
            [shutil.which("ssh-agent"), "-D", "-a", self.socket, *self._options],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
        )
        self._process.stdout.readline()  # printed once it listens
        return self

    def add(self, *arguments):
        command = [shutil.which("ssh-add"), *arguments]
        subprocess.run(command, env={"SSH_AUTH_SOCK": self.socket}, check=True, capture_output=True)

    def __exit__(self, *_):
        self._process.terminate()
        self._process.communicate()
        self._folder.cleanup()
