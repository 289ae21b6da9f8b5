"""The sentences for the results, reasons and gaps of every version."""

from typing import Final

from ledger.core.trials.v1 import results as first
from ledger.core.trials.v2 import wording as second

RESULT_TEXT: Final = first.RESULT_TEXT | second.RESULT_TEXT
REASON_TEXT: Final = first.REASON_TEXT | second.REASON_TEXT
PROBE_TEXT: Final = first.PROBE_TEXT
GAP_TEXT: Final = first.GAP_TEXT | second.GAP_TEXT
