"""After a plain `init`, nothing leaks and nothing is lost, with no option given."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger import Ledger
from ledger.agents import process
from ledger.agents.hiding import hider
from tests.project import GOOD, Project, answer, finding
from tests.scan.scanners import cases, commit, decide, start
from tests.store.keys.ssh import needs_openssh
from tests.store.support import until

pytestmark = pytest.mark.slow

FOUND = answer(finding(path="src/till.py", condition="lost payment", novelty="NEW", known_condition_id=None))
KEY = ".config/evidence-ledger/id_ed25519"


@pytest.fixture
def code(repo):
    return start(repo, {})


def scan(project, *flags, text=FOUND):
    return project.ok("scan", *flags, "--", *project.says(text))


def runs(project):
    found = project.verify()
    assert found["problems"] == []
    return sum(found["runs"].values())


def test_only_publish_sends_findings(code):
    remote, before = code.clone("remote.git", "--bare", "--single-branch"), code.git("rev-parse", "main")
    code.git("remote", "add", "origin", remote.path)
    done = scan(code)
    assert (code.git("rev-parse", "main"), code.git("status", "--porcelain")) == (before, "")
    assert json.loads((code.path / done["path"]).read_text())["run"] == done["run"] and ".git" not in done["path"]
    assert (code.path / "priors/example.toml").is_file()
    commit(code, {"README": "A typo is mended.\n"})
    code.git("push", "-q", "-u", "origin", "main")
    assert b"lost payment" not in remote.git_objects()
    code.ok("publish", "origin")
    assert runs(remote.clone("reader")) == 1


def test_a_change_cannot_bring_the_gates_draft(code):
    scan(code)
    other = code.clone("ci")
    commit(other, {"priors/example.toml": 'corpus = "."\nexclude = ["src/"]\n'})
    assert len(scan(other, "--fail-on", "open")["failing"]) == 1


def test_the_corpus_is_what_git_tracks_or_has_staged(code):
    code.write("loose.txt", "The door opens to sesame.\n")
    code.write("staged.py", "staged = True\n")
    code.git("add", "staged.py")
    note = code.cli("scan", "--", *code.says(FOUND)).err
    assert "loose.txt" in note and "git add" in note and b"sesame" not in code.git_objects()
    assert "staged = True" in code.ok("prompt", "example")["prompt"]
    code.write("priors/example.toml", 'corpus = "."\ninclude = ["src/", "loose.txt"]\n')
    assert "sesame" in code.ok("prompt", scan(code)["prior"]["sha256"])["prompt"]
    code.write("drop/new.py", "unpacked = True\n")
    code.write("priors/example.toml", 'corpus = "drop"\n')
    assert code.ok("freeze", "priors/example.toml")["files"] == 1


def can_hide(path):
    try:
        return bool(hide := hider([path])) and not subprocess.run(["true"], preexec_fn=hide).returncode
    except subprocess.SubprocessError:
        return False


def looking(project, *paths):
    """Run an agent that notes which of these paths hold anything, or are sockets. Return those, and the receipt."""
    seen, (_, reply) = project.path.parent / "seen", project.says(FOUND)
    script = 'for it; do find "$it" -type s -o -type f -size +0 | grep -q . && echo "$it"; done > "$0"; cat ' + reply
    receipt = project.ok("scan", "example", "--", "sh", "-c", script, seen, *paths)["receipt"]
    return [Path(line) for line in seen.read_text().splitlines()], json.dumps(receipt)


def test_an_agent_sees_everything_but_the_key_and_the_sealed_material(code, isolated):
    if not can_hide(isolated / KEY):
        pytest.skip("needs mount namespaces")
    code.write("../embargo.toml", 'corpus = "src"\n')
    code.ok("freeze", "../embargo.toml", "--sealed")
    sealed, others = isolated / ".local/share/evidence-ledger/sealed", [isolated / ".gitconfig", code.path / "src"]
    seen, receipt = looking(code, isolated / KEY, sealed, *others)
    assert seen == others and "key_exposed" not in receipt and any(sealed.iterdir())


@needs_openssh
def test_an_agent_cannot_reach_an_ssh_agent_that_holds_the_key(code, isolated, monkeypatch, tmp_path_factory):
    if not can_hide(isolated / KEY):
        pytest.skip("needs mount namespaces")
    address = tmp_path_factory.mktemp("s") / "a"
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.DEVNULL) as own:
        try:
            until(address.exists)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
            assert looking(code, address)[0] == [address]
            subprocess.run(["ssh-add", "-q", isolated / KEY], check=True)
            assert looking(code, address)[0] == []
        finally:
            own.kill()


def test_where_the_key_cannot_be_hidden_the_receipt_says_so(code, isolated, monkeypatch):
    monkeypatch.setattr(process, "hider", lambda paths: None)  # stands in for a system without namespaces
    seen, receipt = looking(code, isolated / KEY)
    assert seen == [isolated / KEY] and "key_exposed" in receipt and runs(code) == 1


@pytest.mark.parametrize("aftermath", ["none", "remote", "pruned"])
def test_a_deleted_branch_comes_back_with_every_run(code, aftermath):
    scan(code, text=answer())
    if aftermath == "remote":
        code.git("remote", "add", "origin", code.clone("remote.git", "--bare").path)
        code.git("fetch", "-q")
    scan(code)
    code.git("branch", "-D", "ledger")
    if aftermath == "pruned":
        code.git("reflog", "expire", "--expire=now", "--all")
        code.git("gc", "-q", "--prune=now")
    for view in ("findings", "log", "verify"):
        code.cli(view)
    assert len(list(code.path.glob("receipts/**/receipt.json"))) == 2
    code.ok("recover")
    scan(code)
    assert runs(code.clone()) == 3


def test_a_draft_outlasts_its_work_tree_and_git_clean(code):
    code.git("worktree", "add", "-q", "../second")
    scan(second := Project(code.path.parent / "second"))
    second.write("priors/example.toml", text := '# Mine.\ncorpus = "."\n')
    code.git("worktree", "remove", second.path)
    code.git("clean", "-xdff")
    assert len(cases(code)) == runs(code) == 1 and (code.path / "priors/example.toml").read_text() == text


def test_a_scan_in_another_work_tree_leaves_an_open_run_alone(code):
    code.ok("freeze", "review.toml")
    code.git("worktree", "add", "-q", "../second")
    commit(second := Project(code.path.parent / "second"), {"src/tip.py": "tip = 1\n"})
    ledger = Ledger.open(code.path)
    with ledger.run("review") as run:
        scan(second, "review.toml", "--base", "main", text=answer())
        assert run.answer(GOOD)
    with ledger.run("review") as run:
        assert run.answer(GOOD)
    assert runs(code) == 3


@pytest.mark.parametrize("layout", [[], ["--here"]], ids=["branch", "here"])
def test_a_successor_goes_on_after_the_only_key_is_lost(repo, isolated, layout):
    repo.ok("init", *layout)
    (id,) = scan(repo)["new"]
    last = decide(repo, id)["sha256"]
    shutil.rmtree((isolated / KEY).parent)
    started = repo.ok("init", "--successor")
    assert last in repo.git("show", f"{started['branch']}:{started['path']}")
    if layout:
        repo.git("rm", "-rq", "priors", "receipts")
        repo.commit()
    assert scan(repo, "--fail-on", "open")["dismissed"] == [id]
    reply = repo.cli("verify")
    assert reply.status == 0 and "vouch" in reply.out + reply.err
    clone = repo.clone()
    if not layout:  # whoever can push a branch could start a successor, so no clone takes one by itself
        assert clone.json("findings")["error"]["code"] == "ledger.ambiguous"
        clone.ok("init", "--branch", started["branch"])
    assert [(case["id"], case["status"]) for case in cases(clone)] == [(id, "dismissed")]


@pytest.mark.parametrize("verb", ["add", "remove"])
def test_a_list_of_keys_with_a_damaged_line_is_refused_whole(code, tmp_path, verb):
    for name in "ab":
        code.ok("key", "show", "--create", "--key", tmp_path / name)
    whole, cut = ((tmp_path / f"{name}.pub").read_text() for name in "ab")
    if verb == "remove":
        code.ok("key", "add", code.write("../both", whole + cut))
    before = code.git("rev-parse", "ledger")
    error = code.refused("key", verb, code.write("../list", f"{whole}{cut[:50]}\n{cut[50:]}"))
    assert "line 2" in error["message"].lower() and code.git("rev-parse", "ledger") == before


def test_reading_needs_nothing_that_windows_lacks(code):
    """This stands in for Windows: its modules are missing here, and a program's environment must be text."""
    scan(code)
    program = """
import os, sys
import subprocess
from ledger.__main__ import main
def audit(event, args):
    assert event != "subprocess.Popen" or all(type(it) is str for it in args[3] or ())
sys.addaudithook(audit)
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
for name in ("environb", "getuid", "geteuid", "killpg", "fork", "O_NOFOLLOW", "O_NONBLOCK", "O_DIRECTORY"):
    delattr(os, name)
os.supports_bytes_environ = False
main()
"""
    for view in ("verify", "findings"):
        command = [sys.executable, "-c", program, view, "--json"]
        done = subprocess.run(command, cwd=code.clone(view).path, capture_output=True, text=True)
        assert done.returncode == 0 and "error" not in json.loads(done.stdout), done.stderr
