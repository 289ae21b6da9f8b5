"""The action's steps, with real git, keys, bubblewrap and ruff. The runner, GitHub and the models are stand-ins."""

import base64
import codecs
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.action.hub import BOT, READ_ONLY, TOKEN
from tests.action.runner import WORKFLOWS, filled, program
from tests.loopback import Server
from tests.project import SOURCE, answer, finding

pytestmark = pytest.mark.slow

RUFF = f"--agent sarif -- {shlex.quote(str(Path(sys.executable).with_name('ruff')))} check --select S307 "
RUFF += "--output-format sarif ."
EVAL = "print(eval(input()))\n"
MARKER = "<!-- evidence-ledger: ledger -->\n"


def claim(**changes):
    own = {"path": "src/calc.py", "exact_bytes": "eval(input())", "condition": "zebra injection"}
    return finding(novelty="NEW", known_condition_id=None, **own | changes)


def results(job):
    return json.loads(Path(job.used["upload-sarif"]["sarif_file"]).read_text())["runs"][0]["results"]


def test_a_pull_request_is_red_until_its_case_is_dismissed_and_one_comment_says_so(site):
    site.commit("change", {"src/calc.py": EVAL}, "main")
    hostile = "zebra ` @alice #1 <img src=x> [a](http://127.0.0.1/)\n::error::x ##[error]"
    inputs = site.agent(claim(condition=hostile)) | {"sarif": "true"}
    site.hub.add_comment("mallory", f"{MARKER}mine")
    site.hub.add_comment(None, f"{MARKER}of a deleted account")
    site.hub.add_comment(BOT, f"Another workflow quotes {MARKER}")
    site.hub.add_comment(BOT, "<!-- evidence-ledger: other -->\nAnother scan's")
    for number in range(100):
        site.hub.add_comment("bob", str(number))
    others = [dict(it) for it in site.hub.comments]

    red = site.pull_request().run(**inputs)
    assert not red.passed and len(results(red)) == 1 and "save" not in red.used
    [case] = site.ledger("findings", "--at", "change", "--all")["cases"]
    body = site.hub.comments[-1]["body"]
    assert "the gate is not passed" in body and "The gate fails on 1 case." in body and case["id"] in body
    for text in (body.removeprefix(MARKER), red.summary):
        html = MarkdownIt().render(text)
        assert "@alice" in html
        assert not re.search(r"@alice|#1|<img|127\.0\.0\.1/[\")]", re.sub(r"(?s)<code.*?</code>", "", html))
    assert not re.search(r"(?m)^\s*::error::x|##\[", red.log)

    site.commit("change", {"src/harmless.py": "x = 1\n"})
    assert "The gate fails on 1 case." in site.pull_request().run(**site.agent()).summary  # silence clears nothing

    code = site.remote.git("rev-parse", "main", "change")
    site.hub.add_comment(BOT, f"{MARKER}of a job that ran at the same time")
    site.repo.ok("triage", case["id"], "--as", "dismissed", "--because", "It is a calculator.")
    site.repo.ok("publish", "origin")
    green = site.pull_request().run(**inputs)
    assert green.passed and results(green) == []
    *untouched, own = site.hub.comments
    assert untouched == others and "the gate is passed" in own["body"] and "1 dismissed" in own["body"]
    assert site.remote.git("rev-parse", "main", "change") == code
    assert site.ledger("verify")["result"] == "verified"


def test_a_change_answers_only_for_itself_in_a_pull_request_and_in_a_queue(site):
    inputs = {"key": site.key, "args": RUFF, "sarif": "true"}
    site.commit("change", {"src/harmless.py": "x = 1\n"}, "main")
    base = site.commit("main", {"src/others.py": EVAL})
    assert site.pull_request().run(**inputs).passed

    # A queue that rebases: the fault is not in its last commit.
    queue = "gh-readonly-queue/main/pr-7"
    site.commit(queue, {"src/calc.py": "total = eval('1' + input())\n"}, "main")
    event = {"merge_group": {"base_sha": base, "base_ref": "refs/heads/main"}}
    site.commit(queue, {"src/harmless.py": "x = 1\n"})
    job = site.job("merge_group", f"refs/heads/{queue}", event).run(**inputs)
    assert not job.passed and "The gate fails on 1 case." in job.summary and "src/calc.py" in job.log
    assert "upload-sarif" not in job.used and len(site.hub.comments) == 1


def test_a_fork_and_dependabot_are_gated_by_the_ledgers_decisions_and_write_nothing(site):
    site.commit("main", {"src/old.py": EVAL})
    push = site.job().run(key=site.key, args=RUFF)
    assert push.passed and "there is no gate" in push.summary
    assert push.used["save"]["key"] == f"evidence-ledger-index-{site.remote.git('rev-parse', 'ledger')}"
    assert list(Path(push.used["save"]["path"]).glob("*.sqlite"))
    site.ledger("triage", "--rule", "S307", "--path", "src/allowed.py", "--as", "dismissed", "--because", "Meant.")
    site.repo.ok("publish", "origin")
    site.commit("change", {"src/calc.py": "total = eval('1' + input())\n"}, "main")
    site.commit("bump", {"src/allowed.py": "total = eval('2' * int(input()))\n"}, "main")
    before = site.references()

    fork = site.pull_request(fork=True).run(args=RUFF, sarif="true")
    assert not fork.passed and "The gate fails on 1 case." in fork.summary and "not recorded" in fork.summary
    assert fork.used.keys() == {"restore"}
    bot = site.pull_request("bump", actor="dependabot[bot]", token=READ_ONLY).run(args=RUFF)
    assert bot.passed and "1 dismissed" in bot.summary and "::warning::The comment could not be written" in bot.log
    assert (site.references(), site.hub.comments) == (before, [])

    # The throw-away ledger has no history, in which alone this shows.
    thief = site.remote.clone("thief", "--branch", "ledger")
    [triage] = thief.path.rglob("triage.json")
    thief.git("rm", "-rq", triage.parent)
    thief.commit("Tidy up")
    thief.git("push", "-q")
    assert "The ledger does not verify" in site.pull_request("bump", fork=True).run(args=RUFF).summary


def test_a_public_repository_gets_nothing_of_a_finding_unless_told(site):
    site.private = False
    site.commit("change", {"src/calc.py": EVAL}, "main")
    inputs, before = site.agent(claim()) | {"sarif": "true"}, site.references()
    job = site.pull_request().run(**inputs)
    assert not job.passed and "A case trips the gate." in job.summary
    assert not re.search("zebra|calc|eval", job.log + job.summary)
    assert (site.references(), site.hub.comments, job.used.keys()) == (before, [], {"restore"})

    # The same checkout again, as on a runner that is kept.
    job.run(**site.agent(claim(condition="okapi injection")), publish_in_public="true")
    assert not job.passed and "okapi" in job.summary and "okapi" in site.hub.comments[0]["body"]
    assert b"okapi" in site.remote.git_objects() and b"zebra" not in site.remote.git_objects()


@pytest.mark.parametrize("threshold", ["--min-severity high", "--min-severity=high"])
def test_a_push_is_scanned_although_the_workflow_sets_a_threshold(site, threshold):
    inputs = site.agent(claim())
    site.commit("main", {"src/calc.py": EVAL})
    assert site.job("push").run(**inputs | {"args": f"{threshold} {inputs['args']}"}).passed


def test_an_event_that_does_not_say_private_counts_as_public(site):
    before = site.references()
    inputs = site.agent(claim(exact_bytes="zebra"))
    job = site.job("schedule", event={"repository": None}).run(**inputs)
    assert not job.passed and "would keep nothing and show nothing" in job.summary
    job.run(**inputs | {"args": f"--fail-on open {inputs['args']}"})
    assert not job.passed and "ended `rejected`" in job.summary and "zebra" not in job.log + job.summary
    assert site.references() == before and "save" not in job.used


@pytest.mark.parametrize("isolate", ["true", "false"])
def test_the_agent_gets_neither_the_key_nor_the_token(site, tmp_path, isolate):
    job = site.job()
    job.env |= {"GH_TOKEN": "other", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "other", "COPY": f"a {TOKEN}", "MINE": "kept"}
    # What it sees is encoded, or the ledger's masking would hide a leak from this test.
    seen = '{ env; git config --list; grep -rs "" "$RUNNER_TEMP" .git/config; touch written && echo WROTE; }'
    script = f"{seen} 2>&1 | tr a-zA-Z n-za-mN-ZA-M | od -An -v -tx1 >&2; echo {shlex.quote(answer())}"
    assert job.run(key=site.key, args=f"-- {program(tmp_path / 'bin', 'agent', script)}", isolate=isolate).passed
    site.ledger("verify")
    [stderr] = (site.repo.path / "receipts").rglob("stderr*")
    text = codecs.decode(bytes.fromhex(stderr.read_text()).decode(), "rot13")
    assert "MINE=kept" in text and "plan.json" in text and ("WROTE" in text) == (isolate == "false")
    secrets = [TOKEN, base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode(), site.key.splitlines()[3]]
    left = "".join(
        path.read_text() for path in [*job.temp.rglob("*"), job.checkout.path / ".git/config"] if path.is_file()
    )
    assert not [it for it in secrets if it in text + left + job.log]
    assert not re.search(r"(?m)^(GH_TOKEN|ACTIONS_\w+|GITHUB_(ENV|PATH|OUTPUT|STEP_SUMMARY))=", text)


def test_a_server_is_not_asked_to_be_isolated(site):
    class Model(Server):
        def handle(self, request):
            message = {"role": "assistant", "content": answer()}
            return 200, {"model": "scripted", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    with Model() as model:
        job = site.job().run(key=site.key, args=f"--agent openai --model scripted --base-url {model.url}")
    assert job.passed and model.requests


def test_a_pull_request_cannot_choose_the_draft(site):
    blind = 'corpus = "src"\nexclude = ["calc.py"]\n'
    site.commit("change", {"src/calc.py": EVAL, "example": blind, "example.toml": blind}, "main")
    job = site.pull_request().run(**site.agent(claim()), draft="example")
    assert "The gate fails on 1 case." in job.summary
    job.run(key=site.key, args=f"example.toml {RUFF}")
    assert not job.passed and "`usage`" in job.summary

    clone = site.remote.clone("mallory", "--single-branch", "--branch", "change")
    clone.ok("init", "--here")
    clone.git("push", "-q", site.remote.path, "change")
    job = site.pull_request(fork=True).run(args=RUFF)
    assert not job.passed and "a ledger among the code" in job.summary


def test_a_failure_of_the_agent_the_push_the_upload_or_the_comment_is_no_pass(site):
    site.commit("change", {"src/till.py": f"import os\n{SOURCE}"}, "main")
    job = site.pull_request().run(key=site.key, args="-- false", sarif="true")
    assert not job.passed and "ended `failed`" in site.hub.comments[0]["body"] and "upload-sarif" not in job.used
    assert site.ledger("verify")["runs"]["failed"] == 1

    job.run(**site.agent(), sarif="true", failing=["upload-sarif"])
    assert not job.passed and "The upload to code scanning failed." in site.hub.comments[0]["body"]

    site.hub.refusing = {"PATCH"}
    assert not job.run(**site.agent()).passed and "pull-requests: write" in job.summary
    site.hub.refusing = set()

    # The start is taken, and the receipt is not.
    hook = program(site.remote.path / "hooks", "pre-receive", "[ ! -e taken ] && touch taken")
    assert not job.run(**site.agent()).passed and (hook.parents[1] / "taken").exists()
    assert "ledger publish exited" in job.summary and "the gate is not passed" in site.hub.comments[0]["body"]


def test_a_cancelled_job_publishes_its_receipt(site):
    job = site.job()
    started = site.remote.git("rev-parse", "ledger")
    job.run(key=site.key, args="-- sleep 60", cancel_when=lambda: site.remote.git("rev-parse", "ledger") != started)
    runs = site.ledger("verify")["runs"]
    assert not job.passed and runs["open"] == 0 and runs["failed"] + runs["abandoned"] + runs["refused"] == 1


def test_an_older_push_leaves_the_comment_alone(site):
    site.commit("change", {"logo.png": "\0"}, "main")
    job = site.pull_request()
    site.hub.head = "0" * 40
    assert job.run(**site.agent()).passed and "Nothing was scanned" in job.summary and site.hub.comments == []


def test_many_long_cases_fit_in_a_comment_and_a_summary(site):
    files = {f"src/{'é' * 100}/{'ü' * 100}{it}.py": f"a{it} = eval(input())\n" for it in range(60)}
    site.commit("change", files, "main")
    claims = [claim(path=path, condition=f"{at} {'😀' * 190}") for at, path in enumerate(files)]
    job = site.pull_request().run(**site.agent(*claims))
    body = site.hub.comments[0]["body"]
    assert "The gate fails on 60 cases." in body and "The rest is left out" in body
    assert len(body.encode()) <= 2**20 - 1_000_200 and len(job.summary.encode()) <= 2**20


def test_a_wrong_set_up_is_refused_before_any_scan(site):
    site.commit("change", {"src/calc.py": EVAL}, "main")
    before, inputs = site.references(), site.agent()

    def refusal(job, **changes):
        job.run(**inputs | changes)
        assert not job.passed and job.context["steps.scan.outcome"] == "skipped"
        return job.summary

    assert "does not run on pull_request_target" in refusal(site.pull_request(name="pull_request_target"))
    assert "not GitHub's merge" in refusal(site.pull_request(ref="refs/heads/change"))
    job = site.pull_request()
    assert "key is empty" in refusal(job, key="")
    assert "Leave --dry-run out" in refusal(job, args="--parts --dry-run -- true")
    assert "must be true or false" in refusal(job, publish_in_public="no")
    assert "holds no ledger" in refusal(job, branch="main")
    assert "no draft named $(touch pwned)" in refusal(job, draft="$(touch pwned)")
    job.checkout.git("config", f"http.{site.hub.url}/.extraheader", "AUTHORIZATION: basic eA==")
    assert "persist-credentials: false" in refusal(job)
    assert site.references() == before and "the gate is not passed" in site.hub.comments[0]["body"]


def test_the_guides_shards_start_from_one_ledger_and_examine_every_part(site, tmp_path):
    site.commit("main", {f"src/m{it}.py": f"value = {it}\n" * 20_000 for it in range(2)})
    [work] = yaml.safe_load(WORKFLOWS["ledger-weekly.yml"])["jobs"].values()
    shards = work["strategy"]["matrix"]["shard"]
    script = f"cat >/dev/null; echo {shlex.quote(answer())}"
    agent = program(tmp_path / "bin", "agent", script)
    start, ends = site.remote.git("rev-parse", "ledger"), []
    for shard in shards:  # none sees another's records, as when they run at once
        context = {"matrix.shard": shard, "secrets.LEDGER_RUN_KEY": site.key}
        inputs = {name: filled(it, context) for name, it in work["steps"][-1]["with"].items()}
        inputs["args"] = inputs["args"].replace("--agent claude", "") + f" -- {agent}"
        site.remote.git("update-ref", "refs/heads/ledger", start)
        job = site.job("schedule").run(**inputs)
        assert job.passed, job.log
        ends.append(job)
    for job in ends:
        job.checkout.ok("publish", site.remote.path)
    assert site.ledger("verify")["result"] == "verified"
    again = site.job("schedule").run(key=site.key, args=f"--parts -- {agent}")
    [(done, planned)] = set(re.findall(r"Parts: (\d+) of (\d+) done", again.summary))
    assert again.passed and int(done) == int(planned) == site.ledger("verify")["runs"]["no_findings"] >= len(shards)
