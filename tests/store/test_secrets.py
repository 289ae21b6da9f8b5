"""No secret and no local path reaches a git object, by any way in."""

import hashlib
import json
import os

import pytest

from ledger import Ledger
from tests.project import DRAFT, GOOD, answer, finding
from tests.store.support import Agent, Command, assert_whole, receipts, spooled, until

VALUE = "Zq7" + "vK2mXw9RtB4nLc8HyD3fJs6P"
ENV = {"DEPLOY_TOKEN": VALUE}
SHAPED = "ghp" + "_" + "a1B2" * 9  # in no variable, and known by its shape
LEAKING = answer(finding(why_it_matters=f"It uses {VALUE} to log in."))


def assert_no_leak(project, tmp_path):
    everything = project.git_objects()
    assert b'"type": "Receipt"' in everything
    for text in (VALUE[:10], VALUE[-10:], SHAPED, str(tmp_path), os.environ["HOME"], "DEPLOY_TOKEN"):
        assert text.encode() not in everything
    assert not any(VALUE.encode() in path.read_bytes() for path in project.path.rglob("*") if path.is_file())


def test_a_token_in_the_environment_the_command_stderr_and_the_answer(project, tmp_path):
    noise = f'echo "$DEPLOY_TOKEN {SHAPED} $HOME/x $PWD $LEDGER_CORPUS_DIR $LEDGER_SESSION_FILE" >&2'
    script = f'{noise}; echo "id-$DEPLOY_TOKEN" > "$LEDGER_SESSION_FILE"'.replace("$DEPLOY_TOKEN", VALUE)
    command = [*Agent(project, LEAKING).command(script), f"--key={VALUE}", SHAPED, os.environ["HOME"]]
    found = project.ok("run", "review", "--session", f"s-{VALUE}", *command, env=ENV)
    digest = hashlib.sha256(LEAKING.encode()).hexdigest()
    assert {"name": "response.txt", "reason": "held_secret", "sha256": digest} in found["receipt"]["not_retained"]
    assert found["receipt"]["response_sha256"] == digest
    assert_no_leak(project, tmp_path)
    assert (project.cli("verify").status, project.codes()) == (3, {"evidence.not_retained"})


@pytest.mark.parametrize(
    "text",
    [
        LEAKING.replace(VALUE, "".join(f"\\u{ord(letter):04x}" for letter in VALUE)),
        LEAKING.encode("utf-16"),
        answer(finding(path=VALUE)),
        answer(finding(**{VALUE: 1})),
        f"Here it is: {VALUE}\n```json\n{GOOD}\n```",
        GOOD[:50] + VALUE[:20],
    ],
    ids=["escaped", "utf-16", "path", "key", "prose", "cut off"],
)
def test_an_answer_that_holds_a_value_in_any_form_is_withheld(project, tmp_path, text):
    assert [item["reason"] for item in project.run(text, env=ENV)["receipt"]["not_retained"]] == ["held_secret"]
    assert_no_leak(project, tmp_path)


@pytest.mark.parametrize("printed", [f"{VALUE} and more", VALUE[:20]], ids=["whole", "cut off"])
def test_partial_output_is_masked_by_a_recover_that_lacks_the_variable(project, tmp_path, printed):
    agent = Agent(project, printed)
    script = '{ echo "$HOME/x"; cat "$0/answer"; } >&2; cat "$0/answer"'
    recorder = Command(project, "run", "review", *agent.waiting(script), env=ENV)
    run = agent.ready()
    until(lambda: all(printed.encode() in spooled(project, run, name) for name in ("output", "stderr")))
    recorder.kill()
    recorder.wait()
    assert project.ok("recover")["closed"][0]["outcome"] == "abandoned"
    assert_no_leak(project, tmp_path)


def test_finish_masks_the_secrets_of_begin_and_its_own(project, tmp_path):
    first = project.ok("begin", "review", env=ENV)["run"]
    project.ok("finish", first, "--failed", f"401 for {VALUE}, {SHAPED} in {project.path}", "--session", VALUE)
    second = project.ok("begin", "review")["run"]
    lock = project.write(".git/index.lock", "")
    project.json("begin", "review")  # so that the next cannot even sign before it fails
    assert project.cli("finish", second, "--response", project.says(LEAKING)[1], env=ENV).status == 3
    lock.unlink()
    project.ok("recover")
    assert len(receipts(project)) == 3
    assert_no_leak(project, tmp_path)


def test_an_exception_in_a_block_is_masked_with_a_variable_set_inside_it(project, tmp_path, monkeypatch):
    with pytest.raises(OSError, match=VALUE), Ledger.open(project.path).run("review") as run:
        run.session("first")
        monkeypatch.setenv("DEPLOY_TOKEN", VALUE)
        run.session(VALUE)
        raise OSError(f"{VALUE} was refused in {run.corpus_dir}")
    assert "<secret> was refused" in receipts(project)[0]["failure"]["message"]
    assert_no_leak(project, tmp_path)
    assert_whole(project)


@pytest.mark.parametrize(("result", "codes"), [(GOOD, set()), (LEAKING, {"evidence.not_retained"})])
def test_a_trace_is_masked_or_withheld(project, tmp_path, result, codes):
    """`cat` stands in for the runtime: a command after `--` replaces the kind's own program."""
    events = [
        {"type": "system", "subtype": "init", "session_id": f"s-{VALUE}", "cwd": str(project.path), "model": VALUE},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": f"I saw {VALUE}"}]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": result, "session_id": f"s-{VALUE}"},
    ]
    trace = "".join(json.dumps(event) + "\n" for event in events)
    assert project.run(trace, "--agent", "claude", env=ENV)["outcome"] == "admitted"
    assert_no_leak(project, tmp_path)
    assert project.codes() == codes


def test_a_value_across_the_cut_in_stderr(project, tmp_path):
    agent = Agent(project, (VALUE + " ") * 60_000 + "the last line")
    found = project.ok("run", "review", *agent.command('cat "$0/answer" >&2; exit 1'), env=ENV)
    assert {item["reason"] for item in found["receipt"]["not_retained"]} == {"masked", "over_limit"}
    assert (receipts(project)[0]["folder"] / "stderr.txt").read_text().endswith("the last line")
    assert_no_leak(project, tmp_path)


def test_failures_and_an_outside_corpus_name_no_folder(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a.py").write_text("x = 1\n")
    project.write("far.toml", f'corpus = "{outside}"\n')
    project.ok("freeze", project.path / "far.toml")
    assert project.ok("run", "far", "--", tmp_path / "missing program")["outcome"] == "failed"
    assert project.run(GOOD, "--corpus", tmp_path / "nowhere", prior="far")["outcome"] == "refused"
    lock = project.write(".git/index.lock", "")
    project.json("begin", "far")
    lock.unlink()
    project.ok("recover")
    assert_no_leak(project, tmp_path)


def test_secret_files_stay_out_of_a_corpus_unless_the_draft_names_them(project, isolated):
    key = next(isolated.rglob("id_ed25519")).read_bytes()
    project.write("src/.env", "SETTING=kept-at-home\n")
    project.write("src/deploy/server.pem", key)
    assert project.ok("freeze", "review.toml")["not_covered"] == 2
    project.run()
    assert b"kept-at-home" not in project.git_objects()
    project.write("review.toml", f'include = ["*", ".env"]\n{DRAFT}')
    assert project.ok("freeze", "review.toml")["not_covered"] == 1
    assert b"kept-at-home" in project.git_objects() and key[40:100] not in project.git_objects()


def test_withdraw_removes_evidence_and_nothing_else(project, tmp_path):
    found = project.ok("run", "review", *Agent(project).command("echo regrettable >&2"))
    path = found["path"].replace("receipt.json", "stderr.txt")
    for wrong in (found["path"], "src/till.py", "../outside"):
        assert project.json("withdraw", wrong, "--because", "No.")["error"]["code"] == "withdraw.not_evidence"
    assert project.json("withdraw", path, "--because", " ")["error"]["code"] == "withdraw.no_reason"
    project.ok("withdraw", path, "--because", f"It held {VALUE}.", env=ENV)
    assert project.json("withdraw", path, "--because", "Again.")["error"]["code"] == "withdraw.done"
    assert project.ok("recover")["restored"] == []
    assert project.clone().codes() == {"evidence.withdrawn"}
    assert_no_leak(project, tmp_path)
    project.git("checkout", "HEAD~1", "--", path)
    project.commit("Bring it back by accident")
    project.ok("withdraw", path, "--because", "Again.")
    assert not (project.path / path).exists() and len(list(project.path.rglob("withdrawal.json"))) == 1
    assert_whole(project, allowed=["evidence.withdrawn"])
