import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.store.claims import QuotedText
from ledger.views import excerpts
from tests.render.ledgers import CONTROLS, HOSTILE, SCRIPT


def shown(sample, name, *flags):
    reply = sample.project.cli("show", sample.runs[name]["run"], *flags)
    assert reply.status == 0, reply.err
    return reply.out


def test_a_claim_stands_beside_its_code_its_condition_and_its_limits(sample):
    text = shown(sample, "admitted", "--context", "1")
    excerpt = (
        "\n\n    5 |             amount += float(text)\n  > 6 |         except ValueError:\n  > 7 |             pass\n"
    )
    assert excerpt + "    8 |     return amount\n\n" in text
    assert "| K1: swallowed error\n    | An exception is caught and nothing tells the caller." in text
    assert "  - |             pass\n  + |             raise" in text
    limits = ("that the claim is true", "that it is filed correctly", "that its repair works", "completeness: That")
    assert all(limit in " ".join(text.split()) for limit in limits) and "more thing" not in text
    assert "amount = 0.0" not in shown(sample, "admitted", "--context", "99"), "the frozen file, not today's"


def test_the_chain_ends_in_a_command_that_works(sample):
    run = sample.project.ok("show", sample.runs["admitted"]["run"])["run"]
    assert [link["type"] for link in run["chain"]] == ["Prior", "Start", "Receipt"]
    assert all((sample.project.path / link["path"]).is_file() for link in run["chain"])
    command = shlex.split(shown(sample, "admitted").splitlines()[-1])
    assert command == ["ledger", "verify", "--pin", sample.runs["admitted"]["sha256"]]
    assert sample.project.json(*command[1:])["pins"]["covered"] > 3


def test_runs_that_went_wrong_say_why(sample):
    failed = shown(sample, "failed")
    assert "agent.exit (party: agent)" in failed and "exit 7" in failed and "Only the signer attests" in failed
    assert f"stderr.txt\n  | {SCRIPT}" in failed
    assert "quote.absent" in shown(sample, "rejected") and "| not in the file" in shown(sample, "rejected")
    assert "response.txt\n  | <!doctype html>" in shown(sample, "html")
    assert "Its result is unknown" in shown(sample, "open")
    assert "absence_of_faults" in shown(sample, "empty")


def test_trials_approvals_and_reviews_follow_the_finding(sample):
    text = shown(sample, "tried")
    assert "verification  original again  exit 1  sh test_empty.sh" in text
    assert "Its patch was approved by SHA256:" in text and "Not established by this trial" in text
    assert "upheld, not counted" in text and "A second key does not prove a second person" in text
    assert "reviews disagree" not in text
    trusting = shown(sample, "tried", "--reviewer", sample.reviewer)
    assert "review: upheld; review: refuted; reviews disagree" in trusting and "not counted" not in trusting


def test_a_trial_is_shown_by_its_own_id(sample):
    (finding,) = sample.project.ok("show", sample.runs["tried"]["run"])["run"]["receipts"][0]["findings"]
    text = sample.project.cli("show", finding["trials"][0]["run"]).out
    assert f"F1 of run {sample.runs['tried']['run']}" in text and "| trying no checks" in text


def test_a_rediscovery_is_pointed_out(sample):
    assert f"But it overlaps F1 of the earlier run {sample.runs['admitted']['run']}" in shown(sample, "again")


@pytest.mark.parametrize("name", ["hostile", "failed", "tried"])
def test_hostile_text_is_visible_and_forges_no_line(sample, name):
    text = shown(sample, name)
    assert not set(CONTROLS) & set(text) and "##[" not in text
    assert r"[bold red]rich[/] {{ 7*7 }} \x1b[2J" in text and r"\u202egnp.exe" in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("The record verifies")]


def test_json_keeps_the_claim_exactly_and_malformed_ones_too(sample):
    reply = sample.project.cli("show", sample.runs["hostile"]["run"], "--json")
    claims = [finding["claim"] for finding in reply.json["run"]["receipts"][0]["findings"]]
    assert (claims[0]["condition"], claims[2:4]) == (HOSTILE, [7, None])
    assert not set(CONTROLS) & set(reply.out)


def test_one_finding_and_a_part_of_a_line(sample):
    text = shown(sample, "hostile", "1")
    assert "F2 " not in text
    assert "  > 3 |     marker = 1 + 2\n      |              ^^^^^\n" in text
    assert "It has F1 to F5" in sample.project.cli("show", sample.runs["hostile"]["run"], "F9").err


def test_ways_to_name_a_run(sample):
    failed = sample.runs["failed"]
    for reference in (failed["run"][16:22], failed["run"].upper(), failed["sha256"][:12], failed["path"]):
        assert sample.project.ok("show", reference)["run"]["run"] == failed["run"]
    assert sample.project.ok("show", "latest")["run"]["run"] == sample.runs["open"]["run"]
    for reference, code in ((failed["run"][:4], "run.ambiguous"), ("nothing", "run.unknown"), ("", "run.unknown")):
        reply = sample.project.cli("show", reference, "--json")
        assert (reply.status, reply.json["error"]["code"]) == (2, code)


@settings(max_examples=150, deadline=None, database=None)
@given(st.text("aé\n", max_size=12), st.text("qü\n", min_size=1, max_size=8), st.text("z\n", max_size=12))
def test_an_excerpt_marks_exactly_the_quote(head, quote, tail):
    text = head + quote + tail
    lines = excerpts.excerpt(QuotedText("a", "", text, len(head), len(head + quote)), 1)
    assert "\n".join(line.quoted for line in lines if line.in_quote) == quote.removesuffix("\n")
    assert all(line.before + line.quoted + line.after == text.split("\n")[line.number - 1] for line in lines)


def test_a_minified_file_and_a_long_quote_are_cut_and_say_so():
    text = "a" * 500_000 + "needle" + "b" * 500_000
    place = QuotedText("a", "", text, 500_000, 500_006)
    (line,) = excerpts.excerpt(place)
    assert line.quoted == "needle" and len(line.before + line.after) < 600
    assert sum(len(change.text) for change in excerpts.repair(place, "needle", "pin")) < 1200
    long = excerpts.excerpt(QuotedText("a", "", "x\n" * 5000, 0, 10_000))
    assert [line.before for line in long if line.number is None] == ["4,794 lines not shown"]


def test_a_diff_shows_line_ends_only_where_they_change():
    def diff(before, after):
        return [change.sign + change.text for change in excerpts.diff(before, after, None)]

    assert diff("a\r\nb\r\n", "a\r\nc\r\n") == [" a", "-b", "+c"]
    assert diff("a\r\nb\r\n", "a\nb\r\n") == ["-a\r", "+a", " b\r"]
    assert diff("a\r\nb\r\n", "a\r\nb\n") == [" a\r", "-b\r", "+b"]
    assert diff("a\n", "a") == ["@the last line loses its line end"]
    assert diff("a", "") == ["-a"]


def test_a_small_change_to_a_long_file_is_still_shown():
    lines = [f"line {number}\n" for number in range(1, 20_001)]
    changed = excerpts.diff("".join(lines), "".join([*lines[:9999], "other\n", *lines[10_000:]]))
    assert [change.text for change in changed if change.sign != " "] == ["line 9997", "line 10000", "other"]
