"""Signals, time-outs, and agents that misbehave. The recorder runs under a cap on memory and on processor time."""

import os
import resource
import signal
import sys

import pytest

from ledger.core.format import limits
from ledger.runs import agent_inputs
from tests.project import GOOD
from tests.store.support import Agent, Command, alive, assert_whole, outcomes, receipts, until

pytestmark = pytest.mark.slow

FAMILY = 'sleep 600 & echo $$ $! > "$0/pids"'


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    if sys.platform == "linux":  # 400 MiB more than the fork inherited; macOS does not enforce this limit
        with open("/proc/self/statm") as status:
            size = int(status.read().split()[5]) * resource.getpagesize() + 400 * limits.MIB
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def capped(project, *args):
    found = Command(project, "run", "review", "--json", "--timeout", "120", *args, before=cap).wait().json
    assert_whole(project, [found["run"]])
    return found["receipt"], (project.path / found["path"]).parent


def assert_all_end(agent):
    pids = (agent.folder / "pids").read_text().split()
    assert len(pids) == 2
    until(lambda: not any(map(alive, pids)), 30)


def test_an_agent_that_prints_for_ever(project):
    receipt, folder = capped(project, "--", "yes")
    assert [item["code"] for item in receipt["violations"]] == ["answer.too_large"]
    assert (folder / "response.txt").stat().st_size == limits.ANSWER_BYTES + 1


def test_an_agent_that_prints_for_ever_to_stderr(project):
    receipt, folder = capped(project, "--", "sh", "-c", "yes a line of noise >&2")
    assert (receipt["failure"]["code"], receipt["not_retained"][0]["reason"]) == ("agent.output_limit", "over_limit")
    assert (folder / "stderr.txt").stat().st_size <= limits.STDERR_BYTES


def test_the_end_of_stderr_is_kept_just_over_the_limit(project):
    script = f"yes noise | head -c {limits.STDERR_BYTES} >&2; echo the reason >&2"
    receipt, folder = capped(project, *Agent(project).command(script))
    assert receipt["outcome"] == "admitted" and (folder / "stderr.txt").read_text().endswith("the reason\n")


def test_an_agent_that_never_reads_a_large_prompt(project):
    project.write("src/large.py", "x = 1\n" * 100_000)
    project.ok("freeze", "review.toml")
    receipt, _ = capped(project, *Agent(project, GOOD + " " * 300_000).command())
    assert receipt["outcome"] == "admitted"


def test_an_agent_that_leaves_a_child_on_its_pipes(project):
    agent = Agent(project)
    receipt, _ = capped(project, *agent.command(f"trap '' TERM; {FAMILY}"))
    assert receipt["outcome"] == "admitted"
    assert_all_end(agent)


def test_an_agent_that_floods_its_session_file(project):
    receipt, _ = capped(project, *Agent(project).command('yes same | head -c 5000000 > "$LEDGER_SESSION_FILE"'))
    assert receipt["sessions"][0]["id"] == "same" and len(receipt["sessions"]) <= 2


def test_a_time_out_ends_the_whole_group(project):
    agent = Agent(project)
    found = project.ok("run", "review", "--timeout", "1", *agent.waiting(FAMILY))
    assert found["receipt"]["failure"]["code"] == "agent.timeout"
    if (agent.folder / "ready").exists():  # else the machine was too busy to start it in time
        assert_all_end(agent)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_whole_group_and_writes_a_receipt(project, number):
    agent = Agent(project)
    args = ("run", "review", *agent.waiting(f"printf partial; {FAMILY}"))
    recorder = Command(project, *args, before=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    run = agent.ready()
    until(lambda: (project.path / ".git/evidence-ledger/runs" / run / "output").read_bytes())
    recorder.kill(number, group=True)
    assert recorder.wait().status == 3
    (receipt,) = receipts(project)
    assert receipt["failure"]["code"] == "run.interrupted"
    assert (receipt["folder"] / "response.txt").read_text() == "partial"
    assert_all_end(agent)
    assert_whole(project, [run])


def test_no_agent_outlives_an_installed_recorder_that_is_killed(project):
    agent = Agent(project)
    with project.spawn("run", "review", *agent.waiting(FAMILY), start_new_session=True) as recorder:
        agent.ready()
        os.killpg(recorder.pid, signal.SIGKILL)
    assert_all_end(agent)
    assert project.installed("recover").status == 0
    assert_whole(project, agent.launches)


def test_an_interrupted_begin_writes_a_receipt(project, monkeypatch):
    monkeypatch.setattr(agent_inputs, "lay_out", lambda *_: signal.raise_signal(signal.SIGINT))
    reply = Command(project, "begin", "review").wait()
    assert reply.status != 0 and (reply.out, outcomes(project)) == ("", ["failed"])
