"""What a prior freezes about the agent, and what a receipt says that its runtime reported."""

from typing import Annotated

from pydantic import Field

from ledger.core.format.base import Count, Model, Text, added

Positive = Annotated[int, Field(gt=0)]


class AgentSpec(Model):
    """A draft's `[agent]` table. Null leaves a setting open, for flags to supply.

    `allowed_settings` names session fields that a TrueForge server may add to those that were sent.
    `local_instructions` lets a program load the instructions and settings that it finds in the home and the corpus.
    """

    kind: Text | None = None
    model: Text | None = None
    allowed_tools: list[Text] | None = None
    max_tool_calls: Count | None = None
    max_turns: Positive | None = None
    max_tokens: Positive | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    accept_exit: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    allowed_settings: list[Text] | None = None
    local_instructions: bool | None = added(None)


class AgentPlan(Model):
    """How a run's agent was to be launched, as its start records it.

    `standard_command` means that the ledger wrote all of `command`, and the operator none of it.
    """

    spec: AgentSpec
    decoder: int = 1
    command: list[str] = []
    in_corpus: bool = False
    standard_command: bool = added(False)

    @property
    def kind(self) -> str:
        return self.spec.kind or "command"


class Usage(Model):
    """Totals for the run. `input_tokens` includes those read from a cache."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: float | None = None


class ToolCall(Model):
    """`arguments` is text, cut short if it is long; the trace has it whole. `answered`: a response bears its id."""

    id: str | None
    name: str
    arguments: str
    answered: bool


class Retry(Model):
    """A request that was made again. `status` is null if the attempt got no HTTP response."""

    status: Count | None
    waited_milliseconds: Count


class Lines(Model):
    """The lines `first` to `last` of a corpus file that has `total`. Some of them may have been `shortened`."""

    path: str
    first: Positive
    last: Positive
    total: Positive
    shortened: bool = added(False, 3)


class RuntimeReport(Model):
    """What the runtime's own record says. `verify` derives it again from the kept trace.

    Null means that the trace does not say, which is not the same as none. `tool_calls` lists the first calls, and
    `tool_call_count` counts them all. `builtin_tools` cannot be switched off, and are allowed whatever the prior lists.
    `tools` are the scanners that a log names, and `failed_on` the files that they did not examine: "." if any.
    `reads` are the lines that its tools gave the model, and `unseen_reads` says that it may have read more.
    """

    model: str | None = None
    usage: Usage | None = None
    turns: Count | None = None
    builtin_tools: list[str] = []
    tool_call_count: Count | None = None
    tool_calls: list[ToolCall] | None = None
    retries: list[Retry] | None = None
    tools: list[str] = added([], 3)
    failed_on: list[str] = added([], 3)
    reads: list[Lines] = added([], 3)
    unseen_reads: bool = added(False, 3)
