"""Every command takes every name of a run."""

import pytest

from tests.project import DRAFT, QUOTE, answer, finding

REPAIRED = finding(repair={"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")})


@pytest.mark.parametrize("name", ["sha256", "path"])
def test_a_receipt_names_its_run(project, name):
    # The rules are the oldest, and the trial's protocol must still be the newest.
    project.write("review.toml", f'rules = 1\n{DRAFT}[verification]\nargv = ["grep", "-q", "raise", "till.py"]\n')
    project.ok("freeze", "review.toml")
    run = project.run(answer(REPAIRED))
    assert project.ok("show", run[name])["run"]["run"] == run["run"]
    trial = project.ok("trial", run[name], "--sandbox", "none")["receipt"]["trial"]
    assert (trial["run"], trial["result"], max(step.get("round", 1) for step in trial["steps"])) == (
        run["run"],
        "demonstrated",
        2,
    )
    project.ok("review", run[name], "F1", "--verdict", "refuted", "--because", "It is meant.")
    assert project.codes() == set()
