"""OpenSSH signatures (SSHSIG), Ed25519 only.

A signature file is base64 between BEGIN and END lines. Decoded, with `string` a 32-bit big-endian length and bytes:

    "SSHSIG"  uint32 1  string key  string namespace  string ""  string hash name  string signature

    key        = string "ssh-ed25519"  string 32 bytes
    signature  = string "ssh-ed25519"  string 64 bytes

The Ed25519 signature is over:

    "SSHSIG"  string namespace  string ""  string hash name  string hash(message)

The namespace is `evidence-ledger`, and the hash is `sha512` or `sha256`. Whatever `verify` accepts,
`ssh-keygen -Y verify` accepts too. Lines may be wrapped in many ways, so signature bytes are never an identity.
"""

import binascii
import hashlib
from collections.abc import Callable
from functools import lru_cache

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

NAMESPACE = "evidence-ledger"
KEY_TYPE = "ssh-ed25519"

_BEGIN = b"-----BEGIN SSH SIGNATURE-----\n"
_END = b"\n-----END SSH SIGNATURE-----"


class SignatureError(ValueError):
    """The signature is malformed, or is not this key's signature over these bytes."""


def string(data: bytes) -> bytes:
    """Encode an SSH wire string."""
    return len(data).to_bytes(4, "big") + data


_KEY_PREFIX = string(KEY_TYPE.encode()) + (32).to_bytes(4, "big")
_SIGNATURE_PREFIX = (83).to_bytes(4, "big") + string(KEY_TYPE.encode()) + (64).to_bytes(4, "big")


def _encode(data: bytes) -> bytes:
    return binascii.b2a_base64(data, newline=False)


def _decode(text: bytes) -> bytes:
    try:
        data = binascii.a2b_base64(text)
    except binascii.Error:
        data = b""
    if _encode(data) != text:
        raise SignatureError("it is not canonical base64")
    return data


def public_key(raw: bytes) -> str:
    """Spell 32 key bytes as records do: `ssh-ed25519 AAAA…`, with no comment."""
    return f"{KEY_TYPE} {_encode(_KEY_PREFIX + raw).decode()}"


def key_blob(key: str) -> bytes:
    """Return the wire form of a key that is spelled as records spell it."""
    kind, _, text = key.partition(" ")
    blob = _decode(text.encode("ascii", "replace"))
    if kind != KEY_TYPE or blob[:-32] != _KEY_PREFIX:
        raise SignatureError("the signer is not an Ed25519 OpenSSH public key")
    return blob


def fingerprint(key: str) -> str:
    """Return what `ssh-keygen -l` prints for this key."""
    return "SHA256:" + _encode(hashlib.sha256(key_blob(key)).digest()).decode().rstrip("=")


@lru_cache(maxsize=256)
def _frame(key: str, algorithm: str) -> tuple[bytes, bytes, bytes]:
    """Return all that comes before the signature, all that comes before the digest, and the raw key."""
    blob = key_blob(key)
    scope = string(NAMESPACE.encode()) + string(b"") + string(algorithm.encode())
    return b"SSHSIG\0\0\0\1" + string(blob) + scope + _SIGNATURE_PREFIX, b"SSHSIG" + scope, blob[-32:]


def sign(message: bytes, key: str, sign_raw: Callable[[bytes], bytes]) -> bytes:
    """Return a signature file. `sign_raw` gives the 64-byte Ed25519 signature of its argument under `key`."""
    # A record's identity rests on SHA-256 already, and most processors compute it several times faster.
    head, signed, _ = _frame(key, "sha256")
    text = _encode(head + sign_raw(signed + string(hashlib.sha256(message).digest())))
    return _BEGIN + b"\n".join(text[at : at + 70] for at in range(0, len(text), 70)) + _END + b"\n"


def verify(message: bytes, signature: bytes, key: str) -> None:
    """Raise `SignatureError` unless `signature` is `key`'s signature over `message`."""
    armour = signature.removesuffix(b"\n")
    if not (armour.startswith(_BEGIN) and armour.endswith(_END)):
        raise SignatureError("it is not an armoured SSH signature")
    blob = _decode(armour[len(_BEGIN) : -len(_END)].replace(b"\n", b""))
    # All but the last 64 bytes follow from the key and the hash name, so comparing them replaces a parser.
    for algorithm, digest in (("sha256", hashlib.sha256), ("sha512", hashlib.sha512)):
        head, signed, raw_key = _frame(key, algorithm)
        if blob[:-64] == head:
            try:
                crypto_sign_open(blob[-64:] + signed + string(digest(message).digest()), raw_key)
            except BadSignatureError:
                raise SignatureError("it does not match these bytes") from None
            return
    raise SignatureError(f"it was not made by the record's signer in the namespace {NAMESPACE}")
