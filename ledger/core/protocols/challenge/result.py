"""What a challenge comes to, once execution has settled what it can."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ledger.core.format.challenge import (
    PARTS,
    ChallengeReport,
    ChallengeResult,
    CounterTest,
    Part,
    PartVerdict,
    Support,
)
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Command, Isolation
from ledger.core.protocols.challenge.answer import Answer
from ledger.core.protocols.trials import examination, plan, variants
from ledger.core.protocols.trials.examination import Decided, ExaminedTrial, Steps
from ledger.core.protocols.trials.plan import Execute, Mismatch, Planned
from ledger.core.protocols.trials.results import CommandOutcome
from ledger.core.protocols.trials.tasks import Exit, Task

_TRIAL_PROTOCOL = 3


class CounterTrial(ExaminedTrial):
    """A counter-test is tried as a reproducer is, but it must pass on the code as it is."""

    def __init__(self, frozen: Frozen, test: dict[str, Any]) -> None:
        assert frozen.challenged
        claim: dict[str, Any] = frozen.challenged.claim | {"repair": None, "related": None, "reproducer": test}
        finding = Finding(id="F1", admitted=True, violations=[], path=claim["path"], line=None, claim=claim)
        super().__init__(_TRIAL_PROTOCOL, frozen, finding, plan.answered(frozen, finding, examination.SECONDS))

    def _chosen_commands(self) -> dict[Command, Task]:
        return {"counter_test": super()._chosen_commands()["reproducer"]}

    @cached_property
    def steps(self) -> Sequence[Planned]:
        decoys = variants.decoys(self.quote, self.quote._replace(data=b"decoy", spans=[(0, 5)]))
        return [
            self._step("counter_test", "original", "original", {}),
            self._step("counter_test", "sabotaged", "sabotaged", self.sabotaged),
            *(
                self._step("counter_test", "sabotaged", "trapped", {self.quote.path: it})
                for it in [self._trapped]
                if it
            ),
            self._step("counter_test", "spoiled", "spoiled", self.spoiled(None)),
            *(
                self._step("counter_test", "decoy", f"decoy-{at}", {self.quote.path: it})
                for at, it in enumerate(decoys)
            ),
        ]

    @cached_property
    def _trapped(self) -> bytes | None:
        return variants.trapped_quote(self.quote)

    def conduct(self, execute: Execute) -> list[tuple[Planned, Exit]]:
        self.support(steps := Steps(self, execute))
        return list(steps.ran.values())

    def support(self, steps: Steps) -> Support:
        def passes(name: str) -> bool:
            outcome = CommandOutcome([steps.checked(f"counter_test-{name}")], folds=True)
            return outcome.passed and not outcome.failing and (bool(outcome.passing) or not outcome.reported)

        try:
            if not passes("original"):
                return "fails"
            if passes("sabotaged"):
                return "blind"
            if passes("spoiled") or examination.is_misled(lambda number: passes(f"decoy-{number}")):
                return "reads_source"
            if self._trapped and passes("trapped"):  # it loads the file, and never reaches the quoted code
                return "blind"
        except Decided as decided:
            return decided.reason if decided.reason in ("reads_source", "changes_code") else "inconclusive"
        return "supports"


def counter_trial(frozen: Frozen, answer: Answer) -> CounterTrial | None:
    """Return None if there is no counter-test, or if it would write over the source."""
    if not (answer.given and (test := answer.given.get("counter_test"))):
        return None
    trial = CounterTrial(frozen, {key: it for key, it in test.items() if key != "refutes"})
    try:
        return trial if trial.deciding else None
    except Mismatch:
        return None


def report(
    frozen: Frozen,
    answer: Answer,
    same_model: bool | None,
    exits: Sequence[Exit] = (),
    isolation: Isolation | None = None,
    *,
    prompt_unread: bool = False,
) -> ChallengeReport | None:
    """`exits` are those of the counter-test, if it ran. Raises `Mismatch` if they are not those of its steps."""
    if (given := answer.given) is None:
        return None
    test = _counter_test(frozen, answer, exits, isolation) if given.get("counter_test") else None
    parts = {}
    for name in PARTS:
        said, quotes = given[name]["verdict"], answer.quotes.get(name, [])
        unsupported = said == "fails" and not quotes and not (test and test.support == "supports")
        verdict: PartVerdict = "cannot_tell" if unsupported else said
        parts[name] = Part(verdict=verdict, given=said, because=given[name]["because"], quotes=quotes)
    verdicts = {part.verdict for part in parts.values()}
    result: ChallengeResult = "undecided" if "cannot_tell" in verdicts or prompt_unread else "withstood"
    return ChallengeReport(
        result="disputed" if "fails" in verdicts else result,
        parts=parts,
        counter_test=test,
        repair=given.get("repair"),
        reproducer=given.get("reproducer"),
        not_established=given["not_established"],
        same_model=same_model,
    )


def _counter_test(frozen: Frozen, answer: Answer, exits: Sequence[Exit], isolation: Isolation | None) -> CounterTest:
    assert answer.given
    given, trial = answer.given["counter_test"], counter_trial(frozen, answer)
    support: Support = "not_run" if trial else "changes_code"
    ran: list[tuple[Planned, Exit]] = []
    if trial and exits:
        trial.recalled(exits)
        left = iter(exits)
        support = trial.support(steps := Steps(trial, lambda _: next(left)))
        ran = list(steps.ran.values())
    return CounterTest(
        refutes=given["refutes"],
        command=given["command"],
        files=given.get("files") or [],
        support=support,
        steps=plan.recorded_steps([step for step, _ in ran], [end for _, end in ran]),
        isolation=isolation if ran else None,
    )


def follows(
    frozen: Frozen,
    answer: Answer,
    same_model: bool | None,
    receipt: Receipt,
    evidence: Callable[[str], bytes | None],
) -> bool | None:
    """Tell whether a receipt's report is what the answer and the evidence give. None if some is not at hand."""
    test = receipt.challenge.counter_test if receipt.challenge else None
    if (exits := plan.exits_of(test.steps if test else [], evidence)) is None:
        return None
    try:
        isolation = test.isolation if test else None
        return (
            report(frozen, answer, same_model, exits, isolation, prompt_unread=receipt.prompt_unread)
            == receipt.challenge
        )
    except Mismatch:
        return False
