"""A false alarm loses nothing: what was withheld waits outside the repository, and can be published after all."""

import json
import shutil

import pytest

from tests.project import DRAFT, SOURCE, answer, finding
from tests.scan import gate

ENV = {"DB_PASSWORD": "sunshine"}
WHY = "A price of sunshine is left out."
HONEST = answer(finding(why_it_matters=WHY))
TOKEN = "Zq7" + "vK2mXw9RtB4nLc8HyD3fJs6P"


def kept(home):
    return {path.name: path for path in home.glob(".local/share/evidence-ledger/sealed/*/withheld/*/*/*")}


def test_a_false_alarm_is_named_kept_and_disclosed(project, isolated):
    reply = project.cli("run", "review", "--json", "--", *project.says(HONEST), env=ENV)
    run = reply.json["run"]
    assert reply.json["withheld_for"] == ["DB_PASSWORD"]
    assert "DB_PASSWORD" in reply.err and f"ledger disclose {run}" in reply.err
    assert kept(isolated)["response.txt"].read_text() == HONEST
    assert not any(b"sunshine" in path.read_bytes() for path in project.path.rglob("*") if path.is_file())
    assert (project.codes(), WHY in project.cli("show", run).out) == ({"evidence.not_retained"}, False)

    done = project.ok("disclose", "latest", env=ENV)
    assert (done["files"], done["variables"]) == (["response.txt"], ["DB_PASSWORD"])
    clone = project.clone()
    assert clone.verify("--schemas")["result"] == "verified"
    for _ in range(2):  # the second time from the index
        shown = clone.ok("show", run)["run"]
        assert (shown["receipts"][0]["basis"], shown["chain"][-1]["sha256"]) == ("recomputed", done["sha256"])
        assert shown["receipts"][0]["findings"][0]["claim"]["why_it_matters"] == WHY
        assert "swallowed error" in clone.cli("log").out
    assert WHY in clone.cli("export", "--format", "jsonl").out
    assert b"DB_PASSWORD" not in project.git_objects()
    assert project.json("disclose", run)["error"]["code"] == "disclose.nothing"


def test_only_the_bytes_that_were_withheld_can_be_disclosed(project, isolated):
    assert project.json("disclose", project.run()["run"])["error"]["code"] == "disclose.nothing"
    run, head = project.run(HONEST, env=ENV)["run"], project.git("rev-parse", "HEAD")
    kept(isolated)["response.txt"].write_text(answer(finding()))
    assert project.json("disclose", run)["error"]["code"] == "disclose.unavailable"
    assert project.git("rev-parse", "HEAD") == head


def test_disclosing_a_trace_leaves_its_other_secrets_masked(project, tmp_path):
    """`cat` stands in for the runtime."""
    events = [
        {"type": "system", "subtype": "init", "session_id": "s1", "cwd": str(project.path), "model": "small"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": f"I saw {TOKEN}"}]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": HONEST, "session_id": "s1"},
    ]
    trace = "".join(json.dumps(event) + "\n" for event in events)
    found = project.run(trace, "--agent", "claude", env=ENV | {"DEPLOY_TOKEN": TOKEN})
    assert found["withheld_for"] == ["DB_PASSWORD"]
    assert project.ok("disclose", found["run"])["files"] == ["trace.txt", "response.txt"]
    assert project.codes() == set()
    assert project.ok("show", found["run"])["run"]["receipts"][0]["runtime"]["model"] == "small"
    assert TOKEN.encode() not in project.git_objects() and str(tmp_path).encode() not in project.git_objects()


@pytest.mark.slow
@pytest.mark.parametrize("text", [HONEST, answer(finding())], ids=["the answer too", "only the file"])
def test_a_cited_file_is_disclosed_although_it_has_changed_since(project, text):
    project.write("src/till.py", f"{SOURCE}# sunshine\n")
    project.write("review.toml", f'presentation = "workspace"\n{DRAFT}')
    project.ok("freeze", "review.toml")
    run = project.run(text, env=ENV)["run"]
    project.write("src/till.py", "")
    assert (project.codes(), b"sunshine" in project.git_objects()) == ({"evidence.not_retained"}, False)
    assert "till.py" in project.ok("disclose", run)["files"]
    assert project.clone().codes() == set()


@pytest.mark.slow
@pytest.mark.parametrize("order", [("disclose", "reveal"), ("reveal", "disclose")], ids=" then ".join)
def test_a_sealed_run(project, order):
    project.ok("freeze", "review.toml", "--sealed")
    run = project.run(HONEST, env=ENV)["run"]
    for command in order:
        assert b"sunshine" not in project.git_objects()
        project.ok(command, run if command == "disclose" else "review")
    assert (project.codes(), WHY in project.cli("show", run).out) == (set(), True)


@pytest.mark.slow
def test_two_clones_that_disclose_one_run_merge(project):
    run = project.run(HONEST, env=ENV)["run"]
    other = project.clone()
    assert project.ok("disclose", run)["sha256"] != other.ok("disclose", run)["sha256"]
    project.git("pull", "-q", "--no-rebase", "--no-edit", other.path, "main")
    assert project.codes() == set()


@pytest.mark.slow
def test_a_disclosure_that_cannot_be_committed_is_recovered_and_one_can_be_withdrawn(project):
    run = project.run(HONEST, env=ENV)["run"]
    lock = project.write(".git/index.lock", "")
    assert project.cli("disclose", run).status == 3
    lock.unlink()
    project.ok("recover")
    assert project.codes() == set()
    (path,) = project.path.rglob("disclosure.json")
    shutil.rmtree(path.parent)
    project.commit("Lose the disclosure")
    assert project.verify()["result"] == "failed"
    project.ok("recover")
    assert project.codes() == set()
    project.ok("withdraw", path.with_name("response.txt"), "--because", "It was a secret after all.")
    assert project.codes() == {"evidence.withdrawn", "evidence.not_retained"}
    assert WHY not in project.cli("show", run).out


@pytest.mark.slow
def test_without_a_usable_home_the_only_copy_is_still_kept(project):
    env = ENV | {"LEDGER_SEALED_DIR": str(project.write("../file", "") / "folder")}
    run = project.run(HONEST, env=env)["run"]
    assert b"sunshine" not in project.git_objects()
    project.ok("disclose", run, env=env)
    assert project.codes() == set()


@pytest.mark.slow
def test_a_disclosed_finding_can_be_tried_approved_and_reviewed(repo, monkeypatch):
    gate.prepare(repo)
    monkeypatch.setenv("DB_PASSWORD", "sunshine")
    run = gate.run(repo, gate.claim() | {"why_it_matters": WHY})["run"]
    assert repo.json("trial", run, "--sandbox", "none")["error"]["code"] == "evidence.not_retained"
    repo.ok("disclose", run)
    assert repo.ok("trial", run, "--sandbox", "none")["receipt"]["trial"]["result"] == "demonstrated"
    repo.ok("approve", run)
    repo.ok("review", run, "F1", "--verdict", "refuted", "--because", "It is checked before.")
    assert repo.codes() == set()


@pytest.mark.slow
def test_a_disclosed_finding_joins_its_case_although_the_index_has_seen_it_withheld(project):
    first, second = project.run()["run"], project.run(HONEST, env=ENV)["run"]
    assert project.ok("findings")["result"] == "incomplete"
    project.ok("disclose", second)
    for _ in range(2):
        (case,) = project.ok("findings")["cases"]
        assert [item["run"] for item in case["occurrences"]] == [first, second]
