"""Tools that are found with no flag, and the build cache."""

import os
import sys

import pytest

from ledger.core.format.prior import Settings
from ledger.core.protocols.trials.tasks import Task
from ledger.options import Setup
from ledger.sandboxes import base, bubblewrap, local, setup
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import Project
from tests.trials.projects import bare_environment


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "checkout").mkdir()
    return Project(tmp_path / "checkout")


def fitted(checkout, *files):
    return setup.settings_for(Setup(), checkout.path, Settings(), own=True, checkout=checkout.path, files=files)


def outputs(options, *scripts, name="bubblewrap"):
    sandbox = base.create(name, options)
    sandbox.check()
    return [end.output.decode() for end in sandbox.run({}, [Task("t", ["sh", "-c", it], 60, {}) for it in scripts])]


def stand_in(folder, monkeypatch, name, script):
    """Put a script on PATH in place of a compiler. `tests/trials/test_runners.py` finds the real ones."""
    Project(folder).write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin{os.pathsep}{os.environ['PATH']}")


@needs_bubblewrap
@pytest.mark.slow
def test_the_checkouts_tools_are_read_only_and_show_no_credential(checkout):
    bare_environment(checkout, sys.executable)
    checkout.write("node_modules/.bin/lint", "#!/bin/sh\necho linted\n").chmod(0o755)
    for name in (".venv/pip.conf", "node_modules/.npmrc", ".env"):
        checkout.write(name, "made-up-token")
    tools, written, shown = outputs(
        fitted(checkout, "a.py", "a.js"),
        "lint; python -c 'import sys; print(sys.prefix)'",
        f"touch {checkout.path}/.venv/new {checkout.path}/node_modules/new",
        f"cd {checkout.path}; cat .venv/pip.conf node_modules/.npmrc .env",
    )
    assert tools == f"linted\n{checkout.path}/.venv\n"
    assert written.count("Read-only") == 2 and "made-up-token" not in shown


def test_only_the_tools_of_the_projects_languages_are_shown(checkout):
    bare_environment(checkout, sys.executable)
    assert fitted(checkout, "a.sh").toolchain == []


def test_rust_brings_its_packages_and_not_its_home(checkout, tmp_path, isolated, monkeypatch):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    (isolated / ".cargo/registry").mkdir(parents=True)
    stand_in(tmp_path / "rust", monkeypatch, "rustc", f'[ "$PWD" = / ] && echo {tmp_path}/rust')
    assert fitted(checkout, "Cargo.toml").toolchain == [tmp_path / "rust", isolated / ".cargo/registry"]


def test_a_found_folder_that_would_show_the_home_is_left_out(checkout, tmp_path, isolated, monkeypatch):
    stand_in(tmp_path, monkeypatch, "go", f"echo {isolated}; echo {isolated}/absent")
    assert fitted(checkout, "go.mod").toolchain == []


@pytest.mark.parametrize("name", ["none", pytest.param("bubblewrap", marks=needs_bubblewrap)])
@pytest.mark.slow
def test_the_cache_is_warmed_once_and_no_copy_can_spoil_it(name):
    cache = base.BuildCache([Task(local.WARM, ["sh", "-c", "echo warm >> $BUILT/log"], 60, {})])
    options = base.SandboxSettings(env={"BUILT": local.CACHE}, cache=cache)
    spoil = "cat $BUILT/log; echo spoilt > $BUILT/log"
    assert outputs(options, spoil, spoil, name=name) + outputs(options, spoil, name=name) == ["warm\n"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
@pytest.mark.parametrize(("restricted", "cure"), [(None, "apt install"), ("1", "apparmor_parser"), ("0", "Docker")])
def test_a_bubblewrap_that_cannot_run_gives_the_cure(tmp_path, monkeypatch, restricted, cure):
    """A script stands in for a bwrap that is denied, and a file for the kernel's setting."""
    monkeypatch.setenv("PATH", str(tmp_path))
    if restricted:
        stand_in(tmp_path, monkeypatch, "bwrap", "echo 'bwrap: setting up uid map: Permission denied'; exit 1")
        monkeypatch.setattr(bubblewrap, "_RESTRICTION", str(Project(tmp_path).write("setting", restricted)))
    with pytest.raises(base.SandboxError, match=cure):
        base.create("bubblewrap", base.SandboxSettings()).check()
