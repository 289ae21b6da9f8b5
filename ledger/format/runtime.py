"""What a prior freezes about the agent, and what a receipt says that its runtime reported."""

from typing import Any

from ledger.format.base import Count, Model, Text


class AgentSpec(Model):
    """A draft's `[agent]` table. Null leaves a setting open, for flags to supply."""

    kind: Text | None = None
    model: Text | None = None
    allowed_tools: list[Text] | None = None
    max_tool_calls: Count | None = None
    max_turns: Count | None = None
    max_tokens: Count | None = None
    accept_exit: list[int] | None = None


class AgentPlan(Model):
    """How a run's agent was to be launched, as its start records it."""

    spec: AgentSpec
    decoder: int = 1
    command: list[str] = []
    endpoint: str | None = None
    in_corpus: bool = False


class RuntimeReport(Model):
    """What the runtime's own record says. `verify` derives it again from the kept trace."""

    model: str | None = None
    usage: dict[str, Any] | None = None
