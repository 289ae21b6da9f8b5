"""What holds for all three programs. The request that reached the model is the source of truth."""

import pytest

from tests.real_agents.model import Turn
from tests.runtimes.recording import freeze, record, verdict
from tests.runtimes.streams import ANSWER, TEXT

ANSWERS = {"claude": Turn(tool="StructuredOutput", arguments=ANSWER), "codex": Turn(TEXT), "gemini": Turn(TEXT)}


@pytest.mark.parametrize("kind", ANSWERS)
def test_the_model_gets_the_frozen_prompt(kind, repo, model):
    model.script = [ANSWERS[kind]]
    freeze(repo)
    receipt, _ = record(repo, "--agent", kind)
    assert verdict(receipt) == "admitted", receipt["failure"]
    assert model.saw(repo.cli("prompt", "review").out.strip())
