"""A model's gate is not passed on code that the model is not known to have seen. The agents are stand-ins."""

import pytest

from tests.agents.jobs import Replies
from tests.agents.streams import EMPTY, completion
from tests.coverage.support import FILES, WORKSPACE, make, quiet, scan
from tests.coverage.test_states import trace

pytestmark = pytest.mark.slow
NAMES = [path.removeprefix("src/") for path in FILES]


def gate(project, *args, on="new"):
    reply = scan(project, "--fail-on", on, *args)
    return reply.status, reply.json["unexamined"]


def said(project, *args, on="new"):
    reply = project.cli("scan", "review.toml", "--fail-on", on, *args)
    return reply.status, " ".join(reply.out.split())


@pytest.mark.parametrize("flags", [(), ("--sealed",)])
@pytest.mark.parametrize("on", ["new", "open"])
def test_listed_files_must_be_seen_to_be_read(on, flags, tmp_path):
    project = make(tmp_path / "repo", WORKSPACE)
    project.write("src/empty.py", "")
    project.commit()
    assert gate(project, *flags, *trace(project), on=on) == (3, NAMES[1:])
    assert gate(project, *flags, *quiet(project).command(), on=on) == (3, NAMES)
    assert gate(project, *flags, "--parts", *quiet(project).command(), on=on) == (0, [])


def test_the_verdict_names_the_cure_and_a_scan_with_no_gate_needs_none(tmp_path):
    project = make(tmp_path / "repo", WORKSPACE)
    _, text = said(project, *trace(project), on="open")
    assert "is not passed" in text and "--parts" in text and "is passed" not in text
    assert scan(project, *trace(project)).status == 0


def test_of_a_change_the_diff_is_enough_if_the_prompt_arrived_whole(tmp_path):
    project = make(tmp_path / "repo")
    project.git("switch", "-qc", "one")
    project.write(FILES[0], "changed = 1\n")
    project.commit()
    for usage, expected in (({"prompt_tokens": 30_000}, (0, [])), (None, (3, NAMES[:1]))):
        with Replies((200, completion(EMPTY) | {"usage": usage})) as server:
            agent = "--agent", "openai", "--model", "m", "--base-url", server.url
            assert gate(project, "--base", "main", *agent) == expected
    project.write("review.toml", f'corpus = "src"\n{WORKSPACE}')
    assert gate(project, "--base", "main", *quiet(project).command()) == (0, [])


def test_a_passed_gate_says_what_it_rests_on(tmp_path):
    project = make(tmp_path / "repo")
    project.git("switch", "-qc", "one")
    project.write(FILES[0], "changed = 1\n")
    project.commit()
    agent = quiet(project).command()
    for flags in ((), ("--parts",)):
        status, text = said(project, "--base", "main", *flags, *agent)
        assert status == 0 and "read 1 of 1 file" in text
    project.write("review.toml", f'corpus = "src"\n{WORKSPACE}')
    status, text = said(project, "--base", "main", *agent)
    assert status == 0 and "The prompt held the diff. The scan read 0 of" in text


@pytest.mark.parametrize("flags", [(), ("--parts",)])
def test_a_prompt_in_doubt_is_named_with_its_cure(flags, tmp_path):
    project = make(tmp_path / "repo")
    with Replies((200, completion(EMPTY) | {"usage": None})) as server:
        status, text = said(project, *flags, "--agent", "openai", "--model", "m", "--base-url", server.url)
    assert status == 3 and "larger context" in text and "left it unread" not in text
