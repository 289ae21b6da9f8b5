"""The local sandboxes, with real processes and real bubblewrap."""

import os
import socket
import sys
import tempfile
import time
from pathlib import Path

import pytest

from ledger.core.errors import UsageError
from ledger.core.protocols.trials.tasks import File, Task
from ledger.options import SandboxOptions
from ledger.sandboxes import base, setup
from tests.core.protocols.trials.trial_cases import needs_bubblewrap

both = pytest.mark.parametrize("name", ["none", pytest.param("bubblewrap", marks=needs_bubblewrap)])
PYTHON = Path(os.path.realpath(sys.executable))


def run(name, *commands, timeout=20, files=None, **options):
    sandbox = base.create(name, base.SandboxSettings(**options))
    assert sandbox.check().sandbox == name
    argvs = [["sh", "-c", command] if type(command) is str else command for command in commands]
    return list(sandbox.run(files or {}, [Task("t", argv, timeout, {}) for argv in argvs]))


@both
def test_endings(name):
    files = {"d/go": File(b"#!/bin/sh\necho out; echo err >&2; exit 1\n", True), "text": File(b"")}
    ends = run(
        name, ["d/go"], ["no-such-program"], ["./text"], "kill -9 $$", "echo 'bwrap: execvp x'; exit 1", files=files
    )
    assert [(end.ended, end.code) for end in ends] == [
        ("exit", 1),
        ("not_started", None),
        ("not_started", None),
        ("signal", 137),
        ("exit", 1),
    ]
    assert ends[0].output == b"out\nerr\n"


@both
def test_each_command_has_a_fresh_copy_which_is_removed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ends = run(name, "echo x > a; mkdir -p d/e; chmod 0 d/e d", "cat a; ls", files={"a": File(b"frozen ")})
    assert ends[1].output == b"frozen a\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@both
def test_time_and_output_are_bounded(name):
    began = time.monotonic()
    slow, quiet = run(name, "echo began; sleep 30", "exec >&- 2>&-; sleep 30", timeout=0.3)
    endless, long, parent = run(name, ["yes"], "head -c 2000000 /dev/zero", "sleep 30 & echo left")
    assert (slow.ended, slow.output, quiet.ended) == ("timeout", b"began\n", "timeout")
    assert (endless.ended, len(endless.output), endless.cut) == ("output_limit", base.KEPT_OUTPUT, True)
    assert (long.code, long.cut) == (0, True)
    assert (parent.code, parent.output) == (0, b"left\n")
    assert time.monotonic() - began < 20


@needs_bubblewrap
def test_bubblewrap_confines(tmp_path, monkeypatch):
    """Each attempt succeeds without the sandbox, so that its failure inside means something."""
    monkeypatch.setenv("TRIAL_CANARY", "canary")
    (tmp_path / "outside").write_text("canary")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        attempts = [["cat", str(tmp_path / "outside")], [str(PYTHON), "-Sc", connect]]
        tools = setup.admit([Path(sys.base_prefix)], [])
        assert [end.code for end in run("none", *attempts)] == [0, 0]
        read, reach, seen, status, write = run(
            "bubblewrap", *attempts, "env; cat /proc/*/environ", "cat /proc/self/status", "touch /x", toolchain=tools
        )
    assert b"No such file" in read.output and b"ConnectionRefusedError" in reach.output
    assert b"PATH=" in seen.output and b"canary" not in seen.output
    assert b"CapEff:\t0000000000000000" in status.output and b"NoNewPrivs:\t1" in status.output
    assert b"Read-only" in write.output


@needs_bubblewrap
def test_memory_is_limited():
    small, large = run(
        "bubblewrap", *(f"dd if=/dev/zero of=/dev/null count=1 bs={n}M" for n in (8, 200)), memory_mib=64
    )
    assert small.code == 0 and large.code == 1 and b"memory" in large.output


@needs_bubblewrap
def test_a_private_folder_below_a_system_folder_is_covered():
    folder = next(path for path in sorted(Path("/usr/share").iterdir()) if path.is_dir() and any(path.iterdir()))
    assert run("bubblewrap", ["ls", "-A", str(folder)])[0].output
    assert not run("bubblewrap", ["ls", "-A", str(folder)], private=[folder])[0].output


@needs_bubblewrap
def test_a_toolchain_is_on_the_path_and_read_only(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tool").write_text('#!/bin/sh\necho ran; touch "$0"\n')
    (tmp_path / "bin/tool").chmod(0o755)
    assert run("bubblewrap", ["tool"])[0].ended == "not_started"
    output = run("bubblewrap", ["tool"], toolchain=[tmp_path])[0].output
    assert output.startswith(b"ran\n") and b"Read-only" in output


@needs_bubblewrap
def test_a_broken_sandbox_is_not_a_failed_test(tmp_path):
    with pytest.raises(base.SandboxError, match="could not be set up"):
        run("bubblewrap", "true", toolchain=[tmp_path / "vanished"])


def test_there_is_no_fallback(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(base.SandboxError, match="--sandbox none") as caught:
        base.create("bubblewrap", base.SandboxSettings()).check()
    assert caught.value.code == "sandbox.unavailable"
    with pytest.raises(UsageError, match='"bubblewrap"'):
        SandboxOptions(sandbox="bubblewarp")


def test_a_toolchain_cannot_hold_the_home_folder_or_a_key(tmp_path, monkeypatch):
    for folder in ("home/.ssh", "home/tools", "keys", "repo"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "repo/link").symlink_to(tmp_path / "home")
    hidden = setup.private(tmp_path / "keys/key")
    for folder in (
        "/",
        tmp_path,
        "home",
        "home/.ssh",
        "keys",
        *setup.declared(["link", "$HOME"], tmp_path / "repo"),
    ):
        with pytest.raises(UsageError, match="would show"):
            setup.admit([tmp_path / folder], hidden)
    with pytest.raises(UsageError, match="lies in /dev"):
        setup.admit([Path("/dev")], hidden)
    assert setup.admit([tmp_path / "home/tools"], hidden) == [(tmp_path / "home/tools").resolve()]


def test_a_key_that_is_named_by_its_public_half_is_hidden_too(tmp_path):
    assert (tmp_path / "keys/id").resolve() in setup._private(tmp_path / "repo", tmp_path / "keys/id.pub")


@needs_bubblewrap
def test_a_virtual_environment_brings_its_python():
    tools = setup.admit([Path(sys.prefix)], setup.private())
    (end,) = run("bubblewrap", [Path(sys.executable).name, "-c", "import sys; print(sys.prefix)"], toolchain=tools)
    assert end.output.decode().strip() == os.path.realpath(sys.prefix)
