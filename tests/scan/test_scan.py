"""`scan` from end to end."""

import pytest

from tests.project import GOOD, answer


def test_the_gate_stops_a_new_case_until_it_is_dismissed(project):
    def scan(text):
        return project.cli("scan", "review.toml", "--fail-on", "new", "--json", "--", *project.says(text))

    assert scan(answer()).status == 0
    tripped = scan(GOOD)
    assert (tripped.status, len(tripped.json["failing"])) == (4, 1)
    project.ok("triage", *tripped.json["failing"], "--as", "dismissed", "--because", "It is meant.")
    assert scan(GOOD).status == 0


@pytest.mark.parametrize(
    "flags",
    [["--timeout", "-1"], ["--max-turns", "0"], ["--agent", "openai"], ["--session", " "], ["--timestamp", "x"]],
)
def test_a_wrong_call_is_refused_before_the_freeze(repo, flags):
    repo.ok("init", "--here")
    before = repo.git("for-each-ref")
    assert repo.cli("scan", "review.toml", *flags, "--", "true").status == 2
    assert repo.git("for-each-ref") == before
