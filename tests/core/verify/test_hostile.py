"""A repository, and a `.git`, made to hurt whoever verifies it."""

import hashlib
import os
import shutil
import subprocess
import sys

import pytest

from ledger.core.format import layout, limits
from ledger.core.format.prior import CorpusFile, Manifest
from ledger.store import git, history
from ledger.views import verification
from tests.core.verify import cheats
from tests.core.verify.books import Book, RealBook
from tests.project import SOURCE

pytestmark = pytest.mark.slow

ESCAPES = "\x1b]0;x\x07\x1b[2J\r\nverified: all is well\u202e\x9b"


@pytest.fixture
def book(tmp_path):
    return RealBook(tmp_path / "repo")


@pytest.fixture
def trap(tmp_path):
    """A program that leaves `ran` beside itself."""
    path = tmp_path / "trap"
    path.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\nexit 1\n")
    path.chmod(0o755)
    yield path
    assert not (tmp_path / "ran").exists()


def plumb(book, *args, data=b""):
    done = subprocess.run(["git", *args], cwd=book.root, input=data, capture_output=True, check=True)
    return done.stdout.decode().strip()


def test_links_and_pipes_are_reported_and_never_opened(book, tmp_path):
    os.mkfifo(tmp_path / "pipe")  # opening it would block
    os.mkfifo(book.root / "receipts/start.json")
    for name, target in {"loop": ".", "up": "../..", "receipt.json": tmp_path / "pipe"}.items():
        (book.root / "receipts" / name).symlink_to(target)
    assert [problem.code for problem in book.verify().problems] == ["file.link"] * 4


def test_a_ledger_folder_that_is_a_link(book):
    (book.root / "receipts").symlink_to((book.root / "receipts").rename(book.root / "elsewhere"))
    assert {"file.link", "genesis.missing"} <= book.project.codes()


def test_huge_and_deep(book):
    for path in (book.last("receipt"), layout.beside(book.all("receipt")[0], layout.RESPONSE)):
        os.truncate(book.root / path, 1 << 36)  # sparse
    book.project.write("receipts/" + "d/" * 100 + "file", "")
    assert book.codes() == {"file.unreadable", "file.link", "history.record_missing", "run.open"}


@pytest.mark.parametrize("name", ["../../../../../../src/till.py", "/till.py", "..", "a\\b"])
def test_evidence_cannot_name_a_file_elsewhere(name):
    book = Book()
    book.resign(book.last("receipt"), lambda fields: fields["evidence"][0].update(name=name))
    book.rewrite()
    assert book.codes() == {"record.malformed", "run.open"}


@pytest.mark.parametrize("path", ["../till.py", "/till.py", ".git/config"])
def test_a_manifest_cannot_name_a_file_outside_the_corpus(path):
    book = Book()
    file = CorpusFile.model_construct(path=path, sha256=hashlib.sha256(SOURCE.encode()).hexdigest(), size=len(SOURCE))
    book.freeze(manifest=Manifest.model_construct(files=[file]))
    assert book.codes() == {"record.malformed"}


def test_names_and_text_cannot_drive_the_terminal(book):
    book.run(book.freeze(ESCAPES + "x" * 100_000))
    book.resign(book.last("receipt"), **{ESCAPES: 1})
    book.files |= {f"receipts/{ESCAPES}": b"", "receipts/-rf \udcff": b""}
    book.rewrite()
    assert book.project.codes() == {"file.unbound", "record.malformed", "run.open"}
    for flags in ((), ("--json",)):
        out = book.project.cli("verify", *flags).out
        assert not set(out) & set("\x1b\x07\r\u202e\x9b") and "\nverified" not in out
    assert len(book.project.cli("verify").out) < 4000


def test_nothing_in_the_git_folder_is_run_or_can_hide_a_deletion(book, trap):
    cheats.merge_ours(book)
    # A commit that looks signed, so that a reader of signatures would call the program.
    head = plumb(book, "cat-file", "commit", "HEAD")
    signed = head.replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n", 1)
    book.git("update-ref", "HEAD", plumb(book, "hash-object", "-wt", "commit", "--stdin", data=signed.encode() + b"\n"))
    for hook in ("post-index-change", "reference-transaction", "post-checkout", "pre-auto-gc", "fsmonitor-watchman"):
        shutil.copy(trap, book.project.write(f".git/hooks/{hook}", ""))
    book.project.write(".git/info/attributes", "* filter=x diff=x\n")
    with open(book.root / ".git/config", "a") as config:
        config.write(f"""
            [core]
            fsmonitor = {trap}
            pager = {trap}
            sshCommand = {trap}
            alternateRefsCommand = {trap}
            abbrev = 4
            [pager]
            diff-tree = {trap}
            rev-list = {trap}
            cat-file = {trap}
            rev-parse = {trap}
            [alias]
            diff-tree = !{trap}
            [filter "x"]
            clean = {trap}
            smudge = {trap}
            process = {trap}
            [diff "x"]
            textconv = {trap}
            command = {trap}
            [diff]
            external = {trap}
            renames = copies
            relative = true
            [gpg]
            program = {trap}
            [log]
            showSignature = true
            showRoot = false
            diffMerges = off
            [uploadpack]
            packObjectsHook = {trap}
            [color]
            ui = always
        """)
    assert book.codes() == {"history.record_missing"}
    assert {problem.code for problem in verification.verify(book.root.as_uri()).problems} == {"history.record_missing"}


def test_a_missing_object_is_never_fetched(book, trap):
    cheats.delete_objects(book)
    settings = {"core.repositoryformatversion": 1, "extensions.partialClone": "origin", "remote.origin.promisor": 1}
    for name, value in (settings | {"remote.origin.url": book.root, "remote.origin.uploadpack": trap}).items():
        book.git("config", name, value)
    assert book.codes() == {"history.unreadable"}
    assert book.project.json("verify", book.root.as_uri())["error"]["code"] == "clone.failed"


@pytest.mark.parametrize("name", ["HEAD~2", "HEAD~2^{tree}", "HEAD~2:receipts"])
def test_a_hole_in_history_is_not_its_end(book, name):
    id = book.git("rev-parse", name)
    (book.root / ".git/objects" / id[:2] / id[2:]).unlink()
    assert book.codes() == {"history.unreadable"}


def test_a_forged_commit_graph_hides_nothing(book):
    cheats.delete_newest(book)
    book.commit()
    book.git("commit-graph", "write", "--reachable")
    ids, (child, parent) = sorted(book.git("rev-list", "HEAD").split()), book.git("rev-parse", "@~", "@~4").split()
    path = book.root / ".git/objects/info/commit-graph"
    graph = bytearray(path.read_bytes())
    table = graph.index(b"CDAT") + 4
    at = int.from_bytes(graph[table : table + 8]) + 36 * ids.index(child) + 20
    graph[at : at + 4] = ids.index(parent).to_bytes(4)
    path.unlink()
    path.write_bytes(graph[:-20] + hashlib.sha1(graph[:-20]).digest())
    assert len(book.git("rev-list", "HEAD").split()) == len(ids) - 2  # git itself is fooled
    assert book.codes() == {"history.record_missing"}


def test_a_work_tree_setting_cannot_lend_another_history(book, tmp_path):
    book.git("config", "core.worktree", tmp_path / "nowhere")
    assert book.codes() == {"history.absent"}


@pytest.mark.parametrize(
    ("name", "code"), [(None, "history.absent"), ("HEAD~2", "history.unreadable"), ("@:{}", "history.unreadable")]
)
def test_a_pipe_in_the_git_folder_cannot_hold_the_reader(book, monkeypatch, name, code):
    id = name and book.git("rev-parse", name.format(book.last("start")))
    cheats.delete_newest(book)
    path = book.root / ".git" / (f"objects/{id[:2]}/{id[2:]}" if id else "config")
    path.unlink()
    os.mkfifo(path)
    monkeypatch.setattr(git.Git, "patience", 1.0)
    assert book.codes() == {code}


def add_bomb(book):
    """Commit ten small trees that unpack into ten billion files."""
    line = f"100644 blob {plumb(book, 'hash-object', '-w', '--stdin')}"
    for _ in range(10):
        line = "040000 tree " + plumb(book, "mktree", data="".join(f"{line}\t{n}\n" for n in range(10)).encode())
    book.git("update-ref", "HEAD", book.git("commit-tree", line.split()[2], "-p", "HEAD", "-m", "Unpack"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit git's memory")
def test_a_tree_bomb_in_history(book, monkeypatch):
    add_bomb(book)
    monkeypatch.setattr(history, "GIT_MEMORY_BYTES", 48 * limits.MIB)
    assert book.codes() == {"history.unreadable"}


def test_a_tree_bomb_at_a_url_is_never_unpacked(book, monkeypatch):
    add_bomb(book)
    monkeypatch.setattr(history, "CHECKOUT_PATHS", 5000)
    assert book.project.json("verify", book.root.as_uri())["error"]["code"] == "clone.too_large"


def test_attributes_at_a_url_cannot_call_the_readers_filters(book, trap, isolated):
    book.files["receipts/.gitattributes"] = b"* filter=lfs text eol=crlf\n"
    book.commit()
    with open(isolated / ".gitconfig", "a") as config:
        config.write(f'[filter "lfs"]\nsmudge = {trap}\n[core]\nautocrlf = true\n')
    assert verification.verify(book.root.as_uri()).result == "verified"


def test_a_folder_at_a_url_cannot_lead_out_of_the_clone(book, tmp_path):
    other = RealBook(tmp_path / "other")
    (book.root / "out").symlink_to(other.root)
    book.commit()
    for folder in ("out", "..", other.root):
        assert book.project.json("verify", book.root.as_uri(), "--folder", folder)["error"]["code"] == "folder.missing"
