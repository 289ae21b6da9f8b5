"""The manual's commands run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import LEDGER, ROOT, answer

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(folder, *command):
    path = os.pathsep.join([os.path.dirname(LEDGER), os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_prints(printed, shown):
    """Each line that a page shows is printed, in that order, but for its ids and numbers."""

    def lines(text):
        return [re.sub(r"[0-9a-f]{6,}|\d+", "0", line) for line in text.splitlines() if line not in ("", "…")]

    rest = iter(lines(printed))
    for line in lines(shown):
        assert line in rest, printed


@pytest.mark.slow
def test_the_readme_prints_what_it_shows(repo, monkeypatch):
    ruff = pytest.importorskip("ruff", reason="needs ruff").find_ruff_bin()
    monkeypatch.setenv("PATH", os.path.dirname(ruff), prepend=os.pathsep)
    (session,) = blocks("README.md", "console")
    # Stand-ins for the project's files, with the same unused imports.
    for path, module in re.findall(r"(\S+\.py):\d+  \"F401: `(\w+)`", session):
        repo.write(path, f"import {module}\n")
    commands = re.findall(r"^\$ (.*)", session, re.MULTILINE)
    printed = run(repo.path, "sh", "-ec", "\n".join(commands))
    assert_prints(printed, re.sub(r"^\$ .*", "", session, flags=re.MULTILINE))
    install, read = blocks("README.md", "sh")
    ci = (ROOT / ".ci/run").read_text().splitlines()
    assert all(line in ci for line in re.findall(r"^make \w+", install, re.MULTILINE))  # they cannot run inside a test
    assert run(repo.path, "sh", "-ec", read).startswith("verified")
    assert (repo.path / "build/report/index.html").is_file()


@pytest.mark.slow
def test_runs_can_be_driven_as_described(repo):
    reply = repo.says(answer())[1]
    repo.write("my-agent", f"#!/bin/sh\ncat {reply}\n").chmod(0o755)
    repo.ok("init", "--here")
    repo.ok("freeze", "priors/example.toml")
    model = f"""from types import SimpleNamespace
def ask_my_model(prompt): return SimpleNamespace(id="s", text=open({reply!r}).read())
"""
    assert run(repo.path, sys.executable, "-c", model + blocks("docs/reference/python.md", "python")[0]).startswith("no_findings")
    (driven,) = [script for script in blocks("docs/runs.md", "sh") if "ledger begin" in script]
    run(repo.path, "env", f"TMPDIR={repo.path.parent}", "sh", "-ec", driven)
    assert repo.verify()["runs"]["no_findings"] == 2


@pytest.mark.slow
@needs_bubblewrap
@pytest.mark.skipif(not shutil.which("unzip"), reason="needs unzip")
def test_the_tutorial_and_the_guides_that_continue_it(tmp_path):
    checking = blocks("docs/checking.md", "sh")
    steps = [
        "git config --global user.name Reader; git config --global user.email reader@example.com",
        "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519",
        *blocks("docs/tutorial.md", "sh"),
        blocks("docs/bundles.md", "sh")[0],
        *(script for script in checking if "finding.zip" in script),
        "cd ../shop; cp ~/.ssh/id_ed25519.pub ../maintainer.keys",
        re.sub(r"^curl .*", "", blocks("docs/bundles.md", "sh")[1]),
        *blocks("docs/studies.md", "sh")[:2],
    ]
    printed = run(tmp_path, "sh", "-ec", "\n".join(steps))
    assert_prints(printed, "".join(blocks("docs/tutorial.md", "text") + blocks("docs/studies.md", "text")))
    assert_prints(printed, blocks("docs/checking.md", "console")[0].partition("\n")[2])
    assert "The change was caught." in printed and "review: upheld" in printed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "x", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_every_page_is_in_an_index():
    for page in PAGES[1:]:
        name = page.relative_to(ROOT / "docs").as_posix()
        index = ROOT / ("docs/format.md" if name.startswith("spec/") else "docs/README.md")
        assert page == index or f"({name}" in index.read_text(), name
