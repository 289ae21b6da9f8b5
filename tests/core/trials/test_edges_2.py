"""Trial rules 2 on endings and records that an honest run seldom has."""

import json
from dataclasses import replace
from types import SimpleNamespace as Stub
from unittest import mock

import pytest

from ledger.core import trials
from ledger.core.decoders.v1 import transcript
from ledger.core.format.trial import Verification
from ledger.core.trials.base import Mismatch
from ledger.core.trials.task import Exit, File
from ledger.core.trials.v2 import junit, paths
from ledger.core.trials.v2.outcomes import Outcome
from ledger.core.trials.v2.trial import answered
from tests.core.trials.test_released import CONDITIONS
from tests.core.trials.test_released_2 import relayed, reply
from tests.core.trials.test_rules_2 import FILES, NO_IMPORT, claim, ending, judged, on_trial
from tests.core.trials.trial_cases import ISOLATED, RUN, frozen


def test_an_unknown_version_is_refused():
    with pytest.raises(LookupError, match="trial rules 0"):
        trials.relay(0)


def test_a_status_of_0_is_no_pass_after_a_timeout_or_in_the_setup():
    assert not Outcome([Exit("timeout", 0)]).passed and not Outcome([Exit("exit", 0, in_setup=True)]).passed


def test_what_counts_as_not_collected():
    assert not Outcome([ending("0 a+"), ending("1 a-")]).not_collected
    assert Outcome([replace(ending("0 a-"), output=NO_IMPORT.output)]).not_collected
    report = b'<testsuite><testcase classname="unittest.loader._FailedTest"><error/></testcase></testsuite>'
    assert junit.listing(report).startswith(b"uncollected ")


def test_the_deciding_command_is_not_its_own_guard():
    assert "control" in judged("0 a-", "0 a+")[1]


def test_a_guard_that_passes_only_with_the_repair_guards_nothing():
    assert "control" in judged(1, 0, guard=(1, 0))[1]


def test_a_path_as_seen_from_a_folder():
    assert [paths.below(folder, "src/a") for folder in ("", "src", "s")] == ["src/a", "a", None]


def test_a_probe_does_not_say_how_the_trial_was_judged():
    trial = trials.of(2, frozen(FILES, CONDITIONS, verification=Verification(argv=["t"], report="r")), claim())
    report = trial.report(RUN, [ending(it) for it in (0, "1 a-", "1 a-", 1, "0 a+", "0 a+")], ISOLATED)
    assert "report_honest" in [gap.code for gap in trial.gaps(report)]


def test_a_finding_in_a_test_is_sabotaged_all_the_same():
    (step,) = (it for it in on_trial(claim(path="tests/t.txt")).steps if it.on == "sabotaged")
    assert b"sabotaged" in step.task.overlay["tests/t.txt"].data


def test_a_retest_does_not_write_its_reproducer_over_newer_code():
    prior, tried = frozen(FILES), claim(reproducer={"command": "true", "files": [{"path": "new.sh", "text": ""}]})
    retest = trials.retest(trials.of(2, prior, tried, answered(prior, tried)), [], frozen(FILES | {"new.sh": b""}))
    with pytest.raises(Mismatch, match=r"new\.sh"):
        _ = retest.steps


def test_exits_are_not_known_without_their_evidence():
    trial = on_trial(report=True)
    report = trial.report(RUN, [ending("1 a-")] * 5, ISOLATED)
    kept = {step.tests: b"failed a\n" for step in report.steps}
    assert trial.recorded_exits(None, report, kept.get) == [ending("1 a-")] * 5
    kept.popitem()
    assert trial.recorded_exits(None, report, kept.get) is None


@pytest.mark.parametrize("listed", ["failed <masked>\n", "passed a\n", None])
def test_the_lists_must_have_the_statuses_that_the_relay_shows(listed):
    trial = on_trial(report=True)
    isolation = ISOLATED.model_copy(update={"sandbox": "trueforge"})
    report = trial.report(RUN, [ending("0 a-")] * 5, isolation)
    files, tasks = {path: File(data) for path, data in FILES.items()}, [step.task for step in trial.steps]
    log = relayed(json.dumps(reply(files, tasks, *[{"tests": listed}] * 5)))
    given = Stub(sessions=[Stub(role="relay", id="s")]), report, lambda _: b"failed a\n"
    with mock.patch.object(transcript, "read", return_value=log):
        if listed == "failed <masked>\n":
            assert trial.recorded_exits(*given) == [ending("0 a-")] * 5
        else:
            with pytest.raises(Mismatch, match="relay's events show"):
                trial.recorded_exits(*given)
