"""The records of a study: its plan, its close, and what a transparency log said of it."""

from typing import TYPE_CHECKING, Annotated, Any, Final, Literal

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from ledger.core.format import strictjson
from ledger.core.format.base import Count, Model, Record, Sha256
from ledger.core.format.prior import Site
from ledger.core.format.runtime import AgentSpec

if TYPE_CHECKING:
    from ledger.core.format.sigsum import LogPolicy

ATTEMPTS: Final = 1000
ARMS: Final = 32
QUOTE_LINES: Final = 20

# Evidence, by name.
CRITERION: Final = "criterion.txt"
PROOF: Final = "proof.txt"
RANGE_HEAD: Final = "head.txt"
RANGE_LEAVES: Final = "leaves.bin"

Name = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x20\x7f]([^\x00-\x1f\x7f]{0,98}[^\x00-\x20\x7f])?$")]
Attempts = Annotated[int, Field(ge=1, le=ATTEMPTS)]


def is_short(quote: bytes) -> bool:
    """A line end at the end of a quote does not begin another line."""
    return len(quote.splitlines()) <= QUOTE_LINES


class Arm(Model):
    """One way of running the prior. Every run of the arm keeps the settings in `agent`."""

    name: Name
    agent: AgentSpec | None = None


def _distinct(arms: list[Arm]) -> list[Arm]:
    if len({arm.name for arm in arms}) != len(arms):
        raise ValueError("two arms have the same name")
    return arms


Arms = Annotated[list[Arm], Field(min_length=1, max_length=ARMS), AfterValidator(_distinct)]


class Success(Model):
    """What one admitted finding of an attempt must do."""

    site: Site | None = None
    trial: Literal["demonstrated"] | None = None
    review: Literal["upheld"] | None = None

    @model_validator(mode="after")
    def _is_one(self) -> "Success":
        if [self.site, self.trial, self.review].count(None) != 2:
            raise ValueError('give exactly one of site, trial = "demonstrated" and review = "upheld"')
        if self.site and not is_short(self.site.exact_bytes.encode()):
            raise ValueError(f"the site has more than {QUOTE_LINES} lines, so give the few that matter")
        return self


class Criterion(Model):
    """The file that a plan commits to, and that its close publishes. The salt keeps `success` from being guessed."""

    salt: Sha256
    success: Success

    def encode(self) -> bytes:
        return strictjson.dumps(self.to_json())


class StudyLog(Model):
    """`policy` is a Sigsum policy with one log. That log had `tree_size` leaves and `tree_root` before the plan."""

    policy: str
    submit_keys: Annotated[list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]], Field(min_length=1, max_length=64)]
    tree_size: Count
    tree_root: Sha256

    @model_validator(mode="after")
    def _fixes_one_log(self) -> "StudyLog":
        if len(self.trust.logs) != 1:
            raise ValueError("its policy must name exactly one log")
        return self

    @property
    def trust(self) -> "LogPolicy":
        from ledger.core.format.sigsum import parse_policy  # every command loads this module, and few need that one

        return parse_policy(self.policy)

    @property
    def key(self) -> bytes:
        return next(iter(self.trust.logs))

    @property
    def submitters(self) -> list[bytes]:
        return [bytes.fromhex(key) for key in self.submit_keys]


class Slot(Model):
    """The `slot` of a start: which of a study's promised attempts it is."""

    study_sha256: Sha256
    arm: Name
    number: Annotated[int, Field(ge=1)]


class Study(Record):
    """A promise of `attempts` runs of one prior in each arm."""

    type: Literal["Study"]
    name: Name
    prior_sha256: Sha256
    attempts: Attempts
    arms: Arms
    criterion_sha256: Sha256
    log: StudyLog | None

    def names(self) -> list[str]:
        return [self.prior_sha256]

    def concealed_fields(self) -> dict[str, Any]:
        return {"arms": [Arm(name=arm.name) for arm in self.arms]}


class StudyClose(Record):
    """Its evidence, `criterion.txt`, is the file that the plan `subject` committed to."""

    type: Literal["StudyClose"]
    subject: Sha256

    def names(self) -> list[str]:
        return [self.subject]


class LogProof(Record):
    """Its evidence, `proof.txt`, is a Sigsum proof for `subject`: a plan, or one of its starts or receipts."""

    type: Literal["LogProof"]
    subject: Sha256

    def names(self) -> list[str]:
        return [self.subject]


class LogRange(Record):
    """Its evidence is every leaf since the starting tree head of the plan `subject`, and a tree head that ends them."""

    type: Literal["LogRange"]
    subject: Sha256

    def names(self) -> list[str]:
        return [self.subject]
