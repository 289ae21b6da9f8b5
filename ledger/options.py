"""Every option that several commands take, declared once for the command line and for Python.

A group converts and checks its values as it is made, so a wrong call is refused before anything is written. What can
be judged only against a draft or a prior is checked by the command, before it writes.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import date
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Self, TypeVar, dataclass_transform, get_args

from ledger.core.errors import UsageError, suggestion

if TYPE_CHECKING:
    from ledger.core.format.runtime import AgentSpec

T = TypeVar("T")
StrPath = str | os.PathLike[str]
# Called now and then with how much is done, and of how much.
Progress = Callable[[int, int], None]

_AGENT, _SERVER, _GATE, _PARTS = "The agent", "Servers", "Pull requests", "Large repositories"


class Flag(NamedTuple):
    """How the command line offers an option. An `input` is a path that is also looked for in the ledger's folder."""

    metavar: str | None
    help: str
    name: str | None = None
    panel: str | None = None
    input: bool = False
    complete: str | None = None


def option(metavar: str | None, help: str, *, default: Any = None, **flag: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(metavar, help, **flag)})


def switch(help: str, **flag: Any) -> Any:
    return option(None, help, default=False, **flag)


def several(values: Iterable[StrPath]) -> list[str]:
    """Take one text or path as a list of one, and never as its letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


_CONVERSIONS: Final[dict[object, Callable[[Any], Any]]] = {
    Sequence[str]: lambda values: several(values or ()),
    Sequence[int]: lambda values: list(values or ()),
    Sequence[Path]: lambda values: [Path(value) for value in several(values or ())],
    Path | None: optional_path,
}


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """A subclass is a group. It has the options of all its bases, and can stand in for each of them."""

    def __init_subclass__(cls) -> None:
        # No method is generated, since compiling those of every group would slow each command's start.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(cls, init=False, eq=False, repr=False)

    def __init__(self, **given: Any) -> None:
        for it in fields(self):  # type: ignore[arg-type]
            value, convert = given.pop(it.name, it.default), _CONVERSIONS.get(it.type)
            vars(self)[it.name] = convert(value) if convert else value
        if given:
            raise TypeError(f"There is no option {min(given)!r}.")
        for group in reversed(type(self).__mro__):
            vars(group).get("_check", lambda _: None)(self)

    @classmethod
    def of(cls, other: "Options", **changes: Any) -> Self:
        """Take the options that this group shares with another."""
        shared = {it.name: getattr(other, it.name) for it in fields(cls) if hasattr(other, it.name)}  # type: ignore[arg-type]
        return cls(**shared | changes)

    def located(self, find: Callable[[Path], Path]) -> Self:
        found = {
            it.name: find(value) if isinstance(value, Path) else [*map(find, value)]
            for it in fields(self)  # type: ignore[arg-type]
            if it.metadata["flag"].input and (value := getattr(self, it.name))
        }
        return replace(self, **found) if found else self  # type: ignore[type-var]


def taking(group: type[Options]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Let callers give a function's `options` as keyword arguments, one for each option of the group."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        defaults = {it.name: it.default for it in fields(group) if it.default is not MISSING}  # type: ignore[arg-type]

        @wraps(function)
        def call(*args: Any, options: Options | None = None, **named: Any) -> T:
            given = {name: named.pop(name) for name in defaults.keys() & named.keys()}
            return function(*args, options=group.of(options, **given) if options else group(**given), **named)

        own = inspect.signature(function)
        spread = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=it) for name, it in defaults.items()]
        kept = [it for it in own.parameters.values() if it.name != "options"]
        call.__signature__ = own.replace(parameters=[*kept, *spread])  # type: ignore[attr-defined]
        return call

    return decorate


def one_word(word: str, choices: Iterable[str], flag: str) -> str:
    if len(wanted := words([word], choices, flag)) > 1:
        raise UsageError("usage", f"{flag} takes one value.")
    return min(wanted)


def words(given: Iterable[str], choices: Iterable[str], flag: str, code: str = "usage") -> frozenset[str]:
    """Read the values of an option as people type them: in any case, with hyphens, or several with commas."""

    def plain(word: str) -> str:
        return "".join(filter(str.isalnum, word.lower()))

    known = {plain(choice): choice for choice in choices}
    parts = [part.strip() for word in given for part in word.split(",")]
    for part in parts:
        if plain(part) not in known:
            listed = ", ".join(known.values())
            raise UsageError(code, f'{flag} "{part}" is none of {listed}.{suggestion(part, known.values())}')
    return frozenset(known[plain(part)] for part in parts)


def raw_answer(answer: object) -> bytes:
    if isinstance(answer, str):
        return answer.encode("utf-8", "surrogatepass")
    if isinstance(answer, bytes | bytearray):
        return bytes(answer)
    raise TypeError(f"Give the raw answer as bytes or text, not as {type(answer).__name__}.")


def finding_id(text: str) -> str:
    """Take `F2`, `f2` or `2`."""
    return f"F{text.strip().upper().removeprefix('F')}"


def check_timestamp(url: str) -> None:
    from ledger.core.verify import timestamps
    from ledger.network import is_http
    from ledger.wording import install

    if not is_http(url):
        message = "The timestamp authority must be a URL that starts with http:// or https://."
        raise UsageError("timestamp.bad_url", message)
    if not timestamps.available():
        raise UsageError("timestamp.extra_missing", f"Timestamps need an optional extra: {install('timestamps')}")


def _check_timeout(seconds: float | None, code: str) -> None:
    if seconds is not None and not 0 < seconds <= 10_000_000:
        raise UsageError(code, f"--timeout {seconds:g}: give a number of seconds above 0.")


@dataclass(frozen=True)
class Remote:
    """Where to publish. `branch` defaults to the current branch's upstream, or its name.

    With `everything`, the user's own unpushed commits may go along.
    """

    name: str
    branch: str | None = None
    everything: bool = False


class CorpusOption(Options):
    corpus: Path | None = option("DIR", "The corpus folder, in place of the draft's.", input=True)


class DraftOptions(CorpusOption):
    manifest: Path | None = option("FILE", "A judgment_corpus/v1 file that lists the corpus.", input=True)


class TimestampOption(Options):
    timestamp: str | None = option("URL", "Have this RFC 3161 authority stamp the records.")

    def _check(self) -> None:
        if self.timestamp is not None:
            check_timestamp(self.timestamp)


class PushOptions(Options):
    publish_branch: str | None = option("NAME", "The remote's branch. Default: the upstream.")
    publish_all: bool = switch("Let your own unpushed commits go along.")

    def to(self, remote: str | Remote) -> Remote:
        return Remote(remote, self.publish_branch, self.publish_all) if isinstance(remote, str) else remote


class Witnesses(TimestampOption, PushOptions):
    """Others who get a run's start before the launch, and its receipt after it."""

    publish: str | Remote | None = option("REMOTE", "Push the start before the launch, and the receipt after.")

    def _check(self) -> None:
        if self.publish is None and (self.publish_branch or self.publish_all):
            raise UsageError("usage", "--publish-branch and --publish-all go with --publish REMOTE.")

    @property
    def remote(self) -> Remote | None:
        return None if self.publish is None else self.to(self.publish)


class SessionOption(Options):
    sessions: Sequence[str] = option("ID", "A session id of the agent's runtime.", default=(), name="--session")

    def _check(self) -> None:
        if not all(id.strip() for id in self.sessions):
            raise UsageError("session.blank", "A session id is blank. Give the real one, or none.")


class FinishOptions(Witnesses, SessionOption):
    """For a run whose agent the caller drives."""

    model: str | None = option("NAME", "The model, on your word.")

    def _check(self) -> None:
        if self.model is not None and not (self.model.strip() and self.model.isprintable() and len(self.model) <= 256):
            raise UsageError("usage", "Name the model in one line of up to 256 characters, or not at all.")


class BeginOptions(FinishOptions, CorpusOption):
    pass


class ServerOptions(Options):
    model: str | None = option("NAME", "The model.", panel=_SERVER)
    base_url: str | None = option("URL", "The server, for openai and trueforge.", panel=_SERVER)


class AgentOptions(ServerOptions):
    agent: "str | AgentSpec | None" = option(
        "KIND", "command, claude, codex, gemini, openai, trueforge, or sarif for a scanner.", panel=_AGENT
    )
    allow_tool: Sequence[str] = option("NAME", "A tool that it may call.", default=(), panel=_AGENT)
    max_tool_calls: int | None = option("N", "The limit on tool calls.", panel=_AGENT)
    max_turns: int | None = option("N", "The limit on model turns.", panel=_AGENT)
    max_tokens: int | None = option("N", "The limit on output tokens.", panel=_AGENT)
    accept_exit: Sequence[int] = option("CODE", "An exit status that is no failure.", default=(), panel=_AGENT)

    def _check(self) -> None:
        _ = self.spec

    @property
    def spec(self) -> "AgentSpec":
        """The settings that these options give, to be joined with those that a prior froze."""
        from pydantic import ValidationError

        from ledger.core.format.runtime import AgentSpec

        given = self.agent.model_dump() if isinstance(self.agent, AgentSpec) else {"kind": self.agent}
        flags = {name: getattr(self, name) for name in ("model", "max_tool_calls", "max_turns", "max_tokens")}
        flags |= {"allowed_tools": self.allow_tool or None, "accept_exit": self.accept_exit or None}
        try:
            return AgentSpec(**{name: it for name, it in (*given.items(), *flags.items()) if it is not None})
        except ValidationError as error:
            first = error.errors()[0]
            flag = "".join(map(str, first["loc"][:1])).replace("allowed_tools", "allow_tool").replace("kind", "agent")
            raise UsageError("usage", f"--{flag.replace('_', '-')}: {first['msg']}.") from None


class RunOptions(Witnesses, AgentOptions, SessionOption, CorpusOption):
    """For a run whose agent the ledger launches."""

    timeout: float | None = option("S", "For one run. Default: the prior's limit, else 3600.")
    in_corpus: bool = switch("Run it in a throw-away copy of the corpus.")
    isolate: bool = switch("Also hide ~/.ssh and the like, and make the repository read-only.")
    max_cost: float | None = option("USD", "The most to spend, with an agent that reports its cost.")

    def _check(self) -> None:
        if self.max_cost is not None and not 0 < self.max_cost < 1e9:
            raise UsageError("usage", f"--max-cost {self.max_cost:g}: give an amount in US dollars, above 0.")
        _check_timeout(self.timeout, "run.timeout")


class SandboxOptions(Options):
    sandbox: str = option("NAME", "bubblewrap, daytona, trueforge or none.", default="bubblewrap")
    toolchain: Sequence[Path] = option("DIR", "A folder of tools that is not found by itself.", default=())

    def _check(self) -> None:
        from ledger.core.format.trial import SandboxName

        if self.sandbox not in (names := get_args(SandboxName)):
            message = f"There is no sandbox {self.sandbox!r}.{suggestion(self.sandbox, names)}"
            raise UsageError("sandbox.unknown", f"{message} Choose one of: {', '.join(names)}.")


class Setup(SandboxOptions, ServerOptions, CorpusOption):
    """Where a trial's commands run, and on which code. `toolchain` and `image` stand in place of the prior's."""

    image: str | None = option("NAME", "The image, for daytona.", panel=_SERVER)


class RetestOptions(Witnesses, Setup):
    pass


class TrialOptions(RetestOptions):
    reproducer: str | None = option("COMMAND", "A shell command that decides, marked as not frozen.")
    attach: Sequence[Path] = option("FILE", "A file that the reproducer needs.", default=(), input=True)
    timeout: float | None = option("S", "The time limit of the reproducer: yours, or the agent's.")
    frozen_only: bool = switch("Leave the answer's reproducer aside.")

    def _check(self) -> None:
        _check_timeout(self.timeout, "trial.reproducer")
        message = None
        if self.reproducer is None:
            if self.attach or (self.frozen_only and self.timeout is not None):
                message = "--attach and --timeout are for a reproducer. The frozen commands run as they were frozen."
        elif self.frozen_only:
            message = "--reproducer and --frozen-only each choose the command that decides. Give one of them."
        elif not self.reproducer.strip() or "\0" in self.reproducer:
            message = "--reproducer is blank, or holds a NUL. Give a shell command."
        if message:
            raise UsageError("trial.reproducer", message)


class TriedRunOptions(RunOptions, SandboxOptions):
    trial: bool = switch("Then try each admitted finding in a sandbox.")


class JobsOption(Options):
    jobs: int = option("N", "How many runs at once.", default=1)

    def _check(self) -> None:
        if not 1 <= self.jobs <= 64:
            raise UsageError("usage", f"--jobs {self.jobs}: give a number from 1 to 64.")


class ChallengeOptions(JobsOption, RunOptions, SandboxOptions):
    """The sandbox is for counter-tests, and for the trial of a reproducer that the challenger writes."""

    new: bool = switch("Every open case that the latest scan was the first to report, if it has no challenge.")
    all: bool = switch("Every open case that has no challenge.")

    def _check(self) -> None:
        if self.sandbox == "trueforge":
            raise UsageError("usage", "A counter-test cannot be relayed. Choose another --sandbox.")


class DrivenChallengeOptions(BeginOptions, SandboxOptions):
    pass


class PartOptions(JobsOption):
    parts: bool = switch("Cut the corpus into parts that fit a prompt, and run those not yet examined.", panel=_PARTS)
    again: bool = switch("Run every part, examined or not.", panel=_PARTS)
    shard: str | None = option("I/N", "Take the Ith of every N parts.", panel=_PARTS)
    max_parts: int | None = option("N", "Stop after so many parts.", panel=_PARTS)
    dry_run: bool = switch("List the parts with an estimate of tokens, and record nothing.", panel=_PARTS)

    def _check(self) -> None:
        given = {"again": self.again, "shard": self.shard, "max-parts": self.max_parts, "dry-run": self.dry_run}
        if not self.parts and (name := next((name for name, it in given.items() if it not in (None, False)), None)):
            raise UsageError("usage", f"--{name} does nothing without --parts. Add that, or leave it out.")
        if self.max_parts is not None and self.max_parts < 1:
            raise UsageError("usage", f"--max-parts {self.max_parts}: give a number above 0.")
        _ = self.share

    @property
    def share(self) -> tuple[int, int]:
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", "1/1" if self.shard is None else self.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError("usage", f"--shard {self.shard}: write I/N, with I from 1 to N, such as 2/4.")
        return int(found[1]), int(found[2])


class CodeOptions(Options):
    """Which code a prior presents, and to whom."""

    base: str | None = option("REF", "Scan a pull request into this git reference.", panel=_GATE)
    sealed: bool = switch("Keep the code and the findings unpublished, until `ledger reveal`.")


class FreezeOptions(TimestampOption, SandboxOptions, CodeOptions, DraftOptions):
    """The sandbox is for trying the draft's probes."""

    remap: Sequence[str] = option("HASH:OLD=NEW", "In a join, give a condition a new id.", default=())


class SeverityOption(Options):
    min_severity: str | None = option("WORD", "low, medium, high or critical. No severity counts as the highest.")

    def _check(self) -> None:
        _ = self.least_severity

    @property
    def least_severity(self) -> str:
        from ledger.core.protocols.rules.shape import SEVERITIES

        return one_word(SEVERITIES[0] if self.min_severity is None else self.min_severity, SEVERITIES, "--min-severity")


class ScanOptions(PartOptions, TriedRunOptions, SeverityOption, CodeOptions):
    challenge: bool = switch("Then have a second agent try to refute each new case.")
    fail_on: str | None = option("new|open", "Exit 4 if there is such a case.", panel=_GATE)

    def _check(self) -> None:
        if self.jobs > 1 and not (self.parts or self.challenge):
            raise UsageError("usage", "--jobs does nothing without --parts or --challenge.")
        if self.challenge:
            ChallengeOptions.of(self)
        if self.fail_on is not None:
            vars(self)["fail_on"] = one_word(self.fail_on, ("new", "open"), "--fail-on")
        elif self.min_severity is not None:
            raise UsageError("usage", "--min-severity does nothing without --fail-on. Add that, or leave it out.")


class ReviewerOption(Options):
    reviewers: Sequence[Path] = option("FILE", "Public keys whose reviews you trust.", default=(), name="--reviewer")


class Trust(ReviewerOption):
    """What a reader brings: hashes that must be present, and files of keys and certificates that they trust."""

    pins: Sequence[str] = option("SHA256", "A record that must be present.", default=(), name="--pin")
    signers: Sequence[Path] = option(
        "FILE", "Public keys that must cover every operator record.", default=(), name="--signer"
    )
    timestamp_roots: Path | None = option("FILE", "Root certificates of authorities that you trust.")


class LogTrust(Trust):
    log_policy: Path | None = option("FILE", "A Sigsum policy: the logs and witnesses that you trust.")


class VerifyOptions(Setup, LogTrust):
    """In Python, `replay` may name the sandbox."""

    folder: str | None = option("PATH", "Which ledger, if the repository holds several.")
    require: Sequence[str] = option("WHAT", "separate-commit or timestamp.", default=())
    against: Path | None = option("DIR", "Compare the frozen code with this checkout.")
    schemas: bool = switch("Also hold each record to its JSON Schema.")
    replay: bool | str | None = option(None, "Run the recorded trials again, in your sandbox.")

    @property
    def setup(self) -> Setup | None:
        if isinstance(self.replay, str):
            return Setup.of(self, sandbox=self.replay)
        return self if self.replay else None


class ShowOptions(Trust):
    context: int = option("N", "Lines to show around each quote.", default=3)

    def _check(self) -> None:
        if self.context < 0:
            raise UsageError("usage", "--context takes a number of lines, which cannot be negative.")


class ListOptions(Trust):
    prior: Sequence[str] = option("NAME", "Every version of this prior, or one by hash.", default=(), complete="priors")
    path: Sequence[str] = option("PATH", "A cited file, folder or glob.", default=())


class LogOptions(ListOptions):
    outcome: Sequence[str] = option("WHAT", "Such as failed, open or demonstrated.", default=(), complete="outcomes")
    since: str | date | None = option("DATE", "From this day or time (UTC), or age: 7d.")
    until: str | date | None = option("DATE", "Up to and including this day or time.")
    limit: int | None = option("N", "Only the newest N.", name="--limit -n")

    def _check(self) -> None:
        if self.limit is not None and self.limit < 0:
            raise UsageError("usage", "--limit takes a number of runs, which cannot be negative.")


class AtOption(Options):
    at: str | None = option("REF", "Answer for this branch, tag or commit, and not for the one that is checked out.")


class CoverageOptions(AtOption, Trust):
    path: Sequence[str] = option("PATH", "Only this file, folder or glob.", default=())
    agent: Sequence[str] = option(
        "NAME", "A kind, a model or a scanner; sarif is all scanners. Default: the models.", default=()
    )


class FindingsOptions(SeverityOption, ListOptions, AtOption):
    all: bool = switch("Every case, whatever its status.")
    status: Sequence[str] = option("WORD", "open, accepted, dismissed, wont_fix, fixed or gone.", default=())
    severity: Sequence[str] = option("WORD", "low, medium, high, critical or none.", default=())
    evidence: Sequence[str] = option("WORD", "claimed, reproduced, withstood, upheld or disputed.", default=())
    rule: Sequence[str] = option("RULE", "A scanner's rule, or a glob of them.", default=())
    tool: Sequence[str] = option("NAME", "The scanner, model or kind of agent that reported it.", default=())
    since: str | date | None = option("DATE", "First reported from this day or time (UTC), or age: 7d.")
    by: str | None = option("WHAT", "Count the cases by rule, tool, folder, severity or agent.")
