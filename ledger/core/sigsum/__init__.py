"""Sigsum's formats and proofs, checked offline. Nothing here knows about ledgers."""
