"""Find, load and make the signing key.

An unprotected OpenSSH key is read here with no further import, because every run pays for this path.
`cryptography` is loaded only to decrypt a key, to read PEM, or to write a new one.
"""

import binascii
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from ledger.core.format import sshsig
from ledger.core.format.errors import RecordingError, UsageError

KEY_VARIABLE = "LEDGER_KEY"
PASSPHRASE_VARIABLE = "LEDGER_KEY_PASSPHRASE"

_FILE_BYTES = 64 * 1024
_BEGIN, _END = b"-----BEGIN OPENSSH PRIVATE KEY-----", b"-----END OPENSSH PRIVATE KEY-----"
_MAGIC = b"openssh-key-v1\0"
# A private key as it is, without its armour, and in base64 once more, as CI settings often hold it.
_KEY_TEXT = ("\n", "PRIVATE KEY", "b3BlbnNzaC1rZXktdjE", "LS0tLS1CRUdJTi")
_MAKE_ONE = "Make one with `ssh-keygen -t ed25519`."


class Signer:
    """A key that can sign. `public_key` is spelled as records spell it.

    `sign_raw` gives a bare 64-byte Ed25519 signature, for formats such as DSSE that frame their own message.
    """

    def __init__(self, public_key: str, sign_raw: Callable[[bytes], bytes]) -> None:
        self.public_key = public_key
        self.sign_raw = sign_raw

    def sign(self, message: bytes) -> bytes:
        """Return the signature file. Raises `RecordingError` if the key is in an ssh-agent that no longer signs."""
        return sshsig.sign(message, self.public_key, self.sign_raw)

    def __repr__(self) -> str:
        return f"Signer({sshsig.fingerprint(self.public_key)})"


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
    if any(mark in given for mark in _KEY_TEXT) or given.startswith(f"{sshsig.KEY_TYPE} "):
        raise UsageError(
            "key.not_a_path",
            f"{KEY_VARIABLE if path is None else '--key'} holds a key's text, and must hold a path. "
            "Write the key to a file outside the repository, and give that file's path.",
        )
    return Path(os.path.expanduser(given))


def load(path: Path | None) -> Signer:
    """Return a signer that is known to work, or raise `UsageError`."""
    path = locate(path)
    data = _read(path)
    if _BEGIN in data:
        return _load_openssh(data, path)
    if b"PRIVATE KEY-----" in data:
        return _load_pem(data, path)
    return _load_public(_public_in(data, path), path)


def public_key(path: Path | None) -> str:
    """Return the public half of the key, without unlocking it where its format allows."""
    path = locate(path)
    data = _read(path)
    if _BEGIN in data:
        return _open(data, path)[0]
    return _load_pem(data, path).public_key if b"PRIVATE KEY-----" in data else _public_in(data, path)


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


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(_FILE_BYTES)
    except OSError as error:
        # Something secret that was mistaken for a path must not reach a CI log.
        shown = "the given path" if re.fullmatch(r"[A-Za-z0-9+/=]{40,}", str(path)) and not _near(path) else path
        if isinstance(error, FileNotFoundError):
            raise UsageError(
                "key.missing",
                f"There is no key at {shown}. Give an Ed25519 SSH key's path with --key or {KEY_VARIABLE}; "
                "`ledger key show --create` makes a new key.",
            ) from None
        raise UsageError("key.unreadable", f"Cannot read the key at {shown}: {error.strerror}.") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace").encode()
    return data


def _near(path: Path) -> bool:
    """Tell whether `path` begins like a real one."""
    return len(path.parts) > 2 and os.path.isdir(Path(*path.parts[:2]))


def _damaged(path: Path) -> UsageError:
    return UsageError("key.malformed", f"The key at {path} is damaged or cut short. Copy it again from its source.")


def _unsupported(path: Path, kind: str) -> UsageError:
    what = "a hardware security key" if kind.startswith("sk-") else f"of type {kind}"
    return UsageError(
        "key.unsupported", f"The key at {path} is {what}, and the ledger signs with plain Ed25519 only. {_MAKE_ONE}"
    )


def _strings(data: bytes, count: int) -> tuple[list[bytes], bytes]:
    """Split `count` SSH wire strings off the front. Raises `ValueError`."""
    found = []
    for _ in range(count):
        end = 4 + int.from_bytes(data[:4], "big")
        if end > len(data):
            raise ValueError("cut short")
        found.append(data[4:end])
        data = data[end:]
    return found, data


def _body(data: bytes) -> bytes:
    """Return the base64 between the armour lines, however CI settings and editors have mangled its line ends."""
    body = data.partition(_BEGIN)[2].partition(_END)[0]
    return b"".join(body.replace(b"\\r", b"").replace(b"\\n", b"").split())


def _open(data: bytes, path: Path) -> tuple[str, bytes | None]:
    """Return an OpenSSH key file's public key, and its private section unless that is encrypted."""
    try:
        raw = binascii.a2b_base64(_body(data))
        (cipher, _, _), rest = _strings(raw.removeprefix(_MAGIC), 3)
        (blob, private), _ = _strings(rest[4:], 2)
        (kind, point), _ = _strings(blob, 2)
    except ValueError:
        raise _damaged(path) from None
    if kind != sshsig.KEY_TYPE.encode():
        raise _unsupported(path, re.sub(r"[^\w@.-]", "?", kind[:60].decode("ascii", "replace")))
    if len(point) != 32:
        raise _damaged(path)
    return sshsig.public_key(point), private if cipher == b"none" else None


def _from_seed(seed: bytes) -> Signer:
    point, secret = crypto_sign_seed_keypair(seed)
    return Signer(sshsig.public_key(point), lambda data: crypto_sign(data, secret)[:64])


def _load_openssh(data: bytes, path: Path) -> Signer:
    public, private = _open(data, path)
    if private is None:
        try:
            return _from_agent(public)
        except RecordingError as absent:
            passphrase = _passphrase(path, f", and {absent.__cause__}")
        seed = _decrypt(data, path, passphrase)
    else:
        try:
            seed = _strings(private[8:], 3)[0][2][:32]
        except ValueError:
            raise _damaged(path) from None
    if len(seed) != 32 or (signer := _from_seed(seed)).public_key != public:
        raise _damaged(path)
    return signer


def _passphrase(path: Path, also: str = "") -> bytes:
    if given := os.environ.get(PASSPHRASE_VARIABLE):
        return os.fsencode(given)
    if not os.environ.get("CI") and all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        import getpass

        try:
            if typed := getpass.getpass(f"Passphrase for {path}: "):
                return os.fsencode(typed)
        except EOFError:
            pass
    raise UsageError(
        "key.locked",
        f"The key at {path} needs a passphrase{also}. Load it with `ssh-add`, or set {PASSPHRASE_VARIABLE}. "
        "The ledger asks only on a terminal, and never when CI is set.",
    )


def _wrong_passphrase(path: Path) -> UsageError:
    source = f"in {PASSPHRASE_VARIABLE} " if os.environ.get(PASSPHRASE_VARIABLE) else ""
    return UsageError("key.wrong_passphrase", f"The passphrase {source}does not unlock the key at {path}.")


def _decrypt(data: bytes, path: Path, passphrase: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    try:
        key = load_ssh_private_key(b"\n".join((_BEGIN, _body(data), _END)), passphrase)
    except UnsupportedAlgorithm:
        raise UsageError(
            "key.unsupported",
            f"The key at {path} is encrypted with a cipher that the ledger cannot read. Load it with `ssh-add`, "
            "or encrypt it again with `ssh-keygen -p -Z aes256-ctr`.",
        ) from None
    except (ValueError, InvalidTag):
        raise _wrong_passphrase(path) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise _damaged(path)
    return key.private_bytes_raw()


def _load_pem(data: bytes, path: Path) -> Signer:
    for label, kind in ((b"RSA", "ssh-rsa"), (b"EC", "ecdsa"), (b"DSA", "ssh-dss")):
        if b"BEGIN " + label + b" PRIVATE KEY" in data:
            raise _unsupported(path, kind)

    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    passphrase = _passphrase(path) if b"BEGIN ENCRYPTED" in data else None
    try:
        key = load_pem_private_key(data, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise (_wrong_passphrase(path) if passphrase else _damaged(path)) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise _unsupported(path, type(key).__name__.removesuffix("PrivateKey"))
    return _from_seed(key.private_bytes_raw())


def _public_in(data: bytes, path: Path) -> str:
    if data.startswith(b"PuTTY-User-Key-File"):
        raise UsageError(
            "key.unsupported", f"The key at {path} is in PuTTY's format. `puttygen -O private-openssh-new` converts it."
        )
    found = re.match(r"\s*((?:ssh|ecdsa|sk)-[a-z0-9@.-]{1,60})\s+(\S+)", data.decode("utf-8-sig", "replace"))
    if not found:
        what = "is not an SSH key" if data.strip() else "is empty"
        raise UsageError("key.malformed", f"The file at {path} {what}. The ledger needs an Ed25519 key. {_MAKE_ONE}")
    if found[1] != sshsig.KEY_TYPE:
        raise _unsupported(path, found[1])
    public = f"{found[1]} {found[2]}"
    try:
        sshsig.key_blob(public)
    except sshsig.SignatureError:
        raise _damaged(path) from None
    return public


def _load_public(public: str, path: Path) -> Signer:
    try:
        return _from_agent(public)
    except RecordingError as absent:
        why = absent.__cause__
    private = path.with_suffix("")
    if path.suffix == ".pub" and private.is_file():
        data = _read(private)
        if _BEGIN in data and _open(data, private)[0] == public:
            return _load_openssh(data, private)
    raise UsageError(
        "key.not_in_agent",
        f"{path} is a public key, and {why}. Load the private key with `ssh-add`, or give the private key's path.",
    )


def _from_agent(public: str) -> Signer:
    from nacl.bindings import crypto_sign_open
    from nacl.exceptions import BadSignatureError

    from ledger.signing import sshagent

    agent, blob = sshagent.address(), sshsig.key_blob(public)

    def sign_raw(data: bytes) -> bytes:
        try:
            if not sshagent.holds(agent, blob):
                raise sshagent.AgentError("ssh-agent does not hold it")
            signature = sshagent.sign(agent, blob, data)
            try:
                crypto_sign_open(signature + data, blob[-32:])
            except BadSignatureError:
                raise sshagent.AgentError("ssh-agent's signature is wrong") from None
        except sshagent.AgentError as error:
            raise RecordingError(
                "key.agent_failed",
                f"Cannot sign with {sshsig.fingerprint(public)}: {error}. Load the key with `ssh-add`, "
                "then run `ledger recover`.",
            ) from error
        return signature

    signer = Signer(public, sign_raw)
    # An agent may list a key and still refuse to use it. These bytes are not a record, so signing them grants nothing.
    signer.sign(b"evidence-ledger: can this key sign?")
    return signer
