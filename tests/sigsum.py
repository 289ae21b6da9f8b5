"""A stand-in for a Sigsum log with three witnesses. It shares no code with the product, and builds its tree by the
recursive definition in RFC 6962. `tests/studies/test_study_live.py` runs Sigsum's own servers instead."""

import threading
import time
from base64 import b64encode
from hashlib import sha256

from nacl.signing import SigningKey, VerifyKey

from tests import loopback


def H(data):
    return sha256(data).digest()


def _split(leaves):
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return leaves[:half], leaves[half:]


def root(leaves):
    if len(leaves) < 2:
        return H(b"\0" + leaves[0]) if leaves else H(b"")
    return H(b"\1" + b"".join(map(root, _split(leaves))))


def path(leaves, index):
    if len(leaves) == 1:
        return []
    left, right = _split(leaves)
    return [*path(left, index), root(right)] if index < len(left) else [*path(right, index - len(left)), root(left)]


def public(key):
    return bytes(key.verify_key)


class Tree:
    """`awake` is the number of witnesses that cosign. The policy wants two."""

    url = "http://log.invalid"

    def __init__(self):
        self.key = SigningKey.generate()
        self.witnesses = [SigningKey.generate() for _ in range(3)]
        self.awake = 3
        self.leaves = []

    def policy(self, needed=2):
        lines = [f"log {public(self.key).hex()} {self.url}"]
        lines += [f"witness w{n} {public(key).hex()}" for n, key in enumerate(self.witnesses)]
        return "\n".join([*lines, f"group most {needed} w0 w1 w2", "quorum most", ""])

    def add(self, message, key=None):
        """Log a message, by default as a stranger, and return its index."""
        key = key or SigningKey.generate()
        self.leaves.append(H(message) + key.sign(b"sigsum.org/v1/tree-leaf\0" + H(message)).signature + H(public(key)))
        return len(self.leaves) - 1

    def head(self, times=None):
        leaves = list(self.leaves)
        note = f"sigsum.org/v1/tree/{H(public(self.key)).hex()}\n{len(leaves)}\n{b64encode(root(leaves)).decode()}\n"
        text = f"size={len(leaves)}\nroot_hash={root(leaves).hex()}\n"
        text += f"signature={self.key.sign(note.encode()).signature.hex()}\n"
        for key, at in zip(self.witnesses[: self.awake], times or [int(time.time())] * 3, strict=False):
            signature = key.sign(f"cosignature/v1\ntime {at}\n{note}".encode()).signature
            text += f"cosignature={H(public(key)).hex()} {at} {signature.hex()}\n"
        return text.encode()

    def path(self, index, size=None):
        nodes = path(self.leaves[:size], index)
        return (f"leaf_index={index}\n" + "".join(f"node_hash={node.hex()}\n" for node in nodes)).encode()

    def inclusion(self, index):
        return self.head() + (b"\n" + self.path(index) if len(self.leaves) > 1 else b"")

    def proof(self, index):
        leaf = self.leaves[index]
        first = f"version=2\nlog={H(public(self.key)).hex()}\nleaf={leaf[96:].hex()} {leaf[32:96].hex()}\n\n"
        return first.encode() + self.inclusion(index)


class Log(Tree, loopback.Server):
    """It refuses new leaves once it holds `capacity`, and all requests while it is `down`."""

    def __init__(self):
        Tree.__init__(self)
        loopback.Server.__init__(self)
        self.down = False
        self.capacity = None
        self._lock = threading.Lock()

    def parse(self, raw):
        return {name: bytes.fromhex(value) for name, value in (line.split("=") for line in raw.decode().split())}

    def handle(self, request):
        with self._lock:
            return (503, b"down\n") if self.down else self._answer(request.body, *request.path.split("/")[1:])

    def _answer(self, body, endpoint, first=None, second=None):
        if endpoint == "get-tree-head":
            return 200, self.head()
        if endpoint == "get-leaves":  # a log may send fewer than were asked for
            leaves = self.leaves[int(first) : int(second)][:4]
            return 200, "".join(f"leaf={it[:32].hex()} {it[32:96].hex()} {it[96:].hex()}\n" for it in leaves).encode()
        if endpoint == "get-inclusion-proof":
            hashes = [H(b"\0" + leaf).hex() for leaf in self.leaves[: int(first)]]
            if len(hashes) < 2:
                return 400, b"no path in so small a tree\n"
            return (200, self.path(hashes.index(second), int(first))) if second in hashes else (404, b"not found\n")
        VerifyKey(body["public_key"]).verify(b"sigsum.org/v1/tree-leaf\0" + H(body["message"]), body["signature"])
        leaf = H(body["message"]) + body["signature"] + H(body["public_key"])
        if leaf in self.leaves:
            return 200, b""
        if len(self.leaves) == self.capacity:
            return 429, b"rate limit exceeded\n"
        self.leaves.append(leaf)
        return 202, b""
