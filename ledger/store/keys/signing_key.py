"""Find the signing key, or make one."""

import os
from contextlib import suppress
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.format import sshkeys, sshsig
from ledger.store.keys import loading
from ledger.store.keys.loading import KEY_VARIABLE
from ledger.store.keys.signer import AgentError, Signer, agent_address, agent_holds

# A private key as it is, without its armour, and in base64 once more, as CI settings often hold it.
_KEY_TEXT = ("\n", "PRIVATE KEY", "b3BlbnNzaC1rZXktdjE", "LS0tLS1CRUdJTi")


def default_path() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME", "")
    # A relative value is invalid by the XDG specification, and would put the key in the repository.
    folder = Path(config if os.path.isabs(config) else os.path.expanduser("~/.config"))
    if not folder.is_absolute():
        raise UsageError("key.missing", f"There is no home folder to keep a key in. Pass --key, or set {KEY_VARIABLE}.")
    return folder / "evidence-ledger" / "id_ed25519"


def locate(path: Path | None) -> Path:
    """Return where the key should be: `path`, else `LEDGER_KEY`, else the default. It need not exist."""
    given = os.environ.get(KEY_VARIABLE, "").strip() if path is None else str(path)
    if not given:
        return default_path()
    if any(mark in given for mark in _KEY_TEXT) or given.startswith(tuple(f"{kind} " for kind in sshkeys.TYPES)):
        raise UsageError(
            "key.not_a_path",
            f"{KEY_VARIABLE if path is None else '--key'} holds a key's text, and must hold a path. "
            "Write the key to a file outside the repository, and give that file's path.",
        )
    return Path(os.path.expanduser(given))


def ways_to_sign(key: Path | None) -> list[Path]:
    """Return what an agent's code must not reach: the key, that of `LEDGER_KEY`, and ssh-agent's socket."""
    named = (key, os.environ.get(KEY_VARIABLE), os.environ.get("SSH_AUTH_SOCK"))
    paths = [Path(os.path.expanduser(str(path).strip())).absolute() for path in named if path]
    return paths + [path.with_suffix("") for path in paths if path.suffix == ".pub"]  # the private half lies beside it


def means_to_sign(key: Path | None, public_key: str) -> list[Path]:
    """Return the files of our keys, and ssh-agent's socket only if that holds this key: programs have uses for it."""
    paths = [path for path in ways_to_sign(key) if not path.is_socket() and path.suffix != ".pub"]
    with suppress(UsageError):
        paths.append(default_path())
    with suppress(AgentError, OSError):
        if (socket := agent_address()) and agent_holds(socket, sshsig.key_blob(public_key)):
            paths.append(Path(socket))
    return paths


def load(path: Path | None) -> Signer:
    return loading.load(locate(path))


def public_key(path: Path | None) -> str:
    return loading.public_key(locate(path))


def generate(path: Path) -> Signer:
    """Make a key at `path`, with a `.pub` beside it. If one is there, or another process is quicker, load that."""
    if not os.path.lexists(path):
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        key = Ed25519PrivateKey.generate()
        line = f"{sshsig.public_key(key.public_key().public_bytes_raw())} evidence-ledger\n"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _create(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())):
                Path(f"{path}.pub").write_text(line)  # one left from an earlier key would mislead
        except OSError as error:
            raise UsageError(
                "key.not_created", f"Cannot make a key at {path}: {error.strerror}. Pass --key with a key that exists."
            ) from None
    return load(path)


def _create(path: Path, data: bytes) -> bool:
    """Put a whole file at `path`, readable by its owner alone, unless something is there."""
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        _write_new(draft, data)
        try:
            os.link(draft, path)
        except FileExistsError:
            raise
        except OSError:  # a file system without hard links
            _write_new(path, data)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True


def _write_new(path: Path, data: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
