"""Reading a receipt together with what was disclosed of it, for commands that build on its findings."""

from ledger.core import disclosure
from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Unavailable
from ledger.core.format.records import Disclosure, Receipt
from ledger.storage.record_store import RecordStore, Signed


def of_run(store: RecordStore, run: str) -> list[Signed[Disclosure]]:
    paths = sorted(store.root.glob(f"{layout.run_folder(run)}/*/disclosure.json"))
    return [item for path in paths if (item := store.record(path.relative_to(store.root).as_posix(), Disclosure))]


def whole_receipt(store: RecordStore, item: Signed[Receipt]) -> Receipt:
    """Open a receipt if it is sealed, and fill in what it withheld if that has been disclosed."""
    receipt = store.whole(item)
    found = [it for it in of_run(store, receipt.run) if it.record.subject == item.sha256]
    if not found or not disclosure.withheld(receipt):
        return receipt
    record, prior = store.whole(found[0]), store.open_prior(store.find_prior(receipt.prior_sha256))
    evidence = {file.name: store.evidence(found[0].path, record, file.name) for file in record.evidence}
    try:
        return disclosure.restore(
            prior.whole, prior.frozen, store.whole(store.find_run(receipt.run)), receipt, evidence
        )
    except (ValueError, Unavailable):
        raise UsageError(
            "evidence.missing", f"{found[0].path} does not open its receipt. Run `ledger verify`."
        ) from None
