"""The throw-away homes of Codex and Gemini CLI. Nothing is started."""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from ledger import agents
from ledger.agents.program import Obstacle
from ledger.core.format.runtime import AgentSpec
from tests.agents.jobs import job


@pytest.fixture
def prepared(tmp_path):
    @contextmanager
    def prepared(kind):
        spec = AgentSpec(kind=kind)
        made = replace(job(agents.of(spec).argv(spec, []), spec=spec), schema_file=tmp_path / "s", cwd=tmp_path)
        with ExitStack() as cleanup:
            yield agents.of(spec).prepare(made, cleanup)

    return prepared


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("replaced", [False, True])
def test_a_renewed_login_is_kept(replaced, prepared, isolated):
    own = write(isolated / ".codex/auth.json", "old")
    with prepared("codex") as ready:
        login = Path(ready.env["CODEX_HOME"], "auth.json")
        assert login.read_text() == "old"
        if replaced:
            login.unlink()
        login.write_text("new")
    assert own.read_text() == "new"


def test_settings_as_an_editor_saves_them(prepared, isolated):
    text = '\ufeff{ // mine\r\n"model": {"name": "a//b /* c */"}, /* and\r\nthese */ "mcpServers": {"s": {}}}\r\n'
    write(isolated / ".gemini/settings.json", text)
    with prepared("gemini") as ready:
        settings = json.loads(Path(ready.env["GEMINI_CLI_HOME"], ".gemini/settings.json").read_text())
    assert settings["model"] == {"name": "a//b /* c */"} and "mcpServers" not in settings


@pytest.mark.parametrize(
    ("kind", "name", "text", "words"),
    [
        ("codex", "config.toml", "model = ", "config.toml cannot be read"),
        ("codex", "config.toml", 'cli_auth_credentials_store = "keyring"', "local_instructions = true"),
        ("gemini", "settings.json", "[1]", "settings.json cannot be read"),
    ],
)
def test_a_home_that_cannot_be_used_is_named(kind, name, text, words, prepared, isolated):
    write(isolated / f".{kind}" / name, text)
    with pytest.raises(Obstacle) as caught, prepared(kind):
        pass
    assert words in caught.value.failure.message
