"""Running a scanner on a pull request's base, so that its results on the head have something to be compared with."""

import logging
import os
import re
import tempfile
from pathlib import Path

from ledger import agents
from ledger.agents.base import Job
from ledger.cases.casebook import Casebook
from ledger.cases.scanners import ABSENT
from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.strictjson import JsonError
from ledger.core.protocols.decoders import sarif
from ledger.core.protocols.decoders.sarif_places import items
from ledger.options import FreezeOptions, RunOptions, ScanOptions
from ledger.runs import agent
from ledger.runs.results import RunResult
from ledger.scan.freeze import AtBase, freeze, placed
from ledger.scan.knowledge import is_scanned
from ledger.store import copies
from ledger.store.reading import open_reading
from ledger.store.records import prior_name
from ledger.store.writer import Writer

log = logging.getLogger("ledger")


def scan_base(
    writer: Writer,
    draft: Path,
    folder: Path,
    written: str | None,
    command: list[str],
    spec: AgentSpec,
    options: ScanOptions,
    release: str | None,
) -> RunResult | None:
    """`folder` is the corpus, which the draft has `written` so. Nothing is run if the ledger has such a scan."""
    corpus, name = copies.to_record(writer.repo, folder, written), prior_name(draft.stem)
    with open_reading(writer.repo.home) as (_, reading):
        book = Casebook.of_ledger(reading)
        here = placed(book, folder, name, corpus, options.base, None)
        if not (here.code and here.of_base) or is_scanned(
            book, here.of_base, writer.masker().mask_command(command), name, release
        ):
            return None
    if _reports_without_code(writer, command, spec, options):
        log.warning("This command has results even with no code to read, so it is not run on the base.")
        return None
    with here.code.at(here.of_base.commit) as copy:
        try:
            freezing = FreezeOptions.of(options, base=None, timestamp=None)
            prior = freeze(writer, draft, freezing, scanning=spec, at=AtBase(copy, corpus, here.base_ref))
        except UsageError as error:
            if error.code not in ("corpus.empty", "draft.site_absent"):
                raise
            return None
        result = agent.execute(writer, prior.sha256, command, RunOptions.of(options, corpus=copy, sessions=()))
    if not result:
        log.warning("The scan of the base did not succeed, so older results may count as new: run %s.", result.run)
    return result


def _reports_without_code(writer: Writer, command: list[str], spec: AgentSpec, options: ScanOptions) -> bool:
    """A command that prints a ready log, or reads the checkout, would give the head's results as the base's."""
    printed = bytearray()
    with tempfile.TemporaryDirectory(prefix="ledger-empty-") as name:
        (empty := Path(name, "corpus")).mkdir()
        job = Job(
            spec=spec,
            command=command,
            base_url=None,
            prompt=b"",
            schema={},
            schema_file=Path(name, "schema.json"),
            cwd=empty,
            env=agent.environment(empty) | {"LEDGER_CORPUS_DIR": os.fspath(empty)},
            timeout=options.timeout or limits.TIMEOUT_SECONDS,
            output=printed.extend,
            stderr=lambda _: None,
            hidden=agent.hidden(writer),
            isolation=agent.confinement(writer, []) if options.isolate else None,
        )
        agents.of(spec).launch(job)
    try:
        results = (it for run in items(sarif.document(bytes(printed)), "runs") for it in items(run, "results"))
        # Ruff gives a result for a folder that its command names, and that is not there.
        return any(not re.search(ABSENT, str(it.get("message"))) for it in results)
    except JsonError:
        return False
