"""`export`: verifying a ledger, and writing it in a format that other tools read."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from ledger.core.errors import CheckFailed, LedgerError, UsageError, suggestion
from ledger.core.format import sshkeys, sshsig
from ledger.core.format.base import Result
from ledger.core.verify.problems import Problem
from ledger.options import Progress, StrPath, Trust
from ledger.render import words
from ledger.render.exports import FORMATS, intoto, linked, markdown, sarif, table
from ledger.store import naming
from ledger.store.files import destination
from ledger.store.keys import signing_key
from ledger.store.keys.signer import Signer, refuse_bare_signature
from ledger.store.reading import Reading, open_reading
from ledger.store.repository import Repository
from ledger.views import filters
from ledger.views.selection import Selection

log = logging.getLogger("ledger")

_UNSIGNED = {
    "sarif": sarif.log,
    "nquads": linked.nquads,
    "jsonld": linked.jsonld,
    "markdown": markdown.report,
    "jsonl": table.jsonl,
    "csv": table.comma_separated,
}
# In SARIF, a finding that is left out would read as fixed.
_WHOLE_RECORDS = ("sarif", "in-toto", "nquads", "jsonld")


@dataclass(frozen=True)
class Exported(Result):
    """`result` is the verifier's, of the whole ledger. `runs` counts those exported, trials aside."""

    format: str
    result: Literal["verified", "failed", "incomplete"]
    problems: list[Problem]
    runs: int


def export(
    source: StrPath,
    format: str,
    out: StrPath | BinaryIO,
    run: str | None,
    finding: str | None,
    prior: str | None,
    key: Path | None,
    trust: Trust,
    progress: Progress | None,
) -> Exported:
    """Write to `out`: a path, which gets the whole export or none of it, or a binary stream.

    A ledger that fails verification is still exported, and marked so, except as `in-toto`, which `key` signs.
    """
    if format not in FORMATS:
        raise UsageError("usage", f"--format {format}: choose from {', '.join(FORMATS)}.{suggestion(format, FORMATS)}")
    if finding is not None and run is None:
        raise UsageError("usage", "A finding's id means nothing without its run. Name the run too.")
    if finding is not None and format in _WHOLE_RECORDS:
        raise UsageError("usage", f"The format {format} holds whole receipts. Name the run without a finding.")
    signer = signing_key.load(key) if format == "in-toto" else None
    if signer and sshkeys.is_hardware(signer.public_key):
        refuse_bare_signature()
    with open_reading(source, trust, progress) as (root, reading):
        found = reading.verification
        if found.result != "verified":
            log.warning("%s", words.banner(found.result, found.problems))
        if signer:
            _require_fit_to_sign(reading, signer)
        selection = _select(reading, root, run, finding, prior)
        with destination(out, root) as stream:
            signed = intoto.envelopes(selection, signer.public_key, signer.sign_raw) if signer else None
            for piece in signed or _UNSIGNED[format](selection):
                stream.write(piece.encode())
    return Exported(format, found.result, found.problems, len(selection.ids))


def _require_fit_to_sign(reading: Reading, signer: Signer) -> None:
    if reading.verification.result == "failed":
        raise CheckFailed(
            "export.not_verified", "Nothing is signed for a ledger that fails. `ledger verify` says what is wrong."
        )
    if not reading.audit.keys or signer.public_key not in reading.audit.keys.current:
        raise UsageError(
            "key.not_listed",
            f"This ledger does not list the key {sshsig.fingerprint(signer.public_key)}, so nobody could tie its "
            "signature to the ledger. Give a listed one with --key or LEDGER_KEY.",
        )


def _select(reading: Reading, root: Path, run: str | None, finding: str | None, prior: str | None) -> Selection:
    prefix = ""
    with suppress(LedgerError):  # outside a repository, the ledger's folder is the top
        prefix = Repository.of(root).prefix
    priors = None if prior is None else frozenset(filters.priors(reading, prior))
    if run is None:
        ids = [view.id for view in reading.runs() if priors is None or view.prior_sha256 in priors]
        return Selection(reading, ids, priors, None, prefix)
    view = naming.find_run(reading, run)
    if plan := view.start.trial or view.start.challenge:  # it is shown with the finding that it is about
        view, finding = naming.find_run(reading, plan.run), finding or plan.finding
    if priors is not None and view.prior_sha256 not in priors:
        raise UsageError("usage", f"Run {view.id} is not a run of that prior. Leave out --prior, or the run.")
    only = None if finding is None else naming.find_finding(view, finding)
    return Selection(reading, [view.id], frozenset([view.prior_sha256]), only, prefix, one_run=True)
