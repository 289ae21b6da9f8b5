"""The manual's commands and programs run and print what it shows, and its links lead somewhere.

The commands are real, and so are git, ssh-keygen, ruff and the sandbox. A short program stands in for Claude Code, and
`tests.tsa` for a timestamp authority. PATH holds only the programs named here, so no real agent can be started.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.drafts.draft import read_draft
from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import LEDGER, ROOT, Project, answer
from tests.tsa import Authority

PAGES = [ROOT / "README.md", ROOT / "priors/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Pages that go on where the tutorial's scan ends, and where the whole tutorial does.
AFTER_A_SCAN = ["agents", "cases", "trials", "challenges", "coverage", "reading", "scripting", "secrets", "keys"]
AFTER_A_SCAN += ["recovery", "verifying"]
AFTER_THE_TUTORIAL = ["bundles", "studies"]
GUIDES = ["README.md", *(f"docs/{it}.md" for it in ("tutorial", "scanning", *AFTER_A_SCAN, *AFTER_THE_TUTORIAL))]

PROGRAMS = ["sh", "git", "ssh-keygen", "bwrap", "cat", "cp", "false", "find", "head", "mktemp", "openssl", "unzip"]
# These need a model server or the real Claude Code, which tests/agents and tests/real_agents cover.
NOT_RUN = r"(?m)^(ledger scan .*--base-url .*|claude mcp add .*)\n"
CLAUDE = """\
import json, sys
if "--version" in sys.argv:
    sys.exit(print("stand-in"))
said = CHALLENGE if "challenge_response" in sys.argv[sys.argv.index("--json-schema") + 1] else ANSWER
sys.stdin.read()
print(json.dumps({"type": "assistant", "message": {"id": "m", "model": "stand-in", "content": []}}))
print(json.dumps({"type": "result", "subtype": "success", "total_cost_usd": 0.01, "result": said}))
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def written_by_the_tutorial(name):
    return re.search(rf"{name} <<'EOF'\n(.*?)^EOF", "".join(blocks("docs/tutorial.md", "sh")), re.M | re.S)[1]


def run(folder, *scripts):
    command = ["sh", "-ec", re.sub(NOT_RUN, "", "\n".join(scripts))]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_prints(printed, shown):
    """Each line that a page shows is printed, in that order, but for its ids and numbers."""

    def lines(text):
        return [re.sub(r"[0-9a-f]{6,}|\d+", "0", line) for line in text.splitlines() if line not in ("", "…")]

    rest = iter(lines(printed))
    for line in lines("".join(shown)):
        assert line in rest, printed


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """The machine of someone who follows the manual."""
    ruff = pytest.importorskip("ruff", reason="needs ruff").find_ruff_bin()
    (programs := tmp_path / "bin").mkdir()
    for name in PROGRAMS:
        (programs / name).symlink_to(shutil.which(name) or pytest.skip(f"needs {name}"))
    for name, target in {"ledger": LEDGER, "ruff": ruff, "python3": os.path.realpath(sys.executable)}.items():
        (programs / name).symlink_to(target)
    said = {name.upper(): written_by_the_tutorial(f"{name}.json") for name in ("answer", "challenge")}
    constants = "".join(f"{name} = {text!r}\n" for name, text in said.items())
    (programs / "claude").write_text(f"#!{sys.executable}\n{constants}{CLAUDE}")
    (programs / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (Path.home() / ".ssh").mkdir()
    run(
        tmp_path,
        "git config --global user.name Reader; git config --global user.email reader@example.com",
        "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; cp ~/.ssh/id_ed25519.pub maintainer.keys",
    )
    return tmp_path


@pytest.fixture
def shop(reader):
    """The tutorial's project before it has a ledger, with what the guides suppose a project to have."""
    run(reader, blocks("docs/tutorial.md", "sh")[0].replace("ledger init\n", ""))
    shop = Project(reader / "shop")
    shop.write("src/tools.py", "import os\n")
    shop.write("my-agent", f"#!/bin/sh\necho '{answer()}'\n").chmod(0o755)
    shop.commit()
    shop.write("colleague.pub", (reader / "maintainer.keys").read_text())
    run(shop.path, "git init -q --bare ../origin.git; git remote add origin ../origin.git")
    return shop


@pytest.fixture
def scanned(shop):
    shop.ok("init")
    assert shop.ok("scan", "--", *shop.says(written_by_the_tutorial("answer.json")))["outcome"] == "admitted"
    return shop


@pytest.mark.slow
@needs_bubblewrap
def test_the_readme_runs_the_main_job(shop):
    install, *scripts = blocks("README.md", "sh")
    ci = (ROOT / ".ci/run").read_text().splitlines()
    targets = re.findall(r"^make \w+", install, re.MULTILINE)
    assert "make test" in targets and set(targets) <= set(ci)  # they cannot run inside a test
    run(shop.path, *scripts)
    assert [case["evidence"] for case in shop.ok("findings")["cases"]] == ["withstood"]
    assert (shop.path / "build/report/index.html").is_file()


@pytest.mark.slow
@needs_bubblewrap
def test_the_tutorial_and_the_guides_that_continue_it(reader):
    for name in ("tutorial", *AFTER_THE_TUTORIAL):
        printed = run(reader if name == "tutorial" else reader / "shop", *blocks(f"docs/{name}.md", "sh"))
        assert_prints(printed, blocks(f"docs/{name}.md", "text"))


@pytest.mark.slow
def test_a_first_scan_leaves_the_code_alone(shop):
    head = shop.git("rev-parse", "HEAD")
    assert_prints(run(shop.path, *blocks("docs/scanning.md", "sh")), blocks("docs/cases.md", "text"))
    assert shop.git("rev-parse", "HEAD") == head and not shop.git("status", "--porcelain", "-uno")


@pytest.mark.slow
@needs_bubblewrap
@pytest.mark.parametrize("name", AFTER_A_SCAN)
def test_a_guide_runs_and_leaves_a_sound_ledger(name, scanned, monkeypatch):
    with Authority(scanned.path.parent / "tsa") as authority:
        monkeypatch.setenv("TSA_URL", authority.url)
        scanned.write("authority-root.pem", authority.roots.read_bytes())
        run(scanned.path, *blocks(f"docs/{name}.md", "sh"))
    found = scanned.verify()
    assert found["result"] == "verified" and not found["runs"].get("failed")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/scripting.md", "docs/reference/python.md"])
def test_a_program_records_a_run(page, scanned):
    reply = f"SimpleNamespace(id='s', text={answer()!r})" if "reference" in page else repr(answer())
    model = f"from types import SimpleNamespace\ndef ask_my_model(prompt): return {reply}\n"
    program = scanned.write("../program.py", model + blocks(page, "python")[0])
    assert run(scanned.path, f"'{sys.executable}' '{program}'").startswith("no_findings")


@pytest.mark.slow
@needs_bubblewrap
def test_the_json_has_the_fields_that_the_guide_names(scanned):
    calls = {
        "trial": ["latest"],
        "challenge": ["latest:F1", "--agent", "claude"],
        "run": ["example", "--agent", "claude"],
        "scan": ["--agent", "claude"],
        "begin": ["example"],
    }
    table = (ROOT / "docs/scripting.md").read_text().partition("| Command | Fields |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.MULTILINE)
    assert len(rows) > 5
    # `begin` comes last, since it leaves the latest run open.
    for command, fields in sorted(rows, key=lambda row: row[0] == "begin"):
        printed = json.dumps(scanned.ok(command, *calls.get(command, ())))
        assert [it for it in re.findall(r"`(\w+)`", fields) if f'"{it}":' not in printed] == [], command


def test_every_guide_is_run():
    others = {"README", "changelog", "ci", "threat-model", "performance", "architecture"}
    assert {f"docs/{it.name}" for it in ROOT.glob("docs/*.md") if it.stem not in others} == set(GUIDES[1:])


@pytest.mark.parametrize("page", [*GUIDES, "docs/changelog.md"])
def test_a_guide_names_only_real_options_and_settings(page):
    known = set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference/commands.md").read_text()))
    spans = re.findall(r"`((?:ledger |--)[^`\n]*)`", (ROOT / page).read_text())
    named = {flag for span in spans for flag in re.findall(r"--[a-z][a-z-]+", span.partition(" -- ")[0])}
    assert named - known == set()
    for draft in blocks(page, "toml"):
        read_draft(draft.encode(), page.replace(".md", ".toml"))  # raises if it could not be frozen


def test_the_guide_lists_the_checks_that_are_made():
    made = re.findall(r"^    # (\d+\. .+)$", (ROOT / "ledger/core/verify/checks.py").read_text(), re.MULTILINE)
    assert made and made == re.findall(r"^\d+\. .+$", (ROOT / "docs/verifying.md").read_text(), re.MULTILINE)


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
    for page in ROOT.glob("docs/**/*.md"):
        specified = page.is_relative_to(ROOT / "docs/spec") and page != ROOT / "docs/spec/README.md"
        index = ROOT / ("docs/spec/README.md" if specified else "docs/README.md")
        assert page == index or f"({page.relative_to(index.parent).as_posix()}" in index.read_text(), page
