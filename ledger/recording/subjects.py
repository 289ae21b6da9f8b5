"""Finding the receipt and the finding that a trial or a review is about."""

from ledger.arguments import finding_id
from ledger.core.format.errors import UsageError
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Receipt
from ledger.recording.writer import Writer
from ledger.storage.record_store import Signed


def receipt_of(writer: Writer, reference: str) -> Signed[Receipt]:
    """Return the one receipt that stands for an agent's run."""
    start = writer.store.find_run(reference).record
    if start.trial:
        raise UsageError("run.is_trial", f"{start.run} is a trial. Name the run that it tried: {start.trial.run}.")
    found = [item for item in writer.store.receipts(start.run) if writer.accepted(item)]
    found = [item for item in found if item.record.outcome != "abandoned"] or found[:1]
    if not found:
        raise UsageError("run.open", f"Run {start.run} has no receipt that counts. See `ledger show {start.run}`.")
    if len(found) > 1:
        raise UsageError("run.conflict", f"Run {start.run} has several receipts, so its findings are in doubt.")
    return found[0]


def finding_of(receipt: Receipt, text: str) -> Finding:
    for finding in receipt.findings:
        if finding.id == finding_id(text):
            return finding
    ids = [finding.id for finding in receipt.findings]
    has = "none" if not ids else f"only {ids[0]}" if len(ids) == 1 else f"{ids[0]} to {ids[-1]}"
    raise UsageError("finding.unknown", f'Run {receipt.run} has no finding "{text}". It has {has}.')
