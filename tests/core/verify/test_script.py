"""docs/verify.sh and OpenSSH, beside `verify`."""

import os
import shutil
import subprocess

import pytest

from ledger.core.format import layout
from tests.core.verify import cheats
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
