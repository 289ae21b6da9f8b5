"""Calls as people type them: options in any place, paths from any folder, any locale."""

import json
import os
import subprocess

import pytest

import ledger
from ledger.render import words
from tests.project import DRAFT, GOOD, LEDGER, SOURCE, Project, answer, finding

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize(
    "call",
    ["--json -C REPO key show", "-C REPO --json key show", "key -C REPO --json show", "--json key show -C REPO"],
)
def test_json_and_the_folder_may_stand_anywhere(project, call):
    reply = Project(project.path.parent).cli(*call.replace("REPO", project.path.name).split())
    assert (reply.status, reply.json["keys"][0]["role"]) == (0, "root")


def test_json_before_the_command(project):
    assert project.cli("--json", "run", "review", "--", *project.says()).json["outcome"] == "admitted"
    assert project.cli("--json", "--version").json == {"version": ledger.__version__}


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("run review python3 -c pass", "put `--` before the agent's command"),
        ("run review ./agent --model small", "-- COMMAND"),
        ("run review --session a b -- true", "-- COMMAND"),
        ("run review --sandbox bubblewrap -- true", "without --trial"),
        ("run review --toolchain src -- true", "without --trial"),
        ("run review --max-turns 0 -- true", "--max-turns: "),
        ("export", "See `ledger export --help`."),
        ("check review.toml --prior review --manifest review.toml", "--manifest goes with a draft"),
        ("check review.toml --prior priors/absent.toml", "There is no draft"),
        ("freeze example", "Did you mean priors/example.toml?"),
    ],
)
def test_an_unclear_call_says_what_to_do_and_writes_nothing(project, call, advice):
    head = project.git("rev-parse", "HEAD")
    reply = project.cli(*call.split())
    assert (reply.status, project.git("rev-parse", "HEAD")) == (2, head)
    assert advice in reply.err


def test_a_command_that_comes_last_needs_no_dashes(project):
    assert project.cli("run", "review", "--json", *project.says()).json["outcome"] == "admitted"


def test_a_frozen_prior_is_not_a_draft(project):
    error = project.json("freeze", project.ok("freeze", "review.toml")["path"])["error"]
    assert "freeze its edited draft" in error["message"]


def test_inputs_may_be_named_from_the_folder_of_c(project):
    project.write("out/answer.json", GOOD)
    outside, there = Project(project.path.parent), ("-C", project.path.name)
    assert outside.ok(*there, "check", "out/answer.json", "--prior", "review.toml")["outcome"] == "admitted"
    run = outside.ok(*there, "begin", "review", "--corpus", "src")["run"]
    assert outside.ok(*there, "finish", run, "--response", "out/answer.json")["outcome"] == "admitted"
    assert outside.ok(*there, "run", "review", "--corpus", "src", "--", *project.says())["outcome"] == "admitted"


def test_a_path_that_fits_both_folders_is_refused(project):
    outside = Project(project.path.parent)
    outside.write("review.toml", DRAFT.replace("corpus", 'instructions = "Another draft."\ncorpus'))
    error = outside.json("-C", project.path.name, "freeze", "review.toml")["error"]
    assert str(project.path / "review.toml") in error["message"]
    assert project.ok("-C", "src/..", "freeze", "review.toml")["created"] is False


def test_check_takes_the_draft_itself_from_a_subfolder(project):
    project.write("review.toml", DRAFT.replace("K1", "K2"))
    found = Project(project.path / "src").ok("check", project.says()[1], "--prior", "review.toml")
    assert [item["code"] for item in found["violations"]] == ["novelty.unknown_reference"]


@pytest.mark.slow
def test_an_ascii_locale(tmp_path):
    repo = Project.create(tmp_path / "büro")
    repo.write("src/año.py", SOURCE)
    repo.write("größe.toml", DRAFT)
    repo.git("add", "src")
    assert repo.installed("init", "--here", env=ASCII).status == 0
    assert repo.installed("freeze", "größe.toml", env=ASCII).status == 0
    says = repo.says(answer(finding(path="año.py")))
    reply = repo.installed("run", "größe", "--session", "séance", "--json", "--", *says, env=ASCII)
    assert (reply.json["outcome"], reply.json["receipt"]["sessions"][0]["id"]) == ("admitted", "séance")
    assert repo.codes() == set()


def test_python_takes_a_path_for_a_prior_and_one_text_for_a_list(project):
    book = ledger.Ledger.open(project.path)
    assert book.check(GOOD, "review").outcome == "admitted"
    assert book.prompt(project.path / "review.toml") == book.prompt("review")
    result = book.execute(project.path / "review.toml", project.says(), sessions="abc")
    assert [session.id for session in result.receipt.sessions] == ["abc"]


def test_a_parsed_answer_is_never_recorded_as_an_empty_one(project):
    book = ledger.Ledger.open(project.path)
    run = book.begin("review").run
    with pytest.raises(TypeError, match="bytes or text"):
        book.finish(run, {})
    with pytest.raises(TypeError, match="bytes or text"):
        book.check(json.loads(GOOD), "review")
    assert book.finish(run, GOOD).outcome == "admitted"


def redirected(project, call):
    done = subprocess.run(["sh", "-c", f'"$0" {call}', LEDGER], cwd=project.path, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert "ledger.error" not in done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "status"), [("verify absent 2>&-", 2), ("check - --prior review <&-", 1), ("run review -- echo x >&-", 1)]
)
def test_a_closed_stream_leaves_the_exit_status_alone(project, call, status):
    assert redirected(project, call).returncode == status


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_an_error(project):
    done = redirected(project, "prompt review --json > /dev/full")
    assert (done.returncode, "Standard output cannot be written" in done.stderr) == (3, True)


def test_a_pipe_gives_a_prior_no_name(project):
    done = redirected(project, "freeze /dev/stdin < review.toml")
    assert (done.returncode, "draft.name" in done.stderr) == (2, True)


def test_init_in_another_folder_says_where_to_go_on(repo):
    assert "Next: in audit, run" in repo.cli("init", "audit").out


@pytest.mark.parametrize("command", [[], ["scan"], ["key"], ["key", "add"], ["study", "run"]])
def test_help_shows_no_python_types(repo, command):
    text = repo.cli(*command, "--help").out
    assert "--help" in text and "<bool>" not in text and "<str>" not in text


def test_help_leads_with_the_three_first_commands(repo):
    text = repo.cli("--help").out
    assert text.index("ledger init") < text.index("ledger scan") < text.index("ledger findings") < text.index("Options")


def test_a_run_names_its_gaps_briefly_and_show_has_them_all(project):
    out = project.cli("run", "review", "--", *project.says()).out
    gaps = {gap["code"] for gap in project.run()["receipt"]["not_established"]}
    (line,) = [line for line in out.splitlines() if line.startswith("Not established")]
    assert line.endswith(f"that nothing was missed, and {len(gaps) - 3} more things.") and len(out.splitlines()) <= 6
    shown = project.cli("show", "latest").out
    assert all(code in shown or words.GAPS[code] in " ".join(shown.split()) for code in gaps)
