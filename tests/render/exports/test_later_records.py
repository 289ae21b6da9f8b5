"""What was learned of a finding, and which code it is about, reach every export that a person or a tool acts on."""

import pytest

from tests.render.exports.ledgers import export, lines
from tests.render.exports.test_sarif import sarif
from tests.scan import gate

pytestmark = pytest.mark.slow


def refute(project, run):
    return project.ok("review", run, "F1", "--verdict", "refuted", "--because", "No such price arrives.")


def test_a_trial_that_went_badly_is_still_told_after_the_next_run(repo):
    gate.prepare(repo)
    first = gate.run(repo, gate.claim(after=gate.VERDICT + " "))["run"]
    result = gate.tried(repo, first)[1]["receipt"]["trial"]["result"]
    assert result != "demonstrated"
    gate.run(repo)
    [shown] = sarif(repo)["results"]
    told = f"The same case, as F1 of run {first}: trial: {result}"
    assert told in shown["message"]["text"]
    assert shown["properties"]["elsewhere"] == [f"trial: {result}"]
    assert told in export(repo, "markdown", "latest")
    assert [row["elsewhere"] for row in lines(export(repo, "jsonl"))] == [[], [f"trial: {result}"]]


def test_a_damaged_refutation_does_not_vanish(project):
    review = refute(project, project.run()["run"])
    assert f"--pin {review['sha256']}" in export(project, "markdown")
    project.write(review["path"], (project.path / review["path"]).read_text().replace("No such", "Such"))
    assert "damaged or gone" in export(project, "markdown", status=1)
    run = sarif(project, status=1)
    assert "damaged or gone" in run["results"][0]["message"]["text"]
    assert "review.invalid" in [it["descriptor"]["id"] for it in run["invocations"][0]["toolExecutionNotifications"]]
    assert lines(export(project, "jsonl", status=1))[0]["lost_reviews"] == [review["path"]]


def test_exports_name_the_commit_that_the_maintainers_have(repo):
    repo.git("remote", "add", "origin", "git@example.invalid:shop/tilléone.git")
    commit = repo.git("rev-parse", "HEAD")
    repo.ok("init", "--here")
    repo.ok("freeze", "review.toml")
    repo.run()
    run = sarif(repo)
    assert run["versionControlProvenance"] == [
        {
            "repositoryUri": "ssh://example.invalid/shop/till%C3%A9one.git",
            "revisionId": commit,
            "mappedTo": {"uriBaseId": "%SRCROOT%"},
        }
    ]
    assert run["results"][0]["properties"]["code_commit"] == commit
    [row] = lines(export(repo, "jsonl"))
    assert (row["code_commit"], row["code_differs"], row["repository_path"]) == (commit, False, "src/till.py")
    assert f"commit `{commit}` of `ssh://example.invalid/" in export(repo, "markdown")

    repo.write("src/more.py", "uncommitted = True\n")
    repo.git("add", "src")
    repo.ok("freeze", "review.toml")
    repo.run()
    assert "versionControlProvenance" not in sarif(repo)
    assert sarif(repo, row["run"])["versionControlProvenance"][0]["revisionId"] == commit
    assert [row["code_differs"] for row in lines(export(repo, "jsonl"))] == [False, True]
    assert "with changes that were not committed" in export(repo, "markdown", "latest")
