"""The gate answers for all of a change, and for nothing but that change."""

import pytest

from ledger.core.format import limits
from tests.cases.test_cases import EVAL, NOTHING, PARSE, change, new, scan
from tests.project import DRAFT, GOOD, SOURCE, answer

pytestmark = pytest.mark.slow

GATE = ("--base", "main", "--fail-on", "new")
GUARD = "def allowed(user):\n    return user.is_admin\n"
LATIN = b"# caf\xe9\neval(input())\n"


@pytest.fixture
def project(repo):
    """The main line has been scanned, and a pull request's branch is checked out."""
    repo.write("src/guard.py", GUARD)
    repo.write("src/old.py", LATIN)
    repo.commit()
    repo.ok("init", "--branch", "ledger")
    scan(repo, NOTHING)
    repo.git("switch", "-qc", "one")
    return repo


def attempt(project, *flags):
    return project.cli("scan", "review.toml", "--json", *flags, "--", *project.says(NOTHING))


def large(path):
    with path.open("wb") as file:
        file.truncate(limits.CORPUS_FILE_BYTES + 1)


UNSEEN = {
    "latin-1": ("added.py", lambda path: path.write_bytes(LATIN)),
    "nul": ("added.js", lambda path: path.write_bytes(b"// \0\neval(input)\n")),
    "large": ("added.py", large),
    "link": ("added.py", lambda path: path.symlink_to("../elsewhere.py")),
    "credential": (".env", lambda path: path.write_text("DEBUG=1\n")),
    "edited": ("old.py", lambda path: path.write_bytes(LATIN + b"more()\n")),
    "deleted": ("old.py", lambda path: path.unlink()),
}


@pytest.mark.parametrize("kind", UNSEEN)
def test_a_file_that_no_agent_can_see_stops_the_gate_until_it_is_excluded(project, kind):
    name, make = UNSEEN[kind]
    make(project.path / "src" / name)
    project.write("src/till.py", SOURCE + "tip = 1\n")
    project.commit()
    before = project.git("rev-parse", "ledger")
    reply = attempt(project, *GATE)
    assert (reply.status, reply.json["error"]["code"]) == (2, "corpus.unexamined")
    assert name in reply.json["error"]["message"] and project.git("rev-parse", "ledger") == before
    project.write("review.toml", f'exclude = ["{name}"]\n{DRAFT}')
    assert attempt(project, *GATE).status == 0


def test_pictures_and_untouched_files_do_not_stop_the_gate(project):
    project.write("src/logo.PNG", b"\x89PNG\0")
    large(project.path / "src/tour.mp4")
    (project.path / "src/old.py").touch()
    assert attempt(project, *GATE).json["run"] is None
    project.write("src/till.py", SOURCE + "tip = 1\n")
    assert scan(project, NOTHING, *GATE)["exit"] == 0


def test_without_a_gate_the_rest_is_still_scanned(project):
    project.write("src/added.py", LATIN)
    project.write("src/till.py", SOURCE + "tip = 1\n")
    reply = attempt(project, "--base", "main")
    assert (reply.status, reply.json["outcome"]) == (0, "no_findings") and "added.py" in reply.err


def test_a_changed_file_that_a_sparse_checkout_hides_stops_the_gate(project):
    change(project, "eval(input())\n", "src/deep/added.py")
    project.git("sparse-checkout", "set", "src/other")
    assert "deep/added.py" in attempt(project, *GATE).json["error"]["message"]


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_a_change_that_only_removes_code_is_examined_with_the_code_that_is_left(project, how):
    project.git("rm", "-q", "src/guard.py") if how == "deleted" else project.write("src/guard.py", "")
    project.commit()
    done = scan(project, GOOD, *GATE)
    assert (done["exit"], len(done["failing"])) == (4, 1)
    assert "-    return user.is_admin" in project.ok("prompt", done["prior"]["sha256"])["prompt"]
    change(project, "# Notes\n", "README")
    assert scan(project, NOTHING, *GATE)["failing"] == done["failing"]
    assert project.codes() == set()


def test_a_new_empty_file_needs_no_run(project):
    change(project, "", "src/__init__.py")
    reply = attempt(project, *GATE)
    assert (reply.status, reply.json["run"]) == (0, None)


def test_a_case_of_another_pull_request_fails_only_the_change_that_has_its_code(project):
    change(project, "import os\n" + SOURCE + PARSE)
    _, added = scan(project, answer(new("amount = 0"), new()), *GATE)["failing"]
    project.git("switch", "-qc", "two", "main")
    change(project, "import os\n" + SOURCE + "tip = 1\nfee = 2\ntax = 3\n")
    assert scan(project, NOTHING, *GATE)["exit"] == 0
    assert scan(project, NOTHING, "--base", "main", "--fail-on", "open")["exit"] == 0
    change(project, "import sys\n" + SOURCE + f"tip = 1\nfee = 2\ntax = 3\n\n\ndef read(text):\n    {EVAL}\n")
    assert scan(project, NOTHING, *GATE)["failing"] == [added]


def test_a_case_on_a_line_that_the_change_left_alone_outlasts_further_pushes(project):
    change(project, SOURCE.replace("    amount = 0\n", ""))
    (id,) = scan(project, GOOD, *GATE)["failing"]
    project.write("src/till.py", SOURCE.replace("    amount = 0\n", "") + "tip = 1\n")
    project.git("commit", "-qa", "--amend", "-m", "Pushed with force")
    assert scan(project, NOTHING, *GATE)["failing"] == [id]
    project.git("switch", "-q", "main")
    change(project, GUARD + "# Main goes on.\n", "src/guard.py")
    scan(project, NOTHING)
    project.git("switch", "-q", "one")
    project.git("rebase", "-q", "main")
    assert scan(project, NOTHING, *GATE)["failing"] == [id]


def test_a_case_outlasts_a_push_that_rewrites_all_but_its_cause(project):
    broken = SOURCE.replace("    amount = 0\n", "")
    change(project, broken + "a = 1\nb = 2\nc = 3\n")
    (id,) = scan(project, GOOD, *GATE)["failing"]
    change(project, broken + "tip = 1\nfee = 2\ntax = 3\n")
    assert scan(project, NOTHING, *GATE)["failing"] == [id]


def test_a_case_that_a_removal_brought_outlasts_a_push_to_another_file(project):
    project.git("rm", "-q", "src/guard.py")
    project.commit()
    (id,) = scan(project, GOOD, *GATE)["failing"]
    change(project, "tip = 1\n", "src/other.py")
    assert scan(project, NOTHING, *GATE)["failing"] == [id]
    change(project, GUARD, "src/guard.py")
    assert scan(project, NOTHING, *GATE)["exit"] == 0
    project.git("revert", "--no-edit", "HEAD")
    project.ok("triage", id, "--as", "dismissed", "--because", "Nothing called the guard.")
    assert scan(project, NOTHING, *GATE)["exit"] == 0


def test_a_case_is_not_old_because_another_pull_request_had_it_first(project):
    change(project, SOURCE.replace("    amount = 0\n", ""))
    (id,) = scan(project, GOOD, *GATE)["failing"]
    project.git("switch", "-q", "main")
    change(project, GUARD + "# Main goes on.\n", "src/guard.py")
    scan(project, NOTHING)
    project.git("switch", "-qc", "two")
    change(project, SOURCE + "float = int\n")
    assert scan(project, GOOD, *GATE)["failing"] == [id]


@pytest.mark.parametrize("name", ["src/shop/receipts/views.py", "src/shop/priors/views.py"])
def test_a_change_cannot_hide_code_by_making_its_folder_look_like_a_ledger(project, name):
    project.write("src/shop/receipts/keys/0123456789ab/genesis.json", "{}")
    change(project, "eval(input())\n", name)
    reply = attempt(project, *GATE)
    assert reply.status == 2 and name.removeprefix("src/") in reply.json["error"]["message"]
    project.write("review.toml", f'exclude = ["shop/"]\n{DRAFT}')
    assert attempt(project, *GATE).status == 0


def test_the_ledger_that_a_change_starts_does_not_stop_its_own_gate(repo):
    repo.git("switch", "-qc", "one")
    repo.ok("init", "--here")
    repo.write("review.toml", DRAFT.replace('"src"', '"."'))
    assert scan(repo, NOTHING, *GATE)["exit"] == 0


def test_a_submodule_is_no_picture_whatever_its_name(project):
    (project.path / "src/logo.png").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.git('rev-parse', 'HEAD')},src/logo.png")
    project.git("commit", "-qm", "Add a submodule")
    reply = attempt(project, *GATE)
    assert reply.status == 2 and "logo.png (repository)" in reply.json["error"]["message"]


@pytest.mark.parametrize("kind", ["link", "submodule"])
def test_a_change_cannot_swap_the_corpus_folder_for_one_that_has_not_changed(project, kind):
    project.git("switch", "-q", "main")
    change(project, "eval(input())\n", "samples/till.py")
    project.git("switch", "-qc", "two")
    project.git("rm", "-rq", "src")
    if kind == "link":
        (project.path / "src").symlink_to("samples")
    else:
        project.git("clone", "-q", "--branch", "main", ".", "src")
    project.commit()
    reply = attempt(project, *GATE)
    assert (reply.status, reply.json.get("error", {}).get("code")) == (2, "corpus.unexamined")
    project.git("branch", "-f", "main")
    assert attempt(project, *GATE).status == 0


CHECK = '    if not text.isdigit():\n        raise ValueError("no number")\n'
GUARDED = f"def parse(text):\n{CHECK}    return eval(text)\n"
UNGUARDED = GUARDED.replace(CHECK, "")
BROKEN = answer(new("return eval(text)", path="calc.py"))


def test_a_case_on_an_untouched_line_comes_with_its_change_and_not_before(project):
    project.git("switch", "-q", "main")
    project.git("rm", "-q", "src/old.py")
    change(project, GUARDED, "src/calc.py")
    project.git("switch", "-qC", "one")
    change(project, UNGUARDED, "src/calc.py")
    (id,) = scan(project, BROKEN, *GATE)["failing"]
    project.git("switch", "-q", "main")
    change(project, f"import sys\n{GUARDED}", "src/calc.py")
    assert scan(project, NOTHING, "--fail-on", "open")["exit"] == 0
    project.git("switch", "-qc", "queue")
    project.git("merge", "-q", "--squash", "one")
    project.commit()
    assert scan(project, NOTHING, *GATE)["failing"] == [id]
    project.git("switch", "-qC", "main")
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]


@pytest.mark.parametrize(
    ("path", "fix"),
    [("calc.py", GUARDED), ("calc.py", UNGUARDED.replace("(text)\n", "(text) if text else 0\n")), ("guard.py", "")],
)
def test_a_reverted_fix_opens_its_case_although_the_quote_never_went(project, path, fix):
    project.git("rm", "-q", "src/old.py")
    change(project, UNGUARDED, "src/calc.py")
    (id,) = scan(project, BROKEN)["new"]
    change(project, fix, f"src/{path}")
    scan(project, NOTHING)
    project.ok("triage", id, "--as", "fixed", "--because", "It is mended.")
    change(project, "tip = 1\n", "src/tips.py")
    assert scan(project, NOTHING, "--fail-on", "open")["exit"] == 0
    project.git("revert", "--no-edit", "HEAD", "HEAD~1")
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]


def on_main(project, text=UNGUARDED, said=BROKEN):
    """Return the id of a case on the main line, with a new branch checked out."""
    project.git("switch", "-q", "main")
    project.git("rm", "-q", "src/old.py")
    change(project, text, "src/calc.py")
    (id,) = scan(project, said)["new"]
    project.git("switch", "-qC", "one")
    return id


def squash(project):
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--squash", "one")
    project.commit()


def test_a_fault_that_left_the_base_unscanned_is_new_when_it_returns(project):
    id = on_main(project)
    change(project, "parse = float\n", "src/calc.py")
    squash(project)
    project.git("switch", "-qC", "revert")
    project.git("revert", "--no-edit", "HEAD")
    assert scan(project, NOTHING, *GATE)["failing"] == [id]


def test_a_fix_that_was_never_scanned_does_not_count_for_the_code_before_it(project):
    id = on_main(project)
    change(project, GUARDED, "src/calc.py")
    assert project.ok("triage", id, "--as", "fixed", "--because", "It is mended.")["cases"][0]["status"] == "fixed"
    assert scan(project, NOTHING, "--base", "main", "--fail-on", "open")["exit"] == 0
    project.git("switch", "-q", "main")
    assert project.ok("findings")["counts"]["open"] == 1
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]
    squash(project)
    assert scan(project, NOTHING, "--fail-on", "open")["exit"] == 0


def test_a_fix_holds_after_a_squash_and_not_without_it(project):
    id = on_main(project)
    change(project, GUARDED, "src/calc.py")
    scan(project, NOTHING, *GATE)
    project.ok("triage", id, "--as", "fixed", "--because", "It is mended.")
    project.git("switch", "-qc", "other", "main")
    change(project, f"import sys\n{UNGUARDED}", "src/calc.py")
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]
    squash(project)
    assert scan(project, NOTHING, "--fail-on", "open")["exit"] == 0


def test_a_revert_to_an_edit_that_mended_nothing_opens_the_case(project):
    id = on_main(project)
    for edit in ("eval(text.strip())", "float(text.strip())"):
        change(project, UNGUARDED.replace("eval(text)", edit), "src/calc.py")
        scan(project, NOTHING)
    project.ok("triage", id, "--as", "fixed", "--because", "It is mended.")
    project.git("revert", "--no-edit", "HEAD")
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]
    squash(project)
    assert scan(project, NOTHING, "--fail-on", "open")["failing"] == [id]


@pytest.mark.parametrize(("quote", "fails"), [("return eval(text, globals())", True), ("return eval(text)", False)])
def test_a_graver_report_is_new_if_the_change_edited_its_line(project, quote, fails):
    id = on_main(project, said=answer(new("return eval(text)", path="calc.py", severity="low")))
    change(project, f"import sys\n{UNGUARDED.replace('return eval(text)', quote)}", "src/calc.py")
    graver = answer(new(quote, path="calc.py", severity="critical"))
    assert scan(project, graver, *GATE, "--min-severity", "high")["failing"] == [id] * fails


def test_running_a_sealed_gate_again_does_not_clear_it(project):
    sealed = {"draft": project.write("../embargo.toml", f'corpus = "{project.path / "src"}"\n')}
    change(project, UNGUARDED, "src/calc.py")
    (id,) = scan(project, BROKEN, "--sealed", *GATE, **sealed)["failing"]
    assert scan(project, NOTHING, "--sealed", *GATE, **sealed)["failing"] == [id]
    assert scan(project, NOTHING, "--sealed", "--fail-on", "open", **sealed)["failing"] == [id]
    project.ok("triage", id, "--as", "dismissed", "--because", "The text is our own.")
    assert scan(project, NOTHING, "--sealed", *GATE, **sealed)["exit"] == 0
