"""The peer for `verify`: an agent-receipts chain in its own SQLite store.

peer_chain.py make DB COUNT, or peer_chain.py verify DB COUNT
"""

import sys
from pathlib import Path

import agent_receipts as peer


def make(database, count):
    keys, store, previous = peer.generate_key_pair(), peer.open_store(database), None
    Path(f"{database}.pub").write_text(keys.public_key)
    for number in range(1, count + 1):
        unsigned = peer.create_receipt(
            peer.CreateReceiptInput(
                issuer=peer.Issuer(id="did:agent:bench"),
                principal=peer.Principal(id="did:user:bench"),
                action=peer.ActionInput(type="filesystem.file.read", risk_level="low"),
                outcome=peer.Outcome(status="success" if number % 10 else "failure"),
                chain=peer.Chain(sequence=number, previous_receipt_hash=previous, chain_id="bench"),
            )
        )
        receipt = peer.sign_receipt(unsigned, keys.private_key, "did:agent:bench#key")
        previous = peer.hash_receipt(receipt)
        store.insert(receipt, previous)
    store.close()


def verify(database, count):
    result = peer.verify_stored_chain(peer.open_store(database), "bench", Path(f"{database}.pub").read_text())
    if not result.valid or result.length != count:
        raise SystemExit("The chain did not verify.")


if __name__ == "__main__":
    {"make": make, "verify": verify}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
