"""RFC 3161 responses and roots. `openssl ts`, under a root made just now, stands in for a public authority."""

import re
import ssl
import tempfile
from functools import cache
from pathlib import Path

from ledger.core.errors import UsageError
from ledger.core.verify import timestamps
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import refusal
from tests.tsa import Authority

MESSAGE = b"a record\n"


@cache
def _issued():
    """Return genuine responses, their roots, and the roots of another authority of the same name."""
    with tempfile.TemporaryDirectory() as folder:
        own, other = Authority(Path(folder, "own")), Authority(Path(folder, "other"))
        stamps = [own.stamp(MESSAGE), own.stamp(MESSAGE, ("-sha512", "-cert", "-no_nonce"))]
        stamps += [own.stamp(MESSAGE, ("-sha256",)), own.stamp(b"other bytes")]
        return stamps, own.roots.read_bytes(), other.roots.read_bytes()


@cache
def _roots(data):
    return timestamps.load_roots(data, "roots")


def check(mode, data):
    stamps, own, other = _issued()
    if mode == "roots":
        try:
            roots = timestamps.load_roots(data, "roots")
        except UsageError as error:
            return refusal(error, "timestamp")
        state = timestamps.check_token(stamps[0], MESSAGE, roots).state
        assert state != "invalid", "the reader's roots made a sound token read as damaged"
        return f"roots {state}"
    found = timestamps.check_token(data, MESSAGE, _roots(own))
    assert (found.state == "verified") == (found.time is not None) and found.reason.isprintable()
    if found.state == "verified":
        times = {re.search(rb"\x18\x0f([0-9]{14})Z", stamp)[1].decode() for stamp in stamps}
        assert re.sub(r"\D", "", found.time)[:14] in times, "the authority never signed this time"
        for message, roots in ((b"other bytes", _roots(own)), (MESSAGE, _roots(other)), (MESSAGE, None)):
            assert timestamps.check_token(data, message, roots).state != "verified"
    return found.state


def seeds():
    stamps, own, other = _issued()
    yield from ((0, stamp) for stamp in stamps)
    yield from ((1, other + own), (1, ssl.PEM_cert_to_DER_cert(own.decode())))


REACHES = {"verified", "unchecked", "invalid", "roots verified"}
TARGETS = {"tokens": Target(check, seeds, ["token", "roots"], REACHES, ["core/verify/timestamps.py"], "der")}
