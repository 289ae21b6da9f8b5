import re

import pytest

from tests.project import Project
from tests.store.keys.ssh import keygen, needs_openssh


def test_init_commits_a_first_record_and_keeps_the_key_outside(repo, isolated):
    made = repo.ok("init", "--here")
    assert repo.git("status", "--porcelain") == ""
    assert made["commit"] == repo.git("rev-parse", "HEAD")
    assert (repo.path / made["path"]).is_file()
    assert (isolated / ".config/evidence-ledger/id_ed25519").stat().st_mode & 0o777 == 0o600
    assert b"PRIVATE KEY" not in repo.git_objects()


def test_the_example_draft_freezes_as_it_is_and_with_its_comments_taken_up(repo):
    repo.ok("init", "--here")
    assert repo.ok("freeze", "priors/example.toml")["name"] == "example"
    text = (repo.path / "priors/example.toml").read_text()
    repo.write("full.toml", re.sub(r"(?m)^# (?=\w+ = |\[)", "", text))
    repo.ok("freeze", "full.toml")
    assert "unchecked result" in repo.cli("prompt", "full").out


def test_init_works_in_a_repository_with_no_commit_and_in_a_new_folder(tmp_path):
    empty = Project(tmp_path)
    empty.git("init", "-q")
    empty.ok("init", "audit/ledger")
    assert empty.codes("audit/ledger") == empty.codes() == {"ledger.no_runs"}


@needs_openssh
@pytest.mark.parametrize("variable", [False, True])
def test_init_takes_an_existing_key(repo, tmp_path, variable):
    keygen(tmp_path / "key")
    key = str(tmp_path / "key")
    repo.ok("init", "--here", env={"LEDGER_KEY": key}) if variable else repo.ok("init", "--key", key)
    assert (tmp_path / "key.pub").read_text().startswith(repo.verify()["signers"][0]["key"])


def refused(project, *args, **options):
    return project.refused("init", *args, **options)["code"]


def test_init_refuses_where_a_ledger_is_or_was(project):
    assert refused(project) == refused(Project(project.path / "src")) == "ledger.exists"
    project.git("rm", "-rq", "priors", "receipts")
    project.commit()
    assert refused(project, "--here") == "ledger.exists"


def test_init_refuses_a_folder_that_holds_other_receipts(repo):
    repo.write("receipts/taxi.pdf", "fare")
    assert refused(repo, "--here") == "ledger.occupied"


def test_init_outside_a_repository_makes_nothing(tmp_path):
    assert refused(Project(tmp_path), "new") == "git.no_repository"
    assert not (tmp_path / "new").exists()


def test_a_key_is_never_made_in_the_repository(repo):
    assert refused(repo, env={"XDG_CONFIG_HOME": str(repo.path / "config")}) == "key.in_repository"
    assert refused(repo, "--key", "absent") == "key.missing"
    assert repo.git("status", "--porcelain") == ""
