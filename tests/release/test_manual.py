"""The README's commands run, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

from tests.project import LEDGER, ROOT, answer

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(repo, *command):
    env = os.environ | {"PATH": os.path.dirname(LEDGER) + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readme_commands_run(repo):
    make, *scripts = blocks("README.md", "sh")
    ci = (ROOT / ".ci/run").read_text().splitlines()
    assert all(line.partition("#")[0].strip() in ci for line in make.splitlines())  # they cannot run inside a test
    reply = repo.says(answer())[1]
    repo.write("my-agent", f"#!/bin/sh\ncat {reply}\n").chmod(0o755)
    shown = "".join(run(repo, "sh", "-ec", script) for script in scripts)
    assert "verified" in shown
    assert (repo.path / "build/report/index.html").is_file()
    assert (repo.path / "build/findings.sarif").is_file()
    (program,) = blocks("README.md", "python")
    model = f"def ask_my_model(prompt): return open({reply!r}).read()\n"
    assert run(repo, sys.executable, "-c", model + program) == "no_findings\n"
    (driven,) = [script for script in blocks("docs/operating.md", "sh") if "ledger begin" in script]
    run(repo, "env", f"TMPDIR={repo.path.parent}", "SESSION_ID=s", "sh", "-ec", driven)
    assert repo.verify()["runs"]["no_findings"] == 3


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "x", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target
    contents = ROOT / ("docs/format.md" if "spec" in page.relative_to(ROOT).parts else "README.md")
    assert page == contents or page.relative_to(contents.parent).as_posix() in contents.read_text()
