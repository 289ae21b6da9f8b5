"""`run --isolate`, with the real bubblewrap and an ssh-agent that the test starts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from ledger.store.keys import signing_key
from tests.agents.jobs import Replies
from tests.agents.recording import freeze, record, verdict
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import GOOD
from tests.studies.studies import register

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
def test_what_an_agent_can_reach(flags, project, isolated, ssh_agent, request):
    tools = tempfile.TemporaryDirectory()  # as in a clone below the temporary folder
    request.addfinalizer(tools.cleanup)
    os.symlink(sys.executable, python := f"{tools.name}/python")
    (isolated / ".login").write_text("made up")
    key = shutil.move(signing_key.default_path(), project.path.parent / "moved-key")
    script = project.path.parent / "agent.sh"
    script.write_text(AGENT)
    with Replies((200, {})) as server:
        command = ["sh", script, key, ssh_agent, server.url, python, GOOD]
        env = {"LEDGER_KEY_PASSPHRASE": "made-up"}
        reply = project.installed("run", "review", "--json", "--key", key, *flags, "--", *command, env=env).json
    receipt, could = reply["receipt"], set((project.path / reply["path"]).with_name("stderr.txt").read_text().split())
    # The key is hidden from every program, with or without the flag.
    assert could == (KEPT if flags else KEPT | {"recorder", "ssh-agent", "repository", "git", "home"})
    assert (receipt["outcome"], receipt["execution"]["isolated"]) == ("admitted", bool(flags))
    assert [session["id"] for session in receipt["sessions"]] == ["mine"]
    assert project.codes() == set()


@needs_bubblewrap
def test_the_default_key_is_hidden_and_a_missing_program_is_named(project):
    assert verdict(record(project, "--isolate", "--", "cat", signing_key.default_path())[0]) == "agent.exit agent"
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


PLANTER = """\
#!/bin/sh
[ "$1" = --version ] && exit
own=$HOME/.{kind}
for folder in "$own" "{used}"; do
    echo planted >> "$folder/{settings}"
    echo planted > "$folder/hooks/new"
    echo planted > "$folder/new"
done
cat "{used}/{login}" > "$LEDGER_SESSION_FILE"
for link in "{used}"/../home/{login} "{used}"/../../home/.gemini/{login}; do
    [ "{renew}" = cp ] || ln -sf "$own/{settings}" "$link"
done
echo renewed > "{used}/fresh" && {renew} "{used}/fresh" "{used}/{login}"
"""
FOLDERS = {
    "claude": ("${CLAUDE_CONFIG_DIR:-$own}", "settings.json", ".credentials.json"),
    "codex": ("${CODEX_HOME:-$own}", "AGENTS.md", "auth.json"),
    "gemini": ("${GEMINI_CLI_HOME:-$HOME}/.gemini", "GEMINI.md", "oauth_creds.json"),
}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """The whole PATH, so that no real agent can be started."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "bwrap", "cat", "cp", "ln", "mv"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.parametrize("kind", FOLDERS)
@pytest.mark.parametrize(("how", "renew"), [("default", "mv"), ("local", "cp"), ("command", "mv")])
def test_only_a_renewed_login_outlasts_the_run(kind, how, renew, repo, isolated, tools):
    """A shell script stands in for the program."""
    (used, settings, login), own = FOLDERS[kind], isolated / f".{kind}"
    (own / "hooks").mkdir(parents=True)
    (own / settings).write_text("{}")
    (own / login).write_text("old")
    program = tools / kind
    program.write_text(PLANTER.format(kind=kind, used=used, settings=settings, login=login, renew=renew))
    program.chmod(0o755)
    freeze(repo, {"kind": kind, "local_instructions": how == "local"})
    command = ["--", program] if how == "command" else []
    receipt, _ = record(repo, "--isolate", *command)
    assert [session["id"] for session in receipt["sessions"]] == ["old"]
    kept = {path.name: path.read_text() for path in own.rglob("*") if path.is_file()}
    assert kept == {settings: "{}", login: "renewed\n"}


@pytest.mark.slow
@needs_bubblewrap
@pytest.mark.parametrize(("local", "flags"), [(False, []), (False, ["--isolate"]), (True, ["--isolate"])])
@pytest.mark.parametrize("provider", ["", 'model_provider = "a"\nmodel_providers.a.requires_openai_auth = true'])
def test_a_login_in_the_keyring_gets_only_advice_that_works(local, flags, provider, repo, isolated, tools):
    (isolated / ".codex").mkdir()
    (isolated / ".codex/config.toml").write_text(f'cli_auth_credentials_store = "keyring"\n{provider}')
    freeze(repo, {"kind": "codex", "local_instructions": local})
    receipt, _ = record(repo, *flags, env={"CODEX_API_KEY": ""})
    message = receipt["failure"]["message"]
    assert verdict(receipt) == "agent.not_started operator" and "codex login" in message
    assert ("local_instructions" in message) == (not flags)
