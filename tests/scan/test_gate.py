"""The gate of `scan` is not passed for want of a check, whatever else is in use."""

import shutil
from unittest import mock

import pytest

from ledger.core.format.prior import Source
from ledger.store.checkout import Checkout
from tests.cases.test_cases import NOTHING, change, scan, triage
from tests.project import GOOD, SOURCE, Project, answer
from tests.trials import test_trial_projects as shop

pytestmark = pytest.mark.slow


@pytest.fixture
def project(repo):
    repo.ok("init", "--here")
    return repo


def test_a_sealed_scan_does_not_lose_sight_of_open_cases(project):
    (id,) = scan(project)["new"]
    done = scan(project, NOTHING, "--sealed", "--fail-on", "open")
    assert (done["exit"], done["failing"], done["new"]) == (4, [id], [])
    triage(project, id)
    assert scan(project, NOTHING, "--sealed", "--fail-on", "open")["exit"] == 0


@pytest.mark.parametrize(
    ("path", "data", "status"),
    [
        ("src/till.py", b"# caf\xe9\neval(input())\n", 2),
        ("src/till.py", b"# \0\neval(input())\n", 2),
        ("src/added.py", b"# caf\xe9\neval(input())\n", 2),
        ("src/logo.png", b"\x89PNG\0", 0),
    ],
)
def test_a_change_to_code_that_cannot_be_presented_does_not_pass(project, path, data, status):
    change(project, data, path)
    reply = project.cli("scan", "review.toml", "--base", "HEAD~1", "--fail-on", "new", "--", *project.says(NOTHING))
    assert reply.status == status
    assert not status or path.removeprefix("src/") in reply.err


def test_a_prior_that_lies_about_its_commit_fails_every_view(project):
    scan(project)
    project.write("src/till.py", SOURCE + "# doctored\n")
    lie = Source(origin=None, commit=project.git("rev-parse", "HEAD"), folder="src", differs=False)
    with mock.patch.object(Checkout, "source", return_value=lie):
        done = scan(project, GOOD, "--fail-on", "new")
    verified = project.verify()
    assert (done["exit"], verified["result"]) == (1, "failed")
    for _ in range(2):  # the second time from the index
        assert project.json("log")["problems"] == verified["problems"]
    assert project.cli("export", "--format", "sarif").status == 1
    assert project.json("bundle", "latest", "--out", "../finding.zip")["error"]["code"] == "bundle.unsound"


def test_a_retest_of_the_main_line_does_not_clear_a_pull_request(repo):
    shop.prepare(repo)
    faulty = shop.SHOP["src/sum.sh"]
    change(repo, faulty.replace(shop.QUOTE, shop.FIXED), "src/sum.sh")
    repo.ok("freeze", "priors/shop.toml")
    change(repo, faulty, "src/sum.sh")
    flags, draft = ("--base", repo.git("rev-parse", "HEAD~1"), "--fail-on", "new"), "priors/shop.toml"
    done = scan(repo, answer(shop.claim()), *flags, "--trial", *shop.NONE, draft=draft)
    assert (done["exit"], done["trials"][0]["receipt"]["trial"]["result"]) == (4, "demonstrated")

    change(repo, "# Adds.\n" + faulty.replace(shop.QUOTE, shop.FIXED), "src/sum.sh")
    repo.ok("freeze", draft)
    repo.ok("retest", *done["failing"], *shop.NONE)
    change(repo, faulty, "src/sum.sh")
    assert scan(repo, answer(shop.claim()), *flags, draft=draft)["exit"] == 4


def test_a_ledger_that_a_change_brings_does_not_take_over_the_gate(repo, tmp_path):
    repo.ok("init", "--branch", "ledger")
    assert scan(repo, GOOD, "--fail-on", "open")["exit"] == 4
    other = Project.create(tmp_path / "other")
    other.ok("init", "--here")
    for folder in ("priors", "receipts"):
        (repo.path / folder).unlink()  # as git does with an ignored link that is in its way
        shutil.copytree(other.path / folder, repo.path / folder)
    repo.commit()
    refused = repo.json("scan", "review.toml", "--fail-on", "open", "--", *repo.says(NOTHING))
    assert refused["error"]["code"] == "ledger.ambiguous"
