"""Finding a project's own tests from its usual files, for a prior that froze no command."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from ledger.core.format.trial import Suite
from ledger.core.protocols.trials import languages
from ledger.core.protocols.trials.tasks import File
from ledger.store.files import read_or_none

SECONDS: Final = 900.0
_REPORTS: Final = ".ledger-report-*.xml"
# The options that make each runner write a report, and those of a project's own that would be in their way.
_JS_RUNNERS: Final = {
    "vitest": "--run --reporter=junit --outputFile={}",
    "jest": "--ci --coverage=false --json --outputFile={}",
    "mocha": "--no-bail --reporter xunit --reporter-option output={}",
}
_IN_THE_WAY: Final = r" (?:(?:--reporter|-R|--test-reporter[\w-]*)[ =]\S+|--bail|-b|--watch\w*|--coverage\S*)(?= |$)"
# A repair need not please these, and some need the network.
_NO_TEST: Final = (
    r"(?:npx |(?:npm|pnpm|yarn)(?: run)?(?: -\S+)* )?"
    r"(?:[\w:.-]*lint|(?:prettier|(?:semi|ts-)?standard|jshint|xo|tsd|biome|flow|audit|coveralls|codecov)(?: |$))"
)


class _Found(NamedTuple):
    runner: str
    argv: list[str]
    report: str | None = None


class _Project(NamedTuple):
    """The files below one folder of a copy."""

    files: Mapping[str, File]
    has_pytest: bool

    def text(self, name: str) -> str:
        return self.files[name].data.decode(errors="replace") if name in self.files else ""


def find(copy: Mapping[str, File], quoted: str, toolchain: Sequence[Path]) -> Suite | None:
    """Take the nearest project above the `quoted` file, and first look for one in that file's language."""
    has_pytest, language = _has_pytest(toolchain), languages.of(quoted)
    own = _BY_LANGUAGE.get(language.name if language else "")
    for finders in ([own, *[_make] * (own is _maven)] if own else [], [*_BY_LANGUAGE.values(), _make]):
        for folder in _above(quoted):
            inside = {it.removeprefix(f"{folder}/"): file for it, file in copy.items() if it.startswith(f"{folder}/")}
            project = _Project(inside if folder else copy, has_pytest)
            top = not folder or not project.files.keys().isdisjoint(("pyproject.toml", "setup.py", "setup.cfg"))
            for finder in finders:
                if (top or finder is not _python) and (it := finder(project)):
                    return Suite(runner=it.runner, argv=it.argv, cwd=folder, report=it.report, timeout=SECONDS)
    return None


def _has_pytest(toolchain: Sequence[Path]) -> bool:
    """The Python behind a virtual environment is in the toolchain too, and its packages are mostly out of reach."""
    first = [folder for folder in toolchain if (folder / "bin/python3").exists()][:1]
    apart = any(re.search(rb"site-packages *= *false", read_or_none(it / "pyvenv.cfg") or b"") for it in first)
    return any(any(folder.glob("lib*/*/site-packages/pytest")) for folder in (first if apart else toolchain))


def _above(path: str) -> Iterator[str]:
    while path:
        yield (path := posixpath.dirname(path))


def _python(project: _Project) -> _Found | None:
    tests = [path for path in project.files if re.search(r"(?:^|/)(?:test_[^/]*|tests?|[^/]*_test)\.py$", path)]
    if not tests:
        return None
    if project.has_pytest or not any("unittest" in project.text(path) for path in tests):
        named = [] if any(re.search(r"(?:^|/)test_|_test\.py", path) for path in tests) else tests[:20]
        return _Found(
            "pytest", ["python3", "-m", "pytest", "-q", "--continue-on-collection-errors", "--maxfail=0", *named]
        )
    # unittest looks only inside packages.
    folder = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    start = ["-s", folder] if folder and f"{folder}/__init__.py" not in project.files else []
    return _Found("unittest", ["python3", "-m", "unittest", "discover", *start, "-p", "*test*.py"])


def _javascript(project: _Project) -> _Found | None:
    try:
        package = json.loads(project.text("package.json").removeprefix("\ufeff"))
        scripts, installed = dict(package.get("scripts") or {}), dict(package.get("devDependencies") or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    commands = [*_commands(scripts, "pretest", 3), *_commands(scripts, "test", 3)] if scripts.get("test") else []
    for chain in (commands, *([name] for name in _JS_RUNNERS if name in installed)):
        calls = [_js_runner(project, it, number) for number, it in enumerate(chain)]
        if runners := [it for it in calls if it]:
            # Builds and other scripts run too. They name no tests, and count by the exit status.
            script = " && ".join(call.argv[-1] if call else it for call, it in zip(calls, chain, strict=True))
            report = _REPORTS if any(it.report for it in runners) else None
            return _Found(runners[0].runner, ["sh", "-c", script], report)
    if commands and "no test specified" not in commands[0]:
        return _Found("npm test", ["npm", "test", "--offline"])
    tested = any(re.search(r"(?:^|/)test/.*\.[cm]?js$|\.test\.[cm]?js$", path) for path in project.files)
    return _Found("node --test", ["node", "--test", "--test-reporter=tap"]) if tested else None


def _js_runner(project: _Project, command: str, number: int) -> _Found | None:
    # A tool that measures coverage would fail a repair for its untested lines.
    command = re.sub(r"^(?:npx )?(?:nyc|c8)(?: -\S+)* ", "", re.sub(_IN_THE_WAY, "", command))
    if found := re.search(r"(?:^|[ /])_?(vitest|jest|mocha)(?:\.js)?(?= |$)", command):
        options = _JS_RUNNERS[found[1]].format(_REPORTS.replace("*", str(number)))
        options += _workers(project) if found[1] == "jest" else ""
        return _Found(found[1], ["sh", "-c", f"{command.replace(' -- ', ' ')} {options}"], _REPORTS)
    if re.search(r"\bnode\b.* --test(?= |$)", command):
        return _Found("node --test", ["sh", "-c", re.sub(r" --test(?= |$)", " --test --test-reporter=tap", command)])
    if found := re.search(r"(?:^| )(ava|tape?|uvu|jasmine)(?= |$)", command):
        return _Found(found[1], ["sh", "-c", command + " --tap" * (found[1] == "ava")])
    return None


def _workers(project: _Project) -> str:
    """On a small machine Jest runs tests in its own process, where they see our options and can end the whole run."""
    settings = "".join(project.text(it) for it in project.files if it == "package.json" or it.startswith("jest.config"))
    return "" if re.search(r"(?i)run-?InBand|max-?Workers|jest.* -[iw]\b", settings) else " --maxWorkers=2"


def _commands(scripts: Mapping[str, object], name: str, depth: int) -> Iterator[str]:
    for command in filter(None, map(str.strip, str(scripts.get(name, "")).replace("\0", "").split("&&"))):
        if re.match(_NO_TEST, command):
            continue
        called = re.fullmatch(r"(?:npm|pnpm|yarn)(?: run)?(?: -\S+)* ([\w:.-]+)(?: .*)?", command)
        yield from _commands(scripts, called[1], depth - 1) if called and called[1] in scripts and depth else [command]


def _cargo(project: _Project) -> _Found | None:
    return _Found("cargo", ["cargo", "test", "--offline", "--no-fail-fast"]) if "Cargo.toml" in project.files else None


def _go(project: _Project) -> _Found | None:
    return _Found("go", ["go", "test", "./..."]) if "go.mod" in project.files else None


def _maven(project: _Project) -> _Found | None:
    argv = ["mvn", "--offline", "--batch-mode", "--fail-at-end", "test"]
    return _Found("maven", argv, "**/surefire-reports/TEST-*.xml") if "pom.xml" in project.files else None


def _make(project: _Project) -> _Found | None:
    targets = re.findall(
        r"(?m)^(test|check) *:(?!=)", "\n".join(map(project.text, ("GNUmakefile", "Makefile", "makefile")))
    )
    return _Found("make", ["make", max(targets)]) if targets else None


_BY_LANGUAGE: Final[dict[str, Callable[[_Project], _Found | None]]] = {
    "python": _python,
    "js": _javascript,
    "rust": _cargo,
    "go": _go,
    "c": _maven,
}
