"""A key that is ready to sign, wherever its private half is."""

from collections.abc import Callable
from typing import NoReturn

from ledger.core.format import sshsig
from ledger.core.format.errors import UsageError

# These bytes are not a record, so signing them grants nothing.
TEST_MESSAGE = b"evidence-ledger: can this key sign?"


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


class HardwareSigner(Signer):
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
