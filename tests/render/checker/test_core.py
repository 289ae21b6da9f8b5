"""The checker's core in Node, on the conformance vectors and on damaged archives."""

import json
import random
import zipfile

import pytest

from tests.render.checker.vectors import bundles, check, encoded, pack, page_agrees, with_a_changed_byte


@pytest.mark.slow
def test_every_bundle_vector_gives_its_result():
    vectors = bundles().values()
    wrong = {}
    for vector, got in zip(vectors, check(vector["archive"] for vector in vectors), strict=True):
        codes = [problem["code"] for problem in got["problems"]]
        if not page_agrees(vector, got["result"], codes):
            wrong[vector["name"]] = got
    assert len(vectors) >= 100
    assert not wrong, json.dumps(wrong, indent=1)


@pytest.mark.slow
def test_a_changed_byte_in_any_member_fails():
    changed = [
        pair for name in ("tried", "sealed", "rotated") for pair in with_a_changed_byte(bundles()[name]["archive"])
    ]
    for (member, _), got in zip(changed, check(archive for _, archive in changed), strict=True):
        assert got["result"] == "failed", member


def test_every_kind_of_deflate_block_is_unpacked():
    """An added file is only called unbound once its size and its checksum have come out right."""
    chance = random.Random(1)
    words = [chance.randbytes(chance.randrange(1, 300)) for _ in range(200)]
    samples = [b"", b"a", b"a" * 70_000, chance.randbytes(70_000), b"".join(chance.choices(words, k=2000))]
    plain = bundles()["plain"]["members"]
    archives = [pack(plain | {"x": data}, zipfile.ZIP_DEFLATED, level) for data in samples for level in (0, 1, 9)]
    for got in check(archives):
        assert [(problem["code"], problem["path"]) for problem in got["problems"]] == [("file.unbound", "x")]


def test_a_key_of_small_order_signs_nothing():
    """With the neutral point as the key and as R, and 0 as S, the bare equation holds for every message."""

    def wire(*strings):
        return b"".join(len(string).to_bytes(4, "big") + string for string in strings)

    neutral = (1).to_bytes(32, "little")
    key, value = wire(b"ssh-ed25519", neutral), wire(b"ssh-ed25519", neutral + bytes(32))
    signature = encoded(b"SSHSIG\0\0\0\1" + wire(key, b"evidence-ledger", b"", b"sha256", value))
    armoured = f"-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----"
    added = {
        "evidence-ledger/receipts/x.json": json.dumps({"signer": f"ssh-ed25519 {encoded(key)}"}),
        "evidence-ledger/receipts/x.json.sig": armoured,
    }
    [got] = check([pack(bundles()["plain"]["members"] | added)])
    assert [problem["code"] for problem in got["problems"]] == ["signature.invalid"]
