"""Finding a project's own tests from its files."""

import json
import sys

import pytest

from ledger.core.protocols.trials.tasks import File
from ledger.trials import suites
from tests.project import Project
from tests.trials.projects import bare_environment

UNITTEST = "import unittest"


def found(files, quoted, toolchain=()):
    return suites.find({path: File(text.encode()) for path, text in files.items()}, quoted, toolchain)


def package(test, **scripts):
    return {"package.json": json.dumps({"scripts": {"test": test, **scripts}})}


@pytest.mark.parametrize(
    ("files", "quoted", "runner", "cwd"),
    [
        ({"tests/test_a.py": "def test(): pass"}, "a.py", "pytest", ""),
        ({"tests/test_a.py": UNITTEST}, "a.py", "unittest", ""),
        ({"api/setup.cfg": "", "api/a_test.py": UNITTEST, "test_b.py": ""}, "api/src/a.py", "unittest", "api"),
        (package("node --test"), "a.js", "node --test", ""),
        ({"package.json": "{}", "lib/a.test.mjs": ""}, "a.js", "node --test", ""),
        (package("eslint . && jest --coverage"), "a.js", "jest", ""),
        (package("npm run unit", unit="c8 mocha -R dot"), "a.js", "mocha", ""),
        ({"package.json": '{"devDependencies": {"vitest": "3"}}'}, "a.ts", "vitest", ""),
        (package("./own-runner"), "a.js", "npm test", ""),
        ({"Cargo.toml": "", "sub/Cargo.toml": ""}, "sub/src/lib.rs", "cargo", "sub"),
        ({"go.mod": "", "test_a.py": "", **package("jest")}, "inner/a.go", "go", ""),
        ({"pom.xml": ""}, "src/main/java/A.java", "maven", ""),
        ({"Makefile": "check: all\n", "test_a.py": ""}, "a.c", "make", ""),
        ({"go.mod": ""}, "settings.json", "go", ""),
    ],
)
def test_the_nearest_suite_in_the_quoted_language_is_taken(files, quoted, runner, cwd):
    suite = found(files, quoted)
    assert (suite.runner, suite.cwd) == (runner, cwd)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"Makefile": "test := 1\nall:\n"},
        package('echo "Error: no test specified" && exit 1'),
        {"package.json": "[1"},
        {"package.json": '{"scripts": 3}'},
    ],
)
def test_no_suite_is_made_up(files):
    assert found(files, "a.js") is None


def test_pytest_is_preferred_where_it_is_installed(tmp_path):
    (tmp_path / "lib/python3.11/site-packages/pytest").mkdir(parents=True)
    assert found({"test_a.py": UNITTEST}, "a.py", [tmp_path]).runner == "pytest"
    bare_environment(Project(tmp_path), sys.executable)
    assert found({"test_a.py": UNITTEST}, "a.py", [tmp_path / ".venv", tmp_path]).runner == "unittest"


def test_the_projects_options_stay_unless_they_hide_tests():
    words = found(package("nyc mocha --bail --ui tdd --reporter spec spec/"), "a.js").argv[-1]
    assert words.startswith("mocha --ui tdd spec/ --no-bail --reporter xunit")
    looping = package("npm run again", again="npm run test")
    assert found(looping, "a.js").runner == "npm test"


def test_all_of_a_test_script_is_run_but_its_linters():
    script = "eslint test && npm run unit && npm run lint:md && npm run test:format && node checks/extra.js"
    files = package(script, unit="c8 node --test", pretest="tsc -b && xo", **{"test:format": "./f", "lint:md": "./m"})
    assert found(files, "a.js").argv[-1] == "tsc -b && node --test --test-reporter=tap && ./f && node checks/extra.js"


def test_jest_gets_workers_unless_the_project_has_chosen():
    assert found(package("jest"), "a.js").argv[-1].endswith(" --maxWorkers=2")
    for files in (package("jest -i"), package("jest") | {"jest.config.js": "module.exports = { maxWorkers: 1 }"}):
        assert "--maxWorkers" not in found(files, "a.js").argv[-1]
