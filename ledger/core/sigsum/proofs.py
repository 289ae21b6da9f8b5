"""Leaves, cosigned tree heads, proofs of logging, and ranges of leaves.

The checks here show that the data hold together under one log's key. Whether that log and its witnesses deserve trust
is the separate question that `TreeHead.witnessed` answers.
"""

import re
from base64 import b64encode
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from ledger.core.sigsum import merkle
from ledger.core.sigsum.policy import LogPolicy

LEAF_BYTES = 128
TEXT_BYTES = 256 * 1024

_NUMBER, _HASH, _SIGNATURE = "(0|[1-9][0-9]{0,18})", "([0-9a-fA-F]{64})", "([0-9a-fA-F]{128})"
_COSIGNATURE = f"cosignature={_HASH} {_NUMBER} {_SIGNATURE}\n"


class Invalid(ValueError):
    """The data are malformed, or do not prove what they claim. The argument says why."""


def digest(data: bytes) -> bytes:
    return sha256(data).digest()


def checksum_of(sha256_hex: str) -> bytes:
    """Return the checksum under which a file with this hash is logged."""
    return digest(bytes.fromhex(sha256_hex))


def _signed(key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        crypto_sign_open(signature + message, key)
    except BadSignatureError:
        return False
    return True


def _match(pattern: str, data: bytes, what: str) -> re.Match[str]:
    if len(data) > TEXT_BYTES or not (found := re.fullmatch(pattern, data.decode("latin-1"))):
        raise Invalid(f"{what} is not in Sigsum's format")
    return found


def to_sign(checksum: bytes) -> bytes:
    """Return what a submitter signs. A checksum is the hash of a message, and a message the hash of a file."""
    return b"sigsum.org/v1/tree-leaf\0" + checksum


class Leaf(NamedTuple):
    checksum: bytes
    signature: bytes
    key_hash: bytes

    @classmethod
    def at(cls, leaves: bytes | bytearray, offset: int) -> "Leaf":
        data = bytes(leaves[offset : offset + LEAF_BYTES])
        return cls(data[:32], data[32:96], data[96:])

    @property
    def hash(self) -> bytes:
        return merkle.leaf_hash(b"".join(self))

    def signed_by(self, key: bytes) -> bool:
        return self.key_hash == digest(key) and _signed(key, to_sign(self.checksum), self.signature)


def parse_leaves(data: bytes) -> bytes:
    """Turn a reply to `get-leaves` into leaves of 128 bytes, end to end."""
    pattern = f"leaf={_HASH} {_SIGNATURE} {_HASH}\n"
    return bytes.fromhex("".join("".join(_match(pattern, line, "a leaf").groups()) for line in data.splitlines(True)))


@dataclass(frozen=True)
class TreeHead:
    """Each cosignature is a witness's key hash, its time in seconds since 1970, and its signature."""

    size: int
    root: bytes
    signature: bytes
    cosignatures: list[tuple[bytes, int, bytes]]

    @classmethod
    def parse(cls, data: bytes) -> "TreeHead":
        pattern = f"size={_NUMBER}\nroot_hash={_HASH}\nsignature={_SIGNATURE}\n((?:{_COSIGNATURE})*)"
        size, root, signature, rest = _match(pattern, data, "the tree head").groups()[:4]
        found = [(bytes.fromhex(key), int(at), bytes.fromhex(sig)) for key, at, sig in re.findall(_COSIGNATURE, rest)]
        return cls(int(size), bytes.fromhex(root), bytes.fromhex(signature), found)

    def _checkpoint(self, log: bytes) -> bytes:
        return b"sigsum.org/v1/tree/%s\n%d\n%s\n" % (digest(log).hex().encode(), self.size, b64encode(self.root))

    def check(self, log: bytes) -> None:
        if not _signed(log, self._checkpoint(log), self.signature):
            raise Invalid("the tree head is not signed by the log's key")

    def witnessed(self, log: bytes, policy: LogPolicy) -> int | None:
        """Return the time from which the quorum held, 0 if the policy wants none, or None if it is not met."""
        if log not in policy.logs:
            return None
        known = {digest(key): key for key in policy.witnesses.values()}
        cosigners: set[bytes] = set()
        since = 0
        for key_hash, time, signature in sorted(self.cosignatures, key=lambda item: item[1]):
            if policy.satisfied_by(cosigners):
                break
            message = b"cosignature/v1\ntime %d\n%s" % (time, self._checkpoint(log))
            if (key := known.get(key_hash)) and _signed(key, message, signature):
                cosigners.add(key)
                since = time
        return since if policy.satisfied_by(cosigners) else None


@dataclass(frozen=True)
class Inclusion:
    """A tree head, and the path to it from the leaf at `index`."""

    head: TreeHead
    index: int
    path: list[bytes]

    @classmethod
    def parse(cls, data: bytes) -> "Inclusion":
        """Read the replies to `get-tree-head` and `get-inclusion-proof`, with an empty line between them."""
        first, gap, rest = data.partition(b"\n\n")
        head = TreeHead.parse(first + gap[:1])
        if head.size == 1 and not gap:  # the one leaf is the root, so there is no path
            return cls(head, 0, [])
        found = _match(f"leaf_index={_NUMBER}\n((?:node_hash={_HASH}\n)+)", rest, "the inclusion path")
        return cls(head, int(found[1]), [bytes.fromhex(node) for node in re.findall(_HASH, found[2])])

    def check(self, log: bytes, leaf_hash: bytes) -> None:
        self.head.check(log)
        if not merkle.includes(self.head.root, self.head.size, self.index, leaf_hash, self.path):
            raise Invalid("the inclusion path does not lead to the tree head")


def write_proof(log: bytes, leaf: Leaf, inclusion: bytes) -> bytes:
    """Return a proof of version 2, as `sigsum-verify` reads it."""
    preamble = f"version=2\nlog={digest(log).hex()}\nleaf={leaf.key_hash.hex()} {leaf.signature.hex()}\n\n"
    return preamble.encode() + inclusion


def check_proof(proof: bytes, message: bytes, submitters: Collection[bytes], log: bytes) -> Inclusion:
    """Raise `Invalid` unless one of `submitters` put `message` into this log."""
    first, _, rest = proof.partition(b"\n\n")
    found = _match(f"version=2\nlog={_HASH}\nleaf={_HASH} {_SIGNATURE}", first, "the proof")
    log_hash, key_hash, signature = map(bytes.fromhex, found.groups())
    if log_hash != digest(log):
        raise Invalid("the proof is from another log")
    leaf = Leaf(digest(message), signature, key_hash)
    if not any(leaf.signed_by(key) for key in submitters):
        raise Invalid("the leaf is not the submit key's signature over this record")
    inclusion = Inclusion.parse(rest)
    inclusion.check(log, leaf.hash)
    return inclusion


@dataclass(frozen=True)
class Range:
    """Every leaf of a log from the index `first` up to `head`."""

    head: TreeHead
    first: int
    leaves: bytes

    def signed_by(self, keys: Collection[bytes]) -> Iterator[tuple[int, bytes]]:
        """Yield the index and checksum of each leaf that one of `keys` signed. A log cannot make one up."""
        wanted = {digest(key): key for key in keys}
        data = self.leaves
        for at in range(0, len(data), LEAF_BYTES):
            if (key := wanted.get(data[at + 96 : at + 128])) and (leaf := Leaf.at(data, at)).signed_by(key):
                yield self.first + at // LEAF_BYTES, leaf.checksum


def check_range(inclusion: bytes, leaves: bytes, log: bytes, size: int, root: bytes) -> Range:
    """Raise `Invalid` unless `leaves` are all that the log added to the tree with this `size` and `root`.

    `inclusion` is that of the first leaf.
    """
    proof = Inclusion.parse(inclusion)
    head = proof.head
    if proof.index != size or len(leaves) != (head.size - size) * LEAF_BYTES:
        raise Invalid("its leaves do not reach from the starting tree head to its own")
    proof.check(log, merkle.leaf_hash(leaves[:LEAF_BYTES]))
    before = merkle.frontier(size, head.size, proof.path)
    if merkle.root(before) != root:
        raise Invalid("it does not continue the starting tree head")
    hashes = (merkle.leaf_hash(leaves[at : at + LEAF_BYTES]) for at in range(0, len(leaves), LEAF_BYTES))
    if merkle.root(merkle.extend(before, size, hashes)) != head.root:
        raise Invalid("its leaves do not give the root that the log signed")
    return Range(head, size, leaves)
