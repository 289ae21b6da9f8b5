"""The SDK's own client against the installed `ledger mcp`, over real pipes."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest

from tests.project import BAD, DRAFT, GOOD, LEDGER, SOURCE
from tests.store.support import receipts, until

mcp = pytest.importorskip("mcp", reason="needs the mcp extra")


def drive(project, script, *flags):
    """Run `script(call, client)`. `call` returns a tool's document, or its texts, and raises its error."""

    async def session():
        server = mcp.StdioServerParameters(command=LEDGER, args=["mcp", *flags], cwd=project.path, env=dict(os.environ))
        async with mcp.Client(server) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                texts = [block.text for block in result.content]
                return {"error": texts[0]} if result.is_error else result.structured_content or texts

            return await script(call, client)

    return asyncio.run(session())


def test_a_whole_run(project):
    async def script(call, client):
        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools == {"priors", "begin", "prompt", "read", "check", "finish", "findings", "case", "challenge"}
        assert await call("priors") == {"priors": ["review"]}
        assert "prior.unknown" in (await call("begin", prior="absent"))["error"]
        run = (await call("begin", prior="review", model="small-1"))["run"]
        assert await call("prompt", run=run) == [project.ok("prompt", "review")["prompt"]]
        assert await call("read", run=run, path="till.py") == [SOURCE]
        assert "no file" in (await call("read", run=run, path="../review.toml"))["error"]
        assert (await call("check", run=run, answer=BAD))["violations"][0]["code"] == "quote.absent"
        assert (await call("check", run=run, answer=GOOD))["outcome"] == "admitted"
        assert "still open" in (await call("finish", run=run))["error"]
        done = await call("finish", run=run, answer=GOOD)
        assert "run.unknown" in (await call("finish", run=run, answer=GOOD))["error"]
        listed = await call("findings", path=["till.py"])
        (case,) = listed["cases"]
        assert (listed["result"], case["status"], case["occurrences"][0]["run"]) == ("verified", "open", run)
        assert (await call("findings", status=["fixed"]))["cases"] == []
        assert (await call("case", id=case["id"]))["latest"]["claim"]["condition"] == "swallowed error"
        return done

    done = drive(project, script)
    (receipt,) = receipts(project)
    assert (done["outcome"], receipt["checks"]) == ("admitted", 2)
    assert (receipt["folder"] / "response.txt").read_text() == GOOD
    assert project.verify("--pin", done["sha256"])["result"] == "verified"
    assert project.ok("log")["runs"][0]["model"] == "small-1"


@pytest.mark.slow
def test_a_client_that_leaves_closes_its_runs_and_no_others(project):
    other = project.ok("begin", "review")["run"]

    async def script(call, _):
        assert "run.unknown" in (await call("finish", run=other, answer=GOOD))["error"]
        first, _ = await asyncio.gather(call("begin", prior="review", model="a"), call("begin", prior="review"))
        await call("check", run=first["run"], answer=GOOD)

    drive(project, script, "--model", "named-by-the-operator")
    until(lambda: len(receipts(project)) == 2)
    assert sorted((it["outcome"], it.get("checks", 0)) for it in receipts(project)) == [("failed", 0), ("failed", 1)]
    project.ok("finish", other, "--failed", "It was only there to be left alone.")
    assert [row["model"] for row in project.ok("log")["runs"]] == [*["named-by-the-operator"] * 2, None]
    assert project.codes() == set()


@pytest.mark.slow
def test_a_long_prompt_comes_in_parts(project):
    project.write("src/long.py", "".join(f"value_{number} = 'é{number}'\n" for number in range(3000)))
    project.git("add", "src")
    project.write("review.toml", f'presentation = "inline"\n{DRAFT}')
    project.ok("freeze", "review.toml")

    async def script(call, _):
        run, parts, offset = (await call("begin", prior="review"))["run"], [], 0
        while offset is not None:
            text, *more = await call("prompt", run=run, offset=offset)
            parts.append(text)
            offset = int(more[0].rpartition("=")[2].rstrip(".)")) if more else None
        assert (await call("finish", run=run, failed="It is too long."))["outcome"] == "failed"
        return parts

    parts = drive(project, script)
    assert len(parts) > 1 and "".join(parts) == project.ok("prompt", "review")["prompt"]


def request(server, id, method, **params):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode() + b"\n")
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda it: it.name
)
def test_a_signal_to_the_server_s_group_leaves_no_run_open(project, number):
    with project.spawn("mcp", stdin=subprocess.PIPE, start_new_session=True) as server:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        request(server, 1, "initialize", **hello)
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        request(server, 2, "tools/call", name="begin", arguments={"prior": "review"})
        assert project.codes() == {"run.open"}
        os.killpg(server.pid, number)
        assert server.stderr.read().count(b"Closed run") == 1  # which ends when the last process has
    assert "went away" in receipts(project)[0]["failure"]["message"]
    assert project.codes() == set()


def test_without_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    reply = project.cli("mcp")
    assert (reply.status, reply.out, ".[mcp]" in reply.err) == (2, "", True)
