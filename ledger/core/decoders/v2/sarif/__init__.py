"""A scanner's SARIF 2.1.0 log, read as an answer. `docs/spec/sarif-2.md` specifies it."""

from ledger.core.decoders.v2.sarif.decoding import decode

__all__ = ["decode"]
