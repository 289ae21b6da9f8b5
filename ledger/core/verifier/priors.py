"""Each prior's prompt follows from its content, and each successor keeps what was known."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ledger.core import rules
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen, Unavailable
from ledger.core.format.prior import Condition, CorpusFile
from ledger.core.format.records import Prior
from ledger.core.verifier.entries import Entry, reason
from ledger.core.verifier.intake import Taken
from ledger.core.verifier.state import Audit, open_prior


def check(audit: Audit, folder: Iterable[Taken]) -> None:
    for entry, record, evidence in folder:
        if isinstance(record, Prior):
            _check(audit, entry, record, evidence)


def _check(audit: Audit, entry: Entry, prior: Prior, evidence: dict[str, bytes]) -> None:
    problems = audit.problems
    if not rules.supports(prior.rules, prior.prompt_builder):
        message = "Its rules or its prompt builder are unknown to this version. Upgrade evidence-ledger."
        problems.unchecked(entry, "record.unknown_format", message)
        return
    if entry.seal == "sealed":
        return
    if name := _misbound(prior):
        problems.fail(entry, "prior.mismatch", f"It gives one hash for {name}, and binds another file or none.")
    elif frozen := audit.frozen(entry.sha256):
        if objection := _objection(prior, frozen):
            problems.fail(entry, *objection)
    elif layout.MANIFEST in evidence:
        try:
            open_prior(prior, evidence[layout.MANIFEST], lambda _: b"")
        except ValueError as error:
            problems.fail(entry, "record.malformed", f"This prior is signed, but malformed: {reason(error)}.")


def _misbound(prior: Prior) -> str | None:
    """Name the evidence that is not what the prior's own fields say. The draft alone may be left out."""
    bound = {layout.DRAFT: prior.draft_sha256} | {item.name: item.sha256 for item in prior.evidence}
    source = prior.source_manifest
    expected = {
        layout.MANIFEST: prior.corpus_sha256,
        layout.PROMPT: prior.prompt_sha256,
        layout.DRAFT: prior.draft_sha256,
        layout.SOURCE_MANIFEST: source.sha256 if source and source.checked else None,
    }
    return next((name for name, id in expected.items() if bound.get(name) != id), None)


def _objection(prior: Prior, frozen: Frozen) -> tuple[str, str] | None:
    if not frozen.manifest.files:
        return "prior.mismatch", "Its corpus is empty."
    stored = frozen.manifest.files if frozen.settings.presentation == "inline" else []
    if set(prior.corpus_files) != {file.sha256 for file in stored}:
        return "prior.mismatch", "The corpus files that it stores are not those of its manifest."
    # One large file under many paths would otherwise make a prompt that fills the reader's memory.
    if sum(file.size for file in stored) > limits.FILE_BYTES:
        return "prior.mismatch", "Its corpus is too large for any prompt."

    def read(file: CorpusFile) -> bytes:
        if len(data := frozen.read(file)) != file.size:
            raise UsageError("prior.mismatch", "Its manifest gives a wrong size for a file.")
        return data

    try:
        rules.check_framing(frozen)
        with suppress(Unavailable):  # a stored file is missing or altered, which is reported as that
            if sha256(rules.build_prompt(replace(frozen, read=read))) != prior.prompt_sha256:
                return "prompt.mismatch", "Its prompt is not the one that its conditions, settings and corpus give."
    except UsageError as error:
        return error.code, error.message
    return None


def check_lineages(audit: Audit) -> None:
    for entry, prior in audit.kept(Prior):
        before: dict[str, list[Condition]] = {}
        for id in prior.predecessors:
            if (other := audit.entries.get(id)) is None or other.type == "unknown":
                continue
            if not isinstance(other.kept, Prior) or other.kept.name != prior.name:
                audit.problems.fail(entry, "prior.lineage", "A predecessor is not a prior of the same name.")
            elif other.kept.known_conditions is not None:
                before[id] = other.kept.known_conditions
        if before and prior.known_conditions is not None:
            try:
                rules.check_lineage(prior.known_conditions, before, [r for r in prior.remaps if r.prior in before])
            except UsageError as error:
                audit.problems.fail(entry, "prior.condition_changed", error.message)
