"""Talking to one Sigsum log. It is sent hashes, signatures and public keys, and all that it answers is checked."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx

from ledger import network
from ledger.core.errors import RecordingError
from ledger.core.format import sigsum
from ledger.core.format.sigsum import LEAF_BYTES, Leaf, LogPolicy, TreeHead
from ledger.options import Progress

_REQUEST_SECONDS = 15.0
_REPLY_BYTES = 2 * 1024 * 1024
_BATCH = 4096
_TRIES = 3


class LogUnavailable(RecordingError):
    """The log is down, or answered with something that proves nothing."""

    def __init__(self, why: str) -> None:
        super().__init__("log.unavailable", f"The transparency log cannot be used: {why}.")


class LogClient:
    """The log with the key `key`, at the address that `policy` gives. `patience` is how long a proof may take."""

    def __init__(self, key: bytes, policy: LogPolicy, patience: float, token: str | None = None) -> None:
        self._key = key
        self._policy = policy
        self._url = str(policy.logs[key]).rstrip("/")
        self._patience = patience
        self._token = {"Sigsum-Token": token} if token else {}

    @contextmanager
    def _session(self) -> Iterator[httpx.Client]:
        try:
            with network.connect(self._url, _REQUEST_SECONDS) as http:
                yield http
        except sigsum.InvalidProof as error:
            raise LogUnavailable(f"it answered, but {error}") from None
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            raise LogUnavailable(f"it cannot be reached ({type(error).__name__})") from None

    def _ask(self, http: httpx.Client, path: str, body: str | None = None, *, also: int = 200) -> bytes | None:
        """Return the reply, or None for the status `also`. Every request may be repeated without harm."""
        for tries in range(1, _TRIES + 1):
            try:
                status, reply = self._once(http, path, body)
                if status < 500:
                    break
            except httpx.TransportError:
                if tries == _TRIES:
                    raise
            time.sleep(0.1 * tries)
        if status not in (200, also):
            hint = ". It may want a token in LEDGER_LOG_TOKEN, or limit leaves a day" if status in (403, 429) else ""
            raise LogUnavailable(f"it answered {path.partition('/')[0]} with HTTP {status}{hint}")
        return reply if status == 200 else None

    def _once(self, http: httpx.Client, path: str, body: str | None) -> tuple[int, bytes]:
        deadline, headers = time.monotonic() + _REQUEST_SECONDS, self._token if body else {}
        with http.stream("POST" if body else "GET", f"{self._url}/{path}", content=body, headers=headers) as response:
            try:
                return response.status_code, network.read_reply(response.iter_raw(), _REPLY_BYTES, deadline)
            except (network.TooLong, TimeoutError):
                raise LogUnavailable("its reply is too long or too slow") from None

    def _head(self, http: httpx.Client) -> tuple[bytes, TreeHead] | None:
        """Return the newest tree head, if it has the quorum."""
        text = self._ask(http, "get-tree-head") or b""
        head = TreeHead.parse(text)
        head.check(self._key)
        return None if head.witnessed(self._key, self._policy) is None else (text, head)

    def _inclusion(self, http: httpx.Client, text: bytes, head: TreeHead, leaf_hash: bytes) -> bytes | None:
        if head.size < 2:
            return text if head.root == leaf_hash else None
        path = self._ask(http, f"get-inclusion-proof/{head.size}/{leaf_hash.hex()}", also=404)
        return path and text + b"\n" + path

    def head(self) -> tuple[bytes, TreeHead]:
        """Return the newest tree head, as it was sent and as it reads."""
        with self._session() as http:
            if (found := self._head(http)) is None:
                raise LogUnavailable("its tree head has too few cosignatures. Witnesses may be down")
            return found

    def submit(self, message: bytes, key: bytes, sign: Callable[[bytes], bytes]) -> bytes:
        """Log a message, and return a proof that has the quorum. Logging it again adds nothing."""
        checksum = sigsum.digest(message)
        leaf = Leaf(checksum, sign(sigsum.to_sign(checksum)), sigsum.digest(key))
        body = f"message={message.hex()}\nsignature={leaf.signature.hex()}\npublic_key={key.hex()}\n"
        deadline, pause, accepted = time.monotonic() + self._patience, 0.02, False
        with self._session() as http:
            while time.monotonic() < deadline:
                accepted = accepted or self._ask(http, "add-leaf", body, also=202) is not None
                found = self._head(http) if accepted else None
                if found and (inclusion := self._inclusion(http, *found, leaf.hash)):
                    proof = sigsum.write_proof(self._key, leaf, inclusion)
                    sigsum.check_proof(proof, message, [key], self._key)
                    return proof
                time.sleep(pause)
                pause = min(2 * pause, 2)
        raise LogUnavailable(f"it gave no proof with the witnesses' quorum in {self._patience:g} s")

    def range(self, size: int, root: bytes, most: int, progress: Progress | None = None) -> tuple[bytes, sigsum.Range]:
        """Fetch all leaves since the tree with this `size` and `root`. Return the first one's inclusion with them."""
        text, head = self.head()
        wanted = head.size - size
        if not 0 < wanted <= most:
            raise LogUnavailable(f"it has {max(wanted, 0):,} leaves to fetch, and a range holds from 1 to {most:,}")
        leaves = bytearray()
        with self._session() as http:
            while (done := len(leaves) // LEAF_BYTES) < wanted:
                reply = self._ask(http, f"get-leaves/{size + done}/{min(size + done + _BATCH, head.size)}")
                if not reply:
                    raise LogUnavailable("it holds back leaves")
                leaves += sigsum.parse_leaves(reply)
                if progress:
                    progress(len(leaves) // LEAF_BYTES, wanted)
            inclusion = self._inclusion(http, text, head, Leaf.at(leaves, 0).hash) or b""
            return inclusion, sigsum.check_range(inclusion, bytes(leaves), self._key, size, root)
