"""`--publish`, against real bare repositories on this disk."""

import signal

import pytest

from tests.project import BAD, DRAFT, Project
from tests.store.support import Agent, Command, assert_clone_verifies, assert_whole, outcomes, receipts, until

PUBLISH = ("--publish", "origin")


def published(remote, branch="main"):
    return sorted(path.rpartition("/")[2] for path in remote.git("ls-tree", "-r", "--name-only", branch).split())


def hook(remote, script):
    remote.write("hooks/pre-receive", f"#!/bin/sh\n{script}\n").chmod(0o755)


def diverge(remote):
    other = remote.clone("other")
    other.write("theirs", "x")
    other.commit()
    other.run(BAD)
    other.git("push", "-q")
    return other.git("rev-parse", "HEAD")


def test_the_start_is_on_the_remote_before_the_launch(project, remote):
    look = f'command git -C {remote.path} ls-tree -r main | grep -q "$LEDGER_RUN_ID/start.json"'
    found = project.ok("run", "review", *PUBLISH, *Agent(project).command(look))
    assert (found["outcome"], found["published"]) == ("admitted", True)
    assert remote.git("rev-parse", "main") == project.git("rev-parse", "HEAD") == project.git("rev-parse", "@{u}")


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["hook", "gone", "detached", "bad branch"])
def test_no_agent_is_launched_if_the_start_cannot_be_pushed(project, remote, trouble):
    flags = ("--publish-branch", "a..b") if trouble == "bad branch" else ()
    if trouble == "hook":
        hook(remote, "echo refused by build-host-7; exit 1")
    elif trouble == "gone":
        project.git("remote", "set-url", "origin", remote.path.with_name("build-host-7"))
    elif trouble == "detached":
        project.git("switch", "-q", "--detach")
    agent = Agent(project)
    reply = project.cli("run", "review", "--json", *PUBLISH, *flags, *agent.command())
    assert (reply.status, reply.json["outcome"], reply.json["published"]) == (3, "refused", False)
    assert (agent.launches, reply.json["receipt"]["failure"]["code"]) == ([], "publish.failed")
    assert "Cannot publish" in reply.err and b"build-host-7" not in project.git_objects()
    assert_whole(project)


@pytest.mark.slow
def test_a_receipt_that_cannot_be_pushed_is_no_success(project, remote):
    reject = f"chmod +x {remote.write('hooks/update', 'exit 1')}"
    reply = project.cli("run", "review", "--json", *PUBLISH, *Agent(project).command(reject))
    assert (reply.status, reply.json["outcome"], reply.json["published"]) == (3, "admitted", False)
    assert "ledger publish" in reply.err and "receipt.json" not in published(remote)
    assert project.json("publish", "origin")["error"]["code"] == "publish.failed"
    (remote.path / "hooks/update").unlink()
    project.ok("publish", "origin")
    assert_clone_verifies(remote, 1)


@pytest.mark.slow
def test_a_signal_ends_a_push_that_hangs(project, remote, tmp_path):
    hook(remote, f"touch {tmp_path}/pushing; while [ -e {tmp_path}/pushing ]; do sleep 0.05; done; exit 1")
    agent = Agent(project)
    recorder = Command(project, "run", "review", "--json", *PUBLISH, *agent.command())
    try:
        until((tmp_path / "pushing").exists)
        recorder.kill(signal.SIGTERM)
        until(lambda: receipts(project))
    finally:
        (tmp_path / "pushing").unlink(missing_ok=True)
    assert (recorder.wait().json["receipt"]["failure"]["code"], agent.launches) == ("run.interrupted", [])


@pytest.mark.slow
def test_an_interrupted_run_still_publishes_its_receipt(project, remote):
    reply = Command(
        project, "run", "review", "--json", *PUBLISH, *Agent(project).command("kill $PPID; sleep 60")
    ).wait()
    assert (reply.json["outcome"], reply.json["published"]) == ("failed", True)
    assert_clone_verifies(remote, 1)


@pytest.mark.slow
@pytest.mark.parametrize("pull", ["--rebase", "--no-rebase"])
def test_the_users_commits_stay_behind_and_a_later_pull_is_clean(project, remote, pull):
    theirs = diverge(remote)
    project.write("private", "not for the remote")
    project.commit()
    mine = project.git("rev-parse", "HEAD")
    reply = project.cli("run", "review", *PUBLISH, "--", *project.says())
    assert reply.status == 0 and reply.err.count("leaving 1 commit of your own unpushed") == 1
    assert b"not for the remote" not in remote.git_objects()
    remote.git("merge-base", "--is-ancestor", theirs, "main")
    assert project.git("rev-parse", "HEAD~2") == mine
    assert_clone_verifies(remote, 2)
    project.git("pull", "-q", "--no-edit", pull)
    project.git("push", "-q")
    assert_clone_verifies(remote, 2)


@pytest.mark.slow
def test_a_commit_that_hides_work_among_records_is_the_users(project, remote):
    project.run()
    project.git("rm", "-q", "review.toml")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.ok("publish", "origin")
    assert {"review.toml", "receipt.json"} <= set(published(remote))


@pytest.mark.slow
def test_a_new_branch_starts_where_the_remote_and_it_part(project, remote):
    diverge(remote)
    remote.git("branch", "a-page", remote.git("commit-tree", "-m", "Page", "main:src"))
    project.git("switch", "-qc", "feature")
    project.write("private", "not for the remote")
    project.commit()
    assert project.run(BAD, *PUBLISH)["published"] is True
    assert b"not for the remote" not in remote.git_objects()
    assert_clone_verifies(remote, 1, "--branch", "feature")


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_an_empty_remote_gets_the_users_commits_only_when_told(tmp_path, algorithm):
    project = Project.create(tmp_path / "repo", f"--object-format={algorithm}")
    project.git("init", "-q", "--bare", f"--object-format={algorithm}", "../empty.git")
    project.git("remote", "add", "origin", "../empty.git")
    remote = Project(tmp_path / "empty.git")
    project.ok("init", "--here")
    project.ok("freeze", "review.toml")
    refused = project.cli("run", "review", *PUBLISH, "--", *project.says())
    assert (refused.status, remote.git_objects()) == (3, b"") and "--publish-all" in refused.err
    told = project.cli("run", "review", *PUBLISH, "--publish-all", "--", *project.says())
    assert (told.status, told.err.count("Also pushing 1 commit of")) == (0, 1)
    diverge(remote)
    project.run(BAD, *PUBLISH)
    assert_clone_verifies(remote, 4)


@pytest.mark.slow
def test_a_shallow_detached_checkout_publishes_to_a_named_branch(project, remote):
    job = remote.clone("job", "--depth=1")
    job.git("switch", "-q", "--detach")
    diverge(remote)
    reply = job.cli("run", "review", *PUBLISH, "--publish-branch", "main", "--", *job.says())
    assert (reply.status, reply.err) == (0, "")
    assert_clone_verifies(remote, 2)


@pytest.mark.slow
def test_the_receipt_follows_its_start_after_a_branch_switch(project, remote):
    script = "git switch -c private HEAD~1; echo not for the  remote > notes; git add notes; git commit -m Mine"
    assert project.ok("run", "review", *PUBLISH, "--publish-all", *Agent(project).command(script))["published"]
    assert remote.git("branch", "--format=%(refname:short)") == "main"
    assert b"not for the remote" not in remote.git_objects()
    assert_clone_verifies(remote, 1)


@pytest.mark.slow
def test_finish_publishes_where_begin_did(project, remote):
    run = project.ok("begin", "review", *PUBLISH)["run"]
    assert "start.json" in published(remote)
    assert project.ok("finish", run, "--response", project.says()[1])["published"] is True
    assert_clone_verifies(remote, 1)


@pytest.mark.slow
def test_recover_says_that_a_published_run_still_shows_as_open(project, remote):
    Command(project, "run", "review", *PUBLISH, *Agent(project).command("kill -9 $PPID; exit")).wait()
    assert "ledger publish" in project.cli("recover").err
    project.ok("publish", "origin")
    assert outcomes(assert_clone_verifies(remote, 1)) == ["abandoned"]


@pytest.mark.slow
def test_withdrawals_and_reveals_reach_a_diverged_remote(project, remote):
    project.write("hidden.toml", DRAFT)
    project.ok("freeze", "hidden.toml", "--sealed")
    project.run(BAD, prior="hidden")
    found = project.ok("run", "review", *PUBLISH, *Agent(project).command("echo regrettable >&2"))
    stale = remote.clone("stale")
    diverge(remote)
    project.ok("withdraw", found["path"].replace("receipt.json", "stderr.txt"), "--because", "It is private.")
    project.ok("reveal", "hidden")
    project.ok("publish", "origin")
    stale.run(BAD, *PUBLISH)  # it still has the file, and must not bring it back
    assert "stderr.txt" not in published(remote)
    assert remote.clone("reader").codes() == {"evidence.withdrawn"}
    project.git("pull", "-q", "--no-rebase", "--no-edit")
    assert project.codes() == {"evidence.withdrawn"}


@pytest.mark.slow
def test_a_password_in_the_remotes_address_is_neither_shown_nor_kept(project):
    project.git("config", "protocol.https.allow", "never")  # so git gives up before it looks for the host
    url = "https://robot:hunter2hunter2@git.invalid/x.git"
    reply = project.cli("begin", "review", "--publish", url)
    assert reply.status == 3 and "hunter2" not in reply.err
    assert b"hunter2" not in project.git_objects()
