"""Whole environments through `ledger run`: planted secrets reach no git object, and honest answers are all kept."""

import random
import re

import pytest

from tests.project import DRAFT, SOURCE, answer, finding
from tests.store.secrets import environments
from tests.store.support import Agent

TOKEN = "Zq7" + "vK2mXw9RtB4nLc8HyD3fJs6P"


def plant(project, seed, runs):
    """Each run prints ten variables to stderr, and puts one of their secrets into its answer."""
    chance, secrets = random.Random(seed), []
    for _ in range(runs):
        planted = [environments.planted(chance) for _ in range(10)]
        env = {f"V{at}_{name}": value for at, (name, value, _) in enumerate(planted)}
        secrets += [secret for *_, secret in planted]
        told = chance.choice(planted[0][1:])
        script = "; ".join(f'echo "cannot reach ${name}" >&2' for name in env) + f"; echo '{planted[1][2]}' >&2"
        agent = Agent(project, answer(finding(evidence=[f"It connects with {told} at start."])))
        found = project.ok("run", "review", *agent.command(script), env=env)
        assert (found["outcome"], next(iter(env)) in found["withheld_for"]) == ("admitted", True), env
    everything = project.git_objects()
    assert b"cannot reach" in everything
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_planted_secrets_reach_no_git_object(project):
    plant(project, 0, 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_many_planted_secrets_reach_no_git_object(project, seed):
    plant(project, seed, 20)


def test_a_realistic_ci_job_withholds_no_honest_answer(project):
    """The answer repeats every setting, which is more than any honest one would."""
    settings = environments.github_actions(project.git("rev-parse", "HEAD")) | environments.DJANGO | environments.NODE
    real = {"GITHUB_TOKEN": f"ghs_{TOKEN}", "SENTRY_DSN": f"https://{TOKEN[::-1]}@errors.example.org/42"}
    words = sorted({word for value in settings.values() for word in (value, *re.split(r"[ ,/:@=]", value)) if word})
    found = project.run(answer(finding(evidence=[f"It depends on {' '.join(words)}."])), env=settings | real)
    assert (found["outcome"], found["withheld_for"], project.codes()) == ("admitted", [], set())


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_a_token_that_a_tracked_corpus_file_holds_is_published_already(project, presentation):
    project.write("src/till.py", f"{SOURCE}SITE = '{TOKEN}'\n")
    project.write("review.toml", f'presentation = "{presentation}"\n{DRAFT}')
    project.commit()
    env = {"SITE": TOKEN}
    project.ok("freeze", "review.toml", env=env)
    found = project.run(answer(finding(evidence=[f"SITE is {TOKEN}."])), env=env)
    assert (found["withheld_for"], project.codes()) == ([], set())


@pytest.mark.parametrize(("name", "tracked"), [("src/local.py", False), ("deploy/site.txt", True)])
def test_an_untracked_file_or_one_outside_the_corpus_publishes_nothing(project, name, tracked):
    project.write("review.toml", f'presentation = "workspace"\n{DRAFT}')
    project.write(name, f"SITE = '{TOKEN}'\n")
    if tracked:
        project.commit()
    project.ok("freeze", "review.toml")
    assert project.run(answer(finding(evidence=[f"SITE is {TOKEN}."])), env={"SITE": TOKEN})["withheld_for"] == ["SITE"]
