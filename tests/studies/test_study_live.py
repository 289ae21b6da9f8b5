"""A logged study against Sigsum's own log server, witnesses and verifier, all started here on loopback.

LEDGER_TEST_SIGSUM names a folder with `sigsum-log-primary`, `sigsum-witness` and `sigsum-verify`.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from ledger.core.format import sshsig
from ledger.core.format.base import sha256
from ledger.store.keys import signing_key
from tests.project import BAD, GOOD
from tests.studies.studies import fill, finish, register, scores

PROGRAMS = Path(os.environ.get("LEDGER_TEST_SIGSUM", ""))
pytestmark = [pytest.mark.live, pytest.mark.skipif(not PROGRAMS.name, reason="LEDGER_TEST_SIGSUM is not set")]


def address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def servers(tmp_path):
    """Yield the policy's file, and the witnesses' processes."""
    with ExitStack() as stack:

        def start(program, *flags):
            process = stack.enter_context(subprocess.Popen([PROGRAMS / program, *map(str, flags)], cwd=tmp_path))
            stack.callback(process.kill)
            return process

        def raw(name):
            return sshsig.key_blob(signing_key.generate(tmp_path / name).public_key)[-32:].hex()

        log, witnesses = address(), []
        lines = [f"log {raw('log')} http://{log}"]
        for name in ("w0", "w1", "w2"):
            lines.append(f"witness {name} {raw(name)} http://{(at := address())}")
            witnesses.append(start("sigsum-witness", "-k", name, "--log-key=log.pub", f"--state-file={name}.state", at))
        (tmp_path / "policy").write_text("\n".join([*lines, "group g 2 w0 w1 w2", "quorum g", ""]))
        (tmp_path / "sth.startup").write_text("startup=empty\n")
        flags = ["--backend=ephemeral", "--key-file=log", "--sth-file=sth", "--policy-file=policy", "--interval=500ms"]
        start("sigsum-log-primary", *flags, f"--external-endpoint={log}", f"--internal-endpoint={address()}")
        with httpx.Client(transport=httpx.HTTPTransport(retries=6)) as http:
            deadline = time.monotonic() + 60
            while http.get(f"http://{log}/get-tree-head").text.count("cosignature") < 3:
                assert time.monotonic() < deadline
                time.sleep(0.2)
        yield tmp_path / "policy", witnesses


def test_a_study_in_a_real_log(project, servers, tmp_path):
    policy, witnesses = servers
    register(project, "--log", policy, attempts=3)
    fill(project, GOOD, "--jobs", "3")
    shown = finish(project, "--log-policy", policy)
    assert (shown["complete"], scores(shown), project.codes("--log-policy", policy)) == (True, [(3, 3, 0)], set())

    records = {sha256(path.read_bytes()): path for path in project.path.glob("receipts/**/*.json")}
    plan = json.loads(records[shown["sha256"]].read_text())
    submitters = [plan["signer"], *(sshsig.public_key(bytes.fromhex(key)) for key in plan["log"]["submit_keys"])]
    (tmp_path / "submitters").write_text("\n".join([*submitters, ""]))
    kept = list(project.path.glob("receipts/**/logproof.json"))
    assert len(kept) == 7
    for path in kept:
        data = records[json.loads(path.read_text())["subject"]].read_bytes()
        command = [PROGRAMS / "sigsum-verify", "-k", tmp_path / "submitters", "-p", policy, path.with_name("proof.txt")]
        statuses = [subprocess.run(command, input=it, capture_output=True).returncode for it in (data, data + b" ")]
        assert statuses == [0, 1]

    witnesses[0].kill()
    register(project, "--log", policy, name="redone", attempts=1)
    fill(project.clone(), BAD, name="redone")
    fill(project, GOOD, name="redone")
    assert finish(project, name="redone")["log"]["hidden_runs"] == 2
    assert project.codes("--log-policy", policy) == {"study.hidden_run"}

    register(project, "--log", policy, name="unwitnessed", attempts=1)
    witnesses[1].kill()
    project.json("study", "run", "unwitnessed", "--", "touch", tmp_path / "launched", env={"LEDGER_LOG_SECONDS": "3"})
    assert not (tmp_path / "launched").exists()
