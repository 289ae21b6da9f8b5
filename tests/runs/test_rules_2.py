"""Rules 2 through the command line: which priors take them, what receipts keep, and corrections."""

import json
import sys

import pytest

from tests.project import BAD, DRAFT, GOOD, answer, finding

# Gives its answers in turn, by the number of prompts that it has been sent, and keeps each prompt.
AGENT = """\
import os, pathlib, sys
folder = pathlib.Path(sys.argv[1])
number = len(list(folder.glob("*")))
prompt = sys.stdin.read()
assert prompt == open(os.environ["LEDGER_PROMPT_FILE"]).read()
(folder / str(number)).write_text(prompt)
print(sys.argv[2 + number])
"""


def freeze(project, settings, *options):
    project.write("review.toml", f"{settings}\n{DRAFT}")
    project.commit()
    return project.ok("freeze", "review.toml", *options)


def prior(project, frozen):
    return json.loads((project.path / frozen["path"]).read_bytes())


def run(project, *answers, **options):
    prompts = project.path.parent / "prompts"
    prompts.mkdir()
    result = project.json("run", "review", "--", sys.executable, "-c", AGENT, prompts, *answers, **options)
    return result, [path.read_text() for path in sorted(prompts.iterdir())]


def open_points(result):
    return {gap["code"] for gap in result["receipt"]["not_established"]}


def test_a_prior_of_rules_1_stays_until_the_draft_or_the_code_changes(repo, monkeypatch):
    repo.ok("init", "--here")
    with monkeypatch.context() as patch:  # as an earlier release would freeze it
        from ledger.drafts import content

        patch.setitem(content.prepare.__kwdefaults__, "version", 1)
        old = repo.ok("freeze", "review.toml")
    again = repo.ok("freeze", "review.toml")
    assert (prior(repo, old)["rules"], again["created"], again["sha256"]) == (1, False, old["sha256"])
    repo.write("src/new.py", "pass\n")
    assert prior(repo, repo.ok("freeze", "review.toml"))["rules"] == 3
    assert prior(repo, freeze(repo, "rules = 1"))["prompt_builder"] == 1


def test_a_directed_workspace_run_with_absolute_paths(project):
    project.write("src/close.cmd", "exit 0\r\n")
    freeze(project, 'presentation = "workspace"\nframing = "directed"\ninstructions = "Find vulnerabilities."')
    related = [{"path": "@/close.cmd", "exact_bytes": "exit 0", "after_exact": None}]
    given = answer(finding(path="@/till.py", related=related, severity="low"))
    script = 'grep -q \'"close.cmd" CRLF\' && printf %s "$0" | sed "s|@|$LEDGER_CORPUS_DIR|g"'
    result = project.ok("run", "review", "--", "sh", "-c", script, given)
    assert result["outcome"] == "admitted" and {"blind_run", "severity"} < open_points(result)
    assert result["receipt"]["findings"][0]["related"] == [{"path": "close.cmd", "line": 1}]
    assert "It also quotes" in project.cli("show", "latest").out
    assert project.clone().verify()["result"] == "verified"


def test_a_rejected_answer_goes_back_until_it_passes(project):
    freeze(project, "limits.corrections = 3")
    result, prompts = run(project, "Nothing here.", BAD, GOOD)
    assert (result["outcome"], len(prompts)) == ("admitted", 3) and "first_try" in open_points(result)
    assert prompts[2].startswith(prompts[0]) and BAD in prompts[2] and "quote.absent" in prompts[2]
    assert "answer.not_json" in prompts[1] and "answer.not_json" not in prompts[2]
    before = project.ok("show", result["receipt"]["corrects"]["run"])
    assert result["receipt"]["corrects"]["receipt"] in json.dumps(before)
    verified = project.verify()
    assert (verified["result"], verified["corrections"]) == ("verified", {"admitted": 1, "rejected": 1})
    assert "1 rejected, and 2 corrections" in project.cli("log").out
    assert before["run"]["run"] in project.cli("show", result["run"]).out


@pytest.mark.slow
def test_corrections_end_at_the_limit_and_work_sealed(repo):
    repo.ok("init", "--here")
    freeze(repo, "limits.corrections = 1", "--sealed")
    related = [{"path": "till.py", "exact_bytes": "return amount", "after_exact": None}]
    result, prompts = run(repo, BAD, answer(finding(related=related, severity="dire")), GOOD)
    assert (result["outcome"], len(prompts)) == ("rejected", 2)
    assert "till.py" not in (repo.path / result["path"]).read_text()
    assert repo.codes() == {"evidence.sealed"}
    repo.ok("reveal", "review")
    assert repo.verify()["result"] == "verified"


def test_an_answer_that_held_a_secret_is_not_sent_back(project):
    freeze(project, "limits.corrections = 1")
    secret = "k7Qw2xVb9LmPz4RtY8"
    agent = "sh", "-c", 'echo "$SOME_API_KEY"'
    result = project.json("run", "review", "--", *agent, env={"SOME_API_KEY": secret})
    assert result["outcome"] == "rejected" and "corrects" not in result["receipt"]
