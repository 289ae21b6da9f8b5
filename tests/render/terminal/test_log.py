import os
import pty
import re
import subprocess
from datetime import UTC, date, datetime

import pytest

from ledger import Ledger
from ledger.core.errors import UsageError
from ledger.views import filters
from tests.render.ledgers import CONTROLS

pytestmark = pytest.mark.slow


def names(sample, *flags):
    by_id = {document["run"]: name for name, document in sample.runs.items()}
    return [by_id.get(row["run"], "trial") for row in sample.project.ok("log", *flags)["runs"]]


def test_every_run_is_listed_newest_first(sample):
    document = sample.project.ok("log")
    assert names(sample) == "open sealed again empty html hostile failed rejected admitted trial tried".split()  # noqa: SIM905
    assert (document["result"], document["total"], document["matched"]) == ("incomplete", 11, 11)
    assert {problem["code"] for problem in document["problems"]} == {"evidence.sealed", "run.open"}
    receipts = [receipt for row in document["runs"] for receipt in row["receipts"]]
    assert [(it["outcome"], it["basis"], it["codes"]) for it in receipts if it["basis"] != "recomputed"] == [
        ("admitted", "sealed", []),
        ("failed", "attested", ["agent.exit"]),
    ]


def test_text_has_a_line_for_each_run_and_the_limits_of_each_claim(sample):
    reply = sample.project.cli("log")
    assert reply.status == 0
    assert "This is not a pass" in reply.out.splitlines()[0] and "This is not a pass" in reply.err
    assert re.search(rf"^{sample.runs['failed']['run']} +failed +review@\w+ +agent.exit \(attested\)$", reply.out, re.M)
    assert "later: review: refuted; review that does not count; trial: demonstrated" in reply.out
    assert len(re.findall(r"^    F\d", reply.out, re.M)) == reply.out.count("not established: ") == 10
    assert "not established: that the claim is true, that it is filed correctly" in reply.out
    assert "repair_works" not in reply.out
    assert not set(CONTROLS) & set(reply.out)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--outcome failed --outcome open", "open failed"),
        ("--outcome No-Findings,demonstrated", "empty trial"),
        ("--prior gate", "trial tried"),
        ("--prior review --outcome admitted", "again admitted"),
        ("--prior review.toml --outcome admitted", "again admitted"),
        ("--path ./till.py", "again rejected admitted"),
        ("--path *.sh", "trial tried"),
        ("--path till", ""),
        ("--since yesterday -n 2", "open sealed"),
        ("--until 2020-01-01", ""),
    ],
)
def test_filters(sample, flags, expected):
    assert names(sample, *flags.split()) == expected.split()


def test_a_hash_or_a_path_names_one_version_of_a_prior(sample):
    prior = sample.project.ok("show", sample.runs["empty"]["run"])["run"]["chain"][0]
    assert names(sample, "--prior", prior["sha256"][:6]) == ["open", "again", "empty"]
    assert names(sample, "--prior", prior["path"]) == ["open", "again", "empty"]


def test_a_filtered_list_says_what_it_leaves_out(sample):
    assert (
        "Showing 1 of 11 runs, the newest of 3 that match" in sample.project.cli("log", "--outcome=rejected", "-n1").out
    )
    assert "No run matches, of 11" in sample.project.cli("log", "--outcome", "refused").out


@pytest.mark.parametrize(
    ("flags", "code", "hint"),
    [
        ("--outcome faild", "filter.outcome", '"failed"'),
        ("--prior reveiw", "prior.unknown", '"review"'),
        ("--since 01/02/2024", "filter.date", "2026-03-31"),
        ("--since 2026-02-30", "filter.date", "not a date"),
        ("--since 999999w", "filter.date", "not a date"),
        ("--since today --until 3d", "filter.date", "Swap"),
        ("-n -1", "usage", "negative"),
    ],
)
def test_a_filter_that_could_match_nothing_is_an_error(sample, flags, code, hint):
    reply = sample.project.cli("log", "--json", *flags.split())
    assert (reply.status, reply.json["error"]["code"]) == (2, code)
    assert hint in reply.err


@pytest.mark.parametrize(
    ("value", "since", "until"),
    [
        ("2026-03-01", "2026-03-01T00:00:00.000Z", "2026-03-01T23:59:59.999Z"),
        (date(2026, 3, 1), "2026-03-01T00:00:00.000Z", "2026-03-01T23:59:59.999Z"),
        ("yesterday", "2026-03-30T00:00:00.000Z", "2026-03-30T23:59:59.999Z"),
        ("2026-03-01T01:30+02:00", "2026-02-28T23:30:00.000Z", "2026-02-28T23:30:00.000Z"),
        ("2026-03-01 01:30:05Z", "2026-03-01T01:30:05.000Z", "2026-03-01T01:30:05.000Z"),
        ("2 weeks ago", "2026-03-17T12:00:00.000Z", "2026-03-17T12:00:00.000Z"),
    ],
)
def test_dates(value, since, until):
    now = datetime(2026, 3, 31, 12, tzinfo=UTC)
    assert (filters.instant(value, "--since", now), filters.instant(value, "--until", now)) == (since, until)


def test_python_takes_one_value_or_several(sample):
    found = Ledger(sample.project.path).log(outcome="failed", prior=["review", "gate"])
    assert [row.run for row in found.runs] == [sample.runs["failed"]["run"]]
    with pytest.raises(UsageError):
        Ledger(sample.project.path).log(outcome="clean")


def test_an_empty_ledger_is_no_pass(project, tmp_path):
    reply = project.cli("log")
    assert "ledger.no_runs" in reply.out and "holds no run" in reply.out
    assert project.json("show")["error"]["code"] == "run.unknown"
    assert project.ok("report", "--out", tmp_path / "out")["result"] == "incomplete"
    project.run()
    reply = project.cli("log")
    assert reply.out.splitlines()[-1].startswith("The record verifies") and reply.err == ""


def on_a_terminal(sample, *args, **env):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": "60", "NO_COLOR": "", "FORCE_COLOR": ""} | env
    with sample.project.spawn(*args, stdout=theirs, stderr=subprocess.DEVNULL, env=env):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # how Linux says that the other end closed
            pass
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_and_folded_lines_but_none_of_the_agents_escapes(sample):
    shown = on_a_terminal(sample, "show", sample.runs["hostile"]["run"])
    assert "\x1b[1;4m1 + 2\x1b[0m" in shown
    plain = re.sub(r"\x1b\[[0-9;]+m", "", shown).replace("\r\n", "\n")
    assert not set(CONTROLS) & set(plain)
    assert max(len(line) for line in plain.splitlines() if re.match(r"  [ +-] [|:] ", line)) <= 60
    assert "\x1b" not in on_a_terminal(sample, "log", NO_COLOR="1", FORCE_COLOR="1")
    assert "\x1b[1;31mfailed" in sample.project.cli("log", env={"FORCE_COLOR": "1", "NO_COLOR": ""}).out


def test_a_closed_pipe_and_an_ascii_locale(sample):
    with sample.project.spawn("log", env={"PYTHONIOENCODING": "ascii"}) as process:
        process.stdout.close()
        assert (process.stderr.read().count(b"\n"), process.wait()) == (1, 0)


def test_shell_completion(sample):
    def offered(line):
        words = f"ledger {line}"
        env = {"_LEDGER_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return sample.project.installed(env=env).out.split()

    run = sample.runs["failed"]["run"]
    assert "log" in offered("lo")
    assert set(offered("show ")) >= {"latest", *(document["run"] for document in sample.runs.values())}
    assert offered(f"-C {sample.project.path / 'src'} show {run[16:24]}") == [run[16:]]
    assert offered("log --prior ") == ["embargo", "gate", "review"]


def test_the_count_keeps_trials_apart_from_the_agents_runs(sample):
    trials = sum(row["kind"] == "trial" for row in sample.project.ok("log")["runs"])
    runs, _, rest = sample.project.cli("log").out.splitlines()[-1].partition(f", and {trials} trial")
    assert "demonstrated" in rest and "demonstrated" not in runs
