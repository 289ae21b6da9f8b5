"""Runs against real servers, which `docs/architecture.md` says how to name."""

import json
import os

import httpx
import pytest

from tests.agents.jobs import Replies
from tests.agents.recording import freeze, record, verdict
from tests.agents.streams import TEXT

OPENAI, TRUEFORGE = os.environ.get("LEDGER_TEST_OPENAI_URL"), os.environ.get("LEDGER_TEST_TRUEFORGE_URL")
pytestmark = pytest.mark.live


@pytest.mark.skipif(not OPENAI, reason="live: LEDGER_TEST_OPENAI_URL is not set")
def test_a_real_model(repo):
    model = os.environ.get("LEDGER_TEST_OPENAI_MODEL", "SmolLM2-135M-Instruct")
    freeze(repo, {"kind": "openai", "model": model, "max_tokens": 1000})
    receipt, _ = record(repo, "--base-url", OPENAI)
    # A small model may ramble until it is cut off.
    assert verdict(receipt) in ("admitted", "no_findings", "rejected", "agent.truncated agent")
    assert receipt["sessions"] and receipt["runtime"]["usage"]["output_tokens"] > 0


def streamed(finish_reason, **delta):
    choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish_reason}
    chunk = {"id": "c", "object": "chat.completion.chunk", "model": "m1", "choices": [choice]}
    return 200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode(), {"Content-Type": "text/event-stream"}


def calls(name):
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return streamed("tool_calls", tool_calls=[call])


SAYS = streamed("stop", content=TEXT)


@pytest.mark.skipif(not TRUEFORGE, reason="live: LEDGER_TEST_TRUEFORGE_URL is not set")
@pytest.mark.parametrize(
    ("expected", "replies"),
    [
        ("admitted", [SAYS]),
        ("admitted", [calls("get_current_datetime"), SAYS]),
        ("rejected", [streamed("stop", content="not json")]),
        ("agent.tool_not_allowed agent", [calls("other"), SAYS]),
        ("agent.turn_limit agent", [calls("get_current_datetime")]),
        ("agent.truncated agent", [streamed("length", content="{")]),
        ("runtime.error runtime", [(500, {})]),
    ],
)
def test_a_real_trueforge_with_a_scripted_model(expected, replies, repo):
    freeze(repo, {"kind": "trueforge", "model": "ledger-test/m1", "max_tokens": 4096, "temperature": 0})
    with Replies(*replies) as model:
        manifest = {"type": "custom", "name": "ledger-test", "base_url": f"{model.url}/v1"}
        manifest["models"] = [{"model_id": "m1", "name": "m1", "properties": {}}]
        settings = f"{TRUEFORGE}/api/v1/settings/model-providers"
        httpx.put(settings, json={"manifest": manifest}, trust_env=False).raise_for_status()
        receipt, _ = record(repo, "--base-url", TRUEFORGE)
    assert verdict(receipt) == expected
    assert [tool["function"]["name"] for tool in model.requests[0].body["tools"]] == ["get_current_datetime"]
