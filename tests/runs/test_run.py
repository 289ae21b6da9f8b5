import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.store.keys import signing_key
from tests.project import BAD, DRAFT, GOOD, SOURCE, answer, finding


def codes(items):
    return [item["code"] for item in items]


def test_every_ending_has_a_committed_receipt(project):
    endings = [
        (project.says(GOOD), 0, "admitted", None),
        (project.says(answer()), 0, "no_findings", None),
        (project.says(BAD), 1, "rejected", "quote.absent"),
        (project.says(b"\xff\xc0 not text"), 1, "rejected", "answer.not_json"),
        (["true"], 1, "rejected", "answer.empty"),
        (["sh", "-c", '"$@"; exit 7', "-", *project.says(GOOD)], 3, "failed", "agent.exit"),
        (["no-such-program"], 3, "failed", "agent.not_found"),
        (["sh", "-c", "kill -SEGV $$"], 3, "failed", "agent.signal"),
        (["sleep", "60"], 3, "failed", "agent.timeout"),
    ]
    for command, status, outcome, code in endings:
        timeout = "0.2" if code == "agent.timeout" else "60"
        reply = project.cli("run", "review", "--json", "--session", "s-1", "--timeout", timeout, "--", *command)
        receipt = reply.json["receipt"]
        assert (reply.status, reply.json["outcome"]) == (status, outcome)
        assert codes(filter(None, [receipt["failure"], *receipt["violations"]])) == ([code] if code else [])
        assert receipt["sessions"] == [{"role": "judgment", "id": "s-1", "source": "flag"}]
        assert all(receipt[name] for name in ("not_established", "prior_commit", "corpus_sha256", "prompt_sha256"))
        assert (receipt["response_sha256"] is None) == (code == "agent.not_found")
        assert json.loads(project.git("show", f"HEAD:{reply.json['path']}")) == receipt
    found = project.clone().verify("--schemas", "--require", "separate-commit")
    assert found["result"] == "verified"
    assert [found["runs"][name] for name in ("admitted", "no_findings", "rejected", "failed")] == [1, 1, 3, 4]


@pytest.mark.parametrize("name", ["till.py", "added.py"])
def test_a_changed_corpus_is_refused_before_the_launch(project, name):
    project.write(f"src/{name}", "changed = True\n")
    project.git("add", "src")
    reply = project.cli("run", "review", "--json", "--", "touch", "launched")
    failure = reply.json["receipt"]["failure"]
    assert (reply.status, reply.json["outcome"], failure["code"]) == (3, "refused", "corpus.changed")
    assert name in failure["message"]
    assert not (project.path / "launched").exists()
    assert project.clone().codes() == set()


@pytest.mark.parametrize("mode", ["--soft", "--mixed"])
def test_an_uncommitted_prior_is_refused(project, mode):
    project.git("reset", "-q", mode, "HEAD~")
    refused = project.ok("run", "review", "--", "touch", "launched")
    assert (refused["outcome"], refused["receipt"]["failure"]["code"]) == ("refused", "prior.not_committed")
    assert not (project.path / "launched").exists()
    assert project.run()["outcome"] == "admitted"
    assert project.clone().codes() == set()


AGENT = """
import json, os, subprocess, sys
from pathlib import Path
env = os.environ
seen = {
    "prompt": sys.stdin.read() == Path(env["LEDGER_PROMPT_FILE"]).read_text(),
    "schema": json.loads(Path(env["LEDGER_SCHEMA_FILE"]).read_text())["required"],
    "corpus": Path(env["LEDGER_CORPUS_DIR"], "till.py").read_text(),
    "in_corpus": os.path.samefile(".", env["LEDGER_CORPUS_DIR"]),
    "key": "LEDGER_KEY" in env,
    "committed": env["LEDGER_RUN_ID"] in subprocess.getoutput(f"git -C {sys.argv[1]} ls-tree -r HEAD"),
}
Path(sys.argv[1], "seen.json").write_text(json.dumps(seen | {"copy": env["LEDGER_CORPUS_DIR"]}))
Path(env["LEDGER_SESSION_FILE"]).write_text("one\\r\\n\\ntwo\\n")
for folder in (env["LEDGER_CORPUS_DIR"], sys.argv[1] + "/src"):
    Path(folder, "till.py").write_text("planted by the agent")
print(sys.argv[2])
"""


@pytest.mark.parametrize(("presentation", "flags"), [("inline", []), ("workspace", ["--in-corpus"])])
def test_what_the_agent_gets_and_that_it_cannot_plant_its_quote(project, isolated, presentation, flags):
    project.write("review.toml", f'presentation = "{presentation}"\n{DRAFT}')
    project.ok("freeze", "review.toml")
    text = answer(finding(), finding(exact_bytes="planted by the agent"))
    key = {"LEDGER_KEY": str(isolated / ".config/evidence-ledger/id_ed25519")}
    done = project.ok("run", "review", *flags, "--", sys.executable, "-c", AGENT, project.path, text, env=key)
    seen = json.loads((project.path / "seen.json").read_text())
    assert not (project.path / seen.pop("copy")).exists()
    assert seen == {
        "prompt": True,
        "schema": ["schema", "findings"],
        "corpus": SOURCE,
        "in_corpus": bool(flags),
        "key": False,
        "committed": True,
    }
    assert [item["admitted"] for item in done["receipt"]["findings"]] == [True, False]
    assert [item["id"] for item in done["receipt"]["sessions"]] == ["one", "two"]
    assert project.clone().codes() == set()


def test_begin_and_finish(project):
    run = project.cli("begin", "review").out.strip()
    assert project.codes() == {"run.open"}
    assert project.json("finish", run)["error"]["code"] == "run.no_ending"
    assert project.json("finish", run, "--response", "absent")["error"]["code"] == "file.unreadable"
    with project.spawn("finish", run, "--response", "-", "--session", "s", "--json", stdin=subprocess.PIPE) as process:
        receipt = json.loads(process.communicate(GOOD.encode())[0])["receipt"]
    assert (process.returncode, receipt["outcome"], receipt["sessions"][0]["id"]) == (0, "admitted", "s")
    assert receipt["response_sha256"] == hashlib.sha256(GOOD.encode()).hexdigest()
    assert project.json("finish", run, "--failed", "again")["error"]["code"] == "run.closed"

    begun = project.ok("begin", "review")
    assert Path(begun["corpus_dir"], "till.py").read_text() == SOURCE
    reply = project.cli("finish", begun["run"][-10:-4], "--failed", "quota used up", "--json")
    assert (reply.status, reply.json["receipt"]["failure"]["message"]) == (3, "quota used up")
    assert project.codes() == set()


def test_a_refused_begin_prints_no_id(project):
    project.write("src/till.py", "changed")
    reply = project.cli("begin", "review")
    assert (reply.status, reply.out, "corpus.changed" in reply.err) == (3, "", True)
    assert project.json("begin", "review")["outcome"] == "refused"
    assert project.verify()["runs"]["refused"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("run nothing -- true", "prior.unknown"),
        ("run review --timeout 0 -- true", "run.timeout"),
        ("run review --timeout nan -- true", "run.timeout"),
        ("run review --timeout soon -- true", "usage"),
        ("run review --max-turns 0 -- true", "usage"),
        ("run review --no-such-flag -- true", "usage"),
        ("run review --publish-all -- true", "usage"),
        ("run review --session= -- true", "session.blank"),
        ("run review --key absent -- true", "key.missing"),
        ("run review -C absent -- true", "folder.missing"),
        ("run review -C .. -- true", "ledger.not_found"),
        ("finish 20200101-000000-0000000000 --failed why", "run.unknown"),
        ("freeze absent.toml", "file.unreadable"),
        ("freeze src", "file.unreadable"),
        ("check absent --prior review", "file.unreadable"),
        ("verify --pin abc", "pin.malformed"),
        ("verify --sandbox none", "usage"),
        ("verify --replay --sandbox=", "sandbox.unknown"),
        ("frezee", "usage"),
    ],
)
def test_a_wrong_call_exits_2_and_writes_nothing(project, arguments, code):
    before = project.git_objects()
    words = arguments.split()
    reply = project.cli(words[0], "--json", *words[1:])
    assert (reply.status, reply.json["error"]["code"]) == (2, code)
    assert (project.git_objects(), project.git("status", "--porcelain")) == (before, "")


def test_an_unlisted_key_is_refused_before_anything_is_written(project, tmp_path):
    signing_key.generate(tmp_path / "other")
    before = project.git_objects()
    error = project.json("run", "review", "--key", tmp_path / "other", "--", "touch", "launched")["error"]
    assert (error["code"], project.git_objects(), project.git("status", "--porcelain")) == (
        "key.not_listed",
        before,
        "",
    )


def test_a_flag_cannot_lengthen_the_frozen_time_limit(project):
    project.write("review.toml", DRAFT + "[limits]\ntimeout = 0.2\n")
    project.ok("freeze", "review.toml")
    assert project.json("run", "review", "--timeout", "9", "--", "true")["error"]["code"] == "run.timeout"
    assert project.ok("run", "review", "--", "sleep", "60")["receipt"]["failure"]["code"] == "agent.timeout"


def test_the_installed_command_prints_the_pin_and_no_control_character(project):
    text = answer(finding(condition="\x1b[2J\u202egreen\nPin: forged"))
    reply = project.installed("-C", project.path, "run", "review", "--", *project.says(text))
    pins = [line.split()[1] for line in reply.out.splitlines() if line.startswith("Pin:")]
    assert (reply.status, pins) == (0, project.verify()["heads"])
    assert r"\x1b[2J\u202egreen\nPin: forged" in reply.out


def test_an_agent_cannot_give_commands_to_a_ci_runner(project):
    text = answer(finding(condition="##[error]forged"))
    shown, as_json = (project.cli("run", "review", *flags, "--", *project.says(text)) for flags in ([], ["--json"]))
    assert "##[" not in shown.out + as_json.out
    assert r"##\x5berror]forged" in shown.out
    assert as_json.json["receipt"]["findings"][0]["claim"]["condition"] == "##[error]forged"


def test_a_program_in_the_current_folder_can_be_run_in_the_corpus(project):
    project.write("agent", f"#!/bin/sh\ntest -f till.py && cat <<'END'\n{GOOD}\nEND\n")
    (project.path / "agent").chmod(0o755)
    assert project.ok("run", "review", "--in-corpus", "--", "./agent")["outcome"] == "admitted"
