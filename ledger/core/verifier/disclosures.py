"""A disclosure brings the files that a receipt in the same folder withheld, and the receipt follows from them."""

from ledger.core import disclosure
from ledger.core.format import layout
from ledger.core.format.frozen import Unavailable
from ledger.core.format.records import Disclosure, Receipt
from ledger.core.format.sources import Tree
from ledger.core.verifier import run
from ledger.core.verifier.entries import Entry
from ledger.core.verifier.problems import Found, failed
from ledger.core.verifier.record import read_bound

_MISMATCH = "disclosure.mismatch"


def check(
    tree: Tree, basis: run.Basis | None, entries: list[Entry], withholding: dict[str, Receipt]
) -> tuple[dict[str, run.Closed], list[Found]]:
    """`entries` are the folder's, and `withholding` its receipts that withheld something, by hash.

    Return each disclosed receipt's verdict, in whose entry the whole receipt is `kept`, and the problems.
    """
    opened: dict[str, run.Closed] = {}
    problems = []
    for entry in entries:
        if not isinstance(record := entry.kept, Disclosure) or entry.seal == "sealed":
            continue
        subject = next((other for other in entries if other.sha256 == record.subject), None)
        receipt = withholding.get(record.subject)
        if subject and (subject.seal == "sealed" or subject.type == "unknown"):
            continue
        if not (subject and receipt and _brings_what_was_withheld(record, receipt)):
            problems.append(failed(entry, _MISMATCH, "Its files are not those that a receipt of this run withheld."))
        elif isinstance(result := _open(tree, basis, entry, record, subject, receipt), Found):
            problems.append(result)
        elif result:
            opened.setdefault(subject.sha256, result)
    return opened, problems


def _brings_what_was_withheld(record: Disclosure, receipt: Receipt) -> bool:
    wanted = disclosure.withheld(receipt)
    evidence = {item.name: item.sha256 for item in record.evidence}
    stored = {layout.corpus_path(id): id for id in record.corpus_files}
    new = evidence.keys().isdisjoint(item.name for item in receipt.evidence)
    return new and evidence.items() <= wanted.items() <= (evidence | stored).items()


def _open(
    tree: Tree, basis: run.Basis | None, entry: Entry, record: Disclosure, subject: Entry, receipt: Receipt
) -> run.Closed | Found | None:
    """Return None if something that it needs is missing, withdrawn or unknown, which is reported as that."""
    if basis is None or basis.prior is None or basis.frozen is None:
        return None
    evidence = {}
    for owner, files in ((subject, receipt.evidence), (entry, record.evidence)):
        for item in (item for item in files if item.name in (layout.RESPONSE, layout.TRACE)):
            if not isinstance(data := read_bound(tree, layout.beside(owner.path, item.name), item.sha256), bytes):
                return None
            evidence[item.name] = data
    try:
        whole = disclosure.restore(basis.prior, basis.frozen, basis.start, receipt, evidence)
    except ValueError as error:
        return failed(subject, "receipt.mismatch", f"Recomputed from the disclosed evidence, {error}.")
    except Unavailable as error:
        bound = (*record.corpus_files, *receipt.corpus_files, *basis.prior.corpus_files)
        if basis.frozen.files[error.args[0]].sha256 in bound:
            return None
        return failed(entry, _MISMATCH, "It does not store a corpus file that the answer cites.")
    both = {
        "evidence": [*receipt.evidence, *record.evidence],
        "corpus_files": [*receipt.corpus_files, *record.corpus_files],
    }
    closed = run.check_receipt(basis, subject._replace(kept=whole), whole.model_copy(update=both), evidence)
    return closed._replace(holder=entry) if closed.output in record.evidence else closed
