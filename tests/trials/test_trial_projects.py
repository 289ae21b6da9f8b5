"""Trials of ordinary projects through the `ledger` command: whole copies, set-ups, reports, reproducers, replays."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.core.protocols.trials.trial_cases import needs_bubblewrap
from tests.project import Project, answer, finding
from tests.sandboxes import daytona_stand_in, relaying
from tests.scan.gate import code, evidence, tried
from tests.trueforge_simulator import Simulator

pytestmark = pytest.mark.slow

NONE = ("--sandbox", "none")
SANDBOXES = ["none", pytest.param("bubblewrap", marks=needs_bubblewrap)]
QUOTE, FIXED = "echo 0", "exit 2"
# A test runner in a few lines, which writes JUnit XML as the real ones do.
RUNNER = """\
for name; do
  if sh "tests/$name.sh"; then mark=; else mark='<failure/>'; status=1; fi
  cases="$cases<testcase classname='shop' name='$name'>$mark</testcase>"
done
echo "<testsuite>$cases</testsuite>" > report.xml
exit $status
"""
SHOP = {
    "src/sum.sh": f"if [ $# = 0 ]; then {QUOTE}; else echo $(($1 + $2)); fi\n",
    "run.sh": RUNNER,
    "tests/empty.sh": "! sh src/sum.sh\n",
    "tests/two.sh": '[ "$(sh src/sum.sh 1 2)" = 3 ]\n',
    "tests/never.sh": "false\n",
}
SUITE = 'argv = ["sh", "run.sh", "empty", "two", "never"]\nreport = "report.xml"\n'


def prepare(repo, verification=SUITE, files=SHOP, top='corpus = "src"'):
    for name, data in files.items():
        repo.write(name, data)
    repo.write("priors/shop.toml", f"{top}\n[verification]\n{verification}" if verification else top)
    repo.commit()
    repo.ok("init", "--here")
    return repo.json("freeze", "priors/shop.toml")


def claim(after=FIXED, quote=QUOTE, path="sum.sh", **more):
    repair = {"before_exact": quote, "after_exact": after}
    return finding(path=path, exact_bytes=quote, repair=repair, novelty="NEW", known_condition_id=None, **more)


def trials(repo, *claims, flags=()):
    run = repo.run(answer(*claims or [claim()]), prior="shop")
    assert run["outcome"] == "admitted", run["receipt"]["violations"]
    return tried(repo, run["run"], *flags)[1]["trials"]


def verdict(document):
    report = document["receipt"]["trial"]
    return report["reason"] or report["result"]


def manifest(repo, frozen):
    return json.loads((repo.path / frozen["path"]).with_name("manifest.json").read_text())


def test_tests_beside_the_corpus_judge_a_repair(repo):
    frozen = prepare(repo)
    real, idle, crude = trials(repo, claim(), claim(f"{QUOTE}; :"), claim("exit 2; if :; then", "if [ $# = 0 ]; then"))
    assert [verdict(it) for it in (real, idle, crude)] == ["demonstrated", "not_fixed", "breaks"]
    named = real["receipt"]["trial"]["tests"]
    assert (named["fixed"], named["still_failing"]) == (["shop::empty"], ["shop::never"])
    assert evidence(repo, real, "verification-repaired-tests.txt").startswith("passed shop::empty\n")
    assert "shop::empty" in repo.cli("show", real["run"]).out
    assert "sum.sh 1 2" not in repo.cli("prompt", "shop").out and manifest(repo, frozen)["layout"]["cwd"] == ""
    repo.write("README.md", "Prose is no part of a copy.")
    repo.commit()
    assert not repo.ok("freeze", "priors/shop.toml")["created"]
    repo.git("rm", "-rq", "tests", "src")
    repo.commit()
    assert not repo.clone().codes("--replay", "--schemas", *NONE)


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_copies_are_whole_and_the_ledger_holds_none_of_it(repo, sandbox):
    hidden = {
        "src/latin.txt": b"canary caf\xe9\n",
        "src/blob.bin": b"canary\0",
        "src/.env": b"PASSWORD=canary\n",
        "src/data/large.txt": b"canary, by pattern\n",
        "lib/helper.txt": b"canary, outside\n",
    }
    (repo.path / "src/link").symlink_to("blob.bin")
    repo.write(".gitignore", "version.txt\n")
    check = "test -L link && cat link latin.txt .env data/* ../lib/* version.txt >/dev/null && ! test -e id_rsa"
    files = {
        **hidden,
        "src/sum.sh": SHOP["src/sum.sh"],
        "src/version.txt": "canary",
        "src/t.sh": f"{check} && ! sh sum.sh",
    }
    prepare(repo, 'argv = ["sh", "t.sh"]\nsupport = ["data/", "lib/", "src/version.txt"]\n', files)
    repo.write("src/id_rsa", "an untracked key")
    frozen = repo.ok("freeze", "priors/shop.toml")
    assert {*hidden, "src/link", "src/version.txt"} <= {file["path"] for file in manifest(repo, frozen)["support"]}
    (document,) = trials(repo, flags=["--sandbox", sandbox])
    assert verdict(document) == "demonstrated"
    assert "tests_ran" in {gap["code"] for gap in document["receipt"]["not_established"]}
    kept = [path for folder in ("priors", "receipts") for path in (repo.path / folder).rglob("*") if path.is_file()]
    assert not [path for path in kept if b"canary" in path.read_bytes()]
    repo.write("src/version.txt", "changed")
    assert code(tried(repo, document["receipt"]["trial"]["run"])[1]) == "corpus.unavailable"


def test_a_repair_cannot_pass_by_editing_tests_and_one_patch_covers_its_files(repo):
    old = '[ "$(sh src/sum.sh)" = 0 ]'
    commands = (
        'argv = ["sh", "run.sh", "empty", "old"]\ncontrol = ["sh", "run.sh", "old", "two"]\nreport = "report.xml"'
    )
    prepare(repo, commands, SHOP | {"tests/old.sh": f"{old}\n"}, 'corpus = "."')
    updated = [{"path": "tests/old.sh", "exact_bytes": old, "after_exact": '[ -z "$(sh src/sum.sh)" ]'}]
    emptied = [{"path": "tests/empty.sh", "exact_bytes": "! sh src/sum.sh", "after_exact": ":"}]
    found = trials(
        repo,
        claim(path="src/sum.sh", related=updated),
        claim(path="src/sum.sh"),
        claim(f"{QUOTE}; :", path="src/sum.sh", related=emptied),
        claim(":", "! sh src/sum.sh", "tests/empty.sh"),
    )
    assert [verdict(it) for it in found] == ["demonstrated", "breaks", "not_fixed", "edits_test"]
    patch = repo.ok("approve", found[0]["run"])["patch"]
    assert patch.count("\n+++ ") == 2 and patch in repo.cli("export", "--format", "markdown", found[0]["run"]).out
    repo.write("tests/old.sh", "edited")
    assert code(repo.json("apply", found[0]["run"])) == "proposal.target_changed"
    repo.git("checkout", "tests")
    assert not repo.git("status", "--porcelain")
    assert repo.ok("apply", found[0]["run"])["files"] == ["src/sum.sh", "tests/old.sh"]
    subprocess.run(["git", "apply", "--reverse"], input=patch.encode(), cwd=repo.path, check=True)
    assert not repo.git("status", "--porcelain") and not repo.codes()


def test_a_patch_that_cannot_be_written_whole_is_undone(repo, monkeypatch):
    prepare(repo, files=SHOP | {"src/note.txt": "sums\n"})
    (document,) = trials(repo, claim(related=[{"path": "note.txt", "exact_bytes": "sums", "after_exact": "adds"}]))
    repo.ok("approve", document["run"])
    rename = os.replace

    def failing(source, target):
        if str(target).endswith("sum.sh"):
            raise PermissionError(13, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", failing)
    assert repo.cli("apply", document["run"]).status and not repo.git("status", "--porcelain")


@pytest.mark.parametrize("verification", [None, 'argv = ["sh", "run.sh", "two"]\nreport = "report.xml"'])
def test_an_answer_brings_its_reproducer(repo, verification):
    prepare(repo, verification)
    brought = {"command": "sh probe/empty.sh", "files": [{"path": "probe/empty.sh", "text": "! sh sum.sh"}]}
    run = repo.ok("scan", "priors/shop.toml", "--trial", *NONE, "--", *repo.says(answer(claim(reproducer=brought))))
    (document,) = run["trials"]
    assert (verdict(document), document["receipt"]["trial"]["frozen"]) == ("demonstrated", False)
    assert document["receipt"]["trial"]["sabotage_passes"]  # it takes any failure of the script for the right one
    assert not repo.codes("--replay", *NONE)
    if verification:
        assert verdict(tried(repo, run["run"], "--frozen-only")[1]) == "no_effect"
        overwrites = {"command": ["sh", "sum.sh"], "files": [{"path": "sum.sh", "text": "exit 1"}]}
        assert trials(repo, claim(reproducer=overwrites))[0]["receipt"]["trial"]["frozen"]


@pytest.mark.parametrize(
    ("verification", "reason", "shown"),
    [
        (SUITE + 'setup = ["sh", "-c", "echo no compiler; exit 1"]', "setup_failed", "no compiler"),
        (SUITE + 'control = ["sh", "-c", "echo $WORD; exit 1"]\nenv = { WORD = "amiss" }', "control_failed", "amiss"),
        ('argv = ["sh", "-c", "echo No module named shop; exit 1"]', "not_collected", "pip install -e"),
        ('argv = ["true"]\nreport = "report.xml"\ncwd = "."\nsupport = ["report.xml"]', "no_report", "--junitxml"),
    ],
)
def test_a_broken_set_up_is_no_verdict(repo, verification, reason, shown):
    prepare(repo, verification, SHOP | {"report.xml": "<testsuite><testcase name='stale'/></testsuite>"})
    head = repo.git("rev-parse", "HEAD")
    dry = repo.cli("trial", "--dry-run", "shop", *NONE)
    assert (dry.status, repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (3, head, "")
    real = repo.cli("trial", repo.run(answer(claim()), prior="shop")["run"], *NONE)
    assert real.status == 3 and ": inconclusive" in real.out and reason in dry.out and not repo.codes()
    assert all(shown in reply.out and "Likely cure" in reply.out for reply in (dry, real))


def test_a_dry_run_takes_a_draft(repo):
    prepare(repo)
    repo.write("priors/shop.toml", 'corpus = "src"\n[verification]\n' + SUITE.replace(', "never"', ""))
    found = repo.ok("trial", "--dry-run", "priors/shop.toml", *NONE)
    assert (found["ready"], found["commands"][0]["failing"], found["commands"][0]["passing"]) == (
        True,
        ["shop::empty"],
        1,
    )
    assert code(repo.json("trial", "--dry-run", "shop", "F1")) == "usage"
    repo.write("priors/shop.toml", f'corpus = "src"\nrules = 1\n[verification]\n{SUITE}')
    assert "report came with version 2" in repo.cli("freeze", "priors/shop.toml").err


def test_a_failure_that_comes_and_goes(repo, tmp_path):
    prepare(repo, f'argv = ["sh", "-c", "! mkdir {tmp_path}/mark"]')
    assert verdict(trials(repo)[0]) == "flaky"


def test_a_report_is_not_read_through_a_link(repo):
    outside = repo.write("../outside.xml", "<testsuite><testcase name='private'/></testsuite>")
    repo.write("../tools/bin/t", f"#!/bin/sh\nln -s {outside.parent} out\n").chmod(0o755)
    prepare(repo, 'argv = ["t"]\nreport = "out/outside.xml"')
    assert verdict(trials(repo, flags=["--toolchain", outside.parent / "tools"])[0]) == "no_report"
    assert outside.exists()


def test_a_pull_request_is_tried_with_the_files_that_it_left_alone(repo):
    prepare(repo, files=SHOP | {"src/sum.sh": ". src/other.sh\n", "src/other.sh": "true\n"})
    repo.git("switch", "-qc", "change")
    repo.write("src/sum.sh", ". src/other.sh\n" + SHOP["src/sum.sh"])
    repo.commit()
    prior = repo.ok("freeze", "priors/shop.toml", "--base", "main")
    assert prior["files"] == 1 and tried(repo, repo.run(answer(claim()), prior=prior["sha256"])["run"])[0] == 0


def test_a_replay_takes_the_code_from_another_checkout(repo, tmp_path):
    for name, data in SHOP.items():
        repo.write(name, data)
    repo.commit()
    audit = Project.create(tmp_path / "audit")
    prepare(audit, files={}, top='corpus = "../repo/src"\npresentation = "workspace"')
    assert verdict(trials(audit)[0]) == "demonstrated"
    assert audit.codes("--replay", *NONE) == {"replay.unavailable"}
    repo.git("rm", "-rq", "tests")
    repo.commit()
    assert not audit.codes("--replay", *NONE, "--corpus", repo.clone().path)
    assert code(audit.json("verify", "--corpus", repo.path)) == "usage"


def test_remote_sandboxes_take_a_whole_set_up(repo, tmp_path, monkeypatch):
    (repo.path / "tests").mkdir()
    (repo.path / "tests/linked.sh").symlink_to("two.sh")
    commands = 'argv = ["sh", "built.sh", "empty", "linked"]\nreport = "report.xml"\nimage = "shell:1"\n'
    prepare(repo, commands + 'setup = ["sh", "-c", "cp $FROM built.sh"]\nenv = { FROM = "run.sh" }')
    with Simulator(relaying.script()) as server:
        relay = ["--sandbox", "trueforge", "--base-url", server.url, "--model", "scripted/m1"]
        (document,) = trials(repo, flags=relay)
        assert not repo.codes("--replay", *relay)
    found = document["receipt"]["trial"]["tests"]
    assert (verdict(document), found["fixed"], found["still_passing"]) == ("demonstrated", ["shop::empty"], 1)
    if not daytona_stand_in.needs_daytona.args[0]:
        with daytona_stand_in.serving(tmp_path, monkeypatch):
            assert trials(repo, flags=["--sandbox", "daytona"])[0]["receipt"]["trial"]["tests"] == found


PYTHON = {
    ".gitignore": ".venv\n",
    "src/shop/__init__.py": "def total(rows):\n    if not rows:\n        return 0\n    return sum(rows)\n",
    "tests/test_total.py": (
        "import pytest\nfrom shop import total\n\n"
        "def test_two():\n    assert total([1, 2]) == 3\n\n"
        "def test_empty():\n    with pytest.raises(ValueError):\n        total([])\n"
    ),
}
# How pip's editable installs point at a checkout: with a path, or with an import hook that maps a package to it.
HOOK = "import sys\nMAPPING = {{'shop': '{}/shop'}}\nsys.path.append(MAPPING['shop'][:-5])\n"


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.parametrize("hook", [False, True])
def test_an_editable_install_imports_the_copy(repo, sandbox, hook):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (site,) = repo.path.glob(".venv/lib/*/site-packages")
    borrowed = os.path.dirname(os.path.dirname(pytest.__file__))
    (site / "pytest.pth").write_text(borrowed)
    (site / "shop.pth").write_text("import __editable___shop_finder" if hook else str(repo.path / "src"))
    (site / "__editable___shop_finder.py").write_text(HOOK.format(repo.path / "src") if hook else "")
    commands = 'argv = [".venv/bin/python", "-m", "pytest", "--junitxml=r.xml"]\nreport = "r.xml"\n'
    prepare(repo, commands + 'env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }', PYTHON)
    repairs = (claim(it, "return 0", "shop/__init__.py") for it in ("raise ValueError", "import os; os._exit(0)"))
    found = trials(repo, *repairs, flags=["--sandbox", sandbox, "--toolchain", ".venv", "--toolchain", borrowed])
    assert [verdict(it) for it in found] == ["demonstrated", "early_exit"]


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin:/usr/local/bin"), reason="node is not a system program")
@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_node_finds_its_modules(repo, sandbox):
    files = {
        ".gitignore": "node_modules\n",
        "node_modules/zero/index.js": "module.exports = 0",
        "src/sum.js": "module.exports = rows => rows.length ? rows[0] : require('zero')\n",
        "test/sum.js": "require('zero'); require('assert').throws(() => require('../src/sum')([]))\n",
    }
    prepare(repo, 'argv = ["node", "test/sum.js"]\ntoolchain = ["node_modules"]', files)
    (document,) = trials(repo, claim("rows.none()", "require('zero')", "sum.js"), flags=["--sandbox", sandbox])
    assert verdict(document) == "demonstrated"


@needs_bubblewrap
@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="make or cc is missing")
def test_make_builds_each_copy(repo):
    files = {
        "Makefile": "check: tests/check.c src/sum.c\n\tcc -o $@ $^\n",
        "src/sum.c": "int first(int count) { return count ? 1 : 0; }\n",
        "tests/check.c": "int first(int);\nint main(void) { return first(0) != -1; }\n",
    }
    prepare(repo, 'setup = ["make"]\nargv = ["./check"]', files)
    found = trials(repo, *(claim(it, "1 : 0", "sum.c") for it in ("1 : -1", "1 :")), flags=["--sandbox", "bubblewrap"])
    assert [verdict(it) for it in found] == ["demonstrated", "breaks"]
