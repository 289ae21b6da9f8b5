"""Honest ledgers as readers get them, and what the command tells them."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import ledger
from ledger.core.format import layout
from ledger.render.terminal import verdict
from tests.core.verify import cheats
from tests.core.verify.books import NOWHERE, Book, RealBook, public
from tests.loopback import serving
from tests.project import BAD, LEDGER, Project


@pytest.fixture
def book(tmp_path):
    return RealBook(tmp_path / "repo")


def state(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def test_a_clone_verifies_with_no_key_and_nothing_is_written(book, isolated):
    clone = book.project.clone()
    before = state(clone.path), state(isolated)
    reply = clone.installed("verify")
    assert (reply.status, reply.err, (state(clone.path), state(isolated))) == (0, "", before)
    titles = [line.split(":")[0] for line in reply.out.splitlines() if line[:1].strip()]
    assert titles[:5] == ["verified", "Signers of 10 records", "Runs", "Git order", "Not established"]
    assert "1 admitted, 2 rejected, 1 failed" in reply.out and f"--pin {book.heads()[0]}" in reply.out
    assert len(reply.out.splitlines()) <= 24


def test_on_a_read_only_mount_with_no_network_and_no_privilege(book):
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--uid", "65534", "--cap-drop", "ALL"]
    if not shutil.which("bwrap") or subprocess.run([*jail, "true"], capture_output=True).returncode:
        pytest.skip("needs bubblewrap")
    clone = book.project.clone().path
    assert subprocess.run([*jail, "touch", clone / "x"], capture_output=True).returncode
    done = subprocess.run([*jail, LEDGER, "verify", "--schemas", clone], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_without_git_all_else_is_still_checked(book, tmp_path):
    without = {"env": {"PATH": str(tmp_path / "empty")}}
    reply = book.project.installed("verify", **without)
    assert reply.status == 3 and "history.absent" in reply.out and "git was not found" in reply.out
    cheats.edit_answer(book)
    assert book.project.installed("verify", **without).status == 1


def test_it_needs_nothing_that_windows_lacks(tmp_path):
    """A stand-in for Windows: this Python, with the Unix-only modules and names taken away."""
    program = """if True:
        import os, signal, subprocess, sys
        sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource syslog termios tty".split()))
        for name in "O_NOFOLLOW O_NONBLOCK O_DIRECTORY fork getuid killpg mkfifo setsid uname".split():
            delattr(os, name)
        for name in "SIGALRM SIGHUP SIGPIPE SIGQUIT pthread_sigmask setitimer".split():
            delattr(signal, name)
        from ledger.cli import app
        sys.exit(app.run(["verify", "--schemas"]))
    """
    book = RealBook(tmp_path / "repo", "trial")
    done = subprocess.run([sys.executable, "-c", program], cwd=book.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_shallow_clone_names_its_cure_and_the_cure_works(book):
    clone = book.project.clone("shallow", "--depth=1")
    reply = clone.cli("verify")
    assert reply.status == 3 and "git fetch --unshallow" in reply.out
    assert set(clone.verify()["order"].values()) == {"unknown"}
    allowed = clone.cli("verify", "--allow", "history.shallow")
    assert allowed.status == 0 and allowed.out.startswith("incomplete")
    assert clone.cli("verify", "--allow", "history.absent").status == 3
    clone.git("fetch", "-q", "--unshallow")
    assert not clone.codes()


def test_allow_never_excuses_a_failure(book):
    cheats.edit_answer(book)
    assert book.project.cli("verify", "--allow", "evidence.altered").status == 1


def test_partial_clones(book):
    book.git("config", "uploadpack.allowFilter", "true")
    assert not book.project.clone("blobless", "--filter=blob:none").codes()
    assert book.project.clone("treeless", "--filter=tree:0").codes() == {"history.unreadable"}
    cheats.delete_newest(book)
    assert book.project.clone("cheated", "--filter=blob:none").codes() == {"history.unreadable"}


def test_an_archive_is_incomplete_wherever_it_is_unpacked(book, tmp_path):
    book.git("archive", "--prefix=project-main/", "-o", tmp_path / "main.tar", "HEAD")
    for project in (Project(tmp_path / "plain"), Project.create(tmp_path / "another-repository")):
        project.path.mkdir(exist_ok=True)
        subprocess.run(["tar", "xf", tmp_path / "main.tar"], cwd=project.path, check=True)
        (problem,) = project.verify()["problems"]
        assert problem["code"] == "history.absent" and "git clone" in problem["message"]


def test_a_clone_that_converts_line_ends(book):
    assert not book.project.clone("windows", "-c", "core.autocrlf=true").codes()


def test_sha256_repositories(tmp_path):
    project = Project.create(tmp_path / "repo", "--object-format=sha256")
    project.ok("init", "--here")
    project.ok("freeze", "review.toml")
    run = project.run()
    assert (project.codes(), project.verify()["order"]) == (set(), {run["run"]: "separate"})
    shutil.rmtree((project.path / run["path"]).parent.parent)
    assert project.codes() == {"history.record_missing", "ledger.no_runs"}


def test_an_accident_is_cured_by_restoring_the_files(book):
    cheats.delete_middle(book)
    book.git("revert", "--no-edit", "HEAD")
    assert not book.codes()


def test_a_moved_ledger_is_found_and_verified(book):
    (book.root / "a/b c").mkdir(parents=True)
    book.git("mv", "priors", "receipts", "a/b c")
    book.commit()
    found = ledger.verify(book.root.as_uri())
    assert (found.result, found.notices, set(found.order.values())) == ("verified", [], {"separate"})
    assert Project(book.root.parent).cli("-C", "repo", "verify", "a").status == 0
    shutil.copytree(book.root / "a/b c", book.root / "copy")
    assert book.project.json("verify")["error"]["code"] == "ledger.ambiguous"
    assert not book.project.codes("--folder", "a/b c")


def test_two_first_records_are_cured_by_giving_each_its_folder(book):
    cheats.second_genesis(book)
    folder = layout.beside(book.last("genesis"), "")
    (book.root / "theirs/receipts/keys").mkdir(parents=True)
    book.git("mv", folder, f"theirs/{folder}")
    book.commit()
    assert (book.verify().result, book.codes()) == ("verified", {"history.other_ledger"})


def test_git_order_is_reported_and_changes_no_result(book):
    book.git("switch", "-qc", "side")
    squashed = book.run().record.run
    book.git("switch", "-q", "main")
    book.git("merge", "-q", "--squash", "side")
    book.commit()
    found = book.verify()
    assert (found.result, found.order.pop(squashed)) == ("verified", "same_commit")
    assert list(found.order.values()) == ["separate"] * 4
    assert book.project.codes("--require", "separate-commit") == {"require.separate_commit"}


def test_a_url_on_loopback_is_cloned_in_full_and_removed(book, tmp_path, monkeypatch):
    cheats.delete_newest(book)
    book.project.clone("served.git", "--bare").git("update-server-info")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(tmp_path) as url:
        assert book.project.codes(f"{url}/served.git") == {"history.record_missing"}
        assert book.project.json("verify", f"{url}/absent.git")["error"]["code"] == "clone.failed"
    assert not os.listdir(tmp_path / "temporary")


def test_no_ledger_is_never_a_pass(repo):
    for source in (".", repo.path.as_uri()):
        reply = repo.cli("verify", source, "--json")
        assert (reply.status, reply.json["error"]["code"]) == (2, "ledger.not_found")
    repo.ok("init", "--here")
    assert (repo.cli("verify").status, repo.codes()) == (3, {"ledger.no_runs"})


def test_pins_and_signers(book):
    first = book.id(book.all("receipt")[0])
    found = book.project.verify("--pin", f"SHA256:{first.upper()}", "--signer", public("operator"))
    assert (found["result"], found["pins"]) == ("verified", {"given": [first], "covered": 4, "uncovered": 6})
    assert book.project.codes("--pin", first, "--pin", NOWHERE) == {"pin.missing"}
    reply = book.project.cli("verify", "--signer", public("outsider"))
    assert reply.status == 1 and "not in your --signer list" in reply.out


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (("--pin", "abc123"), "pin.malformed"),
        (("--pin", ""), "pin.malformed"),
        (("--require", "timestamps"), "require.unknown"),
        (("--signer", "absent"), "file.unreadable"),
        (("--signer", os.devnull), "key.none_usable"),
        (("absent",), "folder.missing"),
    ],
)
def test_a_demand_that_cannot_be_understood_is_a_wrong_call(tmp_path, flags, code):
    reply = Project(tmp_path).cli("verify", "--json", *flags)
    assert (reply.status, reply.json["error"]["code"]) == (2, code)


def test_the_output_stays_short_with_hundreds_of_versions_heads_and_problems():
    book = Book("empty")
    prior = book.freeze("review")
    for _ in range(9):
        book.run(prior, BAD)
    for _ in range(200):
        prior = book.freeze("review", predecessors=[prior.sha256], parents=[prior.sha256], commit=False)
    for _ in range(200):
        book.start(prior, parents=[prior.sha256], commit=False)
    book.run(prior, start={"parents": [prior.sha256]})
    lines = list(verdict.lines(book.verify()))
    assert len(lines) < 40 and max(map(len, lines)) < 130
    assert "  review, 201 versions: 1 admitted, 9 rejected, 200 open" in lines
    assert f"    {prior.sha256[:12]}: 1 admitted, 200 open" in lines
    assert "    198 other versions: 9 rejected" in lines
    assert "  run.open: 197 more; --json lists them all" in lines
    assert lines[-1] == "Result: incomplete"


@pytest.mark.parametrize(
    ("state", "heading"),
    [("failed", "Checks that fail"), ("unchecked", "Checks that could not be made"), ("notice", "Notices")],
)
def test_the_manual_files_each_code_under_its_state(state, heading):
    package = Path(ledger.__file__).parent
    sources = "".join(path.read_text() for path in (package / "core/verify").glob("*.py"))
    codes = set(re.findall(rf'\b{state}\([^,()]+, "([a-z]+\.[a-z_]+)"', sources))
    section = (package.parent / "docs/reference/codes.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    assert len(codes) > 5 and [code for code in sorted(codes) if f"`{code}`" not in section] == []
