"""Sigsum's formats: the Merkle tree of RFC 6962, trust policies, cosigned tree heads, proofs and ranges of leaves.

The checks here show that the data hold together under one log's key. Whether that log and its witnesses deserve trust
is the separate question that `TreeHead.witnessed` answers.
"""

import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

EMPTY_ROOT = sha256().digest()


POLICY_BYTES = 64 * 1024
NO_QUORUM = "none"

_FORMS = "log KEY [URL], witness NAME KEY [URL], group NAME COUNT MEMBER... or quorum NAME"


LEAF_BYTES = 128
TEXT_BYTES = 256 * 1024

_NUMBER, _HASH, _SIGNATURE = "(0|[1-9][0-9]{0,18})", "([0-9a-fA-F]{64})", "([0-9a-fA-F]{128})"
_COSIGNATURE = f"cosignature={_HASH} {_NUMBER} {_SIGNATURE}\n"


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _sides(index: int, size: int) -> list[bool]:
    """Say of each node on the leaf's inclusion path, from the bottom up, whether it lies to the left."""
    sides, last = [], size - 1
    while last > 0:
        if index % 2 or index < last:  # the last node of a level may have no sibling
            sides.append(index % 2 == 1)
        index, last = index // 2, last // 2
    return sides


def includes(root: bytes, size: int, index: int, leaf: bytes, path: Sequence[bytes]) -> bool:
    """Tell whether `path` leads from the leaf hash `leaf`, at `index`, to the root of a tree of `size` leaves."""
    sides = _sides(index, size)
    if not 0 <= index < size or len(sides) != len(path) or any(len(node) != 32 for node in (leaf, *path)):
        return False
    for on_left, sibling in zip(sides, path, strict=True):
        leaf = node_hash(sibling, leaf) if on_left else node_hash(leaf, sibling)
    return leaf == root


def frontier(index: int, size: int, path: Sequence[bytes]) -> list[bytes]:
    """Return the frontier of the tree before the leaf `index`, from that leaf's path, which `includes` accepted."""
    return [node for on_left, node in zip(_sides(index, size), path, strict=True) if on_left][::-1]


def extend(nodes: Sequence[bytes], size: int, leaves: Iterable[bytes]) -> list[bytes]:
    """Append leaf hashes to the frontier of a tree of `size` leaves."""
    grown = list(nodes)
    for index, node in enumerate(leaves, size):
        while index % 2:
            node, index = node_hash(grown.pop(), node), index // 2
        grown.append(node)
    return grown


def root_hash(nodes: Sequence[bytes]) -> bytes:
    """Return the root of the tree with this frontier."""
    folded = nodes[-1] if nodes else EMPTY_ROOT
    for node in reversed(nodes[:-1]):
        folded = node_hash(node, folded)
    return folded


class BadPolicy(ValueError):
    """The argument says what is wrong, and on which line."""


@dataclass(frozen=True)
class LogPolicy:
    """`logs` maps raw keys to URLs, `witnesses` names to raw keys, and `groups` names to thresholds and members."""

    logs: dict[bytes, str | None] = field(default_factory=dict)
    witnesses: dict[str, bytes] = field(default_factory=dict)
    groups: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    quorum: str = NO_QUORUM

    def satisfied_by(self, cosigners: Collection[bytes]) -> bool:
        met = {NO_QUORUM, *(name for name, key in self.witnesses.items() if key in cosigners)}
        for name, (threshold, members) in self.groups.items():  # a group follows its members
            if len(met.intersection(members)) >= threshold:
                met.add(name)
        return self.quorum in met

    def text(self, log: bytes) -> str:
        """Write the policy with this one log, and with no comments and no addresses of witnesses."""
        lines = [
            f"log {log.hex()} {self.logs[log] or ''}".rstrip(),
            *(f"witness {name} {key.hex()}" for name, key in self.witnesses.items()),
            *(f"group {name} {count} {' '.join(members)}" for name, (count, members) in self.groups.items()),
            f"quorum {self.quorum}",
        ]
        return "".join(f"{line}\n" for line in lines)


def parse_policy(text: str) -> LogPolicy:
    """Raises `BadPolicy`."""
    if len(text) > POLICY_BYTES:
        raise BadPolicy(f"it is longer than {POLICY_BYTES // 1024} KiB")
    policy = LogPolicy()
    quorums: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        words = re.findall(r"[^ \t\r]+", line)
        try:
            if words and not words[0].startswith("#"):
                _add(policy, quorums, words)
        except BadPolicy as error:
            raise BadPolicy(f"line {number} {error}") from None
    if len(quorums) != 1:
        raise BadPolicy("it must have exactly one quorum line")
    if not policy.logs:
        raise BadPolicy("it names no log")
    return LogPolicy(policy.logs, policy.witnesses, policy.groups, quorums[0])


def _add(policy: LogPolicy, quorums: list[str], words: list[str]) -> None:
    defined = policy.witnesses.keys() | policy.groups.keys()
    match words:
        case ["log", key, *url] if len(url) < 2:
            policy.logs[_new_key(key, policy.logs)] = url[0] if url else None
        case ["witness" | "group", name, *_] if name in defined or name == NO_QUORUM:
            raise BadPolicy("gives a name that is taken")
        case ["witness", name, key, *url] if len(url) < 2:
            policy.witnesses[name] = _new_key(key, policy.witnesses.values())
        case ["group", name, count, *members] if members:
            # A witness in two groups would count twice.
            free = defined - {member for _, others in policy.groups.values() for member in others}
            if len(free.intersection(members)) != len(members):
                raise BadPolicy("has a member that is not defined above it, or is a member already")
            thresholds = {"any": 1, "all": len(members)} | {str(n + 1): n + 1 for n in range(len(members))}
            if count not in thresholds:
                raise BadPolicy(f"needs a count of any, all, or 1 to {len(members)}")
            policy.groups[name] = (thresholds[count], members)
        case ["quorum", name]:
            if name not in defined and name != NO_QUORUM:
                raise BadPolicy("names no witness or group that is defined above it")
            quorums.append(name)
        case _:
            raise BadPolicy(f"is none of: {_FORMS}")


def _new_key(word: str, earlier: Collection[bytes]) -> bytes:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", word):
        raise BadPolicy("needs a key of 64 hexadecimal digits")
    if (key := bytes.fromhex(word)) in earlier:
        raise BadPolicy("repeats a key")
    return key


class InvalidProof(ValueError):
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
        raise InvalidProof(f"{what} is not in Sigsum's format")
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
        return leaf_hash(b"".join(self))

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
            raise InvalidProof("the tree head is not signed by the log's key")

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
        if not includes(self.head.root, self.head.size, self.index, leaf_hash, self.path):
            raise InvalidProof("the inclusion path does not lead to the tree head")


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
        raise InvalidProof("the proof is from another log")
    leaf = Leaf(digest(message), signature, key_hash)
    if not any(leaf.signed_by(key) for key in submitters):
        raise InvalidProof("the leaf is not the submit key's signature over this record")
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
        raise InvalidProof("its leaves do not reach from the starting tree head to its own")
    proof.check(log, leaf_hash(leaves[:LEAF_BYTES]))
    before = frontier(size, head.size, proof.path)
    if root_hash(before) != root:
        raise InvalidProof("it does not continue the starting tree head")
    hashes = (leaf_hash(leaves[at : at + LEAF_BYTES]) for at in range(0, len(leaves), LEAF_BYTES))
    if root_hash(extend(before, size, hashes)) != head.root:
        raise InvalidProof("its leaves do not give the root that the log signed")
    return Range(head, size, leaves)
