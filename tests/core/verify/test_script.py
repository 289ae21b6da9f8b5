"""docs/verify.sh and OpenSSH, beside `verify`."""

import os
import shutil
import subprocess

import pytest

from ledger.core.format import layout
from tests.core.verify import cheats, evidence_cheats
from tests.core.verify.books import RealBook
from tests.project import ROOT

TOOLS = ("ssh-keygen", "sha256sum", "jq", "find")

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason="needs ssh-keygen, sha256sum and jq")


@pytest.fixture
def book(tmp_path):
    """The least that holds a run, because the script starts three programs for each record."""
    book = RealBook(tmp_path / "repo", "empty")
    book.run(text=cheats.BAD)
    return book


def script(book):
    """Run it with nothing on the PATH but the four tools."""
    book.save()
    tools = book.root.parent / "tools"
    tools.mkdir(exist_ok=True)
    for name in set(TOOLS) - set(os.listdir(tools)):
        (tools / name).symlink_to(shutil.which(name))
    command = [shutil.which("sh"), ROOT / "docs/verify.sh"]
    return subprocess.run(command, cwd=book.root, env={"PATH": str(tools)}, capture_output=True, text=True)


def test_both_pass_a_ledger_with_reveals_reviews_key_changes_and_litter(book):
    book.change_keys(runners=["ci"])
    book.run(by="ci", prior=book.freeze(settings={"presentation": "workspace"}))
    book.reveal(*cheats.sealed_run(book))
    book.review(by="outsider")
    book.files |= {"receipts/.DS_Store": b"", "priors/my draft.toml": b""}
    done = script(book)
    assert (done.returncode, done.stderr, book.verify().result) == (0, "", "verified"), done.stdout
    assert "History and outcomes were not checked" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["written", "scanned"])
def test_both_pass_challenges_trials_scans_and_standing_rules(tmp_path, recipe):
    book = RealBook(tmp_path / "repo", recipe)
    evidence_cheats.dismiss_rule(book)
    assert (script(book).returncode, book.verify().result) == (0, "verified")


@pytest.mark.slow
def test_a_challenge_names_a_receipt_that_is_there(tmp_path):
    book = RealBook(tmp_path / "repo", "empty")
    evidence_cheats.forge(book, "disputed", lambda fields: fields["challenge"].update(subject="0" * 64), "start")
    assert "a link dangles" in script(book).stdout


def test_a_successor_is_never_intact(book):
    evidence_cheats.take_over(book)
    done = script(book)
    assert (done.returncode, "a successor" in done.stdout, book.codes()) == (3, True, {"signer.not_root"})


@pytest.mark.slow
def test_a_ledger_on_its_own_branch(repo):
    def status(project, *words):
        return subprocess.run(["sh", ROOT / "docs/verify.sh", *words], cwd=project.path, capture_output=True).returncode

    assert status(repo) == 1
    repo.ok("init")
    repo.ok("freeze", "review.toml")
    answer = repo.path / layout.beside(repo.run()["path"], layout.RESPONSE)
    clone = repo.clone()
    assert (status(repo), status(clone), status(clone, "src"), status(clone, ".", "other")) == (0, 0, 0, 1)
    for name in layout.FOLDERS:  # links that are not the ledger's own
        (clone.path / name).symlink_to((repo.path / name).resolve())
    assert status(clone) == 1
    answer.write_text("altered")
    assert (status(repo), status(repo, ".", "ledger")) == (1, 0)


def delete_prior(book):
    book.delete(book.last("prior"))


def odd_name(book):
    book.files['receipts/a"\n\x1b[2J $(touch ran)'] = b""


def hide_signers(book):
    book.resign(book.last("receipt"), parents=7)


@pytest.mark.parametrize(
    ("cheat", "says"),
    [
        (cheats.edit_receipt, "no valid signature covers"),
        (cheats.edit_answer, "altered or missing"),
        (cheats.plant_file, "no valid signature covers"),
        (cheats.link_evidence, "a link"),
        (cheats.other_key, "unlisted key"),
        (cheats.promote, "not signed by a root key"),
        (cheats.second_genesis, "not exactly one first record"),
        (cheats.foreign_record, "another ledger"),
        (delete_prior, "a link dangles"),
        (odd_name, "odd name"),
        (hide_signers, "malformed"),
        (cheats.withdraw_answer, "withdrawn"),
        (cheats.no_runs, "no receipt"),
        pytest.param(cheats.reveal_other_opening, "altered or missing", marks=pytest.mark.slow),
        pytest.param(cheats.never_reveal, "sealed", marks=pytest.mark.slow),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_both_give_the_same_status(book, cheat, says):
    cheat(book)
    done = script(book)
    assert says in done.stdout
    assert done.returncode == book.verify().exit_code() != 0
    assert "intact" not in done.stdout and "\x1b" not in done.stdout and not (book.root / "ran").exists()


def test_the_script_cannot_see_a_forged_outcome_and_verify_can(book):
    cheats.relabel(book)
    assert (script(book).returncode, book.codes()) == (0, {"receipt.mismatch"})


def test_openssh_accepts_every_record_and_no_changed_one(tmp_path):
    book = RealBook(tmp_path / "repo", "trial")
    book.change_keys(runners=["ci"])
    book.review(by="outsider")
    book.reveal(*cheats.sealed_run(book))
    book.withdraw(layout.beside(book.all("prior")[0], "draft.txt"))

    def accepts(path, data):
        (tmp_path / "signers").write_text(f"someone {book.fields(path)['signer']}\n")
        options = ["-f", tmp_path / "signers", "-I", "someone", "-n", "evidence-ledger", "-s", f"{path}.sig"]
        done = subprocess.run(["ssh-keygen", "-Y", "verify", *options], cwd=book.root, input=data, capture_output=True)
        return done.returncode == 0

    assert len(book.made) == 13
    assert all(accepts(path, book.files[path]) for path in book.made)
    assert not accepts(book.made[0], book.files[book.made[0]] + b" ")
