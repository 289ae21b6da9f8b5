"""What a prior freezes for trials, and what a trial's start and receipt hold."""

import re
from typing import Annotated, Final, Literal, get_args

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from ledger.core.format.base import Count, FindingId, Model, RunId, Seconds, Sha256, Text, added, since

SandboxName = Literal["bubblewrap", "daytona", "trueforge", "none"]
# Copies that tell an honest test and repair from a trick. `docs/spec/trials.md` says what each holds.
Variant = Literal["with_tests", "tests_only", "unquoted", "spoiled", "decoy", "renamed", "exit_changed"]
Copy = Literal["original", "sabotaged", "repaired", Variant]
LaterCommand = Literal["suite", "counter_test"]
Command = Literal["verification", "control", "reproducer", "probe", LaterCommand]
Trick = Literal["reads_source", "changes_code", "new_name", "early_exit", "edits_test", "quote_unused"]
SuiteResult = Literal["passed", "partial", "broken", "not_found", "cannot_run", "not_run"]
Ended = Literal["exit", "signal", "timeout", "output_limit", "not_started"]
RetestResult = Literal["fixed", "still_fails"]
Result = Literal["demonstrated", "no_effect", "blind", "not_fixed", "breaks", "inconclusive", RetestResult]
LaterReason = Literal["setup_failed", "not_collected", "no_report", "flaky", "test_missing"]
Reason = Literal[
    "not_started", "signal", "timeout", "output_limit", "control_failed", "no_repair", "no_command", LaterReason, Trick
]
ProbeVerdict = Literal["contradicted", "possibly_known"]

TRIAL_EXIT: Final = {"demonstrated": 0, "no_effect": 1, "blind": 1, "not_fixed": 1, "breaks": 1, "inconclusive": 3}
TRIAL_EXIT.update(fixed=0, still_fails=1)
PATCH: Final = "proposal.patch"
MEMORY_MIB: Final = 4096


def _runnable(argv: list[str]) -> list[str]:
    if not argv or not argv[0].strip() or any("\0" in word for word in argv):
        raise ValueError('must be a program and its arguments, such as ["python3", "test.py"]')
    return argv


def _portable(folder: str) -> str:
    # A record is public and outlives the machine, so it never says where something lies on one.
    relative = not re.search(r"^[~$]|[\\:\0]", folder) and not {"", ".", ".."} & set(folder.split("/"))
    if not (relative or re.fullmatch(r"\$[A-Za-z_][A-Za-z0-9_]*", folder)):
        raise ValueError(
            'must be a folder below the ledger\'s, such as ".venv", or a variable that names one, such as '
            '"$JAVA_HOME"; give any other folder with --toolchain'
        )
    return folder


def _below(path: str) -> str:
    if re.search(r"^~|[\\\0]", path) or {"", ".", ".."} & set(path.split("/")):
        raise ValueError('must be a relative path with forward slashes and no "." or "..", such as "build/junit.xml"')
    return path


def _environment(variables: dict[str, str]) -> dict[str, str]:
    if any(not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in text for name, text in variables.items()):
        raise ValueError('must map the names of variables to text, such as { TZ = "UTC" }')
    return variables


Below = Annotated[str, AfterValidator(_below)]
Argv = Annotated[list[str], AfterValidator(_runnable)]
FileName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$")]


class VerificationSpec(Model):
    """A draft's `[verification]` table. `control` must pass with and without a repair. `image` is for Daytona.

    `setup` runs before each command, in the same copy. `report` is the JUnit XML that the commands write: a file, a
    folder or a glob. `tests` are the patterns of test files. `cwd` is the folder in which the commands start.
    """

    argv: Argv
    timeout: Seconds = 60.0
    control: Argv | None = None
    memory_mib: Annotated[int, Field(ge=16, le=1 << 24)] = MEMORY_MIB
    toolchain: list[Annotated[str, AfterValidator(_portable)]] = []
    image: Text | None = None
    env: Annotated[dict[str, str], AfterValidator(_environment)] = added({})
    setup: Argv | None = added(None)
    report: Below | None = added(None)
    tests: list[Text] | None = added(None)
    cwd: Literal["."] | Below | None = added(None)

    @model_validator(mode="after")
    def _control_differs(self) -> "VerificationSpec":
        if self.control == self.argv:
            raise ValueError("control must differ from argv: one has to fail before a repair, and the other to pass")
        return self


class Probe(Model):
    """A command that exits 10 if a given file shows a known condition, and 0 if not.

    In `argv`, `{file}` stands for that file, which otherwise comes last, and `{script}` for a file holding `script`.
    `positive` and `negative` are the texts of one example of each, tried under the name `example_name`.
    """

    argv: Argv
    positive: str
    negative: str
    script: Text | None = None
    example_name: FileName = "example"
    timeout: Seconds = 10.0

    @model_validator(mode="after")
    def _script_is_used(self) -> "Probe":
        if (self.script is not None) != any("{script}" in word for word in self.argv):
            raise ValueError('script and "{script}" in argv go together')
        return self


class Attachment(Model):
    """A file that a reproducer brings along. It lies at the top of every copy, and is kept as evidence."""

    name: FileName
    sha256: Sha256


class Reproducer(Model):
    """A command that was chosen after the finding was known. One `from_answer` has its files in the finding's claim."""

    argv: Argv
    timeout: Seconds
    files: list[Attachment]
    from_answer: bool = added(False)


class Suite(Model):
    """The project's own tests, as the recorder found them. `cwd` is a folder of the copy."""

    runner: Text
    argv: Argv
    cwd: Literal[""] | Below
    report: Below | None
    timeout: Seconds


class Copies(Model):
    """A digest of the files in each copy. A finding without a repair has no repaired copy, and a retest only one."""

    original: Sha256
    sabotaged: Annotated[Sha256 | None, since(2, lambda digest: digest is None)]
    repaired: Sha256 | None


class TrialPlan(Model):
    """The `trial` of a start. `subject` is the receipt of `run`. `frozen` is false if a reproducer decides.

    In a retest, `retest` is the receipt of the trial that demonstrated the finding, and the prior is newer code.
    `challenge` is the receipt of the challenge that wrote the repair and the reproducer.
    """

    subject: Sha256
    run: RunId
    finding: FindingId
    rules: int
    sandbox: SandboxName
    frozen: bool
    reproducer: Reproducer | None
    copies: Copies | None
    retest: Sha256 | None = added(None)
    suite: Suite | None = added(None, 3)
    challenge: Sha256 | None = added(None, 3)

    def concealed(self) -> "TrialPlan":
        """Return what a sealed start may show."""
        return self.model_copy(update={"reproducer": None, "copies": None, "suite": None})


class Isolation(Model):
    """What the sandbox gave, in the recorder's word.

    `files` is what a command could read beside its copy: system and toolchain folders, a remote machine's, or the
    host's. `separate` says that no command could leave anything behind for the next.
    """

    sandbox: SandboxName
    network: Literal["blocked", "open", "unknown"]
    files: Literal["system", "remote", "host"]
    separate: bool
    memory_mib: Count | None = None
    toolchain_folders: Count = 0
    runtime: str | None = None

    @property
    def overstated(self) -> bool:
        return self.sandbox in ("none", "trueforge") and self.network == "blocked"


class Step(Model):
    """One command on one fresh copy. `output` names the evidence that holds its stdout and stderr, if there was any.

    With `in_setup`, the ending and the output are those of the setup. `tests` names the list of its report's tests.
    `notes` are what was seen of the command as it ran.
    """

    command: Annotated[Command, since(3, lambda command: command in get_args(LaterCommand))]
    on: Annotated[Copy, since(3, lambda copy: copy in get_args(Variant))]
    condition: str | None
    argv: list[str]
    ended: Ended
    exit_code: int | None
    output: str | None
    round: int = added(1, ge=1)
    in_setup: bool = added(False)
    tests: str | None = added(None)
    notes: list[str] = added([], 3)


class Tests(Model):
    """What the reports show, by the names of tests. All but `broken` are those of the deciding command."""

    fixed: list[str]
    broken: list[str]
    still_failing: list[str]
    unstable: list[str]
    still_passing: Count


class ProbeAnswer(Model):
    """What one condition's probe said of the file that the finding cites."""

    condition: str
    answer: Literal["yes", "no", "inconclusive"]


class TrialReport(Model):
    """The `trial` of a receipt. `reason` says why a result is `inconclusive`. Only `demonstrated` has a patch."""

    run: RunId
    finding: FindingId
    result: Annotated[Result, since(2, lambda result: result in get_args(RetestResult))]
    reason: Annotated[
        Reason | None,
        since(2, lambda reason: reason in get_args(LaterReason)),
        since(3, lambda reason: reason in get_args(Trick)),
    ]
    frozen: bool
    probe: ProbeVerdict | None
    probes: list[ProbeAnswer]
    steps: list[Step]
    isolation: Isolation
    patch_sha256: Sha256 | None
    tests: Tests | None = added(None)
    # The test files that the repair changes. The deciding command ran without those changes.
    test_edits: list[str] = added([])
    # The deciding command, or each test that the repair fixes, also passes on the sabotaged copy.
    sabotage_passes: bool = added(False)
    # What became of the project's own tests, where the prior froze no command.
    suite: SuiteResult | None = added(None, 3)
    # The file or the name by which a trick was seen.
    culprit: str | None = added(None, 3)

    def concealed(self) -> "TrialReport":
        """Return what a sealed receipt may show."""
        isolation = self.isolation.model_copy(update={"runtime": None})
        hidden: dict[str, object] = {"probes": [], "steps": [], "patch_sha256": None, "tests": None, "test_edits": []}
        return self.model_copy(update={**hidden, "isolation": isolation, "culprit": None})
