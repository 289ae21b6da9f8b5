"""Read an RFC 3161 response, and check all that can be checked without trusting anyone.

This needs no optional extra, so a damaged token is damaged for every reader. Only the certificate chain is left to
rfc3161-client, which cannot tell a damaged token from one by an authority that the reader does not know.
"""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ledger.core.format.errors import install

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

TOKEN_BYTES = 256 * 1024
INSTALL = install("timestamps")

_GRANTED = ("granted", "granted_with_mods")
_HASHES = ("sha256", "sha384", "sha512")


class BadToken(ValueError):
    """Nobody's roots could make this response count. The text says why."""


class Unsupported(Exception):
    """The response may be sound, but uses something that cannot be checked here. The text says what."""


@dataclass(frozen=True)
class Token:
    """A response over the right bytes, signed by `signer`. Nothing in it is trusted yet.

    `der` is the response with its sets sorted, as DER requires and DigiCert does not send. No signed byte differs.
    """

    der: bytes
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
    from asn1crypto import core, tsp
    from cryptography import x509

    if len(data) > TOKEN_BYTES:
        raise BadToken(f"it is larger than {TOKEN_BYTES // 1024} KiB")
    with parsing():
        # Read apart from the token, which a refusal lacks.
        status = tsp.PKIStatusInfo.load(core.Sequence.load(data, strict=True).contents)["status"].native
        if status not in _GRANTED:
            raise BadToken(f"the authority did not grant it ({str(status).replace('rejection', 'rejected')[:30]})")
        token = tsp.TimeStampResp.load(data)["time_stamp_token"]
        signed_data = token["content"]
        content = bytes(signed_data["encap_content_info"]["content"])
        info = tsp.TSTInfo.load(content, strict=True)
        imprint = info["message_imprint"]
        if hashlib.new(_hash_name(imprint["hash_algorithm"]), message).digest() != imprint["hashed_message"].native:
            raise BadToken("it stamps other bytes")
        listed = sorted(item.dump() for item in signed_data["certificates"] or ())
        certificates = [x509.load_der_x509_certificate(item) for item in listed]
        (signer_info,) = signed_data["signer_infos"]
        named = signer_info["sid"].chosen
        wanted = named["serial_number"].native, named["issuer"].dump()
        for signer in (*certificates, *known):
            if (signer.serial_number, signer.issuer.public_bytes()) == wanted:
                _check_signature(signer_info, content, signer)
                return Token(_sorted(token), signer, certificates, info["nonce"].native)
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


def _sorted(token: Any) -> bytes:
    """Return a plainly granted response that holds `token`, with the members of its unsigned sets in order."""
    from asn1crypto import tsp

    signed_data = token["content"]
    for name in ("digest_algorithms", "certificates"):
        if signed_data[name]:
            signed_data[name] = sorted(signed_data[name], key=lambda item: item.dump())
    return bytes(tsp.TimeStampResp({"status": {"status": "granted"}, "time_stamp_token": token}).dump())


def _check_signature(signer_info: Any, content: bytes, certificate: Certificate) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

    name, attributes = _hash_name(signer_info["digest_algorithm"]), signer_info["signed_attrs"]
    digests = [value.native for it in attributes if it["type"].native == "message_digest" for value in it["values"]]
    if digests != [hashlib.new(name, content).digest()]:
        raise BadToken("its signature is over another time or imprint")
    key, algorithm = certificate.public_key(), getattr(hashes, name.upper())()
    signature, signed = signer_info["signature"].native, attributes.untag().dump()  # RFC 5652, section 5.4
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, signed, ec.ECDSA(algorithm))
        elif (
            isinstance(key, rsa.RSAPublicKey) and signer_info["signature_algorithm"]["algorithm"].native != "rsassa_pss"
        ):
            key.verify(signature, signed, padding.PKCS1v15(), algorithm)
        else:
            raise Unsupported("it is signed with neither ECDSA nor RSA PKCS #1 v1.5")
    except InvalidSignature:
        raise BadToken("its signature is wrong") from None


def _hash_name(algorithm: Any) -> str:
    if (name := algorithm["algorithm"].native) not in _HASHES:
        raise Unsupported("it uses a hash other than SHA-256, SHA-384 and SHA-512")
    return str(name)
