import itertools
import os
import sys

import pytest

from ledger.runs import attempt
from tests import project as support


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's keys, git configuration or credentials."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        private = name.startswith(
            ("GIT_", "XDG_", "SSH_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "DAYTONA_", "TRUEFORGE_", "GITHUB_")
        )
        if private or name.startswith(("LEDGER_KEY", "LEDGER_SEALED")) or name == "PYTHONDONTWRITEBYTECODE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("LEDGER_DEBUG", "1")
    monkeypatch.setenv("GIT_TEST_FSYNC", "0")  # no test cuts the power, and waiting for the disk is slow
    (home / ".gitconfig").write_text("[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
    return home


@pytest.fixture
def repo(tmp_path):
    """A git repository with a corpus and a draft, and no ledger yet."""
    return support.Project.create(tmp_path / "repo")


@pytest.fixture
def project(repo):
    """The same, with a ledger and the frozen prior `review`."""
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    return repo


@pytest.fixture
def one_second(monkeypatch):
    """Runs start within one second, as on a quick machine, and each draws a lower id than the one before."""
    second, ticks, urandom = attempt.now()[:19], itertools.count(), os.urandom
    monkeypatch.setattr(attempt, "now", lambda: f"{second}.{next(ticks):03}Z")
    monkeypatch.setattr(os, "urandom", lambda size: bytes([255 - next(ticks)] * 5) if size == 5 else urandom(size))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every optional program, so there a skip for want of one is a failure."""
    report = yield
    if report.skipped and os.environ.get("LEDGER_TEST_STRICT") and "Skipped: needs " in str(report.longrepr):
        report.outcome = "failed"
    return report


sys.dont_write_bytecode = False  # each started `ledger` would compile the package again
