"""What every runtime's output is read into, and the one audit of that against the run's limits."""

import contextlib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ledger.core.format.prior import CorpusFile, Frozen, Limits
from ledger.core.format.receipt import Failure, Finding, Party, Session
from ledger.core.format.runtime import AgentPlan, AgentSpec, Lines, Retry, RuntimeReport, ToolCall, Usage
from ledger.core.protocols.decoders import values
from ledger.core.protocols.decoders.values import brief
from ledger.core.protocols.rules.quotes import HANDED_OUT
from ledger.core.protocols.versions import DECODERS, Decoder

# An object, or an array of them; not a log line such as "[INFO] ready".
_OPENING = re.compile(rb"^(\{|\[\s*\{)", re.MULTILINE)
_EVENT = b'{"type":'
_COPY = re.compile(f"<scratch>/corpus/|(?=/).*?{HANDED_OUT.pattern}")


# A receipt stays readable. The audit covers everything, and the trace holds it.
LISTED = 200
NAME_LENGTH = 200
ARGUMENTS_LENGTH = 500


TRUNCATED = Failure(
    code="agent.truncated",
    party="agent",
    message="The answer was cut off at a token limit. Allow more tokens or a larger context, or present fewer files.",
)
CONTEXT_EXCEEDED = Failure(
    code="runtime.context_exceeded",
    party="runtime",
    message="The prompt does not fit the model's context. Scan with --parts, or with a smaller `part_bytes`.",
)


@dataclass(frozen=True)
class Output:
    """What a runtime printed, with all else that a decoder may depend on."""

    plan: AgentPlan
    data: bytes
    exit_code: int | None
    frozen: Frozen

    @property
    def switches(self) -> Decoder:
        return DECODERS[self.plan.decoder]

    def bad_exit(self) -> Failure | None:
        if not self.exit_code or self.exit_code in (self.plan.spec.accept_exit or ()):
            return None
        hint = f" If it does that when it has findings, run it with --accept-exit {self.exit_code}."
        message = f"The agent exited with status {self.exit_code}.{hint if self.plan.kind == 'command' else ''}"
        return Failure(code="agent.exit", party="agent", message=message)


@dataclass(frozen=True)
class Decoded:
    """What a trace says, audited against the frozen limits. `traced` is false if it cannot show tool use.

    `gaps` are codes that the decoder adds to the end of the receipt's `not_established`. `read` are the corpus
    files that it read, which a verifier needs too. `limits` replace the prior's when the answer is judged.
    `results` are a scanner's findings, which stand in place of an answer.
    """

    answer: bytes | None
    failure: Failure | None = None
    sessions: list[Session] = field(default_factory=list)
    report: RuntimeReport | None = None
    traced: bool = False
    gaps: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    limits: Limits | None = None
    results: list[Finding] | None = None


@dataclass(frozen=True)
class TracedCall:
    """A `builtin` call is to a tool that cannot be switched off. It is listed, and no limit applies to it."""

    id: str | None
    name: str
    arguments: Any
    builtin: bool = False


@dataclass
class Trace:
    """`calls` holds those that were seen, and `traced` says that there were no others.

    `responses` are the ids that tool responses bear. Where a runtime tells of calls without showing them, `counted`
    is their total and `counted_tools` has their names. `longest_turn` is in output tokens.
    """

    answer: str | None = None
    failure: Failure | None = None
    sessions: list[str | None] = field(default_factory=list)
    model: str | None = None
    usage: Usage | None = None
    turns: int | None = None
    longest_turn: int | None = None
    builtin_tools: list[str] = field(default_factory=list)
    traced: bool = False
    calls: list[TracedCall] = field(default_factory=list)
    responses: list[str | None] = field(default_factory=list)
    counted: int | None = None
    counted_tools: list[str] = field(default_factory=list)
    retries: list[Retry] | None = None
    reads: list[Lines] = field(default_factory=list)
    unseen_reads: bool = False

    def file_read(self, output: Output, path: Any) -> CorpusFile | None:
        """Only a read in the run's own copy counts, since a file of that name elsewhere may be another."""
        if not isinstance(path, str):
            return None
        copy = _COPY.match(path)
        file = output.frozen.files.get(posixpath.normpath(path[copy.end() if copy else 0 :]))
        if output.plan.in_corpus or (copy and file):
            return file
        self.unseen_reads = True
        return None

    def fail(self, code: str, party: Party, message: str) -> None:
        """Note a failure, unless there is one already."""
        self.failure = self.failure or Failure(code=code, party=party, message=message)

    def incomplete(self, program: str, flags: str) -> None:
        self.traced = False
        message = f"The output of {program} has no final event. If the command is your own, it needs {flags}."
        self.fail("runtime.incomplete", "runtime", message)

    def damaged(self) -> None:
        self.traced = False
        self.fail("runtime.bad_trace", "runtime", "An event in the trace cannot be read, and could hide a tool call.")


def events(output: bytes) -> tuple[list[dict[str, Any]], bool]:
    """Return the objects in JSON lines, an array or one indented document, and whether none was unreadable.

    Lines of other text, such as a wrapper's banner, are passed over.
    """
    output = output.removeprefix(b"\xef\xbb\xbf")
    opening = _OPENING.search(output)
    if opening and _EVENT not in output[: opening.start()]:
        with contextlib.suppress(ValueError):
            return _objects(values.parse(output[opening.start() :])), True
    found: list[dict[str, Any]] = []
    unreadable = 0
    for line in output.split(b"\n"):
        if _OPENING.match(line.lstrip()):
            try:
                found += _objects(values.parse(line))
            except ValueError:
                unreadable += 1
        elif _EVENT in line:  # other output ran into it
            unreadable += 1
        if unreadable > 100:
            break
    return found, not unreadable


def _objects(value: Any) -> list[dict[str, Any]]:
    return [value] if isinstance(value, dict) else values.objects(value)


def usage(input_tokens: int | None, output_tokens: int | None, cost_usd: float | None = None) -> Usage | None:
    if input_tokens is None and output_tokens is None and cost_usd is None:
        return None
    return Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)


def total(parts: list[Any], *names: str) -> int | None:
    """Add up these counts over all the parts, if any part has one."""
    counts = [found for part in parts for name in names if (found := values.count(part, name)) is not None]
    return sum(counts) if counts else None


def chat_message(reading: Trace, message: Any, finish_reason: Any) -> None:
    """Take the answer from a chat-completions message, and note if it is a refusal or was cut off."""
    parts = values.objects(message, "content")
    reading.answer = values.text(message, "content")
    if parts:
        reading.answer = "".join(values.text(part, "text") or "" for part in parts if part.get("type") == "text")
    refusal = next(filter(None, (values.at(part, "refusal") for part in (message, *parts))), None)
    if refusal or finish_reason == "content_filter":
        reading.fail("agent.refusal", "agent", f"The model refused: {values.brief(refusal or finish_reason)}")
    elif finish_reason in ("length", "model_length"):
        reading.failure = reading.failure or TRUNCATED


def breach(spec: AgentSpec, reading: Trace) -> Failure | None:
    """Return the first breach of the spec's limits. A call counts even if the runtime denied it."""
    used = [call.name for call in reading.calls if not call.builtin]
    names = {*used, *reading.counted_tools}
    if spec.allowed_tools is not None and (denied := sorted(names - set(spec.allowed_tools))):
        arguments = next((call.arguments for call in reading.calls if call.name == denied[0] and not call.builtin), "")
        return _over(
            "agent.tool_not_allowed",
            f"The agent called {brief(denied[0], NAME_LENGTH)}({brief(arguments, 100)}), "
            f"but the allowed tools are: {brief(', '.join(spec.allowed_tools)) or 'none'}.",
        )
    for code, name, found, what in (
        ("agent.tool_limit", "max_tool_calls", max(len(used), reading.counted or 0), "tool calls"),
        ("agent.turn_limit", "max_turns", reading.turns, "model responses"),
        ("runtime.token_limit", "max_tokens", reading.longest_turn, "tokens in one response"),
    ):
        limit = getattr(spec, name)
        if limit is not None and found is not None and found > limit:
            return _over(code, f"The trace shows {found} {what}, but {name} is {limit}.")
    asked = Counter(call.id for call in reading.calls if call.id is not None)
    if stray := [name for name, times in Counter(reading.responses).items() if name is None or times > asked[name]]:
        message = f"A tool response bears the id {brief(stray[0], NAME_LENGTH)}, which matches no call in the trace."
        return _over("runtime.trace_mismatch", message)
    return None


def report(reading: Trace) -> RuntimeReport:
    responses = Counter(name for name in reading.responses if name is not None)
    listed = []
    for call in reading.calls[:LISTED]:
        answered = call.id is not None and responses[call.id] > 0
        responses[call.id or ""] -= answered
        listed.append(
            ToolCall(
                id=None if call.id is None else brief(call.id, NAME_LENGTH),
                name=brief(call.name, NAME_LENGTH),
                arguments=brief(call.arguments, ARGUMENTS_LENGTH),
                answered=answered,
            )
        )
    return RuntimeReport(
        model=brief(reading.model, NAME_LENGTH) if reading.model else None,
        usage=reading.usage,
        turns=reading.turns,
        builtin_tools=reading.builtin_tools,
        tool_call_count=len(reading.calls) if reading.traced else reading.counted,
        tool_calls=listed if listed or reading.traced else None,
        retries=None if reading.retries is None else reading.retries[:LISTED],
        reads=list(dict.fromkeys(reading.reads)),
        unseen_reads=reading.unseen_reads,
    )


def sessions(reading: Trace) -> list[Session]:
    """Return the ids that the runtime gave. One that could not be recorded as it is, is left out."""
    names = [
        name
        for name in dict.fromkeys(reading.sessions)
        if name and len(name) <= NAME_LENGTH and name.strip(" \t\r\n") and name == brief(name)
    ]
    return [Session(role="judgment", id=name, source="runtime") for name in names[:LISTED]]


def _over(code: str, message: str) -> Failure:
    return Failure(code=code, party="agent" if code.startswith("agent.") else "runtime", message=message)


def conclude(output: Output, reading: Trace, gaps: Iterable[str] = ()) -> Decoded:
    spec, exited = output.plan.spec, output.bad_exit()
    # The runtime's own account says more than an exit status, unless it is only that there is no account.
    silent = failed_with(reading, "runtime.incomplete")
    failure = (exited if silent else None) or reading.failure or exited or breach(spec, reading)
    if failure is None and not reading.answer:
        failure = Failure(code="agent.no_answer", party="agent", message="The run ended without an answer.")
    return Decoded(
        # Broken Unicode stays broken, for the rules to reject.
        answer=reading.answer.encode("utf-8", "surrogatepass") if reading.answer else None,
        failure=failure,
        sessions=sessions(reading),
        report=report(reading),
        traced=reading.traced,
        gaps=list(gaps),
    )


def failed_with(reading: Trace, code: str) -> bool:
    return reading.failure is not None and reading.failure.code == code


def refusal(why: str) -> Failure:
    return Failure(code="agent.refusal", party="agent", message=f"The model refused: {why}")


def gaps_of_program(output: Output) -> list[str]:
    """Return what may have reached the model beside the frozen prompt."""
    applies = {
        "system_prompt": True,
        "local_instructions": output.plan.spec.local_instructions,
        "operator_command": not output.plan.standard_command,
    }
    return [code for code in applies if applies[code] and output.switches.audits_instructions]
