"""Check RFC 3161 tokens offline, against the reader's roots. A certificate that comes in a token is never a root."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ledger.core.format import rfc3161
from ledger.core.format.errors import UsageError

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*+-----END CERTIFICATE-----")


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
            with rfc3161.parsing():
                certificate = load(block)
                _ = certificate.subject, certificate.issuer, certificate.serial_number  # parsed on first use
        except rfc3161.BadToken:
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
        read = rfc3161.read(token, message, roots.certificates if roots else ())
    except rfc3161.BadToken as error:
        return TokenCheck("invalid", None, str(error))
    except rfc3161.Unsupported as error:
        return TokenCheck("unchecked", None, str(error))
    if roots is None:
        return TokenCheck("unchecked", None, "no roots were given; pass --timestamp-roots")
    if not rfc3161.available():
        return TokenCheck("unchecked", None, f"checking its authority needs an extra: {rfc3161.INSTALL}")
    try:
        with rfc3161.parsing():
            return _check_chain(read, message, roots)
    except rfc3161.BadToken:  # never "invalid", or a reader without the extra would get a better result
        return TokenCheck("unchecked", None, "its certificates could not be read")


def _check_chain(token: rfc3161.Token, message: bytes, roots: Roots) -> TokenCheck:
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


def _relevant(token: rfc3161.Token, roots: Roots) -> list[Certificate]:
    """Return the roots that a chain could reach by name. Loading a whole system bundle for each token is slow."""
    names = {name for item in (token.signer, *token.certificates) for name in (item.subject, item.issuer)}
    while True:
        found = [item for item in roots.certificates if item.subject in names]
        issuers = {item.issuer for item in found}
        if issuers <= names:
            return found
        names |= issuers
