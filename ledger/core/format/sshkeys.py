"""The kinds of SSH key that may sign, and their signatures as the SSH wire carries them.

`string` is a 32-bit big-endian length and bytes, and `mpint` a string that holds a positive number in the fewest
bytes of two's complement. A key is `string type`, and a signature `string algorithm`, followed by:

    type                            key                                      signature
    ssh-ed25519                     string 32 bytes                          string 64 bytes
    ecdsa-sha2-nistp256, 384, 521   string curve  string uncompressed point  string (mpint r  mpint s)
    ssh-rsa                         mpint e  mpint n                         string PKCS #1 v1.5
    sk-…@openssh.com                as above, then string application        as above, then byte flags  uint32 counter

The algorithm is the key's type, except for RSA, where it is `rsa-sha2-256` or `rsa-sha2-512`. In place of the data, a
hardware (`sk-`) key signs `SHA-256(application)  flags  counter  SHA-256(data)`.

`cryptography` is slow to import, so only ECDSA and RSA keys load it.
"""

import binascii
import hashlib
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.hashes import HashAlgorithm

ED25519, RSA = "ssh-ed25519", "ssh-rsa"
_SK_ED25519 = "sk-ssh-ed25519@openssh.com"
_CURVES = {
    "ecdsa-sha2-nistp256": 256,
    "ecdsa-sha2-nistp384": 384,
    "ecdsa-sha2-nistp521": 521,
    "sk-ecdsa-sha2-nistp256@openssh.com": 256,
}
TYPES = (ED25519, RSA, *_CURVES, _SK_ED25519)
SUPPORTED = "Ed25519, ECDSA, RSA of 2048 bits or more, and hardware (sk-) keys"

_RSA_BITS = range(2048, 16384 + 1)  # OpenSSH reads none larger
_APPLICATION_BYTES = 1024  # so that a signature, which holds its key, stays within what a reader loads


class SignatureError(ValueError):
    """The key or the signature is malformed, or this is not the key's signature over these bytes."""


class UnsupportedKey(SignatureError):
    """The key may be sound, but is not of a kind that may sign. `what` completes "the key is"."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the key is {what}")
        self.what = what


class Key(NamedTuple):
    """`checks` has, for each algorithm, a test of the bytes in a signature's string against the data."""

    type: str
    blob: bytes
    application: bytes | None
    checks: dict[str, Callable[[bytes, bytes], bool]]


def string(data: bytes) -> bytes:
    """Encode an SSH wire string."""
    return len(data).to_bytes(4, "big") + data


def strings(data: bytes, count: int) -> tuple[list[bytes], bytes]:
    """Split `count` SSH wire strings off the front."""
    found = []
    for _ in range(count):
        end = 4 + int.from_bytes(data[:4], "big")
        if end > len(data):
            raise SignatureError("it is cut short")
        found.append(data[4:end])
        data = data[end:]
    return found, data


def encode(data: bytes) -> bytes:
    return binascii.b2a_base64(data, newline=False)


def decode(text: bytes) -> bytes:
    try:
        data = binascii.a2b_base64(text)
    except binascii.Error:
        data = b""
    if encode(data) != text:
        raise SignatureError("it is not canonical base64")
    return data


def is_hardware(key: str) -> bool:
    return key.startswith("sk-")


@lru_cache(maxsize=256)
def parse(key: str) -> Key:
    """Read `TYPE BASE64`. A key has one spelling only, since keys are compared as text."""
    kind, _, text = key.partition(" ")
    if kind not in TYPES:
        named = "".join(it if it.isascii() and (it.isalnum() or it in "@.-") else "?" for it in kind[:60])
        raise UnsupportedKey(f"of type {named}")
    blob, hardware = decode(text.encode("ascii", "replace")), is_hardware(kind)
    edwards = kind in (ED25519, _SK_ED25519)
    (name, *fields), rest = strings(blob, (2 if edwards else 3) + hardware)
    application = fields.pop() if hardware else None
    if name != kind.encode() or rest or (edwards and len(fields[0]) != 32):
        raise SignatureError("the key is malformed")
    if application and (b"\0" in application or len(application) > _APPLICATION_BYTES):
        raise SignatureError("the key's application is malformed")
    if edwards:
        return Key(kind, blob, application, {kind: partial(_ed25519_holds, fields[0])})
    return Key(kind, blob, application, _rsa(*fields) if kind == RSA else {kind: _ecdsa(kind, *fields)})


def verify(key: str, signature: bytes, data: bytes) -> None:
    """Raise `SignatureError` unless `signature`, in wire form, is `key`'s over `data`."""
    parsed = parse(key)
    (algorithm, value), rest = strings(signature, 2)
    check = parsed.checks.get(algorithm.decode("ascii", "replace"))
    if check is None:
        raise SignatureError(f"its algorithm is not {' or '.join(parsed.checks)}")
    if len(rest) != (0 if parsed.application is None else 5):
        raise SignatureError("it is malformed")
    if parsed.application is not None:
        # The flags say whether the key was touched. Nothing attests the device, so they prove nothing to a reader.
        data = hashlib.sha256(parsed.application).digest() + rest + hashlib.sha256(data).digest()
    if not check(value, data):
        raise SignatureError("it does not match these bytes")


def to_wire(key: str, bare: bytes) -> bytes:
    """Frame a bare signature: Ed25519's 64 bytes, ECDSA in DER, or RSA PKCS #1 v1.5 with SHA-256."""
    kind = key.partition(" ")[0]
    if kind in _CURVES:
        from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

        bare = b"".join(string(_number_bytes(number)) for number in decode_dss_signature(bare))
    return string(b"rsa-sha2-256" if kind == RSA else kind.encode()) + string(bare)


def to_bare(key: str, signature: bytes) -> bytes:
    """Undo `to_wire`."""
    (_, value), _ = strings(signature, 2)
    return _der(value) if key.partition(" ")[0] in _CURVES else value


def curve_hash(bits: int) -> "HashAlgorithm":
    """Return the hash that SSH pairs with a curve of this size."""
    from cryptography.hazmat.primitives import hashes

    return hashes.SHA256() if bits == 256 else hashes.SHA384() if bits == 384 else hashes.SHA512()


def _number_bytes(number: int) -> bytes:
    return number.to_bytes(number.bit_length() // 8 + 1, "big")


def _number(data: bytes) -> int:
    number = int.from_bytes(data, "big")
    if _number_bytes(number) != data:
        raise SignatureError("it holds a number that is negative or padded")
    return number


def _ed25519_holds(point: bytes, value: bytes, data: bytes) -> bool:
    try:
        # The two are passed joined, so a longer value would stand for the start of the data.
        return len(value) == 64 and crypto_sign_open(value + data, point) == data
    except BadSignatureError:
        return False


def _passes(check: Callable[[], None]) -> bool:
    from cryptography.exceptions import InvalidSignature

    try:
        check()
    except InvalidSignature:
        return False
    return True


def _der(value: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

    numbers, rest = strings(value, 2)
    if rest:
        raise SignatureError("it is malformed")
    return encode_dss_signature(*map(_number, numbers))


def _ecdsa(kind: str, curve: bytes, point: bytes) -> Callable[[bytes, bytes], bool]:
    from cryptography.hazmat.primitives.asymmetric import ec

    bits = _CURVES[kind]
    if curve != b"nistp%d" % bits or not point.startswith(b"\4"):
        raise SignatureError("the key is malformed")
    group = ec.SECP256R1() if bits == 256 else ec.SECP384R1() if bits == 384 else ec.SECP521R1()
    try:
        public = ec.EllipticCurvePublicKey.from_encoded_point(group, point)
    except ValueError:
        raise SignatureError("the key is not a point of its curve") from None
    scheme = ec.ECDSA(curve_hash(bits))
    return lambda value, data: _passes(partial(public.verify, _der(value), data, scheme))


def _rsa(exponent: bytes, modulus: bytes) -> dict[str, Callable[[bytes, bytes], bool]]:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    e, n = _number(exponent), _number(modulus)
    if n.bit_length() not in _RSA_BITS:
        raise UnsupportedKey(f"an RSA key of {n.bit_length()} bits")
    # With an exponent of 1 anyone can sign, and a huge one makes each check slow.
    if not (3 <= e < 2**64 and e % 2 and n % 2):
        raise SignatureError("the key is malformed")
    public = rsa.RSAPublicNumbers(e, n).public_key()

    def holds(hash: "HashAlgorithm", value: bytes, data: bytes) -> bool:
        # Some agents drop leading zeros, which happens to one signature in 256. OpenSSH puts them back too.
        whole = value.rjust((n.bit_length() + 7) // 8, b"\0")
        return _passes(partial(public.verify, whole, data, padding.PKCS1v15(), hash))

    return {"rsa-sha2-256": partial(holds, hashes.SHA256()), "rsa-sha2-512": partial(holds, hashes.SHA512())}
