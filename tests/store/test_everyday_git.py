"""Honest use of git never breaks the ledger, and the ledger never disturbs the user's work."""

import shutil

import pytest

from tests.project import BAD, DRAFT, GOOD, LEDGER, SOURCE, Project
from tests.store.support import Agent, assert_clone_verifies, assert_whole, outcomes, receipts

pytestmark = pytest.mark.slow

CRLF = GOOD.replace('", "', '",\r\n"').replace("nothing.", "nothing. $Id$ $Format:%H$") + "\n"


def ledger_in(repo, folder):
    repo.ok("init", folder)
    inner = Project(repo.path / folder)
    inner.ok("freeze", repo.path / "review.toml", "--corpus", repo.path / "src")
    return inner


@pytest.fixture
def forked(project):
    """One run on `main`, and two on `side`, which is checked out."""
    project.git("branch", "side")
    project.run()
    project.git("switch", "-q", "side")
    project.run(BAD)
    project.run()
    return project


@pytest.mark.parametrize(
    "steps",
    [
        ["switch main", "merge --no-edit side"],
        ["rebase main", "switch main", "merge --ff-only side"],
        ["switch main", "merge --squash side", "commit -m Squash"],
    ],
    ids=["merge", "rebase", "squash"],
)
def test_a_fresh_clone_verifies_after_joining_and_deleting_a_branch(forked, steps):
    for step in [*steps, "branch -D side"]:
        forked.git(*step.split())
    clone = assert_clone_verifies(forked, 3)
    assert len(clone.verify()["heads"]) == 2
    clone.run()
    assert len(assert_clone_verifies(clone, 4).verify()["heads"]) == 1


def test_a_fresh_clone_verifies_after_git_mv(project):
    project.run()
    (project.path / "docs/audit").mkdir(parents=True)
    project.git("mv", "priors", "receipts", "src", "docs/audit")
    project.commit()
    assert_clone_verifies(project, 1, inside="docs/audit")
    assert Project(project.path / "docs/audit").run()["outcome"] == "admitted"
    assert_clone_verifies(project, 2, inside="docs/audit")


@pytest.mark.parametrize("what", [["-m", "1", "HEAD"], ["side"]], ids=["a merge", "a receipt"])
def test_a_fresh_clone_verifies_after_revert_and_recover(forked, what):
    forked.git("switch", "-q", "main")
    forked.git("merge", "--no-edit", "side")
    forked.git("revert", "--no-edit", *what)
    assert forked.verify()["result"] == "failed"
    assert forked.ok("recover")["closed"] == []
    assert_clone_verifies(forked, 3)


def test_a_fresh_clone_verifies_with_autocrlf(project):
    project.git("config", "core.autocrlf", "true")
    project.run(CRLF)
    assert_whole(project)
    clone = assert_clone_verifies(project, 1, "-c", "core.autocrlf=true")
    assert b"\r\n" in (clone.path / "src/till.py").read_bytes()
    assert (receipts(clone)[0]["folder"] / "response.txt").read_bytes() == CRLF.encode()
    assert_clone_verifies(project, 1)


def test_attributes_ignore_patterns_and_hooks_above_the_ledger_change_nothing(repo, isolated):
    """A filter that rewrites every file stands in for LFS, which works through the same attribute."""
    with open(isolated / ".gitconfig", "a") as config:
        config.write('[filter "lfs"]\nclean = sed s/e/3/\nsmudge = sed s/e/3/\nrequired = true\n')
    attributes = "filter=lfs ident text eol=crlf export-subst\n"
    repo.write(".gitattributes", "".join(f"*.{kind} {attributes}" for kind in ("json", "txt", "sig")))
    repo.write(".gitignore", "*.json\n*.txt\n*.sig\ncorpus/\nkeys\n.gitattributes\n")
    repo.git("add", "-f", ".gitattributes")
    repo.commit()
    for hook in ("pre-commit", "commit-msg", "post-commit", "reference-transaction", "post-index-change"):
        repo.write(f".git/hooks/{hook}", "#!/bin/sh\ntouch .git/hooked\nexit 1\n").chmod(0o755)
    inner = ledger_in(repo, "audit")
    assert inner.run(CRLF)["outcome"] == "admitted"
    assert not (repo.path / ".git/hooked").exists()
    assert_whole(inner)
    assert_clone_verifies(repo, 1, inside="audit")


def test_staged_and_unstaged_work_is_untouched(project):
    project.write("staged.txt", "staged")
    project.write("intended.txt", "later")
    project.git("add", "staged.txt")
    project.git("add", "-N", "intended.txt")
    project.git("rm", "-q", "--cached", "review.toml")
    project.write("staged.txt", "and then changed")
    project.write("priors/example.toml", "# mine")

    def work():
        return [project.git(*args) for args in (["status", "--porcelain"], ["diff"], ["diff", "--cached"])]

    before, head = work(), project.git("rev-parse", "HEAD")
    project.run()
    project.ok("recover")
    assert work() == before
    assert all(path.startswith("receipts/") for path in project.git("diff", "--name-only", head, "HEAD").split())


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)], ids=["sha1", "sha256"])
def test_odd_paths_in_either_object_format(tmp_path, options):
    repo = Project.create(tmp_path / "größe 日本", *options)
    repo.write("src/naïve ü.py", "x = 1\n")
    folder = 'prüfung/a "b" [c]*'
    inner = ledger_in(repo, folder)
    inner.run()
    shutil.rmtree(receipts(inner)[0]["folder"])
    repo.commit()
    inner.ok("recover")
    repo.git("fsck", "--strict")
    assert_clone_verifies(repo, 1, inside=folder)


def test_a_repository_with_no_commit(tmp_path):
    repo = Project(tmp_path / "new")
    repo.write("src/till.py", SOURCE)
    repo.write("review.toml", DRAFT)
    repo.git("init", "-q")
    ledger_in(repo, ".").run()
    assert_clone_verifies(repo, 1)


def test_two_ledgers_in_one_repository_keep_apart(repo):
    first, second = ledger_in(repo, "a"), ledger_in(repo, "a/b")
    agent = Agent(repo)
    assert first.cli("run", "review", *agent.command("touch ../.git/index.lock")).status == 3
    (repo.path / ".git/index.lock").unlink()
    second.run(BAD)
    assert second.ok("recover")["committed"] == []
    assert len(first.ok("recover")["committed"]) == 1
    assert (outcomes(first), outcomes(second)) == (["admitted"], ["rejected"])
    for folder in ("a", "a/b"):
        assert_clone_verifies(repo, 1, inside=folder)


def test_worktrees_record_apart_and_merge(project):
    project.git("worktree", "add", "-q", "../second")
    second = Project(project.path.parent / "second")
    second.run()
    assert receipts(project) == []
    project.run()
    project.git("merge", "--no-edit", "second")
    assert_whole(second)
    assert_clone_verifies(project, 2)


def test_a_detached_head_records_with_a_warning(project):
    assert "detached" not in project.cli("run", "review", "--", *project.says()).err
    project.git("switch", "-q", "--detach")
    reply = project.cli("run", "review", "--", *project.says())
    assert reply.status == 0 and "HEAD is detached" in reply.err
    assert project.verify()["runs"]["admitted"] == 2


def test_a_shallow_clone_records_what_verifies_in_a_full_one(project):
    project.run()
    shallow = project.clone("shallow", "--depth=1")
    shallow.run()
    assert (shallow.codes(), shallow.ok("recover")["restored"]) == ({"history.shallow"}, [])
    project.git("pull", "-q", shallow.path)
    assert_clone_verifies(project, 2)


def test_a_sparse_checkout_loses_nothing_that_it_hides(project):
    project.write("other/file", "hidden")
    project.commit()
    first = project.run()
    sparse = project.clone("sparse", "--sparse")
    sparse.git("sparse-checkout", "set", "--sparse-index", "src", "priors", "receipts/keys", "receipts/corpus")
    sparse.run()
    assert sparse.git("status", "--porcelain") == ""
    clone = assert_clone_verifies(sparse, 2)
    assert (clone.path / "other/file").exists() and first["sha256"] not in clone.verify()["heads"]


@pytest.mark.parametrize("hook", ["post-commit", "pre-commit"])
def test_a_run_from_a_git_hook_never_undoes_the_commit(project, hook):
    project.write("src/../notes", "one")
    project.commit()
    command = " ".join(project.says())
    project.write(f".git/hooks/{hook}", f"#!/bin/sh\nexec {LEDGER} run review -- {command}\n").chmod(0o755)
    project.write("notes", "two")
    project.git("add", "notes")
    project.git("commit", "-m", "Mine", check=hook == "post-commit")
    project.git("commit", "--no-verify", "-m", "Mine", check=False)
    assert project.git("show", "HEAD:notes") == "two"
    assert_clone_verifies(project, 1)


def test_a_hooks_variables_lead_neither_the_ledger_nor_the_agent_astray(project):
    other = project.clone("other")
    env = {"GIT_DIR": str(other.path / ".git"), "GIT_INDEX_FILE": str(other.path / ".git/index")}
    agent = Agent(project)
    found = project.ok("run", "review", "--in-corpus", *agent.command('test -z "$GIT_DIR"'), env=env)
    assert (found["outcome"], other.git("status", "--porcelain")) == ("admitted", "")
    assert_whole(project, agent.launches)


@pytest.mark.parametrize("start", ["main~2", "main~1", "--orphan"], ids=["no ledger", "no prior", "orphan"])
def test_a_branch_switch_mid_run_brings_the_ancestors_along(project, start):
    how = "--orphan other" if start == "--orphan" else f"-c other {project.git('rev-parse', start)}"
    project.run(BAD)
    assert project.ok("run", "review", *Agent(project).command(f"git switch {how}"))["outcome"] == "admitted"
    assert project.git("status", "--porcelain") == ""
    assert_clone_verifies(project, 2)
    project.git("switch", "-q", "main")
    assert project.codes() == {"run.open"}
    project.git("merge", "--no-edit", "--allow-unrelated-histories", "other")
    assert_clone_verifies(project, 2)


def test_a_switch_to_a_branch_with_another_ledger_keeps_the_receipt(project):
    project.git("switch", "-qc", "other", "main~2")
    project.ok("init", "--here")
    project.git("switch", "-q", "main")
    assert project.json("run", "review", *Agent(project).command("git switch other"))["error"]["code"] == "ledger.other"
    assert project.git("status", "--porcelain") == ""
    project.git("switch", "-q", "main")
    project.ok("recover")
    assert_clone_verifies(project, 1)


@pytest.mark.parametrize(
    "script",
    [
        "echo x > notes; git stash -u",
        "git clean -fdx",
        "git reset --hard HEAD~2",
        "git reset HEAD~1",
        "git reset --soft HEAD~1",
        "git commit --amend -m Mine",
        "echo changed > src/till.py; git commit -am Mine",
        "git revert --no-edit HEAD",
        "git reset --hard HEAD~1; rm .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc --prune=now",
    ],
)
def test_git_used_mid_run(project, script):
    agent = Agent(project)
    assert project.ok("run", "review", *agent.command(script))["outcome"] == "admitted"
    assert_whole(project, agent.launches)
    assert_clone_verifies(project, 1)


MOVE = "mkdir audit; git mv priors receipts audit"


@pytest.mark.parametrize(
    "script", [MOVE, f"{MOVE}; git commit -m Move", f"git switch -c other HEAD~1; {MOVE}; git commit -m Move"]
)
def test_the_receipt_follows_a_ledger_that_is_moved_mid_run(project, script):
    assert project.ok("run", "review", *Agent(project).command(script))["outcome"] == "admitted"
    project.git("commit", "--allow-empty", "-m", "Finish the move")
    assert not (project.path / "receipts").exists()
    assert_clone_verifies(project, 1, inside="audit")
