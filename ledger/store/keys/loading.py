"""From a key file to a signer: by the private key itself, by ssh-agent or by a hardware device.

An unprotected Ed25519 key is read here with no further import, because every run pays for this path.
`cryptography` is loaded only for ECDSA and RSA, to decrypt a key, or to read PEM.
"""

import binascii
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from ledger.core.errors import RecordingError, UsageError
from ledger.core.format import sshkeys, sshsig
from ledger.documents import decode
from ledger.store.keys.signer import TEST_MESSAGE, HardwareSigner, Signer

KEY_VARIABLE = "LEDGER_KEY"
PASSPHRASE_VARIABLE = "LEDGER_KEY_PASSPHRASE"


_FILE_BYTES = 64 * 1024
_BEGIN, _END = b"-----BEGIN OPENSSH PRIVATE KEY-----", b"-----END OPENSSH PRIVATE KEY-----"
_MAGIC = b"openssh-key-v1\0"
_MAKE_ONE = "Make one with `ssh-keygen -t ed25519`."


def load(path: Path) -> Signer:
    """Return a signer that is known to work, short of touching a hardware key, or raise `UsageError`."""
    data = _read(path)
    if _BEGIN in data:
        return _load_openssh(data, path)
    if b"PRIVATE KEY-----" in data:
        return _load_pem(data, path)
    return _load_public(_public_in(data, path), path)


def public_key(path: Path) -> str:
    """Return the public half of the key, without unlocking it where its format allows."""
    data = _read(path)
    if _BEGIN in data:
        return _open(data, path)[0]
    return _load_pem(data, path).public_key if b"PRIVATE KEY-----" in data else _public_in(data, path)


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
        sshsig.verify(TEST_MESSAGE, signer.sign(TEST_MESSAGE), public)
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
    from ledger.store.keys.signer import AgentError, agent_address, agent_holds, sign_with_agent

    agent = agent_address()

    def ask(data: bytes | None) -> bytes:
        """Have `data` signed. With none, only see that the key is there."""
        try:
            if not agent_holds(agent, sshsig.key_blob(public)):
                raise AgentError("ssh-agent does not hold it")
            return b"" if data is None else sign_with_agent(agent, public, data)
        except AgentError as error:
            device = "Plug in the device. " if sshkeys.is_hardware(public) else ""
            raise RecordingError(
                "key.agent_failed",
                f"Cannot sign with {sshsig.fingerprint(public)}: {error}. {device}Load the key with `ssh-add`, "
                "then run `ledger recover`.",
            ) from error

    if sshkeys.is_hardware(public):
        ask(None)
        return HardwareSigner(public, lambda message: sshsig.sign_with(message, public, ask))
    signer = Signer(public, lambda data: sshkeys.to_bare(public, ask(data)))
    signer.sign(TEST_MESSAGE)  # an agent may list a key and still refuse to use it
    return signer


def _from_device(public: str, path: Path, also: str, *, locked: bool) -> Signer:
    from ledger.store.keys import signer

    if not signer.device_program():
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
            return signer.sign_with_device(whole_path, public, message, may_ask=may_ask)
        except signer.DeviceError as error:
            raise RecordingError(
                "key.device_failed",
                f"Cannot sign with {sshsig.fingerprint(public)}: {error}. Plug in the device and touch it when it "
                "asks. If a run was left open, `ledger recover` closes it.",
            ) from None

    return HardwareSigner(public, sign)
