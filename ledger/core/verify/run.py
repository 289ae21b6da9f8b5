"""One run: each receipt answers its start, and says what the frozen inputs and the raw or disclosed answer give."""

from contextlib import suppress
from typing import NamedTuple

from ledger.core.format import layout
from ledger.core.format.base import Evidence, sha256
from ledger.core.format.challenge import CLAIM
from ledger.core.format.prior import Frozen, Unavailable
from ledger.core.format.receipt import Failure, Finding
from ledger.core.format.records import Disclosure, Prior, Receipt, Start
from ledger.core.protocols import decoders, disclosure, gaps, prompt, versions
from ledger.core.protocols.conclusion import Conclusion, conclude, has_trace, narrowed, verdict
from ledger.core.protocols.parts import count_lines
from ledger.core.protocols.versions import CHALLENGES
from ledger.core.verify.entries import Entry, RunEntry, RunReceipt, reason
from ledger.core.verify.prior import Priors
from ledger.core.verify.problems import Found, failed, unchecked
from ledger.core.verify.record import read_bound
from ledger.core.verify.tree import Tree

_SOUND = ("admitted", "no_findings")


_MISMATCH = "disclosure.mismatch"


class Basis(NamedTuple):
    """What a receipt is checked against. Without `frozen` nothing can be recomputed, for a reason that is reported."""

    entry: Entry
    start: Start
    prior: Prior | None = None
    frozen: Frozen | None = None


class Closed(NamedTuple):
    """`output` is the evidence that holds what the agent wrote, and `holder` the disclosure that binds it, if any."""

    closing: RunReceipt
    output: Evidence | None
    problems: list[Found]
    holder: Entry | None = None


def check_start(entry: Entry, start: Start, priors: Priors, claim: bytes | None = None) -> tuple[Basis, list[Found]]:
    other, bare = priors.entries.get(start.prior_sha256), Basis(entry, start)
    if other is None or not isinstance(prior := other.kept, Prior):
        return bare, []  # the graph's checks say whether it is missing, of a later format, or no prior
    if (entry.seal == "none") != (other.seal == "none"):
        return bare, [failed(entry, "run.mismatch", "A run is sealed if and only if its prior is.")]
    given = (start.trial is not None, start.challenge is not None, start.prompt_sha256 is not None)
    if given != (start.kind == "trial", start.kind == "challenge", start.kind == "challenge" or bool(start.part)):
        return bare, [failed(entry, "run.mismatch", "Its kind does not agree with its `trial`, `challenge` or `part`.")]
    later = (start.gaps or 0) > versions.NEWEST_GAPS or (start.challenge and start.challenge.version not in CHALLENGES)
    if later or (start.agent and not decoders.supports(start.agent)):
        message = "Its kind of agent, or a version that it names, is unknown to this release. Upgrade evidence-ledger."
        return bare, [unchecked(entry, "record.unknown_format", message)]
    if _takes_older_checks(prior, start):
        return bare, [failed(entry, "run.mismatch", "It names an older format or version than its release recorded.")]
    if entry.seal != "sealed" and start.kind == "judgment" and not _within_settings(prior, start):
        return bare, [failed(entry, "run.mismatch", "Its agent or its time limit contradicts what the prior froze.")]
    if entry.seal == "sealed" or not versions.supports(prior.rules, prior.prompt_builder):
        return bare, []
    frozen = priors.frozen(other.sha256)
    if frozen is None or start.prompt_sha256 is None:
        return Basis(entry, start, prior, frozen), []
    if claim is None and any(item.name == CLAIM for item in start.evidence):  # reported as missing or altered
        return bare, []
    try:
        frozen = narrowed(frozen, start, claim)
        if not {file.sha256 for file in prompt.own_files(frozen)} <= set(start.corpus_files):
            raise ValueError("it does not store the files that its prompt shows")
        with suppress(Unavailable):  # reported as missing or altered
            _require_true_lines(frozen)
            if sha256(prompt.build(frozen)) != start.prompt_sha256:
                return bare, [
                    failed(entry, "prompt.mismatch", "Its prompt is not the one that its part or claim gives.")
                ]
    except ValueError as error:
        return bare, [failed(entry, "run.mismatch", f"This start is signed, but {reason(error)}.")]
    return Basis(entry, start, prior, frozen), []


def _require_true_lines(frozen: Frozen) -> None:
    """Coverage believes a part's `lines`, so they must be those of the one file that its prompt shows."""
    if (part := frozen.part) and (lines := part.lines):
        file = frozen.files.get(lines.path) if part.first == part.last == lines.path else None
        if file is None or not lines.first <= lines.last <= lines.total == count_lines(frozen.read(file)):
            raise ValueError("the lines of its part are not those of the file that it shows")


def _takes_older_checks(prior: Prior, start: Start) -> bool:
    """An old version may check less, so a new run must not be able to claim one."""
    if start.format < 3:
        return prior.format >= 3
    oldest = versions.OLDEST_IN_FORMAT[start.format]
    older = (start.gaps or 0) < oldest.gaps or bool(start.agent and start.agent.decoder < oldest.decoder)
    return older and start.kind != "trial"  # whose protocol is checked with the trial


def check_receipt(basis: Basis, entry: Entry, receipt: Receipt, evidence: dict[str, bytes]) -> Closed:
    _, start, prior, frozen = basis
    source = layout.TRACE if has_trace(start.agent) else layout.RESPONSE
    result: bool | Found = False
    if objection := _disagreement(basis.entry, start, entry, receipt):
        result = failed(entry, "run.mismatch", objection)
    elif prior and frozen and entry.seal != "sealed":
        if (receipt.corpus_sha256, receipt.prompt_sha256) != (
            prior.corpus_sha256,
            start.prompt_sha256 or prior.prompt_sha256,
        ):
            result = failed(entry, "run.mismatch", "Its corpus or prompt hash is not its prior's.")
        elif not (start.challenge or _is_frozen_model(prior, receipt.named_model)):
            result = failed(entry, "run.mismatch", "The model that it names is not the one that the prior froze.")
        elif start.kind != "trial":
            result = _recompute(entry, prior, frozen, start, receipt, source, evidence)
    tried = report.result if (report := receipt.trial or receipt.challenge) else None
    closing = RunReceipt(entry, receipt.outcome, receipt.failure is not None, tried, result is True)
    output = next((item for item in receipt.evidence if item.name == source), None)
    return Closed(closing, output, [result] if isinstance(result, Found) else [])


def assemble(tree: Tree, basis: Basis, closed: list[Closed]) -> RunEntry:
    """A recorder that was given up for dead may still deliver. Its output must go on from the one that was kept."""
    closings = [item.closing for item in closed]
    ended = [item for item in closed if item.closing.outcome != "abandoned"]
    for number, item in enumerate(closed if len(ended) == 1 else ()):
        if item is not ended[0] and _begins_with(tree, ended[0], item.output):
            closings[number] = item.closing._replace(continued=True)
    start = basis.start
    return RunEntry(
        start.run,
        start.kind,
        basis.entry.names[0],
        basis.entry,
        bool(start.superseded_by),
        tuple(closings),
        corrects=start.corrects.run if start.corrects else None,
    )


def _begins_with(tree: Tree, whole: Closed, part: Evidence | None) -> bool:
    if part is None or not part.size:
        return True
    if whole.output is None:
        return False
    data = read_bound(
        tree, layout.beside((whole.holder or whole.closing.entry).path, whole.output.name), whole.output.sha256
    )
    return isinstance(data, bytes) and sha256(data[: part.size]) == part.sha256


def _within_settings(prior: Prior, start: Start) -> bool:
    if (settings := prior.settings) is None:
        return True
    plan, limit = start.agent, settings.limits.timeout
    # With no plan, the operator's script drove the agent, and no clock was on it.
    if plan and limit is not None and (start.timeout is None or start.timeout > limit):
        return False
    if (frozen := settings.agent) is None:
        return True
    if not _is_frozen_model(prior, start.named_model):
        return False
    kind = (plan and plan.spec.kind) or "command"
    # A frozen limit on tools must not be escaped by running a kind of agent whose tools nobody sees.
    auditable = frozen.model_dump(exclude_none=True).keys() <= decoders.settings_of(plan)
    return auditable and (decoders.agrees(frozen, plan.spec) if plan else frozen.kind in (None, kind))


def _is_frozen_model(prior: Prior, named: str | None) -> bool:
    agent = prior.settings.agent if prior.settings else None
    return named is None or agent is None or agent.model in (None, named)


def _disagreement(start_entry: Entry, start: Start, entry: Entry, receipt: Receipt) -> str | None:
    if receipt.parents != [start_entry.sha256]:
        return "Its one parent is not the start that lies beside it."
    if (receipt.kind, receipt.prior_sha256, receipt.prior_commit) != (
        start.kind,
        start.prior_sha256,
        start.prior_commit,
    ):
        return "It names another kind of run or another prior than its start does."
    if receipt.corrects != start.corrects:
        return "It does not name the same rejected run as its start does."
    if (entry.seal == "none") != (start_entry.seal == "none"):
        return "A receipt is sealed if and only if its start is."
    if entry.seal == start_entry.seal and any(session not in receipt.sessions for session in start.sessions):
        return "It leaves out a session that its start names."
    return None


def _recompute(
    entry: Entry, prior: Prior, frozen: Frozen, start: Start, receipt: Receipt, source: str, evidence: dict[str, bytes]
) -> bool | Found:
    """Return True if the receipt follows, or its problem, or False if a file that it needs has the problem."""
    withheld = {item.name for item in receipt.not_retained if item.reason == "held_secret"}
    bound = {item.name: item.sha256 for item in receipt.evidence}
    if source in bound and source not in evidence:
        return False
    if source not in bound and source in withheld:
        message = f"{source} held a secret and was not kept, so the outcome was not recomputed."
        return unchecked(entry, "evidence.not_retained", message)
    stop = receipt.failure if receipt.execution.stopped else None
    frozen = frozen.with_masked(receipt.masked_files)
    try:
        found = conclude(frozen, start.agent, evidence.get(source), receipt.execution.exit_code, stop)
    except Unavailable as error:
        id = frozen.files[error.args[0]].sha256
        if layout.corpus_path(id) in withheld:
            message = "A cited file held a secret and was not kept, so the outcome was not recomputed."
            return unchecked(entry, "evidence.not_retained", message)
        if id not in (*receipt.corpus_files, *start.corpus_files) and frozen.settings.presentation != "inline":
            return failed(entry, "receipt.mismatch", "It does not store a corpus file that its findings cite.")
        return False
    if wrong := _differences(found, start, receipt, bound.get(layout.RESPONSE)):
        message = f"Recomputed from the evidence, the outcome is {found.outcome}; these differ: {', '.join(wrong)}."
        return failed(entry, "receipt.mismatch", message)
    if found.challenge:
        from ledger.core.protocols.challenge import material, result

        same = material.same_model(start, receipt.runtime, receipt.named_model)
        follows = result.follows(frozen, found.challenge, same, receipt, evidence.get)
        test = receipt.challenge and receipt.challenge.counter_test
        named = {name for step in (test.steps if test else ()) for name in (step.output, step.tests) if name}
        if follows is None and named <= bound.keys():
            return False
        if test and test.isolation and test.isolation.overstated:
            return failed(entry, "challenge.mismatch", "It claims isolation that its sandbox cannot give.")
        if not follows:
            return failed(entry, "challenge.mismatch", "Its result is not what its answer and its counter-test give.")
    expected = gaps.of_run(
        prior, frozen, start, found, sessions=bool(receipt.sessions), exposed=receipt.execution.key_exposed
    )
    if expected != [(gap.code, gap.finding) for gap in receipt.not_established]:
        return failed(entry, "receipt.not_established", "Its `not_established` is not what the evidence gives.")
    return True


def _differences(found: Conclusion, start: Start, receipt: Receipt, response: str | None) -> list[str]:
    answer = found.decoded.answer
    answered = None if answer is None else sha256(answer)
    agree = {
        "outcome": found.outcome == receipt.outcome,
        "failure": _cause(found.failure) == _cause(receipt.failure),
        "execution": _could_have_ended_so(start, receipt),
        "response_sha256": answered == receipt.response_sha256 == response,
        "sessions": found.decoded.sessions == [item for item in receipt.sessions if item.source == "runtime"],
        "runtime": found.decoded.report == receipt.runtime,
        "unwrapped": found.unwrapped == receipt.unwrapped,
        "findings": verdict(found.violations, found.findings) == verdict(receipt.violations, receipt.findings),
        "claims": _claims(found.findings) == _claims(receipt.findings),
        "results": len(found.results) == receipt.results,
        "masked_files": not receipt.masked_files or found.decoded.results is not None,
        "not_retained": found.outcome not in _SOUND or not _lacks_answer(receipt),
        "trial": receipt.trial is None,
        "challenge": bool(found.challenge) or receipt.challenge is None,
        "served": start.agent is None or not (receipt.served or receipt.prompt_unread),
    }
    return [name for name, same in agree.items() if not same]


def _lacks_answer(receipt: Receipt) -> bool:
    """Since format 3, an answer is judged with its credentials masked."""
    reasons = {item.reason for item in receipt.not_retained if item.name == layout.RESPONSE}
    return bool(reasons - {"masked"} if receipt.format >= 3 else reasons)


def _could_have_ended_so(start: Start, receipt: Receipt) -> bool:
    """A program ends with a status or by a signal. Only a failure or an answer over the limit can follow a signal."""
    ended = receipt.execution
    if (ended.stopped and receipt.failure is None) or (ended.signal is not None and ended.exit_code is not None):
        return False
    if receipt.failure or any(item.code == "answer.too_large" for item in receipt.violations):
        return True
    return ended.signal is None and (ended.exit_code is not None or not (start.agent and start.agent.command))


def _claims(findings: list[Finding]) -> list[object]:
    """Python takes `true` for 1. Of an admitted claim only `extra` can hold either, so that one is spelled out."""
    return [repr(item.claim) if type(item.claim) is dict and "extra" in item.claim else item.claim for item in findings]


def _cause(failure: Failure | None) -> tuple[str, str] | None:
    return (failure.code, failure.party) if failure else None


def check_disclosure(
    tree: Tree, basis: Basis | None, entries: list[Entry], withholding: dict[str, Receipt]
) -> tuple[dict[str, Closed], list[Found]]:
    """`entries` are the folder's, and `withholding` its receipts that withheld something, by hash.

    Return each disclosed receipt's verdict, in whose entry the whole receipt is `kept`, and the problems.
    """
    opened: dict[str, Closed] = {}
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
    tree: Tree, basis: Basis | None, entry: Entry, record: Disclosure, subject: Entry, receipt: Receipt
) -> Closed | Found | None:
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
        bound = (*record.corpus_files, *receipt.corpus_files, *basis.prior.corpus_files, *basis.start.corpus_files)
        if basis.frozen.files[error.args[0]].sha256 in bound:
            return None
        return failed(entry, _MISMATCH, "It does not store a corpus file that the answer cites.")
    both = {
        "evidence": [*receipt.evidence, *record.evidence],
        "corpus_files": [*receipt.corpus_files, *record.corpus_files],
    }
    closed = check_receipt(basis, subject._replace(kept=whole), whole.model_copy(update=both), evidence)
    return closed._replace(holder=entry) if closed.output in record.evidence else closed
