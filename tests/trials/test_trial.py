"""Trials through the `ledger` command."""

import json
import os
import shutil
import signal
import socket
import sys
import time

import pytest

from ledger.api import Ledger
from ledger.core.format.trial import TrialPlan
from ledger.core.protocols.trials import tasks
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.options import TrialOptions
from ledger.runs.attempt import Attempt
from ledger.sandboxes import local, trueforge
from ledger.store.keys import signing_key
from ledger.trials import trial
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import answer
from tests.sandboxes import daytona_stand_in, relaying
from tests.scan import gate
from tests.scan.gate import claim, code, evidence, tried
from tests.trueforge_simulator import Simulator, call, say

NONE = ("--sandbox", "none")
BWRAP = ("--sandbox", "bubblewrap")


def report(document):
    return document["receipt"]["trial"]


@needs_bubblewrap
@pytest.mark.slow
def test_a_misfiled_finding_with_an_idle_repair(repo):
    """The command never loads the cited file, and that file fails on empty input where K1 says it passes."""
    gate.prepare(repo, gate.draft('argv = ["sh", "test_basics.sh"]\n', gate.PROBE))
    misfiled = claim(f"{gate.EMPTY_FAILS}\n{gate.EMPTY_FAILS}", gate.EMPTY_FAILS, "intake.sh")
    run = gate.run(repo, misfiled, claim(new=True))
    assert run["outcome"] == "admitted"
    reply = repo.installed("trial", run["run"], "--json")
    first, second = map(report, reply.json["trials"])
    assert (reply.status, first["result"], first["probe"]) == (1, "blind", "contradicted")
    assert (second["result"], second["probe"]) == ("no_effect", "possibly_known")
    assert first["isolation"]["sandbox"] == "bubblewrap"
    assert code(repo.json("approve", run["run"], "F1")) == "proposal.none"
    found = repo.verify("--replay")
    assert (found["result"], found["trials"]) == ("verified", {"blind": 1, "no_effect": 1})


@needs_bubblewrap
def test_from_demonstrated_to_applied(repo):
    gate.prepare(repo)
    target = repo.path / "app/gate.sh"
    run = gate.run(repo, claim("exit 1"), claim(), flags=["--trial"])
    always_refuses, real = run["trials"]
    assert [report(item)["result"] for item in run["trials"]] == ["breaks", "demonstrated"]
    assert evidence(repo, real, "verification-original.txt") == "trying no checks\n"
    assert code(repo.json("approve", always_refuses["run"])) == "proposal.none"
    assert code(repo.json("apply", run["run"])) == "proposal.not_approved"
    approved = repo.ok("approve", run["run"])
    assert approved["patch"] == evidence(repo, real, "proposal.patch")
    assert repo.ok("approve", real["run"]) == approved | {"commit": None}
    assert not repo.git("status", "--porcelain")

    repo.write("app/gate.sh", gate.FILES["gate.sh"] + "# edited\n")
    assert code(repo.json("apply", run["run"], "F2")) == "proposal.target_changed"
    target.unlink()
    target.symlink_to(repo.write("../elsewhere.sh", gate.FILES["gate.sh"]))
    assert code(repo.json("apply", run["run"], "F2")) == "proposal.target_changed"
    target.unlink()
    repo.write("app/gate.sh", gate.FILES["gate.sh"]).chmod(0o640)
    assert repo.ok("apply", run["run"], "F2")["approval"] == approved["sha256"]
    assert target.read_text() == gate.FILES["gate.sh"].replace(gate.VERDICT, gate.FIXED)
    assert (target.stat().st_mode & 0o777, repo.git("status", "--porcelain")) == (0o640, "M app/gate.sh")
    assert "already holds" in repo.cli("apply", run["run"]).err
    assert repo.clone().verify("--replay", "--schemas")["result"] == "verified"


@needs_bubblewrap
def test_a_repair_is_confined(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAL_CANARY", "from-the-environment")
    repo.write("../outside", "from-a-file")
    gate.prepare(repo, gate.draft('argv = ["sh", "gate.sh"]\n'))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = (
            f"import socket; socket.create_connection({listener.getsockname()}, 2); print('from' + '-the-network')"
        )
        attempts = f'cat {tmp_path}/outside; env; cat /proc/*/environ; python3 -Sc "{connect}"'
        run = gate.run(repo, claim(attempts))
        output = evidence(
            repo, tried(repo, run["run"], *BWRAP, "--toolchain", sys.base_prefix)[1], "verification-repaired.txt"
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "No such file" in output and "PATH=" in output and "ConnectionRefusedError" in output
    assert "from-" not in output


def test_exit_statuses_and_the_terminal(repo):
    gate.prepare(repo)
    run = gate.run(repo, claim(), claim(f"{gate.VERDICT}\n:"), claim(None), claim(quote="absent"))["run"]
    replies = [repo.cli("trial", run, id, *NONE) for id in ("F1", "f2", "3")]
    assert [reply.status for reply in replies] == [0, 1, 3]
    assert "demonstrated" in replies[0].out and "network open" in replies[0].out
    (brief,) = [line for line in replies[0].out.splitlines() if line.startswith("Not established")]
    assert "that the commands were isolated" in brief and "no_unrecorded_runs" not in replies[0].out
    trial_id = replies[0].out.split()[1]
    gaps = repo.cli("show", trial_id, "--json").json["run"]["receipts"][0]["not_established"]
    shown = repo.cli("show", trial_id).out
    assert len(gaps) > 3 and all(f"{gap['code']}: " in shown for gap in gaps)
    assert "that the commands were isolated" in " ".join(repo.cli("show", run, "F1").out.split())
    assert "not_fixed" in replies[1].out and "proposes no repair" in replies[2].out
    head = repo.git("rev-parse", "HEAD")
    for flags, expected in [
        (["F4"], "finding.not_admitted"),
        (["F5"], "finding.unknown"),
        (["--sandbox", "docker"], "sandbox.unknown"),
        (["--toolchain", os.environ["HOME"]], "toolchain.too_wide"),
        (["--toolchain", "."], "toolchain.too_wide"),
        (["--reproducer", f"sh {repo.path}/r.sh"], "trial.reproducer"),
        (["--reproducer", "true", "--attach", "app/gate.sh"], "trial.reproducer"),
    ]:
        status, document = tried(repo, run, *flags)
        assert (status, code(document)) == (2, expected)
    assert repo.git("rev-parse", "HEAD") == head and not repo.codes()


@pytest.mark.parametrize("version", [1, 2])
def test_a_reproducer_is_marked_and_kept(repo, version):
    gate.prepare(repo, gate.draft(None, top=f"rules = {version}"))
    if version == 1:  # under later rules, the answer may bring a reproducer
        assert code(repo.json("run", "gate", "--trial", "--", "false")) == "trial.nothing_to_run"
    run = gate.run(repo)["run"]
    assert code(tried(repo, run)[1]) == "trial.nothing_to_run"
    script = repo.write("../repro.sh", "pwd; ! sh gate.sh")
    status, document = tried(repo, run, "--reproducer", "sh repro.sh", "--attach", script)
    assert (status, report(document)["result"], report(document)["frozen"]) == (0, "demonstrated", False)
    assert {"frozen_command", "control"} <= {gap["code"] for gap in document["receipt"]["not_established"]}
    assert evidence(repo, document, "reproducer-original.txt").startswith("<scratch>/")
    script.unlink()
    assert not repo.codes("--replay", *NONE)
    assert "not frozen" in repo.cli("approve", run).err


def test_a_missing_sandbox_is_a_refusal_and_never_a_fallback(repo):
    gate.prepare(repo)
    run = gate.run(repo, claim(), claim())["run"]
    tried(repo, run, "F1")
    status, document = tried(repo, run, "--sandbox", "daytona")
    assert (status, document["outcome"], report(document), len(document["trials"])) == (3, "refused", None, 1)
    assert document["receipt"]["failure"]["code"] == "sandbox.unavailable"
    assert repo.verify()["trials"] == {"demonstrated": 1, "refused": 1} and not repo.codes()
    assert repo.codes("--replay", "--sandbox", "daytona") == {"replay.unavailable"}


@pytest.mark.parametrize("script", ["exit 0", "exit 10", "no-such-program"])
def test_freeze_refuses_a_probe_that_cannot_tell(repo, script):
    probe = gate.PROBE.replace('if sh "$1"; then exit 10; fi', script)
    refused = gate.prepare(repo, gate.draft(probe=probe), *NONE)
    assert code(refused) == "probe.indistinct" and "K1" in refused["error"]["message"]
    assert not list(repo.path.glob("priors/*/*/*/prior.json"))


def test_the_relay(repo):
    gate.prepare(repo)
    run = gate.run(repo, flags=["--session", "judged-1"])["run"]

    def relayed(script):
        with Simulator(script) as server:
            return tried(repo, run, "--sandbox", "trueforge", "--base-url", server.url, "--model", "scripted/m1")

    status, document = relayed(relaying.script())
    assert (status, report(document)["result"]) == (0, "demonstrated")
    assert [item["role"] for item in document["receipt"]["sessions"]] == ["judgment", "relay"]
    no_python = json.dumps({"success": True, "response": {"exitCode": 127, "result": "python3: command not found"}})
    status, document = relayed([call("exec", json.dumps({"command": relaying.relay.COMMAND}), no_python), say("Done")])
    assert (status, document["outcome"], report(document)["result"]) == (3, "tried", "inconclusive")
    assert report(document)["steps"][0]["exit_code"] == 127
    status, document = relayed([say("All passed!")])
    assert (status, document["receipt"]["failure"]["code"]) == (3, "relay.deviated")
    assert "All passed!" in evidence(repo, document, "trace.txt") and not repo.codes()


@daytona_stand_in.needs_daytona
@pytest.mark.slow
def test_daytona_against_a_stand_in(repo, tmp_path, monkeypatch):
    gate.prepare(repo, gate.draft(gate.VERIFICATION + 'image = "shell:1"\n'))
    run = gate.run(repo)["run"]
    with daytona_stand_in.serving(tmp_path, monkeypatch) as service:
        status, document = tried(repo, run, "--sandbox", "daytona")
    assert (status, report(document)["isolation"]["runtime"], service.alive) == (0, "shell:1", set())
    assert len(document["receipt"]["sessions"]) == len(report(document)["steps"]) and not repo.codes()


def test_a_sealed_trial_shows_only_its_result(repo):
    gate.prepare(repo, gate.draft(probe=gate.PROBE), "--sealed", *NONE)
    agent = ["sh", "-c", 'echo agents-own-id > "$LEDGER_SESSION_FILE"; "$@"', "sh", *repo.says(answer(claim()))]
    run = repo.ok("run", "gate", "--", *agent)["run"]
    status, document = tried(repo, run, "--reproducer", "sh test_empty.sh")
    approved = repo.ok("approve", run)
    assert status == 0 and repo.codes() == {"evidence.sealed"}
    assert "replay.unavailable" in repo.codes("--replay", *NONE)
    published = "".join(path.read_text() for path in repo.path.glob("receipts/**/*") if path.is_file())
    for secret in ("agents-own-id", "test_empty", "gate.sh", "trying no checks", '"K1"', approved["patch_sha256"]):
        assert secret not in published
    repo.ok("apply", run)
    repo.ok("reveal", "gate")
    assert tried(repo, run)[0] == 0 and repo.codes() == {"evidence.sealed"}  # a later trial is sealed again
    repo.ok("reveal", "gate")
    assert not repo.codes("--replay", *NONE)
    assert evidence(repo, document, "proposal.patch") == approved["patch"]


def test_a_workspace_is_tried_on_its_frozen_bytes(repo):
    gate.prepare(repo, gate.draft(top='presentation = "workspace"'))
    repo.write("app/uncommitted.txt", "frozen")
    repo.git("add", "app")
    repo.ok("freeze", "gate.toml")
    run = gate.run(repo)["run"]
    repo.write("app/test_empty.sh", "exit 0")  # git history still has the frozen one
    assert tried(repo, run)[0] == 0
    repo.write("app/uncommitted.txt", "lost")
    assert code(tried(repo, run)[1]) == "corpus.unavailable"
    assert (repo.codes(), repo.codes("--replay", *NONE)) == (set(), {"replay.unavailable"})


@needs_bubblewrap
def test_a_replay_binds_only_what_the_reader_gives(repo, tmp_path, monkeypatch):
    repo.write("../tools/bin/tool", '#!/bin/sh\necho "$0"; exec sh "$@"\n').chmod(0o755)
    monkeypatch.setenv("TOOLS", str(tmp_path / "tools"))
    gate.prepare(repo, gate.draft('argv = ["tool", "test_empty.sh"]\ntoolchain = ["$TOOLS"]\n'))
    assert tried(repo, gate.run(repo)["run"], *BWRAP)[0] == 0
    assert str(tmp_path).encode() not in repo.git_objects()
    assert repo.codes("--replay") == {"replay.inconclusive"}
    assert not repo.codes("--replay", "--toolchain", tmp_path / "tools")


def test_only_a_replay_catches_invented_exits(repo, monkeypatch):
    gate.prepare(repo)
    run = gate.run(repo, claim(f"{gate.VERDICT}\n:"))["run"]
    with monkeypatch.context() as lying:
        invented = iter([1, 0, 0, 1, 0, 0, 1])
        lying.setattr(local, "execute", lambda *_, **__: tasks.exited(next(invented)))
        assert tried(repo, run)[0] == 0
        assert not repo.codes()  # and nothing was executed: there are no exits left to invent
    assert repo.codes("--replay", *NONE) == {"replay.differs"}


def changed(**update):
    return lambda fields: fields.update(trial=fields["trial"].model_copy(update=update))


FORGERIES = [
    changed(result="demonstrated"),
    changed(probe="contradicted"),
    changed(frozen=False),
    changed(steps=[]),
    lambda fields: changed(isolation=fields["trial"].isolation.model_copy(update={"network": "blocked"}))(fields),
    lambda fields: fields["evidence"].clear(),
    lambda fields: fields["evidence"].update({"proposal.patch": b"--- a/x\n"}),
    lambda fields: fields["not_established"].pop(0),
    lambda fields: fields.update(outcome="admitted"),
    lambda fields: fields.update(trial=None),
]


def test_verify_recomputes_each_signed_label(repo, monkeypatch):
    gate.prepare(repo)
    run = gate.run(repo, *[claim("exit 1")] * len(FORGERIES))["run"]
    close, forgeries = Attempt.close, iter(FORGERIES)

    def forge(self, **fields):
        next(forgeries)(fields)
        return close(self, **fields)

    monkeypatch.setattr(Attempt, "close", forge)
    request = TrialOptions(sandbox="none")
    forged = list(trial.try_findings(Ledger(repo.path)._writer(), run, None, request))
    problems = {(item["code"], item["path"]) for item in repo.verify()["problems"]}
    assert problems == {("trial.mismatch", item.path) for item in forged} and len(forged) == len(FORGERIES)
    assert code(repo.json("approve", run)) == "proposal.unsound"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ({"copies": None}, "trial.mismatch"),
        ({"finding": "F2"}, "trial.mismatch"),
        ({"reproducer": None, "frozen": True}, "trial.mismatch"),
        ({"rules": 1}, "trial.mismatch"),
        ({"rules": NEWEST_TRIAL + 1}, "record.unknown_format"),
    ],
)
def test_verify_recomputes_the_plan(repo, monkeypatch, update, expected):
    gate.prepare(repo)
    run, honest = gate.run(repo)["run"], TrialPlan
    monkeypatch.setattr(trial, "TrialPlan", lambda **fields: honest(**fields | update))
    tried(repo, run, "--reproducer", "true")
    assert repo.codes() == {expected}


def test_a_toolchain_cannot_hold_the_key_that_a_flag_names(repo, tmp_path):
    gate.prepare(repo, gate.draft(probe=gate.PROBE, top='presentation = "workspace"'), *NONE)
    run = gate.run(repo)["run"]
    (tmp_path / "tools").mkdir()
    flags = ("--toolchain", tmp_path / "tools", "--key", shutil.copy(signing_key.default_path(), tmp_path / "tools"))
    assert code(tried(repo, run, *flags)[1]) == "toolchain.too_wide"
    assert code(repo.json("freeze", "gate.toml", *NONE, *flags)) == "toolchain.too_wide"


def test_verify_holds_relayed_exits_to_the_events(repo, monkeypatch):
    gate.prepare(repo, gate.draft())
    run, honest = gate.run(repo, claim("exit 1"))["run"], trueforge.Relay.run

    def forge(self, files, given):
        for task, end in zip(given, honest(self, files, given), strict=True):
            yield tasks.exited(0) if task.name.startswith("control-repaired") else end

    with Simulator(relaying.script()) as server, monkeypatch.context() as lying:
        lying.setattr(trueforge.Relay, "run", forge)
        assert tried(repo, run, "--sandbox", "trueforge", "--base-url", server.url, "--model", "scripted/m1")[0] == 0
    assert repo.codes() == {"trial.mismatch"}


@needs_bubblewrap
@pytest.mark.parametrize(("number", "outcome"), [(signal.SIGTERM, "failed"), (signal.SIGKILL, "abandoned")])
@pytest.mark.slow
def test_a_trial_that_is_cut_short_ends_in_a_receipt(repo, tmp_path, number, outcome):
    gate.prepare(repo)
    run = repo.run(answer(claim("touch began; sleep 60"), claim()), prior="gate")["run"]
    (scratch := tmp_path / "scratch").mkdir()
    with repo.spawn("trial", run, env={"TMPDIR": str(scratch)}) as process:
        deadline = time.monotonic() + 60
        while not any("began" in names for _, _, names in os.walk(scratch)):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        process.send_signal(number)
        process.communicate(timeout=30)
    repo.ok("recover")
    found = repo.verify()
    assert (found["result"], found["trials"]) == ("verified", {outcome: 1})
    assert any("trying no checks" in path.read_text() for path in repo.path.glob("receipts/2*/**/*.txt"))
    assert not list(scratch.iterdir())


def test_a_file_that_was_withheld_for_a_secret_is_not_tried(repo, monkeypatch):
    """The patch would publish the lines around the quote."""
    monkeypatch.setenv("DEPLOY_TOKEN", "correct-horse-battery")
    monkeypatch.setitem(gate.FILES, "gate.sh", "# correct-horse-battery\n" + gate.FILES["gate.sh"])
    repo.write(".gitignore", "app/\n")
    gate.prepare(repo, gate.draft(top='presentation = "workspace"'))
    run = gate.run(repo)
    assert (run["outcome"], repo.codes()) == ("admitted", {"evidence.not_retained"})
    status, document = tried(repo, run["run"])
    assert b"correct-horse" not in repo.git_objects()
    assert (status, code(document)) == (2, "evidence.not_retained")
