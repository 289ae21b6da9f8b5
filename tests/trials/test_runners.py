"""Real test runners, found and run with no flag: as the control of a trial, and as the judge of a retest."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.trials import projects
from tests.trials.projects import claim, needs, retested, verdict

pytestmark = [pytest.mark.slow, needs_bubblewrap]
MODULES = os.environ.get("LEDGER_TEST_NODE_MODULES")
needs_modules = pytest.mark.skipif(not MODULES, reason="needs Jest, Vitest and Mocha in LEDGER_TEST_NODE_MODULES")
QUOTE = "150 * zones"


class Runner(NamedTuple):
    """`test` is the text of a test file, with NAME, ZONES and PRICE to fill in. `skip` is an edit that skips it."""

    files: dict[str, str]
    path: str
    test: str
    command: str
    skip: tuple[str, str]
    mended: str = "150 * Math.max(zones, 0)"

    def test_file(self, name, zones, price):
        text = self.test.replace("NAME", name).replace("ZONES", str(zones)).replace("PRICE", str(price))
        return {self.path.replace("NAME", name): text}


def javascript(script, head, command, export="exports.fare =", kind="commonjs"):
    package = json.dumps({"type": kind, "scripts": {"test": script}})
    files = {"fares.js": f"{export} (zones) => {QUOTE};\n", "package.json": package}
    test = f"{head}\ndescribe('fares', () => {{ it('NAME', () => {{ assert.equal(fare(ZONES), PRICE) }}) }});\n"
    return Runner(files, "test/NAME.test.js", test, command, (" it('", " it.skip('"))


PYTHON = {"fares.py": f"def fare(zones):\n    return {QUOTE}\n"}
REQUIRES = "const assert = require('assert'), { fare } = require('../fares');"
IMPORTS = "import assert from 'assert'; import { fare } from '../fares'; import { describe, it } from 'vitest';"
RUNNERS = {
    "pytest": Runner(
        PYTHON,
        "tests/test_NAME.py",
        "import pytest, fares\ndef test_NAME():\n    assert fares.fare(ZONES) == PRICE\n",
        "pytest tests/test_below.py",
        ("def ", "@pytest.mark.xfail\ndef "),
        "150 * max(zones, 0)",
    ),
    "unittest": Runner(
        PYTHON,
        "test_NAME.py",
        "import unittest, fares\nclass T(unittest.TestCase):\n"
        "    def test_NAME(self):\n        self.assertEqual(fares.fare(ZONES), PRICE)\n",
        "python -m unittest test_below",
        ("class ", "@unittest.skip('later')\nclass "),
        "150 * max(zones, 0)",
    ),
    "node --test": javascript(
        "node --test", f"{REQUIRES} const {{ describe, it }} = require('node:test');", "node --test test/below.test.js"
    ),
    "jest": javascript("jest", REQUIRES, "jest below"),
    "mocha": javascript("mocha --bail", REQUIRES, "mocha test/below.test.js"),
    "vitest": javascript("vitest", IMPORTS, "vitest run below", "export const fare =", "module"),
    "cargo": Runner(
        {
            "src/lib.rs": f"pub fn fare(zones: i32) -> i32 {{\n    {QUOTE}\n}}\n",
            "Cargo.toml": '[package]\nname = "fares"\nversion = "1.0.0"\nedition = "2021"\n',
        },
        "tests/NAME.rs",
        "#[test]\nfn NAME() { assert_eq!(fares::fare(ZONES), PRICE) }\n",
        "cargo test --test below",
        ("fn ", "#[ignore]\nfn "),
        "150 * zones.max(0)",
    ),
    "go": Runner(
        {
            "fares.go": f"package fares\n\nfunc Fare(zones int) int {{ return {QUOTE} }}\n",
            "go.mod": "module fares\ngo 1.21\n",
        },
        "NAME_test.go",
        'package fares\nimport "testing"\nfunc Test_NAME(t *testing.T) { if Fare(ZONES) != PRICE { t.Fail() } }\n',
        "go test -run below",
        ("{ if ", "{ t.Skip(); if "),
        "150 * max(zones, 0)",
    ),
}
NEEDS = {"node --test": needs("node"), "cargo": needs("cargo")}
NEEDS["go"] = pytest.mark.skipif(not os.environ.get("LEDGER_TEST_GO"), reason="takes minutes: set LEDGER_TEST_GO")
NEEDS |= dict.fromkeys(("jest", "mocha", "vitest"), needs_modules)
RUSTUP = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))


def on(*names):
    return pytest.mark.parametrize("name", [pytest.param(it, marks=NEEDS.get(it, ())) for it in names])


@pytest.fixture
def create(name, tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def create(files):
        project = projects.create(tmp_path / "fares", RUNNERS[name].files | files)
        if name == "unittest":
            projects.bare_environment(project, sys.executable)
        if NEEDS.get(name) is needs_modules:
            (project.path / "node_modules").symlink_to(MODULES)
        return project

    return create


@on(*RUNNERS)
def test_the_suite_is_a_control_and_a_retest_needs_the_very_test(name, create):
    runner = RUNNERS[name]
    (source, text), below = next(iter(runner.files.items())), runner.test_file("below", -1, 0)
    project = create(runner.test_file("two", 2, 300) | below)
    real, crude = projects.reports(project, *(claim(source, QUOTE, it) for it in (runner.mended, "0 * zones")))
    assert [(verdict(it), it["suite"]) for it in (real, crude)] == [("demonstrated", "passed"), ("breaks", "broken")]
    assert any("below" in it for it in real["tests"]["fixed"]) and any("two" in it for it in crude["tests"]["broken"])

    ((path, test),) = below.items()
    assert retested(project, {path: test.replace(*runner.skip)}) == "test_missing"
    assert retested(project, {path: test, source: text.replace(QUOTE, runner.mended)}) == "fixed"
    assert not project.codes()


@on("pytest", "node --test", "vitest", "mocha")
def test_a_reproducer_for_the_projects_runner(name, create):
    runner = RUNNERS[name]
    project, source = create(runner.test_file("two", 2, 300)), next(iter(runner.files))
    below = runner.test_file("below", -1, 0)
    (report,) = projects.reports(project, claim(source, QUOTE, runner.mended, runner.command, below))
    assert (verdict(report), report["suite"]) == ("demonstrated", "passed")


@on("jest", "vitest", "mocha")
def test_a_reproducer_may_run_a_whole_suite_that_has_an_old_failure(name, create):
    runner = RUNNERS[name]
    project = create(runner.test_file("two", 2, 300) | runner.test_file("old", 1, 1))
    command = {"jest": "npm test", "vitest": "vitest run", "mocha": "mocha"}[name]
    (report,) = projects.reports(
        project, claim("fares.js", QUOTE, runner.mended, command, runner.test_file("below", -1, 0))
    )
    assert (verdict(report), report["suite"]) == ("demonstrated", "partial")
    narrowed = {
        "jest": {"jest.config.json": '{"testMatch": ["**/two*"]}'},
        "vitest": {"vitest.config.js": "export default { test: { include: ['**/two*'] } }"},
        "mocha": {".mocharc.json": '{"spec": "test/two*"}'},
    }
    assert retested(project, narrowed[name]) == "test_missing"


@on("mocha")
def test_mocha_names_its_tests_to_a_retest_whatever_its_settings(name, create):
    runner = RUNNERS[name]
    project, below = create(runner.test_file("two", 2, 300)), runner.test_file("below", -1, 0)
    (report,) = projects.reports(project, claim("fares.js", QUOTE, runner.mended, "mocha -R dot", below))
    assert report["tests"]["fixed"] == ["fares::below"]
    for settings, ending in {
        '{"ignore": "test/below*"}': "test_missing",
        '{"grep": "nothing"}': "test_missing",
        '{"dry-run": true}': "not_collected",
        '{"parallel": true, "jobs": 2, "pass-on-failing-test-suite": true}': "still_fails",
    }.items():
        assert retested(project, {".mocharc.json": settings}) == ending, settings


@on("mocha")
def test_every_runner_of_a_test_script_is_a_control(name, create):
    runner, package = RUNNERS[name], json.dumps({"scripts": {"test": "mocha test/none* && mocha test/two*"}})
    project = create(runner.test_file("none", 0, 0) | runner.test_file("two", 2, 300) | {"package.json": package})
    script = "node -e 'process.exit(require(\"./fares\").fare(-1) ? 1 : 0)'"
    found = projects.reports(project, *(claim("fares.js", QUOTE, it, script) for it in (runner.mended, "0 * zones")))
    assert [(verdict(it), it["suite"]) for it in found] == [("demonstrated", "passed"), ("breaks", "broken")]


@on("mocha", "jest")
def test_a_script_with_two_runners_can_decide(name, create):
    runner = RUNNERS[name]
    package = json.dumps({"scripts": {"test": f"{name} test/below* && {name} test/two*"}})
    tests = runner.test_file("below", -1, 0) | runner.test_file("below2", 1, 150) | runner.test_file("two", 2, 300)
    (report,) = projects.reports(create(tests | {"package.json": package}), claim("fares.js", QUOTE, runner.mended))
    assert (verdict(report), report["suite"]) == ("demonstrated", "passed")
