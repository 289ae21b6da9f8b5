"""OpenSSH signatures (SSHSIG).

A signature file is base64 between BEGIN and END lines. Decoded, with `string` a 32-bit big-endian length and bytes:

    "SSHSIG"  uint32 1  string key  string namespace  string ""  string hash name  string signature

`sshkeys` spells out the key and the signature, which is over:

    "SSHSIG"  string namespace  string ""  string hash name  string hash(message)

The namespace is `evidence-ledger`, and the hash is `sha512` or `sha256`. Whatever `verify` accepts,
`ssh-keygen -Y verify` accepts too. Lines may be wrapped in many ways, and anyone can turn an ECDSA signature into a
second valid one, so signature bytes are never an identity.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from ledger.core.format import sshkeys
from ledger.core.format.sshkeys import SignatureError as SignatureError
from ledger.core.format.sshkeys import decode, encode
from ledger.core.format.sshkeys import string as string

NAMESPACE = "evidence-ledger"
# The type of the keys that the ledger makes, and the only one in format 1.
KEY_TYPE = sshkeys.ED25519

_BEGIN = b"-----BEGIN SSH SIGNATURE-----\n"
_END = b"\n-----END SSH SIGNATURE-----"
_ED25519_PREFIX = string(sshkeys.to_wire(KEY_TYPE, bytes(64)))[:-64]


def public_key(raw: bytes) -> str:
    """Spell the 32 bytes of an Ed25519 key as records do: `ssh-ed25519 AAAA…`, with no comment."""
    return f"{KEY_TYPE} {encode(string(KEY_TYPE.encode()) + string(raw)).decode()}"


def key_blob(key: str) -> bytes:
    """Return the wire form of a key that is spelled as records spell it."""
    return sshkeys.parse(key).blob


def fingerprint(key: str) -> str:
    """Return what `ssh-keygen -l` prints for this key."""
    return "SHA256:" + encode(hashlib.sha256(key_blob(key)).digest()).decode().rstrip("=")


@lru_cache(maxsize=256)
def _frame(key: str, algorithm: str) -> tuple[bytes, bytes, bytes | None]:
    """Return all that comes before the signature, all that comes before the digest, and the raw key if Ed25519."""
    parsed = sshkeys.parse(key)
    scope = string(NAMESPACE.encode()) + string(b"") + string(algorithm.encode())
    raw_key = parsed.blob[-32:] if parsed.type == KEY_TYPE else None
    return b"SSHSIG\0\0\0\1" + string(parsed.blob) + scope, b"SSHSIG" + scope, raw_key


def sign(message: bytes, key: str, sign_raw: Callable[[bytes], bytes]) -> bytes:
    """Return a signature file. `sign_raw` gives `key`'s bare signature of its argument: see `sshkeys.to_wire`."""
    return sign_with(message, key, lambda data: sshkeys.to_wire(key, sign_raw(data)))


def sign_with(message: bytes, key: str, sign_wire: Callable[[bytes], bytes]) -> bytes:
    """The same, where `sign_wire` answers in wire form, as ssh-agent does."""
    # A record's identity rests on SHA-256 already, and most processors compute it several times faster.
    head, signed, _ = _frame(key, "sha256")
    text = encode(head + string(sign_wire(signed + string(hashlib.sha256(message).digest()))))
    return _BEGIN + b"\n".join(text[at : at + 70] for at in range(0, len(text), 70)) + _END + b"\n"


def verify(message: bytes, signature: bytes, key: str) -> None:
    """Raise `SignatureError` unless `signature` is `key`'s signature over `message`."""
    armour = signature.removesuffix(b"\n")
    if not (armour.startswith(_BEGIN) and armour.endswith(_END)):
        raise SignatureError("it is not an armoured SSH signature")
    blob = decode(armour[len(_BEGIN) : -len(_END)].replace(b"\n", b""))
    # All before the signature follows from the key and the hash name, so comparing it replaces a parser.
    for algorithm, digest in (("sha256", hashlib.sha256), ("sha512", hashlib.sha512)):
        head, signed, raw_key = _frame(key, algorithm)
        if raw_key and blob[:-64] == head + _ED25519_PREFIX:  # the usual case, where all but 64 bytes follow
            try:
                crypto_sign_open(blob[-64:] + signed + string(digest(message).digest()), raw_key)
            except BadSignatureError:
                raise SignatureError("it does not match these bytes") from None
            return
        if not raw_key and blob == head + string(wire := blob[len(head) + 4 :]):
            sshkeys.verify(key, wire, signed + string(digest(message).digest()))
            return
    raise SignatureError(f"it was not made by the record's signer in the namespace {NAMESPACE}")
