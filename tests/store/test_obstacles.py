"""A held lock, a signature that fails, a merge under way, a full disk: a clear error, and the answer kept."""

import ctypes
import itertools
import os
import resource
import shutil
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from ledger import Ledger
from ledger.core.errors import RecordingError
from ledger.core.format import limits
from ledger.core.protocols.rules import judge
from ledger.store import journal
from tests.project import BAD, GOOD, Project, answer, finding
from tests.store.keys.ssh import keygen, needs_openssh
from tests.store.support import Agent, Command, Fork, assert_whole, at_step, copy_of, outcomes, receipts

OBSTACLES = {
    "git.index_locked": ("touch .git/index.lock", "rm .git/index.lock"),
    "git.failed": ("touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock"),
    "git.signing_failed": (
        "git config commit.gpgsign true; git config gpg.program false",
        "git config commit.gpgsign false",
    ),
}


@pytest.fixture(
    params=["git.index_locked", *(pytest.param(code, marks=pytest.mark.slow) for code in list(OBSTACLES)[1:])]
)
def obstacle(request, project):
    class Obstacle:
        code = request.param
        script, cure = OBSTACLES[code]

        def set(self):
            subprocess.run(self.script, shell=True, cwd=project.path, check=True)

        def clear(self):
            subprocess.run(self.cure, shell=True, cwd=project.path, check=True)

        def stopped(self, reply):
            return (reply.status, reply.json["error"]["code"]) == (3, self.code) and "ledger recover" in reply.err

    return Obstacle()


def kept_answers(project):
    return [(receipt["folder"] / "response.txt").read_text() for receipt in receipts(project)]


def test_no_agent_is_launched_without_a_committed_start(project, obstacle):
    agent = Agent(project)
    obstacle.set()
    assert obstacle.stopped(project.cli("run", "review", "--json", *agent.command()))
    obstacle.clear()
    project.ok("recover")
    assert (agent.launches, [it["failure"]["code"] for it in receipts(project)]) == ([], ["start.not_committed"])
    assert_whole(project)


def test_the_next_command_commits_an_answer_that_was_held_up(project, obstacle):
    agent = Agent(project)
    assert obstacle.stopped(project.cli("run", "review", "--json", *agent.command(obstacle.script)))
    assert obstacle.stopped(project.cli("recover", "--json"))
    obstacle.clear()
    project.ok("freeze", "review.toml")
    assert (outcomes(project), kept_answers(project)) == (["admitted"], [GOOD])
    assert_whole(project, agent.launches)


def test_finish_keeps_its_answer_behind_another_that_waits_and_can_be_repeated(project, obstacle):
    runs = [(project.ok("begin", "review")["run"], project.says(text)[1]) for text in (GOOD, BAD)]
    obstacle.set()
    for run, file in runs:
        assert obstacle.stopped(project.cli("finish", run, "--response", file, "--json"))
    assert project.cli("finish", run, "--response", file).status in (2, 3)
    obstacle.clear()
    assert project.ok("finish", run, "--response", file)["outcome"] == "rejected"
    assert project.json("finish", run, "--response", file)["error"]["code"] == "run.closed"
    assert outcomes(project) == ["admitted", "rejected"]
    assert_whole(project)


def test_a_block_keeps_its_answer(project, obstacle):
    ledger = Ledger.open(project.path)
    with pytest.raises(RecordingError) as caught, ledger.run("review") as run:
        obstacle.set()
        run.answer(GOOD)
    assert caught.value.code == obstacle.code
    obstacle.clear()
    ledger.recover()
    assert kept_answers(project) == [GOOD]
    assert_whole(project, [run.id])


def test_a_blocks_own_exception_is_not_hidden(project, obstacle):
    with pytest.raises(KeyError) as caught, Ledger.open(project.path).run("review"):
        obstacle.set()
        raise KeyError("model")
    assert "not committed yet" in caught.value.__notes__[0]
    obstacle.clear()
    project.ok("recover")
    assert outcomes(project) == ["failed"]


def test_a_lock_that_is_let_go_is_waited_for(project, monkeypatch):
    monkeypatch.setattr(journal, "_PATIENCE", 60)
    timer = threading.Timer(0.4, project.write(".git/index.lock", "").unlink)
    timer.start()
    assert project.run()["outcome"] == "admitted"
    timer.join()


@needs_openssh
def test_commits_are_signed_when_git_is_set_to(project, tmp_path):
    key = tmp_path / "git-key"
    keygen(key)
    (tmp_path / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {"commit.gpgsign": "yes", "gpg.format": "ssh", "user.signingkey": key}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": tmp_path / "signers"}).items():
        project.git("config", name, value)
    project.run()
    assert project.git("log", "-2", "--format=%G?").split() == ["G", "G"]


@pytest.mark.parametrize(("verb", "ending"), [("merge", "--abort"), ("merge", "--continue"), ("rebase", "--continue")])
def test_a_receipt_waits_for_a_merge_or_rebase_begun_mid_run(project, verb, ending):
    project.git("switch", "-qc", "side")
    project.write("notes", "side")
    project.commit()
    project.git("switch", "-q", "main")
    project.write("notes", "main")
    project.commit()
    agent = Agent(project)
    reply = project.cli("run", "review", "--json", *agent.command(f"git {verb} side || :"))
    assert (reply.status, reply.json["error"]["code"]) == (3, "git.busy")
    assert project.json("run", "review", *agent.command())["error"]["code"] == "git.busy"
    assert len(agent.launches) == 1
    project.write("notes", "both")
    project.git("add", "notes")
    project.git("-c", "core.editor=true", verb, ending)
    project.ok("recover")
    assert kept_answers(project) == [GOOD]
    assert_whole(project, agent.launches)


def test_an_answer_whose_receipt_would_pass_the_limit_is_kept_unjudged(project, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 50_000)
    wide = answer(finding(evidence=["Seen."] * 4000))  # indentation more than doubles it
    found = project.run(wide)
    assert (found["outcome"], found["receipt"]["failure"]["code"]) == ("failed", "ledger.error")
    assert kept_answers(project) == [wide]
    assert_whole(project)


def test_a_fault_in_the_rules_does_not_cost_the_run(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(judge, "judge", lambda *_, **__: 1 / 0)
        found = project.run()
    assert (found["outcome"], found["receipt"]["failure"]["code"]) == ("failed", "ledger.error")
    assert kept_answers(project) == [GOOD]
    assert_whole(project)


def test_a_limit_on_file_size_keeps_the_answer(project):
    def limit():  # the start and the answer fit, and the receipt does not
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(text) + 100,) * 2)

    text = GOOD.replace("The handler does nothing.", "The handler does nothing. " * 4000)
    reply = Command(project, "run", "review", "--json", *Agent(project, text).command(), before=limit).wait()
    assert (reply.status, reply.json["error"]["code"]) == (3, "disk.full")
    project.ok("recover")
    assert (outcomes(project), kept_answers(project)) == (["admitted"], [text])


class Disk:
    """A real file system of 6 MiB, mounted in a namespace that only this process and its children see."""

    def __init__(self, folder):
        libc, ids = ctypes.CDLL(None, use_errno=True), (os.geteuid(), os.getegid())
        if sys.platform != "linux" or libc.unshare(0x10000000 | 0x20000):  # a user and a mount namespace
            raise NotImplementedError
        for name, text in ("setgroups", "deny"), ("uid_map", f"0 {ids[0]} 1"), ("gid_map", f"0 {ids[1]} 1"):
            with suppress(OSError), open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        if libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=6m"):
            raise NotImplementedError
        self.filler = folder / "filler"
        self.script = f"cat /dev/zero >> {self.filler} 2>/dev/null || :"

    def fill(self):
        handle = os.open(self.filler, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        with suppress(OSError), open(handle, "wb", 0) as file:
            while True:
                file.write(bytes(1 << 20))


@pytest.fixture
def on_small_disk(project, tmp_path):
    """Call a function with the disk and a copy of the project on it."""

    def call(function):
        def inside():
            try:
                disk = Disk(tmp_path / "disk")
            except NotImplementedError:
                return "unavailable"
            shutil.copytree(project.path, tmp_path / "disk/repo")
            function(disk, Project(tmp_path / "disk/repo"))
            return "done"

        (tmp_path / "disk").mkdir()
        result = Fork(inside).wait()
        if result == "unavailable":
            pytest.skip("needs user namespaces, to mount a tmpfs")
        assert result == "done"

    return call


@pytest.mark.parametrize("stride", [17, pytest.param(3, marks=pytest.mark.slow)])
def test_the_disk_fills_at_any_step(project, on_small_disk, stride):
    agent = Agent(project)

    def scenario(disk, original):
        errors = 0
        for step in itertools.count(0, stride):
            copy = copy_of(original)
            args = ("run", "review", "--json", *agent.command())
            reply = Command(copy, *args, before=lambda step=step: at_step(step, disk.fill)).wait()
            if not disk.filler.exists():
                break
            disk.filler.unlink()
            if "error" in reply.json:
                errors += 1
                assert (reply.status, reply.json["error"]["code"]) == (3, "disk.full"), (step, reply)
            copy.ok("recover")
            assert_whole(copy, agent.launches)
            assert not agent.launches or (outcomes(copy), kept_answers(copy)) == (["admitted"], [GOOD]), step
            (agent.folder / "launches").write_text("")
        assert errors > 3

    on_small_disk(scenario)


@pytest.mark.parametrize(("padding", "temporary"), [(0, "disk"), (3 << 20, "tmp")], ids=["reserve", "other disk"])
def test_an_answer_that_arrives_on_a_full_disk_is_kept(project, on_small_disk, tmp_path, padding, temporary):
    text = GOOD + " " * padding
    agent = Agent(project, text)

    def scenario(disk, copy):
        env = {"TMPDIR": str(tmp_path / temporary)}
        reply = copy.cli("run", "review", "--json", *agent.command(f"{disk.script}; echo working >&2"), env=env)
        assert reply.status == 0 or reply.json["error"]["code"] == "disk.full"
        disk.filler.unlink()
        shutil.copytree(copy.path, tmp_path / "roomy")
        copy = Project(tmp_path / "roomy")
        copy.ok("recover")
        assert (outcomes(copy), kept_answers(copy)) == (["admitted"], [text])
        assert (receipts(copy)[0]["folder"] / "stderr.txt").read_text() == "working\n"

    on_small_disk(scenario)


def test_an_answer_that_fits_nowhere_is_never_called_kept(on_small_disk, tmp_path):
    def scenario(disk, copy):
        os.environ["TMPDIR"] = str(tmp_path / "disk")
        with Ledger.open(copy.path).run("review") as run:
            disk.fill()
            with pytest.raises(RecordingError, match="could not be kept"):
                run.answer(GOOD + " " * (3 << 19))
            disk.filler.unlink()
            assert run.answer(GOOD).outcome == "admitted"
        assert_whole(copy, [run.id])

    on_small_disk(scenario)


def test_the_next_command_says_that_it_wrote_a_receipt_that_is_no_pass(project):
    lock = project.write(".git/index.lock", "")
    assert project.cli("begin", "review").status == 3
    lock.unlink()
    assert "which had ended: refused" in project.cli("freeze", "review.toml").err
    assert outcomes(project) == ["refused"]
