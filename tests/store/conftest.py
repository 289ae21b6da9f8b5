import shutil
import tempfile

import pytest

from ledger.store import journal
from tests.project import Project


@pytest.fixture(autouse=True)
def contained(tmp_path, monkeypatch):
    """What a killed recorder leaves in the temporary folder stays with its test, and a held lock is not waited for."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(journal, "_PATIENCE", 0.2)


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    return tmp_path_factory.mktemp("template")


@pytest.fixture
def project(template, tmp_path, isolated):
    """The shared fixture's ledger, made once and copied. Its first run also loads all that a fork will need."""
    if not (template / "home").exists():
        first = Project.create(tmp_path / "first")
        first.ok("init", "--here")
        first.ok("freeze", "review.toml")
        shutil.copytree(first.path, template / "repo", ignore=shutil.ignore_patterns("*.sample"), dirs_exist_ok=True)
        first.run()
        first.ok("recover")
        first.verify()
        shutil.copytree(isolated, template / "home")
    shutil.copytree(template / "home", isolated, dirs_exist_ok=True)
    shutil.copytree(template / "repo", tmp_path / "repo")
    made = Project(tmp_path / "repo")
    made.git("update-index", "--refresh")
    return made


@pytest.fixture
def remote(project):
    """A bare repository that holds the project's branch, as its `origin`."""
    bare = project.clone("remote.git", "--bare")
    project.git("remote", "add", "origin", bare.path)
    project.git("push", "-q", "-u", "origin", "main")
    return bare
