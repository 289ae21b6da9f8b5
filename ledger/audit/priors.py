"""Each prior's prompt follows from its content, and each successor keeps what was known."""

from contextlib import suppress

from ledger import contract
from ledger.audit.entries import Entry, reason
from ledger.audit.state import Audit, open_prior
from ledger.format import layout
from ledger.format.base import sha256
from ledger.format.errors import UsageError
from ledger.format.frozen import Frozen, Unavailable
from ledger.format.prior import Condition
from ledger.format.records import Prior


def check(audit: Audit, entry: Entry, prior: Prior, evidence: dict[str, bytes]) -> None:
    problems = audit.problems
    if not contract.supports(prior.rules, prior.prompt_builder):
        message = "Its rules or its prompt builder are unknown to this version. Upgrade evidence-ledger."
        problems.unchecked(entry, "record.unknown_format", message)
        return
    if entry.seal == "sealed":
        return
    bound = {item.name: item.sha256 for item in prior.evidence}
    if (bound.get(layout.MANIFEST), bound.get(layout.PROMPT)) != (prior.corpus_sha256, prior.prompt_sha256):
        problems.fail(entry, "prior.mismatch", "Its corpus and prompt hashes are not those of its evidence.")
    elif frozen := audit.frozen(entry.sha256):
        if objection := _objection(prior, frozen):
            problems.fail(entry, *objection)
    elif layout.MANIFEST in evidence:
        try:
            open_prior(prior, evidence[layout.MANIFEST], lambda _: b"")
        except ValueError as error:
            problems.fail(entry, "record.malformed", f"This prior is signed, but malformed: {reason(error)}.")


def _objection(prior: Prior, frozen: Frozen) -> tuple[str, str] | None:
    stored = {file.sha256 for file in frozen.manifest.files} if frozen.settings.presentation == "inline" else set()
    if set(prior.corpus_files) != stored:
        return "prior.mismatch", "The corpus files that it stores are not those of its manifest."
    try:
        contract.check_framing(frozen)
    except UsageError as error:
        return error.code, error.message
    with suppress(Unavailable):  # a stored file is missing or altered, which is reported as that
        if sha256(contract.build_prompt(frozen)) != prior.prompt_sha256:
            return "prompt.mismatch", "Its prompt is not the one that its conditions, settings and corpus give."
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
                contract.check_lineage(prior.known_conditions, before, [r for r in prior.remaps if r.prior in before])
            except UsageError as error:
                audit.problems.fail(entry, "prior.condition_changed", error.message)
