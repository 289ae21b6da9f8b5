"""Studies through the command line, with real git, keys and processes."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from ledger import Ledger
from ledger.store.keys import signing_key
from ledger.studies.results import quotes_site
from tests import loopback
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import BAD, DRAFT, GOOD, QUOTE, SOURCE, answer, finding
from tests.scan.gate import code
from tests.studies.studies import SITE, fill, finish, plan, register, scores

slow = pytest.mark.slow
ELSEWHERE = finding(exact_bytes="return amount")


def test_a_study_from_plan_to_result(project):
    register(project, attempts=3, arms=("a", "b"))
    assert b'"success"' not in project.git_objects()
    fill(project, answer(ELSEWHERE, finding()), "--arm", "a", "--slots", "1,3")
    fill(project, answer(finding(), finding(exact_bytes="not there")), "--arm", "a")
    fill(project, answer(ELSEWHERE), "--arm", "b", "--slots", "2-2")
    before = project.ok("study", "show", "s")
    assert (before["complete"], scores(before), before["sentence"]) == (False, [(None, 3, 0), (None, 3, 2)], None)
    assert project.codes() == {"study.unfinished"}
    assert project.cli("study", "run", "s", "--arm", "b", "--", "false").status == 0
    assert fill(project, GOOD, "--arm", "b")["filled"] == []
    project.run()

    shown = finish(project)
    assert (shown["complete"], scores(shown), shown["ahead"]) == (True, [(2, 3, 0), (0, 3, 0)], [])
    a, b = shown["arms"]
    assert [(it["outcome"], it["finding"]) for it in a["slots"]] == [
        ("admitted", "F2"),
        ("rejected", None),
        ("admitted", "F2"),
    ]
    assert (a["findings_per_attempt"], a["interval"]) == (2, pytest.approx([0.0943, 0.9916], abs=1e-4))
    assert (len(b["agents"]), shown["other_runs"]) == (2, 1)
    assert '2 of 3 attempts by "a" (95% interval 9% to 100%) and 0 of 3' in shown["sentence"]
    assert f"other runs of the prior or on its code: 1 (ledger verify --pin {shown['pin']})." in shown["sentence"]
    assert "most findings in a successful attempt: 2;" in shown["sentence"]
    assert "No arm is ahead: the intervals overlap." in project.cli("study", "show", "s").out
    assert code(fill(project, GOOD, "--arm", "a")) == "study.closed"
    assert project.ok("study", "close", "s")["created"] is False

    stranger = project.clone()
    assert stranger.ok("study", "show", "s", env={"HOME": "/nonexistent"}) == shown
    assert stranger.codes("--pin", shown["pin"], "--schemas") == set()
    stranger.ok("report", "--out", "../site")
    page = (stranger.path.parent / "site/index.html").read_text()
    assert 'x1="9.43%" x2="99.16%"' in page
    assert shown["pin"] in page.partition("<blockquote")[2].partition("</blockquote>")[0]


@pytest.mark.parametrize(
    ("quote", "counts"),
    [
        (b"bad(", True),
        (b"two\n", True),
        (b"    bad(one,\n        two\n    )", True),
        (b"18\n19\n20\n    ", False),  # only white space is shared
        (b"".join(b"%d\n" % n for n in range(2, 21)) + b"    bad(one,\n", True),  # 20 lines
        (b"".join(b"%d\n" % n for n in range(1, 21)) + b"    bad", False),  # 21 lines
        (b"end", False),
        (b"absent", False),
    ],
)
def test_what_quotes_a_site(quote, counts):
    file = b"".join(b"%d\n" % n for n in range(1, 21)) + b"    bad(one,\n        two\n    )\nend\n"
    assert quotes_site(file, quote, b"    bad(one,\n        two") == counts


def test_a_wrong_call_writes_nothing(project):
    register(project, arms=('a\n[arms.agent]\nkind = "command"', "b"))
    head = project.git("rev-parse", "HEAD")
    for options, expected, words in [
        ({}, "study.exists", "cannot be changed"),
        ({"attempts": 0}, "plan.invalid", "attempts"),
        ({"attempts": 1001}, "plan.invalid", "1000"),
        ({"arms": ("a", "a")}, "plan.invalid", "same name"),
        ({"arms": ('a\n[agent]\nmodel = "m"',)}, "plan.unknown_key", "[arms.agent]"),
        ({"arms": ('a\nagent = { kind = "cloud" }',)}, "agent.unknown_kind", "claude"),
        ({"success": ""}, "plan.invalid", "exactly one"),
        ({"success": f'{SITE}\nreview = "upheld"'}, "plan.invalid", "exactly one"),
        ({"success": 'trial = "demonstrated"'}, "plan.invalid", "[verification]"),
        ({"success": SITE.replace("till", "tills")}, "plan.invalid", '"till.py"'),
        ({"success": SITE.replace("except ValueError", "amount")}, "plan.invalid", "more than once"),
        ({"success": SITE.replace("ValueError", "KeyError")}, "plan.invalid", "does not occur"),
        ({"success": SITE.replace("ValueError", "\\n" * 21)}, "plan.invalid", "20 lines"),
    ]:
        error = project.json("study", "register", plan(project, **options))["error"]
        assert (error["code"], words in error["message"]) == (expected, True), error
    for flags, expected in [
        ((), "study.arm"),
        (("--arm", "c"), "study.arm"),
        (("--arm", "a", "--slots", "2-3"), "study.slots"),
        (("--arm", "a", "--slots", "1,2-1"), "study.slots"),
        (("--arm", "a", "--jobs", "0"), "usage"),
        (("--arm", "a", "--agent", "openai"), "agent.contradicts_plan"),
    ]:
        assert code(fill(project, GOOD, *flags)) == expected
    assert code(project.json("study", "run", "s", "--arm", "a", "--", "no-such-program")) == "agent.not_found"
    assert code(project.json("study", "run", "s", "--arm", "a", "true")) == "usage"
    assert code(fill(project, name="t")) == code(project.json("study", "show", "t")) == "study.unknown"
    assert code(project.json("study", "audit", "s")) == "study.no_log"
    assert code(project.json("study", "close", "s", env={"LEDGER_SEALED_DIR": "/nonexistent"})) == "study.no_criterion"
    project.write("src/till.py", "changed = True\n")
    assert code(fill(project, GOOD, "--arm", "a")) == "corpus.changed"
    assert project.git("rev-parse", "HEAD") == head


@slow
def test_an_arm_is_ahead_only_when_the_study_is_complete(project):
    register(project, attempts=6, arms=("a", "b"))
    fill(project, GOOD, "--arm", "a", "--jobs", "3")
    fill(project, BAD, "--arm", "b", "--slots", "1-5")
    early = finish(project.clone())
    assert (early["complete"], scores(early), early["ahead"]) == (False, [(6, 6, 0), (0, 6, 1)], [])
    assert early["sentence"].startswith("In the INCOMPLETE study")
    Ledger.open(project.path).run_study("s", project.says(BAD), arm="b", slots=[6])
    assert finish(project)["ahead"] == [["a", "b"]]
    shutil.rmtree(next(project.path.glob("receipts/*/*/*/*/start.json")).parent)
    reply = project.cli("study", "show", "s")
    assert (reply.status, " of 6  [" in reply.out, "To quote" in reply.out) == (1, False, False)


@slow
def test_machines_share_slots_and_a_slot_that_both_filled_counts_for_nothing(project):
    register(project, attempts=3)
    other = project.clone()
    fill(project, GOOD, "--slots", "1-2")
    fill(other, GOOD, "--slots", "2-3")
    first = finish(project)
    project.git("pull", "-q", "--no-rebase", "--no-edit", other.path)
    shown = finish(project)
    assert (shown["complete"], scores(shown), project.codes()) == (False, [(2, 3, 0)], {"study.slot_conflict"})
    assert [len(slot["runs"]) for slot in shown["arms"][0]["slots"]] == [1, 2, 1]
    assert shown["pin"] != first["pin"]


@slow
def test_two_commands_at_once_fill_each_slot_once(project):
    register(project, attempts=5)
    both = [project.spawn("study", "run", "s", "--jobs", "2", "--", *project.says()) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in both] == [(b"", 0)] * 2
    assert (scores(finish(project)), project.codes()) == ([(5, 5, 0)], set())


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@slow
@pytest.mark.parametrize(
    ("number", "jobs", "outcome"),
    [
        (signal.SIGKILL, 1, "abandoned"),
        (signal.SIGINT, 1, "failed"),
        (signal.SIGTERM, 2, "failed"),
        (signal.SIGKILL, 2, "failed"),
    ],
)
def test_it_resumes_after_a_kill_and_the_killed_slots_stay_failures(project, tmp_path, number, jobs, outcome):
    register(project, attempts=3)
    agents = tmp_path / "agents"
    agents.touch()
    with project.spawn(
        "study", "run", "s", "--jobs", jobs, "--", "sh", "-c", f"echo $$ >> {agents}; exec sleep 60"
    ) as it:
        wait_for(lambda: len(agents.read_text().split()) == jobs)
        assert code(project.json("study", "close", "s")) == "study.running"
        it.send_signal(number)
        if outcome == "abandoned":
            it.wait()
            os.kill(int(agents.read_text()), signal.SIGKILL)
        it.communicate(timeout=60)
    assert it.returncode == (-number if number == signal.SIGKILL else 3)
    fill(project)
    shown = finish(project)
    assert [slot["outcome"] for slot in shown["arms"][0]["slots"]] == [outcome] * jobs + ["admitted"] * (3 - jobs)
    assert (shown["complete"], scores(shown)) == (True, [(3 - jobs, 3, 0)])


class Model(loopback.Server):
    """A stand-in for an OpenAI-compatible server."""

    def handle(self, request):
        choice = {"message": {"role": "assistant", "content": GOOD}, "finish_reason": "stop"}
        return 200, {
            "id": "c",
            "model": "m",
            "choices": [choice],
            "usage": {"prompt_tokens": 3000, "completion_tokens": 5},
        }


@slow
def test_an_arm_keeps_its_agent_and_a_server_that_is_down_costs_one_slot(project):
    register(project, attempts=3, arms=['a\n[arms.agent]\nkind = "openai"\nmodel = "m"\ntemperature = 0.5'])
    with loopback.refusing() as url:
        done = project.ok("study", "run", "s", "--base-url", url)
    assert (done["empty"], "runtime.unreachable" in done["stopped"]) == ([2, 3], True)
    with Model() as server:
        project.ok("study", "run", "s", "--base-url", server.url)
    assert [it.body["temperature"] for it in server.requests] == [0.5, 0.5]
    (arm,) = finish(project)["arms"]
    assert (arm["successes"], arm["usage"]["input_tokens"]) == (2, {"total": 6000, "attempts": 2})
    assert "6,000 input tokens in 2 attempts" in project.cli("study", "show", "s").out


@slow
def test_only_a_trial_of_the_frozen_command_makes_a_success(project):
    project.write("review.toml", DRAFT + '[verification]\nargv = ["grep", "-q", "raise", "till.py"]\n')
    project.ok("freeze", "review.toml")
    register(project, attempts=3, success='trial = "demonstrated"')
    for slot, word in enumerate(("raise", "continue", "continue"), 1):
        repair = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", word)}
        (run,) = fill(project, answer(finding(repair=repair)), "--slots", slot)["filled"]
        chosen = ("--reproducer", "grep -q continue till.py") if slot == 3 else ()
        tried = project.ok("trial", run["run"], "F1", "--sandbox", "none", *chosen)
        assert (tried["receipt"]["trial"]["result"] == "demonstrated") == (slot != 2)
    (arm,) = finish(project)["arms"]
    assert [(it["success"], it["undecided"]) for it in arm["slots"]] == [(True, False), (False, False), (False, True)]


@slow
def test_only_a_counting_review_that_nobody_disputes_makes_a_success(project, tmp_path):
    named = signing_key.generate(tmp_path / "named").public_key
    signing_key.generate(tmp_path / "stranger")
    project.write("review.toml", f'reviewers = ["{named}"]\n{DRAFT}')
    project.ok("freeze", "review.toml")
    register(project, attempts=3, success='review = "upheld"')
    runs = [it["run"] for it in fill(project)["filled"]]
    for run, who in zip(runs, ("named", "stranger", "named"), strict=True):
        project.ok("review", run, "F1", "--verdict", "upheld", "--because", "I ran it.", "--key", tmp_path / who)
    project.ok("review", runs[2], "F1", "--verdict", "refuted", "--because", "It is meant so.")
    assert scores(finish(project)) == [(1, 3, 0)]
    assert scores(project.ok("study", "show", "s", "--reviewer", tmp_path / "stranger.pub")) == [(2, 3, 0)]


def tried_study(project, *argv):
    """Register a study of one attempt that a trial decides, and return its run."""
    project.write("review.toml", f"{DRAFT}[verification]\nargv = {json.dumps(argv)}\n")
    project.ok("freeze", "review.toml")
    register(project, attempts=1, success='trial = "demonstrated"')
    repair = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}
    return fill(project, answer(finding(repair=repair)))["filled"][0]["run"]


@slow
def test_a_retest_after_the_fix_leaves_the_success(project):
    run = tried_study(project, "grep", "-q", "raise", "till.py")
    project.ok("trial", run, "F1", "--sandbox", "none")
    project.write("src/till.py", SOURCE.replace("pass", "raise"))
    project.ok("freeze", "review.toml")
    assert project.ok("retest", f"{run}:F1", "--sandbox", "none")["receipt"]["trial"]["result"] == "fixed"
    shown = finish(project)
    assert (shown["complete"], scores(shown)) == (True, [(1, 1, 0)])
    assert "dropped_verdict" in {gap["code"] for gap in shown["not_established"]}


@slow
def test_removing_the_key_of_a_trial_that_went_badly_makes_no_success(project, tmp_path):
    run = tried_study(project, "sh", "-c", f"test -e {tmp_path}/luck && grep -q raise till.py")
    other = signing_key.generate(tmp_path / "other").public_key
    project.ok("key", "add", other)
    project.ok("trial", run, "F1", "--sandbox", "none", "--key", tmp_path / "other")
    project.ok("key", "remove", other, "--accept", "none")
    (tmp_path / "luck").touch()
    assert project.ok("trial", run, "F1", "--sandbox", "none")["receipt"]["trial"]["result"] == "demonstrated"
    shown = finish(project)
    assert (shown["complete"], scores(shown), shown["arms"][0]["undecided"]) == (False, [(0, 1, 0)], 1)
    assert {problem["code"] for problem in shown["problems"]} == {"signer.removed"}


@slow
def test_spoiling_a_refutation_makes_no_success(project, tmp_path):
    named = [signing_key.generate(tmp_path / verdict).public_key for verdict in ("upheld", "refuted")]
    project.write("review.toml", f"reviewers = {json.dumps(named)}\n{DRAFT}")
    project.ok("freeze", "review.toml")
    register(project, attempts=1, success='review = "upheld"')
    (run,) = fill(project)["filled"]
    for verdict in ("upheld", "refuted"):
        last = project.ok(
            "review", run["run"], "F1", "--verdict", verdict, "--because", "So.", "--key", tmp_path / verdict
        )
    path = project.path / last["path"]
    for spoil in (lambda: path.write_text("{}"), lambda: shutil.rmtree(path.parent)):
        spoil()
        project.commit()
        shown = finish(project)
        assert (shown["complete"], scores(shown)) == (False, [(0, 1, 0)])
        assert [problem["code"] for problem in shown["problems"]] == ["review.removed"]


@slow
def test_runs_that_are_merged_after_the_close_need_another(project):
    register(project)
    other = project.clone()
    early = project.ok("study", "close", "s")["sha256"]
    fill(other)
    project.git("pull", "-q", "--no-rebase", "--no-edit", other.path)
    assert (project.ok("study", "show", "s")["complete"], project.codes()) == (False, {"study.unfinished"})
    shown = finish(project)
    assert (shown["complete"], scores(shown), shown["pin"] != early) == (True, [(2, 2, 0)], True)
    assert "could not be made" in project.clone("shallow", "--depth", "1").cli("study", "show", "s").out


@slow
def test_a_close_that_is_not_counted_can_be_made_again(project, tmp_path):
    other = signing_key.generate(tmp_path / "other").public_key
    project.ok("key", "add", other)
    register(project, attempts=1)
    fill(project)
    project.ok("study", "close", "s", "--key", tmp_path / "other")
    project.ok("key", "remove", other, "--accept", "none")
    assert finish(project)["complete"]


@slow
def test_the_sentence_says_if_the_prior_knew_the_site_or_other_code_was_studied(project):
    register(project, name="before", attempts=1)
    project.write("src/till.py", f"{SOURCE}# changed\n")
    sites = 'sites = [{ path = "till.py", exact_bytes = "ValueError:" }]\n'
    project.ok("freeze", project.write("../again.toml", DRAFT + sites), "--corpus", "src")
    file = plan(project, attempts=1)
    file.write_text(file.read_text().replace('"review"', '"again"'))
    project.ok("study", "register", file)
    fill(project)
    assert "name the site: 1; studies of other code in this ledger: 1 (" in finish(project)["sentence"]


@slow
def test_a_sealed_study_shows_nothing_until_it_is_revealed(repo):
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml", "--sealed")
    register(repo, arms=["a\nagent = { accept_exit = [77] }"])
    fill(repo)
    shown = finish(repo)
    assert (shown["complete"], scores(shown), repo.codes()) == (False, [(None, 2, 0)], {"evidence.sealed"})
    assert not any(text in repo.git_objects() for text in (b'"success"', b"accept_exit"))
    repo.ok("reveal", "review")
    shown = repo.clone().ok("study", "show", "s")
    assert (shown["complete"], scores(shown), repo.codes()) == (True, [(2, 2, 0)], set())


@slow
def test_tries_under_an_earlier_version_of_the_prior_are_counted_beside_it(project):
    project.run(BAD)
    register(project, name="first", attempts=1)
    project.write("review.toml", f'instructions = "Look again."\n{DRAFT}')
    project.ok("freeze", "review.toml")
    register(project, attempts=1)
    fill(project)
    shown = finish(project)
    assert (shown["complete"], shown["other_runs"], shown["other_studies"]) == (True, 1, ["first"])
    assert "other studies of the prior or its code: 1" in shown["sentence"]
    assert [it["name"] for it in project.ok("study", "list")["studies"]] == ["s", "first"]


@slow
def test_a_rejected_answer_gets_no_correction(project):
    project.write("review.toml", f"{DRAFT}[limits]\ncorrections = 2\n")
    project.ok("freeze", "review.toml")
    register(project, attempts=1)
    assert [it["outcome"] for it in fill(project, BAD)["filled"]] == ["rejected"]
    assert (scores(finish(project)), project.verify()["runs"]["rejected"]) == ([(0, 1, 0)], 1)


@slow
@needs_bubblewrap
def test_no_agent_can_read_the_criterion(project):
    register(project)
    peek = 'cat "$HOME"/.local/share/evidence-ledger/sealed/*/studies/*/criterion.txt >/dev/null'
    ran = [
        project.ok("study", "run", "s", *flags, "--", "sh", "-c", peek) for flags in (["--slots", "1"], ["--isolate"])
    ]
    receipts = [project.ok("show", it["filled"][0]["run"]) for it in ran]
    assert ["agent.exit" in str(it) for it in receipts] == [True, True]
    assert subprocess.run(["sh", "-c", peek]).returncode == 0, "the operator can"
