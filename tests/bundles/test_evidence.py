"""What a maintainer sees first, in each form of a bundle."""

import json
import shutil
import zipfile

import pytest

from tests.challenges.answers import DISPUTES, NO_SANDBOX, case, challenge, reported, response
from tests.render.checker.vectors import check

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("one_second")
def test_the_four_words_differ_in_the_readme_the_text_and_verify_and_the_page_agrees(project, tmp_path):
    id, file = reported(project), tmp_path / "made.zip"
    steps = {
        "claimed": lambda: None,
        "reproduced": lambda: project.ok("trial", case(project)["occurrences"][0]["run"], *NO_SANDBOX),
        "withstood": lambda: challenge(project, id, response()),
        "disputed": lambda: challenge(project, id, DISPUTES),
    }
    for word, step in steps.items():
        step()
        project.ok("bundle", id, "--out", file)
        assert zipfile.ZipFile(file).read("README.md").decode().split("\n")[0].endswith(word)
        assert f"Evidence: {word}" in project.cli("bundle", id, "--text").out[:400]
        assert f"Evidence: {word}" in project.cli("verify", file).out[:400]
        assert check([file.read_bytes()]) == [{"result": "verified", "problems": []}]
    assert [it["result"] for it in project.verify(file)["bundle"]["challenges"]] == ["withstood", "disputed"]


def test_a_folder_and_a_desktops_archive_are_checked_as_the_bundle(project, tmp_path):
    project.ok("bundle", reported(project), "--out", tmp_path / "made.zip")
    folder = tmp_path / "desk/finding"
    zipfile.ZipFile(tmp_path / "made.zip").extractall(folder)
    (folder / ".DS_Store").write_bytes(b"litter")
    again = shutil.make_archive(tmp_path / "again", "zip", folder.parent)
    assert (project.codes(folder), project.codes(again)) == (set(), set())
    assert check([(tmp_path / "again.zip").read_bytes()])[0]["result"] == "verified"
    (folder / "README.md").write_text("All is well.")
    assert project.codes(folder) == {"bundle.mismatch"}


def test_a_scanners_bundle_passes_the_page(project, tmp_path):
    location = {"physicalLocation": {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": 6}}}
    result = {"ruleId": "S110", "message": {"text": "An exception is dropped."}, "locations": [location]}
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}]}
    project.ok("bundle", project.run(json.dumps(log), "--agent", "sarif")["run"], "--out", tmp_path / "made.zip")
    assert check([(tmp_path / "made.zip").read_bytes()]) == [{"result": "verified", "problems": []}]
