"""Reviews, approvals and rediscovery in a ledger."""

from unittest.mock import ANY

import pytest

from ledger.core.format.records import Approval, Review
from ledger.core.verify import reviews
from ledger.options import Trust
from ledger.store.audit import examine
from ledger.store.keys import signing_key
from ledger.store.policy import read_policy
from ledger.store.repository import Repository
from ledger.store.writer import Writer
from ledger.views import finding
from tests.scan import gate
from tests.scan.gate import claim, code
from tests.views.test_rediscovery import survey


@pytest.fixture
def key(tmp_path):
    return lambda name: (tmp_path / name, signing_key.generate(tmp_path / name).public_key)


def review(project, run, verdict, *flags, because="I ran it."):
    return project.json("review", run, "F1", "--verdict", verdict, "--because", because, *flags)


def test_a_second_key_refutes_from_its_own_clone(repo, key):
    (named, public), (stranger, strangers), (other, _) = key("named"), key("stranger"), key("other")
    gate.prepare(repo, gate.draft(top=f'reviewers = ["{public}"]'))
    run = gate.run(repo, claim(None, gate.EMPTY_FAILS, "intake.sh"))
    clone = repo.clone()
    arguments = ("review", run["run"], "F1", "--verdict", "refuted", "--because", "It fails on empty input.")
    assert clone.installed(*arguments, env={"LEDGER_KEY": str(named)}).status == 0
    review(clone, run["run"], "upheld", "--key", stranger)
    review(clone, run["run"], "reclassified", "--as", "NEW", "--key", other)
    heads = [gate.run(repo)["sha256"]]
    repo.git("pull", "-q", "--no-rebase", "--no-edit", clone.path)
    found = repo.verify()
    assert (found["result"], found["heads"], found["notices"]) == ("verified", heads, [])
    gate.run(repo)
    assert not repo.codes()

    shown = list(reviews.valid(examine(repo.path)))
    assert [(item.review.verdict, item.standing, item.counts) for item in shown] == [
        ("refuted", "frozen", True),
        ("upheld", "unvouched", False),
        ("reclassified", "unvouched", False),
    ]
    assert {item.review.subject for item in shown} == {run["sha256"]} and not reviews.disputed(shown)
    trusted = list(
        reviews.valid(examine(repo.path, read_policy(Trust(reviewers=[repo.write("../trusted", strangers)]))))
    )
    assert trusted[1].standing == "trusted" and reviews.disputed(trusted)


def test_the_operator_may_refute_but_never_uphold(project):
    run = project.run()
    head = project.git("rev-parse", "HEAD")
    assert code(review(project, run["run"], "upheld")) == "review.operator_upholds"
    assert code(review(project, run["run"], "true")) == "review.verdict"
    assert code(review(project, run["run"], "refuted", because=" ")) == "review.because"
    assert code(review(project, run["run"], "refuted", "--as", "K1")) == "review.classification"
    assert code(review(project, run["run"], "reclassified", "--as", "K9")) == "review.classification"
    assert project.git("rev-parse", "HEAD") == head
    review(project, run["run"], "refuted", because="See /api/v1/users.")
    review(project, run["run"], "reclassified", "--as", "NEW")

    writer = Writer(Repository.of(project.path), None)
    sound = {"subject": run["sha256"], "run": run["run"], "finding": "F1", "because": "b", "reclassified_as": None}
    for change in ({"verdict": "upheld"}, {"finding": "F2"}, {"subject": "0" * 64}, {"subject": writer.ledger}):
        writer.record("By hand", writer.sign(Review, parents=[], **sound | {"verdict": "refuted"} | change))
    found = project.verify()
    assert (found["result"], [item["code"] for item in found["notices"]]) == ("verified", ["review.invalid"] * 4)
    shown = list(reviews.valid(examine(project.path)))
    assert [(item.standing, item.counts) for item in shown] == [("operator", True), ("operator", False)]
    assert shown[0].review.because == "See /api/v1/users."


def test_a_sealed_finding_is_reviewed_only_after_the_reveal(repo):
    gate.prepare(repo, None, "--sealed")
    run = gate.run(repo)["run"]
    assert code(review(repo, run, "refuted")) == "review.sealed"
    repo.ok("reveal", "gate")
    assert "sha256" in review(repo, run, "refuted")


def test_an_approval_signs_only_a_demonstrated_patch(repo):
    gate.prepare(repo)
    run = gate.run(repo, claim(), claim(f"{gate.FIXED}\n:"), claim("exit 1"))["run"]
    shown, _, broken = gate.tried(repo, run)[1]["trials"]
    assert code(repo.json("approve", run)) == "proposal.ambiguous"
    writer = Writer(Repository.of(repo.path), None)
    for subject in (shown, broken):
        writer.record("By hand", writer.sign(Approval, subject=subject["sha256"], patch_sha256="0" * 64))
    assert [item["code"] for item in repo.verify()["problems"]] == ["approval.mismatch"] * 2
    assert code(repo.json("apply", run, "F1")) == "proposal.unsound"
    assert code(repo.json("apply", run, "F2")) == "proposal.not_approved"


def test_rediscovery_across_runs(repo):
    site = 'sites = [{path = "intake.sh", exact_bytes = "exit 2"}]\n'
    gate.prepare(repo, gate.draft() + site)
    first = gate.run(repo, claim(new=True), claim(None, gate.EMPTY_FAILS, "intake.sh", new=True))
    repo.write("app/gate.sh", "# moved down\n" + gate.FILES["gate.sh"])
    repo.ok("freeze", "gate.toml")
    second = gate.run(repo, claim(None, "exit 1;; esac", new=True), claim(None, "# Exits 0", new=True), claim())
    assert survey(examine(repo.path)) == {
        (first["sha256"], "F2"): [finding.Overlap("K1", None, None, ANY)],
        (second["sha256"], "F1"): [finding.Overlap(None, first["run"], "F1", ANY)],
    }
