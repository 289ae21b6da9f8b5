"""Cases and the gate with a scanner, on branches. `tests.scan.scanners` stands in for the scanner."""

import json

import pytest

from tests.scan.scanners import Scanner, cases, commit, decide, failing, standing, start

pytestmark = pytest.mark.slow

FAULT = "def parse(text):\n    return eval(text)\n"
OTHER = "def load(blob):\n    data = eval(blob.decode())\n    return data\n"
OPEN = ("--fail-on", "open")
NO_REGION = 'del place["region"]; result["message"]["text"] = f"{text} is affected."'


def branch(project, name="change", at="main"):
    project.git("switch", "-qC", name, at)


def test_each_branch_has_its_own_cases_and_shares_the_decisions(repo):
    scanner = Scanner(start(repo, {"both.py": FAULT, "old.py": OTHER}))
    repo.git("branch", "release")
    repo.git("tag", "unscanned", "HEAD~1")
    commit(repo, {"old.py": "data = {}\n", "new.py": "limit = eval(input())\n"})
    scanner.scan()
    repo.git("switch", "-q", "release")
    scanner.scan()
    assert standing(repo) == [("both.py", "open"), ("old.py", "open")]
    decide(repo, next(case["id"] for case in cases(repo) if case["path"] == "both.py"))
    live = [it for it in standing(repo, "--at", "main") if it[1] != "gone"]
    assert live == [("both.py", "dismissed"), ("new.py", "open")]
    assert standing(repo, "--at", "unscanned") == []
    commit(repo, {"notes.py": "later = True\n"})
    assert "1 commit" in "".join(vars(repo.cli("findings")).get(it) for it in ("out", "err"))
    # A reader with the ledger's branch alone has none of the code's history.
    alone = repo.clone("alone", "--branch", "ledger", "--single-branch")
    assert standing(alone) == standing(repo, "--at", "main")
    assert standing(alone, "--at", "release") == standing(repo)
    branch(repo)
    commit(repo, {"old.py": OTHER})
    assert failing(scanner.gate()) == ["old.py"]


def test_a_fault_that_returns_after_its_fix_is_new(repo):
    scanner = Scanner(start(repo, {"calc.py": FAULT}))
    (id,) = scanner.scan()["new"]
    commit(repo, {"calc.py": FAULT.replace("eval", "float")})
    decide(repo, id, status="fixed")
    assert failing(scanner.scan(*OPEN)) == []
    branch(repo)
    repo.git("revert", "--no-edit", "HEAD")
    assert failing(scanner.gate()) == ["calc.py"]


def test_a_dismissal_holds_until_its_line_changes(repo):
    scanner = Scanner(start(repo, {"calc.py": FAULT}))
    decide(repo, *scanner.scan()["new"])
    branch(repo)
    commit(repo, {"calc.py": f"import sys\n{FAULT}"})
    assert failing(scanner.gate()) == []
    commit(repo, {"calc.py": FAULT.replace("(text)\n", "(text + sys.argv[1])\n")})
    assert failing(scanner.gate()) == ["calc.py"]


def test_the_scanner_gets_the_whole_tree_on_the_head_and_on_a_base_that_was_never_scanned(repo):
    unless_allowed = 'path.name in pathlib.Path("allowed.txt").read_text() and run["results"].pop()'
    scanner = Scanner(start(repo, {"a.py": FAULT, "b.py": OTHER, "allowed.txt": "b.py\n"}), each=unless_allowed)
    branch(repo)
    commit(repo, {"README": "Hello.\n"})
    done = scanner.gate()
    assert (failing(done), done["base"]["outcome"], len(done["open"])) == ([], "admitted", 1)
    commit(repo, {"allowed.txt": "Nothing.\n"})
    done = scanner.gate()
    assert (failing(done), done["base"]) == (["b.py"], None)


@pytest.mark.parametrize("base_scanned", [False, True])
def test_a_ready_log_never_makes_a_new_result_look_old(repo, base_scanned):
    scanner, log = Scanner(start(repo, {"a.py": FAULT})), repo.path.parent / "log.sarif"
    scanner.command = ["cat", str(log)]

    def write_log(*paths):
        places = ({"artifactLocation": {"uri": path}, "region": {"startLine": 2}} for path in paths)
        results = [{"ruleId": "M1", "message": {"text": "M"}, "locations": [{"physicalLocation": it}]} for it in places]
        log.write_text(
            json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "m"}}, "results": results}]})
        )

    if base_scanned:
        write_log("a.py")
        scanner.scan()
    branch(repo)
    commit(repo, {"b.py": OTHER})
    write_log("a.py", "b.py")
    assert failing(scanner.gate()) == ["a.py", "b.py"][base_scanned:]


@pytest.mark.parametrize(
    ("text", "unchanged"),
    [
        (f"# allow\n{FAULT}", True),
        (FAULT.replace("(text)\n", "(text)  # allow: it is only ever given our own constants\n"), True),
        (FAULT.replace("eval", "float"), False),
    ],
    ids=["file", "line", "fix"],
)
def test_silence_closes_a_case_as_no_longer_reported(repo, text, unchanged):
    scanner = Scanner(start(repo, {"calc.py": FAULT}), each='"# allow" in path.read_text() and run["results"].pop()')
    (id,) = scanner.scan()["new"]
    commit(repo, {"calc.py": text})
    reply = repo.cli("scan", *OPEN, "--agent", "sarif", "--", *scanner.command)
    assert reply.status == 0 and ("its code is unchanged" in reply.out) == unchanged
    assert [(it["id"], it["status"], it["gone_because"]) for it in cases(repo)] == [(id, "gone", "not_reported")]


def test_a_narrow_scan_and_another_tool_say_nothing_of_the_rest(repo):
    scanner = Scanner(start(repo, {"lib/calc.py": FAULT}))
    scanner.scan()
    done = scanner.scan("--corpus", "src", "--fail-on", "new")
    assert (done["exit"], done["new"], done["gone"]) == (0, [], [])
    done = Scanner(repo, "nowhere", after='run["tool"]["driver"]["name"] = "second"').scan()
    assert (done["outcome"], done["cases"]) == ("no_findings", [])
    assert standing(repo) == [("lib/calc.py", "open")]


def test_a_file_that_the_scanner_failed_on_keeps_its_case_and_stops_the_gate(repo):
    stumble = """
if "???" in path.read_text():
    note = {"level": "error", "message": {"text": "No parse."}, "locations": run["results"].pop()["locations"]}
    run["invocations"] = [{"executionSuccessful": True, "toolExecutionNotifications": [note]}]
"""
    scanner = Scanner(start(repo, {"a.py": FAULT, "b.py": OTHER}), each=stumble)
    scanner.scan()
    branch(repo)
    commit(repo, {"b.py": f"{OTHER}???\n"})
    reply = repo.cli("scan", "--base", "main", "--fail-on", "new", "--agent", "sarif", "--", *scanner.command)
    assert reply.status == 3 and "not examined: b.py" in reply.out and "is passed" not in reply.out
    assert standing(repo) == [("a.py", "open"), ("b.py", "open")]


def test_a_scanner_reads_a_file_that_is_not_utf_8(repo):
    scanner = Scanner(start(repo, {"calc.py": b"# gr\xfcn\n" + FAULT.encode()}))
    assert failing(scanner.scan(*OPEN)) == ["calc.py"]
    commit(repo, {"calc.py": b"# gr\xfcn\n"})
    assert failing(scanner.scan(*OPEN)) == []


def test_a_shallow_clone_gets_one_answer(repo):
    Scanner(start(repo, {"calc.py": FAULT})).scan()
    branch(repo)
    commit(repo, {"README": "Hello.\n"})
    done = Scanner(repo.clone("ci", "--depth", "2", "--no-single-branch")).gate("origin/main")
    assert (done["exit"], done["verification"]) in [(0, "verified"), (3, "incomplete")] and not done["failing"]


ON_LINE_ONE = 'place["region"]["startLine"] = 1; result.update(ruleId="CVE-1", fingerprints={"package": text[:3]})'


@pytest.mark.parametrize("each", [NO_REGION, ON_LINE_ONE], ids=["no region", "line 1"])
def test_an_advisory_belongs_to_its_package_and_not_to_a_line(repo, each):
    scanner = Scanner(start(repo, {"pins.txt": "ash 1\nelm 1\noak 1\n"}), "(?:elm|yew) 1", each)
    (id,) = scanner.scan()["new"]
    decide(repo, id)
    branch(repo)
    commit(repo, {"pins.txt": "alder 4\nelm 1\noak 1\n"})
    assert (failing(scanner.gate()), standing(repo)) == ([], [("pins.txt", "dismissed")])
    commit(repo, {"pins.txt": "ash 1\nelm 2\nyew 1\n"})
    done = scanner.gate()
    assert (failing(done), done["gone"]) == (["pins.txt"], [id])


@pytest.mark.parametrize(
    "each",
    ['del result["locations"]', 'place["artifactLocation"]["uri"] = "registry/image"', 'run["results"] *= 2'],
    ids=["no file", "outside the corpus", "twice"],
)
def test_an_odd_result_is_one_case_that_can_be_dismissed(repo, each):
    scanner = Scanner(start(repo, {"calc.py": FAULT}), each=each)
    (id,) = scanner.scan(*OPEN)["failing"]
    branch(repo)
    commit(repo, {"README": "Hello.\n"})
    assert failing(scanner.gate()) == []
    decide(repo, id)
    assert (failing(scanner.scan(*OPEN)), len(cases(repo)), repo.codes()) == ([], 1, set())


def test_a_path_from_a_source_root_is_resolved_only_where_one_file_fits(repo):
    files = {"app/pkg/one.py": FAULT, "app/pkg/two.py": OTHER, "test/pkg/two.py": "pass\n"}
    Scanner(start(repo, files), each='place["artifactLocation"]["uri"] = "pkg/" + path.name').scan()
    assert standing(repo) == [("app/pkg/one.py", "open"), ("pkg/two.py", "open")]


@pytest.mark.parametrize(("level", "gated", "noted"), [("warning", 0, 0), ("error", 4, 3)])
def test_levels_come_from_overrides_and_from_defaults(repo, level, gated, noted):
    override = {"descriptor": {"id": "M1"}, "configuration": {"level": level}}
    after = f'run["invocations"] = [{{"executionSuccessful": True, "ruleConfigurationOverrides": [{override}]}}]'
    scanner = Scanner(start(repo, {"calc.py": FAULT}), each='del result["level"]', after=after)
    assert scanner.scan(*OPEN, "--min-severity", "high")["exit"] == gated
    kind = {"id": "N1", "defaultConfiguration": {"level": level}}
    note = {"descriptor": {"id": "N1"}, "message": {"text": "Something happened."}}
    invocation = {"executionSuccessful": True, "toolExecutionNotifications": [note]}
    after = f'run["tool"]["driver"]["notifications"] = [{kind}]; run["invocations"] = [{invocation}]'
    assert Scanner(repo, "nowhere", after=after).scan(*OPEN, "--min-severity", "critical")["exit"] == noted


def test_a_decision_on_a_rule_covers_later_results_until_it_is_ended(repo):
    scanner = Scanner(start(repo, {"tests/a.py": FAULT}))
    scanner.scan()
    rule = ("--rule", "M1", "--path", "tests/*")
    assert len(decide(repo, *rule)["cases"]) == 1
    commit(repo, {"tests/b.py": OTHER, "c.py": "limit = eval(input())\n"})
    assert failing(scanner.scan(*OPEN)) == ["c.py"]
    decide(repo, *rule, status="open")
    assert failing(scanner.scan(*OPEN)) == ["c.py", "tests/a.py", "tests/b.py"]


def test_a_large_scan_adds_little_more_than_its_log(repo):
    files = {f"m{i}.py": "".join(f"v{j} = eval(row[{i}][{j}])\n" for j in range(100)) for i in range(10)}
    scanner = Scanner(start(repo, files))

    def sizes():
        rows = (line.split(maxsplit=4)[3:] for line in repo.git("ls-tree", "-rl", "ledger").splitlines())
        return {path: int(size) for size, path in rows if "/corpus/" not in path}

    before, done = sizes(), scanner.scan()
    added = {path: size for path, size in sizes().items() if path not in before}
    (log,) = (size for path, size in added.items() if path.endswith("/trace.txt"))
    assert len(done["receipt"]["findings"]) == len(done["new"]) == 1000
    assert log < sum(added.values()) <= 1.3 * log
    printed = repo.cli("triage", *done["new"], "--as", "accepted", "--because", "All of them are real.").out
    assert "1,000" in printed and printed.count("\n") < 30


@pytest.mark.parametrize(
    ("each", "after", "fails"),
    [
        ('result["level"] = "error" if "+" in line else "note"', "eval(text + more)", True),
        ('result["message"]["text"] = line', "eval(texts)", True),
        ('result["message"]["text"] = f"It is {len(line)} long."', "eval(texts)", False),
    ],
)
def test_a_result_that_a_change_makes_worse_or_replaces_is_new(repo, each, after, fails):
    scanner = Scanner(start(repo, {"calc.py": FAULT}), each=each)
    branch(repo)
    commit(repo, {"calc.py": FAULT.replace("eval(text)", after)})
    assert failing(scanner.gate()) == ["calc.py"] * fails


def test_an_upgraded_scanner_blames_no_change_for_old_code(repo):
    (version := repo.path.parent / "version").write_text("1")
    upgrade = f'now = open("{version}").read(); run["tool"]["driver"]["version"] = now; run["results"] *= now == "2"'
    scanner = Scanner(start(repo, {"calc.py": FAULT}), after=upgrade)
    assert scanner.scan()["new"] == []
    version.write_text("2")
    branch(repo)
    commit(repo, {"load.py": OTHER})
    assert failing(scanner.gate()) == ["load.py"]


def test_a_scanner_that_mends_its_copy_has_not_examined_the_code(repo):
    scanner = Scanner(start(repo, {"calc.py": FAULT}), each='path.write_text("")', after='run["results"] = []')
    done = scanner.scan(*OPEN)
    assert (done["exit"], done["receipt"]["failure"]["code"]) == (3, "scanner.changed_code")
    assert not repo.codes()


def test_a_first_argument_is_a_target_unless_an_interpreter_runs_it(repo):
    log = json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "quiet"}}, "results": []}]})
    start(repo, {"calc.py": FAULT, "lint.sh": f"echo '{log}'\n"})
    (program := repo.path.parent / "quiet").write_text(f"#!/bin/sh\necho '{log}'\n")
    program.chmod(0o755)
    one, every = (repo.ok("scan", "--agent", "sarif", "--", it, "lint.sh")["read"] for it in (str(program), "sh"))
    assert (one["examined"], every["examined"]) == (1, every["files"])


def test_another_command_of_the_same_tool_clears_no_unchanged_code(repo):
    scanner, other = Scanner(start(repo, {"calc.py": FAULT})), Scanner(repo, pattern="pickle")
    scanner.scan()
    assert other.scan()["gone"] == []
    branch(repo)
    commit(repo, {"notes.py": "later = True\n"})
    assert (other.gate()["exit"], scanner.gate()["exit"]) == (0, 0)


def test_a_result_about_a_missing_folder_does_not_keep_a_scanner_off_the_base(repo):
    result = {"ruleId": "E902", "message": {"text": "No such file or directory"}}
    absent = f'run["results"] += [{result}] * (not [*pathlib.Path().iterdir()])'
    scanner = Scanner(start(repo, {"calc.py": FAULT}), after=absent)
    branch(repo)
    commit(repo, {"load.py": OTHER})
    assert failing(scanner.gate()) == ["load.py"]


def test_a_result_in_a_file_that_the_scanner_failed_on_is_not_gone(repo):
    complaint = 'run["results"] and print("Failed to parse calc.py", file=sys.stderr)'
    scanner = Scanner(start(repo, {"calc.py": "\n"}), after=complaint)
    scanner.scan()
    commit(repo, {"calc.py": FAULT})
    assert scanner.scan()["unexamined"] == ["calc.py"] and standing(repo) == [("calc.py", "open")]
