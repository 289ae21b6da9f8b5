"""What a challenge's start and receipt hold."""

from typing import Any, Final, Literal, get_args

from ledger.core.format.base import SEALED_TEXT, FindingId, Model, RunId, Sha256
from ledger.core.format.trial import Isolation, Step

PartName = Literal["behaviour", "expectation", "consequence", "classification", "test"]
PartVerdict = Literal["holds", "fails", "cannot_tell", "moot"]
ChallengeResult = Literal["disputed", "withstood", "undecided"]
# Only `supports` counts. The others say why a counter-test does not.
Support = Literal["supports", "fails", "blind", "reads_source", "changes_code", "inconclusive", "not_run"]
PARTS: Final[tuple[PartName, ...]] = get_args(PartName)
CHALLENGE_EXIT: Final = {"withstood": 0, "disputed": 1, "undecided": 3}
# A start's evidence: all that the challenger is told of the finding.
CLAIM: Final = "claim.json"


class ChallengePlan(Model):
    """The `challenge` of a start. `subject` is the receipt of `run`, and `trial` that of the trial which it is shown.

    `finder` names the model, or else the command, that made the finding.
    """

    version: int
    subject: Sha256
    run: RunId
    finding: FindingId
    trial: Sha256 | None
    finder: str | None

    def concealed(self) -> "ChallengePlan":
        return self.model_copy(update={"finder": None})


class ShownTrial(Model):
    """`output` is the end of what the deciding command printed, by the copy that it ran on."""

    result: str
    reason: str | None
    command: list[str]
    output: dict[str, str]


class Challenged(Model):
    """A `claim.json`. `paths` are the files that the claim quotes, its own first."""

    claim: dict[str, Any]
    paths: list[str]
    trial: ShownTrial | None


class PartQuote(Model):
    """`line` is null in a quote from the reproducer."""

    path: str
    line: int | None
    exact_bytes: str


class Part(Model):
    """`given` is the challenger's verdict. `verdict` differs from it if it rested on a counter-test without support."""

    verdict: PartVerdict
    given: PartVerdict
    because: str
    quotes: list[PartQuote]


class CounterTest(Model):
    refutes: PartName
    command: str
    files: list[dict[str, str]]
    support: Support
    steps: list[Step]
    isolation: Isolation | None


class ChallengeReport(Model):
    """The `challenge` of a receipt. `same_model` is null if the model of either side is not known."""

    result: ChallengeResult
    parts: dict[PartName, Part]
    counter_test: CounterTest | None
    repair: dict[str, str] | None
    reproducer: dict[str, Any] | None
    not_established: list[str]
    same_model: bool | None

    @property
    def failed(self) -> dict[PartName, Part]:
        return {name: part for name, part in self.parts.items() if part.verdict == "fails"}

    def concealed(self) -> "ChallengeReport":
        parts = {name: it.model_copy(update={"because": SEALED_TEXT, "quotes": []}) for name, it in self.parts.items()}
        hidden = dict.fromkeys(("counter_test", "repair", "reproducer"))
        return self.model_copy(update={**hidden, "parts": parts, "not_established": []})
