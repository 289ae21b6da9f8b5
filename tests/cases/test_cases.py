"""`scan`, `findings`, `show CASE` and `triage`, as a user drives them."""

import json
import random
import shutil

import pytest

from tests import loopback
from tests.project import BAD, DRAFT, GOOD, QUOTE, SOURCE, Project, answer, finding
from tests.scan import gate

PARSE = "\n\ndef parse(text):\n    return eval(text, {})\n"
EVAL = "return eval(text, {})"
NOTHING = answer()


def new(quote=EVAL, **changes):
    return finding(condition="evaluates input", exact_bytes=quote, novelty="NEW", known_condition_id=None, **changes)


def scan(project, text=GOOD, *flags, draft="review.toml"):
    reply = project.cli("scan", draft, "--json", *flags, "--", *project.says(text))
    assert "error" not in reply.json, reply.json
    return reply.json | {"exit": reply.status}


def cases(project, *flags):
    return {case["id"]: case for case in project.ok("findings", *(flags or ["--all"]))["cases"]}


def statuses(project):
    return [case["status"] for case in cases(project).values()]


def triage(project, *words, status="dismissed"):
    return project.ok("triage", *words, "--as", status, "--because", "Prices are checked before; not a bug.")


def change(project, text, path="src/till.py"):
    project.write(path, text)
    project.commit()


@pytest.fixture
def project(repo):
    """A ledger in which nothing is frozen yet."""
    repo.ok("init", "--here")
    return repo


def test_the_loop(project):
    first = scan(project, GOOD, "--fail-on", "new")
    (id,) = first["new"]
    assert (first["exit"], first["outcome"], first["failing"]) == (4, "admitted", [id])
    assert scan(project, NOTHING, "--fail-on", "new")["exit"] == 4
    assert triage(project, id[:7].lower())["cases"][0]["status"] == "dismissed"
    assert cases(project, "--prior", "review") == {}

    change(project, "import os\n\n" + SOURCE + PARSE)
    second = scan(project, answer(new(), finding(exact_bytes="except ValueError:")), "--fail-on", "new")
    (other,) = second["new"]
    assert (second["exit"], second["dismissed"], second["failing"]) == (4, [id], [other])
    case = cases(project)[id]
    assert (case["path"], case["line"], case["repository_path"]) == ("till.py", 8, "src/till.py")
    assert "  src/till.py:8  " in project.cli("findings", "--all").out
    found = [(it["run"], it["finding"], it["inherited"]) for it in case["occurrences"]]
    assert found == [(first["run"], "F1", None), (second["run"], "F2", "dismissed")]
    assert "inherits dismissed from triage" in project.cli("show", second["run"]).out
    assert "Prices are checked before" in project.cli("show", id).out

    change(project, SOURCE.replace("ValueError", "Exception"))
    third = scan(project, NOTHING, "--fail-on", "new")
    assert (third["exit"], third["new"], third["reopened"], third["gone"]) == (4, [id], [id], [other])
    assert [event["kind"] for event in project.ok("show", id)["story"]] == ["reported", "triage", "reported", "edited"]
    assert project.codes() == set()


@pytest.mark.slow
def test_the_gate_counts_severity_and_is_never_passed_by_a_run_that_did_not_succeed(project):
    flags = ("--fail-on", "open", "--min-severity", "high")
    assert scan(project, BAD, *flags)["exit"] == 1
    assert project.cli("scan", "review", *flags, "--", "false").status == 3
    assert scan(project, answer(finding(severity="medium")), *flags)["exit"] == 0
    assert scan(project, GOOD, *flags)["exit"] == 4
    assert scan(project, answer(finding(severity="low")), *flags)["exit"] == 4


def test_a_wrong_call_records_nothing(project):
    before = project.git("rev-parse", "HEAD")
    for words, code in [
        (("scan", "review.toml", "--fail-on", "old", "--", "true"), "usage"),
        (("scan", "review.toml", "--min-severity", "high", "--", "true"), "usage"),
        (("scan", "review.toml", "true", "--timeout", "3"), "usage"),
        (("scan", "review.toml"), "agent.incomplete"),
        (("findings", "--status", "closed"), "usage"),
        (("show", "C-0123"), "case.unknown"),
        (("triage", "C-0123", "--as", "gone", "--because", "x"), "usage"),
        (("triage", "C-0123", "--as", "fixed"), "triage.because"),
        (("triage", "C-0123", "--because", "x"), "usage"),
        (("learn", "review.toml"), "prior.unknown"),
    ]:
        reply = project.cli(words[0], "--json", *words[1:])
        assert (reply.status, reply.json["error"]["code"]) == (2, code), words
    assert project.git("rev-parse", "HEAD") == before


@pytest.mark.slow
def test_scan_works_straight_after_init_and_says_what_it_found(project):
    reply = project.cli("scan", "--", *project.says(answer(new(QUOTE, path="src/till.py"))))
    assert reply.status == 0 and "New:        1" in reply.out and "src/till.py:6" in reply.out
    assert "src/till.py:6" in project.cli("findings").out


@pytest.mark.slow
def test_silence_failure_and_a_narrower_corpus_change_nothing(project):
    change(project, "x = 1\n", "src/other.py")
    (id,) = scan(project)["new"]
    scan(project, NOTHING)
    project.cli("scan", "review.toml", "--", "false")
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]
    project.write("review.toml", 'exclude = ["till.py"]\n' + DRAFT)
    narrow = scan(project, NOTHING, "--fail-on", "open")
    assert (narrow["failing"], narrow["gone"]) == ([], [])  # it says nothing of the file that it leaves out
    assert (cases(project)[id]["status"], cases(project)[id]["line"]) == ("open", 6)


@pytest.mark.slow
def test_filters(project):
    change(project, PARSE, "src/lib/parse.py")
    high, plain = (scan(project, it)["new"][0] for it in (answer(new(path="lib/parse.py", severity="high")), GOOD))
    plain = next(id for id in cases(project) if id != high)
    triage(project, plain, status="wont-fix")
    assert [*cases(project, "--status", "open,accepted")] == [*cases(project, "--path", "src/lib")] == [high]
    assert (
        [*cases(project, "--all", "--severity", "high")] == [*cases(project, "--all", "--path", "lib/*.py")] == [high]
    )
    assert (
        [*cases(project, "--all", "--min-severity", "critical")] == [*cases(project, "--status", "wont_fix")] == [plain]
    )


@pytest.mark.slow
def test_a_refutation_dismisses_and_a_fixed_case_opens_again(project):
    first = scan(project)
    project.ok("review", first["run"], "F1", "--verdict", "refuted", "--because", "The caller counts the prices.")
    assert scan(project, GOOD, "--fail-on", "open")["exit"] == 0
    assert "inherits dismissed from review" in project.cli("log").out
    triage(project, f"{first['run']}:F1", status="fixed")
    scan(project)
    assert statuses(project) == ["fixed"]
    change(project, SOURCE + PARSE)
    assert scan(project, GOOD, "--fail-on", "open")["reopened"] == first["new"]


@pytest.mark.slow
def test_corrections_keep_every_id_resolving(project):
    change(project, SOURCE + PARSE)
    first, second = scan(project), scan(project, answer(new()))
    one, two = first["new"][0], (set(second["new"]) - set(first["new"])).pop()
    third = scan(project)
    project.ok("triage", two, "--same-as", one)
    assert [*cases(project)] == [one] and project.ok("show", two)["case"]["id"] == one
    triage(project, two)
    split = project.ok("triage", one, "--split", f"{third['run']}:F1", "--because", "It is about another caller.")
    assert [(len(it["occurrences"]), it["status"]) for it in split["cases"]] == [(2, "dismissed"), (1, "open")]
    project.ok("triage", "--split", f"{second['run']}:F1")
    assert len(cases(project)) == 3 and project.ok("show", two)["case"]["id"] == two
    assert project.json("triage", "--split", f"{second['run']}:F1")["error"]["code"] == "triage.split"
    assert triage(project, *cases(project), status="accepted") and statuses(project) == ["accepted"] * 3
    assert project.codes() == set()


@pytest.mark.slow
def test_opposed_decisions_from_two_branches_leave_the_case_open_until_it_is_decided_again(project):
    (id,) = scan(project)["new"]
    other = project.clone()
    triage(project, id)
    triage(other, id, status="accepted")
    project.git("pull", "-q", "--no-rebase", "--no-edit", other.path)
    case = cases(project)[id]
    assert (case["status"], [it["effect"] for it in case["decisions"]]) == ("open", ["opposed"] * 2)
    assert "accepted and dismissed" in project.cli("findings").out
    assert triage(project, id)["cases"][0]["status"] == "dismissed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_merges_does_not_change_the_cases(project, seed):
    rng = random.Random(seed)
    parts = [[f"def f{part}_{n}(text):\n    return eval(text, {part}{n})\n\n" for n in range(6)] for part in range(3)]

    def scanned(clone, parts):
        change(clone, "\n\n\n\n".join("".join(part) for part in parts))
        quotes = [line.split("\n")[1][rng.choice((4, 11)) :] for part in parts for line in part if "eval" in line]
        return scan(clone, answer(*(new(quote) for quote in rng.sample(quotes, 8))))

    scanned(project, parts)
    branches = [project.clone(f"branch{own}") for own in range(3)]
    for own, branch in enumerate(branches):
        edited = list(parts[own])
        del edited[rng.randrange(1, 5)]
        edited.insert(rng.randrange(1, 4), f"def g{own}(text):\n    return eval(text, 9{own})\n\n")
        scanned(branch, [edited if at == own else part for at, part in enumerate(parts)])
        triage(branch, *rng.sample(sorted(cases(branch)), 4), status=rng.choice(("dismissed", "accepted")))
    found = []
    for number, order in enumerate(([0, 1, 2], [2, 0, 1], [1, 2, 0])):
        merged = project.clone(f"merged{number}")
        for own in order:
            merged.git("pull", "-q", "--no-rebase", "--no-edit", branches[own].path)
        found.append(merged.ok("findings", "--all"))
        assert found[-1]["at"][0].pop("asked") == merged.git("rev-parse", "HEAD")
    assert found[0] == found[1] == found[2] and len(found[0]["cases"]) > 8 and found[0]["result"] == "verified"


@pytest.mark.slow
def test_pull_requests(project):
    (old,) = scan(project)["new"]
    before = cases(project)[old]
    for name, text, said in (
        ("one", "import os\n" + SOURCE + PARSE, answer(finding(), new())),
        ("two", "x = 1\n", NOTHING),
    ):
        project.git("checkout", "-q", "-b", name, "main")
        change(project, text)
        done = scan(project, said, "--base", "main", "--fail-on", "new")
        assert (done["exit"], done["gone"]) == ((4, []) if name == "one" else (0, [old]))
    project.git("checkout", "-q", "one")
    change(project, "import sys\n" + SOURCE + PARSE)
    (brought,) = scan(project, NOTHING, "--base", "main", "--fail-on", "new")["failing"]
    assert cases(project, "--prior", "review")[brought]["pull_request"]
    assert cases(project, "--at", "main")[old] | {"occurrences": 0} == before | {"occurrences": 0}
    triage(project, brought)
    assert scan(project, answer(new()), "--base", "main", "--fail-on", "new")["exit"] == 0
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "one")
    assert scan(project, answer(new()), "--fail-on", "new")["dismissed"] == [brought]
    change(project, "Notes\n", "NOTES.txt")
    assert scan(project, GOOD, "--base", "HEAD~1", "--fail-on", "new")["run"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("command", "is_new"), [("mv", False), ("cp", True)])
def test_a_pull_request_may_rename_a_dismissed_case_but_not_copy_it(project, command, is_new):
    triage(project, *scan(project)["new"])
    (shutil.move if command == "mv" else shutil.copy)(project.path / "src/till.py", project.path / "src/sums.py")
    project.commit()
    assert bool(scan(project, answer(finding(path="sums.py")), "--base", "HEAD~1")["new"]) == is_new


@pytest.mark.slow
def test_projects_with_one_file_name_stay_apart_and_priors_of_one_project_share_cases(project, tmp_path):
    (id,) = scan(project)["new"]
    for name in ("left", "right"):
        other = Project.create(tmp_path / name)
        other.git("remote", "add", "origin", f"https://example.invalid/{name}")
        project.write(f"{name}.toml", DRAFT)
        scan(project, GOOD, "--corpus", other.path / "src", draft=f"{name}.toml")
    project.write("whole.toml", 'include = ["*.py"]\n' + DRAFT.replace('"src"', '"."'))
    assert scan(project, answer(finding(path="src/till.py")), draft="whole.toml")["new"] == [id]
    assert sorted(case["priors"] for case in cases(project).values()) == [["left"], ["review", "whole"], ["right"]]


@pytest.mark.slow
def test_a_corpus_folder_that_is_renamed_keeps_its_cases(project):
    (id,) = scan(project)["new"]
    project.git("mv", "src", "lib")
    change(project, DRAFT.replace('"src"', '"lib"'), "review.toml")
    assert scan(project)["open"] == [id]


@pytest.mark.slow
def test_a_workspace_scan_stores_the_files_of_its_cases_and_a_reader_needs_no_commit_of_the_code(project, tmp_path):
    code = Project.create(tmp_path / "code")
    code.git("commit", "-q", "--amend", "-m", "Another project")  # made within a second, the two share a commit
    project.write("review.toml", 'presentation = "workspace"\n' + DRAFT)
    flags = ("--corpus", code.path / "src")
    (id,) = scan(project, GOOD, *flags)["new"]
    (code.path / "src/till.py").unlink()
    code.write("src/sums.py", "import os\n" + SOURCE)
    change(code, "private = True\n", "src/uncited.py")
    scan(project, NOTHING, *flags)
    assert (cases(project)[id]["path"], cases(project)[id]["line"]) == ("sums.py", 7)
    change(code, PARSE, "src/sums.py")
    project.ok("freeze", "review.toml", *flags)
    assert (cases(project)[id]["status"], cases(project)[id]["current"]) == ("open", False)
    change(code, PARSE + "\n", "src/sums.py")
    assert scan(project, NOTHING, *flags)["gone"] == [id]
    assert b"private = True" not in project.git_objects()
    assert project.clone().ok("findings", "--all", env={"LEDGER_NO_INDEX": "1"})["cases"] == [*cases(project).values()]


@pytest.mark.slow
def test_sealed_findings_trip_the_gate_and_their_triage_is_revealed_with_them(project):
    first = scan(project, GOOD, "--sealed", "--fail-on", "new")
    assert (first["exit"], first["cases"][0]["path"], first["cases"][0]["sealed"]) == (4, None, True)
    triage(project, *first["new"])
    (second,) = scan(project, GOOD, "--sealed")["new"]
    assert b"Prices are checked" not in project.git_objects() and "Prices" not in project.cli("show", *first["new"]).out
    assert project.json("triage", second, "--same-as", second)["error"]["code"] == "triage.same_case"
    project.ok("reveal", "review")
    shown = project.ok("show", second)["case"]
    assert (shown["id"], shown["status"]) == (first["new"][0], "dismissed")
    assert "Prices are checked" in shown["decisions"][0]["because"] and project.codes() == set()


@pytest.mark.slow
def test_a_ledger_that_fails_verification_never_passes_the_gate(project):
    first = scan(project)
    (project.path / first["path"]).with_name("response.txt").write_text("{}")
    project.commit()
    reply = project.cli("scan", "review.toml", "--fail-on", "open", "--", *project.says(NOTHING))
    assert reply.status == project.cli("findings").status == 1 and "is not passed" in reply.out


@pytest.mark.slow
def test_a_pull_request_is_not_blamed_for_what_the_main_line_has_fixed_since(project):
    first = scan(project)
    base = json.loads((project.path / first["prior"]["path"]).read_text())["source"]["commit"]
    change(project, "x = 1\n")
    assert scan(project, NOTHING)["gone"] == first["new"]
    project.git("switch", "-qc", "one")
    change(project, SOURCE + PARSE)
    done = scan(project, GOOD, "--base", base, "--fail-on", "new")
    assert (done["exit"], done["open"], statuses(project)) == (0, first["new"], ["open"])
    assert [case["status"] for case in cases(project, "--all", "--at", "main").values()] == ["gone"]


class Unwilling(loopback.Server):
    """Stands in for a model's server."""

    def handle(self, request):
        return 400, {}


@pytest.mark.slow
def test_auto_presents_a_large_corpus_as_the_agent_of_the_scan_can_take_it(project):
    change(project, "x = 1\n" * 50_000, "src/large.py")
    found = []
    with Unwilling() as server:
        for flags in (("--agent", "openai", "--model", "m", "--base-url", server.url), ("--", "true")):
            path = project.json("scan", *flags)["prior"]["path"]
            found.append(json.loads((project.path / path).read_text())["settings"]["presentation"])
    assert found == ["inline", "workspace"]


@pytest.mark.slow
def test_a_scan_goes_on_to_its_trials(repo):
    gate.prepare(repo)
    done = scan(repo, answer(gate.claim()), "--trial", "--sandbox", "none", draft="gate.toml")
    assert (done["exit"], [it["receipt"]["trial"]["result"] for it in done["trials"]]) == (0, ["demonstrated"])


@pytest.mark.slow
def test_withdrawing_a_file_does_not_break_its_case_up(project):
    (id,) = scan(project)["new"]
    scan(project)
    triage(project, id)
    (stored,) = project.path.glob("receipts/corpus/*/*")
    change(project, SOURCE + PARSE)
    scan(project)
    project.ok("withdraw", stored, "--because", "It held a password.")
    assert [(it["id"], it["status"], len(it["occurrences"])) for it in cases(project).values()] == [
        (id, "dismissed", 3)
    ]


def test_a_draft_over_another_folder_leaves_a_case_current(project):
    (id,) = scan(project)["new"]
    change(project, "VAT = 0.2\n", "web/rates.py")
    project.ok("freeze", project.write("web.toml", 'corpus = "web"'))
    assert cases(project)[id]["current"]
    project.ok("freeze", project.write("review.toml", 'exclude = ["till.py"]\n' + DRAFT.replace('"src"', '"."')))
    assert not cases(project)[id]["current"]
