"""Read RFC 3161 tokens, and check them offline against the reader's roots. A certificate in a token is never a root."""

from __future__ import annotations

import hashlib
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ledger.core.errors import UsageError

if TYPE_CHECKING:
    from cryptography.x509 import Certificate


if TYPE_CHECKING:
    from cryptography.x509 import Certificate

TOKEN_BYTES = 256 * 1024

_GRANTED = ("granted", "granted_with_mods")
_HASHES = ("sha256", "sha384", "sha512")

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*+-----END CERTIFICATE-----")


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


def read_token(data: bytes, message: bytes, known: Sequence[Certificate] = ()) -> Token:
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


@dataclass(frozen=True)
class Roots:
    """The certificates that the reader trusts."""

    certificates: tuple[Certificate, ...]


@dataclass(frozen=True)
class TokenCheck:
    """`time` is spelled like a record's `created`, and is given only for a verified token."""

    state: Literal["verified", "unchecked", "invalid"]
    time: str | None
    reason: str


def load_roots(data: bytes, filename: str) -> Roots:
    """Read a PEM bundle, or one DER certificate."""
    from cryptography import x509

    blocks = _PEM.findall(data)
    load = x509.load_pem_x509_certificate if blocks else x509.load_der_x509_certificate
    found: dict[Certificate, None] = {}
    for block in blocks or [data]:
        try:
            with parsing():
                certificate = load(block)
                _ = certificate.subject, certificate.issuer, certificate.serial_number  # parsed on first use
        except BadToken:
            continue  # system bundles hold old roots that no longer parse, and leaving one out trusts less
        found[certificate] = None
    if not found:
        raise UsageError(
            "timestamp.bad_roots",
            f"{filename} holds no readable certificate. Give the authority's root certificate, as PEM or DER.",
        )
    return Roots(tuple(found))


def check_token(token: bytes, message: bytes, roots: Roots | None) -> TokenCheck:
    """Tell whether `token` shows that `message` existed by some time."""
    try:
        read = read_token(token, message, roots.certificates if roots else ())
    except BadToken as error:
        return TokenCheck("invalid", None, str(error))
    except Unsupported as error:
        return TokenCheck("unchecked", None, str(error))
    if roots is None:
        return TokenCheck("unchecked", None, "no roots were given; pass --timestamp-roots")
    if not available():
        return TokenCheck("unchecked", None, "checking its authority needs the extra `timestamps`")
    try:
        with parsing():
            return _check_chain(read, message, roots)
    except BadToken:  # never "invalid", or a reader without the extra would get a better result
        return TokenCheck("unchecked", None, "its certificates could not be read")


def _check_chain(token: Token, message: bytes, roots: Roots) -> TokenCheck:
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    trusted = _relevant(token, roots)
    if not trusted:
        return TokenCheck("unchecked", None, "its authority is not under the given roots")
    # The library trusts `tsa_certificate` and `intermediates` as it does roots, so only the reader's may go there.
    signer = token.signer if token.signer in trusted else None
    response = decode_timestamp_response(token.der)
    try:
        VerifierBuilder(roots=trusted, tsa_certificate=signer).build().verify_message(response, message)
    except VerificationError:
        return TokenCheck(
            "unchecked", None, "its certificate was not valid for timestamping under the given roots at that time"
        )
    time = response.tst_info.gen_time.replace(tzinfo=None).isoformat(timespec="milliseconds")
    return TokenCheck("verified", f"{time}Z", "its authority is under the given roots")


def _relevant(token: Token, roots: Roots) -> list[Certificate]:
    """Return the roots that a chain could reach by name. Loading a whole system bundle for each token is slow."""
    names = {name for item in (token.signer, *token.certificates) for name in (item.subject, item.issuer)}
    while True:
        found = [item for item in roots.certificates if item.subject in names]
        issuers = {item.issuer for item in found}
        if issuers <= names:
            return found
        names |= issuers
