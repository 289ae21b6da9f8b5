import json
import shutil

import pytest

from tests.project import BAD, DRAFT, GOOD, SHARED, SOURCE, Project

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="shared material is absent")


def test_check_needs_no_ledger_key_or_git(tmp_path, isolated):
    folder = Project(tmp_path)
    for name, text in {"a/src/till.py": SOURCE, "a/review.toml": DRAFT, "good": GOOD, "bad": BAD}.items():
        folder.write(name, text)
    good = folder.installed("check", "good", "--prior", "a/review.toml", "--json", env={"PATH": "/nowhere"})
    assert (good.status, good.json["outcome"], good.json["findings"][0]["line"]) == (0, "admitted", 6)
    assert {"classification", "not_recorded"} <= {gap["code"] for gap in good.json["not_established"]}
    bad = folder.cli("check", "bad", "--prior", "a/review.toml")
    assert (bad.status, "quote.absent" in bad.out, "till.py" in bad.out) == (1, True, True)
    assert not (isolated / ".config").exists()


@pytest.mark.parametrize("presentation", ["inline", "workspace"])
def test_check_against_a_prior_uses_the_frozen_bytes(project, presentation):
    project.write("review.toml", f'presentation = "{presentation}"\n{DRAFT}')
    frozen = project.ok("freeze", "review.toml")
    project.write("src/till.py", "rewritten")
    project.write("answer", GOOD)
    before = project.git_objects()
    outcomes = [
        project.ok("check", "answer", "--prior", name)["outcome"] for name in ("review", frozen["path"], "review.toml")
    ]
    assert (outcomes, project.git_objects()) == (["admitted", "admitted", "rejected"], before)


@pytest.mark.slow
@needs_shared
def test_the_shared_cases_through_check_and_run(repo):
    source = SHARED / "answers"
    repo.ok("init", "--here")
    repo.ok("freeze", source / "stock.toml", "--corpus", source / "corpus")
    cases = [json.loads(line) for line in (source / "cases.jsonl").read_text().splitlines()]
    for case in cases:
        cat = repo.says(case["answer"].encode(case.get("encoding", "utf-8")))
        checked = repo.ok("check", cat[1], "--prior", source / "stock.toml", "--corpus", source / "corpus")
        for found in (checked, repo.ok("run", "stock", "--", *cat)["receipt"]):
            codes = sorted(item["code"] for item in found["violations"])
            assert (found["outcome"], codes) == (case["outcome"], sorted(case["codes"])), case["name"]
            assert "line" not in case or found["findings"][0]["line"] == case["line"]
            assert "admitted" not in case or [item["admitted"] for item in found["findings"]] == case["admitted"]
    found = repo.clone().verify()
    assert (found["result"], sum(found["runs"].values())) == ("verified", len(cases))


@needs_shared
def test_run_004_is_admitted_with_its_classification_not_established(repo):
    source = SHARED / "run-004"
    quote = json.loads((source / "response.json").read_text())["findings"][0]["exact_bytes"]
    repo.write("clinic/forms.mjs", f"// A stand-in that holds the quoted bytes once.\n{quote}\n")
    shutil.copy(source / "PRIOR_KNOWLEDGE_RUN_004.json", repo.path)
    repo.ok("init", "--here")
    draft = ("freeze", "PRIOR_KNOWLEDGE_RUN_004.json", "--corpus", "clinic")
    assert repo.json(*draft, "--manifest", source / "manifest.json")["error"]["code"] == "manifest.corpus_differs"
    receipt = repo.ok("run", repo.ok(*draft)["name"], "--", "cat", source / "response.json")["receipt"]
    assert (receipt["outcome"], receipt["response_sha256"][:8]) == ("admitted", "e8bf68a8")
    assert "classification" in [gap["code"] for gap in receipt["not_established"]]
    assert repo.clone().codes() == set()
