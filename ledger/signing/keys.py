"""Find, load and make the signing key.

An unprotected Ed25519 key is read here with no further import, because every run pays for this path.
`cryptography` is loaded only for ECDSA and RSA, to decrypt a key, to read PEM, or to write a new one.
"""

import binascii
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from ledger.core.format import sshkeys, sshsig
from ledger.core.format.errors import RecordingError, UsageError
from ledger.core.format.text import decode

KEY_VARIABLE = "LEDGER_KEY"
PASSPHRASE_VARIABLE = "LEDGER_KEY_PASSPHRASE"

_FILE_BYTES = 64 * 1024
_BEGIN, _END = b"-----BEGIN OPENSSH PRIVATE KEY-----", b"-----END OPENSSH PRIVATE KEY-----"
_MAGIC = b"openssh-key-v1\0"
# A private key as it is, without its armour, and in base64 once more, as CI settings often hold it.
_KEY_TEXT = ("\n", "PRIVATE KEY", "b3BlbnNzaC1rZXktdjE", "LS0tLS1CRUdJTi")
_MAKE_ONE = "Make one with `ssh-keygen -t ed25519`."
# These bytes are not a record, so signing them grants nothing.
_TRIAL = b"evidence-ledger: can this key sign?"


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


class _HardwareSigner(Signer):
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


def load(path: Path | None) -> Signer:
    """Return a signer that is known to work, short of touching a hardware key, or raise `UsageError`."""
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
                f"There is no key at {shown}. Give an SSH key's path with --key or {KEY_VARIABLE}; "
                "`ledger key show --create` makes a new key.",
            ) from None
        raise UsageError("key.unreadable", f"Cannot read the key at {shown}: {error.strerror}.") from None
    return decode(data).encode()


def _near(path: Path) -> bool:
    """Tell whether `path` begins like a real one."""
    return len(path.parts) > 2 and os.path.isdir(Path(*path.parts[:2]))


def _damaged(path: Path) -> UsageError:
    return UsageError("key.malformed", f"The key at {path} is damaged or cut short. Copy it again from its source.")


def _unsupported(path: Path, what: str) -> UsageError:
    return UsageError(
        "key.unsupported", f"The key at {path} is {what}. The ledger signs with {sshkeys.SUPPORTED}. {_MAKE_ONE}"
    )


def _usable(public: str, path: Path) -> str:
    try:
        sshkeys.parse(public)
    except sshkeys.UnsupportedKey as error:
        raise _unsupported(path, error.what) from None
    except sshkeys.SignatureError:
        raise _damaged(path) from None
    return public


def _body(data: bytes) -> bytes:
    """Return the base64 between the armour lines, however CI settings and editors have mangled its line ends."""
    body = data.partition(_BEGIN)[2].partition(_END)[0]
    return b"".join(body.replace(b"\\r", b"").replace(b"\\n", b"").split())


def _open(data: bytes, path: Path) -> tuple[str, bytes | None]:
    """Return an OpenSSH key file's public key, and its private section unless that is encrypted."""
    try:
        raw = binascii.a2b_base64(_body(data))
        (cipher, _, _), rest = sshkeys.strings(raw.removeprefix(_MAGIC), 3)
        (blob, private), _ = sshkeys.strings(rest[4:], 2)
        (kind, _), _ = sshkeys.strings(blob, 2)
    except ValueError:
        raise _damaged(path) from None
    public = f"{kind.decode('ascii', 'replace')} {sshkeys.encode(blob).decode()}"
    return _usable(public, path), private if cipher == b"none" else None


def _from_seed(seed: bytes) -> Signer:
    point, secret = crypto_sign_seed_keypair(seed)
    return Signer(sshsig.public_key(point), lambda data: crypto_sign(data, secret)[:64])


def _from_private(key: object, path: Path) -> Signer:
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    if isinstance(key, ed25519.Ed25519PrivateKey):
        return _from_seed(key.private_bytes_raw())
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise _unsupported(path, f"of type {type(key).__name__.removesuffix('PrivateKey')}")
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name not in ("secp256r1", "secp384r1", "secp521r1"):
        raise _unsupported(path, f"on the curve {key.curve.name}, which SSH does not use")

    def sign_raw(data: bytes) -> bytes:
        if isinstance(key, rsa.RSAPrivateKey):
            return key.sign(data, padding.PKCS1v15(), SHA256())
        return key.sign(data, ec.ECDSA(sshkeys.curve_hash(key.curve.key_size)))

    public = _usable(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode(), path)
    signer = Signer(public, sign_raw)
    try:
        sshsig.verify(_TRIAL, signer.sign(_TRIAL), public)
    except ValueError:
        raise _damaged(path) from None
    return signer


def _load_openssh(data: bytes, path: Path) -> Signer:
    public, private = _open(data, path)
    if private is None or sshkeys.is_hardware(public):
        try:
            return _from_agent(public)
        except RecordingError as absent:
            also = f", and {absent.__cause__}"
        if sshkeys.is_hardware(public):
            return _from_device(public, path, also, locked=private is None)
        signer = _from_private(_decode(data, path, _passphrase(path, also)), path)
    elif public.startswith(sshkeys.ED25519):
        try:
            signer = _from_seed(sshkeys.strings(private[8:], 3)[0][2][:32])
        except ValueError:
            raise _damaged(path) from None
    else:
        signer = _from_private(_decode(data, path, None), path)
    if signer.public_key != public:
        raise _damaged(path)
    return signer


def _may_ask() -> bool:
    return not os.environ.get("CI") and all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _passphrase(path: Path, also: str = "") -> bytes:
    if given := os.environ.get(PASSPHRASE_VARIABLE):
        return os.fsencode(given)
    if _may_ask():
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


def _decode(data: bytes, path: Path, passphrase: bytes | None) -> object:
    from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    try:
        # Testing an RSA key's primes would take longer than a whole run. A trial signature finds damage as well.
        text = b"\n".join((_BEGIN, _body(data), _END))
        return load_ssh_private_key(text, passphrase, unsafe_skip_rsa_key_validation=True)
    except UnsupportedAlgorithm:
        raise UsageError(
            "key.unsupported",
            f"The key at {path} is encrypted with a cipher that the ledger cannot read. Load it with `ssh-add`, "
            "or encrypt it again with `ssh-keygen -p -Z aes256-ctr`.",
        ) from None
    except (ValueError, InvalidTag, NotImplementedError):
        raise (_wrong_passphrase(path) if passphrase else _damaged(path)) from None


def _load_pem(data: bytes, path: Path) -> Signer:
    if b"BEGIN DSA PRIVATE KEY" in data:
        raise _unsupported(path, "of type ssh-dss")
    locked = b"BEGIN ENCRYPTED" in data or b"Proc-Type: 4,ENCRYPTED" in data
    if locked and not os.environ.get(PASSPHRASE_VARIABLE) and (beside := Path(f"{path}.pub")).is_file():
        # PEM encrypts the public half too, so only the file beside it can say which of the agent's keys this is.
        with suppress(UsageError, RecordingError):
            return _from_agent(_public_in(_read(beside), beside))

    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    passphrase = _passphrase(path) if locked else None
    try:
        key = load_pem_private_key(data, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise (_wrong_passphrase(path) if passphrase else _damaged(path)) from None
    return _from_private(key, path)


def _public_in(data: bytes, path: Path) -> str:
    if data.startswith(b"PuTTY-User-Key-File"):
        raise UsageError(
            "key.unsupported", f"The key at {path} is in PuTTY's format. `puttygen -O private-openssh-new` converts it."
        )
    found = re.match(r"\s*((?:ssh|ecdsa|sk)-[a-z0-9@.-]{1,60})\s+(\S+)", data.decode())
    if not found:
        what = "is not an SSH key" if data.strip() else "is empty"
        raise UsageError("key.malformed", f"The file at {path} {what}. {_MAKE_ONE}")
    return _usable(f"{found[1]} {found[2]}", path)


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
        is_pem = _BEGIN not in data and b"PRIVATE KEY-----" in data
        if is_pem and (signer := _load_pem(data, private)).public_key == public:
            return signer
    raise UsageError(
        "key.not_in_agent",
        f"{path} is a public key, and {why}. Load the private key with `ssh-add`, or give the private key's path.",
    )


def _from_agent(public: str) -> Signer:
    from ledger.signing import sshagent

    agent = sshagent.address()

    def ask(data: bytes | None) -> bytes:
        """Have `data` signed. With none, only see that the key is there."""
        try:
            if not sshagent.holds(agent, sshsig.key_blob(public)):
                raise sshagent.AgentError("ssh-agent does not hold it")
            return b"" if data is None else sshagent.sign(agent, public, data)
        except sshagent.AgentError as error:
            device = "Plug in the device. " if sshkeys.is_hardware(public) else ""
            raise RecordingError(
                "key.agent_failed",
                f"Cannot sign with {sshsig.fingerprint(public)}: {error}. {device}Load the key with `ssh-add`, "
                "then run `ledger recover`.",
            ) from error

    if sshkeys.is_hardware(public):
        ask(None)
        return _HardwareSigner(public, lambda message: sshsig.sign_with(message, public, ask))
    signer = Signer(public, lambda data: sshkeys.to_bare(public, ask(data)))
    signer.sign(_TRIAL)  # an agent may list a key and still refuse to use it
    return signer


def _from_device(public: str, path: Path, also: str, *, locked: bool) -> Signer:
    from ledger.signing import hardware

    if not hardware.program():
        raise UsageError(
            "key.not_in_agent", f"The hardware key at {path} needs OpenSSH's ssh-keygen, which is not installed{also}."
        )
    may_ask, whole_path = _may_ask(), path.absolute()
    if locked and not may_ask:
        raise UsageError(
            "key.locked",
            f"The hardware key at {path} needs a passphrase{also}. Load it with `ssh-add`: only OpenSSH can unlock "
            f"it, which asks on a terminal and does not read {PASSPHRASE_VARIABLE}.",
        )

    def sign(message: bytes) -> bytes:
        try:
            return hardware.sign(whole_path, public, message, may_ask=may_ask)
        except hardware.DeviceError as error:
            raise RecordingError(
                "key.device_failed",
                f"Cannot sign with {sshsig.fingerprint(public)}: {error}. Plug in the device and touch it when it "
                "asks. If a run was left open, `ledger recover` closes it.",
            ) from None

    return _HardwareSigner(public, sign)
