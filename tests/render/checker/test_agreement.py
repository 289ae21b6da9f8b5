"""The checker against what the `ledger` command records, where the vectors have few cases or none."""

import json
import os
import random
import sys

import pytest

import ledger
from tests.project import DRAFT, GOOD, QUOTE, ROOT, SOURCE, Project, answer, finding
from tests.render.checker.vectors import check, encoded, in_node

# Set this to try more random cases.
TIMES = int(os.environ.get("LEDGER_TEST_CHECKER_TIMES", "1"))
LEFT_OUT = "checker.left_out"
REPAIR = {"before_exact": QUOTE, "after_exact": "        except ValueError:\n            raise"}


def check_ledger(project):
    paths = [path for top in ("priors", "receipts") for path in (project.path / top).rglob("*") if path.is_file()]
    files = {path.relative_to(project.path).as_posix(): encoded(path.read_bytes()) for path in paths}
    return in_node([{"ledger": files}])[0]


def check_bundle(project, run):
    project.ok("bundle", run["run"], "F1", "--out", "../made.zip")
    assert project.verify("../made.zip")["result"] == "verified"
    [got] = check([(project.path.parent / "made.zip").read_bytes()])
    return got["result"], [problem["code"] for problem in got["problems"]]


def frozen(repo, draft):
    repo.write("review.toml", draft)
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    return repo


def test_every_receipt_of_release_1_is_recomputed(tmp_path):
    Project(tmp_path).git("clone", "-q", ROOT / "tests/release/format-1.bundle", "released")
    got = check_ledger(Project(tmp_path / "released"))
    assert got["recomputed"] == [True] * 61
    assert {problem["code"] for problem in got["problems"]} == {LEFT_OUT}
    assert {problem["path"].split("/")[-1] for problem in got["problems"]} == {"receipt.json", "timestamp.json"}


@pytest.mark.slow
def test_a_scanners_output_is_called_not_checked(project):
    location = {"physicalLocation": {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": 6}}}
    result = {"ruleId": "S110", "message": {"text": "An exception is dropped."}, "locations": [location]}
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}]}
    assert check_bundle(project, project.run(json.dumps(log), "--agent", "sarif")) == ("incomplete", [LEFT_OUT])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keyword", "expected"), [("maxLength = 6", ("verified", [])), ('pattern = "^CWE"', ("incomplete", [LEFT_OUT]))]
)
def test_a_schema_that_it_cannot_apply_is_called_not_checked(repo, keyword, expected):
    project = frozen(repo, f'{DRAFT}\n[extra_schema]\ntype = "string"\n{keyword}\n')
    assert check_bundle(project, project.run(answer(finding(extra="CWE-39"), finding(extra="another")))) == expected


@pytest.mark.slow
@pytest.mark.parametrize("rules", [1, 2])
def test_random_answers_get_the_same_codes(repo, rules):
    chance = random.Random(rules)
    wrapping = [
        *("<think>", "</think>", "<thought>", "</thought>", "<|channel|>analysis", "assistantfinal", "analysisSo"),
        *("```json\n", "\n```", "~~~", "Here:", " so ", "\n", "\ufeff", '"', "`", "\\", "[", "]", "{", "}", ","),
        *('{"a": 1}', '{"a": 1, "a": 2}', '{"findings": []}', "{findings:", GOOD[:90]),
    ]
    words = "none|N/A|None.|-|not|was|checked|run|but|high|90%|this time|to date|callers|...|text|here"
    words += "|なし|高い|呼び出し|**"

    def text():
        return " ".join(chance.choices(words.split("|"), k=chance.randint(1, 4)))

    def wrapped():
        before, after = ("".join(chance.choices(wrapping, k=chance.randint(0, most))) for most in (3, 2))
        return before + GOOD + after

    def worded():
        return answer(*(finding(confidence_basis=text(), not_established=[text()], condition=text()) for _ in range(9)))

    answers = [chance.choice([wrapped] * 4 + [worded])().encode() for _ in range(150 * TIMES)]
    repo.write("review.toml", f"rules = {rules}\n{DRAFT}")
    context = {"rules": rules, "settings": "{}", "files": {"till.py": SOURCE}, "known_conditions": [{"id": "K1"}]}
    for raw, got in zip(answers, in_node({**context, "answer": encoded(raw)} for raw in answers), strict=True):
        expected = ledger.check(raw, prior=repo.path / "review.toml", corpus=repo.path / "src")
        assert got["codes"] == [violation.code for violation in expected.violations], raw
        assert got["unwrapped"] == list(expected.unwrapped), raw


# A test runner whose report and exit status are drawn from a seed and the state of the code.
RUNNER = """
import random, sys
code, seed = open("till.py").read(), open(sys.argv[2]).read()
state = "repaired" if "raise" in code else "sabotaged" if "sabotaged" in code else "original"
usual, here = random.Random(seed + sys.argv[1]), random.Random(seed + sys.argv[1] + state)
statuses = [usual.choice(["", "", "", "", "<failure/>", "<skipped/>"]) for _ in range(3)]
if state != "repaired" and sys.argv[1] == "main" and usual.random() < 0.7:
    statuses[0] = "<failure/>"
if here.random() < 0.2:
    statuses[1] = here.choice(["", "<failure/>", "<error/>"])
if here.random() < 0.05:
    statuses[2] = random.choice(["", "<failure/>"])
if here.random() < 0.9:
    cases = "".join(f'<testcase name="t{min(at, 1)}">{status}</testcase>' for at, status in enumerate(statuses))
    open("report.xml", "w").write(f"<testsuite>{cases}</testsuite>")
if here.random() < 0.2:
    print("No module named x")
sys.exit(here.choice([0, 1, 127]) if here.random() < 0.1 else int("<failure/>" in statuses or "<error/>" in statuses))
"""


@pytest.mark.slow
def test_random_trials_with_test_reports_get_the_same_results(repo):
    seed = repo.path.parent / "seed"
    repo.write("src/runner.py", RUNNER)
    repo.write("src/test_till.py", "".join(f"line = {number}\n" for number in range(30)) + "last")
    main, control = (json.dumps([sys.executable, "-SI", "runner.py", name, str(seed)]) for name in ("main", "control"))
    project = frozen(repo, f'{DRAFT}\n[verification]\nargv = {main}\ncontrol = {control}\nreport = "report.xml"\n')
    edits = {"line = 3\n": "", "= 11": "= 0\nmore", "= 20": "= 0", "last": "last\n"}
    related = [{"path": "test_till.py", "exact_bytes": old, "after_exact": new} for old, new in edits.items()]
    run = project.run(answer(finding(repair=REPAIR, related=related), finding(repair=REPAIR)))
    for number in range(8 * TIMES):
        seed.write_text(str(number))
        project.ok("trial", run["run"], f"F{number % 2 + 1}", "--sandbox", "none")
    assert check_ledger(project) == {"problems": [], "recomputed": [True] * (8 * TIMES + 1)}
    assert len(project.verify()["trials"]) > 1
    assert check_bundle(project, run) == ("verified", [])
