"""`scan --parts`. Shell commands and a loopback server stand in for the agents."""

import json
import os
import signal

import pytest

from tests.agents.jobs import Replies
from tests.agents.streams import EMPTY, PROMPT_TOKENS, completion
from tests.coverage.support import FILES, each, make, parts, quiet, scan, states, text
from tests.project import Project, answer, finding

pytestmark = pytest.mark.slow
DONE = (4, 4, 0, 0)


@pytest.fixture
def project(tmp_path):
    return make(tmp_path / "repo")


def served(server):
    return ["--agent", "openai", "--model", "m", "--base-url", server.url]


def paid(cost=None, tokens=PROMPT_TOKENS):
    return 200, completion(EMPTY) | {"usage": {"prompt_tokens": tokens, "cost": cost}}


def test_it_resumes_with_what_has_changed_first(project):
    agent = quiet(project)
    command = agent.command('cat > "$0/prompt"; ls "$LEDGER_CORPUS_DIR" > "$0/copy"')
    assert parts(project, "--max-parts", 2, *command) == (3, (4, 2, 0, 2), 2)
    assert states(project) == each("examined", FILES[:4])
    project.write(FILES[3], text("changed"))
    project.commit()
    assert parts(project, "--max-parts", 1, *command) == (3, (4, 2, 0, 2), 1)
    prompt = (agent.folder / "prompt").read_text()
    assert text("changed") in prompt and text(FILES[2]) in prompt and text(FILES[0]) not in prompt
    assert (agent.folder / "copy").read_text().split() == list("abcd")
    assert parts(project, *command) == (0, DONE, 2)
    assert parts(project, *command) == (0, DONE, 0)
    assert states(project) == each("examined") and project.codes() == set()
    assert parts(project, "--again", *command) == (0, DONE, 4)


def test_another_agent_or_question_has_examined_nothing(project):
    command = quiet(project).command()
    assert parts(project, "--", "env", *command[1:]) == (0, DONE, 4)
    assert parts(project, "--dry-run", *command)[1] == (4, 0, 0, 4)
    project.write("review.toml", 'corpus = "src"\npart_bytes = 1024\ninstructions = "Look for races."\n')
    assert parts(project, "--dry-run", "--", "env", *command[1:])[1] == (4, 0, 0, 4)


def test_a_dry_run_lists_the_parts_and_records_nothing(project):
    agent, before = quiet(project), project.git("for-each-ref")
    plan = scan(project, "--parts", "--dry-run", *agent.command()).json["parts"]["plan"]
    assert [f"src/{path}" for part in plan for path in part["files"]] == FILES
    assert all(part["bytes"] / 5 < part["tokens"] < part["bytes"] / 3 for part in plan)
    assert "4 of 4 parts would run" in project.cli("scan", "review.toml", "--parts", "--dry-run", "--", "true").out
    for wrong in (["--dry-run"], ["--parts", "--shard", "5/4"], ["--parts", "--max-cost", 1]):
        assert scan(project, *wrong, *agent.command()).status == 2
    assert (project.git("for-each-ref"), agent.launches) == (before, [])


def test_an_oversized_file_is_examined_only_when_all_its_pieces_are(project):
    project.write("src/0.py", text("large", 200))
    project.commit()
    command = quiet(project).command()
    assert parts(project, "--max-parts", 1, *command) == (3, (7, 1, 0, 6), 1)
    project.write("src/0.py", text("other", 200))  # pieces of two contents make no whole
    project.commit()
    assert parts(project, "--shard", "2/7", *command) == (0, (1, 1, 0, 0), 1)
    assert parts(project, "--shard", "3/7", *command) == (0, (1, 1, 0, 0), 1)
    assert states(project) == {"src/0.py": "partly"}
    assert parts(project, "--max-parts", 1, *command) == (3, (7, 3, 0, 4), 1)
    assert states(project) == {"src/0.py": "examined"}


def test_a_failed_part_shows_and_never_passes_the_gate(project):
    agent = quiet(project)
    command = agent.command('if grep -q "b/one.py 001" && [ ! -e "$0/go" ]; then exit 1; fi')
    assert parts(project, "--fail-on", "new", *command) == (3, (4, 3, 1, 0), 4)
    assert states(project) == each("examined", FILES[:2] + FILES[4:])
    assert parts(project, "--fail-on", "new", "--shard", "1/4", *command) == (3, (1, 1, 0, 0), 0)
    agent.release()
    assert parts(project, "--fail-on", "new", *command) == (0, DONE, 1)


def test_what_an_earlier_sitting_found_still_trips_the_gate(project):
    claim = finding(path=FILES[0][4:], exact_bytes=f"# {FILES[0]} 001", novelty="NEW", known_condition_id=None)
    agent = quiet(project)
    (agent.folder / "found").write_text(answer(claim))
    command = ["--fail-on", "new", *agent.command('if grep -q "a/one.py 001"; then exec cat "$0/found"; fi')]
    assert parts(project, "--max-parts", 1, *command) == (3, (4, 1, 0, 3), 1)
    assert parts(project, *command) == (4, DONE, 3)
    assert parts(project, *command) == (4, DONE, 0)


def test_what_an_agent_does_to_its_copy_reaches_no_other_part(project):
    command = quiet(project).command('cd "$LEDGER_CORPUS_DIR"; grep -q 001 d/two.py; echo spoilt > d/two.py')
    assert parts(project, *command) == (0, DONE, 4)


def test_jobs_run_at_once(project):
    agent = quiet(project)
    command = agent.command('until [ "$(wc -l < "$0/launches")" -ge 2 ] || [ ! -d "$0" ]; do sleep 0.05; done')
    assert parts(project, "--jobs", 2, "--timeout", 60, *command) == (0, DONE, 4)
    assert states(project) == each("examined") and project.codes() == set()


def test_after_a_kill_each_part_is_examined_by_one_run(project):
    agent = quiet(project)
    command = agent.waiting('grep -q "b/one.py 001" || exec cat "$0/answer"')
    with project.spawn("scan", "review.toml", "--parts", *command, start_new_session=True) as process:
        agent.ready()
        os.killpg(process.pid, signal.SIGKILL)
    agent.release()
    assert parts(project, *command) == (0, DONE, 3)
    assert [len(it["runs"]) for it in project.ok("coverage", "--path", "src")["files"]] == [1] * 8
    assert len(agent.launches) == 5 and project.codes() == set()


def test_shards_merge_through_git(project):
    project.git("clone", "-q", "--bare", ".", "../hub")
    hub, command = Project(project.path.parent / "hub"), quiet(project).command()
    clones = [hub.clone(f"shard-{number}") for number in (1, 2)]
    for number, clone in enumerate(clones, 1):
        assert parts(clone, "--shard", f"{number}/2", *command) == (0, (2, 2, 0, 0), 2)
    for clone in clones:
        clone.ok("publish", "origin")
    merged = hub.clone("merged")
    assert states(merged) == each("examined") and merged.codes() == set()
    assert parts(merged, *command) == (0, DONE, 0)


def test_a_large_change_is_split_too(project):
    project.git("checkout", "-q", "-b", "change")
    for name in (FILES[0], FILES[7]):
        project.write(name, text(name) + f"added_to = {name!r}\n")
    project.commit()
    agent = quiet(project)
    command = ["--base", "main", "--fail-on", "new", *agent.command('cat > "$0/$LEDGER_RUN_ID"')]
    assert parts(project, *command) == (0, (2, 2, 0, 0), 2)
    prompts = [(agent.folder / run).read_text() for run in agent.launches]
    shown = [[name for name in FILES if f"+added_to = {name!r}" in prompt] for prompt in prompts]
    assert shown == [FILES[:1], FILES[7:]]
    assert states(project) == each("examined", [FILES[0], FILES[7]])
    assert parts(project, *command) == (0, (2, 2, 0, 0), 0) and project.codes() == set()


def test_a_server_is_kept_to_a_budget_and_resumes(project):
    with Replies(paid(0.4)) as server:
        found = scan(project, "--parts", "--max-cost", 1, *served(server))
        assert (found.status, found.json["parts"]["cost"], found.json["parts"]["left"]) == (3, 0.8, 2)
        assert parts(project, *served(server)) == (0, DONE, 2)
    with Replies(paid()) as server:
        assert parts(project, "--again", "--max-cost", 1, *served(server)) == (3, (4, 1, 0, 3), 1)


def test_corrections_count_against_the_budget(project):
    project.write("review.toml", (project.path / "review.toml").read_text() + "[limits]\ncorrections = 2\n")
    unreadable = 200, completion("It looks fine.") | {"usage": {"prompt_tokens": PROMPT_TOKENS, "cost": 0.4}}
    with Replies(unreadable) as server:
        found = scan(project, "--parts", "--max-cost", 1, *served(server))
    assert (found.status, found.json["parts"]["cost"], len(server.requests)) == (3, 0.8, 2)
    assert "correct" in json.dumps(project.ok("show", "latest")) and found.json["parts"]["left"] == 3


@pytest.mark.parametrize("status", [402, 429])
def test_a_quota_error_pauses_the_scan(status, project):
    with Replies(paid(), (status, {"error": {"message": "The quota is used up."}}, {"Retry-After": "0"})) as server:
        found = scan(project, "--parts", *served(server))
    counts = [found.json["parts"][it] for it in ("done", "failed", "left")]
    assert (found.status, counts) == (3, [1, 1, 2]) and "quota is used up" in found.json["parts"]["stopped"]


def test_a_prompt_that_the_server_may_have_cut_examines_nothing(project):
    with Replies(paid(tokens=None)) as server:
        found = scan(project, "--parts", *served(server))
    assert (found.status, found.json["parts"]["done"]) == (3, 0)
    assert set(states(project).values()) == {"unknown"}
    assert "tokens" in found.json["parts"]["stopped"] and len(server.requests) == 3


def test_a_server_that_is_given_too_much_is_told_of_parts(project):
    for number in range(12):
        project.write(f"src/large_{number}.txt", f"{number} is a number\n" * 60_000)
    project.commit()
    with Replies(paid()) as server:
        assert "--parts" in json.dumps(scan(project, *served(server)).json["error"])
    assert server.requests == []
