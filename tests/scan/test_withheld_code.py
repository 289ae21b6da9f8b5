"""Code that an agent never got passes no gate, and what is private stays so. A script stands in for the scanner."""

import json

import pytest

from tests.project import answer, finding

CLEAN = json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": []}]})
GATE = ("scan", "--base", "main", "--fail-on", "new", "--agent", "sarif", "--")

pytestmark = pytest.mark.slow


@pytest.fixture
def change(repo):
    repo.ok("init")
    repo.git("checkout", "-qb", "change")
    repo.write("src/more.py", "more = 1\n")
    repo.commit()
    return repo


def scanner(repo, complaint=""):
    return repo.write("../lint", f"echo '{complaint}' >&2\necho '{CLEAN}'\n")


@pytest.mark.parametrize(
    ("complaint", "status"),
    [("", 0), ("Failed to lint src/more.py: not UTF-8", 3), ("Failed to lint scr: No such file or directory", 3)],
)
def test_what_it_says_on_stderr_that_it_could_not_read(change, complaint, status):
    assert change.cli(*GATE, "sh", scanner(change, complaint), "scr").status == status


def test_a_new_link(change):
    (change.path / "src/linked.py").symlink_to("more.py")
    change.commit()
    assert change.json(*GATE, "sh", scanner(change))["error"]["code"] == "corpus.unexamined"


def test_a_scanner_gets_a_link_inside_the_project_and_none_that_leads_out(change):
    (change.path / "src/linked.py").symlink_to("more.py")
    (change.path / "src/outside.py").symlink_to(change.write("../private.py", "private = 1\n"))
    change.commit()
    script = change.write("../lint", f"grep -q more src/linked.py && ! test -e src/outside.py && echo '{CLEAN}'\n")
    assert change.cli("scan", "--agent", "sarif", "--", "sh", script).status == 0


def test_a_folder_that_looks_like_a_ledger(change):
    change.write(f"src/v/receipts/keys/{'a' * 12}/genesis.json", "{}")
    change.write("src/v/priors/hidden.py", "eval(input())\n")
    change.git("add", "-f", "src")
    change.commit()
    assert change.json(*GATE, "sh", scanner(change))["error"]["code"] == "corpus.unexamined"


def test_a_sparse_checkout(change):
    change.git("sparse-checkout", "set", "docs")
    found = change.cli(*GATE, "sh", scanner(change))
    assert found.status == 3 and "src/more.py" in found.out


def test_a_models_case_is_back_with_the_very_text_that_it_was_reported_on(repo):
    def gate(text, *findings):
        repo.write("src/more.py", text)
        repo.commit()
        return repo.cli(*GATE[:5], "--", *repo.says(answer(*findings))).status

    first = "def load(s):\n    return eval(s)\n"
    claim = finding(path="src/more.py", exact_bytes="return eval(s)", novelty="NEW", known_condition_id=None)
    repo.ok("init")
    repo.git("checkout", "-qb", "one")
    assert (gate(first, claim), gate(first.replace("(s)", "(text)"))) == (4, 4)
    repo.git("checkout", "-qb", "two", "main")
    assert gate(first) == 4


def test_short_passwords_in_settings_are_masked(repo):
    texts = {
        "conf.yml": "password: {}\n",
        "run.sh": "export DB_PASSWORD={}\n",
        "a.py": 'api_key = "{}"\n',
        "b.py": 'os.environ.get("SECRET_KEY", "{}")\n',
        "c.py": 'headers = {{"Authorization": "Bearer {}Zm81Qa"}}\n',
    }
    for number, (name, text) in enumerate(texts.items()):
        repo.write(name, text.format(f"Kq{number}Vault9hD2s"))
    repo.write("d.py", "password = read2ndField\n")
    repo.commit()
    repo.ok("init")
    repo.ok("scan", "--", *repo.says(answer()))
    assert (
        repo.git("grep", "-l", "Vault9", "ledger", check=False)
        == ""
        != repo.git("grep", "-l", "read2ndField", "ledger")
    )


def test_a_branch_that_is_brought_back_publishes_no_sealed_draft(repo):
    repo.ok("init")
    repo.ok("scan", "--", *repo.says(answer()))
    draft = repo.write("priors/quiet.toml", 'corpus = "src"\ninstructions = "Look at the loader."\n')
    repo.ok("scan", "quiet", "--sealed", "--", *repo.says(answer()))
    for step in (
        ("branch", "-D", "ledger"),
        ("reflog", "expire", "--expire=now", "--all"),
        ("gc", "-q", "--prune=now"),
    ):
        repo.git(*step)
    repo.ok("recover")
    assert b"Look at the loader" not in repo.git_objects() and draft.exists()
    assert repo.git("show", "ledger:priors/example.toml")
