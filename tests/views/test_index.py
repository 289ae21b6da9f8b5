"""The index makes views quick, and changes nothing that they say."""

import os
import shutil
import sqlite3
import time
from functools import partial
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ledger import Ledger, LedgerError
from ledger.core.format import layout
from ledger.core.verify import entries, tree
from ledger.store import audit, files, history, parallel
from ledger.store.index.commits import commits
from ledger.store.index.tables import Index
from tests.core.verify.books import CORPUS_FILE, RealBook
from tests.project import BAD, GOOD

pytestmark = pytest.mark.slow


@pytest.fixture
def book(tmp_path):
    """A ledger of four runs, whose index is warm."""
    book = RealBook(tmp_path / "repo")
    time.sleep(0.05)  # a file that has only just changed is read again, whatever its metadata say
    assert views(book.root)[0]["result"] == "verified"
    assert Index.of(book.root).path.exists()
    return book


def views(root):
    ledger = Ledger(root)
    log = ledger.log()
    found = [log.to_json()]
    for run in ("latest", *(row.run for row in log.runs[-2:])):
        try:
            found.append(ledger.show(run).to_json())
        except LedgerError as error:
            found.append(error.code)
    return found


def unindexed(root):
    with mock.patch.dict(os.environ, LEDGER_NO_INDEX="1"):
        return views(root)


def test_a_second_view_checks_only_what_is_new(book):
    book.run()
    book.save()
    with (
        mock.patch.object(entries, "_authenticate", wraps=entries._authenticate) as checked,
        mock.patch.object(history, "Commit", wraps=tree.Commit) as read,
    ):
        Ledger(book.root).log()
    names = sorted(call.args[0][0].rpartition("/")[2] for call in checked.call_args_list)
    assert [name for name in names if name != "genesis.json"] == ["prior.json", "receipt.json", "start.json"]
    assert sum(bool(call.args[0]) for call in read.call_args_list) == 3


def test_a_changed_byte_shows_although_size_and_time_are_the_same(book):
    path = book.root / layout.beside(book.last("receipt"), layout.RESPONSE)
    before = path.stat()
    path.write_bytes(b"#" + path.read_bytes()[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    log, shown, *_ = views(book.root)
    assert (log["result"], log["runs"][0]["outcome"], shown["run"]["outcome"]) == ("failed", "invalid", "invalid")


def test_a_warm_view_reads_only_the_runs_that_it_shows(book):
    Ledger(book.root).show()
    with mock.patch.object(files, "read_regular", wraps=files.read_regular) as read:
        shown = Ledger(book.root).show().run.run
    runs = {found[0] for call in read.call_args_list if (found := layout.RUN_ID.search(str(call.args[0])))}
    assert runs == {shown}


@pytest.mark.parametrize("where", ["start", "receipt", "prior"])
def test_a_file_that_is_added_to_a_settled_folder_shows(book, where):
    (book.root / layout.beside(book.last(where), "stray.txt")).write_text("x")
    assert {problem["code"] for problem in views(book.root)[0]["problems"]} == {"file.unbound"}


def test_a_changed_byte_of_a_run_that_is_not_shown_fails_the_view(book):
    path = book.root / layout.beside(book.all("receipt")[0], layout.RESPONSE)
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"#")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Ledger(book.root).log(limit=1).result == "failed"


def test_a_deleted_run_shows(book):
    book.git("rm", "-rq", layout.beside(book.last("start"), ""))
    book.git("commit", "-qm", "Tidy")
    for view in views(book.root):
        assert {problem["code"] for problem in view["problems"]} == {"history.record_missing"}


def test_a_rewritten_history_shows(book):
    assert views(book.root)[1]["run"]["order"] == "separate"
    book.rewrite()
    assert views(book.root)[1]["run"]["order"] == "same_commit"


@pytest.mark.parametrize("name", ["HEAD~3", "HEAD~3^{tree}"])
@pytest.mark.parametrize("how", ["removed", "emptied"])
def test_an_object_that_git_has_lost_shows(book, name, how):
    id = book.git("rev-parse", name)
    path = book.root / ".git/objects" / id[:2] / id[2:]
    path.unlink()
    if how == "emptied":
        path.touch()
    for view in views(book.root):
        assert {problem["code"] for problem in view["problems"]} == {"history.unreadable"}


def test_verify_never_opens_the_index(book):
    with mock.patch.object(sqlite3, "connect", side_effect=AssertionError):
        assert Ledger(book.root).verify()
        with pytest.raises(AssertionError):
            Ledger(book.root).log()


def _edited(path):
    with sqlite3.connect(path) as database:
        database.execute("UPDATE snapshot SET value = CAST(replace(CAST(value AS TEXT), 'verified', 'failed') AS BLOB)")


def _other_tables(path):
    with sqlite3.connect(path) as database:
        database.executescript("DROP TABLE files; CREATE TABLE files (other)")


def _a_folder(path):
    path.unlink()
    path.mkdir()


def _no_folder(path):
    shutil.rmtree(path.parent)
    path.parent.write_text("in the way")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        _edited,
        _other_tables,
        _a_folder,
        _no_folder,
    ],
)
def test_a_damaged_or_unwritable_index_changes_nothing(book, damage):
    expected = Ledger(book.root).log()
    damage(Index.of(book.root).path)
    assert Ledger(book.root).log() == expected == Ledger(book.root).log()


def test_an_index_that_has_lost_its_older_commits_changes_nothing(book):
    book.run()
    expected = Ledger(book.root).log()
    with sqlite3.connect(Index.of(book.root).path) as database:
        database.execute("DELETE FROM commits WHERE rowid = (SELECT min(rowid) FROM commits)")
        database.execute("DELETE FROM snapshot")
    assert Ledger(book.root).log() == expected


def test_the_index_is_never_in_the_repository(book, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(book.root / ".cache"))
    assert Ledger(book.root).log().result == "verified"
    assert not (book.root / ".cache").exists()


def test_a_verdict_does_not_outlive_a_corpus_file(book):
    book.withdraw(CORPUS_FILE)
    book.save()
    assert views(book.root) == unindexed(book.root)
    assert views(book.root)[0]["runs"][-1]["receipts"][0]["basis"] == "unchecked"


def test_several_processes_reach_the_same_verdicts(book, monkeypatch):
    book.files[book.all("receipt")[1]] += b" "
    book.save()
    expected = Ledger(book.root).verify()
    monkeypatch.setattr(parallel, "PARALLEL_FROM", 2)
    monkeypatch.setattr(audit, "_SHARE", 1)
    monkeypatch.setattr("threading.active_count", lambda: 1)
    assert Ledger(book.root).verify() == expected
    assert Ledger(book.root).log().problems == expected.problems != []


def test_remembered_commits_come_in_the_order_of_git(book):
    for name, base in (("a", "HEAD~3"), ("b", "HEAD~2"), ("c", "HEAD~5")):
        book.git("switch", "-qc", name, base)
        book.git("commit", "-qm", name, "--allow-empty")
        book.git("switch", "-q", "main")
        book.git("merge", "-q", "--no-edit", "--no-ff", name)
        index = Index.of(book.root)
        kept = history.load(book.root, partial(commits, index))
        assert [it[:2] for it in kept.commits()] == [it[:2] for it in history.load(book.root).commits()]


def _pick(book, number):
    return sorted(book.files)[number % len(book.files)]


def _flip(book, number):
    book.files[_pick(book, number)] += b" "


def _withdraw(book, number):
    evidence = [path for path in sorted(book.files) if path.endswith(".txt") or path.startswith(layout.CORPUS)]
    book.withdraw(evidence[number % len(evidence)])


STEPS = {
    "run": lambda book, number: book.run(text=(GOOD, BAD)[number % 2]),
    "open": lambda book, number: book.start(book.freeze(f"open{len(book.made)}", sealed=bool(number % 2))),
    "keys": lambda book, number: book.change_keys(runners=["second"]),
    "review": lambda book, number: book.review(by="outsider"),
    "withdraw": _withdraw,
    "flip": _flip,
    "delete": lambda book, number: book.files.pop(_pick(book, number)),
    "add": lambda book, number: book.files.update({layout.beside(_pick(book, number), "stray.txt"): b"x"}),
    "restore": lambda book, number: book.git("checkout", "-qf", "HEAD"),
    "back": lambda book, number: book.git("reset", "-q", "--hard", f"HEAD~{1 + number % 2}"),
    "rewrite": lambda book, number: book.rewrite(),
}


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(sorted(STEPS)), st.integers(0, 999)), min_size=3, max_size=5))
def test_views_are_the_same_with_and_without_the_index(tmp_path_factory, steps):
    book = RealBook(tmp_path_factory.mktemp("ledger") / "repo")
    views(book.root)
    for name, number in steps:
        try:
            STEPS[name](book, number)
        except (LookupError, ValueError, AssertionError):  # an earlier step took away what this one needs
            continue
        book.save()
        assert views(book.root) == views(book.root) == unindexed(book.root)
