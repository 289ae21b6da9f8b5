"""Publishing what a receipt withheld, because the value that it holds is no secret after all."""

from dataclasses import dataclass, replace

from ledger.core import disclosure
from ledger.core.format import layout
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Unavailable
from ledger.core.format.prior import CorpusFile
from ledger.core.format.records import Disclosure, Receipt
from ledger.core.format.result import Result
from ledger.recording.receipts import cited_files
from ledger.recording.writer import Writer
from ledger.storage import disclosures
from ledger.storage.record_store import Signed
from ledger.storage.withheld import Withheld


@dataclass(frozen=True)
class Disclosed(Result):
    """`sha256`, `path` and `commit` are the disclosure's. `variables` are those whose values `files` hold.

    If it is `sealed`, the files are published only with the prior's reveal.
    """

    run: str
    sha256: str
    path: str
    commit: str
    files: list[str]
    variables: list[str]
    sealed: bool


def disclose(writer: Writer, reference: str) -> Disclosed:
    store = writer.store
    with writer.recording():
        start = store.find_run(reference)
        run = start.record.run
        item = _withholding(writer, run)
        receipt, prior = store.whole(item), store.open_prior(store.find_prior(start.record.prior_sha256))
        kept = Withheld(writer.place, store.vault, run, item.sha256)

        def read(name: str, id: str | None) -> bytes:
            if (data := kept.read(name, id)) is None:
                raise UsageError(
                    "disclose.unavailable",
                    f"{kept.folders[0] / name} is missing, or is not what was withheld. Only the machine that "
                    "recorded the run keeps it. Put a copy there, or set LEDGER_SEALED_DIR.",
                )
            return data

        def frozen_file(file: CorpusFile) -> bytes:
            try:
                return prior.frozen.read(file)
            except Unavailable:
                return read(layout.corpus_path(file.sha256), file.sha256)

        evidence = {name: read(name, id) for name, id in disclosure.withheld(receipt).items() if "/" not in name}
        frozen = replace(prior.frozen, read=frozen_file)
        try:  # a disclosure cannot be taken back, so one that would fail the ledger is never signed
            whole = disclosure.restore(prior.whole, frozen, store.whole(start), receipt, evidence)
        except ValueError as error:
            raise UsageError("disclose.unavailable", f"Run {run} does not follow from its answer: {error}.") from None
        cited = [file for file in cited_files(frozen, whole.findings) if file.sha256 not in receipt.corpus_files]
        sealed = prior.sealed and not (writer.place.root / layout.beside(item.path, layout.OPENING)).exists()
        corpus = {file.sha256: frozen_file(file) for file in cited}
        new = writer.sign(Disclosure, sealed=sealed, evidence=evidence, corpus=corpus, run=run, subject=item.sha256)
        commit = writer.record(f"Disclose what run {run} withheld", new)
    return Disclosed(
        run, new.sha256, new.path, commit, [*evidence, *(it.path for it in cited)], kept.variables(), sealed
    )


def _withholding(writer: Writer, run: str) -> Signed[Receipt]:
    """An abandoned receipt may stand beside the final one, which comes first. Each call discloses one."""
    store = writer.store
    receipts = sorted(store.receipts(run), key=lambda item: item.record.outcome == "abandoned")
    found = [item for item in receipts if disclosure.withheld(store.whole(item))]
    if not found:
        raise UsageError("disclose.nothing", f"Run {run} withheld nothing. What was masked cannot be brought back.")
    done = {item.record.subject for item in disclosures.of_run(store, run)}
    if not (waiting := [item for item in found if item.sha256 not in done]):
        raise UsageError("disclose.nothing", f"What run {run} withheld has been disclosed already.")
    return waiting[0]
