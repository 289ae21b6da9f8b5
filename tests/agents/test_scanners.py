"""`--agent sarif`, with the real ruff and bandit, and with shell commands that stand in for other scanners."""

import json
import sys
from importlib.util import find_spec

import pytest

from tests.core.protocols.decoders.test_sarif import log, result

RISKY = 'import os\nimport pickle\n\nname = "é€"; eval(name)\npickle.loads(b"")\npickle.loads(b"")\nprint(name)\n'


def frozen(project, settings=""):
    project.write("src/my lib/risky.py", RISKY)
    project.write("scan.toml", f'corpus = "src"\n{settings}\n')
    project.commit()
    project.ok("freeze", "scan.toml")


def scan(project, *command):
    return project.json("run", "scan", "--agent", "sarif", "--", *command)


def quotes(receipt):
    return sorted((it["claim"]["rule"], it["line"], it["claim"]["exact_bytes"]) for it in receipt["findings"])


@pytest.mark.skipif(not find_spec("ruff"), reason="needs ruff")
def test_ruff_on_standard_output_and_in_a_file(project):
    known = '[[known_conditions]]\nid = "K"\nname = "unused"\ndescription = "Never used."\nrules = ["F401"]'
    frozen(project, f'presentation = "workspace"\n{known}')
    ruff = sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F401,S301,S307", "--output-format", "sarif"
    printed, written = scan(project, *ruff)["receipt"], scan(project, *ruff, "--output-file=out/log.json")["receipt"]
    assert quotes(printed) == quotes(written)
    assert [row[:2] for row in quotes(printed)] == [("F401", 1), ("S301", 5), ("S301", 6), ("S307", 4)]
    assert ("S307", 4, "eval(name)") in quotes(printed)
    assert [it["claim"]["known_condition_id"] for it in printed["findings"]].count("K") == 1
    assert project.clone().verify()["result"] == "verified"


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("bandit"), reason="needs bandit")
def test_bandit(project):
    frozen(project)
    receipt = scan(project, sys.executable, "-m", "bandit", "-r", ".", "-f", "sarif", "-o", "bandit.sarif")["receipt"]
    assert receipt["outcome"] == "admitted" and ("B307", 4, "eval(name)") in quotes(receipt)
    assert {it["claim"]["severity"] for it in receipt["findings"]} == {"low", "medium"}
    missing = scan(project, sys.executable, "-m", "bandit", "-r", "nowhere", "-f", "sarif")["receipt"]
    assert missing["failure"]["code"] == "scanner.failed"
    assert project.verify()["result"] == "verified"


@pytest.mark.slow
def test_only_a_file_that_this_run_wrote_is_its_log(project):
    frozen(project, 'presentation = "workspace"')
    old = project.write("../old.sarif", json.dumps(log(result("till.py"))))
    other = project.write("../other.sarif", json.dumps(log(result("till.py", {"startLine": 99}))))
    assert scan(project, "true", old)["receipt"]["failure"]["code"] == "scanner.no_log"
    assert scan(project, "sh", "-c", f"echo Scanning; cp {old} $$.sarif")["outcome"] == "admitted"
    twice = scan(project, "sh", "-c", f"cp {old} a.log; cp {other} b.log")
    assert twice["receipt"]["failure"]["code"] == "scanner.bad_log"
    assert scan(project, "cat", other)["outcome"] == "admitted"  # a result needs no line that can be quoted
    assert project.verify()["result"] == "verified"


def test_a_call_that_cannot_work_is_refused_before_the_launch(project):
    frozen(project, "rules = 1")
    assert scan(project)["error"]["code"] == "agent.incomplete"
    assert "rules = 2" in scan(project, "true")["error"]["message"]
