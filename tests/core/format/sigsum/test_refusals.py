"""Each condition of a proof or a policy by itself. None of this needs the published vectors."""

import pytest
from nacl.signing import SigningKey

from ledger.core.format import sigsum as format_sigsum
from ledger.core.format.sigsum import (
    POLICY_BYTES,
    BadPolicy,
    Inclusion,
    InvalidProof,
    TreeHead,
    check_proof,
    check_range,
    includes,
    node_hash,
    parse_policy,
)
from tests import sigsum
from tests.core.format.sigsum.test_proofs import KEY, A, B, grown
from tests.sigsum import H, Tree, public


def test_a_path_has_the_length_and_the_nodes_that_its_place_gives():
    left, right = H(b"left"), H(b"right")
    root = node_hash(left, right)
    assert includes(root, 2, 0, left, [right])
    assert not includes(root, 2, 0, left, [right, right])
    assert not includes(root, 2, 0, left[:-1], [left[-1:] + right])
    assert not includes(left, 1, 1, left, [])


def test_only_a_tree_of_one_leaf_has_no_path():
    one, two = grown(1), grown(2)
    for data in (two.head(), one.head() + b"\nanything\n"):
        with pytest.raises(InvalidProof, match="inclusion path is not in Sigsum's format"):
            Inclusion.parse(data)


def test_a_leaf_must_name_the_key_that_signed_it():
    """A range is searched by the key's hash, so a leaf under another hash would be logged and never found."""
    tree = grown(2)
    tree.leaves[1] = tree.leaves[1][:96] + H(b"another key")
    with pytest.raises(InvalidProof, match="not the submit key's"):
        check_proof(tree.proof(1), H(b"1"), [public(KEY)], public(tree.key))


def test_a_range_is_signed_by_the_log_and_begins_where_its_path_does():
    tree = grown(5)
    tree.add(H(b"a stranger's"))
    log, leaves, before = public(tree.key), b"".join(tree.leaves[3:]), sigsum.root(tree.leaves[:3])
    found = check_range(tree.inclusion(3), leaves, log, 3, before)
    assert [index for index, _ in found.signed_by([public(KEY)])] == [3, 4]
    with pytest.raises(InvalidProof, match="do not reach"):
        check_range(tree.inclusion(2), leaves, log, 3, before)
    tree.key = SigningKey.generate()
    with pytest.raises(InvalidProof, match="not signed by the log's key"):
        check_range(tree.inclusion(3), leaves, log, 3, before)


def test_the_readers_witnesses_do_not_vouch_for_a_log_that_the_reader_does_not_list():
    tree, listed = grown(2), Tree()
    listed.witnesses = tree.witnesses
    assert TreeHead.parse(tree.head()).witnessed(public(tree.key), parse_policy(listed.policy())) is None


def test_a_text_has_a_limit(monkeypatch):
    head = grown(1).head()
    monkeypatch.setattr(format_sigsum, "TEXT_BYTES", len(head))
    assert TreeHead.parse(head).size == 1
    with pytest.raises(InvalidProof):
        TreeHead.parse(head + head.splitlines(True)[-1])


def test_a_policy_has_a_limit():
    text = f"log {A} http://x\nquorum none\n".ljust(POLICY_BYTES, "#")
    assert parse_policy(text).logs == {bytes.fromhex(A): "http://x"}
    with pytest.raises(BadPolicy, match="longer than 64 KiB"):
        parse_policy(text + "#")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "names no log"),
        (f"log {A} http://x more", "is none of"),
        (f"log {A}\nwitness a {A} http://x more", "is none of"),
        (f"log {A}\nwitness a {A}\nwitness a {B}", "taken"),
    ],
)
def test_a_bad_policy_is_refused(text, why):
    with pytest.raises(BadPolicy, match=why):
        parse_policy(f"{text}\nquorum none")
