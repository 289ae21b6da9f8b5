"""A caller that drives the agent can name its model, and check answers on the record."""

import pytest

from ledger import Ledger
from tests.project import BAD, DRAFT, GOOD


def test_a_model_named_at_either_end_is_shown(project):
    first = project.ok("begin", "review", "--model", "alias")["run"]
    assert "model: alias" in project.cli("log").out
    project.ok("finish", first, "--response", project.says()[1], "--model", "exact-2026")
    with Ledger.open(project.path).run("review", model="/srv/private/models/small.gguf") as run:
        assert [run.check(text).outcome for text in (BAD, GOOD)] == ["rejected", "admitted"]
        assert run.answer(GOOD).receipt.checks == 2
    assert [row["model"] for row in project.ok("log")["runs"]] == ["<path>/small.gguf", "exact-2026"]
    shown = project.cli("show").out
    assert "small.gguf, on the operator's word" in shown and "2 answers, against the rules" in shown
    assert project.codes() == set()


@pytest.mark.slow
def test_a_wrong_name_is_refused_and_loses_nothing(project):
    project.write("review.toml", f'{DRAFT}\n[agent]\nmodel = "small"\n')
    project.ok("freeze", "review.toml", "--sealed")
    assert project.json("begin", "review", "--model", " ")["error"]["code"] == "usage"
    run = project.ok("begin", "review", "--model", "small")["run"]
    finish = ("finish", run, "--response", project.says()[1], "--model")
    assert project.json(*finish, "large")["error"]["code"] == "agent.contradicts_prior"
    assert project.ok(*finish, "small")["outcome"] == "admitted"
    assert (project.ok("log")["runs"][0]["model"], b"named_model" in project.git_objects()) == (None, False)
    project.ok("reveal", "review")
    assert (project.ok("log")["runs"][0]["model"], project.codes()) == ("small", set())
