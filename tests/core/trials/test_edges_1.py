"""Trial rules 1 on events and endings that an honest run seldom has."""

import json

import pytest

from ledger.core import trials
from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.core.format.trial import Probe, Step, Verification
from ledger.core.trials.task import Exit, Task, exited
from ledger.core.trials.v1 import patches, planning, relay, results
from tests.core.trials.trial_cases import ISOLATED, RUN, case, finding, frozen

TASKS = [Task(name, ["true"], 1, {}) for name in "ab"]
CREATED, DONE = {"type": "turn.created"}, {"type": "turn.done", "state": {"status": "done"}}
PLAIN = Verification(argv=["test"])


def asked(name="exec", type="truefoundry-system"):
    function = {"name": name, "arguments": json.dumps({"command": relay.COMMAND})}
    call = {"id": "1", "function": function, "tool_info": {"name": name, "type": type}}
    return {"type": "model.message", "tool_calls": [call]}


def answered(names="ab", ended="exit", code=0, *, id="1", response=None, **content):
    sent = {name: sha256(data) for name, data in relay.uploads({}, TASKS).items()}
    exits = [{"name": name, "ended": ended, "code": code, "output": "", "cut": False} for name in names]
    response = {"exitCode": 0, "result": json.dumps({"sha256": sent, "exits": exits})} | (response or {})
    text = json.dumps({"success": True, "response": response} | content)
    return {"type": "tool.response", "tool_call_id": id, "content": text}


def turn(answer):
    return [CREATED, asked(), answer, DONE]


@pytest.mark.parametrize(
    ("answer", "exits"),
    [
        (answered(), [exited(0)] * 2),
        (answered(ended="timeout"), [Exit("timeout")] * 2),
        (answered(code=None), [Exit("exit")] * 2),
        (answered(response={"exitCode": 1, "result": "why"}), [Exit("not_started", 1, b"why"), Exit("not_started", 1)]),
    ],
)
def test_the_exits_that_events_show(answer, exits):
    assert relay.reduce(turn(answer), {}, TASKS) == exits


@pytest.mark.parametrize(
    ("events", "code"),
    [
        ([{"type": "thread.created"}, *turn(answered())], "relay.deviated"),
        ([CREATED, *turn(answered())], "relay.deviated"),
        ([CREATED, asked("run"), answered(), DONE], "relay.deviated"),
        ([CREATED, asked(type="mcp"), answered(), DONE], "relay.deviated"),
        ([CREATED, asked(), answered()], "relay.unfinished"),
        ([CREATED, asked(), answered(), DONE | {"state": {"status": "error"}}], "relay.unfinished"),
        ([CREATED, asked(), answered(), answered(), DONE], "relay.malformed"),
        ([CREATED, answered(), asked(), DONE], "relay.malformed"),
        (turn(answered(id="2")), "relay.malformed"),
        (turn(answered("a")), "relay.malformed"),
        (turn(answered(success=1)), "relay.malformed"),
        (turn(answered(response={"exitCode": False})), "relay.malformed"),
        (turn(answered(success=False)), "sandbox.failed"),
        (turn(answered(error="late")), "sandbox.failed"),
    ],
)
def test_events_that_show_no_exits(events, code):
    with pytest.raises(relay.RelayError) as caught:
        relay.reduce(events, {}, TASKS)
    assert caught.value.code == code


def test_a_call_may_share_an_event_with_its_answer():
    assert relay.reduce([CREATED, asked() | answered(), DONE], {}, TASKS) == [exited(0)] * 2


@pytest.mark.parametrize(("code", "reason"), [(None, "not_started"), (-9, "signal"), (137, "signal")])
def test_an_exit_that_is_none(code, reason):
    assert results.unusable(Step.model_construct(ended="exit", exit_code=code)) == reason


def test_a_status_of_0_is_no_answer_after_a_timeout():
    assert results.probe_answer("timeout", 0) == "inconclusive"
    tried, ends = case(PLAIN), {"original": exited(1), "repaired": exited(0), "sabotaged": Exit("timeout", 0)}
    report = results.report(tried, RUN, [ends[step.on] for step in tried.steps], ISOLATED)
    assert report.result == "demonstrated"
    assert "sabotage_noticed" not in [gap.code for gap in results.gaps(tried, report)]


@pytest.mark.parametrize("weaker", [{"network": "unknown"}, {"separate": False}])
def test_isolation_needs_both_its_halves(weaker):
    report = results.report(tried := case(PLAIN), RUN, [exited(1)] * 3, ISOLATED.model_copy(update=weaker))
    assert "isolation" in [gap.code for gap in results.gaps(tried, report)]


def test_a_probe_is_given_the_file_once_and_an_example_in_its_place():
    task = planning.probe_task("p", Probe(argv=["p", "--in={file}"], positive="y", negative="n"), "a", "text")
    assert (task.argv, task.overlay["a"].data) == (["p", "--in=./a"], b"text")


def test_probes_are_numbered_among_the_conditions_that_have_one():
    probe = Probe(argv=["p"], positive="y", negative="n")
    conditions = [Condition(id=f"K{n}", name="n", description="d", probe=it) for n, it in enumerate((None, probe))]
    assert [step.task.name for step in case(conditions=conditions).steps] == ["probe-1"]


def test_a_name_with_a_space_ends_in_a_tab():
    assert b"--- a/a b\t\n" in patches.unified("a b", b"old\n", b"new\n")


def on_trial(**claim):
    return trials.of(1, frozen({"a.txt": b"old\n"}, verification=PLAIN), finding(**claim))


def test_the_patch_lies_below_the_folder_and_needs_a_repair():
    assert b"--- a/a.txt\n" in on_trial().patch() and b"--- a/src/a.txt\n" in on_trial().patch("src")
    assert on_trial(after=None).patch() == b""


def test_recorded_exits_come_from_the_report_unless_they_were_relayed(monkeypatch):
    trial, exits = on_trial(), [exited(1, b"."), exited(0), exited(1)]
    assert trial.recorded_exits(None, trial.report(RUN, exits, ISOLATED), None) == exits
    monkeypatch.setattr("ledger.core.trials.recompute.relayed_exits", lambda *_: None)
    relayed = trial.report(RUN, exits, ISOLATED.model_copy(update={"sandbox": "trueforge"}))
    assert trial.recorded_exits(None, relayed, None) is None
