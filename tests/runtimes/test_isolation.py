"""`run --isolate`, with the real bubblewrap and an ssh-agent that the test starts."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from ledger.signing import keys
from tests.commands.studies import register
from tests.core.trials.trial_cases import needs_bubblewrap
from tests.project import GOOD
from tests.runtimes.jobs import Replies
from tests.runtimes.recording import record, verdict

# Tries each thing, and says on stderr which worked.
AGENT = """\
key=$1 socket=$2 url=$3 python=$4 answer=$5
can() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name" >&2; fi; }
can key grep -q PRIVATE "$key"
can recorder grep -qs LEDGER_KEY_PASSPHRASE=made-up /proc/[0-9]*/environ
can ssh-agent sh -c 'SSH_AUTH_SOCK=$0 ssh-add -l; test $? != 2' "$socket"
can repository touch src/planted
can git touch .git/planted
can home touch "$HOME/planted"
can login cat "$HOME/.login"
can copy touch "$LEDGER_CORPUS_DIR/notes"
can temporary sh -c 'rm "$(mktemp)"'
can network "$python" -Sc 'import socket, sys; socket.create_connection(("127.0.0.1", sys.argv[1]))' "${url##*:}"
echo mine > "$LEDGER_SESSION_FILE"
printf %s "$answer"
"""
KEPT = {"login", "copy", "temporary", "network"}


@pytest.fixture
def ssh_agent(isolated):
    """Its socket is in the home folder, which stays readable, and no variable names it."""
    socket = isolated / "s"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield socket
        process.terminate()


@needs_bubblewrap
@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_what_an_agent_can_reach(flags, project, isolated, ssh_agent):
    (isolated / ".login").write_text("made up")
    key = shutil.move(keys.default_path(), project.path.parent / "moved-key")
    script = project.path.parent / "agent.sh"
    script.write_text(AGENT)
    with Replies((200, {})) as server:
        command = ["sh", script, key, ssh_agent, server.url, sys.executable, GOOD]
        env = {"LEDGER_KEY_PASSPHRASE": "made-up"}
        reply = project.installed("run", "review", "--json", "--key", key, *flags, "--", *command, env=env).json
    receipt, could = reply["receipt"], set((project.path / reply["path"]).with_name("stderr.txt").read_text().split())
    assert could == (KEPT if flags else KEPT | {"key", "recorder", "ssh-agent", "repository", "git", "home"})
    assert (receipt["outcome"], receipt["execution"]["isolated"]) == ("admitted", bool(flags))
    assert [session["id"] for session in receipt["sessions"]] == ["mine"]
    assert project.codes() == set()


@needs_bubblewrap
def test_the_default_key_is_hidden_and_a_missing_program_is_named(project):
    assert verdict(record(project, "--isolate", "--", "cat", keys.default_path())[0]) == "agent.exit agent"
    assert verdict(record(project, "--isolate", "--", "no-such-agent")[0]) == "agent.not_found operator"


@needs_bubblewrap
@pytest.mark.slow
def test_nothing_outlives_the_time_limit(project):
    with Replies((200, {})) as server:
        late = f"import time, urllib.request as r; time.sleep(2); r.urlopen({json.dumps(server.url)})"
        command = ["sh", "-c", 'setsid "$0" -c "$1" & sleep 60', sys.executable, late]
        assert verdict(record(project, "--isolate", "--timeout", 0.5, "--", *command)[0]) == "agent.timeout agent"
        time.sleep(3)
    assert server.requests == []


@pytest.mark.parametrize("bwrap", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2\nexit 1\n"])
def test_without_a_working_bubblewrap_nothing_is_started(bwrap, project, tmp_path):
    """A stand-in plays the bubblewrap that does not work."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "touch"):
        (folder / name).symlink_to(shutil.which(name))
    if bwrap:
        (folder / "bwrap").write_text(bwrap)
        (folder / "bwrap").chmod(0o755)
    receipt, _ = record(project, "--isolate", "--accept-exit", 1, "--", "touch", "ran", env={"PATH": str(folder)})
    assert (receipt["outcome"], verdict(receipt)) == ("refused", "sandbox.unavailable operator")
    assert "isolated" not in receipt["execution"] and not os.path.exists(project.path / "ran")


def test_a_server_cannot_be_isolated(project):
    with Replies((200, {})) as server:
        flags = ["--isolate", "--agent", "openai", "--model", "m", "--base-url", server.url]
        assert project.json("run", "review", *flags)["error"]["code"] == "agent.unsupported_setting"


@needs_bubblewrap
@pytest.mark.slow
def test_a_study_is_isolated_or_spends_no_slot(project, tmp_path):
    register(project, attempts=1, arms=("a",))
    (tmp_path / "git").symlink_to(shutil.which("git"))
    call = ["study", "run", "s", "--isolate", "--", *project.says()]
    assert project.json(*call, env={"PATH": str(tmp_path)})["error"]["code"] == "sandbox.unavailable"
    (filled,) = project.ok(*call)["filled"]
    assert project.ok("show", filled["run"])["run"]["receipts"][0]["execution"]["isolated"] is True
