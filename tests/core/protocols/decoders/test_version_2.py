"""What decoder 2 corrects. `tests/real_agents` shows the same with the real programs."""

from dataclasses import replace

import pytest

from ledger.core.format.prior import Settings
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders, prompt
from tests.agents.jobs import FROZEN, WORKSPACE, decode
from tests.agents.streams import Claude, Gemini, completion, lines
from tests.agents.traps import CORRECTED


@pytest.mark.parametrize("case", CORRECTED, ids=str)
def test_version_1_said_otherwise(case):
    failure = decode(case.kind, case.given, case.exit_code, decoder=1, **case.settings).failure
    assert (f"{failure.code} {failure.party}" if failure else "admitted") != case.expected


@pytest.mark.parametrize(
    ("tools", "code"), [(["StructuredOutput", "Glob"], "agent.cannot_read"), (["Grep"], None), (["mcp__a__b"], None)]
)
def test_a_workspace_needs_a_tool_that_reads(tools, code):
    plan, trace = (
        AgentPlan(spec=AgentSpec(kind="claude"), decoder=2),
        lines(Claude.init | {"tools": tools}, *Claude.success()[1:]),
    )
    failure = decoders.decode(plan, trace, 0, WORKSPACE).failure
    assert (failure and failure.code) == code
    assert decoders.decode(plan, trace, 0, FROZEN).failure is None


@pytest.mark.parametrize(
    ("local", "standard", "more"),
    [(None, True, []), (True, True, ["local_instructions"]), (False, False, ["operator_command"])],
)
@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_what_else_may_have_reached_the_model(kind, local, standard, more):
    plan = AgentPlan(spec=AgentSpec(kind=kind, local_instructions=local), decoder=2, standard_command=standard)
    assert decoders.decode(plan, b"", 0, FROZEN).gaps == ["system_prompt", *more]


def test_a_synthetic_message_is_no_turn():
    notice = Claude.says("id")
    notice["message"]["model"] = "<synthetic>"
    assert decode("claude", lines(*Claude.work(), notice, Claude.result(is_error=True))).report.turns == 2


def test_thoughts_are_output():
    result = Gemini.result()
    result["stats"]["total_tokens"] = 620
    summary = Gemini.summary(stats={"models": {"m": {"tokens": {"prompt": 100, "candidates": 20, "thoughts": 500}}}})
    for trace in (lines(*Gemini.work(), result), summary):
        assert decode("gemini", trace).report.usage.output_tokens == 520


def test_a_plan_needs_a_known_version_that_has_its_kind():
    plans = [AgentPlan(spec=AgentSpec(kind="sarif"), decoder=version) for version in (0, 1, 2)]
    assert [decoders.supports(plan) for plan in plans] == [False, False, True]
    assert "model" in decoders.settings_of(None) - decoders.settings_of(plans[2])


def test_a_token_for_five_bytes_shows_the_whole_prompt():
    plan, priors = AgentPlan(spec=AgentSpec(kind="openai"), decoder=2), {}
    for more in range(1, 6):
        prior = replace(FROZEN, settings=Settings(instructions="x" * more))
        priors[len(prompt.build(prior)) % 5] = prior
    for over, gaps in ((0, []), (1, ["whole_prompt"])):
        reply = completion() | {"usage": {"prompt_tokens": len(prompt.build(priors[over])) // 5}}
        assert decoders.decode(plan, lines({"status": 200, "response": reply}), None, priors[over]).gaps == gaps
