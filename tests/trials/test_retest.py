"""`ledger retest`."""

import pytest

from ledger.core.format import trial
from ledger.store.records import RecordStore
from ledger.trials import retest
from ledger.trials import trial as trials_trial
from tests.scan.gate import code
from tests.trials.test_trial_projects import FIXED, NONE, QUOTE, SHOP, claim, prepare, trials, verdict


def only_case(repo):
    (case,) = repo.ok("findings", "--all")["cases"]
    return case


def retested(repo, changes, *flags):
    for name, data in changes.items():
        repo.write(name, data)
    repo.commit()
    repo.ok("freeze", "priors/shop.toml", *flags)
    reply = repo.cli("retest", only_case(repo)["id"], *NONE, "--json")
    assert reply.json["case"] == only_case(repo)
    return reply.status, verdict(reply.json), reply.json["case"]["status"]


MENDED = {"src/sum.sh": SHOP["src/sum.sh"].replace(QUOTE, FIXED)}
REWRITTEN = {"src/sum.sh": "total=$((${1:-0} + ${2:-0}))\nprintf '%s\\n' $total\n"}


def test_evidence_decides_whether_a_case_is_fixed(repo):
    prepare(repo)
    (document,) = trials(repo)
    assert retested(repo, REWRITTEN) == (1, "still_fails", "open")
    without_it = {"run.sh": "shift\n" + SHOP["run.sh"]}
    assert retested(repo, without_it)[:2] == (3, "test_missing") and only_case(repo)["status"] != "fixed"
    assert retested(repo, MENDED | {"run.sh": SHOP["run.sh"]}) == (0, "fixed", "fixed")
    assert "trial: demonstrated; retest: still_fails" in repo.cli("log").out
    assert repo.ok("approve", document["receipt"]["trial"]["run"])["trial"] == document["run"]
    assert not repo.clone().codes("--replay", *NONE)


def test_only_a_demonstrated_case_is_retested(repo):
    prepare(repo)
    trials(repo, claim(f"{QUOTE}; :"))
    assert code(repo.json("retest", only_case(repo)["id"])) == "retest.not_demonstrated"
    assert code(repo.json("retest", "C-000000")) == "case.unknown"


@pytest.mark.slow
@pytest.mark.parametrize("rules", [1, 2])
def test_a_retest_brings_the_reproducer_along(repo, rules):
    prepare(repo, None, top=f'corpus = "src"\nrules = {rules}')
    trials(repo, flags=["--reproducer", "sh r.sh", "--attach", repo.write("../r.sh", "! sh sum.sh")])
    (repo.path.parent / "r.sh").unlink()
    assert retested(repo, MENDED | {"priors/shop.toml": 'corpus = "src"'}) == (0, "fixed", "fixed")
    assert retested(repo, REWRITTEN) == (1, "still_fails", "open")
    assert not repo.codes("--replay", *NONE)


@pytest.mark.slow
def test_a_sealed_retest_counts_once_it_is_revealed(repo):
    prepare(repo)
    repo.ok("freeze", "priors/shop.toml", "--sealed")
    trials(repo)
    assert retested(repo, MENDED, "--sealed")[:2] == (0, "fixed") and repo.codes() == {"evidence.sealed"}
    assert not any(b"shop::empty" in path.read_bytes() for path in repo.path.glob("receipts/**/*.*"))
    for prior in RecordStore(repo.path).priors("shop"):
        if prior.record.sealed:
            repo.ok("reveal", prior.sha256)
    assert not repo.codes() and only_case(repo)["status"] == "fixed"


@pytest.mark.parametrize("forgery", ["older code", "no demonstration"])
@pytest.mark.slow
def test_verify_refuses_a_retest_that_is_none(repo, monkeypatch, forgery):
    older = prepare(repo, files=SHOP | MENDED)["sha256"]
    repo.write("src/sum.sh", SHOP["src/sum.sh"])
    repo.ok("freeze", "priors/shop.toml")
    trials(repo)
    if forgery == "older code":
        monkeypatch.setattr(
            retest, "_newest", lambda writer, _: writer.store.open_prior(writer.store.find_prior(older))
        )
    else:
        plan = trial.TrialPlan
        monkeypatch.setattr(trials_trial, "TrialPlan", lambda **fields: plan(**fields | {"retest": fields["subject"]}))
    repo.cli("retest", only_case(repo)["id"], *NONE)
    assert repo.codes() == {"trial.mismatch"} and only_case(repo)["status"] == "open"
