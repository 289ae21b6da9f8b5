import json
import os
import socket

import pytest

from tests.real_agents.model import Model

# Outside the sandbox that `__main__.py` makes, these tests do not exist.
collect_ignore_glob = [] if os.environ.get("LEDGER_TEST_REAL_AGENTS") else ["*"]

KEY = "made-up-key-0123456789"
CODEX = """\
model_provider = "scripted"
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
}


@pytest.fixture(autouse=True)
def confined():
    assert [name for _, name in socket.if_nameindex()] == ["lo"] and os.environ["PATH"] == "/programs"


@pytest.fixture
def model(confined, isolated, monkeypatch):
    """A scripted model, with all three programs set up in the scratch home to use it. Set its `script`."""
    with Model() as server:
        for name, value in {
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "SCRIPTED_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": server.url,
            "GEMINI_API_KEY": KEY,
        }.items():
            monkeypatch.setenv(name, value)
        for name, text in {
            ".codex/config.toml": CODEX.format(url=server.url),
            ".gemini/settings.json": json.dumps(GEMINI),
        }.items():
            (isolated / name).parent.mkdir()
            (isolated / name).write_text(text)
        yield server
