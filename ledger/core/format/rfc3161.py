"""Read an RFC 3161 response, and check all that can be checked without trusting anyone.

rfc3161-client parses it, and the verifier has it check the chain. Two things are done here that it lacks. It
refuses sets that are not sorted, which DigiCert sends. And it checks a signature only under a trusted chain, so it
cannot tell a damaged token from one by an authority that the reader does not know.
"""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from rfc3161_client import TimeStampResponse

TOKEN_BYTES = 256 * 1024
INSTALL = "pip install 'evidence-ledger[timestamps]'"

_SET, _TAGGED_0 = 0x31, 0xA0
_GRANTED = bytes.fromhex("3003020100")
_STATUSES = {2: "rejected", 3: "waiting", 4: "revocation warning", 5: "revoked"}
# The contents of object identifiers.
_NIST_HASH = bytes.fromhex("6086480165030402")
_HASHES = {_NIST_HASH + b"\1": "sha256", _NIST_HASH + b"\2": "sha384", _NIST_HASH + b"\3": "sha512"}
_MESSAGE_DIGEST = bytes.fromhex("2a864886f70d010904")
_RSA_PSS = bytes.fromhex("2a864886f70d01010a")


class BadToken(ValueError):
    """Nobody's roots could make this response count. The text says why."""


class Unsupported(Exception):
    """The response may be sound, but uses something that cannot be checked here. The text says what."""


@dataclass(frozen=True)
class Token:
    """A response over the right bytes, signed by `signer`. Nothing in it is trusted yet."""

    response: TimeStampResponse
    signer: Certificate
    certificates: list[Certificate]
    nonce: int | None


def available() -> bool:
    try:
        import rfc3161_client  # noqa: F401
    except ImportError:
        return False
    return True


def read(data: bytes, message: bytes, known: Sequence[Certificate] = ()) -> Token:
    """Raises `BadToken` or `Unsupported`. `known` is searched for a signing certificate that the response omits."""
    from cryptography import x509
    from rfc3161_client import decode_timestamp_response

    if len(data) > TOKEN_BYTES:
        raise BadToken(f"it is larger than {TOKEN_BYTES // 1024} KiB")
    with parsing():
        normal, content, signer_info = _normalise(data)
        response = decode_timestamp_response(normal)
        info = response.tst_info
        _, _, imprint, *_ = _items(content)
        algorithm, digest = _items(imprint)
        if hashlib.new(_hash_name(algorithm), message).digest() != _content(digest):
            raise BadToken("it stamps other bytes")
        certificates = [x509.load_der_x509_certificate(item) for item in sorted(response.signed_data.certificates)]
        (named,) = response.signed_data.signer_infos
        for signer in (*certificates, *known):
            if signer.serial_number == named.serial_number and signer.issuer == named.issuer:
                _check_signature(signer_info, content, signer)
                return Token(response, signer, certificates, info.nonce)
    raise Unsupported("its signing certificate is neither in the token nor among the roots")


@contextmanager
def parsing() -> Iterator[None]:
    """Turn whatever the parsers raise on hostile bytes, a Rust panic included, into `BadToken`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (BadToken, Unsupported, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise BadToken("it is not a well-formed RFC 3161 response") from error


def _normalise(data: bytes) -> tuple[bytes, bytes, bytes]:
    """Return the response as the library wants it, the signed TSTInfo, and the SignerInfo. No signed byte changes."""
    status, *rest = _items(data)
    number = int.from_bytes(_content(_items(status)[0]), "big")
    if number > 1:  # 1 is "granted with modifications"
        raise BadToken(f"the authority did not grant it ({_STATUSES.get(number, 'unknown status')})")
    (token,) = rest
    kind, wrapper = _items(token)
    (signed_data,) = _items(wrapper)
    fields = [
        _wrap(field[0], *sorted(_items(field))) if field[0] in (_SET, _TAGGED_0) else field
        for field in _items(signed_data)
    ]
    (signer_info,) = _items(fields[-1])
    content = _content(_content(_items(fields[2])[1]))
    token = _wrap(token[0], kind, _wrap(wrapper[0], _wrap(signed_data[0], *fields)))
    return _wrap(data[0], _GRANTED, token), content, signer_info


def _check_signature(signer_info: bytes, content: bytes, certificate: Certificate) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

    _, _, digest_algorithm, attributes, signature_algorithm, signature, *_ = _items(signer_info)
    name = _hash_name(digest_algorithm)
    values = {_content(kind): _content(value) for kind, value in map(_items, _items(attributes))}
    if _content(values[_MESSAGE_DIGEST]) != hashlib.new(name, content).digest():
        raise BadToken("its signature is over another time or imprint")
    key, algorithm = certificate.public_key(), getattr(hashes, name.upper())()
    signed = bytes([_SET]) + attributes[1:]  # RFC 5652, section 5.4
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(_content(signature), signed, ec.ECDSA(algorithm))
        elif isinstance(key, rsa.RSAPublicKey) and _content(_items(signature_algorithm)[0]) != _RSA_PSS:
            key.verify(_content(signature), signed, padding.PKCS1v15(), algorithm)
        else:
            raise Unsupported("it is signed with neither ECDSA nor RSA PKCS #1 v1.5")
    except InvalidSignature:
        raise BadToken("its signature is wrong") from None


def _hash_name(algorithm: bytes) -> str:
    name = _HASHES.get(_content(_items(algorithm)[0]))
    if name is None:
        raise Unsupported("it uses a hash other than SHA-256, SHA-384 and SHA-512")
    return name


def _bounds(data: bytes, at: int) -> tuple[int, int]:
    """Return where the content of the DER value at `at` starts and ends."""
    start, size = at + 2, data[at + 1]
    if size & 0x80:
        start += size & 0x7F
        size = int.from_bytes(data[at + 2 : start], "big")
    if start + size > len(data):
        raise ValueError("cut short")
    return start, start + size


def _content(value: bytes) -> bytes:
    start, end = _bounds(value, 0)
    if end != len(value):
        raise ValueError("trailing bytes")
    return value[start:]


def _items(value: bytes) -> list[bytes]:
    data, at, items = _content(value), 0, []
    while at < len(data):
        end = _bounds(data, at)[1]
        items.append(data[at:end])
        at = end
    return items


def _wrap(tag: int, *items: bytes) -> bytes:
    content = b"".join(items)
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8 or 1, "big")
    return bytes([tag]) + (size if len(content) < 0x80 else bytes([0x80 | len(size)]) + size) + content
