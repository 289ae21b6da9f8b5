"""Lists of tests, from reports in the shapes that runners give them. `tests/trials/test_runners.py` runs real ones."""

import json

import pytest

from ledger.core.protocols.trials import junit
from ledger.core.protocols.trials.results import CommandOutcome
from ledger.core.protocols.trials.tasks import Exit, Task
from ledger.sandboxes import base, reports


def listed(*texts):
    found = reports.of_files([text.encode() for text in texts])
    return found if found is None else junit.statuses(found)


def suite(name, *inside):
    return f'<testsuite name="{name}">{"".join(inside)}</testsuite>'


def case(name, inside="", group="test"):
    return f'<testcase classname="{group}" name="{name}">{inside}</testcase>'


def test_a_test_is_known_by_its_suites():
    """Node.js gives every test the same class."""
    both = suite("bus", case("free", "<failure/>")) + suite("tram", suite("night", case("free")))
    report = f"<testsuites>{both}</testsuites>"
    assert listed(report) == {"bus::test::free": "failed", "tram::night::test::free": "passed"}


def test_a_twin_cannot_hide_a_failure():
    assert listed(suite("", case("a"), case("a", "<failure/>"))) == {"test::a": "failed", "test::a #2": "passed"}


def test_a_pass_at_a_later_attempt_is_no_pass():
    assert listed(suite("pytest", case("a"), case("a", "<failure/>"))) == {"test::a": "failed"}
    assert listed(suite("pytest", case("a"), case("a"))) == {"test::a": "flaky"}
    surefire = suite("test", case("a", "<flakyFailure/>"), case("b", "<failure/><rerunFailure/>"))
    assert listed(surefire) == {"test::a": "flaky", "test::b": "failed"}


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;"])
def test_colour_codes_do_not_spoil_a_report(escape):
    assert listed(suite("", case("a", f"<failure>{escape}[31mred</failure>"))) == {"test::a": "failed"}


def test_one_broken_report_spoils_the_list():
    assert listed(suite("", case("a")), "<testsuite><testcase") is None
    assert listed('{"testResults": [{}]}') is None


def test_ids_that_vary_are_known_by_what_they_share():
    runs = (Exit("exit", 0, tests=f"passed t::key[{it}]\n".encode()) for it in ("9f2c", "07ab"))
    assert CommandOutcome(list(runs), folds=True).passing == {"t::key*"}


def test_a_file_that_jest_cannot_load():
    report = {"testResults": [{"name": "/corpus/a.test.js", "status": "failed", "assertionResults": []}]}
    assert listed(json.dumps(report)) == {"a.test.js": "uncollected"}


@pytest.mark.parametrize(
    ("output", "tests"),
    [
        (
            "     Running tests/a.rs (x)\ntest one ... \x1b[32mok\x1b[0m\ntest two ... ignored, slow\n"
            "   Doc-tests fares\ntest src/lib.rs - fare (line 9) ... FAILED\n",
            {"tests/a.rs::one": "passed", "tests/a.rs::two": "skipped", "fares::src/lib.rs - fare": "failed"},
        ),
        (
            "--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nFAIL\tm/one\t0.1s\nFAIL\tm/two [build failed]\n",
            {"m/one::TestA": "failed", "m/one::TestA/b": "skipped", "m/two": "uncollected"},
        ),
        (
            "TAP version 13\n# Subtest: bus\n    # Subtest: free\n    ok 1 - free # TODO\nok 1 - bus\n",
            {"bus::free": "skipped", "bus": "passed"},
        ),
    ],
)
def test_runners_that_write_no_file(output, tests):
    assert junit.statuses(reports.of_run([], output.encode())) == tests


@pytest.mark.parametrize("report", ["out", "out/*.xml", "**/?.xml"])
def test_a_folder_or_a_glob_of_reports(report):
    script = "mkdir out" + "".join(f"; echo '{suite('', case(it))}' > out/{it}.xml" for it in "ab")
    (end,) = base.create("none", base.SandboxSettings()).run(
        {}, [Task("t", ["sh", "-c", script], 60, {}, report=report)]
    )
    assert end.tests == b"passed test::a\npassed test::b\n"
