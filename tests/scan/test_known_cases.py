"""A decision covers the claim that was decided, and a model's silence is no evidence. The agent is a script."""

import zipfile

import pytest

from tests.project import QUOTE, SOURCE, answer, finding
from tests.scan.scanners import cases, commit, decide, failing, start

pytestmark = pytest.mark.slow

GATE = ("--base", "main", "--fail-on", "new")


def claim(name, severity="low", cites=None):
    novelty = "CONFIRMS_KNOWN" if cites else "NEW"
    return finding(condition=name, path="src/till.py", severity=severity, novelty=novelty, known_condition_id=cites)


def scan(project, claims, *flags):
    reply = project.cli("scan", "--json", *flags, "--", *project.says(answer(*claims)))
    return reply.json | {"exit": reply.status}


def dismissed_then_changed(project, told=True):
    start(project, {}).write("priors/example.toml", f'corpus = "."\nknown_cases = {str(told).lower()}\n')
    (id,) = scan(project, [claim("untidy handler")])["new"]
    decide(project, id)
    project.git("switch", "-qc", "change")
    commit(project, {"src/till.py": SOURCE + "tip = 1\n"})
    return id


def test_a_model_that_is_told_of_a_case_keeps_its_decision_by_its_id_or_its_name(repo):
    id = dismissed_then_changed(repo)
    done = scan(repo, [claim("other words", "high", cites=id)], *GATE)
    assert (failing(done), done["dismissed"]) == ([], [id])
    assert id in repo.ok("prompt", done["prior"]["sha256"])["prompt"]
    assert failing(scan(repo, [claim("Untidy  handler")], *GATE)) == []


def test_another_claim_on_the_same_lines_is_new_until_it_is_triaged(repo):
    id = dismissed_then_changed(repo)
    assert scan(repo, [claim("lost payment")], *GATE)["failing"] == [id]
    assert scan(repo, [], *GATE)["failing"] == [id]
    bundle = repo.path.parent / "finding.zip"
    repo.ok("bundle", id, "--out", bundle)
    with zipfile.ZipFile(bundle) as archive:
        assert not [name for name in archive.namelist() if b"untidy handler" in archive.read(name)]
    assert repo.cli("verify", bundle).status in (0, 3)
    decide(repo, id)
    assert failing(scan(repo, [claim("lost payment")], *GATE)) == []


@pytest.mark.parametrize(("severity", "paths"), [("low", []), ("high", ["src/till.py"])])
def test_for_a_model_that_was_not_told_overlap_carries_a_decision_unless_it_is_more_severe(repo, severity, paths):
    id = dismissed_then_changed(repo, told=False)
    done = scan(repo, [claim("lost payment", severity)], *GATE)
    assert failing(done) == paths and id not in repo.ok("prompt", done["prior"]["sha256"])["prompt"]


def test_a_case_outlasts_a_rename_and_silence_but_not_its_code(repo):
    start(repo, {"src/till.py": "total = sum\n"}).git("switch", "-qc", "change")
    commit(repo, {"src/till.py": SOURCE})
    (id,) = scan(repo, [claim("lost payment")], *GATE)["failing"]
    commit(repo, {"src/till.py": None, "src/register.py": SOURCE})
    assert failing(scan(repo, [], *GATE)) == ["src/register.py"]
    commit(repo, {"src/register.py": SOURCE.replace(QUOTE, "        finally:\n            audit(text)")})
    assert failing(scan(repo, [], *GATE)) == []
    assert [(case["id"], case["status"]) for case in cases(repo)] == [(id, "gone")]
