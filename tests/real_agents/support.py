"""What the tests of the three programs share."""

import json

from tests.agents.recording import freeze, record
from tests.agents.streams import TEXT
from tests.real_agents.model import Turn


def answering(kind, text):
    return Turn(tool="StructuredOutput", arguments=json.loads(text)) if kind == "claude" else Turn(text)


ANSWERS = {kind: answering(kind, TEXT) for kind in ("claude", "codex", "gemini")}
WORKSPACE = 'presentation = "workspace"\n'


def run(repo, model, kind, *script, head="", flags=(), **agent):
    """Freeze, run and verify. With no script, the model gives a sound answer. Return the receipt."""
    model.script = script or [ANSWERS[kind]]
    freeze(repo, {"kind": kind, **agent}, head)
    return record(repo, *flags)[0]


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def skill(name, text):
    return f"---\nname: {name}\ndescription: {text}\n---\n{text}\n"
