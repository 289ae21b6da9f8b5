"""The secrets that lie in a checkout's own files, which an agent can read and repeat."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ledger.core.format import limits
from ledger.store.git import Git, decode
from ledger.store.secrets.names import is_secret_file
from ledger.store.secrets.values import values_of_file

_FILE_BYTES = 256 * limits.KIB
_SETTINGS = (".cfg", ".conf", ".ini", ".json", ".properties", ".tfvars", ".toml", ".yaml", ".yml")
_KEYS = (".key", ".pem", ".npmrc")
# Of each folder that git does not track, only so much is looked at, and nothing of what is installed or built.
_ENTRIES = 200
_GENERATED = frozenset({".git", "node_modules", "site-packages", "__pycache__", "target", "build", "dist", "vendor"})


def secrets_in(folder: Path) -> list[tuple[str, str]]:
    """Return, with a label, each secret in a credential file or in an untracked file of settings."""
    listing = decode(Git(folder).attempt("ls-files", "-z", "-t", "--cached", "--others", "--directory")[1])
    found = []
    for line in listing.split("\0")[:-1]:
        for path in islice(_below(folder, line[2:]), _ENTRIES) if line.endswith("/") else [line[2:]]:
            plain = line[0] == "?" and path.endswith(_SETTINGS)
            if plain or path.endswith(_KEYS) or is_secret_file(path, b""):
                data = _read(folder / path)
                if (secret := is_secret_file(path, data[:4096])) or plain:
                    found += [(f"{name} in {path}", value) for name, value in values_of_file(data, by_looks=secret)]
    return found


def text_of_key(path: Path) -> list[tuple[str, str]]:
    """A key's lines hold its public half too, which every record shows, but in no line of its own."""
    data = _read(path)
    lines = data.decode(errors="replace").split()[1:] if b"PRIVATE KEY" in data else []
    return [("the signing key", line) for line in lines if len(line) >= 40]


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # through a link too, as to a .env that several checkouts share
            with open(path, "rb") as file:
                return file.read(_FILE_BYTES)
    return b""


def _below(top: Path, folder: str) -> Iterator[str]:
    todo = [folder]
    for inner in todo:
        name = inner.rstrip("/").rpartition("/")[2]
        if name in _GENERATED or name.endswith("cache") or os.path.exists(top / inner / "pyvenv.cfg"):
            continue
        with suppress(OSError), os.scandir(top / inner) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    todo.append(f"{inner}{entry.name}/")
                yield inner + entry.name
