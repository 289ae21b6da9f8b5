"""From what a runtime printed to an answer or a failure."""

from ledger.core.decoders.decoded import Decoded
from ledger.core.decoders.v1.decoding import DECODER, decode, supports
from ledger.core.decoders.v1.kinds import KINDS, agrees

__all__ = ["DECODER", "KINDS", "Decoded", "agrees", "decode", "supports"]
