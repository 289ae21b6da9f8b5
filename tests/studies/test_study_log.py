"""Studies with a transparency log. The log is a stand-in on loopback."""

import pytest

from ledger import Ledger
from ledger.store.keys import signing_key
from tests import sigsum
from tests.project import BAD, GOOD
from tests.scan.gate import code
from tests.studies.studies import fill, finish, plan, register, scores

slow = pytest.mark.slow
NO_KEY = {"HOME": "/nonexistent"}


@pytest.fixture
def log(tmp_path):
    with sigsum.Log() as server:
        server.file = tmp_path / "policy"
        server.file.write_text(server.policy())
        yield server


def test_each_start_is_proved_before_its_agent_is_launched(project, log, tmp_path):
    assert register(project, "--log", log.file, attempts=1)["logged"]
    count = f"git ls-files '*/proof.txt' | wc -l > {tmp_path}/proofs; exec \"$@\""
    project.ok("study", "run", "s", "--", "sh", "-c", count, "sh", *project.says())
    assert (int((tmp_path / "proofs").read_text()), len(log.leaves)) == (2, 3)
    assert log.leaves[0][96:] != log.leaves[1][96:] == log.leaves[2][96:]
    project.ok("study", "close", "s")
    asked = len(log.requests)
    shown = project.ok("study", "show", "s", "--log-policy", log.file)
    assert (shown["complete"], scores(shown), shown["log"]["trusted"]) == (True, [(1, 1, 0)], True)
    assert "redone_slot" not in {gap["code"] for gap in shown["not_established"]}
    assert project.codes("--log-policy", log.file, "--schemas") == set()
    assert project.codes("--log-policy", project.write("../other", sigsum.Tree().policy())) == {"study.log_untrusted"}
    assert len(log.requests) == asked


@slow
def test_a_slot_that_was_redone_on_a_discarded_branch_shows(project, log):
    register(project, "--log", log.file)
    dropped = project.clone()
    fill(dropped, BAD, "--slots", "1")
    fill(project, GOOD, "--jobs", "2")
    shown = finish(project)
    assert (shown["complete"], project.codes("--log-policy", log.file)) == (False, {"study.hidden_run"})
    assert "not shown: 2" in shown["sentence"]
    stranger = project.clone("stranger")
    assert code(stranger.json("study", "audit", "s", env=NO_KEY)) == "key.missing"
    reply = stranger.cli("study", "audit", "s", "--log-policy", log.file, "--json", env=NO_KEY)
    assert not Ledger.open(stranger.path).audit_study("s", log_policy=log.file)
    assert (reply.status, reply.json["hidden"], reply.json["saved"]) == (3, [1, 2], None)

    project.git("pull", "-q", "--no-rebase", "--no-edit", dropped.path)
    shown = finish(project)
    assert (project.codes(), scores(shown)) == ({"study.slot_conflict"}, [(1, 2, 0)])
    assert shown["arms"][0]["slots"][0]["outcome"] == "rejected"  # the first in log order


@slow
def test_a_log_that_is_down_costs_no_receipt_and_launches_no_agent(project, log, tmp_path):
    log.down = True
    assert code(project.json("study", "register", plan(project), "--log", log.file)) == "log.unavailable"
    log.down, log.capacity = False, 0
    assert register(project, "--log", log.file, attempts=3)["logged"] is False
    log.capacity, log.awake = None, 1
    assert code(fill(project, env={"LEDGER_LOG_SECONDS": "1"})) == "log.unavailable"
    log.capacity, log.awake = 2, 3  # the plan and one start
    done = fill(project)
    assert ([it["outcome"] for it in done["filled"]], done["empty"]) == (["admitted"], [2, 3])
    log.capacity = 3  # and its receipt
    done = project.ok("study", "run", "s", "--", "touch", tmp_path / "launched")
    assert ([it["outcome"] for it in done["filled"]], done["empty"]) == (["refused"], [3])
    assert not (tmp_path / "launched").exists()
    log.capacity = None
    fill(project)
    log.down = True
    assert project.cli("study", "close", "s").status == 3
    assert project.codes() == {"study.unaudited"}
    log.down = False
    assert project.ok("study", "audit", "s")["saved"]
    assert (project.codes("--log-policy", log.file), scores(finish(project))) == (set(), [(2, 3, 0)])


@slow
def test_witnesses_that_are_down_cost_no_slot(project, log):
    register(project, "--log", log.file)
    log.awake = 1
    assert "too few cosignatures" in fill(project)["error"]["message"]
    assert scores(project.ok("study", "show", "s")) == [(None, 2, 2)]


@slow
def test_the_whole_log_shows_an_earlier_study_that_was_dropped(project, log):
    register(project.clone(), "--log", log.file, name="earlier")
    register(project, "--log", log.file)
    assert project.ok("study", "audit", "s")["other_plans"] == []
    assert project.ok("study", "audit", "s", "--whole-log", "--log-policy", log.file, env=NO_KEY)["other_plans"] == [0]


@slow
def test_another_machine_needs_the_same_key_or_the_submit_key(project, log, tmp_path):
    signing_key.generate(tmp_path / "runner")
    project.ok("key", "add", tmp_path / "runner.pub")
    register(project, "--log", log.file)
    elsewhere = {"LEDGER_SEALED_DIR": str(tmp_path / "empty")}
    assert code(fill(project, GOOD, "--key", tmp_path / "runner", env=elsewhere)) == "study.no_submit_key"
    fill(project, GOOD, "--slots", "1", env=elsewhere)
    fill(project, GOOD, "--key", tmp_path / "runner")
    assert finish(project, "--log-policy", log.file)["complete"]


@slow
def test_a_sealed_study_can_be_logged_and_published(repo, log, tmp_path):
    repo.git("init", "-q", "--bare", tmp_path / "remote")
    repo.git("remote", "add", "origin", tmp_path / "remote")
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml", "--sealed")
    repo.git("push", "-q", "-u", "origin", "HEAD")
    register(repo, "--log", log.file, attempts=1)
    token = f"example.org {'ab' * 64}"
    fill(repo, GOOD, "--publish", "origin", env={"LEDGER_LOG_TOKEN": token})
    assert {it.headers.get("Sigsum-Token") for it in log.requests[-3:] if it.method == "POST"} == {token}
    assert repo.git("rev-parse", "origin/main") == repo.git("rev-parse", "HEAD")
    finish(repo)
    assert repo.codes("--log-policy", log.file) == {"evidence.sealed"}
    repo.ok("reveal", "review")
    assert repo.codes("--log-policy", log.file) == set()


@slow
def test_a_bad_policy_or_a_lying_log_is_refused(project, log):
    def refusal(text):
        return project.json("study", "register", plan(project), "--log", project.write("../p", text))["error"]

    assert "line 1" in refusal("nonsense")["message"]
    assert "line 2" in refusal("# Mine\rnonsense")["message"]
    assert "64 KiB" in refusal(log.policy() + "#\r\n" * 30_000)["message"]
    assert refusal(log.policy().replace(f" {log.url}", ""))["code"] == "log.policy"
    assert refusal(log.policy().replace("//", "//me:secret@"))["code"] == "log.policy"
    assert "not signed by the log's key" in refusal(sigsum.Tree().policy().replace(sigsum.Tree.url, log.url))["message"]
    log.add(b"a stranger's")
    register(project, "--log", project.write("../p", "\ufeff" + log.policy().replace("\n", "\r\n")))
    log.leaves[0] = bytes(128)
    assert "does not continue" in project.json("study", "audit", "s")["error"]["message"]
