"""The Merkle tree of RFC 6962, with SHA-256.

A frontier stands for a whole tree: the roots of its largest complete subtrees, left to right, one for each set bit of
its size. That is all it takes to append leaves and compute the next root.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256

EMPTY_ROOT = sha256().digest()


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


def root(nodes: Sequence[bytes]) -> bytes:
    """Return the root of the tree with this frontier."""
    folded = nodes[-1] if nodes else EMPTY_ROOT
    for node in reversed(nodes[:-1]):
        folded = node_hash(node, folded)
    return folded
