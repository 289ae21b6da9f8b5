"""Each kind through `ledger run` and `ledger verify`, against stand-in programs and servers."""

import json
import os
import shutil
import signal
import time

import pytest

from ledger.core.protocols.versions import OLDEST_IN_FORMAT, Oldest
from tests.agents.jobs import Replies
from tests.agents.recording import freeze, gaps, record, verdict
from tests.agents.streams import ANSWER, FINDING, SESSION, SOURCE, TEXT, Claude, Codex, Gemini, completion, lines
from tests.agents.traps import CONFIG, PROGRAMS, SERVERS
from tests.project import answer
from tests.trueforge_simulator import HANG, Simulator, say

pytestmark = pytest.mark.slow

MODEL = "scripted/m1"
STAND_IN = """#!/bin/sh
printf '%s\\n' "$@" > "$0.arguments"
cat > "$0.prompt"
cat load.py > "$0.saw"
for word; do case $word in /*.json) cat "$word" > "$0.schema";; esac; done
cat "$0.output"
exit {status}
"""


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """PATH holds only git, cat and the stand-ins that a test installs, so no real agent can be started."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))

    def install(name, output, status=0):
        (folder / name).write_text(STAND_IN.format(status=status))
        (folder / name).chmod(0o755)
        (folder / f"{name}.output").write_bytes(output)
        return folder / name

    return install


def test_the_path_has_no_agent(repo):
    freeze(repo)
    assert [shutil.which(kind) for kind in ("claude", "codex", "gemini")] == [None] * 3
    receipt, _ = record(repo, "--agent", "claude")
    assert verdict(receipt) == "agent.not_found operator"


@pytest.mark.parametrize("case", PROGRAMS, ids=str)
def test_programs(case, repo, install):
    install(case.kind, case.given, case.exit_code)
    freeze(repo, {"kind": case.kind, **case.settings})
    receipt, folder = record(repo)
    assert verdict(receipt) == case.expected
    assert (folder / "trace.txt").read_bytes() == case.given
    assert [session["id"] for session in receipt["sessions"]] == [SESSION] * (SESSION.encode() in case.given)
    if case.traced is not None:
        assert ("tool_use" in gaps(receipt)) is not case.traced


@pytest.mark.parametrize("case", SERVERS, ids=str)
def test_servers(case, repo):
    freeze(repo, {"kind": case.kind, "model": MODEL, **case.settings})
    with Replies(*case.given) if case.kind == "openai" else Simulator(**case.given) as server:
        receipt, _ = record(repo, "--base-url", server.url)
    assert verdict(receipt) == case.expected
    assert (receipt["outcome"] == "refused") == (case.expected == CONFIG)
    if case.kind == "openai":
        assert len(receipt["runtime"]["retries"]) == len(server.requests) - 1


@pytest.mark.parametrize(
    ("kind", "events", "flags"),
    [
        ("claude", Claude.success(), ["--print", "stream-json", "--verbose", "--strict-mcp-config"]),
        ("codex", Codex.success(), ["exec", "--json", "read-only", "--skip-git-repo-check"]),
        ("gemini", Gemini.success(), ["--output-format", "stream-json"]),
    ],
)
def test_how_a_program_is_started(kind, events, flags, repo, install):
    program = install(kind, lines(*events))
    freeze(repo)
    receipt, folder = record(repo, "--agent", kind, "--model", "m", "--", "--more")
    arguments = program.with_suffix(".arguments").read_text().splitlines()
    assert {*flags, "--model=m"} <= set(arguments) and arguments[-1] == "--more"
    framed = "/prompt\n{}\n(End of the prompt.)" if kind == "gemini" else "{}"
    assert program.with_suffix(".prompt").read_text() == framed.format(repo.cli("prompt", "review").out)
    assert program.with_suffix(".saw").read_text() == SOURCE
    if kind != "gemini":
        schema = (
            arguments[arguments.index("--json-schema") + 1]
            if kind == "claude"
            else program.with_suffix(".schema").read_text()
        )
        assert json.loads(schema)["required"] == ["schema", "findings"]
    assert json.loads((folder.parent / "start.json").read_text())["agent"]["in_corpus"] is True
    assert json.loads((folder / "response.txt").read_text()) == ANSWER
    assert (receipt["outcome"], len(receipt["runtime"]["tool_calls"])) == ("admitted", 1)


def test_the_users_own_command_is_decoded(repo, install):
    program = install("wrapper", lines(*Codex.success()))
    freeze(repo)
    receipt, _ = record(repo, "--agent", "codex", "--allow-tool", "web_search", "--", "wrapper", "mine")
    assert verdict(receipt) == "agent.tool_not_allowed agent"
    assert program.with_suffix(".arguments").read_text() == "mine\n"


def test_a_corpus_cannot_configure_the_program(repo, install):
    program = install("gemini", lines(*Gemini.success()))
    repo.write("src/.gemini/settings.json", "{}")
    freeze(repo)
    receipt, _ = record(repo, "--agent", "gemini")
    assert verdict(receipt) == "agent.not_started operator"
    assert not program.with_suffix(".arguments").exists()


def test_a_flag_that_contradicts_the_prior_writes_nothing(repo):
    freeze(repo, {"kind": "claude", "max_tool_calls": 0})
    head = repo.git("rev-parse", "HEAD")
    for flags in (["--agent", "codex"], ["--max-tool-calls", "9"], ["--max-turns", "0"]):
        assert repo.cli("run", "review", *flags).status == 2
    assert repo.git("rev-parse", "HEAD") == head


def test_a_mismatch_names_the_field_and_no_prompt_reaches_the_server(repo):
    def loosen(spec):
        spec["response_format"]["json_schema"]["schema"]["additionalProperties"] = True

    freeze(repo, {"kind": "trueforge", "model": MODEL})
    with Simulator([say(TEXT)], on_create=loosen) as server:
        receipt, _ = record(repo, env={"TRUEFORGE_BASE_URL": server.url})
    assert (receipt["outcome"], verdict(receipt), len(receipt["sessions"])) == ("refused", CONFIG, 1)
    assert "response_format.json_schema.schema.additionalProperties" in receipt["failure"]["message"]
    assert [request.method for request in server.requests] == ["POST", "DELETE"]
    assert "except ValueError" not in repr(server.requests) and server.sessions == {}


def test_an_interrupt_cancels_the_turn_and_the_receipt_names_the_session(repo):
    freeze(repo, {"kind": "trueforge", "model": MODEL})
    with Simulator([HANG]) as server, repo.spawn("run", "review", "--json", "--base-url", server.url) as recorder:
        while not any(request.path.endswith(".local") for request in server.requests) and recorder.poll() is None:
            time.sleep(0.02)
        recorder.send_signal(signal.SIGTERM)
        receipt = json.loads(recorder.communicate(timeout=60)[0])["receipt"]
    assert [turn["state"]["status"] for turn in server.turns.values()] == ["cancelled"]
    assert (receipt["outcome"], [session["id"] for session in receipt["sessions"]]) == ("failed", list(server.sessions))
    assert repo.codes() == set()


def test_neither_the_key_nor_the_address_is_committed(repo):
    key = f"sk-{os.urandom(16).hex()}"
    freeze(repo, {"kind": "openai", "model": MODEL})
    with Replies((401, {"error": {"message": f"Wrong key: {key}"}})) as server:
        record(repo, env={"OPENAI_API_KEY": key, "OPENAI_BASE_URL": server.url})
    assert server.requests[0].headers["Authorization"] == f"Bearer {key}"
    assert key.encode() not in repo.git_objects() and server.url.encode() not in repo.git_objects()


def test_accept_exit(repo, install):
    install("scanner", TEXT.encode(), status=1)
    freeze(repo)
    receipts = [record(repo, *flags, "--", "scanner")[0] for flags in ([], ["--accept-exit", 2], ["--accept-exit", 1])]
    assert [verdict(receipt) for receipt in receipts] == ["agent.exit agent", "agent.exit agent", "admitted"]
    assert receipts[2]["execution"]["exit_code"] == 1 and "tool_use" in gaps(receipts[2])


def test_an_extra_schema_is_sent_strict_and_enforced_in_full(repo):
    head = 'extra_schema = { type = "object", properties = { cwe = { type = "integer", minimum = 1 } } }\n'
    freeze(repo, {"kind": "openai", "model": MODEL}, head)
    with Replies(*[(200, completion(answer(FINDING | {"extra": {"cwe": cwe}}))) for cwe in (390, 0)]) as server:
        outcomes = [record(repo, "--base-url", server.url)[0]["outcome"] for _ in range(2)]
    assert outcomes == ["admitted", "rejected"]
    sent = server.requests[0].body["response_format"]["json_schema"]
    finding = sent["schema"]["properties"]["findings"]["items"]
    assert sent["strict"] and "extra" in finding["required"]
    assert finding["properties"]["extra"]["properties"] == {"cwe": {"type": "integer"}}


def test_a_workspace_of_thousands_of_files_stores_only_what_is_cited(repo, install):
    for number in range(2000):
        repo.write(f"src/package_{number % 40}/a_module_with_a_long_name_{number}.py", f"NUMBER = {number}\n")
    program = install("claude", lines(*Claude.success()))
    freeze(repo, {"kind": "claude"}, 'presentation = "workspace"\n')
    receipt, _ = record(repo)
    assert receipt["outcome"] == "admitted" and "files_read" in gaps(receipt)
    assert program.with_suffix(".saw").read_text() == SOURCE
    assert program.with_suffix(".prompt").stat().st_size < 80_000
    stored = [path.read_text() for path in (repo.path / "receipts/corpus").glob("*/*")]
    assert SOURCE in stored and not any(text.startswith("NUMBER") for text in stored)
    assert repo.clone().codes() == set()


def test_a_model_that_is_a_path_reaches_the_server_but_not_the_ledger(repo, isolated):
    freeze(repo)
    model = str(isolated / "models/small.gguf")
    with Replies((200, completion() | {"model": model})) as server:
        receipt, _ = record(repo, "--agent", "openai", "--model", model, "--base-url", server.url)
    assert (verdict(receipt), server.requests[0].body["model"]) == ("admitted", model)
    assert str(isolated).encode() not in repo.git_objects()


def test_a_run_of_decoder_1_is_shown_with_what_that_missed(repo, install, monkeypatch):
    install("codex", lines(*Codex.success()))
    freeze(repo, {"kind": "codex"})
    monkeypatch.setitem(OLDEST_IN_FORMAT, 3, Oldest(1, 3, 3))  # today's format cannot name those decoders
    for version, warned in ((2, False), (1, True)):
        monkeypatch.setattr("ledger.runs.agent.NEWEST_DECODER", version)
        receipt, _ = record(repo)
        assert ("tools that are not counted" in " ".join(repo.cli("show", receipt["run"]).out.split())) is warned
