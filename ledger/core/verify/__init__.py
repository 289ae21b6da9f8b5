"""The verifier: pure functions from a ledger's files and history to its problems. Read `checks.py` first."""
