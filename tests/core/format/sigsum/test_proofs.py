import json
from base64 import b64decode

import pytest
from nacl.signing import SigningKey

from ledger.core.format.sigsum import (
    EMPTY_ROOT,
    BadPolicy,
    InvalidProof,
    TreeHead,
    check_proof,
    check_range,
    includes,
    parse_leaves,
    parse_policy,
)
from tests import sigsum
from tests.project import SHARED
from tests.sigsum import H, Tree, public

VECTORS = SHARED / "sigsum"
shared = pytest.mark.skipif(not VECTORS.is_dir(), reason="the Sigsum vectors are absent")
KEY = SigningKey(bytes(32))


def grown(size):
    tree = Tree()
    for number in range(size):
        tree.add(H(b"%d" % number), KEY)
    return tree


@shared
def test_the_published_inclusion_vectors():
    cases = json.loads((VECTORS / "merkle/inclusion.json").read_text())
    assert len(cases) == 98
    for name, case in cases.items():
        root, leaf, *path = (b64decode(it or "") for it in (case["root"], case["leafHash"], *(case["proof"] or ())))
        assert includes(root, case["treeSize"], case["leafIdx"], leaf, path) != case["wantErr"], name


@shared
def test_a_proof_from_a_public_log():
    folder = VECTORS / "public"
    text = (folder / "sigsum-test-2025-3.builtin-policy").read_text()
    log = list(parse_policy(text).logs)[1]
    key = bytes.fromhex((folder / "submit.hex").read_text())
    message = H((folder / "hello.txt").read_bytes())
    found = check_proof((folder / "hello.txt.proof").read_bytes(), message, [key], log)
    assert (found.index, found.head.witnessed(log, parse_policy(text))) == (381381, 1770193051)
    assert (
        found.head.witnessed(log, parse_policy((folder / "sigsum-generic-2025-1.builtin-policy").read_text())) is None
    )


@shared
def test_the_replies_of_a_real_log():
    folder = VECTORS / "loopback"
    trust = parse_policy((folder / "policy").read_text())
    (log,) = trust.logs
    key = b64decode((folder / "submit.pub").read_text().split()[1])[-32:]
    message = H((folder / "start.json").read_bytes())
    assert check_proof((folder / "start.json.proof").read_bytes(), message, [key], log).index == 24
    tree = Tree()
    data = parse_leaves((folder / "get-leaves.txt").read_bytes())
    tree.leaves = [data[at : at + 128] for at in range(0, len(data), 128)]
    inclusion = (folder / "get-tree-head.txt").read_bytes() + b"\n" + tree.path(21)
    found = check_range(inclusion, data[21 * 128 :], log, 21, sigsum.root(tree.leaves[:21]))
    assert found.head.witnessed(log, trust) == 1798217885
    assert dict(found.signed_by([key]))[24] == H(message)


def test_every_proof_and_range_of_small_trees():
    for size in range(1, 12):
        tree = grown(size)
        log = public(tree.key)
        for index in range(size):
            assert check_proof(tree.proof(index), H(b"%d" % index), [public(KEY)], log).index == index
            leaves, before = b"".join(tree.leaves[index:]), sigsum.root(tree.leaves[:index])
            found = check_range(tree.inclusion(index), leaves, log, index, before)
            assert [at for at, _ in found.signed_by([public(KEY)])] == list(range(index, size))


def test_no_changed_or_cut_proof_passes():
    tree = grown(5)
    log, trust, proof = public(tree.key), parse_policy(tree.policy("all")), tree.proof(2)

    def passes(data, message=b"2", key=KEY):
        try:
            return check_proof(data, H(message), [public(key)], log).head.witnessed(log, trust) is not None
        except InvalidProof:
            return False

    assert passes(proof)
    assert not passes(proof, message=b"3")
    assert not passes(proof, key=tree.key)
    for at in range(0, len(proof), 3):
        assert not passes(proof[:at])
        assert not passes(proof[:at] + (b"1" if proof[at : at + 1] != b"1" else b"2") + proof[at + 1 :]), at


def test_a_range_can_hide_nothing():
    tree = grown(9)
    log, leaves, before = public(tree.key), tree.leaves, sigsum.root(tree.leaves[:3])
    for first, kept, root, why in [
        (3, leaves[3:5] + leaves[6:], before, "do not reach"),
        (3, [*leaves[3:5], leaves[0], *leaves[6:]], before, "do not give the root"),
        (4, leaves[4:], before, "do not reach"),
        (3, leaves[3:], sigsum.root(leaves[1:4]), "does not continue"),
    ]:
        with pytest.raises(InvalidProof, match=why):
            check_range(tree.inclusion(first), b"".join(kept), log, 3, root)


def test_a_log_cannot_put_a_leaf_under_a_key():
    tree = grown(1)
    tree.leaves.append(H(b"other") + tree.leaves[0][32:])
    found = check_range(tree.inclusion(0), b"".join(tree.leaves), public(tree.key), 0, EMPTY_ROOT)
    assert [index for index, _ in found.signed_by([public(KEY)])] == [0]


def test_a_head_is_dated_by_its_quorum_and_each_witness_counts_once():
    tree = grown(2)
    log, trust = public(tree.key), parse_policy(tree.policy())
    assert TreeHead.parse(tree.head([30, 10, 20])).witnessed(log, trust) == 20
    assert TreeHead.parse(tree.head()).witnessed(log, parse_policy(Tree().policy())) is None
    tree.awake = 1
    repeated = tree.head([10]) + tree.head([11]).splitlines(True)[-1]
    assert TreeHead.parse(repeated).witnessed(log, trust) is None


A, B, C = ("a" * 64, "b" * 64, "c" * 64)


def test_groups_nest_and_a_policy_is_written_as_it_was_read():
    text = f"# ours\r\nlog {A} http://x\nwitness a {A} http://y\nwitness b {B}\n\twitness c {C.upper()}\n"
    trust = parse_policy(text + "group ab any a b\ngroup top all ab c\nquorum top")
    a, b, c = map(bytes.fromhex, (A, B, C))
    assert [trust.satisfied_by(keys) for keys in ([a, b], [c], [b, c])] == [False, False, True]
    assert parse_policy(trust.text(a)) == trust


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("", "one quorum line"),
        ("quorum a\nquorum none", "one quorum line"),
        ("quorum b", "line 3 names no witness"),
        (f"witness b {A}", "repeats a key"),
        (f"witness none {B}", "taken"),
        ("witness b 12", "64 hexadecimal"),
        ("group g 2 a a", "a member already"),
        ("group g 1 a\ngroup h 1 a", "a member already"),
        ("group g 0 a", "1 to 1"),
        ("group g 1 none", "not defined"),
        ("trust me", "is none of"),
    ],
)
def test_a_bad_policy_is_refused(rest, why):
    with pytest.raises(BadPolicy, match=why):
        parse_policy(f"log {A}\nwitness a {A}\n{rest}")
