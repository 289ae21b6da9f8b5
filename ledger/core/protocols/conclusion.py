"""From what an agent wrote to an outcome. The recorder and the verifier both call this, so they cannot differ."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ledger.core.format import receipt, strictjson
from ledger.core.format.challenge import Challenged
from ledger.core.format.patterns import joined
from ledger.core.format.prior import Frozen, SupportFile, Unavailable
from ledger.core.format.receipt import Failure, Finding, Outcome, Violation
from ledger.core.format.records import Receipt, Start
from ledger.core.format.runtime import AgentPlan
from ledger.core.protocols import decoders
from ledger.core.protocols.decoders import trace
from ledger.core.protocols.rules import judge, shape

if TYPE_CHECKING:
    from ledger.core.protocols.challenge.answer import Answer

_NO_ANSWER = Failure(code="agent.no_answer", message="The agent gave no answer.", party="agent")


@dataclass(frozen=True)
class Conclusion:
    outcome: Outcome
    failure: Failure | None
    decoded: trace.Decoded
    unwrapped: list[str]
    violations: list[Violation]
    findings: list[Finding]
    challenge: "Answer | None" = None

    @property
    def results(self) -> list[Finding]:
        """A scanner's findings, which its receipt only counts."""
        return [] if self.failure else self.decoded.results or []


def has_trace(plan: AgentPlan | None) -> bool:
    """Tell whether the run's output is a runtime's trace, and not the answer itself."""
    return plan is not None and plan.kind != "command"


def narrowed(frozen: Frozen, start: Start, claim: bytes | None) -> Frozen:
    """Return a prior as this run has it. `claim` is that of a challenge. Raises `ValueError` if the start is wrong."""
    if start.challenge:
        about = Challenged.model_validate(strictjson.loads(claim or b""))
        texts = (about.claim.get(name) for name in ("path", "exact_bytes"))
        if not (all(type(it) is str for it in texts) and about.paths[:1] == [about.claim["path"]]):
            raise ValueError("its claim quotes no file")
        if not frozen.files.keys() >= set(about.paths) or any(
            shape.OPTIONAL[it](about.claim[it]) for it in ("expected", "reproducer") if it in about.claim
        ):
            raise ValueError("its claim is not one about this corpus")
        return replace(frozen, challenged=about)
    if start.part and start.part > len(frozen.manifest.parts):
        raise ValueError("its prior plans no such part")
    return replace(frozen, part=frozen.manifest.parts[start.part - 1]) if start.part else frozen


def conclude(
    frozen: Frozen,
    plan: AgentPlan | None,
    output: bytes | None,
    exit_code: int | None,
    stop: Failure | None,
    hints: judge.HintSource | None = None,
) -> Conclusion:
    """`output` is None if no agent was launched. `stop` is a failure that only the recorder saw."""
    if plan is None or output is None or (not has_trace(plan) and len(output) > frozen.settings.limits.answer_bytes):
        # The recorder ends an agent whose answer passes the limit, so its exit status says nothing.
        decoded = trace.Decoded(output)
    else:
        decoded = decoders.decode(plan, output, exit_code, frozen)
    failure = stop or decoded.failure
    if not failure and decoded.results is not None:
        return Conclusion("admitted" if decoded.results else "no_findings", None, decoded, [], [], [])
    if failure or decoded.answer is None:
        failure = failure or _NO_ANSWER
        return Conclusion(receipt.outcome_of(failure), failure, decoded, [], [], [])
    if decoded.limits:
        frozen = replace(frozen, settings=frozen.settings.model_copy(update={"limits": decoded.limits}))
    if frozen.challenged:
        from ledger.core.protocols.challenge import answer

        said = answer.judged(decoded.answer, frozen, hints)
        return Conclusion(said.outcome, None, decoded, said.unwrapped, said.violations, [], said)
    judged = judge.judge(decoded.answer, frozen, hints)
    return Conclusion(judged.outcome, None, decoded, judged.unwrapped, judged.violations, judged.findings)


def with_results(receipt: Receipt, plan: AgentPlan | None, frozen: Frozen | None, log: bytes | None) -> Receipt:
    """Fill in a scanner's findings from its log. Without that, they have only their ids."""
    if not receipt.results:
        return receipt
    found: list[Finding] = []
    if plan and frozen and log is not None and decoders.supports(plan):
        found = _results(frozen.with_masked(receipt.masked_files), plan, log, receipt.execution.exit_code)
    if len(found) != receipt.results:
        blank: dict[str, Any] = {"admitted": True, "violations": [], "path": None, "line": None, "claim": None}
        found = [Finding(id=f"F{number + 1}", **blank) for number in range(receipt.results)]
    return receipt.model_copy(update={"findings": found})


def _results(frozen: Frozen, plan: AgentPlan, log: bytes, exit_code: int | None) -> list[Finding]:
    """The results in a file that is not at hand, as after its withdrawal, lose only their quotes."""
    try:
        return conclude(frozen, plan, log, exit_code, None).results
    except Unavailable:
        held, inner = [], frozen.layout.corpus
        for file in frozen.manifest.files:
            with suppress(Unavailable):
                frozen.read(file)
                held.append(file)
    absent = frozen.files.keys() - {file.path for file in held}
    support = [SupportFile(path=joined(inner, it), sha256=frozen.files[it].sha256, size=0) for it in sorted(absent)]
    manifest = frozen.manifest.model_copy(update={"files": held, "support": [*frozen.manifest.support, *support]})
    return conclude(replace(frozen, manifest=manifest), plan, log, exit_code, None).results


def verdict(violations: list[Violation], findings: list[Finding]) -> object:
    """Reduce a judgment to what is compared: codes and places, but no message."""
    return (
        [(item.code, item.finding) for item in violations],
        [
            (it.id, it.admitted, it.path, it.line, it.related, it.expected, [item.code for item in it.violations])
            for it in findings
        ],
    )
